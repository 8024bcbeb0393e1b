//! Float products that skip zero inputs, of which ReLU leaves 20 to 80%.
//!
//! Neighbouring pixels tend to have their zeros in the same channels. So each tile of a few rows
//! gets a bit mask of the depths at which any of them is not zero, and visits only those. With
//! finite weights, the results equal those of the dense product.

use std::iter::repeat_n;

use super::Rows;
use super::job::{Cursor, Job};
use super::store::store;
use super::tile::{Tile, heights, start_values};
use crate::cpu::product::FloatProduct;
use crate::cpu::simd::{Floats, Ints, Simd};
use crate::parallel::share;

/// The words of depth that one mask covers.
const MASK_DEPTH: usize = u64::BITS as usize;

/// The masks are on the stack. A product that would need more is computed densely.
const MOST_MASKS: usize = 1024;

/// With fewer rows, fetching the weights takes longer than multiplying them either way.
const LEAST_ROWS: usize = 10;
const LEAST_DEPTH: usize = 32;

/// The tallest tile.
const MOST_ROWS: usize = 6;

/// Making the masks, in hundredths of a dense step for one panel.
const MASK_COST: usize = 45;

/// A step that follows a mask, in the same unit. In a tile of sixteen registers it has a third more
/// instructions than a dense one, which shows while the core's other hardware thread is busy.
fn step_cost<S: Simd>(job: &Job) -> usize {
    match S::TRAITS.registers {
        // Its loads cannot be scheduled ahead, as those of a dense step are.
        _ if job.loads_halves => 140,
        32.. => 106,
        _ => 125,
    }
}

/// The portable set has no quick way to make a mask.
pub(super) const fn suits(lanes: usize) -> bool {
    lanes > 4 || cfg!(target_arch = "aarch64")
}

/// Whether a product of this size looks at its inputs, if its weights are finite.
#[inline]
pub(crate) fn may_skip_zeros(lanes: usize, [rows, columns, segment_words]: [usize; 3]) -> bool {
    suits(lanes) && rows >= LEAST_ROWS && segment_words >= LEAST_DEPTH && columns > lanes
}

/// Computes the product and returns true if a sample of it has enough zeros for that to pay.
///
/// # Safety
/// See [`Job`]; and the weights must be floats.
#[inline]
pub(super) unsafe fn try_cover<S: Simd>(simd: S, job: &Job) -> bool {
    let is_large = may_skip_zeros(S::LANES, [job.rows.count, job.columns, job.rows.segment_words]);
    // SAFETY: the caller's promise.
    (const { suits(S::LANES) }) && is_large && unsafe { cover_if_sparse(simd, job) }
}

/// # Safety
/// See [`try_cover`].
#[inline(never)]
unsafe fn cover_if_sparse<S: Simd>(simd: S, job: &Job) -> bool {
    let (rows, panels) = (job.rows, job.columns.div_ceil(S::LANES));
    let (height, width) = if S::TRAITS.registers >= 32 {
        (MOST_ROWS, 4)
    } else if panels == 2 {
        (MOST_ROWS, 2)
    } else {
        (4, 3)
    };
    let tiles = rows.count.div_ceil(height);
    let per_tile = rows.segments.len() * rows.segment_words.div_ceil(MASK_DEPTH);
    if tiles * per_tile > MOST_MASKS || !pays(simd, job, height, panels) {
        return false;
    }
    let runs = heights(rows.count, tiles);
    let masks = &mut [0; MOST_MASKS][..tiles * per_tile];
    simd.vectorize(
        #[inline(always)]
        || fill_masks(simd, rows, runs, masks),
    );

    let steps = masks.iter().map(|mask| mask.count_ones() as usize).sum::<usize>();
    let strips = panels.div_ceil(width);
    for strip in 0..strips {
        let panels = share(panels, strips, strip);
        let mut cursor =
            Cursor::new::<S>(job, panels.clone(), steps * prefetches::<S>(panels.len()));
        let mut masks = &*masks;
        for (height, count) in runs.into_iter().filter(|run| run.1 > 0) {
            let compute = match panels.len() {
                2 => of_height::<S, 2>(height),
                3 => of_height::<S, 3>(height),
                4 => of_height::<S, 4>(height),
                width => unreachable!("two panels or more make no strip of {width}"),
            };
            let own;
            (own, masks) = masks.split_at(count * per_tile);
            // SAFETY: the caller's promise, and the masks were made for tiles of these heights.
            unsafe { compute(simd, job, &mut cursor, own) };
        }
    }
    true
}

/// Writes the masks of each tile in turn. The `runs` have a height and how many tiles have it.
#[inline(always)]
fn fill_masks<S: Simd>(simd: S, rows: &Rows, runs: [(usize, usize); 2], masks: &mut [u64]) {
    let (mut starts, mut filled) = (rows.starts(), 0);
    for height in runs.into_iter().flat_map(|(height, count)| repeat_n(height, count)) {
        // A short tile repeats its first row.
        let mut group = [starts.next().unwrap_or(0); MOST_ROWS];
        group[1..height].iter_mut().zip(&mut starts).for_each(|(slot, start)| *slot = start);
        for_each_mask(simd, rows, group, |mask| {
            masks[filled] = mask;
            filled += 1;
        });
    }
}

/// Judges by one tile in the middle.
fn pays<S: Simd>(simd: S, job: &Job, height: usize, panels: usize) -> bool {
    let rows = job.rows;
    simd.vectorize(
        #[inline(always)]
        || {
            let first = rows.count / 2 - height / 2;
            let mut group = [rows.start_of(first); MOST_ROWS];
            // Most inputs that did not come from a ReLU have no zero at all.
            if rows.floats(group[0], LEAST_DEPTH).iter().fold(true, |all, &x| all & (x != 0.0)) {
                return false;
            }
            for (row, start) in group[..height].iter_mut().enumerate() {
                *start = rows.start_of(first + row);
            }
            let mut steps = 0;
            for_each_mask(simd, rows, group, |mask| steps += mask.count_ones() as usize);
            let depth = rows.segments.len() * rows.segment_words;
            step_cost::<S>(job) * steps * panels + MASK_COST * depth < 100 * depth * panels
        },
    )
}

/// Visits the masks of the rows that start at `group`, in order of depth.
#[inline(always)]
fn for_each_mask<S: Simd>(
    simd: S,
    rows: &Rows,
    group: [usize; MOST_ROWS],
    mut visit: impl FnMut(u64),
) {
    for &segment in rows.segments {
        let mut lines = [&[][..]; MOST_ROWS];
        for (line, start) in lines.iter_mut().zip(group) {
            *line = rows.floats(start + segment, rows.segment_words);
        }
        let whole = rows.segment_words / MASK_DEPTH * MASK_DEPTH;
        for first in (0..whole).step_by(MASK_DEPTH) {
            visit(mask_of(simd, lines, first, MASK_DEPTH));
        }
        if whole < rows.segment_words {
            visit(mask_of(simd, lines, whole, rows.segment_words - whole));
        }
    }
}

#[inline(always)]
fn mask_of<S: Simd>(simd: S, lines: [&[f32]; MOST_ROWS], first: usize, len: usize) -> u64 {
    let mut mask = 0;
    for at in (0..len).step_by(S::LANES) {
        // The bits of several floats, joined, are those of a zero only if each of them is one.
        let mut any = simd.splat_int(0);
        for line in lines {
            any = any.or(simd.load(&line[first..][..len][at..]).to_bits());
        }
        mask |= u64::from(any.as_float_bits().non_zero_lanes()) << at;
    }
    mask
}

/// The prefetches in each step, which skipping makes fewer than in a dense product.
const fn prefetches<S: Simd>(vectors: usize) -> usize {
    if vectors * S::LANES < 64 { 1 } else { 2 }
}

type Tiles<S> = unsafe fn(S, &Job, &mut Cursor, &[u64]);

fn of_height<S: Simd, const VECTORS: usize>(height: usize) -> Tiles<S> {
    match height {
        3 => tiles_of::<S, 3, VECTORS>,
        4 => tiles_of::<S, 4, VECTORS>,
        5 => tiles_of::<S, 5, VECTORS>,
        6 => tiles_of::<S, 6, VECTORS>,
        _ => unreachable!("ten rows or more make no tile of {height}"),
    }
}

/// # Safety
/// See [`Job`]; and the job must have `VECTORS` panels and all these tiles from the cursor on, and
/// no mask a bit past the end of its segment.
unsafe fn tiles_of<S: Simd, const ROWS: usize, const VECTORS: usize>(
    simd: S,
    job: &Job,
    cursor: &mut Cursor,
    mut masks: &[u64],
) {
    if const { !suits(S::LANES) || (ROWS + 1) * VECTORS >= S::TRAITS.registers } {
        unreachable!("no such tile is chosen, so none is compiled");
    }
    simd.vectorize(
        #[inline(always)]
        || {
            // Copies, which the compiler knows that no store changes.
            let (rows, mut at) = (*job.rows, *cursor);
            let job = &Job { rows: &rows, ..*job };
            let start = start_values::<S, FloatProduct, VECTORS>(simd, job, at.panel);
            while !masks.is_empty() {
                let mut tile = Tile::<S, FloatProduct, ROWS, VECTORS>::new(job, &mut at, start);
                for &segment in rows.segments {
                    for first in (0..rows.segment_words).step_by(MASK_DEPTH) {
                        let mut part = tile.ahead_by(segment + 4 * first);
                        let mut left = masks[0];
                        while left != 0 {
                            at.fetch(const { prefetches::<S>(VECTORS) });
                            // SAFETY: the caller's promise.
                            unsafe { part.step_at(simd, left.trailing_zeros() as usize) };
                            left &= left - 1;
                        }
                        masks = &masks[1..];
                        tile.sums = part.sums;
                        let words = MASK_DEPTH.min(rows.segment_words - first);
                        tile.weights = tile.weights.wrapping_add(4 * S::LANES * words);
                    }
                }
                // SAFETY: the caller's promise.
                unsafe { store::<S, FloatProduct, ROWS, VECTORS>(simd, job, &mut at, tile.sums) };
            }
            *cursor = at;
        },
    );
}

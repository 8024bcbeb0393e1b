//! The tiles of [`Format::I8mm`](crate::cpu::Format). `smmla` multiplies two rows by two
//! columns, eight bytes deep: twice the work of `sdot`, but with sums in squares instead of lanes.

use std::arch::aarch64::*;

use super::job::{Cursor, Job};
use super::store::store;
use super::tile::start_values;
use crate::cpu::product::QuadProduct;
use crate::cpu::simd::{I8mm, Neon, Simd, opaque};

type Dot = Neon<true>;
type Sums = <Dot as Simd>::I32;

/// With four panels that is 24 sums, and leaves eight registers.
const MOST_ROWS: usize = 6;

/// For a pair of rows and a panel: the square of its first two columns, and that of its last two.
type Squares = [int32x4_t; 2];

/// # Safety
/// See [`Job`]; and each segment must have an even number of words.
pub(super) unsafe fn cover(i8mm: I8mm, job: &Job) {
    let (panels, mut panel) = (job.columns.div_ceil(Dot::LANES), 0);
    while panel < panels {
        // SAFETY: the caller's promise, and the strip ends within the job's panels.
        panel += unsafe {
            match panels - panel {
                1 => strip::<1>(i8mm, job, panel),
                2 | 3 => strip::<2>(i8mm, job, panel),
                _ => strip::<4>(i8mm, job, panel),
            }
        };
    }
}

/// Returns `PANELS`.
///
/// # Safety
/// See [`cover`]; and the job must have that many panels from `panel` on.
unsafe fn strip<const PANELS: usize>(i8mm: I8mm, job: &Job, panel: usize) -> usize {
    let (tall_tiles, rest) = (job.rows.count / MOST_ROWS, job.rows.count % MOST_ROWS);
    let steps = job.rows.segments.len() * job.rows.segment_words / 2;
    let cursor = &mut Cursor::new::<Dot>(job, panel..panel + PANELS, tall_tiles.max(1) * steps);
    // SAFETY: the caller's promise, and the tiles' heights add up to the job's rows.
    unsafe {
        tiles::<MOST_ROWS, PANELS>(i8mm, job, cursor, tall_tiles);
        tiles::<2, PANELS>(i8mm, job, cursor, rest / 2);
        tiles::<1, PANELS>(i8mm, job, cursor, rest % 2);
    }
    PANELS
}

/// # Safety
/// See [`strip`]; and the job must have `count * ROWS` rows from the cursor on.
#[inline(always)]
unsafe fn tiles<const ROWS: usize, const PANELS: usize>(
    i8mm: I8mm,
    job: &Job,
    cursor: &mut Cursor,
    count: usize,
) {
    if count == 0 {
        return;
    }
    i8mm.vectorize(
        #[inline(always)]
        || {
            // Copies, which the compiler knows that no store changes.
            let (rows, mut at) = (*job.rows, *cursor);
            let job = &Job { rows: &rows, ..*job };
            let start = start_values::<Dot, QuadProduct, PANELS>(i8mm.dot, job, at.panel);
            for _ in 0..count {
                // SAFETY: the caller's promise.
                unsafe {
                    let sums = accumulate::<ROWS, PANELS>(i8mm, job, &mut at, start);
                    store::<Dot, QuadProduct, ROWS, PANELS>(i8mm.dot, job, &mut at, sums);
                }
            }
            *cursor = at;
        },
    );
}

/// A last row without a partner is paired with itself.
///
/// # Safety
/// See [`tiles`].
#[inline(always)]
unsafe fn accumulate<const ROWS: usize, const PANELS: usize>(
    i8mm: I8mm,
    job: &Job,
    cursor: &mut Cursor,
    start: [Sums; PANELS],
) -> [[Sums; PANELS]; ROWS] {
    let (rows, pairs) = (cursor.take_rows::<ROWS>(job.rows), ROWS.div_ceil(2));
    let mut weights = job.weights.as_ptr().wrapping_add(cursor.panel * job.panel_stride);
    let mut squares = [start.map(|sums| exchange_halves([sums.into(); 2])); MOST_ROWS / 2];
    for &segment in job.rows.segments {
        let (mut offset, end) = (segment, segment + 4 * job.rows.segment_words);
        while offset < end {
            // SAFETY: the steps visit each pair of words of each segment once, as the job allows.
            unsafe {
                let mut inputs = [vdupq_n_s8(0); MOST_ROWS / 2];
                for (pair, inputs) in inputs[..pairs].iter_mut().enumerate() {
                    let words = |row: usize| vld1_s8(rows[row.min(ROWS - 1)].add(offset).cast());
                    *inputs = vcombine_s8(words(2 * pair), words(2 * pair + 1));
                }
                for panel in 0..PANELS {
                    for half in 0..2 {
                        let from = weights.add(panel * job.panel_stride + 16 * half);
                        let columns = vld1q_s8(from.cast());
                        for (squares, &inputs) in squares[..pairs].iter_mut().zip(&inputs) {
                            let square = &mut squares[panel][half];
                            *square = i8mm.add_products(*square, inputs, columns);
                        }
                    }
                }
            }
            cursor.fetch(1);
            (weights, offset) = (opaque(weights.wrapping_add(32)), offset + 8);
        }
    }
    let mut sums = [start; ROWS];
    for (row, sums) in sums.iter_mut().enumerate() {
        for (sums, &squares) in sums.iter_mut().zip(&squares[row / 2]) {
            *sums = i8mm.lanes_of(exchange_halves(squares)[row % 2]);
        }
    }
    sums
}

/// Turns two rows of four into two squares, and back.
#[inline(always)]
fn exchange_halves([a, b]: Squares) -> Squares {
    // SAFETY: every AArch64 target has NEON.
    unsafe {
        [
            vcombine_s32(vget_low_s32(a), vget_low_s32(b)),
            vcombine_s32(vget_high_s32(a), vget_high_s32(b)),
        ]
    }
}

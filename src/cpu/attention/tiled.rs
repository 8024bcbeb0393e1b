//! A block of queries, one in each lane, against a tile of keys at a time.
//!
//! Keys and values are then only ever broadcast, so they need no packing, and the softmax works lane
//! by lane. It is the online one: when a larger score turns up, what was summed so far is scaled down.

use std::ops::Range;

use super::{Job, Strided};
use crate::cpu::copy::transpose::columns_of;
use crate::cpu::math;
use crate::cpu::simd::{Floats, Ints, MAX_LANES, Part, Simd, Traits, opaque, unrolled};
use crate::ops::attention::{Scoring, Sizes};

/// Their scores stay in the first-level cache between the two products.
const TILE_KEYS: usize = 96;

/// With six rows, this many vectors fill the registers.
pub(super) const fn most_vectors(traits: Traits) -> usize {
    traits.registers / 8
}

pub(super) fn scratch_bytes(traits: Traits, sizes: Sizes) -> usize {
    (sizes.depth + sizes.value_depth + TILE_KEYS)
        .saturating_mul(size_of::<f32>() * most_vectors(traits) * traits.lanes)
}

/// What the softmax has seen so far, for each query.
struct Running<S: Simd, const VECTORS: usize> {
    largest: [S::F32; VECTORS],
    sums: [S::F32; VECTORS],
}

impl Job<'_> {
    pub(super) fn attend_block<S: Simd>(
        &self,
        simd: S,
        queries: Range<usize>,
        scratch: &mut [f32],
    ) {
        match queries.len().div_ceil(S::LANES) {
            1 => self.block::<S, 1>(simd, queries, scratch),
            3 if const { most_vectors(S::TRAITS) > 2 } => {
                self.block::<S, 3>(simd, queries, scratch)
            }
            4 if const { most_vectors(S::TRAITS) > 2 } => {
                self.block::<S, 4>(simd, queries, scratch)
            }
            _ => self.block::<S, 2>(simd, queries, scratch),
        }
    }

    fn block<S: Simd, const VECTORS: usize>(
        &self,
        simd: S,
        queries: Range<usize>,
        scratch: &mut [f32],
    ) {
        let (attention, width) = (self.attention, VECTORS * S::LANES);
        let (Sizes { depth, value_depth, .. }, Scoring { scale, cap, beta }) =
            (attention.sizes, attention.scoring);
        let (own, rest) = scratch.split_at_mut(depth * width);
        let (results, scores) = rest.split_at_mut(value_depth * width);
        // Spare lanes repeat the last query.
        let query = |lane: usize| (queries.start + lane).min(queries.end - 1);
        let group = queries.start / attention.group_len;
        let (live, unmasked) =
            (self.mask.live_keys(queries.clone()), self.mask.unmasked_keys(queries.clone()));
        simd.vectorize(
            #[inline(always)]
            || {
                let row = |lane| &self.queries[attention.queries[query(lane)]..];
                to_lanes(
                    simd,
                    row,
                    width,
                    own,
                    #[inline(always)]
                    |_, x| x.mul(simd.splat(scale)),
                );
                let mut running = Running::<S, VECTORS> {
                    largest: [simd.splat(f32::MIN); VECTORS],
                    sums: [simd.splat(0.0); VECTORS],
                };
                for first in live.clone().step_by(TILE_KEYS) {
                    let end = live.end.min(first + TILE_KEYS);
                    let scores = &mut scores[..(end - first) * width];
                    multiply::<S, VECTORS>(
                        simd,
                        Strided::of(self.keys, &attention.keys, group, first),
                        own,
                        None,
                        scores,
                    );
                    if let Some(cap) = cap {
                        for scores in scores.chunks_exact_mut(S::LANES) {
                            simd.store(
                                scores,
                                math::tanh(simd, simd.load(scores)).mul(simd.splat(cap)),
                            );
                        }
                    }
                    let masked_from = if unmasked.start <= first {
                        unmasked.end.clamp(first, end)
                    } else {
                        first
                    };
                    if masked_from < end {
                        let row =
                            |lane| &self.mask.row(query(lane)).unwrap_or_default()[masked_from..];
                        let scores = &mut scores[(masked_from - first) * width..];
                        to_lanes(
                            simd,
                            row,
                            width,
                            scores,
                            #[inline(always)]
                            |score, term| score.add(term),
                        );
                    }
                    let factors = running.exponentiate(simd, scores, beta);
                    let values =
                        Strided::of(self.values, &attention.values, group, first).transposed();
                    multiply(
                        simd,
                        values,
                        scores,
                        Some(&factors).filter(|_| first > live.start),
                        results,
                    );
                }
                running.divide(simd, results);
                for (lane, first) in queries.clone().enumerate().step_by(4) {
                    let mut rows: [&mut [f32]; 4] = Default::default();
                    for (row, query) in rows.iter_mut().zip(first..queries.end) {
                        // SAFETY: each query belongs to one task, and each task runs once.
                        *row = unsafe { self.result(query) };
                    }
                    from_lanes(simd, &results[lane..], width, rows);
                }
            },
        );
    }
}

impl<S: Simd, const VECTORS: usize> Running<S, VECTORS> {
    /// Turns a tile of scores into weights, and returns the factors for what was summed before.
    #[inline(always)]
    fn exponentiate(&mut self, simd: S, scores: &mut [f32], beta: f32) -> [S::F32; VECTORS] {
        let mut factors = self.largest;
        for row in scores.chunks_exact(VECTORS * S::LANES) {
            for (largest, scores) in self.largest.iter_mut().zip(row.chunks_exact(S::LANES)) {
                *largest = simd.load(scores).max_with_number(*largest);
            }
        }
        for ((factor, largest), sum) in factors.iter_mut().zip(self.largest).zip(&mut self.sums) {
            *factor = math::exp_of_multiple(simd, factor.sub(largest), beta);
            *sum = sum.mul(*factor);
        }
        for row in scores.chunks_exact_mut(VECTORS * S::LANES) {
            let mut weights = self.largest;
            unrolled::<VECTORS>(
                #[inline(always)]
                |vector| {
                    let below = simd.load(&row[vector * S::LANES..]).sub(self.largest[vector]);
                    weights[vector] = math::exp_of_multiple(simd, below, beta);
                },
            );
            for (vector, slots) in row.chunks_exact_mut(S::LANES).enumerate() {
                simd.store(slots, weights[vector]);
                self.sums[vector] = self.sums[vector].add(weights[vector]);
            }
        }
        factors
    }

    #[inline(always)]
    fn divide(mut self, simd: S, results: &mut [f32]) {
        for sum in &mut self.sums {
            *sum = simd.splat(1.0).div(*sum);
        }
        for row in results.chunks_exact_mut(VECTORS * S::LANES) {
            for (slots, inverse) in row.chunks_exact_mut(S::LANES).zip(self.sums) {
                simd.store(slots, simd.load(slots).mul(inverse));
            }
        }
    }
}

/// Combines each lane of the rows of `slots` with the values that `source` gives for that lane.
#[inline(always)]
fn to_lanes<'a, S: Simd>(
    simd: S,
    source: impl Fn(usize) -> &'a [f32],
    width: usize,
    slots: &mut [f32],
    combine: impl Fn(S::F32, S::F32) -> S::F32,
) {
    let len = slots.len() / width;
    for lane in (0..width).step_by(S::LANES) {
        let mut rows = [&[][..]; MAX_LANES];
        for (index, row) in rows[..S::LANES].iter_mut().enumerate() {
            *row = &source(lane + index)[..len];
        }
        for (first, slots) in (0..).step_by(4).zip(slots.chunks_mut(4 * width)) {
            let columns = columns_of::<S, 4>(
                simd,
                #[inline(always)]
                |row| quad(rows[row], first),
            );
            for (slots, column) in slots.chunks_exact_mut(width).zip(columns) {
                let slots = &mut slots[lane..][..S::LANES];
                simd.store(slots, combine(simd.load(slots), column.as_float_bits()));
            }
        }
    }
}

/// Copies the first four lanes of rows that are `width` apart to the `targets` that are not empty.
#[inline(always)]
fn from_lanes<S: Simd>(simd: S, values: &[f32], width: usize, mut targets: [&mut [f32]; 4]) {
    let len = targets[0].len();
    for first in (0..len).step_by(S::LANES) {
        let columns = columns_of::<S, 4>(
            simd,
            #[inline(always)]
            |row| quad(values, (first + row).min(len - 1) * width),
        );
        for (target, column) in targets.iter_mut().zip(columns) {
            simd.store(target.get_mut(first..).unwrap_or_default(), column.as_float_bits());
        }
    }
}

/// Four values from `first` on, with zeros past the end.
#[inline(always)]
fn quad(values: &[f32], first: usize) -> Part {
    #[cold]
    fn padded(rest: &[f32]) -> [f32; 4] {
        std::array::from_fn(|index| rest.get(index).copied().unwrap_or(0.0))
    }
    let rest = &values[first..];
    bytemuck::cast(match rest.first_chunk() {
        Some(&quad) => quad,
        None => padded(rest),
    })
}

/// Writes `left * right` to `results`, plus what those held times the `factors`, if there are any.
/// The last two have rows of `VECTORS`, and neither is empty.
#[inline(never)]
fn multiply<S: Simd, const VECTORS: usize>(
    simd: S,
    left: Strided,
    right: &[f32],
    factors: Option<&[S::F32; VECTORS]>,
    results: &mut [f32],
) {
    let width = VECTORS * S::LANES;
    let (rows, depth) = (results.len() / width, right.len() / width);
    assert!((rows - 1) * left.row_stride + (depth - 1) * left.column_stride < left.values.len());
    simd.vectorize(
        #[inline(always)]
        || {
            let mut row = 0;
            while row < rows {
                let (left, results) = (
                    Strided { values: &left.values[row * left.row_stride..], ..left },
                    &mut results[row * width..],
                );
                // SAFETY: the matrix has these rows, and a column for each row on the right.
                row += unsafe {
                    match rows - row {
                        6 | 7 | 9.. => tile::<S, 6, VECTORS>(simd, left, right, factors, results),
                        4.. => tile::<S, 4, VECTORS>(simd, left, right, factors, results),
                        _ => tile::<S, 1, VECTORS>(simd, left, right, factors, results),
                    }
                };
            }
        },
    );
}

/// Does the first rows of [`multiply`], and returns how many.
///
/// # Safety
/// `left` must have that many, and a column for each row of `right`.
#[inline(always)]
unsafe fn tile<S: Simd, const ROWS: usize, const VECTORS: usize>(
    simd: S,
    left: Strided,
    right: &[f32],
    factors: Option<&[S::F32; VECTORS]>,
    results: &mut [f32],
) -> usize {
    let results = &mut results[..ROWS * VECTORS * S::LANES];
    let mut sums = [[simd.splat(0.0); VECTORS]; ROWS];
    if let Some(factors) = factors {
        for (index, (sum, old)) in
            sums.as_flattened_mut().iter_mut().zip(results.chunks_exact(S::LANES)).enumerate()
        {
            *sum = simd.load(old).mul(factors[index % VECTORS]);
        }
    }
    let mut starts = [left.values.as_ptr().cast::<u8>(); ROWS];
    for (row, start) in starts.iter_mut().enumerate() {
        *start = opaque(start.wrapping_add(size_of::<f32>() * row * left.row_stride));
    }
    let mut offset = 0;
    for row in right.chunks_exact(VECTORS * S::LANES) {
        let mut vectors = sums[0];
        for (vector, values) in vectors.iter_mut().zip(row.chunks_exact(S::LANES)) {
            *vector = simd.load(values);
        }
        for (sums, &start) in sums.iter_mut().zip(&starts) {
            // SAFETY: the caller's promise.
            let factor = unsafe { simd.read_splat::<0>(start, offset) };
            for (sum, &vector) in sums.iter_mut().zip(&vectors) {
                *sum = factor.mul_add(vector, *sum);
            }
        }
        offset += size_of::<f32>() * left.column_stride;
    }
    for (slots, &sum) in results.chunks_exact_mut(S::LANES).zip(sums.as_flattened()) {
        simd.store(slots, sum);
    }
    ROWS
}

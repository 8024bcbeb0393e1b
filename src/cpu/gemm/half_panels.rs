//! Float products whose columns would leave half of their last vector idle, or are only one vector.
//!
//! Here a vector holds half as many columns, each at two neighbouring depths, and a broadcast takes
//! two inputs. So 24 columns take three multiplications for two depths instead of four, and 16 take
//! one broadcast instead of two. The sums of the even and the odd depths are added at the end.

use super::job::{Cursor, Job};
use super::store::store;
use super::tile::{heights, start_values};
use super::{Block, Ends, Rows};
use crate::Result;
use crate::cpu::product::FloatProduct;
use crate::cpu::simd::{Floats, Ints, MAX_LANES, Simd, opaque, opaque_index};
use crate::cpu::{Isa, dispatch};
use crate::tensor::AlignedVec;

/// With less, adding the two sums would take what the multiplications save.
const LEAST_DEPTH: usize = 12;

/// These weights are a second copy, which only small layers of many rows repay.
const MOST_DEPTH: usize = 2048;
const LEAST_ROWS: usize = 16;

/// Loads as a vector that has all bits in its even lanes, and none in the others.
const EVEN_LANES: [i32; MAX_LANES] = [-1, 0, -1, 0, -1, 0, -1, 0, -1, 0, -1, 0, -1, 0, -1, 0];

/// The tallest tile that leaves registers for its weights and an input.
const fn most_rows(registers: usize, vectors: usize) -> usize {
    let rows = (registers - vectors - 1) / vectors;
    if rows < 8 { rows } else { 8 }
}

/// Sets with four lanes rarely have half of them to spare, and load several depths at once anyway.
const fn is_compiled_for(lanes: usize, vectors: usize) -> bool {
    lanes == MAX_LANES || (lanes > 4 && vectors <= 3) || cfg!(test)
}

/// Packed weights: all the vectors for the first pair of depths, then for the second, and so on.
pub(crate) struct HalfPanels {
    isa: Isa,
    columns: usize,
    depth: usize,
    /// Pairs lie within runs of this many depths. An odd run ends with half a pair.
    run_len: usize,
    weights: AlignedVec<f32>,
}

impl HalfPanels {
    /// Whether they are faster than whole panels, for products of about this many rows.
    pub fn pay(isa: Isa, [rows, columns, depth]: [usize; 3]) -> bool {
        let saves = match (isa.lanes(), Self::vectors(isa, columns)) {
            (8, 1..=3) | (MAX_LANES, 1 | 3 | 5) => true,
            // Loading holds up only a core that multiplies twice in a cycle.
            (MAX_LANES, 2) => isa.has_two_wide_multipliers(),
            _ => false,
        };
        saves && (LEAST_DEPTH..=MOST_DEPTH).contains(&depth) && rows >= LEAST_ROWS
    }

    /// Packs `[columns, depth]` values for rows whose segments are whole runs of `run_len` words.
    pub fn pack(isa: Isa, values: &[f32], columns: usize, run_len: usize) -> Result<Self> {
        let (depth, pair_len) = (values.len() / columns, Self::vectors(isa, columns) * isa.lanes());
        assert!(depth.is_multiple_of(run_len));
        let mut weights = AlignedVec::zeroed(depth / run_len * run_len.div_ceil(2) * pair_len)?;
        for (column, values) in values.chunks_exact(depth).enumerate() {
            let pairs = values.chunks_exact(run_len).flat_map(|run| run.chunks(2));
            for (slots, pair) in weights.chunks_exact_mut(pair_len).zip(pairs) {
                slots[2 * column..].iter_mut().zip(pair).for_each(|(slot, &value)| *slot = value);
            }
        }
        Ok(Self { isa, columns, depth, run_len, weights })
    }

    /// The vectors that two depths take.
    pub fn vectors(isa: Isa, columns: usize) -> usize {
        isa.vectors_for(2 * columns)
    }

    /// Like [`multiply`](super::multiply), for all the columns.
    pub fn multiply(&self, rows: &Rows, ends: Ends<i32>, output: Block<i32>) {
        assert!(rows.count > 0 && rows.count == output.rows && rows.reach() <= rows.bytes.len());
        assert!(rows.segments.len() * rows.segment_words == self.depth);
        assert!(rows.segment_words.is_multiple_of(self.run_len) && output.columns == self.columns);
        let job = Job {
            rows,
            weights: bytemuck::cast_slice(&self.weights),
            panel_stride: 0,
            start: bytemuck::cast_slice(ends.start),
            bounds: ends.bounds,
            output: output.start.cast(),
            output_stride: output.stride,
            columns: self.columns,
            requantization: None,
            row_terms: &[],
            loads_halves: false,
        };
        // SAFETY: the assertions above, and the weights were packed for these sizes.
        dispatch!(self.isa, simd => unsafe {
            match Self::vectors(self.isa, self.columns) {
                1 => cover::<_, 1, 1>(simd, &job, self.run_len),
                2 => cover::<_, 2, 1>(simd, &job, self.run_len),
                3 => cover::<_, 3, 2>(simd, &job, self.run_len),
                5 => cover::<_, 5, 3>(simd, &job, self.run_len),
                vectors => unreachable!("{vectors} half panels do not pay"),
            }
        });
    }
}

/// A row has `VECTORS` vectors of sums, and `RESULTS` of results.
///
/// # Safety
/// See [`Job`], but its weights must be half panels for runs of `run_len`.
unsafe fn cover<S: Simd, const VECTORS: usize, const RESULTS: usize>(
    simd: S,
    job: &Job,
    run_len: usize,
) {
    let rows = job.rows.count;
    let tiles = rows.div_ceil(most_rows(S::TRAITS.registers, VECTORS));
    let fetches = tiles * job.rows.segments.len() * (job.rows.segment_words / 2);
    let cursor = &mut Cursor::new::<S>(job, 0..RESULTS, fetches);
    for (height, count) in heights(rows, tiles) {
        let compute = match height {
            _ if count == 0 => continue,
            1 => tiles_of::<S, 1, VECTORS, RESULTS>,
            2 => tiles_of::<S, 2, VECTORS, RESULTS>,
            3 => tiles_of::<S, 3, VECTORS, RESULTS>,
            4 => tiles_of::<S, 4, VECTORS, RESULTS>,
            5 => tiles_of::<S, 5, VECTORS, RESULTS>,
            6 => tiles_of::<S, 6, VECTORS, RESULTS>,
            7 => tiles_of::<S, 7, VECTORS, RESULTS>,
            _ => tiles_of::<S, 8, VECTORS, RESULTS>,
        };
        // SAFETY: the caller's promise, and the tiles' heights add up to the job's rows.
        unsafe { compute(simd, job, run_len, cursor, count) };
    }
}

/// # Safety
/// See [`cover`]; and the job must have `count * ROWS` rows from the cursor on.
unsafe fn tiles_of<S: Simd, const ROWS: usize, const VECTORS: usize, const RESULTS: usize>(
    simd: S,
    job: &Job,
    run_len: usize,
    cursor: &mut Cursor,
    count: usize,
) {
    if const { !is_compiled_for(S::LANES, VECTORS) || ROWS > most_rows(S::TRAITS.registers, VECTORS) }
    {
        unreachable!("no such tile is chosen, so none is compiled");
    } else {
        simd.vectorize(
            #[inline(always)]
            || {
                // Copies, which the compiler knows that no store changes.
                let (rows, mut at) = (*job.rows, *cursor);
                let job = &Job { rows: &rows, requantization: None, ..*job };
                for _ in 0..count {
                    let mut tile = Tile::<S, ROWS, VECTORS> {
                        simd,
                        sums: [[simd.splat(0.0); VECTORS]; ROWS],
                        row_starts: at.take_rows(&rows),
                        weights: job.weights.as_ptr().cast(),
                    };
                    // SAFETY: the caller's promise, and the runs make up each segment.
                    unsafe {
                        for &segment in rows.segments {
                            let (mut offset, end) = (segment, segment + 4 * rows.segment_words);
                            while offset < end {
                                tile.add_run(offset, run_len, &mut at);
                                offset += 4 * run_len;
                            }
                        }
                        let start = start_values::<S, FloatProduct, RESULTS>(simd, job, 0);
                        store::<S, FloatProduct, ROWS, RESULTS>(
                            simd,
                            job,
                            &mut at,
                            tile.finish(start),
                        );
                    }
                }
                *cursor = at;
            },
        );
    }
}

struct Tile<S: Simd, const ROWS: usize, const VECTORS: usize> {
    simd: S,
    sums: [[S::F32; VECTORS]; ROWS],
    row_starts: [*const u8; ROWS],
    weights: *const f32,
}

impl<S: Simd, const ROWS: usize, const VECTORS: usize> Tile<S, ROWS, VECTORS> {
    /// # Safety
    /// Each row must have `len` words from the byte `offset` on, and the weights their pairs.
    #[inline(always)]
    unsafe fn add_run(&mut self, mut offset: usize, len: usize, cursor: &mut Cursor) {
        let (simd, end_of_pairs) = (self.simd, offset + 8 * (len / 2));
        // SAFETY: the caller's promise.
        unsafe {
            while offset < end_of_pairs {
                cursor.fetch(1);
                self.add_pair(
                    #[inline(always)]
                    |row| simd.read_pair_splat(row, offset),
                );
                offset = opaque_index(offset + 8);
            }
            if len % 2 == 1 {
                // An infinite input times the zero weight of the odd lanes would be NaN.
                let even_lanes = simd.load_ints(&EVEN_LANES);
                self.add_pair(
                    #[inline(always)]
                    |row| {
                        simd.read_splat::<0>(row, offset).to_bits().and(even_lanes).as_float_bits()
                    },
                );
            }
        }
    }

    /// # Safety
    /// The weights must have another pair of depths.
    #[inline(always)]
    unsafe fn add_pair(&mut self, inputs_of: impl Fn(*const u8) -> S::F32) {
        let mut weights = self.sums[0];
        for (index, vector) in weights.iter_mut().enumerate() {
            // SAFETY: the caller's promise.
            *vector = unsafe { self.simd.read(self.weights.add(index * S::LANES)) };
        }
        self.weights = opaque(self.weights.wrapping_add(VECTORS * S::LANES));
        for (sums, &row) in self.sums.iter_mut().zip(&self.row_starts) {
            let inputs = inputs_of(row);
            for (sum, &vector) in sums.iter_mut().zip(&weights) {
                *sum = sum.add_product(inputs, vector);
            }
        }
    }

    #[inline(always)]
    fn finish<const RESULTS: usize>(&self, start: [S::F32; RESULTS]) -> [[S::F32; RESULTS]; ROWS] {
        let mut results = [start; ROWS];
        for (results, sums) in results.iter_mut().zip(&self.sums) {
            for (index, result) in results.iter_mut().enumerate() {
                let (low, high) = (sums[2 * index], sums[(2 * index + 1).min(VECTORS - 1)]);
                *result = result.add(self.simd.add_neighbours(low, high));
            }
        }
        results
    }
}

#[cfg(test)]
mod tests {
    use bytemuck::{cast_slice, cast_slice_mut};

    use super::*;
    use crate::cpu::Bounds;

    #[test]
    fn every_tile_shape_gives_the_exact_product() {
        let mut rng = fastrand::Rng::with_seed(1);
        for (isa, count) in Isa::available().flat_map(|isa| (1..18).map(move |count| (isa, count)))
        {
            for vectors in [1, 2, 3, 5] {
                let columns = vectors * isa.lanes() / 2 - rng.usize(..isa.lanes() / 2);
                let (run_len, runs) = (rng.usize(1..8), rng.usize(1..3));
                let (words, depth) = (run_len * runs, 2 * run_len * runs);
                // Small integers that are not zero, so that sums are exact, and infinite ones no NaN.
                let mut random =
                    |len| (0..len).map(|_| f32::from(rng.i8(-9..9) | 1)).collect::<Vec<_>>();
                let [mut left, right, bias] =
                    [count * (depth + 1), columns * depth, columns].map(&mut random);
                left[run_len - 1] = f32::INFINITY;

                // Each row skips a word between its two segments.
                let segments = &[0, 4 * (words + 1)];
                let rows = Rows { segments, ..Rows::matrix(&left, count, words, depth + 1) };
                let mut output = vec![0.5_f32; count * (columns + 1)];
                let block = Block::new(cast_slice_mut(&mut output), count, columns, columns + 1);
                let bounds = Bounds { low: -90.0, high: 80.0 };
                let weights = HalfPanels::pack(isa, &right, columns, run_len).unwrap();
                weights.multiply(&rows, Ends { start: cast_slice(&bias), bounds }, block);

                for (row, got) in left.chunks(depth + 1).zip(output.chunks(columns + 1)) {
                    let row = [&row[..words], &row[words + 1..]].concat();
                    let dot = |column| row.iter().zip(column).map(|(a, b)| a * b).sum::<f32>();
                    let sums =
                        right.chunks(depth).zip(&bias).map(|(column, bias)| dot(column) + bias);
                    let expected: Vec<_> =
                        sums.map(|sum| sum.clamp(-90.0, 80.0)).chain([0.5]).collect();
                    assert_eq!(got, expected, "{isa:?}, {count} rows of {runs} runs of {run_len}");
                }
            }
        }
    }
}

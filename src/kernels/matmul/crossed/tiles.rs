//! Covers a crossed product with tiles, and computes each tile.

use super::rows::RowTerms;
use super::{GROUP, is_compiled_for};
use crate::kernels::matmul::store::store;
use crate::kernels::matmul::tile::{Cursor, Job, heights, start_values};
use crate::kernels::product::FloatProduct;
use crate::kernels::simd::{Floats, Simd, opaque};
use crate::kernels::threads::share;

/// The tallest tile that leaves registers for three depths of weights, and for the sums to multiply.
const fn most_rows(vectors: usize) -> usize {
    if vectors < 3 { 7 } else { 5 }
}

/// What is taken off each sum, and what it is then multiplied by. The columns start with the job's.
pub(super) struct Terms<'a> {
    pub rows: &'a [RowTerms],
    pub column_scales: &'a [f32],
    pub column_offsets: &'a [f32],
}

/// # Safety
/// See [`Job`]; and the weights and the output must be floats, and each row one segment at its start.
pub(super) unsafe fn cover<S: Simd>(simd: S, job: &Job, terms: &Terms) {
    if const { !is_compiled_for(S::LANES) } {
        unreachable!("{} crosses no products", S::TRAITS.name);
    } else {
        let (rows, panels) = (job.rows.count, job.columns.div_ceil(S::LANES));
        // Strips of two panels, and one of three if the count is odd.
        let strips = (panels / 2).max(1);
        for strip in 0..strips {
            let panels = share(panels, strips, strip);
            let tiles = rows.div_ceil(most_rows(panels.len()));
            let fetches = tiles * (job.rows.segment_words / GROUP) * prefetches(panels.len());
            let mut cursor = Cursor::new::<S>(job, panels.clone(), fetches);
            for (height, count) in heights(rows, tiles) {
                let compute = match panels.len() {
                    _ if count == 0 => continue,
                    1 => of_height::<S, 1>(height),
                    2 => of_height::<S, 2>(height),
                    _ => of_height::<S, 3>(height),
                };
                // SAFETY: the caller's promise, and the tiles' heights add up to the job's rows.
                unsafe { compute(simd, job, terms, &mut cursor, count) };
            }
        }
    }
}

/// The prefetches for each group: enough that six tiles fetch all the weights of the next strip.
const fn prefetches(vectors: usize) -> usize {
    vectors
}

type Tiles<S> = unsafe fn(S, &Job, &Terms, &mut Cursor, usize);

fn of_height<S: Simd, const VECTORS: usize>(height: usize) -> Tiles<S> {
    match height {
        1 => tiles_of::<S, 1, VECTORS>,
        2 => tiles_of::<S, 2, VECTORS>,
        3 => tiles_of::<S, 3, VECTORS>,
        4 => tiles_of::<S, 4, VECTORS>,
        5 => tiles_of::<S, 5, VECTORS>,
        6 => tiles_of::<S, 6, VECTORS>,
        _ => tiles_of::<S, 7, VECTORS>,
    }
}

/// # Safety
/// See [`cover`]; and the job must have `VECTORS` panels and `count * ROWS` rows from the cursor on.
unsafe fn tiles_of<S: Simd, const ROWS: usize, const VECTORS: usize>(
    simd: S,
    job: &Job,
    terms: &Terms,
    cursor: &mut Cursor,
    count: usize,
) {
    if const { ROWS > most_rows(VECTORS) } {
        unreachable!("no such tile is chosen, so none is compiled");
    }
    simd.vectorize(
        #[inline(always)]
        || {
            // Copies, which the compiler knows that no store changes.
            let (rows, mut at) = (*job.rows, *cursor);
            let job = &Job { rows: &rows, rescaling: None, ..*job };
            let columns = at.panel * S::LANES..(at.panel + VECTORS) * S::LANES;
            let (offsets, scales) =
                (&terms.column_offsets[columns.clone()], &terms.column_scales[columns]);
            let depth = rows.segment_words;
            for row_terms in &terms.rows[at.rows_done..].as_chunks::<ROWS>().0[..count] {
                let mut tile =
                    Tile::<S, ROWS, VECTORS>::new(simd, job, &mut at, row_terms, offsets);
                // SAFETY: the caller's promise, and the steps visit each depth once.
                unsafe {
                    for _ in 0..depth / GROUP {
                        at.fetch(const { prefetches(VECTORS) });
                        tile.add_three::<0, 1, 2>(simd);
                        tile.add_three::<4, 5, 3>(simd);
                        tile.advance(GROUP);
                    }
                    for _ in 0..depth % GROUP {
                        tile.add_one(simd);
                        tile.advance(1);
                    }
                    let start = start_values::<S, FloatProduct, VECTORS>(simd, job, at.panel);
                    let results = tile.finish(simd, row_terms, scales, start);
                    store::<S, FloatProduct, ROWS, VECTORS>(simd, job, &mut at, results);
                }
            }
            at.rows_done += count * ROWS;
            *cursor = at;
        },
    );
}

struct Tile<S: Simd, const ROWS: usize, const VECTORS: usize> {
    sums: [[S::F32; VECTORS]; ROWS],
    row_starts: [*const u8; ROWS],
    /// The bytes of each row that are done.
    done: usize,
    weights: *const u8,
    panel_stride: usize,
}

impl<S: Simd, const ROWS: usize, const VECTORS: usize> Tile<S, ROWS, VECTORS> {
    /// The cursor's next tile.
    #[inline(always)]
    fn new(
        simd: S,
        job: &Job,
        cursor: &mut Cursor,
        rows: &[RowTerms; ROWS],
        column_offsets: &[f32],
    ) -> Self {
        let mut sums = [[simd.splat(0.0); VECTORS]; ROWS];
        for (sums, row) in sums.iter_mut().zip(rows) {
            for (sum, offsets) in sums.iter_mut().zip(column_offsets.chunks_exact(S::LANES)) {
                *sum = simd.load(offsets).add(simd.splat(row.offset));
            }
        }
        Self {
            sums,
            row_starts: cursor.take_rows(job.rows),
            done: 0,
            weights: job.weights.as_ptr().wrapping_add(cursor.panel * job.panel_stride),
            panel_stride: job.panel_stride,
        }
    }

    /// # Safety
    /// Each panel must have a depth that is this far ahead.
    #[inline(always)]
    unsafe fn weights_at(&self, simd: S, ahead: usize) -> [S::F32; VECTORS] {
        let mut weights = self.sums[0];
        for (panel, vector) in weights.iter_mut().enumerate() {
            let offset = panel * self.panel_stride + ahead * 4 * S::LANES;
            // SAFETY: the caller's promise.
            *vector = unsafe { simd.read(self.weights.add(offset).cast()) };
        }
        weights
    }

    /// Crosses the first two depths. Taking the third in turn keeps both kinds of unit busy.
    ///
    /// # Safety
    /// Each row and each panel must have the depths that are this far ahead.
    #[inline(always)]
    unsafe fn add_three<const FIRST: usize, const SECOND: usize, const THIRD: usize>(
        &mut self,
        simd: S,
    ) {
        // SAFETY: the caller's promise.
        unsafe {
            let (w0, w1) = (self.weights_at(simd, FIRST), self.weights_at(simd, SECOND));
            let w2 = self.weights_at(simd, THIRD);
            for (sums, &row) in self.sums.iter_mut().zip(&self.row_starts) {
                let x0 = simd.read_splat::<FIRST>(row, self.done);
                let x1 = simd.read_splat::<SECOND>(row, self.done);
                for (index, sum) in sums.iter_mut().enumerate() {
                    *sum = sum.add_product(x0.add(w1[index]), x1.add(w0[index]));
                }
                let x2 = simd.read_splat::<THIRD>(row, self.done);
                for (sum, &weights) in sums.iter_mut().zip(&w2) {
                    *sum = sum.add_product(x2, weights);
                }
            }
        }
    }

    /// # Safety
    /// Each row and each panel must have another depth.
    #[inline(always)]
    unsafe fn add_one(&mut self, simd: S) {
        // SAFETY: the caller's promise.
        unsafe {
            let weights = self.weights_at(simd, 0);
            for (sums, &row) in self.sums.iter_mut().zip(&self.row_starts) {
                let input = simd.read_splat::<0>(row, self.done);
                for (sum, &vector) in sums.iter_mut().zip(&weights) {
                    *sum = sum.add_product(input, vector);
                }
            }
        }
    }

    #[inline(always)]
    fn advance(&mut self, depths: usize) {
        self.done += 4 * depths;
        self.weights = opaque(self.weights.wrapping_add(depths * 4 * S::LANES));
    }

    #[inline(always)]
    fn finish(
        mut self,
        simd: S,
        rows: &[RowTerms; ROWS],
        column_scales: &[f32],
        start: [S::F32; VECTORS],
    ) -> [[S::F32; VECTORS]; ROWS] {
        for (sums, row) in self.sums.iter_mut().zip(rows) {
            for (index, sum) in sums.iter_mut().enumerate() {
                let scales = simd.load(&column_scales[index * S::LANES..][..S::LANES]);
                *sum = sum.mul(scales).mul_add(simd.splat(row.scale), start[index]);
            }
        }
        self.sums
    }
}

//! Float products with a third fewer multiplications, for CPUs whose adders would otherwise idle.
//!
//! Winograd's identity for inner products gets two terms from one multiplication, by crossing each
//! input with the other's weight:
//!
//! `x0 * w0 + x1 * w1 = (x0 + w1) * (x1 + w0) - x0 * x1 - w0 * w1`
//!
//! The last two products belong to one side each, so they are summed once for a row or a column.
//! Crossing two of every three depths keeps adders and multipliers equally busy.
//!
//! Adding an input to a weight loses the digits of the smaller. So both sides are first scaled to
//! like sizes, by powers of two: see [`Balance`]. The error is then a few times that of a plain sum.

mod balance;
mod rows;
mod tiles;

use bytemuck::{cast_slice, cast_slice_mut};

pub(crate) use balance::Balance;

use super::{Block, Ends, Layout, Panels, Rows, checked_job, multiply_skipping};
use crate::kernels::simd::{Floats, MAX_LANES, Simd};
use crate::kernels::{Format, dispatch, with_simd};

/// The depths repeat in groups: a crossed pair, two plain depths, and another crossed pair. What is
/// left after the last group is plain.
const GROUP: usize = 6;

/// With less, scaling the rows and finishing the sums would take what crossing saves.
const LEAST_DEPTH: usize = 32;
const LEAST_COLUMNS: usize = 80;

/// With fewer rows, fetching the weights takes longer than multiplying them either way.
const LEAST_ROWS: usize = 16;

/// Neighbouring rows that are judged together, as a sparse tile would take them.
const SAMPLED_ROWS: usize = 6;

/// Skipping zeros is faster if sparse tiles keep under this percentage of the depths, or single
/// rows of a wide product under the second.
const SPARSE_TILE_PERCENT: usize = 74;
const SPARSE_ROW_PERCENT: usize = 36;

/// Whether weights are worth [balancing](Balance) for products of about this many rows.
pub(crate) fn crossing_pays(layout: &Layout, rows: usize) -> bool {
    layout.format == Format::Floats
        && layout.isa.has_spare_adders()
        && layout.depth >= LEAST_DEPTH
        && layout.columns >= LEAST_COLUMNS
        && rows >= LEAST_ROWS
}

/// How balanced weights are multiplied. The two ways round differently, so the choice must not
/// depend on how a product is cut into tasks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Method {
    Crossed,
    /// Plain products, which skip zeros where that pays.
    Plain,
}

impl Method {
    /// The faster one, judged by samples of an input whose pixels have `channels` values.
    pub fn for_input(layout: &Layout, input: &[f32], channels: usize) -> Self {
        let pixels = input.len() / channels;
        if pixels < 2 * SAMPLED_ROWS {
            return Self::Plain;
        }
        let samples = if pixels > 16 * SAMPLED_ROWS { 3 } else { 1 };
        let (mut kept_by_tiles, mut kept_by_rows) = (0, 0);
        with_simd!(layout.isa, simd => {
            for sample in 0..samples {
                let first = (pixels - SAMPLED_ROWS) * (2 * sample + 1) / (2 * samples);
                let rows = &input[first * channels..][..SAMPLED_ROWS * channels];
                for at in (0..channels).step_by(layout.isa.lanes()) {
                    let mut any = 0;
                    for row in rows.chunks_exact(channels) {
                        let lanes = simd.load(&row[at..]).non_zero_lanes();
                        kept_by_rows += lanes.count_ones() as usize;
                        any |= lanes;
                    }
                    kept_by_tiles += any.count_ones() as usize;
                }
            }
        });
        let depths = samples * channels;
        let has_sparse_tiles = 100 * kept_by_tiles < SPARSE_TILE_PERCENT * depths;
        let has_sparse_rows = super::can_skip_zeros(layout)
            && 100 * kept_by_rows < SPARSE_ROW_PERCENT * SAMPLED_ROWS * depths;
        if has_sparse_tiles || has_sparse_rows { Self::Plain } else { Self::Crossed }
    }
}

/// Weights that a [`Balance`] has scaled.
#[derive(Clone, Copy)]
pub(crate) struct Balanced<'a> {
    pub panels: Panels<'a>,
    pub balance: &'a Balance,
    pub method: Method,
}

impl Balanced<'_> {
    /// The scratch memory for a product of this many rows, in whole cache lines.
    pub fn scratch_bytes(layout: &Layout, rows: usize) -> usize {
        rows::scratch_bytes(rows, layout.depth)
    }

    /// Like [`multiply_skipping`], with aligned [scratch memory](Self::scratch_bytes).
    pub fn multiply(
        &self,
        rows: &Rows,
        first_column: usize,
        ends: Ends<i32>,
        mut output: Block<i32>,
        (scratch, masks): (&mut [u8], &mut [u64]),
    ) {
        let isa = self.panels.layout.isa;
        let scaling = (self.balance, self.method);
        let (all_rows, row_terms) =
            with_simd!(isa, simd => rows::scale(simd, rows, scaling, scratch));
        if self.method == Method::Plain {
            return self.multiply_plainly(&all_rows, first_column, ends, output, masks);
        }
        let job = checked_job(&all_rows, self.panels, first_column, ends, &output);
        let terms = tiles::Terms {
            rows: row_terms,
            column_scales: &self.balance.column_scales[first_column..],
            column_offsets: &self.balance.column_offsets[first_column..],
        };
        // SAFETY: the job is checked, its weights and output are floats, and its rows one segment.
        dispatch!(isa, simd => unsafe { tiles::cover(simd, &job, &terms) });

        // Crossing would make NaN of every sum with an infinite term.
        for (row, _) in row_terms.iter().enumerate().filter(|(_, terms)| terms.is_infinite()) {
            let bytes = &all_rows.bytes[row * all_rows.row_step..];
            let (rows, len) = (Rows { bytes, count: 1, ..all_rows }, output.columns);
            let output = Block::new(output.row(row), 1, len, len);
            self.multiply_plainly(&rows, first_column, ends, output, &mut []);
        }
    }

    fn multiply_plainly(
        &self,
        rows: &Rows,
        first_column: usize,
        ends: Ends<i32>,
        mut output: Block<i32>,
        masks: &mut [u64],
    ) {
        let sums = output.part(0..output.columns);
        multiply_skipping(rows, self.panels, first_column, Ends::PLAIN, sums, masks);
        let scales = &self.balance.column_scales[first_column..];
        let start: &[f32] = cast_slice(ends.start.get(first_column..).unwrap_or_default());
        with_simd!(self.panels.layout.isa, simd => {
            for row in 0..output.rows {
                finish_row(simd, cast_slice_mut(output.row(row)), scales, start, ends);
            }
        });
    }
}

#[inline(always)]
fn finish_row<S: Simd>(simd: S, sums: &mut [f32], scales: &[f32], start: &[f32], ends: Ends<i32>) {
    let (low, high) = (simd.splat(ends.bounds.low), simd.splat(ends.bounds.high));
    for at in (0..sums.len()).step_by(S::LANES) {
        let start = simd.load(start.get(at..).unwrap_or_default());
        let results = simd.load(&sums[at..]).mul_add(simd.load(&scales[at..]), start);
        simd.store(&mut sums[at..], results.clamp(low, high));
    }
}

/// Only the widest sets have the registers and the issue width to gain, so only they get the code.
const fn is_compiled_for(lanes: usize) -> bool {
    lanes == MAX_LANES || cfg!(test)
}

#[cfg(test)]
mod tests;

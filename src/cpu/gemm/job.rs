//! A checked product as the inner loops see it, and their position in it.

use std::ops::Range;

use super::Rows;
use crate::cpu::requantize::Requantization;
use crate::cpu::simd::{QuadProducts, Simd, Traits, opaque};
use crate::cpu::{Bounds, Format};
use crate::parallel::prefetch::{self, LINE_BYTES};

/// Whether a job of this format can requantize its sums. That needs 32 registers.
pub(crate) const fn can_requantize(traits: Traits, format: Format) -> bool {
    traits.registers >= 32
        && matches!((traits.quads, format), (QuadProducts::Fused, Format::Quads | Format::I8mm))
}

/// A product whose sizes have been checked: every row lies inside `rows.bytes`, `weights` holds a
/// panel of the rows' depth for each vector of `columns`, `start` is empty or has `columns` words,
/// and `output` may be written for `columns` elements in each row. Those are words, or the
/// results of a `requantization`, which takes a product that [can requantize](can_requantize).
#[derive(Clone, Copy)]
pub(super) struct Job<'a> {
    pub rows: &'a Rows<'a>,
    pub weights: &'a [u8],
    pub panel_stride: usize,
    pub start: &'a [f32],
    pub bounds: Bounds,
    pub output: *mut f32,
    pub output_stride: usize,
    pub columns: usize,
    /// With the channel of the first column.
    pub requantization: Option<(Requantization<'a>, usize)>,
    /// What a requantization first adds to each row. It may be empty.
    pub row_terms: &'a [i32],
    /// Whether the core [loads halves](crate::cpu::core_kind::loads_halves). No result depends on it.
    pub loads_halves: bool,
}

/// The position within a strip.
#[derive(Clone, Copy)]
pub(super) struct Cursor {
    pub panel: usize,
    /// The next row, and how many its line has left.
    row: *const u8,
    left_in_line: usize,
    pub output: *mut f32,
    /// Counted only where sums are requantized.
    pub rows_done: usize,
    /// Upcoming inputs or weights are fetched bit by bit during the strip.
    pub prefetch: *const u8,
    pub prefetch_step: usize,
}

impl Cursor {
    /// The start of a strip during which [`fetch`](Self::fetch) will ask for about `fetches` lines.
    #[inline(always)]
    pub fn new<S: Simd>(job: &Job, panels: Range<usize>, fetches: usize) -> Self {
        let (upcoming, per_panel) = match job.rows.upcoming.inputs {
            [] => (
                job.weights.as_ptr().wrapping_add(panels.len() * job.panel_stride),
                job.panel_stride,
            ),
            inputs => (inputs.as_ptr(), inputs.len() / job.columns.div_ceil(S::LANES)),
        };
        let (bytes, element_bytes) =
            (panels.len() * per_panel, job.requantization.map_or(4, |(it, _)| it.result_bytes()));
        Self {
            panel: panels.start,
            row: job.rows.bytes.as_ptr(),
            left_in_line: job.rows.per_line,
            rows_done: 0,
            output: job.output.wrapping_byte_add(panels.start * S::LANES * element_bytes),
            prefetch: upcoming.wrapping_add(panels.start * per_panel),
            // A division would show in the time of a tiny product.
            prefetch_step: if bytes / LINE_BYTES >= fetches {
                LINE_BYTES
            } else {
                bytes.div_ceil(fetches)
            },
        }
    }

    #[inline(always)]
    pub fn fetch(&mut self, lines: usize) {
        for _ in 0..lines {
            prefetch::line_for_reading(self.prefetch);
            self.prefetch = opaque(self.prefetch.wrapping_add(self.prefetch_step));
        }
    }

    #[inline(always)]
    pub fn take_rows<const ROWS: usize>(&mut self, rows: &Rows) -> [*const u8; ROWS] {
        let mut starts = [self.row; ROWS];
        if self.left_in_line >= ROWS {
            self.left_in_line -= ROWS;
            for start in &mut starts {
                *start = self.row;
                self.row = opaque(self.row.wrapping_add(rows.row_step));
            }
            return starts;
        }
        let line_gap = rows.line_step.wrapping_sub(rows.per_line.wrapping_mul(rows.row_step));
        for start in &mut starts {
            if self.left_in_line == 0 {
                (self.row, self.left_in_line) = (self.row.wrapping_add(line_gap), rows.per_line);
            }
            *start = self.row;
            (self.row, self.left_in_line) =
                (self.row.wrapping_add(rows.row_step), self.left_in_line - 1);
        }
        starts
    }
}

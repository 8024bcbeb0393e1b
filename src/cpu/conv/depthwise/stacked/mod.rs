//! The 3x3 depthwise window on bytes, from inputs to results without leaving the registers.
//!
//! A column of the window is stacked into one word for each channel, so that one quad product takes
//! all three of its taps. Each column is stacked once for all the outputs that read it. Sets
//! without such products take [`pairs`] instead.
//!
//! The channels are cut into bands of a vector's bytes, or of a half, a quarter or an eighth of
//! them. A vector holds a narrow band at that many places along the line. Sets of four lanes
//! take [`runs`] instead.

mod filter;
mod pairs;
mod runs;
mod slide;

use std::ops::Range;

pub(super) use self::filter::StackedFilter;
use self::slide::{Lines, Rows};
use crate::cpu::conv::Input;
use crate::cpu::requantize::ByteRequantizer;
use crate::cpu::{Window, dispatch_integers};

/// A band goes through several lines before the next one starts, whose inputs stay in the L2 cache.
const MOST_LINES: usize = 16;
const MOST_INPUT_BYTES: usize = 96 << 10;

impl StackedFilter {
    /// Writes some lines of results, counted through the batch. `spare` must hold an input line.
    pub fn compute(
        &self,
        (window, input): (&Window, Input),
        requantizer: &ByteRequantizer,
        lines: Range<usize>,
        spare: &mut [u8],
        results: &mut [u8],
    ) {
        let Window { y, x, .. } = *window;
        // Layers with 8-bit results have one zero point for all images.
        let (line_len, padding) = (x.input * self.channels, (input.zero_point)(0) as u8);
        let spare = &mut spare[..line_len];
        spare.fill(padding);
        let (mut image, mut within) = (lines.start / y.output, lines.start % y.output);
        let mut next_rows = || -> Rows {
            let row =
                |tap: usize| match (within * y.stride + tap * y.dilation).wrapping_sub(y.padding) {
                    line if line < y.input => &input.bytes[(image * y.input + line) * line_len..],
                    _ => &*spare,
                };
            let rows = [row(0), row(1), row(2)];
            (image, within) =
                if within + 1 < y.output { (image, within + 1) } else { (image + 1, 0) };
            rows
        };
        let together = (MOST_INPUT_BYTES / line_len / y.stride).clamp(1, MOST_LINES);
        let (mut rows, result_len) = ([Rows::default(); MOST_LINES], x.output * self.channels);
        for results in results.chunks_mut(together * result_len) {
            let rows = &mut rows[..results.len() / result_len];
            rows.fill_with(&mut next_rows);
            let lines = Lines { filter: self, requantizer, rows, x, padding };
            dispatch_integers!(self.isa, simd => lines.compute(simd, results));
        }
    }
}

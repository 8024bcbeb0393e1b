//! Layers that are one small product. In a model of those, finding regions and sharing them out
//! would take about as long as the products.

use bytemuck::{cast_slice, cast_slice_mut};

use super::filter::Bases;
use super::products::FloatWork;
use super::schedule::{Addressing, is_inside};
use super::{Direct, DirectFilter};
use crate::Result;
use crate::kernels::conv::{Input, InputKind, Output, staging};
use crate::kernels::matmul::{
    self, Block, Ends, Layout, NarrowPairs, NarrowRow, Rows, SignedRow, Upcoming, multiply,
};
use crate::kernels::rescale::Rescaling;
use crate::kernels::{Format, Threads, Window};

/// Larger products gain more from regions, and from skipping the zeros of single rows.
const MOST_PIXELS: usize = 24;
const MOST_CYCLES: usize = 50_000;

pub(super) enum ShortWay {
    /// A few windows of one image that need no padding.
    Floats(Addressing),
    /// One window that is the whole input.
    IntegerRow,
    /// The same, and a [`NarrowRow`] if its results are bytes.
    NarrowRow,
}

impl ShortWay {
    pub fn find(filter: &DirectFilter, window: &Window, cycles: usize) -> Option<Self> {
        let layout = &filter.matrices.layout;
        if layout.format != Format::Floats {
            let way = if NarrowRow::suits(layout) { Self::NarrowRow } else { Self::IntegerRow };
            return (window.is_whole_input() && filter.is_plain_matrix()).then_some(way);
        }
        let pixels = window.output_pixels();
        let suits = (pixels == 1 || (pixels <= MOST_PIXELS && cycles <= MOST_CYCLES))
            && window.batch == 1
            && [window.y, window.x].iter().all(|axis| is_inside(axis, 0..axis.output))
            && filter.balance.is_none();
        let line_bytes = window.x.input * filter.staged_pixel_bytes();
        suits.then(|| Self::Floats(Addressing::new(filter, window, line_bytes)))
    }

    #[inline]
    pub fn beats_threads(&self, output: &Output) -> bool {
        matches!((self, output.rescaling), (Self::NarrowRow, Some(Rescaling::Bytes(_))))
    }
}

impl Direct {
    /// The output has no placement.
    #[inline]
    pub(super) fn run_short_way(
        &self,
        way: &ShortWay,
        input: Input,
        output: Output,
        threads: &mut Threads,
    ) -> Result<()> {
        let DirectFilter { matrices, start, input: kind, .. } = &*self.filter;
        match (way, output.rescaling) {
            (ShortWay::NarrowRow, Some(Rescaling::Bytes(rescale))) => {
                let flip = staging::offset(matrices.layout.isa, *kind, Format::Quads) as u8;
                let (inputs, weights) = (input.bytes, matrices.only_matrix());
                NarrowRow { inputs, flip, weights, start, rescale }.multiply(output.bytes);
                (output.finish)(0, &[], output.bytes);
            }
            (ShortWay::Floats(windows), _) => self.multiply_windows(windows, input, output),
            _ => {
                let Layout { depth, columns, .. } = matrices.layout;
                let scratch = cast_slice_mut(threads.scratch(4 * (2 * depth + columns))?);
                let (staged, sums) = scratch.split_at_mut(2 * depth);
                self.multiply_row(input, output, staged, &mut sums[..columns]);
            }
        }
        Ok(())
    }

    fn multiply_windows(&self, windows: &Addressing, input: Input, output: Output) {
        let (Window { y, x, .. }, outputs) = (&self.window, self.filter.shape.outputs);
        let rows = windows.rows(input.bytes, (y.output, x.output), Upcoming::default());
        let block = Block::new(cast_slice_mut(output.bytes), rows.count, outputs, outputs);
        self.filter.multiply_floats(&rows, 0, block, FloatWork::plain(self.bounds));
        (output.finish)(0, &[], output.bytes);
    }

    /// `staged` has two words for each of the row's.
    fn multiply_row(&self, input: Input, output: Output, staged: &mut [i32], sums: &mut [i32]) {
        let DirectFilter { matrices, start, input: kind, bases, correction, .. } = &*self.filter;
        let (Layout { isa, format, depth, columns }, weights) =
            (matrices.layout, matrices.only_matrix());
        if let Some(Bases { signed_start: start, .. }) = bases {
            let flip = if *kind == InputKind::U8 { 0x80 } else { 0 };
            let weight_offset = correction.as_ref().map_or(0, |(_, offset)| *offset);
            let row = SignedRow { inputs: input.bytes, flip, weights, weight_offset, start };
            row.multiply(staged, sums);
            return (output.finish)(0, sums, output.bytes);
        }
        let staged = &mut staged[..depth];
        staging::convert(isa, *kind, format, input.bytes, cast_slice_mut(staged));
        if let Some(Rescaling::Bytes(rescale)) = output.rescaling
            && NarrowPairs::suit(&matrices.layout)
        {
            NarrowPairs { words: cast_slice(staged), weights, start, rescale }
                .multiply(output.bytes);
            return (output.finish)(0, &[], output.bytes);
        }
        let (rows, ends) = (Rows::matrix(staged, 1, depth, 0), Ends { start, bounds: self.bounds });
        if let Some(rescaling) = output.rescaling.filter(|_| self.filter.can_rescale()) {
            let len = output.bytes.len();
            let block = Block::new(output.bytes, 1, len, len);
            matmul::multiply_rescaling((&rows, &[]), weights, 0, (ends, rescaling), block);
            return (output.finish)(0, &[], output.bytes);
        }
        multiply(&rows, weights, 0, ends, Block::new(sums, 1, columns, columns));
        (output.finish)(0, sums, output.bytes);
    }
}

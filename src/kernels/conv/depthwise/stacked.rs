//! The 3x3 depthwise window on bytes, from inputs to results without leaving the registers.
//!
//! A column of the window is stacked into one word for each channel, so that one quad product takes
//! all three of its taps. Each column is stacked once for all the outputs that read it.

use std::ops::Range;

use bytemuck::cast_slice_mut;

use crate::Result;
use crate::kernels::conv::{Filter, Input, InputKind, IntegerWeights, Weights, staging};
use crate::kernels::rescale::{ByteRescale, ChannelRescale};
use crate::kernels::simd::{Ints, MAX_LANES, QuadProducts, Simd};
use crate::kernels::{Axis, Format, Isa, Window, dispatch_integers};
use crate::tensor::AlignedVec;

const SIDE: usize = 3;

/// A word for each of `4 * LANES` channels.
type Words<S> = [<S as Simd>::I32; 4];

pub(super) struct StackedFilter {
    isa: Isa,
    input: InputKind,
    channels: usize,
    /// The words of each column of the window, then the start values. Each part has `step` words.
    words: AlignedVec<i32>,
    step: usize,
    /// The part of each weight that did not fit its byte.
    offset: i8,
}

impl StackedFilter {
    /// Returns nothing for a layer that this kernel cannot compute, or not faster.
    pub fn pack(isa: Isa, filter: &Filter, Window { x, y, .. }: &Window) -> Result<Option<Self>> {
        let (Weights::Integers(weights), channels) = (filter.weights, filter.shape.outputs) else {
            return Ok(None);
        };
        // Only the widest set reads and writes a part of a vector's bytes quickly.
        let least_channels = if isa.lanes() == MAX_LANES { MAX_LANES } else { 4 * isa.lanes() };
        let suits = (x.taps, y.taps, x.dilation) == (SIDE, SIDE, 1)
            && x.stride <= 2
            && channels >= least_channels
            && (isa.traits().quads == QuadProducts::Small || weights.suit_quads(isa))
            && weights.input != InputKind::I16;
        match i8::try_from(weights.offset) {
            Ok(offset) if suits => Self::of_weights(isa, weights, channels, offset).map(Some),
            _ => Ok(None),
        }
    }

    fn of_weights(isa: Isa, weights: IntegerWeights, channels: usize, offset: i8) -> Result<Self> {
        let step = channels.next_multiple_of(4 * MAX_LANES);
        let mut words = AlignedVec::<i32>::zeroed((SIDE + 1) * step)?;
        for (tap, bytes) in weights.bytes.chunks_exact(channels).enumerate() {
            let quads = &mut cast_slice_mut::<i32, [i8; 4]>(&mut words)[tap % SIDE * step..];
            for (quad, &byte) in quads.iter_mut().zip(bytes) {
                quad[tap / SIDE] = weights.narrow(byte);
            }
        }
        let start = weights.start_values(isa, Format::Quads, channels, |channel| {
            weights.sum(weights.bytes[channel..].iter().step_by(channels))
        })?;
        words[SIDE * step..][..channels].copy_from_slice(&start);
        Ok(Self { isa, input: weights.input, channels, words, step, offset })
    }

    /// Writes some lines of results, counted through the batch. `spare` must hold an input line.
    pub fn compute(
        &self,
        (window, input): (&Window, Input),
        rescale: &ByteRescale,
        lines: Range<usize>,
        spare: &mut [u8],
        results: &mut [u8],
    ) {
        let Window { y, x, .. } = *window;
        // Layers with 8-bit results have one zero point for all images.
        let (line_len, padding) = (x.input * self.channels, (input.zero_point)(0) as u8);
        let (mut image, mut within) = (lines.start / y.output, lines.start % y.output);
        let mut is_spare_filled = false;
        for results in results.chunks_exact_mut(x.output * self.channels) {
            let line_of =
                |tap: usize| (within * y.stride + tap * y.dilation).wrapping_sub(y.padding);
            if !is_spare_filled && (0..SIDE).any(|tap| line_of(tap) >= y.input) {
                spare[..line_len].fill(padding);
                is_spare_filled = true;
            }
            let rows = std::array::from_fn(|tap| match line_of(tap) {
                line if line < y.input => &input.bytes[(image * y.input + line) * line_len..],
                _ => &*spare,
            });
            let line = Line { filter: self, rescale, rows, x, padding };
            dispatch_integers!(self.isa, simd => line.compute(simd, results));
            (image, within) =
                if within + 1 < y.output { (image, within + 1) } else { (image + 1, 0) };
        }
    }
}

struct Line<'a> {
    filter: &'a StackedFilter,
    rescale: &'a ByteRescale,
    /// Each starts with the input line that a row of the window meets.
    rows: [&'a [u8]; SIDE],
    x: Axis,
    padding: u8,
}

impl Line<'_> {
    fn compute<S: Simd>(&self, simd: S, results: &mut [u8]) {
        if const { matches!(S::TRAITS.quads, QuadProducts::Slow) } {
            unreachable!("no filter is packed for it, so no code is compiled");
        } else if self.filter.offset == 0 {
            self.all_channels::<S, false>(simd, results);
        } else {
            self.all_channels::<S, true>(simd, results);
        }
    }

    fn all_channels<S: Simd, const OFFSET: bool>(&self, simd: S, results: &mut [u8]) {
        simd.vectorize(
            #[inline(always)]
            || {
                let (channels, width) = (self.filter.channels, 4 * S::LANES);
                // The last block overlaps the one before it, which is cheaper than masking.
                let len = if S::LANES == MAX_LANES { width.min(channels) } else { width };
                for first in (0..channels).step_by(width) {
                    Block::<S, OFFSET>::new(simd, self, first.min(channels - len), len)
                        .slide(results);
                }
            },
        );
    }
}

/// What stays in registers for `len` channels of a line.
struct Block<'a, S: Simd, const OFFSET: bool> {
    simd: S,
    x: Axis,
    channels: usize,
    first: usize,
    len: usize,
    rows: [&'a [u8]; SIDE],
    weights: [Words<S>; SIDE],
    start: Words<S>,
    rescale: ChannelRescale<S>,
    offsets: S::I32,
    flip: S::I32,
    padding: S::I32,
}

impl<'a, S: Simd, const OFFSET: bool> Block<'a, S, OFFSET> {
    #[inline(always)]
    fn new(simd: S, line: &Line<'a>, first: usize, len: usize) -> Self {
        let StackedFilter { isa, input, channels, ref words, step, offset } = *line.filter;
        let mut parts = [[simd.splat_int(0); 4]; SIDE + 1];
        for (part, vectors) in parts.iter_mut().enumerate() {
            let words = &words[part * step + first..][..4 * S::LANES];
            for (index, vector) in vectors.iter_mut().enumerate() {
                *vector = simd.load_ints(&words[index * S::LANES..]);
            }
        }
        let (flip, offset) = (staging::offset(isa, input, Format::Quads) as u8, offset as u8);
        let ([top, middle, bottom], line_len) = (line.rows, line.x.input * channels);
        Self {
            simd,
            x: line.x,
            channels,
            first,
            len,
            rows: [&top[..line_len], &middle[..line_len], &bottom[..line_len]],
            weights: [parts[0], parts[1], parts[2]],
            start: parts[SIDE],
            rescale: line.rescale.for_channels(simd, first),
            offsets: simd.splat_int(i32::from_le_bytes([offset, offset, offset, 0])),
            flip: simd.splat_int(i32::from_le_bytes([flip; 4])),
            padding: simd.splat_int(i32::from_le_bytes([line.padding ^ flip; 4])),
        }
    }

    /// Each column adds to all the sums that it is part of, so only those are kept. It is stacked a
    /// step early, because the CPU cannot look far enough ahead to overlap such long chains itself.
    #[inline(always)]
    fn slide(&self, results: &mut [u8]) {
        let pixels = results[self.first..].chunks_mut(self.channels).enumerate();
        let (mut sums, mut column) = (self.add(self.start, self.column(0), 0), self.column(1));
        if self.x.stride == 2 {
            for (pixel, slots) in pixels {
                let last = self.column(2 * pixel + 2);
                sums = self.add(sums, column, 1);
                column = self.column(2 * pixel + 3);
                self.rescale.store(self.add(sums, last, 2), &mut slots[..self.len]);
                sums = self.add(self.start, last, 0);
            }
            return;
        }
        let (mut sums, mut next) = (self.add(sums, column, 1), self.add(self.start, column, 0));
        column = self.column(2);
        for (pixel, slots) in pixels {
            let complete = self.add(sums, column, 2);
            (sums, next) = (self.add(next, column, 1), self.add(self.start, column, 0));
            column = self.column(pixel + 3);
            self.rescale.store(complete, &mut slots[..self.len]);
        }
    }

    /// The position counts from the start of the padding.
    #[inline(always)]
    fn column(&self, position: usize) -> Words<S> {
        let (simd, position) = (self.simd, position.wrapping_sub(self.x.padding));
        let mut inputs = [self.padding; 4];
        if position < self.x.input {
            let mut bytes = [self.flip; SIDE];
            for (bytes, row) in bytes.iter_mut().zip(self.rows) {
                let values = &row[position * self.channels + self.first..][..self.len];
                *bytes = simd.load_bytes(values).xor(self.flip);
            }
            // The fourth weight is zero.
            inputs = simd.stack_bytes([bytes[0], bytes[1], bytes[2], bytes[1]]);
        }
        inputs
    }

    #[inline(always)]
    fn add(&self, mut sums: Words<S>, column: Words<S>, tap: usize) -> Words<S> {
        for (index, sum) in sums.iter_mut().enumerate() {
            if OFFSET {
                // The same for each tap, so the compiler computes it once for the column.
                *sum =
                    sum.add(self.simd.splat_int(0).add_quad_products(column[index], self.offsets));
            }
            *sum = sum.add_quad_products(column[index], self.weights[tap][index]);
        }
        sums
    }
}

//! Multiplies rows of windows by a packed filter, in the way that its packing calls for.

use super::DirectFilter;
use crate::kernels::matmul::{self, Balanced, Block, Ends, Excess, Panels, Rows, multiply};
use crate::kernels::{Bounds, Format, with_simd};

/// Rows of this many words are added up faster one by one than as a product with a column of ones.
const LEAST_SUMMED_WORDS: usize = 24;

/// What a float product needs besides its operands.
pub(super) struct FloatWork<'a> {
    pub bounds: Bounds,
    /// From [`DirectFilter::balanced_for`].
    pub balanced: Option<Balanced<'a>>,
    /// As many as [`DirectFilter::scaled_bytes`] asks for.
    pub scaled: &'a mut [u8],
    /// Without any, the zeros of single rows are not skipped.
    pub masks: &'a mut [u64],
}

impl FloatWork<'_> {
    /// For a filter that is not balanced.
    pub fn plain(bounds: Bounds) -> Self {
        Self { bounds, balanced: None, scaled: &mut [], masks: &mut [] }
    }
}

impl DirectFilter {
    pub(super) fn multiply_floats(
        &self,
        rows: &Rows,
        first_channel: usize,
        output: Block<i32>,
        FloatWork { bounds, balanced, scaled, masks }: FloatWork,
    ) {
        let ends = Ends { start: &self.start, bounds };
        if let Some(weights) = balanced {
            weights.multiply(rows, first_channel, ends, output, (scaled, masks));
        } else if let Some(weights) = &self.half_panels {
            // So few channels are never cut into parts.
            weights.multiply(rows, ends, output);
        } else {
            self.multiply_groups(rows, Format::Floats, ends, first_channel, output, masks);
        }
    }

    pub(super) fn multiply_groups(
        &self,
        rows: &Rows,
        format: Format,
        ends: Ends<i32>,
        first_channel: usize,
        mut output: Block<i32>,
        masks: &mut [u64],
    ) {
        // Only a convolution of one group has its channels cut into parts.
        let width = output.columns.min(self.matrices.layout.columns);
        for group in 0..self.shape.groups {
            let ends = Ends { start: &ends.start[group * width..], ..ends };
            let block = output.part(group * width..(group + 1) * width);
            let (rows, weights) =
                (self.group_rows(rows, group), read_as(self.matrices.matrix(group), format));
            matmul::multiply_skipping(&rows, weights, first_channel, ends, block, masks);
        }
    }

    /// Adds the products of the part of each weight that did not fit its byte.
    pub(super) fn add_weight_offset(
        &self,
        rows: &Rows,
        format: Format,
        excess: &[Excess],
        sums: &mut [i32],
        slots: &mut [i32],
    ) {
        if self.correction.is_none() {
            return;
        }
        let width = sums.len() / rows.count;
        let group_width = width / self.shape.groups;
        for group in 0..self.shape.groups {
            let terms = self.offset_terms(&self.group_rows(rows, group), format, excess, slots);
            with_simd!(self.matrices.layout.isa, _simd => {
                for (row, &term) in sums.chunks_exact_mut(width).zip(terms) {
                    for sum in &mut row[group * group_width..][..group_width] {
                        *sum = sum.wrapping_add(term);
                    }
                }
            });
        }
    }

    /// What the sums of each row lack for the weights' offset. It is empty if they have none.
    pub(super) fn offset_terms<'s>(
        &self,
        rows: &Rows,
        format: Format,
        excess: &[Excess],
        slots: &'s mut [i32],
    ) -> &'s [i32] {
        let Some((ones, offset)) = &self.correction else { return &[] };
        let (isa, terms) = (ones.layout.isa, &mut slots[..rows.count]);
        if format.group() == 4 && self.has_whole_words() && rows.segment_words >= LEAST_SUMMED_WORDS
        {
            rows.sum_quads(isa, terms);
        } else {
            let block = Block::new(terms, rows.count, 1, 1);
            multiply(rows, read_as(ones.matrix(0), format), 0, Ends::PLAIN, block);
        }
        excess.iter().for_each(|entry| entry.add_to_row(terms));
        with_simd!(isa, _simd => terms.iter_mut().for_each(|it| *it = it.wrapping_mul(*offset)));
        terms
    }

    fn group_rows<'s>(&self, rows: &Rows<'s>, group: usize) -> Rows<'s> {
        let group_bytes = self.shape.depth * self.matrices.layout.format.activation_bytes();
        Rows { bytes: &rows.bytes[group * group_bytes..], ..*rows }
    }
}

/// Both kinds of quads have the same weights.
fn read_as(mut weights: Panels, format: Format) -> Panels {
    weights.layout.format = format;
    weights
}

//! Packs a convolution's weights for the direct product, in the format that suits them.

use super::small;
use crate::Result;
use crate::cpu::conv::filter::float_start_values;
use crate::cpu::conv::{
    Filter, FilterShape, InputKind, IntegerWeights, Variants, Weights, ZeroPoints, staging,
};
use crate::cpu::gemm::{self, HalfPanels, Layout, PackedMatrices};
use crate::cpu::simd::QuadProducts;
use crate::cpu::{Format, Isa, Window, with_simd};
use crate::tensor::zeroed_vec;

/// Smaller products take less time than limiting their inputs.
const LEAST_SMALL_QUAD_MACS: usize = 16 << 10;

/// A convolution's weights, packed.
pub(in crate::cpu::conv) struct DirectFilter {
    pub(super) shape: FilterShape,
    pub(super) input: InputKind,
    /// One matrix for each group.
    pub(super) matrices: PackedMatrices,
    pub(super) start: Vec<i32>,
    /// Present if they are to be multiplied instead of the matrix.
    pub(super) half_panels: Option<HalfPanels>,
    /// Present if the format is small quads.
    pub(super) bases: Option<Bases>,
    /// The taps of a kernel row that are neighbours in memory, and so form one segment.
    pub(super) segment_taps: usize,
    /// A column of ones, and the part of each weight that did not fit its byte. Their product with
    /// the inputs is missing from the sums.
    pub(super) correction: Option<(PackedMatrices, i32)>,
}

/// What makes up for the base that is taken off the inputs of small quads.
pub(super) struct Bases {
    pub zero_points: ZeroPoints,
    /// The start values once a fixed base is taken off.
    pub start: Vec<i32>,
    /// What each step of a base takes off the sums.
    pub weight_sums: Vec<i32>,
    /// The start values of a [signed row](gemm::SignedGemv), whose base is 128.
    pub signed_start: Vec<i32>,
}

/// How the weights are packed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct DirectLayout {
    format: Format,
    segment_taps: usize,
    has_half_panels: bool,
    may_skip_zeros: bool,
}

impl DirectLayout {
    pub fn choose(
        isa: Isa,
        variants: Variants,
        Filter { shape, weights }: &Filter,
        window: &Window,
    ) -> Self {
        let format = match weights {
            Weights::Floats { .. } => Format::Floats,
            Weights::Integers(weights) => {
                integer_format(isa, shape, weights, window.output_pixels())
            }
        };
        let product = [window.output_pixels(), shape.outputs, shape.per_output()];
        let is_dense_float = format == Format::Floats && shape.groups == 1;
        Self {
            format,
            segment_taps: if window.x.dilation == 1 && shape.groups == 1 { shape.width } else { 1 },
            has_half_panels: variants.half_panels
                && is_dense_float
                && HalfPanels::pay(isa, product),
            may_skip_zeros: variants.sparse,
        }
    }
}

impl DirectFilter {
    pub fn pack(isa: Isa, filter: &Filter, layout: DirectLayout) -> Result<Self> {
        let (shape, DirectLayout { format, segment_taps, .. }) = (filter.shape, layout);
        let (values, bias) = match filter.weights {
            Weights::Floats { values, bias } => (values, bias),
            Weights::Integers(weights) => {
                return Self::of_integers(isa, format, shape, segment_taps, weights);
            }
        };
        let sizes = [shape.groups, shape.outputs / shape.groups, shape.per_output()];
        let half_panels = (layout.has_half_panels)
            .then(|| HalfPanels::pack(isa, values, shape.outputs, segment_taps * shape.depth))
            .transpose()?;
        let isa = if sizes[1] <= isa.lanes() / 2 { isa.for_width(sizes[1]) } else { isa };
        let mut matrices = PackedMatrices::of_floats(isa, values, sizes)?;
        // Zeros are skipped only before weights that are known to be finite.
        matrices.is_finite &= layout.may_skip_zeros;
        Ok(Self {
            shape,
            input: InputKind::F32,
            matrices,
            start: float_start_values(bias, shape.outputs)?,
            half_panels,
            bases: None,
            segment_taps,
            correction: None,
        })
    }

    fn of_integers(
        isa: Isa,
        format: Format,
        shape: FilterShape,
        segment_taps: usize,
        weights: IntegerWeights,
    ) -> Result<Self> {
        let (per_output, segment_len) = (shape.per_output(), segment_taps * shape.depth);
        let segment_words = segment_len.next_multiple_of(format.step()) / format.group();
        let (columns, depth) =
            (shape.outputs / shape.groups, per_output / segment_len * segment_words);
        let layout = Layout { isa, format, columns, depth };
        let column = |output: usize| &weights.bytes[output * per_output..][..per_output];
        let matrices = pack_integers(layout, shape.groups, segment_len, &weights, column)?;

        let mut correction = None;
        if weights.offset != 0 && format != Format::WidePairs {
            let (mut ones, layout) = (zeroed_vec(per_output)?, Layout { columns: 1, ..layout });
            ones.fill(1 ^ weights.flip);
            let ones = pack_integers(layout, 1, segment_len, &weights, |_| &ones)?;
            correction = Some((ones, weights.offset.into()));
        }
        let weight_sum = |output| with_simd!(isa, _simd => weights.sum(column(output)));
        let bases = (format == Format::SmallQuads)
            .then(|| Bases::new(isa, weights, shape.outputs, weight_sum))
            .transpose()?;
        let start = weights.start_values(isa, format, shape.outputs, |output| {
            bases.as_ref().map_or_else(|| weight_sum(output), |bases| bases.weight_sums[output])
        })?;
        let input = weights.input;
        Ok(Self {
            shape,
            input,
            matrices,
            start,
            half_panels: None,
            bases,
            segment_taps,
            correction,
        })
    }

    /// A task takes output channels in multiples of this: whole groups, or else pairs of panels.
    pub(super) fn unsplit_channels(&self) -> usize {
        let Layout { isa, columns, .. } = self.matrices.layout;
        if self.shape.groups > 1 { columns } else { 2 * isa.lanes() }
    }

    /// The size of an input pixel in the form that is multiplied.
    pub(super) fn staged_pixel_bytes(&self) -> usize {
        self.shape.inputs() * self.matrices.layout.format.activation_bytes()
    }

    /// Whether its products can requantize their own sums, because those are complete in one product.
    pub(super) fn can_requantize(&self) -> bool {
        let Layout { isa, format, .. } = self.matrices.layout;
        self.shape.groups == 1 && gemm::can_requantize(isa.traits(), format)
    }

    /// Whether each segment is whole steps of depth, so that a product reads nothing beyond it.
    pub(super) fn has_whole_words(&self) -> bool {
        (self.segment_taps * self.shape.depth).is_multiple_of(self.matrices.layout.format.step())
    }

    /// Whether staging would only copy the input.
    pub(super) fn takes_input_as_it_is(&self) -> bool {
        let Layout { isa, format, .. } = self.matrices.layout;
        format.activation_bytes() == self.input.bytes()
            && staging::offset(isa, self.input, format) == 0
            && self.has_whole_words()
    }

    /// Whether a window's integers, converted one after another, are all that its product needs.
    pub(super) fn is_plain_matrix(&self) -> bool {
        let Layout { format, depth, .. } = self.matrices.layout;
        let has_gaps = depth != self.shape.per_output().div_ceil(format.group())
            || (self.segment_taps * self.shape.depth < self.shape.per_output()
                && !self.has_whole_words());
        self.shape.groups == 1
            && (self.correction.is_none() || format == Format::SmallQuads)
            && !has_gaps
    }
}

impl Bases {
    fn new(
        isa: Isa,
        mut weights: IntegerWeights,
        outputs: usize,
        weight_sum: impl Fn(usize) -> i32,
    ) -> Result<Self> {
        let (format, zero_points) = (Format::SmallQuads, weights.zero_points);
        let mut weight_sums = zeroed_vec(outputs)?;
        weight_sums.iter_mut().enumerate().for_each(|(output, sum)| *sum = weight_sum(output));
        let start_values = |weights: IntegerWeights| {
            weights.start_values(isa, format, outputs, |output| weight_sums[output])
        };
        let input_zero_point = weights.input_zero_point - 128;
        let signed_start = start_values(IntegerWeights { input_zero_point, ..weights })?;
        if zero_points == ZeroPoints::Fixed {
            let zero_point = weights.input_zero_point + staging::offset(isa, weights.input, format);
            weights.input_zero_point -= i32::from(small::base(zero_point));
        }
        Ok(Self { zero_points, start: start_values(weights)?, weight_sums, signed_start })
    }
}

pub(in crate::cpu::conv) fn integer_format(
    isa: Isa,
    shape: &FilterShape,
    weights: &IntegerWeights,
    pixels: usize,
) -> Format {
    let has_bytes = weights.input != InputKind::I16;
    if weights.suit_quads(isa) {
        // I8mm multiply two rows at once, and their padding would outweigh that in short runs.
        // A picture's pixels are staged in any case, and a row of its window is one run.
        let is_picture = shape.groups == 1 && shape.depth < 4 && shape.width * shape.depth > 4;
        let has_long_runs = shape.depth.is_multiple_of(8) || shape.depth >= 32 || is_picture;
        if isa.has_i8mm() && pixels > 1 && has_long_runs { Format::I8mm } else { Format::Quads }
    } else if has_bytes
        && isa.traits().quads == QuadProducts::Small
        && suits_small_quads(shape, weights, pixels)
    {
        Format::SmallQuads
    } else if weights.offset != 0 && pixels >= 4 {
        // Widening removes a zero point, but doubles what is fetched: few pixels cannot repay that.
        Format::WidePairs
    } else {
        Format::BytePairs
    }
}

/// Whether most inputs are likely to be small, and the product long enough to repay finding out.
fn suits_small_quads(shape: &FilterShape, weights: &IntegerWeights, pixels: usize) -> bool {
    let has_rare_extremes = match weights.zero_points {
        // Fewer channels are usually a picture's, which fills its range.
        ZeroPoints::Fixed => shape.depth >= 8,
        // A range that was measured on few values is filled by them.
        ZeroPoints::PerPixel => shape.depth >= 256,
        ZeroPoints::PerImage => false,
    };
    // A weight offset costs as much as another panel, and a pass over the sums.
    let repays_offset = weights.offset == 0 || (shape.outputs >= 64 && shape.per_output() >= 48);
    let macs = pixels.saturating_mul(shape.outputs * shape.per_output());
    has_rare_extremes
        && repays_offset
        && macs >= LEAST_SMALL_QUAD_MACS
        && shape.groups == 1
        && shape.depth.is_multiple_of(4)
}

/// Packs each column in segments of `segment_len` weights, filled up to whole words with zeros.
fn pack_integers<'a>(
    layout: Layout,
    groups: usize,
    segment_len: usize,
    weights: &IntegerWeights,
    column: impl Fn(usize) -> &'a [u8] + Sync,
) -> Result<PackedMatrices> {
    #[inline(always)]
    fn convert<T>(bytes: &[u8], slots: &mut [T], len: usize, padded: usize, f: impl Fn(u8) -> T) {
        for (bytes, slots) in bytes.chunks_exact(len).zip(slots.chunks_exact_mut(padded)) {
            slots.iter_mut().zip(bytes).for_each(|(slot, &byte)| *slot = f(byte));
        }
    }
    let (padded, weights) = (segment_len.next_multiple_of(layout.format.step()), *weights);
    if layout.format == Format::WidePairs {
        PackedMatrices::from_columns(layout, groups, |output, slots| {
            convert(column(output), slots, segment_len, padded, |byte| weights.wide(byte));
        })
    } else {
        PackedMatrices::from_columns(layout, groups, |output, slots| {
            convert(column(output), slots, segment_len, padded, |byte| weights.narrow(byte));
        })
    }
}

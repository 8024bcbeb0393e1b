//! Turns the integer sums of a layer into its results, with a scale for each channel.

use super::elementwise::ByteOutput;
use super::simd::{Floats, Ints, MAX_LANES, Narrowing, Simd};
use super::threads::{SharedOutput, share};
use super::{Bounds, Isa, Threads, with_simd};
use crate::Result;
use crate::tensor::zeroed_vec;

/// A rescale that a kernel can apply to sums that it still has in registers.
#[derive(Clone, Copy)]
pub(crate) enum Rescaling<'a> {
    Bytes(&'a ByteRescale),
    /// With a range for each pixel.
    Floats(&'a FloatRescale, &'a [DynamicRange]),
}

impl Rescaling<'_> {
    pub(super) fn result_bytes(self) -> usize {
        if matches!(self, Self::Bytes(_)) { 1 } else { 4 }
    }

    /// The same for the pixels from `pixel` on.
    pub(super) fn skip(self, pixel: usize) -> Self {
        match self {
            Self::Floats(rescale, ranges) => Self::Floats(rescale, &ranges[pixel..]),
            bytes => bytes,
        }
    }
}

/// Sums to 8-bit values, rounded as XNNPACK does: one float multiplication, then ties to even.
pub(crate) struct ByteRescale {
    channels: usize,
    /// Each channel's scale, continued in a cycle so that any four vectors can be loaded at once.
    scales: Vec<f32>,
    /// The largest result, less the zero point.
    highest: f32,
    narrowing: Narrowing,
}

impl ByteRescale {
    pub fn new(scales: &[f32], output: ByteOutput) -> Result<Self> {
        let mut cycled = zeroed_vec(scales.len() + 4 * MAX_LANES)?;
        cycled.iter_mut().zip(scales.iter().cycle()).for_each(|(slot, &scale)| *slot = scale);
        Ok(Self {
            channels: scales.len(),
            scales: cycled,
            highest: (output.bounds.1 - output.zero_point) as f32,
            narrowing: output.narrowing(),
        })
    }

    /// One result: the definition that [`apply`](Self::apply) follows.
    pub fn one(&self, channel: usize, sum: i32) -> u8 {
        let Narrowing { zero_point, lowest, flip } = self.narrowing;
        let steps = (sum as f32 * self.scales[channel]).min(self.highest).round_ties_even() as i32;
        steps.saturating_add(zero_point.into()).max(lowest.into()) as u8 ^ flip
    }

    /// For a kernel that holds the sums of `4 * LANES` channels, from `first` on, in registers.
    #[inline(always)]
    pub(super) fn for_channels<S: Simd>(&self, simd: S, first: usize) -> ChannelRescale<S> {
        let scales = load_four(simd, &self.scales[first..][..4 * S::LANES]);
        ChannelRescale {
            simd,
            scales,
            highest: simd.splat(self.highest),
            narrowing: self.narrowing,
        }
    }

    /// Rescales consecutive sums, of which the first belongs to `channel`.
    pub fn apply(&self, isa: Isa, channel: usize, sums: &[i32], results: &mut [u8]) {
        assert!(channel < self.channels && sums.len() == results.len());
        with_simd!(isa, simd => self.vectorized(simd, channel, sums, results));
    }

    #[inline(always)]
    fn vectorized<S: Simd>(&self, simd: S, mut channel: usize, sums: &[i32], results: &mut [u8]) {
        let (width, channels, len) = (4 * S::LANES, self.channels, sums.len());
        if len < width {
            return self.for_channels(simd, channel).store_from(sums, results);
        }
        let advance = if width < channels { width } else { width % channels };
        for (sums, results) in sums.chunks_exact(width).zip(results.chunks_exact_mut(width)) {
            self.for_channels(simd, channel).store_from(sums, results);
            channel += advance;
            channel -= if channel >= channels { channels } else { 0 };
        }
        if !len.is_multiple_of(width) {
            // The last vectors overlap the ones before them, which is cheaper than masking.
            let channel = (channel + len % width + channels - advance) % channels;
            let (sums, results) =
                (&sums[len - width..][..width], &mut results[len - width..][..width]);
            self.for_channels(simd, channel).store_from(sums, results);
        }
    }
}

/// A [`ByteRescale`] for four vectors of channels.
pub(super) struct ChannelRescale<S: Simd> {
    simd: S,
    scales: [S::F32; 4],
    highest: S::F32,
    narrowing: Narrowing,
}

impl<S: Simd> ChannelRescale<S> {
    /// Stores as many results as fit at the start of `slots`.
    #[inline(always)]
    pub fn store(&self, mut sums: [S::I32; 4], slots: &mut [u8]) {
        for (sum, &scale) in sums.iter_mut().zip(&self.scales) {
            *sum = sum.to_float().mul(scale).min(self.highest).round();
        }
        self.simd.store_narrowed(slots, sums, self.narrowing);
    }

    #[inline(always)]
    fn store_from(&self, sums: &[i32], slots: &mut [u8]) {
        let [a, b, c, d] = load_four(self.simd, bytemuck::cast_slice(sums));
        self.store([a.to_bits(), b.to_bits(), c.to_bits(), d.to_bits()], slots);
    }
}

#[inline(always)]
fn load_sums<S: Simd>(simd: S, sums: &[i32]) -> S::I32 {
    simd.load(bytemuck::cast_slice(sums)).to_bits()
}

/// Sums to 16-bit values: `(sum * multiplier + addend) >> shift`, clamped. None of it may overflow.
#[derive(Default)]
pub(crate) struct ShortRescale {
    pub multipliers: Vec<i32>,
    pub addends: Vec<i64>,
    pub shifts: Vec<u32>,
    pub bounds: (i32, i32),
}

impl ShortRescale {
    /// Rescales whole pixels, or the part of one from `channel` on.
    pub fn apply(&self, isa: Isa, channel: usize, sums: &[i32], results: &mut [i16]) {
        let (channels, (low, high)) = (self.shifts.len(), self.bounds);
        with_simd!(isa, _simd => {
            for (results, sums) in results.chunks_mut(channels).zip(sums.chunks(channels)) {
                let terms = self.multipliers[channel..].iter().zip(&self.addends[channel..]);
                let parameters = terms.zip(&self.shifts[channel..]);
                for ((result, &sum), ((&multiplier, addend), &shift)) in results.iter_mut().zip(sums).zip(parameters) {
                    let scaled = (i64::from(sum) * i64::from(multiplier) + addend).wrapping_shr(shift);
                    *result = scaled.max(low.into()).min(high.into()) as i16;
                }
            }
        });
    }
}

/// This many floats stay in the L1 cache between finding their ranges and rounding them.
const QUANTIZED_TOGETHER: usize = 2048;
const CYCLES_PER_RANGE: usize = 50;

/// The scale and zero point with which some floats were quantized on the fly.
#[derive(Clone, Copy, Debug, PartialEq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(crate) struct DynamicRange {
    pub scale: f32,
    pub zero_point: i32,
}

impl DynamicRange {
    /// The parameters that spread `low..=high`, which includes zero, over all of `i8`.
    pub fn spanning(low: f32, high: f32) -> Self {
        let inverse = if low == high { 1.0 } else { 255.0 / (high - low) };
        // The end that is nearer to zero loses less to rounding.
        let (from_low, from_high) = (-128.0 - low * inverse, 127.0 - high * inverse);
        let zero_point = if (low + high) * inverse - 1.0 > 0.0 { from_low } else { from_high };
        Self {
            scale: 1.0 / inverse,
            zero_point: zero_point.clamp(-128.0, 127.0).round_ties_even() as i32,
        }
    }

    /// Quantizes `values` over their own range: the definition that [`quantize`](Self::quantize) follows.
    pub fn quantize_plainly(values: &[f32], quantized: &mut [i8]) -> Self {
        let (low, high) =
            values.iter().fold((0.0, 0.0), |(low, high), x| (x.min(low), x.max(high)));
        let range = Self::spanning(low, high);
        for (slot, value) in quantized.iter_mut().zip(values) {
            let steps = (value * (1.0 / range.scale)).round_ties_even() as i32;
            *slot = steps.saturating_add(range.zero_point).clamp(-128, 127) as i8;
        }
        range
    }

    pub fn dequantize(self, quantized: &[i8], reals: &mut [f32]) {
        for (real, &steps) in reals.iter_mut().zip(quantized) {
            *real = (i32::from(steps) - self.zero_point) as f32 * self.scale;
        }
    }

    /// Quantizes each run of `len` values over its own range.
    fn quantize(isa: Isa, values: &[f32], len: usize, quantized: &mut [i8], ranges: &mut [Self]) {
        // Finding a range is one long chain of latencies, so several are found side by side.
        let batch = (QUANTIZED_TOGETHER / len).max(1);
        let slots = bytemuck::cast_slice_mut(quantized).chunks_mut(batch * len);
        let batches = values.chunks(batch * len).zip(slots).zip(ranges.chunks_mut(batch));
        with_simd!(isa, simd => {
            for ((values, slots), ranges) in batches {
                for (run, range) in ranges.iter_mut().enumerate() {
                    *range = Self::of(simd, &values[run * len..][..len]);
                }
                for (run, range) in ranges.iter().enumerate() {
                    range.round(simd, &values[run * len..][..len], &mut slots[run * len..][..len]);
                }
            }
        });
    }

    #[inline(always)]
    fn of<S: Simd>(simd: S, values: &[f32]) -> Self {
        let zero = simd.splat(0.0);
        let (mut lows, mut highs) = ([zero; 4], [zero; 4]);
        for values in values.chunks(4 * S::LANES) {
            for (index, vector) in load_four(simd, values).into_iter().enumerate() {
                (lows[index], highs[index]) = (vector.min(lows[index]), vector.max(highs[index]));
            }
        }
        let lows = lows[0].min(lows[1]).min(lows[2].min(lows[3]));
        let highs = highs[0].max(highs[1]).max(highs[2].max(highs[3]));
        Self::spanning(-zero.sub(lows).largest(), highs.largest())
    }

    #[inline(always)]
    fn round<S: Simd>(self, simd: S, values: &[f32], quantized: &mut [u8]) {
        let (width, inverse) = (4 * S::LANES, simd.splat(1.0 / self.scale));
        let narrowing = Narrowing { zero_point: self.zero_point as i8, lowest: i8::MIN, flip: 0 };
        for (values, slots) in values.chunks(width).zip(quantized.chunks_mut(width)) {
            let mut steps = [simd.splat_int(0); 4];
            for (step, vector) in steps.iter_mut().zip(load_four(simd, values)) {
                *step = vector.mul(inverse).round();
            }
            simd.store_narrowed(slots, steps, narrowing);
        }
    }
}

/// Quantizes `values` in as many equal runs as there are `ranges`, each over its own range.
pub(crate) fn quantize_runs(
    isa: Isa,
    values: &[f32],
    quantized: &mut [i8],
    ranges: &mut [DynamicRange],
    threads: &mut Threads,
) -> Result<()> {
    let (runs, cycles) = (ranges.len(), values.len() / 2 + CYCLES_PER_RANGE * ranges.len());
    let (len, tasks) = (values.len() / runs, threads.task_count(cycles).min(runs));
    let (quantized, ranges) = (SharedOutput::new(quantized), SharedOutput::new(ranges));
    threads.for_each(tasks, cycles, 0, &|task, _| {
        let runs = share(runs, tasks, task);
        let elements = runs.start * len..runs.end * len;
        // SAFETY: each run belongs to one task, and each task runs once.
        let (steps, ranges) = unsafe { (quantized.slice(elements.clone()), ranges.slice(runs)) };
        DynamicRange::quantize(isa, &values[elements], len, steps, ranges);
    })
}

/// Up to four vectors, with zeros past the end.
#[inline(always)]
fn load_four<S: Simd>(simd: S, values: &[f32]) -> [S::F32; 4] {
    let mut vectors = [simd.splat(0.0); 4];
    let is_whole = values.len() == 4 * S::LANES;
    for (index, vector) in vectors.iter_mut().enumerate() {
        if is_whole {
            *vector = simd.load(&values[index * S::LANES..]);
        } else if let Some(rest) = values.get(index * S::LANES..) {
            *vector = simd.load(rest);
        }
    }
    vectors
}

/// Sums of dynamically quantized inputs, taken without their zero point, back to floats.
pub(crate) struct FloatRescale {
    pub weight_scales: Vec<f32>,
    pub weight_sums: Vec<i32>,
    pub bias: Vec<f32>,
}

impl FloatRescale {
    /// Rescales whole pixels, or the part of one from `channel` on, with a range for each pixel.
    pub fn apply(
        &self,
        isa: Isa,
        channel: usize,
        sums: &[i32],
        inputs: impl Iterator<Item = DynamicRange>,
        bounds: Bounds,
        results: &mut [f32],
    ) {
        let channels = self.weight_scales.len();
        with_simd!(isa, simd => {
            let pixels = results.chunks_mut(channels).zip(sums.chunks(channels));
            for ((results, sums), input) in pixels.zip(inputs) {
                self.vectorized(simd, channel, sums, input, bounds, results);
            }
        });
    }

    #[inline(always)]
    fn vectorized<S: Simd>(
        &self,
        simd: S,
        channel: usize,
        sums: &[i32],
        input: DynamicRange,
        bounds: Bounds,
        results: &mut [f32],
    ) {
        let (low, high) = (simd.splat(bounds.low), simd.splat(bounds.high));
        let len = results.len();
        let (terms, sums) = (self.channels(channel, len), &sums[..len]);
        for at in (0..len).step_by(S::LANES) {
            let real = terms.vector(simd, at).real(load_sums(simd, &sums[at..]), input);
            simd.store(&mut results[at..], real.clamp(low, high));
        }
    }

    #[inline(always)]
    pub(super) fn channels(&self, first: usize, len: usize) -> FloatChannels<'_> {
        FloatChannels {
            weight_scales: &self.weight_scales[first..][..len],
            weight_sums: &self.weight_sums[first..][..len],
            bias: &self.bias[first..][..len],
        }
    }
}

/// A [`FloatRescale`] for some channels. The compiler knows its slices to be equally long.
pub(super) struct FloatChannels<'a> {
    weight_scales: &'a [f32],
    weight_sums: &'a [i32],
    bias: &'a [f32],
}

impl FloatChannels<'_> {
    #[inline(always)]
    pub fn vector<S: Simd>(&self, simd: S, first: usize) -> FloatTerms<S> {
        FloatTerms {
            simd,
            weight_scales: simd.load(&self.weight_scales[first..]),
            weight_sums: load_sums(simd, &self.weight_sums[first..]),
            bias: simd.load(&self.bias[first..]),
        }
    }
}

/// A [`FloatRescale`] for one vector of channels.
pub(super) struct FloatTerms<S: Simd> {
    simd: S,
    weight_scales: S::F32,
    weight_sums: S::I32,
    bias: S::F32,
}

impl<S: Simd> FloatTerms<S> {
    #[inline(always)]
    pub fn real(&self, sums: S::I32, input: DynamicRange) -> S::F32 {
        let centred = sums.sub(self.weight_sums.mul(self.simd.splat_int(input.zero_point)));
        centred.to_float().mul(self.simd.splat(input.scale)).mul_add(self.weight_scales, self.bias)
    }
}

//! Turns the integer sums of a layer into its results, with a scale for each channel.

use super::elementwise::ByteOutput;
use super::simd::{Floats, Ints, MAX_LANES, Narrowing, Simd};
use super::threads::{SharedOutput, share};
use super::{Bounds, Isa, Threads, with_simd};
use crate::Result;
use crate::tensor::zeroed_vec;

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

    /// Rescales consecutive sums, of which the first belongs to `channel`.
    pub fn apply(&self, isa: Isa, channel: usize, sums: &[i32], results: &mut [u8]) {
        assert!(channel < self.channels && sums.len() == results.len());
        with_simd!(isa, simd => self.vectorized(simd, channel, sums, results));
    }

    #[inline(always)]
    fn vectorized<S: Simd>(&self, simd: S, mut channel: usize, sums: &[i32], results: &mut [u8]) {
        let (width, channels, narrowing) = (4 * S::LANES, self.channels, self.narrowing);
        let (scales, highest, len) = (&self.scales[..], simd.splat(self.highest), sums.len());
        if len < width {
            let steps = scale(simd, sums, &scales[channel..][..width], highest);
            return simd.store_narrowed(results, steps, narrowing);
        }
        let advance = if width < channels { width } else { width % channels };
        for (sums, results) in sums.chunks_exact(width).zip(results.chunks_exact_mut(width)) {
            let steps = scale(simd, sums, &scales[channel..][..width], highest);
            simd.store_narrowed(results, steps, narrowing);
            channel += advance;
            channel -= if channel >= channels { channels } else { 0 };
        }
        if !len.is_multiple_of(width) {
            // The last vectors overlap the ones before them, which is cheaper than masking.
            let channel = (channel + len % width + channels - advance) % channels;
            let steps =
                scale(simd, &sums[len - width..][..width], &scales[channel..][..width], highest);
            simd.store_narrowed(&mut results[len - width..][..width], steps, narrowing);
        }
    }
}

#[inline(always)]
fn scale<S: Simd>(simd: S, sums: &[i32], scales: &[f32], highest: S::F32) -> [S::I32; 4] {
    let mut steps = [simd.splat_int(0); 4];
    for (index, step) in steps.iter_mut().enumerate() {
        let start = index * S::LANES;
        let sum = load_sums(simd, sums.get(start..).unwrap_or_default());
        *step = sum.to_float().mul(simd.load(&scales[start..])).min(highest).round();
    }
    steps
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

    fn quantize(isa: Isa, values: &[f32], quantized: &mut [i8]) -> Self {
        with_simd!(isa, simd => Self::vectorized(simd, values, bytemuck::cast_slice_mut(quantized)))
    }

    #[inline(always)]
    fn vectorized<S: Simd>(simd: S, values: &[f32], quantized: &mut [u8]) -> Self {
        let width = 4 * S::LANES;
        let (mut lows, mut highs) = ([simd.splat(0.0); 4], [simd.splat(0.0); 4]);
        for values in values.chunks(width) {
            for (index, vector) in load_four(simd, values).into_iter().enumerate() {
                (lows[index], highs[index]) = (vector.min(lows[index]), vector.max(highs[index]));
            }
        }
        let lows = simd.to_array(lows[0].min(lows[1]).min(lows[2].min(lows[3])));
        let highs = simd.to_array(highs[0].max(highs[1]).max(highs[2].max(highs[3])));
        let low = lows[..S::LANES].iter().fold(0.0, |low, &x| if x < low { x } else { low });
        let high = highs[..S::LANES].iter().fold(0.0, |high, &x| if x > high { x } else { high });
        let range = Self::spanning(low, high);

        let inverse = simd.splat(1.0 / range.scale);
        let narrowing = Narrowing { zero_point: range.zero_point as i8, lowest: i8::MIN, flip: 0 };
        for (values, slots) in values.chunks(width).zip(quantized.chunks_mut(width)) {
            let mut steps = [simd.splat_int(0); 4];
            for (step, vector) in steps.iter_mut().zip(load_four(simd, values)) {
                *step = vector.mul(inverse).round();
            }
            simd.store_narrowed(slots, steps, narrowing);
        }
        range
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
    let (runs, cycles) = (ranges.len(), values.len() / 2);
    let (len, tasks) = (values.len() / runs, threads.task_count(cycles).min(runs));
    let (quantized, ranges) = (SharedOutput::new(quantized), SharedOutput::new(ranges));
    threads.for_each(tasks, cycles, 0, &|task, _| {
        for run in share(runs, tasks, task) {
            let elements = run * len..(run + 1) * len;
            // SAFETY: each run belongs to one task, and each task runs once.
            let (steps, range) =
                unsafe { (quantized.slice(elements.clone()), ranges.slice(run..run + 1)) };
            range[0] = DynamicRange::quantize(isa, &values[elements], steps);
        }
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
    /// Rescales the sums of one pixel, from `channel` on.
    pub fn apply(
        &self,
        isa: Isa,
        channel: usize,
        sums: &[i32],
        input: DynamicRange,
        bounds: Bounds,
        results: &mut [f32],
    ) {
        with_simd!(isa, simd => self.vectorized(simd, channel, sums, input, bounds, results));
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
        let len = results.len();
        let (sums, weight_sums) = (&sums[..len], &self.weight_sums[channel..][..len]);
        let (scales, bias) = (&self.weight_scales[channel..][..len], &self.bias[channel..][..len]);
        let (zero_point, scale) = (simd.splat_int(input.zero_point), simd.splat(input.scale));
        let (low, high) = (simd.splat(bounds.low), simd.splat(bounds.high));
        for at in (0..len).step_by(S::LANES) {
            let sum = load_sums(simd, &sums[at..])
                .sub(load_sums(simd, &weight_sums[at..]).mul(zero_point));
            let real =
                sum.to_float().mul(scale).mul_add(simd.load(&scales[at..]), simd.load(&bias[at..]));
            simd.store(&mut results[at..], real.clamp(low, high));
        }
    }
}

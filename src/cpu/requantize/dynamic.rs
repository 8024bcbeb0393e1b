//! Floats that are quantized on the fly, and the floats that their sums stand for.

use super::load_sums;
use crate::Result;
use crate::cpu::simd::{Floats, Ints, MAX_LANES, Narrowing, Simd, load_four};
use crate::cpu::{Bounds, Isa, with_simd};
use crate::ops::layers::{DynamicRange, FloatRequantizer};
use crate::parallel::{SharedOutput, Threads, share};

/// This many floats stay in the L1 cache between finding their ranges and rounding them.
const QUANTIZED_TOGETHER: usize = 4096;
const CYCLES_PER_RANGE: usize = 50;

/// Rows of bytes with the sign that quad products take, and the range of each.
#[derive(Clone, Copy)]
pub(crate) struct QuantizedRows<'a> {
    pub steps: &'a [u8],
    pub ranges: &'a [DynamicRange],
}

impl DynamicRange {
    /// Quantizes each run of `len` values over its own range.
    fn quantize(
        isa: Isa,
        values: &[f32],
        len: usize,
        (quantized, flip): (&mut [i8], u8),
        ranges: &mut [Self],
    ) {
        // Finding a range is one long chain of latencies, so each lane finds one.
        let batch = (QUANTIZED_TOGETHER / len).clamp(1, isa.lanes());
        let slots = bytemuck::cast_slice_mut(quantized).chunks_mut(batch * len);
        let batches = values.chunks(batch * len).zip(slots).zip(ranges.chunks_mut(batch));
        with_simd!(isa, simd => {
            for ((values, slots), ranges) in batches {
                let (mut lows, mut highs) = ([0.0; MAX_LANES], [0.0; MAX_LANES]);
                for run in 0..ranges.len() {
                    (lows[run], highs[run]) = extremes(simd, &values[run * len..][..len]);
                }
                let inverses = Self::span_each(simd, simd.load(&lows), simd.load(&highs), ranges);
                for (run, (range, inverse)) in ranges.iter().zip(inverses).enumerate() {
                    let narrowing = Narrowing { zero_point: range.zero_point as i8, lowest: i8::MIN, flip };
                    let slots = &mut slots[run * len..][..len];
                    round(simd, &values[run * len..][..len], inverse, narrowing, slots);
                }
            }
        });
    }

    /// Sets each range to what [`spanning`](Self::spanning) makes of a lane, and returns the
    /// inverses of their scales.
    #[inline(always)]
    fn span_each<S: Simd>(
        simd: S,
        low: S::F32,
        high: S::F32,
        ranges: &mut [Self],
    ) -> [f32; MAX_LANES] {
        let (zero, one) = (simd.splat(0.0), simd.splat(1.0));
        let (least, most) = (simd.splat(-128.0), simd.splat(127.0));
        let inverse = low.if_less(high, simd.splat(255.0).div(high.sub(low)), one);
        let (from_low, from_high) = (least.sub(low.mul(inverse)), most.sub(high.mul(inverse)));
        let bias = low.add(high).mul(inverse).sub(one);
        let zero_point = zero.if_less(bias, from_low, from_high).clamp(least, most);
        // An infinite range gives NaN here.
        let zero_point = zero_point.if_less(simd.splat(128.0), zero_point, zero).round();
        let scale = one.div(inverse);
        let lanes = simd.to_array(scale).into_iter().zip(simd.to_array(zero_point.as_float_bits()));
        for (range, (scale, zero_point)) in ranges.iter_mut().zip(lanes) {
            *range = Self { scale, zero_point: zero_point.to_bits() as i32 };
        }
        simd.to_array(one.div(scale))
    }
}

/// The lowest and the highest of the values and zero.
#[inline(always)]
fn extremes<S: Simd>(simd: S, values: &[f32]) -> (f32, f32) {
    let zero = simd.splat(0.0);
    let (mut lows, mut highs) = ([zero; 4], [zero; 4]);
    let groups = values.chunks_exact(4 * S::LANES);
    let rest = groups.remainder();
    for group in groups {
        widen_extremes(simd, group, &mut lows, &mut highs);
    }
    if !rest.is_empty() {
        widen_extremes(simd, rest, &mut lows, &mut highs);
    }
    let lows = lows[0].min(lows[1]).min(lows[2].min(lows[3]));
    let highs = highs[0].max(highs[1]).max(highs[2].max(highs[3]));
    (-zero.sub(lows).largest(), highs.largest())
}

#[inline(always)]
fn widen_extremes<S: Simd>(simd: S, values: &[f32], lows: &mut [S::F32], highs: &mut [S::F32]) {
    for (index, vector) in load_four(simd, values).into_iter().enumerate() {
        (lows[index], highs[index]) = (vector.min(lows[index]), vector.max(highs[index]));
    }
}

#[inline(always)]
fn round<S: Simd>(simd: S, values: &[f32], inverse: f32, narrowing: Narrowing, slots: &mut [u8]) {
    let (width, inverse) = (4 * S::LANES, simd.splat(inverse));
    let (groups, mut group_slots) = (values.chunks_exact(width), slots.chunks_exact_mut(width));
    let rest = groups.remainder();
    for (group, slots) in groups.zip(&mut group_slots) {
        simd.store_bytes(slots, steps_of(simd, group, inverse, narrowing));
    }
    if !rest.is_empty() {
        simd.store_bytes(group_slots.into_remainder(), steps_of(simd, rest, inverse, narrowing));
    }
}

#[inline(always)]
fn steps_of<S: Simd>(simd: S, values: &[f32], inverse: S::F32, narrowing: Narrowing) -> S::I32 {
    let mut reals = load_four(simd, values);
    for real in &mut reals {
        *real = real.mul(inverse).min(simd.splat(DynamicRange::MOST_STEPS));
    }
    simd.undeal(simd.round_dealt(reals, narrowing))
}

/// Quantizes `values` in as many equal runs as there are `ranges`, each over its own range.
/// Each result is xored with `flip`.
pub(crate) fn quantize_runs(
    isa: Isa,
    values: &[f32],
    (quantized, flip): (&mut [i8], u8),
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
        DynamicRange::quantize(isa, &values[elements], len, (steps, flip), ranges);
    })
}

impl FloatRequantizer {
    /// Requantizes whole pixels, or the part of one from `channel` on, with a range for each pixel.
    pub fn apply(
        &self,
        isa: Isa,
        channel: usize,
        sums: &[i32],
        inputs: impl Iterator<Item = DynamicRange>,
        bounds: Bounds,
        results: &mut [f32],
    ) {
        let len = self.weight_scales.len().min(results.len());
        with_simd!(isa, simd => {
            let terms = self.channels(channel, len);
            let bounds = (simd.splat(bounds.low), simd.splat(bounds.high));
            let pixels = results.chunks_exact_mut(len).zip(sums.chunks_exact(len));
            for ((results, sums), input) in pixels.zip(inputs) {
                terms.requantize(simd, sums, input, bounds, results);
            }
        });
    }

    #[inline(always)]
    pub(in crate::cpu) fn channels(&self, first: usize, len: usize) -> FloatChannels<'_> {
        FloatChannels {
            weight_scales: &self.weight_scales[first..][..len],
            weight_sums: &self.weight_sums[first..][..len],
            bias: &self.bias[first..][..len],
        }
    }
}

/// A [`FloatRequantizer`] for some channels. The compiler knows its slices to be equally long.
pub(in crate::cpu) struct FloatChannels<'a> {
    weight_scales: &'a [f32],
    weight_sums: &'a [i32],
    bias: &'a [f32],
}

impl FloatChannels<'_> {
    /// Requantizes one pixel's sums for these channels.
    #[inline(always)]
    fn requantize<S: Simd>(
        &self,
        simd: S,
        sums: &[i32],
        input: DynamicRange,
        (low, high): (S::F32, S::F32),
        results: &mut [f32],
    ) {
        let mut at = 0;
        // The same twice, so that the compiler knows the first loop's vectors to be whole.
        while results.len() - at >= S::LANES {
            let real = self.vector(simd, at).real(load_sums(simd, &sums[at..]), input);
            simd.store(&mut results[at..], real.clamp(low, high));
            at += S::LANES;
        }
        if at < results.len() {
            let real = self.vector(simd, at).real(load_sums(simd, &sums[at..]), input);
            simd.store(&mut results[at..], real.clamp(low, high));
        }
    }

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

/// A [`FloatRequantizer`] for one vector of channels.
pub(in crate::cpu) struct FloatTerms<S: Simd> {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_signalling_nan_takes_nothing_from_a_range() {
        let mut values = [0.5; 192];
        (values[0], values[1]) = (-3.0, 7.0);
        values[64..66].fill(f32::from_bits(0x7f80_0001));
        for isa in Isa::available() {
            assert_eq!(with_simd!(isa, simd => extremes(simd, &values)), (-3.0, 7.0), "{isa:?}");
        }
    }

    #[test]
    fn vectors_give_the_very_ranges_and_steps_of_the_definition() {
        let mut rng = fastrand::Rng::with_seed(1);
        for (isa, len) in Isa::available().flat_map(|isa| [1, 7, 64, 500].map(|len| (isa, len))) {
            let runs = (0..37).map(|run| (rng.f32() * 1.2 - 0.1, (run % 9) as f32));
            let runs: Vec<_> = runs.collect();
            let mut values: Vec<_> = (runs.iter().flat_map(|run| std::iter::repeat_n(run, len)))
                .map(|(shift, spread)| (rng.f32() - shift) * spread)
                .collect();
            values[0] = f32::INFINITY;
            let mut ranges = vec![DynamicRange::spanning(0.0, 0.0); runs.len()];
            let (mut steps, mut expected) = (vec![0; values.len()], vec![0; len]);
            DynamicRange::quantize(isa, &values, len, (&mut steps, 0x80), &mut ranges);
            for (run, (values, steps)) in values.chunks(len).zip(steps.chunks(len)).enumerate() {
                assert_eq!(ranges[run], DynamicRange::quantize_plainly(values, &mut expected));
                // No step stands for anything in an infinite range.
                assert!(run == 0 || steps.iter().map(|step| step ^ i8::MIN).eq(expected.clone()));
            }
        }
    }
}

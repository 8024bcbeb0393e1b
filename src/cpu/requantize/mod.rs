//! Turns the integer sums of a layer into its results, with a scale for each channel.

mod dynamic;

pub(super) use dynamic::FloatChannels;
pub(crate) use dynamic::{QuantizedRows, quantize_runs};

use super::simd::{Floats, Ints, MAX_LANES, Narrowing, Simd, dealt_position, load_four};
use super::{Isa, with_simd};
use crate::Result;
use crate::ops::layers::{ByteScales, DynamicRange, FloatRequantizer, WideRequantizer};
use crate::tensor::{reserve, zeroed_vec};

/// A requantizer that a kernel can apply to sums that it still has in registers.
#[derive(Clone, Copy)]
pub(crate) enum Requantization<'a> {
    Bytes(&'a ByteRequantizer),
    /// With a range for each pixel.
    Floats(&'a FloatRequantizer, &'a [DynamicRange]),
}

impl Requantization<'_> {
    pub(super) fn result_bytes(self) -> usize {
        if matches!(self, Self::Bytes(_)) { 1 } else { 4 }
    }

    /// The same for the pixels from `pixel` on.
    pub(super) fn skip(self, pixel: usize) -> Self {
        match self {
            Self::Floats(requantizer, ranges) => Self::Floats(requantizer, &ranges[pixel..]),
            bytes => bytes,
        }
    }
}

/// Sums to 8-bit values, rounded as XNNPACK does: one float multiplication, then ties to even.
pub(crate) struct ByteRequantizer {
    channels: usize,
    /// Each channel's scale, continued in a cycle so that any four vectors can be loaded at once.
    scales: Vec<f32>,
    /// The largest result, less the zero point.
    highest: f32,
    /// Whether narrowing keeps results below that by itself, as it does in most layers.
    saturates: bool,
    narrowing: Narrowing,
}

impl ByteRequantizer {
    pub fn new(ByteScales { scales, output }: &ByteScales) -> Result<Self> {
        let mut cycled = zeroed_vec(scales.len() + 4 * MAX_LANES)?;
        cycled.iter_mut().zip(scales.iter().cycle()).for_each(|(slot, &scale)| *slot = scale);
        let (highest, narrowing) = (output.bounds.1 - output.zero_point, output.narrowing());
        // A float beyond `i32` would round to its lowest value.
        let saturates = highest + i32::from(narrowing.zero_point) == i8::MAX.into()
            && scales.iter().all(|scale| scale.abs() < 1.0);
        let (channels, highest) = (scales.len(), highest as f32);
        Ok(Self { channels, scales: cycled, highest, saturates, narrowing })
    }

    /// For a kernel that holds the sums of `4 * LANES` channels, from `first` on, in registers.
    #[inline(always)]
    pub(super) fn for_channels<S: Simd>(&self, simd: S, first: usize) -> ChannelRequantizer<S> {
        self.with_scales(simd, load_four(simd, &self.scales[first..][..4 * S::LANES]))
    }

    /// For sums in [dealt order](dealt_position) of `width` channels from `first` on, over and over.
    #[inline(always)]
    pub(super) fn for_dealt<S: Simd>(
        &self,
        simd: S,
        first: usize,
        width: usize,
    ) -> ChannelRequantizer<S> {
        let (scales, mut vectors) = (&self.scales[first..][..width], [simd.splat(0.0); 4]);
        for (index, vector) in vectors.iter_mut().enumerate() {
            let mut lanes = [0.0; MAX_LANES];
            for lane in (0..S::LANES).step_by(4) {
                let channel = dealt_position(index, lane) % width;
                lanes[lane..][..4].copy_from_slice(&scales[channel..][..4]);
            }
            *vector = simd.load(&lanes);
        }
        self.with_scales(simd, vectors)
    }

    #[inline(always)]
    fn with_scales<S: Simd>(&self, simd: S, scales: [S::F32; 4]) -> ChannelRequantizer<S> {
        let Self { highest, saturates, narrowing, .. } = *self;
        ChannelRequantizer { simd, scales, highest, saturates, narrowing }
    }

    /// Requantizes consecutive sums, of which the first belongs to `channel`.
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
        // Copies, which the compiler knows that no store changes.
        let (mut requantizer, scales) = (self.for_channels(simd, channel), &self.scales[..]);
        for (sums, results) in sums.chunks_exact(width).zip(results.chunks_exact_mut(width)) {
            requantizer.scales = load_four(simd, &scales[channel..][..width]);
            requantizer.store_from(sums, results);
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

/// A [`ByteRequantizer`] for four vectors of channels.
pub(super) struct ChannelRequantizer<S: Simd> {
    simd: S,
    scales: [S::F32; 4],
    highest: f32,
    saturates: bool,
    narrowing: Narrowing,
}

impl<S: Simd> ChannelRequantizer<S> {
    /// Stores as many results of up to four vectors as fit at the start of `slots`.
    #[inline(always)]
    pub fn store(&self, sums: &[S::I32], slots: &mut [u8]) {
        self.simd.store_bytes(slots, self.simd.undeal(self.narrow_dealt(sums)));
    }

    /// The results of sums that are in [dealt order](dealt_position), as the scales then are.
    #[inline(always)]
    pub fn narrow_dealt(&self, sums: &[S::I32]) -> S::I32 {
        let mut reals = self.scales;
        let reals = &mut reals[..sums.len()];
        for (real, sum) in reals.iter_mut().zip(sums) {
            *real = sum.as_float_bits();
        }
        self.scale(reals);
        self.limit(reals);
        self.narrow(reals)
    }

    /// The first of three stages. It replaces the bits of up to four vectors of sums by floats.
    #[inline(always)]
    pub fn scale(&self, words: &mut [S::F32]) {
        for (word, scale) in words.iter_mut().zip(self.scales) {
            *word = word.to_bits().to_float().mul(scale);
        }
    }

    /// Whether [`limit`](Self::limit) has nothing to do.
    #[inline(always)]
    pub fn saturates(&self) -> bool {
        self.saturates
    }

    #[inline(always)]
    pub fn limit(&self, reals: &mut [S::F32]) {
        if !self.saturates {
            std::hint::cold_path();
            for real in reals {
                *real = real.min(self.simd.splat(self.highest));
            }
        }
    }

    #[inline(always)]
    pub fn store_reals(&self, reals: &[S::F32], slots: &mut [u8]) {
        self.simd.store_bytes(slots, self.simd.undeal(self.narrow(reals)));
    }

    #[inline(always)]
    fn narrow(&self, reals: &[S::F32]) -> S::I32 {
        let mut all = [self.simd.splat(0.0); 4];
        for (slot, &real) in all.iter_mut().zip(reals) {
            *slot = real;
        }
        self.simd.round_dealt(all, self.narrowing)
    }

    #[inline(always)]
    fn store_from(&self, sums: &[i32], slots: &mut [u8]) {
        let [a, b, c, d] = load_four(self.simd, bytemuck::cast_slice(sums));
        self.store(&[a.to_bits(), b.to_bits(), c.to_bits(), d.to_bits()], slots);
    }
}

#[inline(always)]
fn load_sums<S: Simd>(simd: S, sums: &[i32]) -> S::I32 {
    simd.load(bytemuck::cast_slice(sums)).to_bits()
}

/// Sums to 16-bit values: `(sum * multiplier + addend) >> shift`, clamped. None of it may overflow.
#[derive(Default)]
pub(crate) struct ShortRequantizer {
    multipliers: Vec<i32>,
    addends: Vec<i64>,
    shifts: Vec<u32>,
    bounds: (i32, i32),
}

impl ShortRequantizer {
    /// Returns nothing for unusual parameters.
    pub fn new(wide: &WideRequantizer) -> Option<Self> {
        let mut kernel = Self { bounds: wide.bounds, ..Self::default() };
        reserve(&mut kernel.multipliers, wide.channels.len()).ok()?;
        reserve(&mut kernel.addends, wide.channels.len()).ok()?;
        reserve(&mut kernel.shifts, wide.channels.len()).ok()?;
        for &(bias, multiplier) in &wide.channels {
            let (mantissa, shift @ 1..) = multiplier.narrowed() else { return None };
            if !wide.has_wide_sums || wide.zero_point != 0 || bias.unsigned_abs() >= 1 << 46 {
                return None;
            }
            kernel.multipliers.push(mantissa);
            kernel.addends.push(bias * i64::from(mantissa) + (1 << (shift - 1)));
            kernel.shifts.push(shift as u32);
        }
        Some(kernel)
    }

    /// Requantizes whole pixels, or the part of one from `channel` on.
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

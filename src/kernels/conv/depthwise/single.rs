//! An integer depthwise window that is the whole input, as in streaming audio models. Each input is
//! read once, so staging it would only take time.

use bytemuck::{cast_slice, cast_slice_mut};

use super::DepthwiseFilter;
use crate::kernels::conv::{InputKind, staging};
use crate::kernels::simd::{Floats, Ints, Simd, Widen};
use crate::kernels::{Format, Window, with_simd};

pub(super) fn suits(filter: &DepthwiseFilter, window: &Window) -> bool {
    window.is_whole_input() && filter.start.len() >= filter.isa.lanes()
}

/// Writes each channel's sum.
pub(super) fn sum(filter: &DepthwiseFilter, window: &Window, input: &[u8], sums: &mut [i32]) {
    let (taps, sums) = ([window.y.taps, window.x.taps], cast_slice_mut(sums));
    with_simd!(filter.isa, simd => match (filter.input, filter.format) {
        (_, Format::Quads) => sum_words::<_, u8, 4>(simd, filter, taps, input, sums),
        (InputKind::I8, _) => sum_words::<_, i8, 2>(simd, filter, taps, cast_slice(input), sums),
        (InputKind::U8, _) => sum_words::<_, u8, 2>(simd, filter, taps, input, sums),
        _ => sum_words::<_, i16, 2>(simd, filter, taps, cast_slice(input), sums),
    });
}

#[inline(always)]
fn sum_words<S: Simd, T: Widen, const GROUP: usize>(
    simd: S,
    filter: &DepthwiseFilter,
    [rows, taps]: [usize; 2],
    input: &[T],
    sums: &mut [f32],
) {
    let (channels, start) = (sums.len(), cast_slice::<i32, f32>(&filter.start));
    assert!(
        input.len() == rows * taps * channels && (S::LANES..=filter.tap_step).contains(&channels)
    );
    assert!(filter.words.len() == rows * taps.div_ceil(GROUP) * filter.tap_step);
    let flip = staging::offset(filter.input, filter.format) as u8;
    let (bits, flips) = (32 / GROUP as u32, simd.splat_int(i32::from_ne_bytes([flip; 4])));
    for channel in (0..channels).step_by(S::LANES) {
        // The last vector overlaps the one before it, which is cheaper than masking.
        let channel = channel.min(channels - S::LANES);
        let mut sum = simd.load(&start[channel..]).to_bits();
        let mut weights = filter.words.as_ptr().wrapping_add(channel);
        for row in 0..rows {
            let line = input.as_ptr().wrapping_add(row * taps * channels + channel);
            for first in (0..taps).step_by(GROUP) {
                // SAFETY: the vector ends within the channels, of a tap and a word that exist.
                unsafe {
                    let mut word = T::read(simd, line.add(first * channels));
                    word = word.and(simd.splat_int((1 << bits) - 1));
                    for tap in 1..GROUP {
                        // Past the last tap the weights are zero.
                        let from = line.add((first + tap).min(taps - 1) * channels);
                        word = word.or(T::read(simd, from).shl(tap as u32 * bits));
                    }
                    let factors = simd.read(weights).to_bits();
                    sum = match GROUP {
                        2 => sum.add_pair_products(word, factors),
                        _ => sum.add_quad_products(word.xor(flips), factors),
                    };
                }
                weights = weights.wrapping_add(filter.tap_step);
            }
        }
        simd.store(&mut sums[channel..], sum.as_float_bits());
    }
}

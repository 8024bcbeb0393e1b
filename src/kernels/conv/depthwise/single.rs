//! An integer depthwise window that is the whole input, as in streaming audio models. Each input is
//! read once, so staging it would only take time.

use std::array::from_fn;

use bytemuck::{cast_slice, cast_slice_mut};

use super::DepthwiseFilter;
use crate::kernels::conv::{InputKind, staging};
use crate::kernels::simd::{Floats, Ints, Simd, Widen};
use crate::kernels::{Format, Window, dispatch_integers, with_simd};

/// The vectors of channels that are summed together.
const VECTORS: usize = 4;

pub(super) fn suits(filter: &DepthwiseFilter, window: &Window) -> bool {
    window.is_whole_input()
        && filter.multiplier == 1
        && filter.offset_row.is_none()
        && filter.start.len() >= filter.isa.lanes()
}

/// Writes each channel's sum.
pub(super) fn sum(filter: &DepthwiseFilter, window: &Window, input: &[u8], sums: &mut [i32]) {
    let (taps, sums) = ([window.y.taps, window.x.taps], cast_slice_mut(sums));
    if filter.format == Format::Quads {
        return dispatch_integers!(filter.isa, simd => sum_quads(simd, filter, taps, input, sums));
    }
    with_simd!(filter.isa, simd => match filter.input {
        InputKind::I8 => sum_words::<_, i8, 2>(simd, filter, taps, cast_slice(input), sums),
        InputKind::U8 => sum_words::<_, u8, 2>(simd, filter, taps, input, sums),
        _ => sum_words::<_, i16, 2>(simd, filter, taps, cast_slice(input), sums),
    });
}

fn sum_quads<S: Simd>(
    simd: S,
    filter: &DepthwiseFilter,
    taps: [usize; 2],
    input: &[u8],
    sums: &mut [f32],
) {
    simd.vectorize(
        #[inline(always)]
        || sum_words::<_, u8, 4>(simd, filter, taps, input, sums),
    );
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
    let (words, tap_step) = (&filter.words[..], filter.tap_step);
    assert!(start.len() == channels);
    assert!(
        input.len() == rows * taps * channels && (S::LANES..=filter.tap_step).contains(&channels)
    );
    assert!(filter.words.len() == rows * taps.div_ceil(GROUP) * filter.tap_step);
    let flip = staging::offset(filter.isa, filter.input, filter.format) as u8;
    let (bits, flips) = (32 / GROUP as u32, simd.splat_int(i32::from_ne_bytes([flip; 4])));
    for first_channel in (0..channels).step_by(VECTORS * S::LANES) {
        // The last vectors overlap the ones before them, which is cheaper than masking.
        let starts: [_; VECTORS] =
            from_fn(|index| (first_channel + index * S::LANES).min(channels - S::LANES));
        // SAFETY: each vector ends within the channels, of a tap and a word that exist.
        unsafe {
            let mut tile = [simd.splat_int(0); VECTORS];
            for (sum, &channel) in tile.iter_mut().zip(&starts) {
                *sum = simd.read(start.as_ptr().add(channel)).to_bits();
            }
            let mut weights = words.as_ptr();
            for row in 0..rows {
                for first in (0..taps).step_by(GROUP) {
                    // Past the last tap the weights are zero.
                    let pixel = |tap: usize| row * taps + (first + tap).min(taps - 1);
                    let pixels: [_; GROUP] =
                        from_fn(|tap| input.as_ptr().add(pixel(tap) * channels));
                    for (sum, &channel) in tile.iter_mut().zip(&starts) {
                        let mut word = T::read(simd, pixels[0].add(channel));
                        word = word.and(simd.splat_int((1 << bits) - 1));
                        for (tap, pixel) in (1..).zip(&pixels[1..]) {
                            word = word.or(T::read(simd, pixel.add(channel)).shl(tap * bits));
                        }
                        let factors = simd.read(weights.add(channel)).to_bits();
                        *sum = match GROUP {
                            2 => sum.add_pair_products(word, factors),
                            _ => sum.add_quad_products(word.xor(flips), factors),
                        };
                    }
                    weights = weights.add(tap_step);
                }
            }
            for (sum, &channel) in tile.iter().zip(&starts) {
                simd.write(sums.as_mut_ptr().add(channel), sum.as_float_bits());
            }
        }
    }
}

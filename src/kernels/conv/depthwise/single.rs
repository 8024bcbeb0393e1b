//! An integer depthwise window that is the whole input, as in streaming audio models. Each input is
//! read once, so staging it would only take time.

use std::array::from_fn;

use bytemuck::{cast_slice, cast_slice_mut};

use super::DepthwiseFilter;
use crate::Result;
use crate::kernels::conv::{InputKind, Output, staging};
use crate::kernels::rescale::{ByteRescale, Rescaling};
use crate::kernels::simd::{Floats, Ints, Simd, Widen, load_four};
use crate::kernels::{Format, Threads, Window, dispatch_integers, with_simd};

/// The vectors of channels that are summed together.
const VECTORS: usize = 4;

pub(super) fn suits(filter: &DepthwiseFilter, window: &Window) -> bool {
    window.is_whole_input()
        && filter.multiplier == 1
        && filter.offset_row.is_none()
        && filter.start.len() >= filter.isa.lanes()
}

/// Computes all channels, and finishes them.
#[inline]
pub(super) fn run(
    filter: &DepthwiseFilter,
    window: &Window,
    (input, output): (&[u8], Output),
    threads: &mut Threads,
) -> Result<()> {
    let (taps, channels) = ([window.y.taps, window.x.taps], filter.start.len());
    if let (Format::Quads, Some(Rescaling::Bytes(rescale))) = (filter.format, output.rescaling) {
        compute_quads(filter, taps, input, Results::Bytes(rescale, output.bytes));
        (output.finish)(0, &[], output.bytes);
        return Ok(());
    }
    let sums = &mut cast_slice_mut(threads.scratch(4 * channels)?)[..channels];
    match filter.format {
        Format::Quads => compute_quads(filter, taps, input, Results::Sums(sums)),
        _ => compute_pairs(filter, taps, input, cast_slice_mut(sums)),
    }
    (output.finish)(0, sums, output.bytes);
    Ok(())
}

fn compute_pairs(filter: &DepthwiseFilter, taps: [usize; 2], input: &[u8], sums: &mut [f32]) {
    with_simd!(filter.isa, simd => match filter.input {
        InputKind::I8 => sum_pairs::<_, i8>(simd, filter, taps, cast_slice(input), sums),
        InputKind::U8 => sum_pairs::<_, u8>(simd, filter, taps, input, sums),
        _ => sum_pairs::<_, i16>(simd, filter, taps, cast_slice(input), sums),
    });
}

/// Where the results of a filter of quads go.
enum Results<'a> {
    Sums(&'a mut [i32]),
    Bytes(&'a ByteRescale, &'a mut [u8]),
}

fn compute_quads(filter: &DepthwiseFilter, taps: [usize; 2], input: &[u8], mut results: Results) {
    let channels = filter.start.len();
    dispatch_integers!(filter.isa, simd => simd.vectorize(
        #[inline(always)]
        || {
            let lanes = filter.isa.lanes();
            for first in (0..channels).step_by(VECTORS * lanes) {
                let tile = sum_quads(simd, filter, taps, input, first);
                match &mut results {
                    Results::Bytes(rescale, bytes) => {
                        rescale.for_channels(simd, first).store(&tile, &mut bytes[first..]);
                    }
                    Results::Sums(sums) => {
                        for (slots, sum) in sums[first..].chunks_mut(lanes).zip(tile) {
                            simd.store(cast_slice_mut(slots), sum.as_float_bits());
                        }
                    }
                }
            }
        },
    ));
}

/// The sums from `first_channel` on. Lanes past the last channel take whatever follows it.
#[inline(always)]
fn sum_quads<S: Simd>(
    simd: S,
    filter: &DepthwiseFilter,
    [rows, taps]: [usize; 2],
    input: &[u8],
    first_channel: usize,
) -> [S::I32; VECTORS] {
    let (channels, start) = (filter.start.len(), cast_slice(&filter.start[first_channel..]));
    let flip = staging::offset(filter.isa, filter.input, Format::Quads) as u8;
    let flips = simd.splat_int(i32::from_ne_bytes([flip; 4]));
    let [a, b, c, d] = load_four(simd, start);
    let mut tile = [a.to_bits(), b.to_bits(), c.to_bits(), d.to_bits()];
    let (input, mut words) =
        (&input[first_channel..], filter.words[first_channel..].chunks(filter.tap_step));
    for row in 0..rows {
        for (first, weights) in (0..taps).step_by(4).zip(&mut words) {
            let mut bytes = [flips; 4];
            for (tap, bytes) in (first..).zip(&mut bytes) {
                // Past the last tap the weights are zero.
                let pixel = row * taps + tap.min(taps - 1);
                *bytes = simd.deal(simd.load_bytes(&input[pixel * channels..]).xor(flips));
            }
            let factors = simd.stack_dealt(bytes).into_iter().zip(load_four(simd, weights));
            for (sum, (inputs, weights)) in tile.iter_mut().zip(factors) {
                *sum = sum.add_quad_products(inputs, weights.to_bits());
            }
        }
    }
    tile
}

#[inline(always)]
fn sum_pairs<S: Simd, T: Widen>(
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
    assert!(filter.words.len() == rows * taps.div_ceil(2) * filter.tap_step);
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
                for first in (0..taps).step_by(2) {
                    // Past the last tap the weights are zero.
                    let pixel = |tap: usize| row * taps + (first + tap).min(taps - 1);
                    let pixels: [_; 2] = from_fn(|tap| input.as_ptr().add(pixel(tap) * channels));
                    for (sum, &channel) in tile.iter_mut().zip(&starts) {
                        let low = T::read(simd, pixels[0].add(channel)).and(simd.splat_int(0xffff));
                        let word = low.or(T::read(simd, pixels[1].add(channel)).shl(16));
                        *sum =
                            sum.add_pair_products(word, simd.read(weights.add(channel)).to_bits());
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

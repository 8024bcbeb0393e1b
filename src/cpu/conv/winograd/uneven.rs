//! Finds the float tiles that Winograd's method would spoil, and computes them directly.
//!
//! The transforms mix all pixels of a patch, and rely on those outside an output's window to cancel.
//! They do not if one is NaN, infinite, or dwarfs that window, as a raster's no-data value does.

use bytemuck::{cast_slice, cast_slice_mut};

use super::WinogradFilter;
use super::patches::MAX_POSITIONS;
use crate::cpu::gemm::{Block, Ends, Layout, Panels, Rows, multiply};
use crate::cpu::simd::{Floats, Simd};
use crate::cpu::{Bounds, Format};

/// The most that a patch's sum of squares may be, as a multiple of that of any window in it. An
/// even patch has 4, so this lets the rounding error grow 32 times.
const MOST_ENERGY_RATIO: f32 = 4096.0;

/// Whether Winograd's method suits a patch, of whose windows these many `lines` and `columns` count.
#[inline(always)]
pub(super) fn is_even<S: Simd, const SIDE: usize>(
    simd: S,
    pixels: &[&[u8]; MAX_POSITIONS],
    (lines, columns): (usize, usize),
) -> bool {
    let mut squares = [[simd.splat(0.0); SIDE]; SIDE];
    let (mut all, channels) = (simd.splat(0.0), pixels[0].len() / size_of::<f32>());
    for (sums, pixels) in squares.iter_mut().zip(pixels.chunks(SIDE)) {
        let mut line = [&[][..]; SIDE];
        for (floats, pixel) in line.iter_mut().zip(pixels) {
            *floats = &cast_slice(pixel)[..channels];
        }
        // The same twice, so that the compiler knows the first loop's vectors to be whole.
        for channel in (0..channels / S::LANES).map(|vector| vector * S::LANES) {
            for (sum, pixel) in sums.iter_mut().zip(line) {
                let values = simd.load(&pixel[channel..channel + S::LANES]);
                *sum = values.mul_add(values, *sum);
            }
        }
        if !channels.is_multiple_of(S::LANES) {
            for (sum, pixel) in sums.iter_mut().zip(line) {
                let values = simd.load(&pixel[channels - channels % S::LANES..]);
                *sum = values.mul_add(values, *sum);
            }
        }
        for sum in sums {
            all = all.add(*sum);
        }
    }
    let least = all.sum() / MOST_ENERGY_RATIO;
    // Each window holds one of the four pixels in the middle, which usually settle it.
    let mut is_middle_enough = true;
    for line in &squares[SIDE / 2 - 1..][..2] {
        for pixel in &line[SIDE / 2 - 1..][..2] {
            is_middle_enough &= pixel.sum() >= least;
        }
    }
    if is_middle_enough || !least.is_finite() {
        return least.is_finite();
    }
    for top in 0..lines {
        for left in 0..columns {
            let mut window = simd.splat(0.0);
            for line in &squares[top..top + 3] {
                window = window.add(line[left]).add(line[left + 1]).add(line[left + 2]);
            }
            if window.sum() < least {
                return false;
            }
        }
    }
    true
}

/// A tile as a product whose rows are the plain weights, and whose columns are its windows.
pub(super) struct DirectTile<'a> {
    filter: &'a WinogradFilter,
    weights: &'a [f32],
    windows: Layout,
}

impl<'a> DirectTile<'a> {
    /// Only floats have one.
    pub fn of(filter: &'a WinogradFilter) -> Option<Self> {
        let (isa, columns) = (filter.matrices.layout.isa, (filter.side - 2).pow(2));
        let windows = Layout { isa, format: Format::Floats, columns, depth: 9 * filter.channels };
        Some(Self { filter, weights: cast_slice(filter.plain.as_deref()?), windows })
    }

    pub fn scratch_bytes(&self) -> usize {
        let Layout { columns, depth, .. } = self.windows;
        self.windows.bytes() + 4 * columns * (depth + self.filter.start.len())
    }

    /// Writes the tile's pixels, line by line.
    pub fn compute(
        &self,
        pixels: &[&[u8]],
        bounds: Bounds,
        results: &mut [f32],
        scratch: &mut [u8],
    ) {
        let (side, bias) = (self.filter.side, cast_slice::<i32, f32>(&self.filter.start));
        let layout @ Layout { columns, depth, .. } = self.windows;
        let (packed, rest) = scratch.split_at_mut(layout.bytes());
        let (windows, sums) = cast_slice_mut::<u8, f32>(rest).split_at_mut(columns * depth);
        for (index, slots) in windows.chunks_exact_mut(self.filter.channels).enumerate() {
            let (output, tap) = (index / 9, index % 9);
            let (line, column) = (output / (side - 2) + tap / 3, output % (side - 2) + tap % 3);
            slots.copy_from_slice(cast_slice(pixels[line * side + column]));
        }
        layout.pack_floats(windows, 1, depth, packed);
        let rows = Rows::matrix(self.weights, bias.len(), depth, depth);
        let block = Block::new(sums, bias.len(), columns, columns);
        multiply(&rows, Panels { layout, bytes: packed, is_finite: false }, 0, Ends::PLAIN, block);
        for (output, results) in results.chunks_exact_mut(bias.len()).take(columns).enumerate() {
            for (channel, result) in results.iter_mut().enumerate() {
                let sum = sums[channel * columns + output] + bias[channel];
                *result = sum.clamp(bounds.low, bounds.high);
            }
        }
    }
}

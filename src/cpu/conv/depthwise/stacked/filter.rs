//! The weights of the stacked kernel, band by band.

use std::ops::Range;

use bytemuck::cast;

use crate::Result;
use crate::cpu::conv::{Filter, InputKind, IntegerWeights, Weights, ZeroPoints};
use crate::cpu::simd::{QuadProducts, Traits, dealt_position};
use crate::cpu::{Format, Isa, Window};
use crate::tensor::AlignedVec;

pub(super) const SIDE: usize = 3;
pub(super) const LEAST_BAND: usize = 8;

/// The taps of each part of a filter in pairs, as `[row, column]`. The first three are for outer pairs.
pub(super) const PAIRED_TAPS: [[Option<[usize; 2]>; 2]; 5] = [
    [Some([0, 0]), Some([2, 0])],
    [Some([0, 1]), Some([2, 1])],
    [Some([0, 2]), Some([2, 2])],
    [Some([1, 0]), None],
    [Some([1, 1]), Some([1, 2])],
];

/// Whether a set multiplies pairs instead of quads.
pub(super) const fn takes_pairs(traits: Traits) -> bool {
    matches!(traits.quads, QuadProducts::Small)
}

/// Whether a set takes [runs](super::runs) of pixels.
pub(super) const fn takes_runs(traits: Traits) -> bool {
    traits.lanes == 4 && traits.prefers_quads()
}

pub(super) const fn widest_band(traits: Traits) -> usize {
    if takes_runs(traits) { LEAST_BAND } else { 4 * traits.lanes }
}

/// One for each product, then one of start values.
pub(super) const fn parts(traits: Traits) -> usize {
    1 + if takes_pairs(traits) { PAIRED_TAPS.len() } else { SIDE }
}

pub(in crate::cpu::conv::depthwise) struct StackedFilter {
    pub(super) isa: Isa,
    pub(super) input: InputKind,
    pub(super) channels: usize,
    /// For each band, its [`parts`] of four vectors in [dealt order](dealt_position).
    pub(super) words: AlignedVec<i32>,
    /// The part of each weight that did not fit its byte.
    pub(super) offset: i8,
}

impl StackedFilter {
    /// Whether this kernel can compute a layer, and faster.
    pub fn suits(isa: Isa, outline: &Filter, Window { x, y, .. }: &Window) -> bool {
        let Weights::Integers(weights) = outline.weights else { return false };
        (x.taps, y.taps, x.dilation) == (SIDE, SIDE, 1)
            && x.stride <= 2
            && outline.shape.outputs >= LEAST_BAND
            && (takes_pairs(isa.traits()) || weights.suit_quads(isa))
            && weights.input != InputKind::I16
            && weights.zero_points == ZeroPoints::Fixed
            && i8::try_from(weights.offset).is_ok()
    }

    pub fn pack(isa: Isa, weights: IntegerWeights, channels: usize) -> Result<Self> {
        let start = weights.start_values(isa, Format::Quads, channels, |channel| {
            weights.sum(weights.bytes[channel..].iter().step_by(channels))
        })?;
        let word = |part: usize, channel: usize| -> i32 {
            let byte = |[row, column]: [usize; 2]| {
                weights.bytes[(row * SIDE + column) * channels + channel]
            };
            if takes_pairs(isa.traits()) {
                return cast(
                    PAIRED_TAPS[part].map(|tap| tap.map_or(0, |tap| weights.wide(byte(tap)))),
                );
            }
            let weight = |row| weights.narrow(byte([row, part]));
            cast([weight(0), weight(1), weight(2), 0])
        };
        let (lanes, width, parts) = (isa.lanes(), 4 * isa.lanes(), parts(isa.traits()));
        let bands = || bands(channels, widest_band(isa.traits()));
        let mut words = AlignedVec::zeroed(bands().count() * parts * width)?;
        for (band, words) in bands().zip(words.chunks_exact_mut(parts * width)) {
            for (vector, lane) in (0..4).flat_map(|it| (0..lanes).map(move |lane| (it, lane))) {
                let channel = band.start + (dealt_position(vector, lane) & (band.len() - 1));
                let at = vector * lanes + lane;
                for part in 0..parts - 1 {
                    words[part * width + at] = word(part, channel);
                }
                words[(parts - 1) * width + at] = start[channel];
            }
        }
        Ok(Self { isa, input: weights.input, channels, words, offset: weights.offset as i8 })
    }
}

/// Covers at least [`LEAST_BAND`] channels with bands whose widths are powers of two. The last may
/// overlap the one before it, which is cheaper than masking.
#[inline(always)]
pub(super) fn bands(channels: usize, widest: usize) -> impl Iterator<Item = Range<usize>> {
    let (widest, mut end) = (widest.min(1 << channels.ilog2()), 0);
    std::iter::from_fn(move || {
        let left = Some(channels - end).filter(|&left| left > 0)?;
        let width = left.max(LEAST_BAND).min(widest).next_power_of_two();
        end = channels.min(end + width);
        Some(end - width..end)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bands_are_as_few_and_then_as_narrow_as_can_be() {
        let cut = |channels| bands(channels, 64).collect::<Vec<_>>();
        assert_eq!(cut(9), [0..8, 1..9]);
        assert_eq!(cut(48), [0..32, 32..48]);
        assert_eq!(cut(90), [0..64, 58..90]);
        assert_eq!(cut(100), [0..64, 36..100]);
        assert_eq!(cut(144), [0..64, 64..128, 128..144]);
    }
}

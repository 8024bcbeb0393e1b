//! Scales packed weights to about one, and keeps what undoes that.

use std::ops::Range;

use bytemuck::cast_slice_mut;

use super::GROUP;
use crate::Result;
use crate::kernels::matmul::PackedMatrices;
use crate::kernels::simd::{Floats, Ints, MAX_LANES, Simd};
use crate::kernels::{math, with_simd};
use crate::tensor::zeroed_vec;

/// At most one in this many weights may be zero. More suggest a structure, such as a filter bank's,
/// whose outputs must not feel the rounding of inputs that they do not read.
const WEIGHTS_PER_ZERO: usize = 4;

/// Smaller sizes count as this one, which keeps all scales and their inverses finite.
const LEAST_SIZE: f32 = 1.0 / (1_u64 << 60) as f32;

/// The mean size of the largest column. Above it a scaled sum could overflow where the true one does
/// not, and below it [`LEAST_SIZE`] would keep columns that matter from being scaled up.
const USUAL_SIZES: Range<f32> = 1e-6..1e6;

/// A weight is its balanced value times the scales of its depth and of its column.
///
/// All scales are powers of two, so applying them rounds nothing. Each list fills whole vectors.
pub(crate) struct Balance {
    /// What each input is multiplied by. The first of each group is negative, so that the pairs of
    /// inputs that are all positive cancel instead of piling up in the sums.
    pub(super) depth_scales: Vec<f32>,
    /// -1/2 at the depths that are crossed, and zero at the others.
    pub(super) pair_factors: Vec<f32>,
    pub(super) column_scales: Vec<f32>,
    /// Minus the sum of the products of each crossed pair of weights.
    pub(super) column_offsets: Vec<f32>,
}

impl Balance {
    /// Scales a single matrix of floats in place, unless its values do not suit crossing.
    pub fn apply(matrix: &mut PackedMatrices) -> Result<Option<Self>> {
        if !matrix.is_finite {
            return Ok(None);
        }
        let (layout, lanes) = (matrix.layout, matrix.layout.isa.lanes());
        let (depth, columns) = (layout.depth, layout.panels() * lanes);
        let panel_step = layout.panel_stride() / 4;
        let words: &mut [f32] = cast_slice_mut(matrix.bytes_mut(0));

        let mut sizes = zeroed_vec::<f32>(depth * lanes)?;
        let (mut non_zero, mut largest) = (0, 0.0_f32);
        with_simd!(layout.isa, simd => {
            for panel in words.chunks_exact(panel_step) {
                let survey = add_sizes(simd, &panel[..depth * lanes], &mut sizes);
                (non_zero, largest) = (non_zero + survey.non_zero, largest.max(survey.largest));
            }
        });
        let count = depth * layout.columns;
        if (count - non_zero) * WEIGHTS_PER_ZERO > count || !USUAL_SIZES.contains(&largest) {
            return Ok(None);
        }

        let mut balance = Self {
            depth_scales: zeroed_vec(depth.next_multiple_of(MAX_LANES))?,
            pair_factors: zeroed_vec(depth.next_multiple_of(MAX_LANES))?,
            column_scales: zeroed_vec(columns)?,
            column_offsets: zeroed_vec(columns)?,
        };
        balance.set_depths(&sizes, lanes);
        let mut inverses = zeroed_vec::<f32>(depth)?;
        inverses.iter_mut().zip(&balance.depth_scales).for_each(|(slot, x)| *slot = 1.0 / x);
        with_simd!(layout.isa, simd => {
            for (index, panel) in words.chunks_exact_mut(panel_step).enumerate() {
                let (scales, offsets) = scale_panel(simd, &mut panel[..depth * lanes], &inverses);
                simd.store(&mut balance.column_scales[index * lanes..], scales);
                simd.store(&mut balance.column_offsets[index * lanes..], offsets);
            }
        });
        Ok(Some(balance))
    }

    /// Takes each depth's scale from its `lanes` partial sizes. None exceeds one, so no input overflows.
    fn set_depths(&mut self, sizes: &[f32], lanes: usize) {
        let depth = sizes.len() / lanes;
        let scales = &mut self.depth_scales[..depth];
        for (scale, parts) in scales.iter_mut().zip(sizes.chunks_exact(lanes)) {
            *scale = parts.iter().sum();
        }
        let largest = scales.iter().copied().fold(LEAST_SIZE, f32::max);
        for scale in &mut *scales {
            *scale = f32::from_bits((*scale / largest).max(LEAST_SIZE).to_bits() & EXPONENT_BITS);
        }
        let factors = self.pair_factors[..depth].as_chunks_mut::<GROUP>().0;
        for (scales, factors) in scales.as_chunks_mut::<GROUP>().0.iter_mut().zip(factors) {
            scales[0] = -scales[0];
            *factors = [-0.5, -0.5, 0.0, 0.0, -0.5, -0.5];
        }
    }
}

pub(super) const EXPONENT_BITS: u32 = 0x7f80_0000;

/// The largest power of two that does not exceed each size.
#[inline(always)]
fn power_below<S: Simd>(simd: S, sizes: S::F32) -> S::F32 {
    let sizes = sizes.at_least(simd.splat(LEAST_SIZE));
    sizes.to_bits().and(simd.splat_int(EXPONENT_BITS as i32)).as_float_bits()
}

struct Survey {
    non_zero: usize,
    /// The largest mean size of a column.
    largest: f32,
}

/// Adds each weight's size, relative to the others of its column, to `sizes`.
#[inline(always)]
fn add_sizes<S: Simd>(simd: S, panel: &[f32], sizes: &mut [f32]) -> Survey {
    let (mut totals, mut non_zero) = (simd.splat(0.0), 0);
    for weights in panel.chunks_exact(S::LANES) {
        let weights = simd.load(weights);
        totals = totals.add(math::abs(simd, weights));
        non_zero += weights.non_zero_lanes().count_ones() as usize;
    }
    let factors = simd.splat(1.0).div(power_below(simd, totals));
    for (weights, sizes) in panel.chunks_exact(S::LANES).zip(sizes.chunks_exact_mut(S::LANES)) {
        simd.store(sizes, math::abs(simd, simd.load(weights)).mul_add(factors, simd.load(sizes)));
    }
    Survey { non_zero, largest: totals.largest() / (panel.len() / S::LANES) as f32 }
}

/// Multiplies each depth by its factor, and then gives each column a mean size from one to two.
/// Returns the columns' scales and offsets.
#[inline(always)]
fn scale_panel<S: Simd>(simd: S, panel: &mut [f32], depth_factors: &[f32]) -> (S::F32, S::F32) {
    let (zero, mut totals) = (simd.splat(0.0), simd.splat(0.0));
    for (weights, &factor) in panel.chunks_exact(S::LANES).zip(depth_factors) {
        totals = totals.add(math::abs(simd, simd.load(weights).mul(simd.splat(factor))));
    }
    let scales = power_below(simd, totals.div(simd.splat(depth_factors.len() as f32)));
    let column_factors = simd.splat(1.0).div(scales);
    for (weights, &factor) in panel.chunks_exact_mut(S::LANES).zip(depth_factors) {
        simd.store(weights, simd.load(weights).mul(simd.splat(factor)).mul(column_factors));
    }
    let mut products = zero;
    for group in panel.chunks_exact(GROUP * S::LANES) {
        for first in [0, GROUP - 2] {
            let pair = &group[first * S::LANES..];
            products = simd.load(pair).mul_add(simd.load(&pair[S::LANES..]), products);
        }
    }
    // A column of zeros gives exactly its start value.
    (zero.if_less(totals, scales, zero), zero.sub(products))
}

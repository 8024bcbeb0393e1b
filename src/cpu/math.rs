//! Transcendental functions on vectors. All keep NaN, and unless stated have a relative error of a
//! few parts in a million at most. The coefficients of `exp` and of the ratios are minimax fits.

use std::f32::consts::{FRAC_1_PI, FRAC_1_SQRT_2, LN_2, LOG2_E};

use super::simd::{Floats, Ints, MAX_LANES, Simd};

/// Evaluates the polynomial with these coefficients, lowest degree first.
#[inline(always)]
fn polynomial<S: Simd, const N: usize>(simd: S, x: S::F32, coefficients: [f32; N]) -> S::F32 {
    let mut sum = simd.splat(coefficients[N - 1]);
    for degree in (0..N - 1).rev() {
        sum = sum.mul_add(x, simd.splat(coefficients[degree]));
    }
    sum
}

/// `x * p(x^2) / q(x^2)`. These have too many coefficients for registers, so they are in memory.
#[inline(always)]
fn odd_ratio<S: Simd, const N: usize>(
    simd: S,
    x: S::F32,
    p: &[[f32; 4]; N],
    q: &[[f32; 4]; N],
) -> S::F32 {
    let square = x.mul(x);
    let (mut above, mut below) = (simd.splat(p[N - 1][0]), simd.splat(q[N - 1][0]));
    for degree in (0..N - 1).rev() {
        above = above.mul_add(square, simd.splat_addend(&p[degree], square));
        below = below.mul_add(square, simd.splat_addend(&q[degree], square));
    }
    x.mul(above).div(below)
}

/// Each value as [`Simd::splat_addend`] takes it.
const fn copies<const N: usize>(values: [f32; N]) -> [[f32; 4]; N] {
    let (mut all, mut index) = ([[0.0; 4]; N], 0);
    while index < N {
        all[index] = [values[index]; 4];
        index += 1;
    }
    all
}

#[inline(always)]
fn limit<S: Simd>(simd: S, x: S::F32, bound: f32) -> S::F32 {
    x.clamp(simd.splat(-bound), simd.splat(bound))
}

#[inline(always)]
pub(crate) fn abs<S: Simd>(simd: S, x: S::F32) -> S::F32 {
    x.to_bits().and(simd.splat_int(i32::MAX)).as_float_bits()
}

/// `exp(sign * x)`, where `sign` is 1 or -1. Results under 2e-38 become zero.
#[inline(always)]
fn signed_exp<S: Simd>(simd: S, x: S::F32, sign: f32) -> S::F32 {
    // Adding this rounds to an integer n, and leaves the exponent of 2^(n-1) in the low bits.
    const ROUNDER: f32 = 12_582_912.0 + 126.0;
    // 2^(f+1) on -0.5..=0.5. Moving a factor of two here keeps the largest results finite.
    const POWER: [f32; 6] =
        [2.0, 1.386_294, 0.480_444_85, 0.111_014_67, 0.019_343_026, 0.002_652_945_2];
    let (low, high) = if sign > 0.0 { (-87.5, 89.0) } else { (-89.0, 87.5) };
    let x = x.clamp(simd.splat(low), simd.splat(high));
    let (to_base_two, rounder) = (simd.splat(sign * LOG2_E), simd.splat(ROUNDER));
    let rounded = x.mul_add(to_base_two, rounder);
    let fraction = x.mul_add(to_base_two, rounder.sub(rounded));
    polynomial(simd, fraction, POWER).mul(rounded.to_bits().shl(23).as_float_bits())
}

#[inline(always)]
pub(crate) fn exp<S: Simd>(simd: S, x: S::F32) -> S::F32 {
    signed_exp(simd, x, 1.0)
}

/// The natural logarithm. Denormals count as zero.
#[inline(always)]
pub(crate) fn log<S: Simd>(simd: S, x: S::F32) -> S::F32 {
    // Split x into 2^exponent * mantissa, with the mantissa between the roots of 1/2 and 2.
    let offset = x.to_bits().sub(simd.splat(FRAC_1_SQRT_2).to_bits());
    let exponent = offset.shr(23);
    let mantissa = x.to_bits().sub(exponent.shl(23)).as_float_bits();
    // ln(m) = 2 atanh((m - 1) / (m + 1)), whose series converges quickly there.
    let ratio = mantissa.sub(simd.splat(1.0)).div(mantissa.add(simd.splat(1.0)));
    let series = polynomial(simd, ratio.mul(ratio), [2.0, 2.0 / 3.0, 0.4, 2.0 / 7.0, 2.0 / 9.0]);
    let result = exponent.to_float().mul_add(simd.splat(LN_2), ratio.mul(series));
    let edge = x.if_less(simd.splat(0.0), simd.splat(f32::NAN), simd.splat(f32::NEG_INFINITY));
    let result = x.if_less(simd.splat(f32::MIN_POSITIVE), edge, result);
    x.if_less(simd.splat(f32::INFINITY), result, x)
}

/// `exp(factor * x)`. Rounding that product loses more than [`exp`] may, but only where the result
/// is far from 1.
#[inline(always)]
pub(crate) fn exp_of_multiple<S: Simd>(simd: S, x: S::F32, factor: f32) -> S::F32 {
    match quick_exp(simd, x, factor) {
        Some(power) => power,
        None => exp(simd, x.mul(simd.splat(factor))),
    }
}

/// [`exp_of_multiple`], if the set has instructions for it.
#[inline(always)]
fn quick_exp<S: Simd>(simd: S, x: S::F32, factor: f32) -> Option<S::F32> {
    // 2^f on 0..1.
    const POWER: [f32; 6] =
        [1.0, 0.693_151_3, 0.240_164_44, 0.055_799_913, 0.009_017_029, 0.001_867_130_5];
    simd.power_of_two(
        x.mul(simd.splat(factor * LOG2_E)),
        #[inline(always)]
        |fraction| polynomial(simd, fraction, POWER),
    )
}

/// `factor * logistic(x)`, which costs no more than the logistic function alone.
#[inline(always)]
pub(crate) fn times_logistic<S: Simd>(simd: S, factor: S::F32, x: S::F32) -> S::F32 {
    let power = match quick_exp(simd, x, -1.0) {
        Some(power) => power,
        None => signed_exp(simd, x, -1.0),
    };
    factor.div(power.add(simd.splat(1.0)))
}

#[inline(always)]
pub(crate) fn logistic<S: Simd>(simd: S, x: S::F32) -> S::F32 {
    times_logistic(simd, simd.splat(1.0), x)
}

#[inline(always)]
pub(crate) fn tanh<S: Simd>(simd: S, x: S::F32) -> S::F32 {
    const P: [[f32; 4]; 5] =
        copies([1.0, 0.133_810_28, 0.003_495_590_8, 2.060_912_3e-5, 1.335_471e-8]);
    const Q: [[f32; 4]; 5] =
        copies([1.0, 0.467_143_45, 0.025_876_99, 3.285_638_8e-4, 7.776_579e-7]);
    // The ratio passes 1 before this bound, so large arguments give exactly 1.
    let x = limit(simd, x, 10.0);
    limit(simd, odd_ratio(simd, x, &P, &Q), 1.0)
}

/// The normal distribution function, `(1 + erf(x / sqrt(2))) / 2`, with an absolute error under
/// 2e-7. Any more, and layers that round their inputs would often round them otherwise than LiteRT.
#[inline(always)]
pub(crate) fn normal_distribution<S: Simd>(simd: S, x: S::F32) -> S::F32 {
    const P: [[f32; 4]; 6] = copies([
        0.398_942_26,
        0.032_935_858,
        0.004_627_998_4,
        1.603_353_6e-4,
        6.379_076e-6,
        2.405_028_2e-8,
    ]);
    const Q: [[f32; 4]; 6] =
        copies([1.0, 0.249_224_17, 0.028_138_867, 0.001_836_576_3, 7.135_265e-5, 1.237_168_8e-6]);
    // The ratio passes one half before this bound, so large arguments give exactly 0 or 1.
    let x = limit(simd, x, 7.0);
    let ratio = odd_ratio(simd, x, &P, &Q);
    limit(simd, ratio, 0.5).add(simd.splat(0.5))
}

/// `x^exponent`, for an exponent that is no integer.
#[inline(always)]
pub(crate) fn power<S: Simd>(simd: S, x: S::F32, exponent: f32) -> S::F32 {
    // Of all that `log` is not made for, only zeros are common.
    let unless_finite = x.if_less(simd.splat(f32::INFINITY), simd.splat(0.0), x);
    if x.if_less(simd.splat(f32::MIN_POSITIVE), x, unless_finite).non_zero_lanes() != 0 {
        return simd.load(&power_of_any(simd.to_array(x), exponent));
    }
    exp(simd, log(simd, x).mul(simd.splat(exponent)))
}

#[cold]
fn power_of_any(values: [f32; MAX_LANES], exponent: f32) -> [f32; MAX_LANES] {
    values.map(|value| value.powf(exponent))
}

/// The nearest integer, ties to even.
#[inline(always)]
pub(crate) fn round<S: Simd>(simd: S, x: S::F32) -> S::F32 {
    // From this size on a float has no fraction.
    let integral = simd.splat(8_388_608.0);
    let size = abs(simd, x);
    let rounded = size.if_less(integral, size.add(integral).sub(integral), size);
    rounded.to_bits().or(x.to_bits().and(simd.splat_int(i32::MIN))).as_float_bits()
}

/// The sine, or the cosine, with an absolute error of a few units in the last place of 1.
#[inline(always)]
pub(crate) fn sine<S: Simd, const COSINE: bool>(simd: S, x: S::F32) -> S::F32 {
    // Pi in parts so short that their products with a small multiple of one half are exact.
    const PI_PARTS: [f32; 3] = [3.140_625, 9.675_026e-4, 1.509_958e-7];
    const SERIES: [f32; 6] =
        [1.0, -1.0 / 6.0, 1.0 / 120.0, -1.0 / 5040.0, 1.0 / 362_880.0, -1.0 / 39_916_800.0];
    let (zero, one) = (simd.splat(0.0), simd.splat(1.0));
    if abs(simd, x).if_less(simd.splat(8192.0), zero, one).non_zero_lanes() != 0 {
        return simd.load(&sine_of_large(simd.to_array(x), COSINE));
    }
    let phase = simd.splat(if COSINE { 0.5 } else { 0.0 });
    let half_turns = x.mul_add(simd.splat(FRAC_1_PI), phase).round();
    let multiple = half_turns.to_float().sub(phase);
    let mut rest = x;
    for part in PI_PARTS {
        rest = multiple.mul_add(simd.splat(-part), rest);
    }
    let result = rest.mul(polynomial(simd, rest.mul(rest), SERIES));
    result.to_bits().xor(half_turns.shl(31)).as_float_bits()
}

#[cold]
fn sine_of_large(values: [f32; MAX_LANES], cosine: bool) -> [f32; MAX_LANES] {
    values.map(if cosine { f32::cos } else { f32::sin })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cpu::{Isa, with_simd};

    #[test]
    fn the_normal_distribution_is_as_close_as_stated() {
        for isa in Isa::available() {
            for x in (-4000..4000).map(|step| step as f32 / 400.0) {
                let got =
                    with_simd!(isa, simd => normal_distribution(simd, simd.splat(x)).largest());
                let want = 0.5 * libm::erfc(-f64::from(x) / std::f64::consts::SQRT_2);
                assert!(
                    (f64::from(got) - want).abs() < 2e-7,
                    "{got} at {x} on {isa:?}, not {want}"
                );
            }
        }
    }
}

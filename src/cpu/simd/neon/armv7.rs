//! The intrinsics that only AArch64 has, made of those of 32-bit ARM.
//!
//! Rust has the latter only as an unstable feature, so only the release's build uses them.

pub(super) use std::arch::arm::*;

use bytemuck::Pod;

/// `bytemuck` does not know the vectors of this architecture.
pub(super) trait Vector: Copy {}

impl Vector for int32x4_t {}
impl Vector for float32x4_t {}

#[inline(always)]
fn lanes_of<T: Pod>(vector: impl Vector) -> [T; 4] {
    const { assert!(size_of::<T>() == 4) };
    // SAFETY: each vector is 16 bytes, all of them initialized.
    unsafe { std::mem::transmute_copy(&vector) }
}

#[inline(always)]
fn each_lane(lane: impl Fn(usize) -> f32) -> float32x4_t {
    unsafe { vld1q_f32([lane(0), lane(1), lane(2), lane(3)].as_ptr()) }
}

/// It rounds twice: the fused instruction is optional here.
#[inline(always)]
pub(super) unsafe fn vfmaq_f32(sum: float32x4_t, a: float32x4_t, b: float32x4_t) -> float32x4_t {
    unsafe { vmlaq_f32(sum, a, b) }
}

#[inline(always)]
pub(super) unsafe fn vdivq_f32(a: float32x4_t, b: float32x4_t) -> float32x4_t {
    let (a, b) = (lanes_of::<f32>(a), lanes_of::<f32>(b));
    each_lane(|lane| a[lane] / b[lane])
}

#[inline(always)]
pub(super) unsafe fn vsqrtq_f32(values: float32x4_t) -> float32x4_t {
    each_lane(|lane| lanes_of::<f32>(values)[lane].sqrt())
}

/// From 2^23 on a float has no fraction, so adding that much rounds.
#[inline(always)]
pub(super) unsafe fn vcvtnq_s32_f32(values: float32x4_t) -> int32x4_t {
    unsafe {
        let integral = vdupq_n_f32(8_388_608.0);
        let signed = vbslq_f32(vdupq_n_u32(1 << 31), values, integral);
        let shift = vbslq_f32(vcaltq_f32(values, integral), signed, vdupq_n_f32(0.0));
        vcvtq_s32_f32(vsubq_f32(vaddq_f32(values, shift), shift))
    }
}

#[inline(always)]
pub(super) unsafe fn vceqzq_f32(values: float32x4_t) -> uint32x4_t {
    unsafe { vceqq_f32(values, vdupq_n_f32(0.0)) }
}

#[inline(always)]
pub(super) unsafe fn vaddvq_f32(values: float32x4_t) -> f32 {
    let [a, b, c, d] = lanes_of::<f32>(values);
    (a + b) + (c + d)
}

#[inline(always)]
pub(super) unsafe fn vaddvq_u32(values: uint32x4_t) -> u32 {
    lanes_of::<u32>(unsafe { vreinterpretq_s32_u32(values) }).into_iter().fold(0, u32::wrapping_add)
}

#[inline(always)]
pub(super) unsafe fn vmaxvq_f32(values: float32x4_t) -> f32 {
    unsafe {
        let pair = vpmax_f32(vget_low_f32(values), vget_high_f32(values));
        vget_lane_f32::<0>(vpmax_f32(pair, pair))
    }
}

#[inline(always)]
pub(super) unsafe fn vqmovn_high_s32(low: int16x4_t, values: int32x4_t) -> int16x8_t {
    unsafe { vcombine_s16(low, vqmovn_s32(values)) }
}

#[inline(always)]
pub(super) unsafe fn vqmovn_high_s16(low: int8x8_t, values: int16x8_t) -> int8x16_t {
    unsafe { vcombine_s8(low, vqmovn_s16(values)) }
}

#[inline(always)]
pub(super) unsafe fn vmull_high_s8(a: int8x16_t, b: int8x16_t) -> int16x8_t {
    unsafe { vmull_s8(vget_high_s8(a), vget_high_s8(b)) }
}

#[inline(always)]
pub(super) unsafe fn vpaddq_s16(a: int16x8_t, b: int16x8_t) -> int16x8_t {
    unsafe {
        let pairs = |values| vpadd_s16(vget_low_s16(values), vget_high_s16(values));
        vcombine_s16(pairs(a), pairs(b))
    }
}

#[inline(always)]
pub(super) unsafe fn vmlal_high_s16(sums: int32x4_t, a: int16x8_t, b: int16x8_t) -> int32x4_t {
    unsafe { vmlal_s16(sums, vget_high_s16(a), vget_high_s16(b)) }
}

#[inline(always)]
pub(super) unsafe fn vmlal_high_laneq_s16<const LANE: i32>(
    sums: int32x4_t,
    a: int16x8_t,
    b: int16x8_t,
) -> int32x4_t {
    unsafe { vmlal_laneq_s16::<LANE>(sums, vget_high_s16(a), b) }
}

#[inline(always)]
pub(super) unsafe fn vqtbl1q_u8(table: uint8x16_t, indices: uint8x16_t) -> uint8x16_t {
    unsafe {
        let table = uint8x8x2_t(vget_low_u8(table), vget_high_u8(table));
        vcombine_u8(vtbl2_u8(table, vget_low_u8(indices)), vtbl2_u8(table, vget_high_u8(indices)))
    }
}

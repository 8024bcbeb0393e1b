//! NEON: four lanes, with thirty-two registers on AArch64 and sixteen on 32-bit ARM.
#![allow(
    clippy::undocumented_unsafe_blocks,
    reason = "each block is sound for the same two reasons: a `Neon` or a vector proves that the \
              CPU has the instruction, and `Simd` states what callers promise about pointers"
)]

#[cfg(target_arch = "arm")]
mod armv7;
#[cfg(target_arch = "aarch64")]
mod extensions;

#[cfg(target_arch = "aarch64")]
use std::arch::{aarch64::*, asm};

#[cfg(target_arch = "arm")]
use armv7::*;
#[cfg(target_arch = "aarch64")]
pub(crate) use extensions::I8mm;

use super::{Floats, Ints, Narrowing, Part, QuadProducts, Simd, Traits, binary_intrinsics};

/// With `DOT`, the CPU also has `sdot`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Neon<const DOT: bool = false>(());

#[derive(Clone, Copy)]
pub(crate) struct F32x4<const DOT: bool>(float32x4_t);

#[derive(Clone, Copy)]
pub(crate) struct I32x4<const DOT: bool>(int32x4_t);

impl Neon {
    /// NEON itself is part of every target that this is compiled for.
    pub const PLAIN: Self = Self(());
}

impl<const DOT: bool> Simd for Neon<DOT> {
    const TRAITS: Traits = Traits {
        name: if DOT { "dotprod" } else { "neon" },
        lanes: 4,
        registers: if cfg!(target_arch = "aarch64") { 32 } else { 16 },
        has_fused_pairs: false,
        quads: if DOT { QuadProducts::Fused } else { QuadProducts::Widening },
        has_signed_quads: true,
    };

    type F32 = F32x4<DOT>;
    type I32 = I32x4<DOT>;

    #[inline(always)]
    fn vectorize<R>(self, work: impl FnOnce() -> R) -> R {
        // Out of line like the other sets', so that an inner loop has the registers to itself.
        #[inline(never)]
        fn plain<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        #[cfg(target_arch = "aarch64")]
        if DOT {
            return unsafe { extensions::with_dot(work) };
        }
        plain(work)
    }

    #[inline(always)]
    fn join(self, part: impl Fn(usize) -> Part) -> I32x4<DOT> {
        I32x4(unsafe { vreinterpretq_s32_u8(vld1q_u8(part(0).as_ptr())) })
    }

    #[inline(always)]
    fn interleave<const N: usize>(
        self,
        I32x4(a): I32x4<DOT>,
        I32x4(b): I32x4<DOT>,
    ) -> [I32x4<DOT>; 2] {
        let [low, high] = unsafe {
            match N {
                16 => {
                    let both = vzipq_u8(vreinterpretq_u8_s32(a), vreinterpretq_u8_s32(b));
                    [vreinterpretq_s32_u8(both.0), vreinterpretq_s32_u8(both.1)]
                }
                8 => {
                    let both = vzipq_u16(vreinterpretq_u16_s32(a), vreinterpretq_u16_s32(b));
                    [vreinterpretq_s32_u16(both.0), vreinterpretq_s32_u16(both.1)]
                }
                4 => [vzipq_s32(a, b).0, vzipq_s32(a, b).1],
                _ => [
                    vcombine_s32(vget_low_s32(a), vget_low_s32(b)),
                    vcombine_s32(vget_high_s32(a), vget_high_s32(b)),
                ],
            }
        };
        [I32x4(low), I32x4(high)]
    }

    #[inline(always)]
    fn splat(self, value: f32) -> F32x4<DOT> {
        F32x4(unsafe { vdupq_n_f32(value) })
    }

    /// Hiding the load makes the products take the factor from its lane. A broadcasting load would
    /// occupy an arithmetic pipe.
    #[cfg(target_arch = "aarch64")]
    #[inline(always)]
    fn splat_factor(self, mut value: f32) -> F32x4<DOT> {
        unsafe { asm!("/* {:s} */", inout(vreg) value, options(nomem, nostack, preserves_flags)) };
        self.splat(value)
    }

    /// `fmla` overwrites its addend, so each use needs a copy. Loading one leaves the vector pipes
    /// of the big cores free. Naming `x` keeps the compiler from loading it only once.
    #[cfg(target_arch = "aarch64")]
    #[inline(always)]
    fn splat_addend(self, copies: &[f32; 4], x: F32x4<DOT>) -> F32x4<DOT> {
        let copy;
        unsafe {
            asm!(
                "ldr {:q}, [{}] /* {:v} */",
                lateout(vreg) copy, in(reg) copies, in(vreg) x.0,
                options(pure, readonly, nostack, preserves_flags),
            );
        }
        F32x4(copy)
    }

    /// Keeps a tile's rows in order, or the compiler starts more than it has registers for. `sdot`
    /// does that by itself, and needs the word where it was loaded.
    #[cfg(target_arch = "aarch64")]
    #[inline(always)]
    fn settle(self, F32x4(mut values): F32x4<DOT>) -> F32x4<DOT> {
        if !DOT {
            unsafe {
                asm!("/* {:v} */", inout(vreg) values, options(nomem, nostack, preserves_flags))
            };
        }
        F32x4(values)
    }

    #[inline(always)]
    fn splat_int(self, value: i32) -> I32x4<DOT> {
        I32x4(unsafe { vdupq_n_s32(value) })
    }

    /// A lookup takes 64 entries, and leaves a byte alone if its index is past them.
    #[cfg(target_arch = "aarch64")]
    #[inline(always)]
    fn look_up(self, table: &[u8; 256], mut bytes: [u8; 64]) -> [u8; 64] {
        for quarter in bytes.as_chunks_mut::<16>().0 {
            unsafe {
                let (mut index, mut found) = (vld1q_u8(quarter.as_ptr()), vdupq_n_u8(0));
                for entries in table.as_chunks::<64>().0 {
                    found = vqtbx4q_u8(found, vld1q_u8_x4(entries.as_ptr()), index);
                    index = vsubq_u8(index, vdupq_n_u8(64));
                }
                vst1q_u8(quarter.as_mut_ptr(), found);
            }
        }
        bytes
    }

    #[inline(always)]
    unsafe fn read(self, from: *const f32) -> F32x4<DOT> {
        F32x4(unsafe { from.cast::<float32x4_t>().read_unaligned() })
    }

    #[inline(always)]
    unsafe fn read_half(self, from: *const u8) -> I32x4<DOT> {
        I32x4(unsafe { vreinterpretq_s32_u8(vcombine_u8(vld1_u8(from), vdup_n_u8(0))) })
    }

    #[inline(always)]
    unsafe fn read_first(self, from: *const f32, count: usize) -> F32x4<DOT> {
        let lane =
            |index| if index < count { unsafe { from.add(index).read_unaligned() } } else { 0.0 };
        unsafe { self.read([lane(0), lane(1), lane(2), 0.0].as_ptr()) }
    }

    #[inline(always)]
    unsafe fn read_i8(self, from: *const i8) -> I32x4<DOT> {
        unsafe {
            let bytes = vreinterpret_s8_s32(vdup_n_s32(from.cast::<i32>().read_unaligned()));
            I32x4(vmovl_s16(vget_low_s16(vmovl_s8(bytes))))
        }
    }

    #[inline(always)]
    unsafe fn read_u8(self, from: *const u8) -> I32x4<DOT> {
        unsafe {
            let bytes = vreinterpret_u8_u32(vdup_n_u32(from.cast::<u32>().read_unaligned()));
            I32x4(vreinterpretq_s32_u32(vmovl_u16(vget_low_u16(vmovl_u8(bytes)))))
        }
    }

    #[inline(always)]
    unsafe fn read_i16(self, from: *const i16) -> I32x4<DOT> {
        I32x4(unsafe { vmovl_s16(from.cast::<int16x4_t>().read_unaligned()) })
    }

    #[inline(always)]
    unsafe fn read_i8_pairs(self, from: *const i8) -> I32x4<DOT> {
        I32x4(unsafe { vreinterpretq_s32_s16(vmovl_s8(vld1_s8(from))) })
    }

    #[inline(always)]
    unsafe fn write(self, to: *mut f32, values: F32x4<DOT>) {
        unsafe { to.cast::<float32x4_t>().write_unaligned(values.0) }
    }

    #[inline(always)]
    unsafe fn write_first(self, mut to: *mut f32, values: F32x4<DOT>, count: usize) {
        unsafe {
            let mut rest = vget_low_f32(values.0);
            if count & 2 != 0 {
                to.cast::<float32x2_t>().write_unaligned(rest);
                (to, rest) = (to.add(2), vget_high_f32(values.0));
            }
            if count & 1 != 0 {
                to.write_unaligned(vget_lane_f32::<0>(rest));
            }
        }
    }

    #[inline(always)]
    unsafe fn write_i16(self, to: *mut i16, values: I32x4<DOT>) {
        unsafe { to.cast::<int16x4_t>().write_unaligned(vqmovn_s32(values.0)) }
    }

    #[inline(always)]
    fn narrow_dealt(self, [a, b, c, d]: [Self::I32; 4], narrowing: Narrowing) -> Self::I32 {
        let halves = unsafe {
            let zero_point = vdupq_n_s16(narrowing.zero_point.into());
            [(a, b), (c, d)].map(|(low, high)| vqaddq_s16(to_halves(low.0, high.0), zero_point))
        };
        I32x4(to_bytes(halves, narrowing))
    }

    /// Adding a large number rounds, and leaves the integer in the low bits. The big cores do that
    /// four times as fast as they convert. Taking its bits off again keeps the order of any floats.
    #[inline(always)]
    fn round_dealt(self, reals: [Self::F32; 4], narrowing: Narrowing) -> Self::I32 {
        const ROUNDER: f32 = 12_582_912.0;
        let excess = self.splat_int(ROUNDER.to_bits() as i32 - i32::from(narrowing.zero_point));
        let [a, b, c, d] = reals
            .map(|real| unsafe { vqsubq_s32(real.add(self.splat(ROUNDER)).to_bits().0, excess.0) });
        I32x4(to_bytes([to_halves(a, b), to_halves(c, d)], narrowing))
    }

    #[inline(always)]
    fn stack_dealt(self, [a, b, c, d]: [Self::I32; 4]) -> [Self::I32; 4] {
        unsafe {
            let (a, b) = (vreinterpretq_u8_s32(a.0), vreinterpretq_u8_s32(b.0));
            let (c, d) = (vreinterpretq_u8_s32(c.0), vreinterpretq_u8_s32(d.0));
            let (even, odd) = (vzipq_u8(a, c), vzipq_u8(b, d));
            let (first, second) = (vzipq_u8(even.0, odd.0), vzipq_u8(even.1, odd.1));
            [first.0, first.1, second.0, second.1].map(|bytes| I32x4(vreinterpretq_s32_u8(bytes)))
        }
    }

    #[inline(always)]
    unsafe fn group_quads(self, from: *const u8, step: usize, to: *mut i32) {
        unsafe {
            let [a, b, c, d] = [0, 1, 2, 3].map(|index| vld1q_u8(from.add(index * step)));
            vst4q_u8(to.cast(), uint8x16x4_t(a, b, c, d));
        }
    }
}

#[inline(always)]
fn to_halves(low: int32x4_t, high: int32x4_t) -> int16x8_t {
    unsafe { vqmovn_high_s32(vqmovn_s32(low), high) }
}

/// The end of a narrowing, for values that have their zero point.
#[inline(always)]
fn to_bytes([low, high]: [int16x8_t; 2], narrowing: Narrowing) -> int32x4_t {
    unsafe {
        let bytes = vmaxq_s8(vqmovn_high_s16(vqmovn_s16(low), high), vdupq_n_s8(narrowing.lowest));
        vreinterpretq_s32_s8(veorq_s8(bytes, vdupq_n_s8(narrowing.flip as i8)))
    }
}

impl<const DOT: bool> Floats<Neon<DOT>> for F32x4<DOT> {
    binary_intrinsics! {
        add => vaddq_f32,
        sub => vsubq_f32,
        mul => vmulq_f32,
        div => vdivq_f32,
        at_least => vmaxq_f32,
        at_most => vminq_f32,
    }

    #[cfg(target_arch = "aarch64")]
    binary_intrinsics! {
        max_with_number => vmaxnmq_f32,
    }

    #[inline(always)]
    fn mul_add(self, factor: Self, addend: Self) -> Self {
        Self(unsafe { vfmaq_f32(addend.0, self.0, factor.0) })
    }

    #[inline(always)]
    fn min(self, other: Self) -> Self {
        self.if_less(other, self, other)
    }

    #[inline(always)]
    fn max(self, other: Self) -> Self {
        other.if_less(self, self, other)
    }

    #[inline(always)]
    fn sqrt(self) -> Self {
        Self(unsafe { vsqrtq_f32(self.0) })
    }

    #[inline(always)]
    fn if_less(self, other: Self, then: Self, otherwise: Self) -> Self {
        Self(unsafe { vbslq_f32(vcltq_f32(self.0, other.0), then.0, otherwise.0) })
    }

    #[inline(always)]
    fn round(self) -> I32x4<DOT> {
        I32x4(unsafe { vcvtnq_s32_f32(self.0) })
    }

    #[inline(always)]
    fn to_bits(self) -> I32x4<DOT> {
        I32x4(unsafe { vreinterpretq_s32_f32(self.0) })
    }

    #[inline(always)]
    fn sum(self) -> f32 {
        unsafe { vaddvq_f32(self.0) }
    }

    #[inline(always)]
    fn largest(self) -> f32 {
        unsafe { vmaxvq_f32(self.0) }
    }

    #[inline(always)]
    fn non_zero_lanes(self) -> u32 {
        unsafe { vaddvq_u32(vbicq_u32(vld1q_u32([1, 2, 4, 8].as_ptr()), vceqzq_f32(self.0))) }
    }
}

impl<const DOT: bool> Ints<Neon<DOT>> for I32x4<DOT> {
    binary_intrinsics! {
        add => vaddq_s32,
        sub => vsubq_s32,
        mul => vmulq_s32,
        min => vminq_s32,
        and => vandq_s32,
        or => vorrq_s32,
        xor => veorq_s32,
    }

    #[inline(always)]
    fn shl(self, bits: u32) -> Self {
        Self(unsafe { vshlq_s32(self.0, vdupq_n_s32(bits as i32)) })
    }

    #[inline(always)]
    fn shr(self, bits: u32) -> Self {
        Self(unsafe { vshlq_s32(self.0, vdupq_n_s32(-(bits as i32))) })
    }

    #[inline(always)]
    fn to_float(self) -> F32x4<DOT> {
        F32x4(unsafe { vcvtq_f32_s32(self.0) })
    }

    #[inline(always)]
    fn as_float_bits(self) -> F32x4<DOT> {
        F32x4(unsafe { vreinterpretq_f32_s32(self.0) })
    }

    /// Splitting the pairs is shared by all products of the same vector.
    #[inline(always)]
    fn add_pair_products(self, a: Self, b: Self) -> Self {
        let (a, b) = (a.split_pairs(), b.split_pairs());
        Self(unsafe { vmlal_high_s16(vmlal_s16(self.0, vget_low_s16(a), vget_low_s16(b)), a, b) })
    }

    #[inline(always)]
    fn add_pair_products_of_factor(self, factor: Self, weights: Self) -> Self {
        unsafe {
            let (pair, weights) = (vreinterpretq_s16_s32(factor.0), weights.split_pairs());
            let sum = vmlal_laneq_s16::<0>(self.0, vget_low_s16(weights), pair);
            Self(vmlal_high_laneq_s16::<1>(sum, weights, pair))
        }
    }

    #[inline(always)]
    fn add_quad_products(self, inputs: Self, weights: Self) -> Self {
        #[cfg(target_arch = "aarch64")]
        if DOT {
            return Self(unsafe { extensions::sdot(self.0, inputs.0, weights.0) });
        }
        unsafe {
            let (a, b) = (vreinterpretq_s8_s32(inputs.0), vreinterpretq_s8_s32(weights.0));
            let pairs = vpaddq_s16(vmull_s8(vget_low_s8(a), vget_low_s8(b)), vmull_high_s8(a, b));
            Self(vpadalq_s16(self.0, pairs))
        }
    }

    #[cfg(target_arch = "aarch64")]
    #[inline(always)]
    fn add_quad_products_of_factor(self, factor: Self, weights: Self) -> Self {
        if !DOT {
            return self.add_quad_products(factor, weights);
        }
        let quad = unsafe { vgetq_lane_f32::<0>(factor.as_float_bits().0) };
        Self(unsafe { extensions::sdot_by_lane(self.0, weights.0, quad) })
    }
}

impl<const DOT: bool> I32x4<DOT> {
    /// The first `i16` of each lane, then the second of each.
    #[inline(always)]
    fn split_pairs(self) -> int16x8_t {
        const ORDER: [u8; 16] = [0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15];
        unsafe {
            vreinterpretq_s16_u8(vqtbl1q_u8(vreinterpretq_u8_s32(self.0), vld1q_u8(ORDER.as_ptr())))
        }
    }
}

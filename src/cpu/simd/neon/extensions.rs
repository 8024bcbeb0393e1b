//! The instructions of AArch64 that multiply bytes. They are in assembly, because their intrinsics
//! are not stable.

use std::arch::aarch64::*;
use std::arch::{asm, is_aarch64_feature_detected};

use super::{I32x4, Neon};

/// The proof that the CPU has `smmla` as well as `sdot`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct I8mm {
    pub dot: Neon<true>,
    proof: (),
}

impl Neon<true> {
    pub fn detect() -> Option<Self> {
        is_aarch64_feature_detected!("dotprod").then_some(Self(()))
    }
}

impl I8mm {
    pub fn detect() -> Option<Self> {
        Neon::detect()
            .filter(|_| is_aarch64_feature_detected!("i8mm"))
            .map(|dot| Self { dot, proof: () })
    }

    /// Like [`Simd::vectorize`].
    #[inline(always)]
    pub fn vectorize<R>(self, work: impl FnOnce() -> R) -> R {
        #[target_feature(enable = "dotprod,i8mm")]
        fn enabled<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        unsafe { enabled(work) }
    }

    #[inline(always)]
    pub fn lanes_of(self, values: int32x4_t) -> I32x4<true> {
        I32x4(values)
    }

    /// Adds the products of two rows and two columns of eight `i8`s, a row's sums side by side.
    #[inline(always)]
    pub fn add_products(self, sums: int32x4_t, rows: int8x16_t, columns: int8x16_t) -> int32x4_t {
        #[inline]
        #[target_feature(enable = "i8mm")]
        fn smmla(mut sums: int32x4_t, rows: int8x16_t, columns: int8x16_t) -> int32x4_t {
            unsafe {
                asm!(
                    "smmla {:v}.4s, {:v}.16b, {:v}.16b",
                    inout(vreg) sums, in(vreg) rows, in(vreg) columns,
                    options(nomem, nostack, preserves_flags),
                );
            }
            sums
        }
        unsafe { smmla(sums, rows, columns) }
    }
}

impl<const DOT: bool> From<I32x4<DOT>> for int32x4_t {
    #[inline(always)]
    fn from(values: I32x4<DOT>) -> Self {
        values.0
    }
}

#[target_feature(enable = "dotprod")]
pub(super) fn with_dot<R>(work: impl FnOnce() -> R) -> R {
    work()
}

#[inline]
#[target_feature(enable = "dotprod")]
pub(super) fn sdot(mut sums: int32x4_t, a: int32x4_t, b: int32x4_t) -> int32x4_t {
    unsafe {
        asm!(
            "sdot {:v}.4s, {:v}.16b, {:v}.16b",
            inout(vreg) sums, in(vreg) a, in(vreg) b,
            options(pure, nomem, nostack, preserves_flags),
        );
    }
    sums
}

#[inline]
#[target_feature(enable = "dotprod")]
pub(super) fn sdot_by_lane(mut sums: int32x4_t, weights: int32x4_t, quad: f32) -> int32x4_t {
    unsafe {
        asm!(
            "sdot {:v}.4s, {:v}.16b, {:v}.4b[0]",
            inout(vreg) sums, in(vreg) weights, in(vreg) quad,
            options(nomem, nostack, preserves_flags),
        );
    }
    sums
}

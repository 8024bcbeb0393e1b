//! The instruction sets, and the only place that asks what the CPU can do.

use super::simd::{self, Simd, Traits};

/// An instruction set that this CPU has: holding one is the proof.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Isa {
    #[cfg(not(target_feature = "neon"))]
    Portable(simd::Portable),
    #[cfg(target_arch = "x86_64")]
    Avx2(simd::Avx2),
    #[cfg(target_arch = "x86_64")]
    AvxVnni(simd::Avx2<true>),
    #[cfg(target_arch = "x86_64")]
    Avx512(simd::Avx512),
    #[cfg(target_arch = "x86_64")]
    Avx512Vnni(simd::Avx512<true>),
    #[cfg(target_feature = "neon")]
    Neon(simd::Neon),
    #[cfg(target_arch = "aarch64")]
    Dotprod(simd::Neon<true>),
    #[cfg(target_arch = "aarch64")]
    I8mm(simd::I8mm),
}

/// Evaluates an expression compiled for an [`Isa`]: `with_simd!(isa, simd => scale(simd, row))`.
///
/// Only code that is inlined gets the instructions, so mark what it calls `#[inline(always)]`.
/// That holds for plain loops too, which the compiler then vectorizes for this instruction set.
macro_rules! with_simd {
    ($isa:expr, $simd:ident => $body:expr) => {
        $crate::cpu::dispatch!($isa, $simd => {
            $crate::cpu::simd::Simd::vectorize($simd, #[inline(always)] || $body)
        })
    };
}

/// Like [`with_simd`], but for generic code that calls [`Simd::vectorize`] itself, once for each of
/// its inner loops.
///
/// [`Simd::vectorize`]: super::simd::Simd::vectorize
macro_rules! dispatch {
    ($isa:expr, $simd:ident => $body:expr) => {
        match $isa.family() {
            #[cfg(not(target_feature = "neon"))]
            $crate::cpu::Family::Portable($simd) => $body,
            #[cfg(target_arch = "x86_64")]
            $crate::cpu::Family::Avx2($simd) => $body,
            #[cfg(target_arch = "x86_64")]
            $crate::cpu::Family::Avx512($simd) => $body,
            #[cfg(target_feature = "neon")]
            $crate::cpu::Family::Neon($simd) => $body,
        }
    };
}

/// Like [`dispatch`], but with the extensions that multiply integers.
macro_rules! dispatch_integers {
    ($isa:expr, $simd:ident => $body:expr) => {
        match $isa {
            #[cfg(target_arch = "x86_64")]
            $crate::cpu::Isa::AvxVnni($simd) => $body,
            #[cfg(target_arch = "x86_64")]
            $crate::cpu::Isa::Avx512Vnni($simd) => $body,
            #[cfg(target_arch = "aarch64")]
            $crate::cpu::Isa::Dotprod($simd)
            | $crate::cpu::Isa::I8mm($crate::cpu::simd::I8mm { dot: $simd, .. }) => $body,
            isa => $crate::cpu::dispatch!(isa, $simd => $body),
        }
    };
}

pub(crate) use {dispatch, dispatch_integers, with_simd};

/// An [`Isa`] without its extensions that multiply integers. All other code is the same with them,
/// so it is compiled only once.
#[derive(Clone, Copy)]
pub(crate) enum Family {
    #[cfg(not(target_feature = "neon"))]
    Portable(simd::Portable),
    #[cfg(target_arch = "x86_64")]
    Avx2(simd::Avx2),
    #[cfg(target_arch = "x86_64")]
    Avx512(simd::Avx512),
    #[cfg(target_feature = "neon")]
    Neon(simd::Neon),
}

/// Of the two, only Zen 4 has AVX-512.
#[cfg(target_arch = "x86_64")]
const ZEN_3_AND_4: u32 = 0x19;

/// The family number, if the CPU is AMD's.
#[cfg(target_arch = "x86_64")]
fn amd_family() -> Option<u32> {
    use std::arch::x86_64::__cpuid;
    use std::sync::LazyLock;

    // A virtual machine takes many microseconds to answer.
    static FAMILY: LazyLock<Option<u32>> = LazyLock::new(|| {
        let (vendor, signature) = (__cpuid(0), __cpuid(1).eax);
        let name = [vendor.ebx, vendor.edx, vendor.ecx].map(u32::to_le_bytes).concat();
        let (base_family, extended_family) = (signature >> 8 & 0xf, signature >> 20 & 0xff);
        (name == b"AuthenticAMD").then_some(base_family + extended_family)
    });
    *FAMILY
}

impl Isa {
    /// The one that every CPU of this architecture has.
    pub fn baseline() -> Self {
        #[cfg(target_feature = "neon")]
        return Self::Neon(simd::Neon::PLAIN);
        #[cfg(not(target_feature = "neon"))]
        Self::Portable(simd::Portable)
    }

    /// Those that this CPU has, slowest first.
    pub fn available() -> impl Iterator<Item = Self> {
        let candidates = [
            Some(Self::baseline()),
            #[cfg(target_arch = "x86_64")]
            simd::Avx2::detect().map(Self::Avx2),
            #[cfg(target_arch = "x86_64")]
            simd::Avx2::detect().map(Self::AvxVnni),
            #[cfg(target_arch = "x86_64")]
            simd::Avx512::detect().map(Self::Avx512),
            #[cfg(target_arch = "x86_64")]
            simd::Avx512::detect().map(Self::Avx512Vnni),
            #[cfg(target_arch = "aarch64")]
            simd::Neon::detect().map(Self::Dotprod),
            #[cfg(target_arch = "aarch64")]
            simd::I8mm::detect().map(Self::I8mm),
        ];
        candidates.into_iter().flatten()
    }

    #[inline(always)]
    pub fn family(self) -> Family {
        match self {
            #[cfg(not(target_feature = "neon"))]
            Self::Portable(simd) => Family::Portable(simd),
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(simd) => Family::Avx2(simd),
            #[cfg(target_arch = "x86_64")]
            Self::AvxVnni(simd) => Family::Avx2(simd.plain()),
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(simd) => Family::Avx512(simd),
            #[cfg(target_arch = "x86_64")]
            Self::Avx512Vnni(simd) => Family::Avx512(simd.plain()),
            #[cfg(target_feature = "neon")]
            Self::Neon(simd) => Family::Neon(simd),
            #[cfg(target_arch = "aarch64")]
            Self::Dotprod(_) | Self::I8mm(_) => Family::Neon(simd::Neon::PLAIN),
        }
    }

    /// Whether it multiplies [`Format::I8mm`](super::Format).
    pub fn has_i8mm(self) -> bool {
        match self {
            #[cfg(target_arch = "aarch64")]
            Self::I8mm(_) => true,
            _ => false,
        }
    }

    /// Whether it multiplies two 512-bit vectors at once, as most cores with those do.
    pub fn has_two_wide_multipliers(self) -> bool {
        match self.family() {
            #[cfg(target_arch = "x86_64")]
            Family::Avx512(_) => amd_family() != Some(ZEN_3_AND_4),
            _ => false,
        }
    }

    /// Whether one core writes to memory faster past the caches. On Intel's servers it is slower.
    pub fn has_fast_streaming_stores() -> bool {
        #[cfg(target_arch = "x86_64")]
        return amd_family().is_some_and(|family| family >= ZEN_3_AND_4);
        #[cfg(not(target_arch = "x86_64"))]
        false
    }

    /// The set for work that is only this many lanes wide, where wider vectors would idle.
    #[cfg_attr(not(target_arch = "x86_64"), allow(unused_variables))]
    pub fn for_width(self, lanes: usize) -> Self {
        match self.family() {
            #[cfg(target_arch = "x86_64")]
            Family::Avx512(simd) if lanes < self.lanes() => Self::Avx2(simd.narrow()),
            _ => self,
        }
    }

    /// The 32-bit lanes of one vector.
    #[inline]
    pub fn lanes(self) -> usize {
        self.traits().lanes
    }

    /// The vectors that this many lanes take. A division would show in the time of a tiny step.
    #[inline]
    pub fn vectors_for(self, count: usize) -> usize {
        let lanes = self.lanes();
        (count >> lanes.trailing_zeros()) + usize::from(count & (lanes - 1) != 0)
    }

    #[inline]
    pub fn traits(self) -> Traits {
        fn of<S: Simd>(_: S) -> Traits {
            S::TRAITS
        }
        dispatch_integers!(self, simd => of(simd))
    }

    pub fn name(self) -> &'static str {
        if self.has_i8mm() { "i8mm" } else { self.traits().name }
    }
}

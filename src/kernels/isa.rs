//! The table of kernel sets, and the only place that asks what the CPU can do.

use std::str::FromStr;

use super::simd::Portable;
#[cfg(target_arch = "x86_64")]
use super::simd::{Avx2, Avx512};
use crate::error::invalid;
use crate::{Error, Result};

/// An instruction set that this CPU has: holding one is the proof.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Isa {
    Portable(Portable),
    #[cfg(target_arch = "x86_64")]
    Avx2(Avx2),
    #[cfg(target_arch = "x86_64")]
    Avx512(Avx512),
}

/// Evaluates an expression compiled for an [`Isa`]: `with_simd!(isa, simd => scale(simd, row))`.
///
/// Only code that is inlined gets the instructions, so mark what it calls `#[inline(always)]`.
/// That holds for plain loops too, which the compiler then vectorizes for this instruction set.
macro_rules! with_simd {
    ($isa:expr, $simd:ident => $body:expr) => {
        $crate::kernels::dispatch!($isa, $simd => {
            $crate::kernels::simd::Simd::vectorize($simd, #[inline(always)] || $body)
        })
    };
}

/// Like [`with_simd`], but for generic code that calls [`Simd::vectorize`] itself, once for each of
/// its inner loops.
///
/// [`Simd::vectorize`]: super::simd::Simd::vectorize
macro_rules! dispatch {
    ($isa:expr, $simd:ident => $body:expr) => {
        match $isa {
            $crate::kernels::Isa::Portable($simd) => $body,
            #[cfg(target_arch = "x86_64")]
            $crate::kernels::Isa::Avx2($simd) => $body,
            #[cfg(target_arch = "x86_64")]
            $crate::kernels::Isa::Avx512($simd) => $body,
        }
    };
}

pub(crate) use {dispatch, with_simd};

impl Isa {
    /// Those that this CPU has, slowest first.
    pub fn available() -> impl Iterator<Item = Self> {
        let candidates = [
            Some(Self::Portable(Portable)),
            #[cfg(target_arch = "x86_64")]
            Avx2::detect().map(Self::Avx2),
            #[cfg(target_arch = "x86_64")]
            Avx512::detect().map(Self::Avx512),
        ];
        candidates.into_iter().flatten()
    }

    /// The set for work that is only this many lanes wide, where wider vectors would idle.
    #[cfg_attr(not(target_arch = "x86_64"), allow(unused_variables))]
    pub fn for_width(self, lanes: usize) -> Self {
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(_) if lanes < self.lanes() => Avx2::detect().map_or(self, Self::Avx2),
            _ => self,
        }
    }

    /// The 32-bit lanes of one vector.
    #[inline]
    pub fn lanes(self) -> usize {
        self.traits().lanes
    }

    #[inline]
    pub fn traits(self) -> super::simd::Traits {
        fn of<S: super::simd::Simd>(_: S) -> super::simd::Traits {
            S::TRAITS
        }
        dispatch!(self, simd => of(simd))
    }
}

/// Which code computes a model: the plain reference, or kernels tuned for an instruction set.
///
/// It parses from its [name](Self::name), which fails for a set that this CPU lacks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kernels(Option<Isa>);

impl Kernels {
    /// The fastest set that this CPU has.
    pub fn best() -> Self {
        Self(Isa::available().last())
    }

    /// The slow, plain code that states what each operator means. Nothing is fused.
    pub fn reference() -> Self {
        Self(None)
    }

    /// Every set that this CPU has, slowest first.
    pub fn available() -> impl Iterator<Item = Self> {
        std::iter::once(None).chain(Isa::available().map(Some)).map(Self)
    }

    /// `reference`, `portable`, `avx2` or `avx512`.
    pub fn name(self) -> &'static str {
        self.0.map_or("reference", |isa| isa.traits().name)
    }

    pub(crate) fn isa(self) -> Option<Isa> {
        self.0
    }
}

impl FromStr for Kernels {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Self::available().find(|kernels| kernels.name() == name).ok_or_else(|| {
            let names: Vec<_> = Self::available().map(Self::name).collect();
            invalid!("Kernels must be one of {} on this CPU, but are {name:?}.", names.join(", "))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_parse_back() {
        // scripts/test-avx512.sh looks for this line.
        println!("Kernel sets: {:?}", Kernels::available().map(Kernels::name).collect::<Vec<_>>());
        for kernels in Kernels::available() {
            assert_eq!(kernels.name().parse::<Kernels>().unwrap(), kernels);
        }
        let error = "sse9".parse::<Kernels>().unwrap_err().to_string();
        assert!(error.contains("reference, portable") && error.contains("sse9"), "{error}");
    }
}

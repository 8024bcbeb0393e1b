//! The CPU back end: one [table](table) of kernels, and the tuned loops behind it.
//!
//! Each algorithm is written once, over [`simd::Simd`]; an instruction set adds only primitives.
#![allow(unsafe_code, reason = "safe wrappers check lengths, then enter unchecked loops")]

// From an operation to a kernel.
mod backend;
mod layers;
mod site;
mod steps;
mod table;

// The kernels.
mod argmax;
mod attention;
mod bags;
mod conv;
mod conv_3d;
mod convert;
mod copy;
mod core_kind;
mod elementwise;
mod extremes;
mod fft;
mod gemm;
mod isa;
mod math;
mod normalize;
pub(crate) mod pixels;
mod product;
mod recurrent;
mod reduce;
mod requantize;
mod resize;
mod rotation;
mod separable;
mod simd;
mod softmax;
mod top_k;

pub use backend::Kernels;
pub(crate) use copy::copy_foreign;
pub(crate) use isa::Isa;
#[cfg(any(test, feature = "benches"))]
pub(crate) use table::kernel_names;

use crate::ops::{Axis, Bounds, Window};
use isa::{Family, dispatch, dispatch_integers, with_simd};
use product::Format;

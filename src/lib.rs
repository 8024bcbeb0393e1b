//! Ferrolite runs TensorFlow Lite (`.tflite`) models on the CPU.
//!
//! A [`Model`] holds the weights, and may be shared between threads. Each [`Interpreter`] of it
//! holds the tensors of one run at a time.
//!
//! ```
//! use ferrolite::{Interpreter, Model};
//!
//! # fn main() -> ferrolite::Result<()> {
//! # let path = "java/cli/src/main/resources/dev/ferrolite/cli/demo/digits.tflite";
//! let model = Model::open(path)?;
//! let mut interpreter = Interpreter::new(&model, 2)?; // Two threads.
//!
//! let mut picture = [[0.0_f32; 28]; 28];
//! picture[4..24].iter_mut().for_each(|line| line[13..16].fill(1.0));
//!
//! // Each call names a subgraph, of which 0 is the main one, and then an input or output.
//! interpreter.set_input(0, 0, picture.as_flattened())?;
//! interpreter.invoke(0)?;
//! let scores: &[f32] = interpreter.output(0, 0)?.data()?;
//! assert!(scores[1] > 0.5, "It reads a one.");
//!
//! // A wrong type or length is an error, after which the interpreter still works.
//! assert!(interpreter.set_input(0, 0, &[0_i32; 28 * 28]).is_err());
//! assert!(interpreter.set_input(0, 0, &[0.0_f32; 28]).is_err());
//! interpreter.invoke(0)?;
//! # Ok(())
//! # }
//! ```
//!
//! | To | Use |
//! | --- | --- |
//! | Load from memory, or choose the kernels | [`ModelBytes`], [`ModelFile::parse`], [`Model::new`] |
//! | Change an input's shape | [`Interpreter::resize_input`], then [`Interpreter::allocate`] |
//! | Run a signature | [`ModelFile::signatures`], which name subgraphs |
//! | Stop a run from another thread | [`Interpreter::cancellation`] |
//! | Time each step | [`Interpreter::set_profiling`], then [`Interpreter::profile`] |
//! | Read names, types and quantization | [`tensor::TensorView::info`] |
//! | Walk the nodes and edges | [`graph`] |
//!
//! A model is untrusted input: whatever is wrong with it is an [`Error`].
#![cfg_attr(
    all(target_arch = "arm", target_feature = "neon"),
    feature(stdarch_arm_neon_intrinsics)
)]

// Each module depends only on those listed before it.
mod error;

mod limits;

pub mod tensor;

pub mod graph;

mod parallel;

mod ops;

mod format;

mod passes;

mod cpu;

mod plan;

mod runtime;

mod jni;

#[cfg(any(test, feature = "benches"))]
mod samples;

#[cfg(any(test, fuzzing))]
#[doc(hidden)]
pub mod fuzzing;

pub use cpu::Kernels;
pub use error::{Error, NodeLabel, Result, Unsupported};
pub use format::{ModelBytes, ModelFile, Signature};
pub use limits::Limits;
pub use parallel::Cancellation;
pub use runtime::{Interpreter, Model, StepProfile};

//! Ferrolite runs TensorFlow Lite (`.tflite`) models on the CPU.
//!
//! ```no_run
//! use ferrolite::{Interpreter, Kernels, Model, ModelBytes, ModelFile};
//!
//! # fn main() -> ferrolite::Result<()> {
//! let file = ModelFile::parse(ModelBytes::map_file("model.tflite".as_ref())?)?;
//! let model = Model::new(file, Kernels::best())?;
//! let mut interpreter = Interpreter::new(&model, 2)?;
//! interpreter.input_bytes_mut(0, 0)?.fill(0);
//! interpreter.invoke(0)?;
//! println!("{:?}", interpreter.output(0, 0)?.data::<f32>()?);
//! # Ok(())
//! # }
//! ```

// Each module depends only on those listed before it.
mod error;

mod limits;

pub mod tensor;

pub mod graph;

mod kernels;

mod ops;

mod format;

mod optimize;

mod runtime;

mod jni;

#[cfg(any(test, fuzzing))]
#[doc(hidden)]
pub mod fuzzing;

pub use error::{Error, NodeLabel, Result, Unsupported};
pub use format::{ModelBytes, ModelFile, Signature};
pub use kernels::Kernels;
pub use limits::Limits;
pub use runtime::{Cancellation, Interpreter, Model, StepProfile};

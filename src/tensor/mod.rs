//! Element types, shapes, quantization parameters and the memory that holds tensors.

pub(crate) mod budget;
mod element;
pub(crate) mod fallible;
mod info;
#[cfg(any(target_os = "linux", target_os = "android"))]
pub(crate) mod mapped;
mod pages;
mod quantization;
pub(crate) mod sanitizer;
mod shape;
mod storage;
pub mod strings;
mod value;

pub(crate) use element::with_element_type;
pub use element::{Bool, Complex, Element, ElementType};
pub use info::TensorInfo;
pub(crate) use pages::pooling;
pub(crate) use quantization::Scales;
pub use quantization::{Affine, Blocks, Quantization, Runs};
pub use shape::{MAX_RANK, MAX_TENSOR_BYTES, Shape};
pub(crate) use shape::{byte_len, element_count, same_shape};
pub use storage::SharedBytes;
pub(crate) use storage::{ALIGNMENT, AlignedBytes, AlignedVec, reserve, zeroed_vec};
pub use value::{Tensor, TensorView};

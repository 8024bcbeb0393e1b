//! Matrix products against packed weights, on one thread.
//!
//! Each result is its start value plus its products in order of depth, whatever the tiling. That
//! is why results do not depend on how a product is cut into tasks. [`half_panels`] have
//! another order, which is just as fixed.

mod batched;
mod blockwise;
mod excess;
mod gemv;
mod half_panels;
#[cfg(target_arch = "aarch64")]
mod i8mm;
mod job;
mod multiply;
mod operands;
mod panels;
#[cfg(target_arch = "aarch64")]
mod pipelined;
mod signed_gemv;
mod sparse_tiles;
mod store;
mod tile;

pub(crate) use batched::BatchProduct;
pub(crate) use blockwise::{BlockMatrix, Destination};
pub(crate) use excess::{Excess, add_excess};
pub(crate) use gemv::Gemv;
pub(crate) use half_panels::HalfPanels;
pub(crate) use job::can_requantize;
pub(crate) use multiply::{cycles, multiply, multiply_requantizing};
pub(crate) use operands::{Block, Ends, Rows, Upcoming};
pub(crate) use panels::{Layout, PackedMatrices, Panels};
pub(crate) use signed_gemv::SignedGemv;
pub(crate) use sparse_tiles::may_skip_zeros;

#[cfg(test)]
mod tests;

//! Operators that multiply by weights: convolutions and matrix products.
//!
//! Each describes itself as a [`layer::Layer`]; from there on they share all their code.

mod attention;
mod batch_matmul;
mod block;
mod conv;
mod epilogue;
mod four_bit;
mod fully_connected;
mod gated;
mod joined;
mod layer;
mod numerics;
mod reference;
mod transpose_conv;
mod tuned;
mod upsampled;

pub(crate) use block::pays_to_join;
pub(crate) use epilogue::{APPENDED_CHANNELS, can_fuse};
pub(crate) use gated::pays_to_gate;
pub(crate) use upsampled::pays_before_resize;

use super::Operator;

pub(super) const OPERATORS: &[Operator] = &[
    attention::ATTENTION,
    batch_matmul::BATCH_MATMUL,
    block::DEPTHWISE_BLOCK,
    conv::CONV_2D,
    conv::DEPTHWISE_CONV_2D,
    fully_connected::FULLY_CONNECTED,
    gated::GATED_CONV_2D,
    joined::JOINED_CHANNELS,
    transpose_conv::TRANSPOSE_CONV,
    transpose_conv::CONVOLUTION_2D_TRANSPOSE_BIAS,
    upsampled::UPSAMPLED_CONV_2D,
];

#[cfg(test)]
mod property_tests;

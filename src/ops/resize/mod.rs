//! Operators that change the height and width of NHWC images.

mod bilinear;
mod grid;
mod nearest;

pub(super) use bilinear::float_resampling;

use super::Operator;

pub(super) const OPERATORS: &[Operator] =
    &[bilinear::RESIZE_BILINEAR, nearest::RESIZE_NEAREST_NEIGHBOR];

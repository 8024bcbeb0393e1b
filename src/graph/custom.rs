//! Operators that an application supplies.

use std::fmt::Debug;
use std::sync::Arc;

use super::{Node, OpDef};
use crate::Result;
use crate::tensor::{Shape, TensorInfo, TensorView};

/// Computes the custom nodes that have its OpDef's name. Interpreters that share it may call it at
/// the same time.
pub trait CustomOperator: Debug + Send + Sync {
    /// The signature that each of its nodes is checked against. It must be stateful if the nodes
    /// are not to be folded or removed.
    fn def(&self) -> Arc<OpDef>;

    /// The shape of each output, or `None` if that depends on contents that are not given. It is
    /// then asked again in each run, with the contents of every input.
    fn output_shapes(&self, node: &Node, inputs: &[Option<Preview>]) -> Result<Option<Vec<Shape>>>;

    /// Writes every element of the outputs. An omitted input is `None`.
    fn run(&self, node: &Node, inputs: &[Option<TensorView>], outputs: &mut [Blank]) -> Result<()>;
}

/// An input of a node that has not run yet.
#[derive(Clone, Copy, Debug)]
pub struct Preview<'a> {
    /// What the model declares.
    pub info: &'a TensorInfo,
    /// Its current shape.
    pub shape: &'a [usize],
    /// Its contents, if they are known already.
    pub bytes: Option<&'a [u8]>,
}

/// An output that is to be filled.
#[derive(Debug)]
pub struct Blank<'a> {
    /// What the model declares.
    pub info: &'a TensorInfo,
    /// The shape that the operator gave it.
    pub shape: &'a [usize],
    /// Its memory, with old contents.
    pub bytes: &'a mut [u8],
}

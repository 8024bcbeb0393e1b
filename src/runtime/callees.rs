//! Finds, while a subgraph is planned, what the subgraphs that it calls will return.

use std::cell::{Cell, RefCell};

use super::Model;
use super::plan;
use crate::error::{ensure, invalid};
use crate::tensor::Shape;
use crate::{Error, Result};

/// Nested calls multiply, so one plan looks at no more tensors of callees than this. Calls beyond
/// that get their shapes when they run.
const TENSOR_ALLOWANCE: usize = 1 << 20;

/// The rest of the model, as one plan sees it.
pub(super) struct Callees<'a> {
    pub model: &'a Model,
    /// The subgraphs that are being planned, outermost first.
    callers: RefCell<Vec<usize>>,
    allowance: Cell<usize>,
}

impl<'a> Callees<'a> {
    pub fn of(model: &'a Model, caller: usize) -> Self {
        Self { model, callers: RefCell::new(vec![caller]), allowance: Cell::new(TENSOR_ALLOWANCE) }
    }

    /// The shapes of a subgraph's outputs, unless they depend on values.
    pub fn result_shapes(&self, index: usize, arguments: &[Shape]) -> Result<Option<Vec<Shape>>> {
        let programs = self.model.programs();
        let program = programs.get(index).filter(|_| !self.callers.borrow().contains(&index));
        let program = program.ok_or_else(|| cannot_call(index, programs.len()))?;
        program.limits.check_call_depth(self.callers.borrow().len() + 1)?;
        check_argument_count(index, program.graph.inputs().len(), arguments.len())?;
        let cost = program.graph.tensors().len() + program.graph.nodes().len() + 1;
        let Some(left) = self.allowance.get().checked_sub(cost) else { return Ok(None) };
        self.allowance.set(left);

        self.callers.borrow_mut().push(index);
        let shapes = plan::output_shapes(program, self, arguments);
        self.callers.borrow_mut().pop();
        shapes
    }
}

/// The error for a subgraph that does not exist, or that is among its own callers.
pub(super) fn cannot_call(index: usize, count: usize) -> Error {
    if index < count {
        invalid!("Subgraph {index} calls itself, which is not supported.")
    } else {
        invalid!("There is no subgraph {index}: the model has {count}.")
    }
}

pub(super) fn check_argument_count(index: usize, expected: usize, actual: usize) -> Result<()> {
    ensure!(expected == actual, "Subgraph {index} takes {expected} inputs, but got {actual}.");
    Ok(())
}

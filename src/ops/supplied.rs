//! Prepares a node whose operator the application supplied.

use std::sync::Arc;

use super::{Operand, Prepare, Step, TensorMut};
use crate::Result;
use crate::error::{ensure, invalid};
use crate::graph::{Blank, CustomOperator, Preview};
use crate::tensor::{Shape, TensorView};

pub(super) fn prepare(node: &Prepare, operator: &Arc<dyn CustomOperator>) -> Result<Step> {
    for port in 0..node.node.outputs.len() {
        let output = node.output(port)?;
        ensure!(
            output.element_type.bits().is_some(),
            "{output} has type {}, but a custom operator's outputs must have a fixed size.",
            output.element_type
        );
    }
    let shapes = output_shapes(node, &**operator)?;
    let (expected, actual) = (node.node.outputs.len(), shapes.len());
    ensure!(expected == actual, "The shape rule gave {actual} shapes for {expected} outputs.");

    let (operator, node) = (Arc::clone(operator), node.node.clone());
    let step = Step::with_outputs(shapes, move |run| {
        let inputs: Vec<_> = (0..run.inputs.len()).map(|port| run.optional_view(port)).collect();
        let blank = |TensorMut { info, shape, bytes }| Blank { info, shape, bytes };
        let outputs = (0..expected).map(|port| run.output_view(port).map(blank));
        operator.run(&node, &inputs, &mut outputs.collect::<Result<Vec<_>>>()?)
    });
    Ok(step.named("custom"))
}

fn output_shapes(node: &Prepare, operator: &dyn CustomOperator) -> Result<Vec<Shape>> {
    let preview = |Operand { info, shape, bytes }| Preview { info, shape, bytes };
    let mut inputs: Vec<_> =
        (0..node.node.inputs.len()).map(|port| node.optional_input(port).map(preview)).collect();
    if let Some(shapes) = operator.output_shapes(node.node, &inputs)? {
        return Ok(shapes);
    }
    for (port, input) in inputs.iter_mut().enumerate() {
        if let Some(input) = input {
            let TensorView { bytes, .. } = node.value(port)?;
            input.bytes = Some(bytes);
        }
    }
    let shapes = operator.output_shapes(node.node, &inputs)?;
    shapes.ok_or_else(|| invalid!("The shape rule gave no shapes."))
}

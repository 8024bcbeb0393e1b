//! Elementwise nodes that run on each piece of a layer's output while it is still in cache.
//!
//! They use the kernels that they would use on their own, so fusing changes no result.

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use smallvec::SmallVec;

use crate::Result;
use crate::error::invalid;
use crate::graph::{Node, NodeKind, TensorId};
use crate::kernels::elementwise::{Binary, ByteBinary, Source, Table, Unary};
use crate::kernels::{Bounds, Isa};
use crate::ops::binary::{byte_binary_of, float_binary_of};
use crate::ops::unary::{table_of, unary_of};
use crate::ops::{FusedActivation, Prepare, Run};
use crate::tensor::{ElementType, TensorInfo};

enum Function {
    Floats(Unary),
    Bytes(Box<Table>),
    FloatPairs(Binary, Bounds),
    BytePairs(ByteBinary),
}

/// How a binary node's other operand lines up with the layer's output.
#[derive(Clone, Copy)]
enum Alignment {
    Elements,
    Scalar,
    Channels,
}

#[derive(Clone, Copy)]
struct OtherOperand {
    port: usize,
    is_left: bool,
    alignment: Alignment,
}

pub(super) struct Epilogue {
    /// The clamp that the layer itself applies to floats.
    pub bounds: Bounds,
    stages: Vec<(Function, Option<OtherOperand>)>,
    channels: usize,
}

/// Whether a node that reads a layer's `result` can be its epilogue, going by declared shapes.
pub(crate) fn can_fuse(node: &Node, result: TensorId, tensors: &[TensorInfo]) -> bool {
    let lines_up =
        |&operand: &TensorId| alignment(&tensors[operand].shape, &tensors[result].shape).is_some();
    function_of(node, |tensor| &tensors[tensor]).is_some()
        && node.inputs.iter().flatten().all(lines_up)
}

fn function_of<'a>(node: &Node, info: impl Fn(TensorId) -> &'a TensorInfo) -> Option<Function> {
    if node.kind == NodeKind::Custom {
        return None;
    }
    let (first, output) = (info(node.input(0)?), info(*node.outputs.first()?));
    let is_float = [first, output].iter().all(|tensor| tensor.element_type == ElementType::Float32);
    match (node.inputs.len(), is_float) {
        (1, true) => unary_of(node).map(Function::Floats),
        (1, false) => table_of(node, first, output).map(|table| Function::Bytes(Box::new(table))),
        (2, true) => float_binary_of(node)
            .map(|(function, bounds)| Function::FloatPairs(function, bounds.into())),
        (2, false) => {
            byte_binary_of(node, [first, info(node.input(1)?), output]).map(Function::BytePairs)
        }
        _ => None,
    }
}

/// The tensor that the layer itself computes: the only one that its epilogue reads and it does not.
pub(super) fn layer_output<'a>(node: &Prepare<'a>) -> Result<&'a TensorInfo> {
    let operands = node.node.epilogue.first().into_iter().flat_map(|first| &first.inputs);
    match operands.copied().find(|operand| !node.node.inputs.contains(operand)).flatten() {
        Some(tensor) => Ok(node.tensor(tensor).info),
        None => node.output(0),
    }
}

impl Epilogue {
    /// Just the layer's own activation.
    pub fn only(activation: FusedActivation) -> Result<Self> {
        Ok(Self { bounds: activation.bounds()?.into(), stages: Vec::new(), channels: 1 })
    }

    /// Fails if an operand would have to be broadcast in a way that epilogues do not support.
    pub fn new(node: &Prepare, shape: &[usize], activation: FusedActivation) -> Result<Self> {
        let mut epilogue = Self::only(activation)?;
        epilogue.channels = shape.last().copied().unwrap_or(1);
        for fused in &node.node.epilogue {
            let unfit = || invalid!("{} cannot be fused for shape {shape:?}.", fused.label());
            let function =
                function_of(fused, |tensor| node.tensor(tensor).info).ok_or_else(unfit)?;
            let mut other = None;
            for (side, operand) in fused.inputs.iter().enumerate() {
                if let Some(port) = node.node.inputs.iter().position(|input| input == operand) {
                    let alignment = alignment(node.input(port)?.shape, shape).ok_or_else(unfit)?;
                    other = Some(OtherOperand { port, is_left: side == 0, alignment });
                }
            }
            epilogue.push(function, other);
        }
        Ok(epilogue)
    }

    /// Adds a stage, unless it is a clamp that the one before it can apply for free.
    fn push(&mut self, function: Function, other: Option<OtherOperand>) {
        let bounds = match self.stages.last_mut() {
            None => Some(&mut self.bounds),
            Some((Function::FloatPairs(_, bounds), _)) => Some(bounds),
            Some(_) => None,
        };
        match (bounds, &function) {
            (Some(bounds), &Function::Floats(Unary::Clamp(low, high))) => {
                *bounds = (bounds.low.clamp(low, high), bounds.high.clamp(low, high)).into();
            }
            _ => self.stages.push((function, other)),
        }
    }

    pub fn has_operands(&self) -> bool {
        self.stages.iter().any(|stage| stage.1.is_some())
    }

    /// It is ready to apply if it has no other operands.
    pub fn unbound(&self) -> BoundEpilogue<'_> {
        BoundEpilogue { epilogue: self, operands: SmallVec::new() }
    }
}

fn alignment(operand: &[usize], output: &[usize]) -> Option<Alignment> {
    let count = |shape: &[usize]| shape.iter().product::<usize>();
    if operand.len() > output.len() {
        None
    } else if output.ends_with(operand) && count(operand) == count(output) {
        Some(Alignment::Elements)
    } else if count(operand) == 1 {
        Some(Alignment::Scalar)
    } else {
        let is_channels =
            operand.last() == output.last() && operand.last() == Some(&count(operand));
        is_channels.then_some(Alignment::Channels)
    }
}

pub(super) struct BoundEpilogue<'a> {
    epilogue: &'a Epilogue,
    /// The other operand of each binary stage.
    operands: SmallVec<[&'a [u8]; 8]>,
}

impl<'a> BoundEpilogue<'a> {
    /// Looks up the other operands of this run, in which the layer's inputs start at `first_port`.
    pub fn bind<'data: 'a>(&mut self, run: &Run<'_, 'data>, first_port: usize) -> Result<()> {
        for other in self.epilogue.stages.iter().filter_map(|stage| stage.1) {
            self.operands.push(run.input_view(first_port + other.port)?.bytes);
        }
        Ok(())
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.epilogue.stages.is_empty()
    }

    /// Updates whole pixels, or a part of one, that start at element `first` of the output.
    pub fn apply(&self, isa: Isa, first: usize, results: &mut [u8]) {
        let mut operands = self.operands.iter();
        for (function, other) in &self.epilogue.stages {
            let other = other.and_then(|other| Some((other, *operands.next()?)));
            match (function, other) {
                (Function::Floats(unary), _) => unary.apply_in_place(isa, cast_slice_mut(results)),
                (Function::Bytes(table), _) => table.apply_in_place(isa, results),
                (Function::FloatPairs(binary, bounds), Some(other)) => {
                    let results = cast_slice_mut(results);
                    let sources = self.sources(other, first, results.len());
                    binary.apply(isa, sources, results, (bounds.low, bounds.high));
                }
                (Function::BytePairs(binary), Some(other)) => {
                    binary.apply(isa, self.sources(other, first, results.len()), results);
                }
                _ => unreachable!("a binary stage has another operand"),
            }
        }
    }

    fn sources<'b, T: Pod>(
        &self,
        (other, bytes): (OtherOperand, &'b [u8]),
        first: usize,
        len: usize,
    ) -> [Source<'b, T>; 2] {
        let (values, channels) = (cast_slice::<u8, T>(bytes), self.epilogue.channels);
        let source = match other.alignment {
            Alignment::Elements => Source::Elements(&values[first..][..len]),
            Alignment::Scalar => Source::Scalar(values[0]),
            Alignment::Channels if len > channels => Source::Row(values),
            Alignment::Channels => Source::Elements(&values[first % channels..][..len]),
        };
        if other.is_left { [source, Source::InPlace] } else { [Source::InPlace, source] }
    }
}

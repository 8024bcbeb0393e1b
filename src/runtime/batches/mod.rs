//! Takes a batch through its first layers in groups of images, often of one.
//!
//! Those layers have the largest tensors. A group's stay in the caches, where a whole batch's would
//! not. Later layers take the batch together, and so fetch their larger weights only once.
//!
//! A tensor with a batch of one, such as the style for all images, is *shared*. Each group reads
//! all of it, and computes it again if it is not an input.

mod cut;

use std::collections::BTreeSet;
use std::mem::swap;
use std::ops::Range;

use smallvec::SmallVec;

use self::cut::{Costs, Cut, Traffic};
use super::arena::Arrangement;
use super::callees::Callees;
use super::execute::run_tasks;
use super::memory::{Foresight, Memory, Place};
use super::model::Program;
use super::plan::{Planner, Schedule, Task};
use super::session::Session;
use crate::Result;
use crate::error::invalid;
use crate::graph::{Graph, Node, NodeId, TensorId};
use crate::kernels::ForeignBytes;
use crate::ops::Action;
use crate::tensor::ElementType::{Float32, Int8, Int16, UInt8};
use crate::tensor::{Shape, byte_len, sanitizer};

/// Tests and the fuzzer cannot afford tensors that overflow a cache.
const COSTS: Costs =
    if cfg!(test) || sanitizer::IS_ON { Costs { cache: 256, step: 0 } } else { Costs::TYPICAL };

/// These treat images alike and apart, given that their operands' shapes follow the batch.
/// So do the elementwise nodes of an epilogue.
const SEPARABLE: [&str; 32] = [
    "ADD",
    "AVERAGE_POOL_2D",
    "CONCATENATION",
    "CONV_2D",
    "Convolution2DTransposeBias",
    "DEPTH_TO_SPACE",
    "DEPTHWISE_BLOCK",
    "DEPTHWISE_CONV_2D",
    "DEQUANTIZE",
    "DIV",
    "GATED_CONV_2D",
    "HARD_SWISH",
    "INSTANCE_NORM",
    "JOINED_CHANNELS",
    "LEAKY_RELU",
    "LOGISTIC",
    "MAX_POOL_2D",
    "MEAN",
    "MIRROR_PAD",
    "MUL",
    "PAD",
    "PRELU",
    "QUANTIZE",
    "RELU",
    "RELU6",
    "RESIZE_BILINEAR",
    "RESIZE_NEAREST_NEIGHBOR",
    "SPACE_TO_DEPTH",
    "SUB",
    "SWISH",
    "TANH",
    "UPSAMPLED_CONV_2D",
];

/// The contents of an input, which are copied in as each group needs them. They are then in the
/// cache, where most of a whole batch would not be.
pub(crate) struct LateInput<'a> {
    pub tensor: TensorId,
    pub contents: ForeignBytes<'a>,
}

/// Nodes that run before all others of a subgraph, planned for one group of images.
pub(super) struct Opening {
    pub tasks: Vec<Task>,
    /// It borrows the whole batch's arena for a run, so that results are written in their places.
    memory: Memory,
    /// How much of that arena's start the other tensors take.
    pub arena_bytes: usize,
    pub groups: usize,
    /// In ascending order.
    pub nodes: Vec<NodeId>,
    /// The subgraph's inputs that it reads.
    inputs: Vec<TensorId>,
    /// What it computes for later nodes and for the caller, in ascending order.
    pub results: Vec<TensorId>,
}

impl Opening {
    /// Returns one if it pays. `whole` has the shapes of a plan for the whole batch.
    pub fn find(
        program: &Program,
        callees: &Callees<'_>,
        whole: &Memory,
        arrangement: Arrangement,
    ) -> Option<Self> {
        program.kernels.isa()?;
        let graph = &program.graph;
        let mut operands = graph.operators().iter().flat_map(|node| varying(graph, node));
        let first = operands.find(|&id| !is_shared(&whole.shapes[id]))?;
        let images = *whole.shapes[first].first().filter(|&&images| images > 1)?;
        let mut nodes = candidates(graph, whole, images);
        let Cut { nodes: count, groups } =
            COSTS.best_cut(&traffic(graph, whole, &nodes), images)?;
        nodes.truncate(count);
        let members: Vec<_> = nodes.iter().map(|&node| &graph.operators()[node]).collect();

        let made: BTreeSet<_> = members.iter().flat_map(|node| node.outputs.clone()).collect();
        let used: BTreeSet<_> = members.iter().flat_map(|node| varying(graph, node)).collect();
        let inputs: Vec<_> = used.difference(&made).copied().collect();
        let is_needed_later = |&id: &TensorId| last_need(graph, &nodes, id) == nodes.len();
        let results: Vec<_> = made.iter().copied().filter(is_needed_later).collect();

        let group_shape = |id: TensorId| -> Shape {
            let batch = if is_shared(&whole.shapes[id]) { 1 } else { images / groups };
            [&[batch], &whole.shapes[id][1..]].concat()
        };
        let mut planner = Planner::new(program, callees).leaving_unplaced(&results);
        for (position, &input) in inputs.iter().enumerate() {
            planner.place_lent(input, group_shape(input), position);
        }
        // The plan for the whole batch reports whatever is wrong.
        members.iter().try_for_each(|node| planner.add(node)).ok()?;
        let (memory, tasks, arena_bytes) = planner.lay_out(arrangement, 0);
        let has_images_apart = made.iter().all(|&id| memory.shapes[id] == group_shape(id));
        let are_computed = results.iter().all(|&id| memory.foresight[id] == Foresight::Shape);
        let is_sound = has_images_apart && are_computed && tasks.iter().all(fills_outputs);
        is_sound.then_some(Self { tasks, memory, arena_bytes, groups, nodes, inputs, results })
    }

    /// Whether each group reads a part of this input.
    pub fn cuts_input(&self, whole: &Memory, input: TensorId) -> bool {
        self.inputs.contains(&input) && !is_shared(&whole.shapes[input])
    }

    /// Computes the results in `whole` from the inputs there. It must [cut](Self::cuts_input) each
    /// of the `late` ones.
    pub fn run(
        &mut self,
        program: &Program,
        whole: &mut Memory,
        late: &[LateInput],
        session: &mut Session,
    ) -> Result<()> {
        swap(&mut self.memory.arena, &mut whole.arena);
        let outcome = (0..self.groups)
            .try_for_each(|group| self.run_group(group, program, whole, late, session));
        swap(&mut self.memory.arena, &mut whole.arena);
        outcome
    }

    fn run_group(
        &mut self,
        group: usize,
        program: &Program,
        Memory { shapes, places, buffers, .. }: &mut Memory,
        late: &[LateInput],
        session: &mut Session,
    ) -> Result<()> {
        let part = |tensor: TensorId, all: Range<usize>| match all.len() / self.groups {
            _ if is_shared(&shapes[tensor]) => all,
            len => all.start + group * len..all.start + (group + 1) * len,
        };
        for &LateInput { tensor, ref contents } in late {
            let (part, threads) = (part(tensor, 0..contents.len()), &mut session.workspace.threads);
            contents.copy_part(part.start, &mut buffers[tensor][part], threads)?;
        }
        for &result in &self.results {
            let Place::Arena(batch) = &places[result] else {
                return Err(invalid!("{} has no place.", program.graph.tensors()[result]));
            };
            self.memory.places[result] = Place::Arena(part(result, batch.clone()));
        }
        let lend = |&input: &TensorId| &buffers[input][part(input, 0..buffers[input].len())];
        let lent: SmallVec<[_; 8]> = self.inputs.iter().map(lend).collect();
        run_tasks(program, &mut self.tasks, &mut self.memory, &lent, session)
    }
}

fn is_shared(shape: &[usize]) -> bool {
    shape.first() == Some(&1)
}

fn fills_outputs(task: &Task) -> bool {
    matches!(&task.schedule, Schedule::Ready(step) if matches!(step.action, Action::Fill(_)))
}

/// The separable nodes that wait for no others. Those in between, such as the reshapes of a
/// detector's first heads, can run later.
fn candidates(graph: &Graph, whole: &Memory, images: usize) -> Vec<NodeId> {
    let (mut list, operators) = (Vec::new(), graph.operators());
    for (id, node) in operators.iter().enumerate() {
        let mut producers = node.inputs.iter().flatten().filter_map(|&input| graph.producer(input));
        let is_ready = producers
            .all(|port| port.node >= operators.len() || list.binary_search(&port.node).is_ok());
        let keeps_order = list.len() == id || !graph.has_control_fanin_or_fanout(id);
        if is_ready && keeps_order && is_separable(graph, node, whole, images) {
            list.push(id);
        }
    }
    list
}

/// What each of the nodes moves, for the whole batch.
fn traffic(graph: &Graph, whole: &Memory, nodes: &[NodeId]) -> Vec<Traffic> {
    let bytes = |id: TensorId| {
        byte_len(graph.tensors()[id].element_type, &whole.shapes[id]).unwrap_or(0) as u64
    };
    let (mut alive, mut ending) = (0, vec![0; nodes.len() + 1]);
    let mut list = Vec::new();
    for (index, node) in nodes.iter().map(|&node| &graph.operators()[node]).enumerate() {
        for &output in &node.outputs {
            alive += bytes(output);
            ending[last_need(graph, nodes, output).max(index)] += bytes(output);
        }
        alive -= ending[index];
        let constants = node.inputs.iter().flatten().flat_map(|&id| &graph.tensors()[id].data);
        list.push(Traffic {
            operands: varying(graph, node).map(bytes).sum(),
            weights: constants.map(|data| data.len() as u64).sum(),
            alive,
        });
    }
    list
}

/// The position of the last of `nodes` that reads a tensor. Other nodes and the caller read after
/// all of them.
fn last_need(graph: &Graph, nodes: &[NodeId], tensor: TensorId) -> usize {
    if graph.is_graph_output(tensor) {
        return nodes.len();
    }
    let position = |node: NodeId| nodes.binary_search(&node).unwrap_or(nodes.len());
    graph.consumers(tensor).iter().map(|port| position(port.node)).max().unwrap_or(0)
}

/// One rank for all operands keeps a broadcast from laying one's batch along another's width.
fn is_separable(graph: &Graph, node: &Node, whole: &Memory, images: usize) -> bool {
    let holds_images = |id: TensorId| {
        let info = &graph.tensors()[id];
        matches!(whole.shapes[id][..], [batch, _, _, _] if batch == images || batch == 1)
            && whole.foresight[id] == Foresight::Shape
            && matches!(info.element_type, Float32 | Int8 | UInt8 | Int16)
            && !info.is_variable
            && info.quantization.parameters().len() <= 1
    };
    let merges_images = node.outputs.iter().any(|&id| is_shared(&whole.shapes[id]))
        && !varying(graph, node).all(|id| is_shared(&whole.shapes[id]));
    node.supplied.is_none()
        && !merges_images
        && SEPARABLE.contains(&node.op_type())
        && varying(graph, node).all(holds_images)
}

/// A node's operands that are not constants.
fn varying<'a>(graph: &'a Graph, node: &'a Node) -> impl Iterator<Item = TensorId> + 'a {
    let operands = node.inputs.iter().flatten().chain(&node.outputs).copied();
    operands.filter(|&id| graph.tensors()[id].data.is_none())
}

#[cfg(test)]
mod tests;

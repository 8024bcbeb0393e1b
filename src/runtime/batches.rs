//! Takes a batch through its first layers one image at a time.
//!
//! Those layers have the largest tensors. One image's stay in the caches, where a whole batch's
//! would not. Later layers take the batch together, and so fetch their larger weights only once.

use std::collections::BTreeSet;

use super::arena::Arrangement;
use super::callees::Callees;
use super::execute::run_tasks;
use super::memory::{Foresight, Memory, Place};
use super::model::Program;
use super::plan::{Plan, Planner, Schedule};
use super::session::Session;
use crate::Result;
use crate::error::invalid;
use crate::graph::{Graph, Node, NodeKind, TensorId};
use crate::tensor::ElementType::{Float32, Int8, Int16, UInt8};
use crate::tensor::{Shape, Tensor, byte_len, sanitizer};

/// Tests and the fuzzer cannot afford tensors that overflow a cache.
const IS_EAGER: bool = cfg!(test) || sanitizer::IS_ON;

/// The opening ends with the last node that has this many bytes in one image of an operand.
const LARGE_IMAGE: usize = if IS_EAGER { 16 } else { 256 << 10 };

/// A batch whose tensors all have fewer bytes than this stays in the caches as it is.
const LARGE_BATCH: usize = if IS_EAGER { 32 } else { 4 << 20 };

/// The opening must compute this many bytes for each that is copied into or out of it.
const COPY_RATIO: usize = if IS_EAGER { 1 } else { 3 };

/// These treat images alike and apart, given that their operands' shapes follow the batch.
/// So do the elementwise nodes of an epilogue.
const SEPARABLE: [&str; 24] = [
    "ADD",
    "AVERAGE_POOL_2D",
    "CONCATENATION",
    "CONV_2D",
    "DEPTHWISE_BLOCK",
    "DEPTHWISE_CONV_2D",
    "DEQUANTIZE",
    "DIV",
    "HARD_SWISH",
    "LEAKY_RELU",
    "LOGISTIC",
    "MAX_POOL_2D",
    "MEAN",
    "MUL",
    "PAD",
    "PRELU",
    "QUANTIZE",
    "RELU",
    "RELU6",
    "RESIZE_BILINEAR",
    "RESIZE_NEAREST_NEIGHBOR",
    "SUB",
    "SWISH",
    "TANH",
];

/// The first nodes of a subgraph, planned for one image.
pub(super) struct Opening {
    pub plan: Plan,
    pub images: usize,
    pub nodes: usize,
    /// The subgraph's inputs that it reads.
    inputs: Vec<TensorId>,
    /// What it computes for later nodes and for the caller.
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
        let bytes = |&id: &TensorId| {
            byte_len(graph.tensors()[id].element_type, &whole.shapes[id]).unwrap_or(0)
        };
        let first = varying(graph, graph.operators().first()?).next()?;
        let images = *whole.shapes[first].first().filter(|&&images| images > 1)?;
        let is_separable = |node: &&Node| is_separable(graph, node, whole, images);
        let separable = graph.operators().iter().take_while(is_separable).count();
        let is_large = |node| varying(graph, node).any(|id| bytes(&id) / images >= LARGE_IMAGE);
        let last = graph.operators()[..separable].iter().rposition(is_large)?;
        let nodes = &graph.operators()[..=last];

        let made: BTreeSet<_> = nodes.iter().flat_map(|node| node.outputs.clone()).collect();
        let used: BTreeSet<_> = nodes.iter().flat_map(|node| varying(graph, node)).collect();
        let inputs: Vec<_> = used.difference(&made).copied().collect();
        let is_needed_later = |&id: &TensorId| {
            graph.is_graph_output(id) || graph.consumers(id).iter().any(|port| port.node > last)
        };
        let results: Vec<_> = made.iter().copied().filter(is_needed_later).collect();

        let computed = made.iter().map(bytes).fold(0, usize::saturating_add);
        let copied = inputs.iter().chain(&results).map(bytes).fold(0, usize::saturating_add);
        if made.iter().map(bytes).max()? < LARGE_BATCH || computed / COPY_RATIO < copied {
            return None;
        }
        // The plan for the whole batch reports whatever is wrong.
        let plan = plan_one_image(program, callees, whole, nodes, &inputs, &results, arrangement)
            .ok()??;
        let follows_batch = |&id: &TensorId| plan.memory.shapes[id] == one_image(&whole.shapes[id]);
        let has_images_apart = made.iter().all(follows_batch);
        has_images_apart.then_some(Self { plan, images, nodes: nodes.len(), inputs, results })
    }

    /// Computes the results in `whole` from the inputs there.
    pub fn run(
        &mut self,
        program: &Program,
        whole: &mut Memory,
        session: &mut Session,
    ) -> Result<()> {
        let Plan { memory, tasks, .. } = &mut self.plan;
        for image in 0..self.images {
            for &input in &self.inputs {
                let (batch, own) = (&whole.buffers[input], &mut memory.buffers[input]);
                let len = own.len();
                own.copy_from_slice(&batch[image * len..][..len]);
            }
            run_tasks(program, tasks, memory, session)?;
            for &result in &self.results {
                let (Place::Arena(own), Place::Arena(batch)) =
                    (&memory.places[result], &whole.places[result])
                else {
                    return Err(invalid!("{} has no place.", program.graph.tensors()[result]));
                };
                let slot = &mut whole.arena[batch.clone()][image * own.len()..][..own.len()];
                slot.copy_from_slice(&memory.arena[own.clone()]);
            }
        }
        Ok(())
    }
}

/// Returns nothing unless every step is ready before a run, and the results are in the arena.
fn plan_one_image(
    program: &Program,
    callees: &Callees<'_>,
    whole: &Memory,
    nodes: &[Node],
    inputs: &[TensorId],
    results: &[TensorId],
    arrangement: Arrangement,
) -> Result<Option<Plan>> {
    let mut planner = Planner::new(program, callees);
    for &input in inputs {
        planner.place_own(input, one_image(&whole.shapes[input]));
    }
    nodes.iter().try_for_each(|node| planner.add(node))?;
    if !results.iter().all(|&result| planner.is_in_arena(result)) {
        return Ok(None);
    }
    let mut plan = planner.finish(results, arrangement)?;
    for &input in inputs {
        let element_type = program.graph.tensors()[input].element_type;
        plan.memory.store(input, Tensor::zeros(element_type, &plan.memory.shapes[input])?);
    }
    let is_ready = plan.tasks.iter().all(|task| matches!(task.schedule, Schedule::Ready(_)));
    Ok(is_ready.then_some(plan))
}

/// One rank for all operands keeps a broadcast from laying one's batch along another's width.
fn is_separable(graph: &Graph, node: &Node, whole: &Memory, images: usize) -> bool {
    let holds_images = |id: TensorId| {
        let info = &graph.tensors()[id];
        matches!(whole.shapes[id][..], [batch, _, _, _] if batch == images)
            && whole.foresight[id] == Foresight::Shape
            && matches!(info.element_type, Float32 | Int8 | UInt8 | Int16)
            && !info.is_variable
            && info.quantization.parameters().len() <= 1
    };
    node.kind != NodeKind::Custom
        && SEPARABLE.contains(&node.op_type())
        && varying(graph, node).all(holds_images)
}

/// A node's operands that are not constants.
fn varying<'a>(graph: &'a Graph, node: &'a Node) -> impl Iterator<Item = TensorId> + 'a {
    let operands = node.inputs.iter().flatten().chain(&node.outputs).copied();
    operands.filter(|&id| graph.tensors()[id].data.is_none())
}

fn one_image(shape: &[usize]) -> Shape {
    [&[1], &shape[1..]].concat()
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use crate::Kernels;
    use crate::graph::TensorId;
    use crate::ops::testing::{TestGraph, random_floats, random_integers, result, tensor};
    use crate::tensor::ElementType::{Float32, Int8};

    /// Every axis has the same length, so that no mix-up of them is refused.
    const BATCH: [usize; 4] = [3; 4];

    fn op(graph: &mut TestGraph, name: &str, inputs: &[TensorId]) -> TensorId {
        let options = [("stride_h", 1.into()), ("stride_w", 1.into()), ("keep_dims", true.into())];
        graph.op(name, inputs, &options, result(Float32).shaped(&BATCH))
    }

    /// An input, and what each of three convolutions in a row makes of it.
    fn layers(rng: &mut Rng) -> (TestGraph, Vec<TensorId>) {
        let mut graph = TestGraph::default();
        let mut values = vec![graph.add(random_floats(rng, &BATCH))];
        for layer in 0..3 {
            let weights = graph.add(random_floats(rng, &[3, 1, 1, 3]).constant());
            values.push(op(&mut graph, "CONV_2D", &[values[layer], weights]));
        }
        (graph, values)
    }

    /// Checks the results against the reference, which takes the batch whole, and returns how many
    /// steps take one image at a time.
    #[track_caller]
    fn opening_steps(graph: TestGraph, outputs: &[TensorId]) -> usize {
        let graph = graph.outputs(outputs);
        graph.run().unwrap();
        let mut interpreter = graph.interpreter(&[], Kernels::best(), 1).unwrap();
        graph.run_on(&mut interpreter).unwrap();
        interpreter.opening_step_count()
    }

    #[test]
    fn later_nodes_and_the_caller_get_whole_batches() {
        let (mut graph, values) = layers(&mut Rng::with_seed(1));
        assert_eq!(opening_steps(graph.clone(), &[values[3], values[1]]), 3);
        let later = op(&mut graph, "NEG", &[values[3]]);
        let sum = op(&mut graph, "MAXIMUM", &[later, values[2]]);
        assert_eq!(opening_steps(graph, &[sum, values[0], values[3]]), 3);
    }

    #[test]
    fn dynamic_ranges_belong_to_single_images() {
        let rng = &mut Rng::with_seed(4);
        for (name, shape, axis) in
            [("CONV_2D", [3, 1, 1, 3], 0), ("DEPTHWISE_CONV_2D", [1, 1, 1, 3], 3)]
        {
            let mut graph = TestGraph::default();
            let rising: Vec<_> = (0..81_u8).map(|index| f32::from(index).powi(2)).collect();
            let input = graph.add(tensor(&BATCH, &rising));
            let weights = random_integers(rng, Int8, &shape).per_channel(axis, &[0.1, 0.2, 0.3]);
            let weights = graph.add(weights.constant());
            let convolved = op(&mut graph, name, &[input, weights]);
            let squared = op(&mut graph, "MUL", &[convolved, convolved]);
            let sum = op(&mut graph, "ADD", &[squared, convolved]);
            assert!(opening_steps(graph, &[sum]) > 0);
        }
    }

    #[test]
    fn a_profile_counts_the_whole_batch() {
        let (graph, values) = layers(&mut Rng::with_seed(2));
        let graph = graph.outputs(&[values[3]]);
        let mut interpreter = graph.interpreter(&[], Kernels::best(), 1).unwrap();
        graph.run_on(&mut interpreter).unwrap();
        let steps = interpreter.profile(0).unwrap();
        let described: Vec<_> = steps.iter().map(|it| (&it.output_shape[..], it.macs)).collect();
        assert_eq!(described, [(&BATCH[..], 81 * 3); 3]);
    }

    #[test]
    fn means_and_broadcasts_never_mix_up_images() {
        let rng = &mut Rng::with_seed(3);
        for axis in 0..4 {
            let (mut graph, values) = layers(rng);
            let axes = graph.add(tensor(&[1], &[axis]).constant());
            let mean = op(&mut graph, "MEAN", &[values[3], axes]);
            let scaled = op(&mut graph, "MUL", &[values[3], mean]);
            assert_eq!(opening_steps(graph, &[scaled]), if axis == 0 { 3 } else { 5 });
        }
        for shape in [&[3, 3][..], &[1, 3, 1, 3], &[3, 1, 1, 3], &BATCH] {
            for is_constant in [false, true] {
                let (mut graph, values) = layers(rng);
                let other = random_floats(rng, shape);
                let other = graph.add(if is_constant { other.constant() } else { other });
                let sum = op(&mut graph, "ADD", &[values[3], other]);
                let is_apart = (shape.len() == 4 && shape[0] == 3) != is_constant;
                let (fused, apart) = ([sum], [sum, values[3]]);
                let steps = [opening_steps(graph.clone(), &fused), opening_steps(graph, &apart)];
                assert_eq!(steps[1] == 4, is_apart, "{shape:?}, constant: {is_constant}");
                assert!(steps[0] >= 3 || !is_apart);
            }
        }
    }
}

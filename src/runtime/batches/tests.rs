use fastrand::Rng;

use super::LateInput;
use crate::graph::TensorId;
use crate::kernels::ForeignBytes;
use crate::ops::testing::{TestGraph, random_floats, random_integers, result, tensor};
use crate::tensor::ElementType::{Float32, Int8};
use crate::{Error, Kernels};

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
/// steps take it in groups.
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
fn groups_go_on_past_a_branch_that_needs_the_whole_batch() {
    let (mut graph, values) = layers(&mut Rng::with_seed(7));
    let head = op(&mut graph, "NEG", &[values[3]]);
    let later = op(&mut graph, "MUL", &[head, values[3]]);
    let mut trunk = values[3];
    for _ in 0..3 {
        trunk = op(&mut graph, "MUL", &[trunk, trunk]);
    }
    assert_eq!(opening_steps(graph, &[later, trunk]), 6);
}

#[test]
fn small_images_of_several_inputs_go_in_groups() {
    let rng = &mut Rng::with_seed(5);
    for images in [12, 13, 30] {
        let (mut graph, shape) = (TestGraph::default(), [images, 1, 2, 3]);
        let [left, right] = [(); 2].map(|()| graph.add(random_floats(rng, &shape)));
        let mut op =
            |name, inputs: &[TensorId]| graph.op(name, inputs, &[], result(Float32).shaped(&shape));
        let product = op("MUL", &[left, right]);
        let difference = op("SUB", &[product, right]);
        assert_eq!(opening_steps(graph, &[difference]), 2);
    }
}

#[test]
fn every_group_reads_all_of_a_tensor_without_a_batch() {
    let (rng, style_shape) = (&mut Rng::with_seed(6), [1, 1, 1, 3]);
    let mut graph = TestGraph::default();
    let [style, images] = [style_shape, BATCH].map(|shape| graph.add(random_floats(rng, &shape)));
    let gains = graph.op("TANH", &[style], &[], result(Float32).shaped(&style_shape));
    let scaled = op(&mut graph, "MUL", &[images, gains]);
    let shifted = op(&mut graph, "ADD", &[style, scaled]);
    let squared = op(&mut graph, "MUL", &[shifted, shifted]);
    assert_eq!(opening_steps(graph, &[squared, gains]), 4);
}

#[test]
fn a_late_input_is_copied_in_whole_even_if_the_run_fails() {
    let rng = &mut Rng::with_seed(8);
    let (graph, values) = layers(rng);
    let (graph, tensor) = (graph.outputs(&[values[3]]), values[0]);
    let [mut late, mut early] =
        [(); 2].map(|()| graph.interpreter(&[], Kernels::best(), 1).unwrap());
    for is_cancelled in [false, true, false] {
        let input = random_floats(rng, &BATCH).value();
        let (bytes, len) = (input.bytes(), input.bytes().len());
        assert!(late.takes_late(0, tensor, len) && !late.takes_late(0, tensor, len / 3));
        late.cancellation().set(is_cancelled);
        let outcome =
            late.invoke_with(0, &[LateInput { tensor, contents: ForeignBytes::of(bytes) }]);
        assert_eq!(late.tensor(0, tensor).unwrap().bytes, bytes);
        if is_cancelled {
            assert!(matches!(outcome, Err(Error::Cancelled)));
            continue;
        }
        outcome.unwrap();
        early.set_input_bytes(0, 0, bytes).unwrap();
        early.invoke(0).unwrap();
        assert_eq!(late.output(0, 0).unwrap().bytes, early.output(0, 0).unwrap().bytes);
    }
    late.resize_input(0, 0, &[6, 3, 3, 3], false).unwrap();
    assert!(!late.takes_late(0, tensor, 4 * 81), "the next run would plan again");
}

#[test]
fn results_that_a_group_could_overlay_keep_their_places() {
    let (mut graph, values) = layers(&mut Rng::with_seed(9));
    let taller = result(Float32).shaped(&[3, 6, 3, 3]);
    let joined = graph.op("CONCATENATION", &values[2..], &[("axis", 1.into())], taller.clone());
    let squared = graph.op("MUL", &[joined, joined], &[], taller);
    for outputs in [&[joined][..], &[squared], &[squared, values[2]], &[squared, joined]] {
        assert!(opening_steps(graph.clone(), outputs) >= 3);
    }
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
            let is_apart =
                if is_constant { shape.len() < 4 || shape[0] == 1 } else { shape.len() == 4 };
            let (fused, apart) = ([sum], [sum, values[3]]);
            let steps = [opening_steps(graph.clone(), &fused), opening_steps(graph, &apart)];
            assert_eq!(steps[1] == 4, is_apart, "{shape:?}, constant: {is_constant}");
            assert!(steps[0] >= 3 || !is_apart);
        }
    }
}

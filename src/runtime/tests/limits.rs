//! Tests of the limits, and of what a refusal leaves behind.

use crate::ops::testing::{OpTest, TestGraph, result, tensor};
use crate::tensor::ElementType::Float32;
use crate::{Error, Interpreter, Kernels, Limits, Model, Result};

fn load(graph: &TestGraph, limits: Limits) -> Result<Model> {
    Model::new(graph.file(&[], limits)?, Kernels::best())
}

fn with_memory(memory_bytes: u64) -> Limits {
    Limits { memory_bytes, ..Limits::default() }
}

/// Joins a constant to itself again and again.
fn doubling_constant(times: usize) -> TestGraph {
    let mut graph = TestGraph::default();
    let mut last = graph.add(tensor(&[1], &[7_f32]).constant());
    for _ in 0..times {
        last = graph.op("CONCATENATION", &[last, last], &[], result(Float32));
    }
    graph.outputs(&[last])
}

#[test]
fn each_interpreter_of_a_model_has_the_whole_limit() {
    let graph = OpTest::new("NEG").input(tensor(&[1000], &[1_f32; 1000])).graph();
    let model = load(&graph, with_memory(10_000)).unwrap();
    let mut interpreters = [(); 3].map(|()| Interpreter::new(&model, 1).unwrap());
    let interpreter = &mut interpreters[0];
    interpreter.resize_input(0, 0, &[2000], false).unwrap();
    assert!(matches!(interpreter.invoke(0), Err(Error::OverLimit(_))));
    interpreter.resize_input(0, 0, &[2], false).unwrap();
    interpreter.invoke(0).unwrap();
    assert_eq!(interpreter.output(0, 0).unwrap().shape, [2]);
}

#[test]
fn what_is_not_folded_is_computed_in_the_run() {
    let graph = doubling_constant(22);
    let model = load(&graph, Limits::default()).unwrap();
    assert!(model.new_budget().held() <= 4 * (1 << 22));
    let mut interpreter = Interpreter::new(&model, 1).unwrap();
    assert!(interpreter.step_count() > 0);
    interpreter.invoke(0).unwrap();
    assert!(*interpreter.output(0, 0).unwrap().data::<f32>().unwrap() == vec![7.0; 1 << 22]);
}

#[test]
fn a_rank_that_only_a_run_reveals_is_limited() {
    let graph = OpTest::new("RESHAPE").input(tensor(&[], &[1_f32])).input(tensor(&[3], &[1; 3]));
    let graph = graph.graph();
    let model = load(&graph, Limits { rank: 2, ..Limits::default() }).unwrap();
    let error = graph.run_on(&mut Interpreter::new(&model, 1).unwrap()).unwrap_err().to_string();
    assert!(error.starts_with("Tensor 't2' has rank 3, above the limit of 2."), "{error}");
}

#[test]
fn an_operators_working_memory_counts() {
    let values = tensor(&[1000], &[1_i32; 1000]);
    let unique = OpTest::new("UNIQUE").input(values.clone()).output(values.clone()).output(values);
    let graph = unique.graph();
    let run = |bytes| graph.run_on(&mut Interpreter::new(&load(&graph, with_memory(bytes))?, 1)?);
    assert!(run(30_000).unwrap_err().to_string().contains("above the limit of 30000."));
    assert_eq!(run(100_000).unwrap()[0].values::<i32>(), [1]);
}

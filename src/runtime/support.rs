//! Finds everything in a model that cannot run.

use std::collections::HashSet;

use crate::graph::{Graph, Node, NodeKind};
use crate::{Error, ModelFile, Result, Unsupported, ops};

/// Lists each unsupported operator, and each unsupported combination of types, once.
pub(super) fn check(file: &ModelFile) -> Result<()> {
    let mut seen = HashSet::new();
    let mut problems = Vec::new();
    for graph in &file.subgraphs {
        for node in graph.operators() {
            let Some(problem) = problem_of(graph, node) else { continue };
            let operands = node.inputs.iter().flatten().chain(&node.outputs);
            let types: Option<Vec<_>> = matches!(problem, Unsupported::Type { .. })
                .then(|| operands.map(|&tensor| graph.tensors()[tensor].element_type).collect());
            if seen.insert((node.op_type(), types)) {
                problems.push(problem);
            }
        }
    }
    if problems.is_empty() { Ok(()) } else { Err(Error::Unsupported(problems)) }
}

fn problem_of(graph: &Graph, node: &Node) -> Option<Unsupported> {
    if node.supplied.is_some() || ops::find(node.kind, node.op_type()).is_some() {
        let detail = node.def.check_allowed_types(node, graph.tensors()).err()?.to_string();
        return Some(Unsupported::Type { node: node.label(), detail });
    }
    Some(match node.kind {
        NodeKind::Builtin { version } => Unsupported::Builtin { node: node.label(), version },
        _ if node.op_type().starts_with("Flex") => Unsupported::Flex { node: node.label() },
        _ => Unsupported::Custom { node: node.label() },
    })
}

//! Adds control edges between operators that touch the same state: each write is ordered against
//! every other access. A call touches whatever its subgraphs touch.

use std::collections::{BTreeMap, HashMap};
use std::mem::take;

use crate::graph::{GraphParts, Node, NodeId, TensorId};
use crate::tensor::{ElementType, TensorView};

/// A call that touches more resources than this counts as touching all, which keeps the time linear.
const MAX_RESOURCES: usize = 256;

/// Once a model's calls have touched this many in total, so do all further ones.
const MAX_RESOURCES_OF_ALL_CALLS: usize = 1 << 20;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Resource<'a> {
    Variable { container: &'a str, name: &'a str },
    NumberedVariable(i64),
    Table(i64),
    Tensor { subgraph: usize, tensor: TensorId },
}

/// What an operator or a whole subgraph touches.
#[derive(Clone, Default)]
struct Accesses<'a> {
    /// Each resource, and whether it is written.
    known: BTreeMap<Resource<'a>, bool>,
    /// Whether it may write anything, as through a handle that only a run can tell.
    is_unbounded: bool,
}

impl<'a> Accesses<'a> {
    fn unbounded() -> Self {
        Self { known: BTreeMap::new(), is_unbounded: true }
    }

    fn add(&mut self, resource: Resource<'a>, is_write: bool) {
        *self.known.entry(resource).or_default() |= is_write;
    }

    fn merge(&mut self, other: &Self) {
        other.known.iter().for_each(|(&resource, &is_write)| self.add(resource, is_write));
        if self.is_unbounded || other.is_unbounded || self.known.len() > MAX_RESOURCES {
            *self = Self::unbounded();
        }
    }
}

pub(super) fn add_edges(subgraphs: &mut [GraphParts]) {
    // Subgraphs that call themselves are looked at before their callees, and so find this.
    let mut summaries = vec![Accesses::unbounded(); subgraphs.len()];
    let mut edges = vec![Vec::new(); subgraphs.len()];
    let mut touched_by_calls = 0;
    for index in callees_first(subgraphs) {
        let parts = &subgraphs[index];
        let handles = handles(parts);
        let (mut history, mut summary) = (History::default(), Accesses::default());
        for (id, node) in parts.operators.iter().enumerate() {
            let mut accesses = direct_accesses(node, index, parts, &handles);
            for callee in callees(node, subgraphs.len()) {
                if touched_by_calls > MAX_RESOURCES_OF_ALL_CALLS {
                    accesses = Accesses::unbounded();
                    break;
                }
                touched_by_calls += summaries[callee].known.len();
                accesses.merge(&summaries[callee]);
            }
            history.record(id, &accesses);
            summary.merge(&accesses);
        }
        (summaries[index], edges[index]) = (summary, history.edges);
    }
    for (parts, edges) in subgraphs.iter_mut().zip(edges) {
        parts.control_edges.extend(edges);
    }
}

fn callees(node: &Node, subgraphs: usize) -> impl Iterator<Item = usize> {
    let indices = node.called_subgraphs().into_iter().filter_map(|index| index.try_into().ok());
    indices.filter(move |&index| index < subgraphs)
}

/// Every subgraph, after those that it calls wherever no cycle prevents that.
fn callees_first(subgraphs: &[GraphParts]) -> Vec<usize> {
    let count = subgraphs.len();
    let (mut callers, mut waits_for) = (vec![Vec::new(); count], vec![0_usize; count]);
    for (caller, parts) in subgraphs.iter().enumerate() {
        for callee in parts.operators.iter().flat_map(|node| callees(node, count)) {
            callers[callee].push(caller);
            waits_for[caller] += 1;
        }
    }
    let mut ready: Vec<_> = (0..count).filter(|&index| waits_for[index] == 0).collect();
    let mut order = Vec::with_capacity(count);
    while let Some(callee) = ready.pop() {
        order.push(callee);
        for &caller in &callers[callee] {
            waits_for[caller] -= 1;
            if waits_for[caller] == 0 {
                ready.push(caller);
            }
        }
    }
    order.extend((0..count).filter(|&index| waits_for[index] > 0));
    order
}

/// The tensors that are known to name a resource.
fn handles(parts: &GraphParts) -> HashMap<TensorId, Resource<'_>> {
    let named = parts.operators.iter().filter_map(|node| {
        let resource = if node.is("HASHTABLE") {
            Resource::Table(node.attributes.int("table_id").ok()?)
        } else {
            let (container, name) = node.variable_name()?;
            Resource::Variable { container, name }
        };
        Some((*node.outputs.first()?, resource))
    });
    named.collect()
}

fn direct_accesses<'a>(
    node: &Node,
    subgraph: usize,
    parts: &GraphParts,
    handles: &HashMap<TensorId, Resource<'a>>,
) -> Accesses<'a> {
    let only_reads = ["READ_VARIABLE", "HASHTABLE_FIND", "HASHTABLE_SIZE"].map(|op| node.is(op));
    let is_write = node.def.is_stateful() && !only_reads.contains(&true);
    let is_variable_op = node.is("READ_VARIABLE") || node.is("ASSIGN_VARIABLE");
    // A call only passes its handles on: what its subgraphs do with them is in their summaries.
    let uses_handles = node.def.is_stateful() && node.called_subgraphs().is_empty();

    let mut accesses = Accesses::default();
    for (port, tensor) in node.inputs.iter().enumerate() {
        let Some(tensor) = *tensor else { continue };
        let info = &parts.tensors[tensor];
        if info.is_variable {
            accesses.add(Resource::Tensor { subgraph, tensor }, is_write);
        }
        let is_handle = info.element_type == ElementType::Resource || (is_variable_op && port == 0);
        if is_handle && uses_handles {
            let constant = TensorView::of_constant(info).filter(|view| view.count() == 1);
            let numbered =
                constant.and_then(|view| view.integer().ok()).map(Resource::NumberedVariable);
            match handles.get(&tensor).copied().or(numbered) {
                Some(resource) => accesses.add(resource, is_write),
                None => return Accesses::unbounded(),
            }
        }
    }
    accesses
}

/// The accesses so far that a later one may have to wait for.
#[derive(Default)]
struct History<'a> {
    uses: BTreeMap<Resource<'a>, Uses>,
    last_unbounded: Option<NodeId>,
    edges: Vec<(NodeId, NodeId)>,
}

struct Uses {
    last_write: Option<NodeId>,
    later_reads: Vec<NodeId>,
}

impl<'a> History<'a> {
    fn record(&mut self, node: NodeId, accesses: &Accesses<'a>) {
        let mut earlier = Vec::new();
        if accesses.is_unbounded {
            earlier.extend(self.last_unbounded.replace(node));
            for uses in take(&mut self.uses).into_values() {
                earlier.extend(uses.last_write.into_iter().chain(uses.later_reads));
            }
        }
        for (&resource, &is_write) in &accesses.known {
            let untouched = Uses { last_write: self.last_unbounded, later_reads: Vec::new() };
            let uses = self.uses.entry(resource).or_insert(untouched);
            earlier.extend(uses.last_write);
            if is_write {
                earlier.append(&mut uses.later_reads);
                uses.last_write = Some(node);
            } else {
                uses.later_reads.push(node);
            }
        }
        earlier.sort_unstable();
        earlier.dedup();
        self.edges.extend(earlier.into_iter().map(|from| (from, node)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ops::testing::{TestGraph, result, tensor};

    fn handle(graph: &mut TestGraph, name: &'static str) -> TensorId {
        graph.op("VAR_HANDLE", &[], &[("shared_name", name.into())], result(ElementType::Resource))
    }

    fn read(graph: &mut TestGraph, handle: TensorId) {
        graph.op("READ_VARIABLE", &[handle], &[], result(ElementType::Int32));
    }

    fn assign(graph: &mut TestGraph, handle: TensorId) {
        let value = graph.add(tensor(&[], &[1]));
        graph.op_with("ASSIGN_VARIABLE", vec![Some(handle), Some(value)], &[], &[]);
    }

    fn call(graph: &mut TestGraph, subgraph: i32) {
        graph.op_with("CALL_ONCE", Vec::new(), &[("init_subgraph_index", subgraph.into())], &[]);
    }

    fn main_edges(graphs: Vec<TestGraph>) -> Vec<(NodeId, NodeId)> {
        let mut subgraphs: Vec<_> = graphs.into_iter().map(|graph| graph.parts).collect();
        add_edges(&mut subgraphs);
        subgraphs.swap_remove(0).control_edges
    }

    #[test]
    fn a_write_is_ordered_against_other_accesses_of_its_variable() {
        let mut graph = TestGraph::default();
        let (a, b) = (handle(&mut graph, "a"), handle(&mut graph, "b"));
        assign(&mut graph, a);
        read(&mut graph, a);
        read(&mut graph, a);
        read(&mut graph, b);
        assign(&mut graph, a);
        assert_eq!(main_edges(vec![graph]), [(2, 3), (2, 4), (2, 6), (3, 6), (4, 6)]);
    }

    #[test]
    fn a_call_touches_what_a_long_chain_of_callees_touches() {
        let mut graphs = vec![TestGraph::default(); 20_000];
        for (graph, callee) in graphs.iter_mut().zip(1..20_000) {
            call(graph, callee);
        }
        let innermost = handle(&mut graphs[19_999], "a");
        assign(&mut graphs[19_999], innermost);
        let (a, b) = (handle(&mut graphs[0], "a"), handle(&mut graphs[0], "b"));
        read(&mut graphs[0], b);
        read(&mut graphs[0], a);
        assert_eq!(main_edges(graphs), [(0, 4)]);
    }

    #[test]
    fn calls_that_have_touched_very_much_count_as_touching_everything() {
        let last_call_is_ordered = |calls| {
            let (mut main, mut callee) = (TestGraph::default(), TestGraph::default());
            for number in 0..MAX_RESOURCES as i32 {
                let variable = callee.add(tensor(&[], &[number]).constant());
                read(&mut callee, variable);
            }
            (0..calls).for_each(|_| call(&mut main, 1));
            main_edges(vec![main, callee]).contains(&(0, calls - 1))
        };
        let most_calls = MAX_RESOURCES_OF_ALL_CALLS / MAX_RESOURCES + 1;
        assert!(!last_call_is_ordered(10) && last_call_is_ordered(most_calls + 1));
    }

    #[test]
    fn an_unknown_handle_may_name_any_variable() {
        let mut graph = TestGraph::default();
        let (a, fed) = (handle(&mut graph, "a"), graph.add(tensor(&[], &[0])));
        read(&mut graph, a);
        assign(&mut graph, fed);
        read(&mut graph, a);
        assert_eq!(main_edges(vec![graph]), [(1, 2), (2, 3)]);
    }
}

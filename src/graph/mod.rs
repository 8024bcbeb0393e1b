//! A subgraph as nodes, ports and edges. The Java graph API and the optimizer both query it.

mod attributes;
mod build;
mod custom;
mod names;
mod node;
mod op_def;

use once_cell::sync::OnceCell;

pub use attributes::{Attribute, Attributes};
pub use build::GraphParts;
pub use custom::{Blank, CustomOperator, Preview};
pub use node::{Node, NodeKind};
pub use op_def::{ArgDef, ArgType, OpDef, OpDefBuilder, Presence, Side};

use crate::tensor::{ElementType, TensorInfo};

/// A tensor's index in its subgraph.
pub type TensorId = usize;

/// A node's index in its graph. Operators come first, in execution order; source nodes follow.
pub type NodeId = usize;

/// A position in a node's input or output list.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Port {
    /// The node.
    pub node: NodeId,
    /// The position.
    pub index: usize,
}

/// The path of one tensor to one of its readers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Edge {
    /// The producer's output port.
    pub source: Port,
    /// The consumer's input port.
    pub destination: Port,
    /// What flows along it.
    pub tensor: TensorId,
}

/// Why a port has no answer.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum PortError {
    /// The node has no such port.
    #[error("Node '{node}' has no {side} {port}: it has {count} {side}s.")]
    OutOfRange {
        /// The node's name.
        node: String,
        /// Which of its lists was asked.
        side: Side,
        /// The index asked for.
        port: isize,
        /// The length of that list.
        count: usize,
    },
    /// The port belongs to an optional input that was left out.
    #[error("Input {port} of node '{node}' is omitted, so it has no edge.")]
    NoEdge {
        /// The node's name.
        node: String,
        /// The index asked for.
        port: usize,
    },
}

/// An immutable graph in which every tensor that is used has exactly one producer.
///
/// Methods panic on a node or tensor id that is not this graph's; a bad port is an error.
#[derive(Debug)]
pub struct Graph {
    name: String,
    tensors: Vec<TensorInfo>,
    nodes: Vec<Node>,
    operator_count: usize,
    inputs: Vec<TensorId>,
    outputs: Vec<TensorId>,
    links: Vec<TensorLinks>,
    control: Vec<ControlLinks>,
    names: OnceCell<names::Names>,
}

#[derive(Clone, Debug, Default)]
struct TensorLinks {
    producer: Option<Port>,
    consumers: Vec<Port>,
    is_graph_output: bool,
}

#[derive(Clone, Debug, Default)]
struct ControlLinks {
    inputs: Vec<NodeId>,
    outputs: Vec<NodeId>,
}

impl Graph {
    /// The subgraph's name, which may be empty.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Every tensor, by id.
    pub fn tensors(&self) -> &[TensorInfo] {
        &self.tensors
    }

    /// Every node, by id: operators, then sources.
    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    /// The operators in execution order, without the source nodes.
    pub fn operators(&self) -> &[Node] {
        &self.nodes[..self.operator_count]
    }

    /// The tensors that a caller feeds.
    pub fn inputs(&self) -> &[TensorId] {
        &self.inputs
    }

    /// The tensors that a caller reads.
    pub fn outputs(&self) -> &[TensorId] {
        &self.outputs
    }

    /// A name that no other node has: that of the node's first output where possible.
    pub fn node_name(&self, node: NodeId) -> &str {
        self.names().of(node)
    }

    /// The node with this [name](Self::node_name).
    pub fn find_node(&self, name: &str) -> Option<NodeId> {
        self.names().find(name)
    }

    /// The few node names that are most like `name`, the nearest first.
    pub fn similar_node_names(&self, name: &str) -> Vec<&str> {
        self.names().nearest(name)
    }

    /// The output port that writes a tensor. Only a tensor that nothing uses has none.
    pub fn producer(&self, tensor: TensorId) -> Option<Port> {
        self.links[tensor].producer
    }

    /// The input ports that read a tensor, ordered by node, then port.
    pub fn consumers(&self, tensor: TensorId) -> &[Port] {
        &self.links[tensor].consumers
    }

    /// Whether at least one port reads a tensor.
    pub fn has_fanouts(&self, tensor: TensorId) -> bool {
        !self.consumers(tensor).is_empty()
    }

    /// Whether at most one port reads a tensor.
    pub fn has_single_fanout(&self, tensor: TensorId) -> bool {
        self.consumers(tensor).len() <= 1
    }

    /// Whether a tensor is among the graph's outputs, which does not count as a consumer.
    pub fn is_graph_output(&self, tensor: TensorId) -> bool {
        self.links[tensor].is_graph_output
    }

    /// The tensor at an input port, or `None` if that input is omitted.
    pub fn input_tensor(&self, node: NodeId, port: isize) -> Result<Option<TensorId>, PortError> {
        self.at_port(node, Side::Input, &self.nodes[node].inputs, port)
    }

    /// The tensor at an output port.
    pub fn output_tensor(&self, node: NodeId, port: isize) -> Result<TensorId, PortError> {
        self.at_port(node, Side::Output, &self.nodes[node].outputs, port)
    }

    /// The edge that ends at an input port, in constant time.
    pub fn input_edge(&self, node: NodeId, port: isize) -> Result<Edge, PortError> {
        let tensor = self.input_tensor(node, port)?;
        let destination = Port { node, index: port.unsigned_abs() };
        tensor
            .and_then(|tensor| Some(Edge { source: self.producer(tensor)?, destination, tensor }))
            .ok_or_else(|| PortError::NoEdge {
                node: self.node_name(node).to_owned(),
                port: destination.index,
            })
    }

    /// The node that feeds an input port.
    pub fn input_node(&self, node: NodeId, port: isize) -> Result<NodeId, PortError> {
        Ok(self.input_edge(node, port)?.source.node)
    }

    /// The element type at an input port, or `None` if that input is omitted.
    pub fn input_type(&self, node: NodeId, port: isize) -> Result<Option<ElementType>, PortError> {
        Ok(self.input_tensor(node, port)?.map(|tensor| self.tensors[tensor].element_type))
    }

    /// The element type at an output port.
    pub fn output_type(&self, node: NodeId, port: isize) -> Result<ElementType, PortError> {
        Ok(self.tensors[self.output_tensor(node, port)?].element_type)
    }

    /// The nodes that must run before this one although they pass it no tensor, in order.
    pub fn control_inputs(&self, node: NodeId) -> &[NodeId] {
        &self.control[node].inputs
    }

    /// The nodes that must run after this one although it passes them no tensor, in order.
    pub fn control_outputs(&self, node: NodeId) -> &[NodeId] {
        &self.control[node].outputs
    }

    /// Whether a control edge ends at the node.
    pub fn has_control_fanin(&self, node: NodeId) -> bool {
        !self.control_inputs(node).is_empty()
    }

    /// Whether a control edge starts at the node.
    pub fn has_control_fanout(&self, node: NodeId) -> bool {
        !self.control_outputs(node).is_empty()
    }

    /// Whether any control edge touches the node.
    pub fn has_control_fanin_or_fanout(&self, node: NodeId) -> bool {
        self.has_control_fanin(node) || self.has_control_fanout(node)
    }

    fn names(&self) -> &names::Names {
        self.names.get_or_init(|| names::Names::new(&self.nodes, &self.tensors))
    }

    fn at_port<T: Copy>(
        &self,
        node: NodeId,
        side: Side,
        ports: &[T],
        port: isize,
    ) -> Result<T, PortError> {
        let found = usize::try_from(port).ok().and_then(|index| ports.get(index));
        found.copied().ok_or_else(|| PortError::OutOfRange {
            node: self.node_name(node).to_owned(),
            side,
            port,
            count: ports.len(),
        })
    }
}

#[cfg(test)]
mod tests;

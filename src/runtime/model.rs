//! A loaded model: checked, optimized, and shared by its interpreters.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use super::support;
use crate::graph::{Graph, Node};
use crate::ops::{PackedCache, Step};
use crate::optimize::FoldAllowance;
use crate::tensor::budget::Budget;
use crate::{Kernels, Limits, ModelBytes, ModelFile, Result, optimize};

/// A model that is ready to run. Clones are cheap and share one copy of the packed weights.
#[derive(Clone)]
pub struct Model {
    file: Arc<ModelFile>,
    programs: Arc<[Arc<Program>]>,
    /// Each resource variable's container and name, sorted. The position is its handle.
    variables: Arc<[(String, String)]>,
    kernels: Kernels,
    /// Holds the constants that were expanded or folded.
    budget: Budget,
}

/// One subgraph as it runs. Its tensors have the ids that they have in the file.
pub(super) struct Program {
    pub graph: Graph,
    pub kernels: Kernels,
    pub limits: Limits,
    /// By each node's position in the file.
    pub packed: Vec<PackedCache>,
    /// The size of its constants, which is about what packing them will take.
    pub constant_bytes: usize,
}

impl Program {
    /// Fails if an output of a node's step has more dimensions than the limits allow.
    pub fn check_ranks(&self, node: &Node, step: &Step) -> Result<()> {
        let mut outputs = node.outputs.iter().zip(step.shapes.iter().flatten());
        outputs.try_for_each(|(&id, shape)| {
            self.limits.check_rank(&self.graph.tensors()[id], shape.len())
        })
    }
}

impl Model {
    /// Maps a `.tflite` file, and optimizes it for the fastest kernels that this CPU has.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::new(ModelFile::parse(ModelBytes::map_file(path.as_ref())?)?, Kernels::best())
    }

    /// Optimizes a model for a set of kernels.
    ///
    /// Fails with [`Error::Unsupported`](crate::Error::Unsupported), listing every operator and
    /// type that cannot run.
    pub fn new(file: impl Into<Arc<ModelFile>>, kernels: Kernels) -> Result<Self> {
        let file = file.into();
        support::check(&file)?;
        let (limits, budget) = (file.limits, file.budget.branch());
        let mut allowance = FoldAllowance::for_file(&file);
        let compile = |stored: &Graph| {
            let packed = stored.operators().iter().map(|_| PackedCache::default()).collect();
            let graph = budget.apply(|| optimize::optimize(stored, kernels, &mut allowance))?;
            let constants = graph.tensors().iter().filter_map(|tensor| tensor.data.as_deref());
            let constant_bytes = constants.map(<[u8]>::len).fold(0, usize::saturating_add);
            Ok(Arc::new(Program { graph, kernels, limits, packed, constant_bytes }))
        };
        let programs = file.subgraphs.iter().map(compile).collect::<Result<_>>()?;
        let nodes = file.subgraphs.iter().flat_map(Graph::operators);
        let names: BTreeSet<_> = nodes.filter_map(Node::variable_name).collect();
        let variables =
            names.iter().map(|&(container, name)| (container.into(), name.into())).collect();
        Ok(Self { file, programs, variables, kernels, budget })
    }

    /// The model as its file stores it.
    pub fn file(&self) -> &ModelFile {
        &self.file
    }

    /// The kernels that it runs on.
    pub fn kernels(&self) -> Kernels {
        self.kernels
    }

    /// The budget that an interpreter starts with.
    pub(super) fn new_budget(&self) -> Budget {
        self.budget.branch()
    }

    pub(super) fn programs(&self) -> &[Arc<Program>] {
        &self.programs
    }

    pub(super) fn variable_handle(&self, node: &Node) -> Option<i32> {
        let name = node.variable_name()?;
        let position = self.variables.binary_search_by(|entry| (&*entry.0, &*entry.1).cmp(&name));
        position.ok()?.try_into().ok()
    }
}

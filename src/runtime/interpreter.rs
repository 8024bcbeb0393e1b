//! The public way to run a model.

use super::loan::Loan;
use super::model::Model;
use super::profile::StepProfile;
use super::session::Session;
use super::subgraph::Subgraph;
use crate::error::{ensure, invalid};
use crate::graph::TensorId;
use crate::parallel::{Threads, with_denormals_flushed};
use crate::plan::Program;
use crate::tensor::{Element, TensorInfo, TensorView};
use crate::{Cancellation, Result};

/// Runs a [`Model`]. It adds only tensors and state to the model's shared weights.
///
/// Subgraph 0 is the main one; a [`Signature`](crate::Signature) may name another. Inputs and
/// outputs are addressed by their position in the subgraph's lists. After any error the interpreter
/// is still usable.
pub struct Interpreter {
    model: Model,
    session: Session,
}

impl Interpreter {
    /// Creates an interpreter with its main subgraph allocated.
    pub fn new(model: &Model, threads: usize) -> Result<Self> {
        Self::with_threads(model, usable_threads(threads))
    }

    /// Like [`new`](Self::new), however few cores there are.
    pub(crate) fn with_threads(model: &Model, threads: usize) -> Result<Self> {
        let session = Session::new(model, threads);
        let mut interpreter = Self { model: model.clone(), session };
        interpreter.allocate(0)?;
        // The weights are packed now, and most of the file will not be read again.
        #[cfg(any(target_os = "linux", target_os = "android"))]
        crate::tensor::mapped::release_pages(&model.file().bytes);
        Ok(interpreter)
    }

    /// Returns it to the state of a new interpreter, far more quickly than making one.
    ///
    /// It gets another [`cancellation`](Self::cancellation) flag, and keeps its number of threads.
    pub fn reset(&mut self) -> Result<()> {
        self.session.reset();
        self.allocate(0)
    }

    /// The model that it runs.
    pub fn model(&self) -> &Model {
        &self.model
    }

    /// Changes the number of threads, the caller's included. It uses no more than there are cores.
    pub fn set_threads(&mut self, threads: usize) {
        self.session.set_threads(usable_threads(threads));
    }

    /// The flag that cancels its runs.
    pub fn cancellation(&self) -> Cancellation {
        self.session.workspace.threads.watch.cancellation.clone()
    }

    /// Changes an input's shape, and returns whether it differs from the current one.
    ///
    /// Outputs keep their shapes until the next allocation. If `strict`, only the dimensions that
    /// the shape signature leaves open may change.
    pub fn resize_input(
        &mut self,
        subgraph: usize,
        position: usize,
        shape: &[usize],
        strict: bool,
    ) -> Result<bool> {
        let input = self.input_mut(subgraph, position)?.1;
        self.resize_tensor(subgraph, input, shape, strict)
    }

    /// Like [`resize_input`](Self::resize_input), by the input's id.
    pub(super) fn resize_tensor(
        &mut self,
        subgraph: usize,
        input: TensorId,
        shape: &[usize],
        strict: bool,
    ) -> Result<bool> {
        let subgraph = self.session.subgraph_mut(subgraph)?;
        ensure!(subgraph.program.inputs.contains(&input), "Tensor {input} is not an input.");
        let (info, current) = (&subgraph.program.tensors[input], subgraph.shape(input));
        if strict && current != shape {
            let signature = info.shape_signature.as_deref().unwrap_or_default();
            let may_be = |axis| signature.get(axis) == Some(&-1) || current[axis] == shape[axis];
            ensure!(
                current.len() == shape.len() && (0..shape.len()).all(may_be),
                "ResizeInputTensorStrict only allows mutating unknown dimensions identified by -1. \
                 {info} has shape {current:?} and signature {signature:?}, so it cannot become \
                 {shape:?}."
            );
        }
        subgraph.resize(input, shape)
    }

    /// Plans a subgraph for its input shapes, unless that is done. Planning resets its variable
    /// tensors and outputs.
    pub fn allocate(&mut self, subgraph: usize) -> Result<()> {
        self.session.allocate(subgraph)
    }

    /// Calls `resize` and allocates. If either fails, the inputs keep their allocated shapes.
    pub(super) fn allocate_after(
        &mut self,
        subgraph: usize,
        resize: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let outcome = resize(self).and_then(|()| self.allocate(subgraph));
        if outcome.is_err() {
            self.session.subgraph_mut(subgraph)?.cancel_resizes();
        }
        outcome
    }

    /// Whether no output's shape depends on values.
    pub(super) fn has_all_shapes(&self, subgraph: usize) -> Result<bool> {
        Ok(self.session.subgraph(subgraph)?.has_all_shapes())
    }

    /// Whether [`allocate`](Self::allocate) has nothing to do.
    pub fn is_allocated(&self, subgraph: usize) -> Result<bool> {
        Ok(self.session.subgraph(subgraph)?.is_allocated())
    }

    /// Runs a subgraph, allocating first if needed. Inputs keep their contents.
    pub fn invoke(&mut self, subgraph: usize) -> Result<()> {
        self.invoke_with(subgraph, &[])
    }

    /// Whether [`invoke_with`](Self::invoke_with) takes a loan.
    pub(crate) fn can_borrow(&self, subgraph: usize, loan: &Loan) -> bool {
        self.session.subgraph(subgraph).is_ok_and(|subgraph| subgraph.can_borrow(loan))
    }

    /// Runs with tensors in the caller's memory, whose own buffers are then out of date. It must be
    /// [able to borrow](Self::can_borrow) each loan.
    pub(crate) fn invoke_with(&mut self, subgraph: usize, loans: &[Loan]) -> Result<()> {
        with_denormals_flushed(|| self.session.invoke(subgraph, loans))
    }

    /// The memory of an allocated input that does not hold strings.
    pub fn input_bytes_mut(&mut self, subgraph: usize, position: usize) -> Result<&mut [u8]> {
        let (subgraph, input) = self.input_mut(subgraph, position)?;
        subgraph.bytes_mut(input)
    }

    /// Copies the elements of an allocated input, which must have their type and number.
    pub fn set_input<T: Element>(
        &mut self,
        subgraph: usize,
        position: usize,
        elements: &[T],
    ) -> Result<()> {
        let (subgraph, input) = self.input_mut(subgraph, position)?;
        let info = &subgraph.program.tensors[input];
        if info.element_type != T::TYPE {
            return Err(info.wrong_type(&[T::TYPE]));
        }
        subgraph.set_input_bytes(input, bytemuck::cast_slice(elements))
    }

    /// Copies an input's whole contents. Strings are serialized as in [`crate::tensor::strings`],
    /// and may be set before allocation.
    pub fn set_input_bytes(
        &mut self,
        subgraph: usize,
        position: usize,
        bytes: &[u8],
    ) -> Result<()> {
        let (subgraph, input) = self.input_mut(subgraph, position)?;
        subgraph.set_input_bytes(input, bytes)
    }

    /// An output as the last run left it; zeros before the first.
    pub fn output(&self, subgraph: usize, position: usize) -> Result<TensorView<'_>> {
        let holder = self.session.subgraph(subgraph)?;
        let outputs = &holder.program.outputs[..self.model.result_count(subgraph)];
        holder.view(at_position(outputs, "output", position)?)
    }

    /// An input, output or variable tensor by its id.
    pub fn tensor(&self, subgraph: usize, tensor: TensorId) -> Result<TensorView<'_>> {
        self.holder_of(subgraph, tensor)?.view(tensor)
    }

    /// The memory of an allocated input or output by its id. The next run overwrites an output's.
    pub fn tensor_bytes_mut(&mut self, subgraph: usize, tensor: TensorId) -> Result<&mut [u8]> {
        Ok(self.bytes_to_write(subgraph, tensor)?.0)
    }

    /// Like [`tensor_bytes_mut`](Self::tensor_bytes_mut), with threads for the copy.
    pub(crate) fn bytes_to_write(
        &mut self,
        subgraph: usize,
        tensor: TensorId,
    ) -> Result<(&mut [u8], &mut Threads)> {
        let (subgraph, threads) = self.session.subgraph_and_threads(subgraph)?;
        let Program { inputs, outputs, .. } = &*subgraph.program;
        let is_visible = inputs.contains(&tensor) || outputs.contains(&tensor);
        ensure!(is_visible, "Tensor {tensor} is neither an input nor an output.");
        Ok((subgraph.bytes_mut(tensor)?, threads))
    }

    /// The bytes of a [`tensor`](Self::tensor), with threads for the copy.
    pub(crate) fn bytes_to_read(
        &mut self,
        subgraph: usize,
        tensor: TensorId,
    ) -> Result<(&[u8], &mut Threads)> {
        self.holder_of(subgraph, tensor)?;
        let (subgraph, threads) = self.session.subgraph_and_threads(subgraph)?;
        Ok((subgraph.view(tensor)?.bytes, threads))
    }

    pub(super) fn info(&self, subgraph: usize, tensor: TensorId) -> Result<&TensorInfo> {
        Ok(&self.holder_of(subgraph, tensor)?.program.tensors[tensor])
    }

    /// The current shape of an input, output or variable, which it has even before it is allocated.
    pub fn shape(&self, subgraph: usize, tensor: TensorId) -> Result<&[usize]> {
        Ok(self.holder_of(subgraph, tensor)?.shape(tensor))
    }

    /// Returns every variable tensor to zero. Resource variables are left alone.
    pub fn reset_variables(&mut self) {
        self.session.subgraphs_mut().for_each(Subgraph::reset_variables);
    }

    /// The number of steps in a run of the main subgraph, after fusing and folding. Each node after
    /// a shape that depends on values counts as one.
    pub fn step_count(&self) -> usize {
        let main = self.session.subgraph(0).ok();
        let count = |main: &Subgraph| {
            main.head.as_ref().map(|it| it.tasks.len() + main.program.nodes.len() - it.end)
        };
        main.and_then(count).unwrap_or(0)
    }

    /// Starts or stops timing each step.
    pub fn set_profiling(&mut self, is_profiling: bool) {
        let recorder = self.session.recorder.take().unwrap_or_default();
        self.session.recorder = is_profiling.then_some(recorder);
    }

    /// The steps of a subgraph's last run. Unless that was profiled, they are the steps that are
    /// planned before a run.
    pub fn profile(&self, subgraph: usize) -> Result<Vec<StepProfile>> {
        let planned = self.session.subgraph(subgraph)?.head.iter().flat_map(|head| &head.tasks);
        Ok(match &self.session.recorder {
            Some(recorder) if recorder.subgraph == Some(subgraph) => recorder.steps(),
            _ => planned.map(StepProfile::of).collect(),
        })
    }

    /// A fuzzer makes up the paths too.
    #[cfg(any(test, fuzzing))]
    pub(crate) fn forbid_files(&mut self) {
        self.session.file_uses = [].into();
    }

    #[cfg(test)]
    pub(super) fn arena_bytes(&self) -> usize {
        self.session.subgraph(0).map_or(0, |main| main.memory.arena.len())
    }

    fn input_mut(&mut self, subgraph: usize, position: usize) -> Result<(&mut Subgraph, TensorId)> {
        let subgraph = self.session.subgraph_mut(subgraph)?;
        let input = at_position(&subgraph.program.inputs, "input", position)?;
        Ok((subgraph, input))
    }

    fn holder_of(&self, subgraph: usize, tensor: TensorId) -> Result<&Subgraph> {
        let subgraph = self.session.subgraph(subgraph)?;
        let count = subgraph.program.tensors.len();
        ensure!(tensor < count, "There is no tensor {tensor}: the subgraph has {count}.");
        Ok(subgraph)
    }
}

fn at_position(tensors: &[TensorId], side: &str, position: usize) -> Result<TensorId> {
    let missing = || invalid!("There is no {side} {position}: the subgraph has {}.", tensors.len());
    tensors.get(position).copied().ok_or_else(missing)
}

/// More threads than cores would only wait for each other. A container's share of them can change.
fn usable_threads(threads: usize) -> usize {
    let cores = || std::thread::available_parallelism().map_or(1, usize::from);
    if threads > 1 { threads.min(cores()) } else { 1 }
}

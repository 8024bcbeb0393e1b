//! Convolution as a matrix product whose rows are the windows, read where they lie.
//!
//! Only padding and integer widening need a copy, and that is of the input lines, not of each window.

mod filter;
mod job;
mod pieces;
mod products;
mod schedule;
mod small;

use std::sync::Arc;

use bytemuck::cast_slice_mut;
use once_cell::sync::OnceCell;

pub(super) use filter::{DirectFilter, integer_format};

use super::staging::{self, PaddedInput};
use super::{Input, InputKind, Output};
use crate::Result;
use crate::kernels::matmul::{
    self, Block, Ends, Layout, NarrowPairs, NarrowRow, Rows, SignedRow, multiply,
};
use crate::kernels::rescale::Rescaling;
use crate::kernels::threads::SharedOutput;
use crate::kernels::{Axis, Bounds, Format, Threads, Window};
use filter::Bases;
use job::Job;
use products::FloatWork;
use schedule::{Addressing, Schedule};

/// A convolution for one input size.
pub(super) struct Direct {
    filter: Arc<DirectFilter>,
    window: Window,
    bounds: Bounds,
    cycles: usize,
    /// Whether [`run_once`](Self::run_once) computes it.
    is_one_row: bool,
    /// Whether it is also a [`NarrowRow`], given results that are bytes.
    is_narrow_row: bool,
    /// For one thread and for several, since runs may alternate. Each is made when first needed.
    schedules: [Option<Schedule>; 2],
    /// For [`multiply_line`](Self::multiply_line).
    line_addressing: OnceCell<Addressing>,
}

impl Direct {
    pub fn new(filter: Arc<DirectFilter>, window: &Window, bounds: Bounds) -> Self {
        let mut window = *window;
        if window.y.is_pointwise() && window.x.is_pointwise() {
            // Lines and images then do not matter, and regions need not stop at their ends.
            window = Window {
                batch: 1,
                y: Axis::pointwise(1),
                x: Axis::pointwise(window.input_pixels()),
            };
        }
        let Layout { isa, format, .. } = filter.matrices.layout;
        let (outputs, per_output) = (filter.shape.outputs, filter.shape.per_output());
        // The extra pixels stand for fetching the weights, and the extra depth for finishing.
        let macs = (window.output_pixels() + 3).saturating_mul(outputs * (per_output + 8));
        let is_one_row = window.is_whole_input() && filter.is_plain_matrix();
        let cycles = matmul::cycles(isa, format, macs);
        let is_narrow_row = is_one_row && NarrowRow::suits(&filter.matrices.layout);
        let (schedules, line_addressing) = Default::default();
        Self {
            filter,
            window,
            bounds,
            cycles,
            is_one_row,
            is_narrow_row,
            schedules,
            line_addressing,
        }
    }

    pub fn cycles(&self) -> usize {
        self.cycles
    }

    pub fn name(&self) -> &'static str {
        match self.filter.matrices.layout.format {
            Format::Floats if self.filter.balance.is_some() => "gemm crossed f32",
            Format::Floats => "gemm f32",
            Format::WidePairs => "gemm i16 x i16",
            Format::BytePairs => "gemm i16 x i8",
            Format::Quads => "gemm 8-bit quads",
            Format::Octets => "gemm 8-bit octets",
            Format::SmallQuads => "gemm small 8-bit quads",
        }
    }

    #[inline]
    pub fn run(&mut self, input: Input, output: Output, threads: &mut Threads) -> Result<()> {
        if self.is_narrow_row
            && output.placement.is_none()
            && let Some(Rescaling::Bytes(rescale)) = output.rescaling
        {
            let DirectFilter { matrices, start, input: kind, .. } = &*self.filter;
            let flip = staging::offset(matrices.layout.isa, *kind, Format::Quads) as u8;
            let (inputs, weights) = (input.bytes, matrices.only_matrix());
            NarrowRow { inputs, flip, weights, start, rescale }.multiply(output.bytes);
            (output.finish)(0, &[], output.bytes);
            return Ok(());
        }
        let thread_count = threads.worth_using(self.cycles);
        if self.is_one_row && thread_count == 1 && output.placement.is_none() {
            let layout = self.filter.matrices.layout;
            self.run_once(input, output, threads.scratch(4 * (2 * layout.depth + layout.columns))?);
            return Ok(());
        }
        self.run_regions(input, output, threads, thread_count)
    }

    fn run_regions(
        &mut self,
        input: Input,
        output: Output,
        threads: &mut Threads,
        thread_count: usize,
    ) -> Result<()> {
        let rescaling = output.rescaling.filter(|_| self.filter.can_rescale());
        let schedule = match &mut self.schedules[usize::from(thread_count > 1)] {
            Some(schedule) if schedule.threads == thread_count => &*schedule,
            slot => {
                let tasks = threads.task_count(self.cycles);
                let result_bytes = rescaling.map_or(4, |it| it.result_bytes());
                slot.insert(Schedule::new(
                    &self.filter,
                    &self.window,
                    result_bytes,
                    thread_count,
                    tasks,
                ))
            }
        };
        let (filter, window) = (&*self.filter, &self.window);
        let isa = filter.matrices.layout.isa;
        let job = Job {
            filter,
            schedule,
            balanced: filter.balanced_for(input.bytes),
            bounds: self.bounds,
            input: PaddedInput {
                isa,
                input,
                kind: filter.input,
                window,
                channels: filter.shape.inputs(),
            },
            placement: output.placement_of(filter.shape.outputs),
            output: SharedOutput::new(output.bytes),
            element_bytes: output.element_bytes,
            rescaling,
            finish: output.finish,
        };
        let tasks = schedule.partition.count() * schedule.channel_parts;
        let scratch_bytes = schedule.scratch_bytes();
        threads.for_each(tasks, self.cycles, scratch_bytes, &|task, scratch| job.run(task, scratch))
    }

    /// A short way for a window that is the whole input. In a model of such layers, finding regions
    /// and addresses would take longer than the products.
    fn run_once(&self, input: Input, output: Output, scratch: &mut [u8]) {
        let DirectFilter { matrices, start, shape, input: kind, bases, correction, .. } =
            &*self.filter;
        let (Layout { isa, format, depth, .. }, weights) =
            (matrices.layout, matrices.only_matrix());
        let ends = Ends { start, bounds: self.bounds };
        let (staged, sums) = cast_slice_mut::<u8, i32>(scratch).split_at_mut(2 * depth);
        if format == Format::Floats {
            let block = Block::new(cast_slice_mut(output.bytes), 1, shape.outputs, shape.outputs);
            let rows = Rows::matrix(input.bytes, 1, depth, 0);
            self.filter.multiply_floats(&rows, 0, block, FloatWork::plain(self.bounds));
            return (output.finish)(0, &[], output.bytes);
        }
        let sums = &mut sums[..shape.outputs];
        if let Some(Bases { signed_start: start, .. }) = bases {
            let flip = if *kind == InputKind::U8 { 0x80 } else { 0 };
            let weight_offset = correction.as_ref().map_or(0, |(_, offset)| *offset);
            SignedRow { inputs: input.bytes, flip, weights, weight_offset, start }
                .multiply(staged, sums);
            return (output.finish)(0, sums, output.bytes);
        }
        let staged = &mut staged[..depth];
        staging::convert(isa, *kind, format, input.bytes, cast_slice_mut(staged));
        if let Some(Rescaling::Bytes(rescale)) = output.rescaling
            && NarrowPairs::suit(&matrices.layout)
        {
            NarrowPairs { words: bytemuck::cast_slice(staged), weights, start, rescale }
                .multiply(output.bytes);
            return (output.finish)(0, &[], output.bytes);
        }
        let rows = Rows::matrix(staged, 1, depth, 0);
        if let Some(rescaling) = output.rescaling.filter(|_| self.filter.can_rescale()) {
            let len = output.bytes.len();
            let block = Block::new(output.bytes, 1, len, len);
            matmul::multiply_rescaling((&rows, &[]), weights, 0, (ends, rescaling), block);
            return (output.finish)(0, &[], output.bytes);
        }
        let block = Block::new(sums, 1, shape.outputs, shape.outputs);
        multiply(&rows, weights, 0, ends, block);
        (output.finish)(0, sums, output.bytes);
    }
}

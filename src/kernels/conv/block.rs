//! A float depthwise convolution together with the pointwise ones around it, a line at a time.
//!
//! The wide tensors between them then exist only as a few lines in the cache, instead of being
//! written to memory and read back. The results are those of the separate layers.

use bytemuck::{cast_slice, cast_slice_mut};
use smallvec::{SmallVec, smallvec};

use super::Finish;
use super::depthwise::Depthwise;
use super::direct::Direct;
use crate::Result;
use crate::kernels::matmul::Upcoming;
use crate::kernels::threads::{SharedOutput, share};
use crate::kernels::{Axis, Threads, Window};

/// Narrower lines give the products too few rows.
const LEAST_WIDTH: usize = 24;

/// Smaller tensors stay in the L2 cache anyway, and more weights would not.
const LEAST_TENSOR_BYTES: usize = 256 << 10;
const MOST_WEIGHT_BYTES: usize = 160 << 10;

/// A task has about this many input lines for each one that it computes again after its neighbour.
const LINES_PER_SHARED_LINE: usize = 7;

/// Whether a depthwise window is worth running as a block with a pointwise layer of this many weights.
pub(crate) fn pays_as_block(window: &Window, channels: usize, weights: usize) -> bool {
    window.x.output >= LEAST_WIDTH
        && (window.y.dilation == 1 || window.y.stride == 1)
        && window.y.input * window.x.input * channels >= LEAST_TENSOR_BYTES / 4
        && weights <= MOST_WEIGHT_BYTES / 4
}

/// A layer and what finishes its results.
pub(super) type Stage<'a, T> = (&'a T, &'a Finish<'a>);

pub(super) struct DepthwiseBlock<'a> {
    pub before: Option<Stage<'a, Direct>>,
    pub depthwise: Stage<'a, Depthwise>,
    pub after: Option<Stage<'a, Direct>>,
}

impl DepthwiseBlock<'_> {
    pub fn run(&self, input: &[f32], output: &mut [f32], threads: &mut Threads) -> Result<()> {
        let (depthwise, _) = self.depthwise;
        let Window { batch, y, x } = *depthwise.window();
        let (lines, line_len) = (batch * y.output, output.len() / (batch * y.output));
        let pointwise = [self.before, self.after].into_iter().flatten();
        let cycles = pointwise
            .map(|(layer, _)| layer.cycles())
            .fold(depthwise.cycles(), usize::saturating_add);
        let thread_count = threads.worth_using(cycles);
        let shared_lines = if self.before.is_some() { y.taps.saturating_sub(y.stride) } else { 0 };
        let most_tasks = lines * y.stride / (LINES_PER_SHARED_LINE * shared_lines).max(1);
        let tasks =
            (threads.task_count(cycles).min(most_tasks) / thread_count).max(1) * thread_count;

        // An odd number of cache lines keeps the ring's lines in different sets.
        let slot_len = ((x.input * depthwise.channels()).div_ceil(16) | 1) * 16;
        let ring_len = if self.before.is_some() { y.taps * slot_len } else { 0 };
        let middle_len = x.output * depthwise.channels();
        let output = SharedOutput::new(output);
        threads.for_each(tasks, cycles, 4 * (ring_len + middle_len), &|task, scratch| {
            let (ring, middle) = cast_slice_mut::<u8, f32>(scratch).split_at_mut(ring_len);
            let mut ring = Ring { lines: ring, slot_len, held: smallvec![None; y.taps] };
            let own = share(lines, tasks, task);
            for line in line_order(batch, y).skip(own.start).take(own.len()) {
                // SAFETY: each line belongs to one task, which runs once.
                let results = unsafe { output.slice(line * line_len..(line + 1) * line_len) };
                match self.after {
                    None => self.convolve(input, line, &mut ring, results),
                    Some(after) => {
                        self.convolve(input, line, &mut ring, &mut middle[..middle_len]);
                        let upcoming = Upcoming { inputs: &[], has_more_output: true };
                        pointwise_line(after, line, &middle[..middle_len], results, upcoming);
                    }
                }
            }
        })
    }

    /// Computes a line of the depthwise layer, counted through the batch.
    fn convolve(&self, input: &[f32], line: usize, ring: &mut Ring, results: &mut [f32]) {
        let (depthwise, finish) = self.depthwise;
        let Window { batch, y, x } = *depthwise.window();
        match self.before {
            None => {
                depthwise.float_line(input, line, |at| at * x.input * depthwise.channels(), results)
            }
            Some(before) => {
                let (input_len, slot_len) = (input.len() / (batch * y.input), ring.slot_len);
                let slot = |input_line: usize| input_line / y.dilation % y.taps;
                for (_, at) in depthwise.input_lines(line) {
                    if ring.held[slot(at)].replace(at) != Some(at) {
                        let expanded = &mut ring.lines[slot(at) * slot_len..]
                            [..x.input * depthwise.channels()];
                        let line = |at: usize| {
                            input.get(at * input_len..(at + 1) * input_len).unwrap_or_default()
                        };
                        let (current, inputs) = (line(at), cast_slice(line(at + y.dilation)));
                        pointwise_line(
                            before,
                            at,
                            current,
                            expanded,
                            Upcoming { inputs, has_more_output: false },
                        );
                    }
                }
                depthwise.float_line(ring.lines, line, |at| slot(at) * slot_len, results);
            }
        }
        finish(line * results.len(), &[], cast_slice_mut(results));
    }
}

/// The depthwise layer's most recent input lines.
struct Ring<'a> {
    lines: &'a mut [f32],
    slot_len: usize,
    /// The line in each slot, counted through the batch.
    held: SmallVec<[Option<usize>; 8]>,
}

/// The output lines, counted through the batch, in an order in which neighbours share input lines.
fn line_order(batch: usize, y: Axis) -> impl Iterator<Item = usize> {
    let phases = move |image: usize| {
        let lines = image * y.output..(image + 1) * y.output;
        lines.clone().take(y.dilation).flat_map(move |first| (first..lines.end).step_by(y.dilation))
    };
    (0..batch).flat_map(phases)
}

fn pointwise_line(
    (layer, finish): Stage<Direct>,
    line: usize,
    input: &[f32],
    results: &mut [f32],
    upcoming: Upcoming,
) {
    layer.multiply_pixels(input, results, upcoming);
    finish(line * results.len(), &[], cast_slice_mut(results));
}

//! The common square float windows on the widest vectors, two output lines at a time.
//!
//! There the second-level cache bounds a depthwise layer, not the arithmetic. So one vector of
//! channels keeps its weights in registers and runs along both lines, loading each input once.

use std::ptr::null;
use std::sync::atomic::AtomicU32;

use super::DepthwiseFilter;
use crate::cpu::simd::{Floats, MAX_LANES, Simd, opaque, opaque_index};
use crate::cpu::{Axis, Bounds, Format, Window, dispatch};
use crate::parallel::prefetch;

/// The most input lines that two output lines read.
pub(super) const MOST_ROWS: usize = 7;

const MOST_LINE_LEN: usize = 1 << 18;

/// A line of padding. Nothing writes to it, but only what could be written takes no room in the
/// library's file. Untouched, it takes no memory either.
static ZEROS: [AtomicU32; MOST_LINE_LEN] = [const { AtomicU32::new(0) }; MOST_LINE_LEN];

pub(super) fn suits(filter: &DepthwiseFilter, Window { y, x, .. }: &Window) -> bool {
    filter.format == Format::Floats
        && filter.isa.lanes() == MAX_LANES
        && x.input.saturating_mul(filter.start.len()) <= MOST_LINE_LEN
        && (y.taps, y.stride) == (x.taps, x.stride)
        && matches!((x.taps, x.stride, x.dilation, y.dilation), (3 | 5, 1, _, _) | (3 | 5, 2, 1, 1))
}

/// One or two output lines of a window that [suits](suits) this kernel.
pub(super) struct Lines<'a> {
    pub filter: &'a DepthwiseFilter,
    pub x: Axis,
    pub bounds: Bounds,
    /// The input from each row of the first line's window on, and then from those that only the
    /// second line's has. A row in the padding has none.
    pub rows: [Option<&'a [f32]>; MOST_ROWS],
    pub upcoming: Option<Upcoming>,
}

/// Where the next lines' new inputs and their outputs start. A CPU's own prefetching copes badly
/// with a pass for each vector of channels, so each pixel asks for its share of them in order.
#[derive(Clone, Copy)]
pub(super) struct Upcoming {
    pub inputs: *const f32,
    pub outputs: *const f32,
}

impl Upcoming {
    #[inline(always)]
    fn fetch(&mut self, input_vectors: usize, output_vectors: usize) {
        for (at, vectors) in
            [(&mut self.inputs, input_vectors), (&mut self.outputs, output_vectors)]
        {
            for vector in 0..vectors {
                prefetch::line_for_reading(at.wrapping_add(vector * MAX_LANES).cast());
            }
            *at = opaque(at.wrapping_add(vectors * MAX_LANES));
        }
    }
}

impl Lines<'_> {
    pub fn compute<const LINES: usize>(&self, outputs: [&mut [f32]; LINES]) {
        dispatch!(self.filter.isa, simd => match self.upcoming {
            Some(_) => self.compute_with::<_, LINES, true>(simd, outputs),
            None => self.compute_with::<_, LINES, false>(simd, outputs),
        });
    }

    fn compute_with<S: Simd, const LINES: usize, const FETCH: bool>(
        &self,
        simd: S,
        outputs: [&mut [f32]; LINES],
    ) {
        let (x, channels) = (self.x, self.filter.start.len());
        assert!(
            channels >= S::LANES && outputs.iter().all(|line| line.len() == x.output * channels)
        );
        assert!(self.rows.iter().flatten().all(|row| row.len() >= x.input * channels));
        assert!(x.input * channels <= ZEROS.len());
        let outputs = outputs.map(<[f32]>::as_mut_ptr);
        let all_channels = match (x.taps, x.stride) {
            _ if const { S::LANES < MAX_LANES } => {
                unreachable!("no code is compiled for other sets")
            }
            (3, 1) => Self::all_channels::<S, LINES, 3, 1, FETCH>,
            (3, _) => Self::all_channels::<S, LINES, 3, 2, FETCH>,
            (_, 1) => Self::all_channels::<S, LINES, 5, 1, FETCH>,
            _ => Self::all_channels::<S, LINES, 5, 2, FETCH>,
        };
        // SAFETY: the assertions above.
        unsafe { all_channels(self, simd, outputs) };
    }

    /// # Safety
    /// There must be a vector of channels, and each row and each output must hold a whole line.
    unsafe fn all_channels<
        S: Simd,
        const LINES: usize,
        const SIDE: usize,
        const STRIDE: usize,
        const FETCH: bool,
    >(
        &self,
        simd: S,
        outputs: [*mut f32; LINES],
    ) {
        let DepthwiseFilter { words, tap_step, start, .. } = self.filter;
        let (x, words, tap_step, start) = (self.x, &words[..], *tap_step, &start[..]);
        let channels = start.len();
        assert!((SIDE * SIDE - 1) * tap_step + channels <= words.len());
        simd.vectorize(
            #[inline(always)]
            move || {
                let mut rows = [ZEROS.as_ptr().cast(); MOST_ROWS];
                for (start, row) in rows.iter_mut().zip(&self.rows) {
                    *start = opaque(row.map_or(*start, <[f32]>::as_ptr));
                }
                let mut roll = Roll::<S, LINES, SIDE, STRIDE, FETCH> {
                    simd,
                    bounds: (simd.splat(self.bounds.low), simd.splat(self.bounds.high)),
                    rows,
                    outputs,
                    padding: x.padding * channels,
                    input_len: x.input * channels,
                    output_len: x.output * channels,
                    step: x.dilation * channels,
                    upcoming: self.upcoming.unwrap_or(Upcoming { inputs: null(), outputs: null() }),
                };
                for channel in (0..channels).step_by(S::LANES) {
                    // The last vector overlaps the one before it, which is cheaper than masking.
                    let channel = channel.min(channels - S::LANES);
                    // SAFETY: the caller's promise, and the vector ends within the channels.
                    unsafe {
                        let start = simd.read(start.as_ptr().add(channel).cast());
                        let weights = read_weights(simd, words.as_ptr().add(channel), tap_step);
                        // A dilated window is a dense one on every so many pixels.
                        for phase in 0..x.dilation.min(x.output) {
                            roll.along(phase * channels + channel, start, &weights);
                        }
                    }
                }
            },
        );
    }
}

/// # Safety
/// There must be a vector for each tap, `tap_step` apart.
#[inline(always)]
unsafe fn read_weights<S: Simd, const SIDE: usize>(
    simd: S,
    mut from: *const f32,
    tap_step: usize,
) -> [[S::F32; SIDE]; SIDE] {
    let mut weights = [[simd.splat(0.0); SIDE]; SIDE];
    for weight in weights.as_flattened_mut() {
        // SAFETY: the caller's promise.
        *weight = unsafe { simd.read(from) };
        from = opaque(from.wrapping_add(tap_step));
    }
    weights
}

/// The lines, with all distances in floats. One offset serves all rows, so that they fit the registers.
struct Roll<S: Simd, const LINES: usize, const SIDE: usize, const STRIDE: usize, const FETCH: bool>
{
    simd: S,
    bounds: (S::F32, S::F32),
    rows: [*const f32; MOST_ROWS],
    outputs: [*mut f32; LINES],
    padding: usize,
    input_len: usize,
    output_len: usize,
    /// From one tap of the window to the next.
    step: usize,
    upcoming: Upcoming,
}

impl<S: Simd, const LINES: usize, const SIDE: usize, const STRIDE: usize, const FETCH: bool>
    Roll<S, LINES, SIDE, STRIDE, FETCH>
{
    const OPEN_SUMS: usize = SIDE.div_ceil(STRIDE);

    /// Computes the vector at `first`, and one at each step from there. Each column of inputs adds
    /// to the sums of all the pixels that read it, and completes the oldest of them.
    ///
    /// # Safety
    /// The rows and outputs must be whole lines, and the vector must end within its pixel.
    #[inline(always)]
    unsafe fn along(&mut self, first: usize, start: S::F32, weights: &[[S::F32; SIDE]; SIDE]) {
        let Self { simd, bounds: (low, high), step, .. } = *self;
        // The newest first.
        let mut sums = [[start; LINES]; SIDE];
        let mut from = first.wrapping_sub(self.padding);
        let mut to = first.wrapping_sub((Self::OPEN_SUMS - 1) * step);
        while (to as isize) < self.output_len as isize {
            for first_tap in 0..STRIDE {
                if from < self.input_len {
                    for row in 0..SIDE + (LINES - 1) * STRIDE {
                        // SAFETY: the column is inside the line.
                        let input = unsafe { simd.read(self.rows[row].add(from)) };
                        Self::add(&mut sums, input, weights, (row, first_tap));
                    }
                }
                from = opaque_index(from.wrapping_add(step));
            }
            if to < self.output_len {
                if FETCH {
                    self.upcoming.fetch(LINES * STRIDE * STRIDE, LINES);
                }
                for (output, sum) in self.outputs.iter().zip(sums[Self::OPEN_SUMS - 1]) {
                    // SAFETY: the pixel is inside the line.
                    unsafe { simd.write(output.add(to), sum.clamp(low, high)) };
                }
            }
            for age in (1..Self::OPEN_SUMS).rev() {
                sums[age] = sums[age - 1];
            }
            (sums[0], to) = ([start; LINES], to.wrapping_add(step));
        }
    }

    /// Adds an input to each sum whose window has it.
    #[inline(always)]
    fn add(
        sums: &mut [[S::F32; LINES]; SIDE],
        input: S::F32,
        weights: &[[S::F32; SIDE]; SIDE],
        (row, first_tap): (usize, usize),
    ) {
        for (age, sums) in sums[..Self::OPEN_SUMS].iter_mut().enumerate() {
            let tap = first_tap + age * STRIDE;
            for (line, sum) in sums.iter_mut().enumerate() {
                let kernel_row = row.wrapping_sub(line * STRIDE);
                if kernel_row < SIDE && tap < SIDE {
                    *sum = input.mul_add(weights[kernel_row][tap], *sum);
                }
            }
        }
    }
}

//! The common square float windows on the widest vectors, two output lines at a time.
//!
//! There the second-level cache bounds a depthwise layer, not the arithmetic. So one vector of
//! channels keeps its weights in registers and runs along both lines, loading each input once.

use std::ptr::null;

use super::DepthwiseFilter;
use crate::kernels::simd::{Floats, Ints, MAX_LANES, Simd, opaque};
use crate::kernels::{Axis, Bounds, Format, Window, dispatch, prefetch};

/// The most input lines that two output lines read.
pub(super) const MOST_ROWS: usize = 7;

static ZEROS: [f32; MAX_LANES] = [0.0; MAX_LANES];

pub(super) fn suits(filter: &DepthwiseFilter, Window { y, x, .. }: &Window) -> bool {
    filter.format == Format::Floats
        && filter.isa.lanes() == MAX_LANES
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
        let (x, channels) = (self.x, self.filter.start.len());
        simd.vectorize(
            #[inline(always)]
            move || {
                let nothing = Upcoming { inputs: null(), outputs: null() };
                let mut upcoming = self.upcoming.unwrap_or(nothing);
                for channel in (0..channels).step_by(S::LANES) {
                    // The last vector overlaps the one before it, which is cheaper than masking.
                    let channel = channel.min(channels - S::LANES);
                    // A dilated window is a dense one on every so many pixels.
                    for phase in 0..x.dilation.min(x.output) {
                        // SAFETY: the caller's promise, and the vector ends within the channels.
                        unsafe {
                            self.roll::<S, LINES, SIDE, STRIDE, FETCH>(
                                simd,
                                channel,
                                phase,
                                outputs,
                                &mut upcoming,
                            )
                        };
                    }
                }
            },
        );
    }

    /// Computes one vector of channels of every `dilation`th pixel from `phase` on. Each column of
    /// inputs adds to the sums of all the pixels that read it, and completes the oldest of them.
    ///
    /// # Safety
    /// See [`all_channels`](Self::all_channels); and the vector must end within the channels.
    #[inline(always)]
    unsafe fn roll<
        S: Simd,
        const LINES: usize,
        const SIDE: usize,
        const STRIDE: usize,
        const FETCH: bool,
    >(
        &self,
        simd: S,
        channel: usize,
        phase: usize,
        outputs: [*mut f32; LINES],
        upcoming: &mut Upcoming,
    ) {
        let (x, channels) = (self.x, self.filter.start.len());
        let (open_sums, row_count) = const { (SIDE.div_ceil(STRIDE), SIDE + (LINES - 1) * STRIDE) };
        let (start, weights) = self.weights::<S, SIDE>(simd, channel);
        let (low, high) = (simd.splat(self.bounds.low), simd.splat(self.bounds.high));
        let mut column = phase.wrapping_sub(x.padding);
        let mut cursors = [(ZEROS.as_ptr(), 0); MOST_ROWS];
        for (cursor, row) in cursors.iter_mut().zip(&self.rows).take(row_count) {
            if let Some(row) = row {
                let first = column.wrapping_mul(channels).wrapping_add(channel);
                *cursor = (row.as_ptr().wrapping_add(first), x.dilation * channels);
            }
        }
        // The newest first.
        let mut sums = [[start; LINES]; SIDE];
        let mut pixel = phase.wrapping_sub((open_sums - 1) * x.dilation);
        while (pixel as isize) < x.output as isize {
            for first_tap in 0..STRIDE {
                if column < x.input {
                    for (row, &(from, _)) in cursors.iter().enumerate().take(row_count) {
                        // SAFETY: the column is inside the line, or the row is one of zeros.
                        let input = unsafe { simd.read(from) };
                        for (age, sums) in sums[..open_sums].iter_mut().enumerate() {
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
                for (from, step) in cursors.iter_mut().take(row_count) {
                    *from = opaque(from.wrapping_add(*step));
                }
                column = column.wrapping_add(x.dilation);
            }
            if pixel < x.output {
                if FETCH {
                    upcoming.fetch(LINES * STRIDE * STRIDE, LINES);
                }
                for (output, sum) in outputs.iter().zip(sums[open_sums - 1]) {
                    // SAFETY: the pixel is inside the line.
                    unsafe {
                        simd.write(output.add(pixel * channels + channel), sum.clamp(low, high))
                    };
                }
            }
            for age in (1..open_sums).rev() {
                sums[age] = sums[age - 1];
            }
            (sums[0], pixel) = ([start; LINES], pixel.wrapping_add(x.dilation));
        }
    }

    /// The start values and the weights of one vector of channels.
    #[inline(always)]
    fn weights<S: Simd, const SIDE: usize>(
        &self,
        simd: S,
        channel: usize,
    ) -> (S::F32, [[S::F32; SIDE]; SIDE]) {
        let DepthwiseFilter { words, tap_step, start, .. } = self.filter;
        let start = simd.load_ints(&start[channel..][..S::LANES]).as_float_bits();
        let (words, mut weights) = (&words[channel..], [[start; SIDE]; SIDE]);
        for (tap, weight) in weights.as_flattened_mut().iter_mut().enumerate() {
            *weight = simd.load(&words[tap * tap_step..][..S::LANES]);
        }
        (start, weights)
    }
}

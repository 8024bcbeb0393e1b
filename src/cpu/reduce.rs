//! Folds many values into one: over pooling windows, across rows, or along them.
//!
//! The loops work on small arrays, which the compiler keeps in vector registers whatever the types.

use std::hint::black_box;
use std::ops::Range;

use super::simd::Simd;
use super::{Axis, Isa, Window, with_simd};
use crate::Result;
use crate::ops::reduce::Fold;
use crate::parallel::Threads;

/// The fewest channels that are folded at once. With fewer, some lanes are wasted.
const NARROWEST: usize = 8;

/// From this many pixels on, a line repays the start of [`Fold::add_blocks`].
const LONG_LINE: usize = 8;

/// The rows that are folded together, and the lanes of each.
const SIDE: usize = 16;

#[inline(always)]
fn add_block<F: Fold, const N: usize>(totals: &mut [F::Total; N], values: &[F::Element]) {
    let values = &values[..N];
    for lane in 0..N {
        totals[lane] = F::merge(totals[lane], F::lift(values[lane]));
    }
}

/// The inputs that an undilated window covers.
#[inline(always)]
pub(super) fn covered(axis: &Axis, output: usize) -> Range<usize> {
    let start = output * axis.stride;
    let inside = |padded: usize| padded.saturating_sub(axis.padding).min(axis.input);
    inside(start)..inside(start + axis.taps)
}

/// Folds each channel of NHWC images over each position of an undilated window, padding left out.
pub(crate) fn reduce_windows<F: Fold>(
    isa: Isa,
    fold: F,
    (window, channels): (Window, usize),
    input: &[F::Element],
    output: &mut [F::Element],
    threads: &mut Threads,
) -> Result<()> {
    let taps = window.y.taps.min(window.y.input) * window.x.taps.min(window.x.input);
    let cycles = output.len().saturating_mul(taps + 2) / 8;
    let pooling = Pooling { fold, window, channels, input };
    // Global pooling has only its channels to share out.
    let is_one_pixel = output.len() == channels;
    let unit = if is_one_pixel { 64 } else { channels };
    threads.for_rows(output, unit, cycles, 0, |units, slots, _| {
        let (pixel, channels) = match is_one_pixel {
            true => (0, units.start * unit..units.start * unit + slots.len()),
            false => (units.start, 0..channels),
        };
        with_simd!(isa, simd => match channels.len() {
            64.. if fits::<F, _>(simd, 64) => pooling.run::<64>(pixel, channels, slots),
            32.. if fits::<F, _>(simd, 32) => pooling.run::<32>(pixel, channels, slots),
            16.. => pooling.run::<16>(pixel, channels, slots),
            _ => pooling.run::<NARROWEST>(pixel, channels, slots),
        });
    })
}

/// Narrow sets stop at four vectors of totals. More would add only to the size of the library.
#[inline(always)]
fn fits<F: Fold, S: Simd>(_: S, channels: usize) -> bool {
    S::LANES > 4 || channels * size_of::<F::Total>() <= 64
}

#[derive(Clone, Copy)]
struct Pooling<'a, F: Fold> {
    fold: F,
    window: Window,
    channels: usize,
    input: &'a [F::Element],
}

impl<F: Fold> Pooling<'_, F> {
    /// Computes some channels of the pixels from `pixel` on, `N` at a time.
    #[inline(always)]
    fn run<const N: usize>(self, pixel: usize, channels: Range<usize>, output: &mut [F::Element]) {
        let (Window { y, x, .. }, len) = (self.window, channels.len());
        let (mut row, mut first_column, mut at) = (pixel / x.output, pixel % x.output, 0);
        while at < output.len() {
            let rows = covered(&y, row % y.output);
            let top = (row / y.output * y.input + rows.start) * x.input;
            let end_column = x.output.min(first_column + (output.len() - at) / len);
            for column in first_column..end_column {
                let columns = covered(&x, column);
                let start = (top + columns.start) * self.channels + channels.start;
                let slots = &mut output[at..];
                // The common windows are unrolled.
                match (rows.len(), columns.len()) {
                    _ if N == NARROWEST && len < N => {
                        self.narrow_pixel(start, (rows.len(), columns.len()), slots, len);
                    }
                    (2, 2) => self.pixel::<N>(start, (2, 2), &mut slots[..len]),
                    (3, 3) => self.pixel::<N>(start, (3, 3), &mut slots[..len]),
                    size => self.pixel::<N>(start, size, &mut slots[..len]),
                }
                at += len;
            }
            (row, first_column) = (row + 1, 0);
        }
    }

    /// Folds at least `N` channels over a rectangle of pixels whose first element is at `start`.
    #[inline(always)]
    fn pixel<const N: usize>(
        self,
        start: usize,
        (height, width): (usize, usize),
        slots: &mut [F::Element],
    ) {
        let row_stride = self.window.x.input * self.channels;
        let last_tap =
            height.saturating_sub(1) * row_stride + width.saturating_sub(1) * self.channels;
        let input = &self.input[start..][..last_tap + slots.len()];
        assert!(slots.len() >= N);
        let mut next = 0;
        while next < slots.len() {
            // The last block overlaps the one before it.
            let first = next.min(slots.len() - N);
            let mut totals = [F::EMPTY; N];
            for row in 0..height {
                let start = first + row * row_stride;
                if width >= LONG_LINE {
                    F::add_blocks(&mut totals, &input[start..], self.channels, width);
                    continue;
                }
                for at in (0..width).map(|column| start + column * self.channels) {
                    add_block::<F, N>(&mut totals, &input[at..at + N]);
                }
            }
            slots[first..first + N].copy_from_slice(&self.fold.finish_all(totals, height * width));
            next += N;
        }
    }

    /// Like [`pixel`](Self::pixel), for `len < NARROWEST` channels. The spare lanes read the next
    /// pixel, and write where the next output will.
    #[inline(always)]
    fn narrow_pixel(
        self,
        start: usize,
        (height, width): (usize, usize),
        slots: &mut [F::Element],
        len: usize,
    ) {
        let mut totals = [F::EMPTY; NARROWEST];
        for row in 0..height {
            let mut at = start + row * self.window.x.input * self.channels;
            for _ in 0..width {
                let padded: [_; NARROWEST];
                let block = match self.input.get(at..at + NARROWEST) {
                    Some(block) => block,
                    None => {
                        padded = pad(&self.input[at..]);
                        &padded
                    }
                };
                add_block::<F, NARROWEST>(&mut totals, block);
                at += self.channels;
            }
        }
        let results = self.fold.finish_all(totals, height * width);
        match slots.first_chunk_mut() {
            Some(block) => *block = results,
            None => slots[..len].copy_from_slice(&results[..len]),
        }
    }
}

#[cold]
#[inline(never)]
fn pad<T: Copy + Default>(values: &[T]) -> [T; NARROWEST] {
    std::array::from_fn(|lane| values.get(lane).copied().unwrap_or_default())
}

/// Folds each of the equal rows of `input`, of which there are as many as outputs.
pub(crate) fn reduce_rows<F: Fold>(
    isa: Isa,
    fold: F,
    input: &[F::Element],
    output: &mut [F::Element],
    threads: &mut Threads,
) -> Result<()> {
    let len = input.len() / output.len().max(1);
    threads.for_rows(output, 1, input.len() / 8 + 2 * output.len(), 0, |rows, slots, _| {
        with_simd!(isa, _simd => {
            for (first, slots) in rows.step_by(SIDE).zip(slots.chunks_mut(SIDE)) {
                let totals = row_totals::<F>(&input[first * len..], slots.len(), len);
                slots.copy_from_slice(&fold.finish_all(totals, len)[..slots.len()]);
            }
        });
    })
}

/// The totals of up to [`SIDE`] rows. Their lanes are merged together, which takes far fewer steps.
#[inline(always)]
fn row_totals<F: Fold>(rows: &[F::Element], count: usize, len: usize) -> [F::Total; SIDE] {
    let (mut totals, whole) = ([F::EMPTY; SIDE], len / SIDE * SIDE);
    if whole > 0 {
        let mut lanes = [[F::EMPTY; SIDE]; SIDE];
        for (index, lanes) in lanes[..count].iter_mut().enumerate() {
            let mut totals = [F::EMPTY; SIDE];
            F::add_blocks(&mut totals, &rows[index * len..], SIDE, len / SIDE);
            *lanes = totals;
        }
        let (lanes, mut halves) = (lanes.as_flattened_mut(), [F::EMPTY; SIDE * SIDE / 2]);
        merge_neighbours::<F>(black_box(&*lanes), &mut halves);
        merge_neighbours::<F>(&halves, &mut lanes[..4 * SIDE]);
        merge_neighbours::<F>(lanes, &mut halves[..2 * SIDE]);
        merge_neighbours::<F>(&halves, &mut totals);
    }
    if whole < len {
        for (index, total) in totals[..count].iter_mut().enumerate() {
            let rest = rows[index * len..][whole..len].iter();
            *total = rest.fold(*total, |total, &value| F::merge(total, F::lift(value)));
        }
    }
    totals
}

#[inline(always)]
fn merge_neighbours<F: Fold>(totals: &[F::Total], merged: &mut [F::Total]) {
    // Hidden from the optimizer, which would otherwise take all these loops apart into scalars.
    for (slot, &[even, odd]) in black_box(merged).iter_mut().zip(totals.as_chunks().0) {
        *slot = F::merge(even, odd);
    }
}

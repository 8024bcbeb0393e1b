//! Softmax and its logarithm, along rows of floats.

use super::simd::{Floats, INTERLEAVES, Simd, load_four, unrolled};
use super::{Isa, math, with_simd};
use crate::ops::elementwise::Unary;

/// Rows shorter than this would leave most lanes idle, so their exponentials are taken together.
const SHORT_ROW: usize = 8;

/// The values that go through each pass before the next starts, so that they stay in cache.
const PASS_LEN: usize = 1024;

/// Writes the softmax of `beta` times each row of `len > 0` values.
pub(crate) fn softmax(isa: Isa, len: usize, beta: f32, input: &[f32], output: &mut [f32]) {
    let pass_len = len * (PASS_LEN / len).max(1);
    for (input, output) in input.chunks(pass_len).zip(output.chunks_mut(pass_len)) {
        output.copy_from_slice(input);
        softmax_in_place(isa, len, beta, output);
    }
}

/// Like [`softmax`], for rows that are in cache.
pub(crate) fn softmax_in_place(isa: Isa, len: usize, beta: f32, rows: &mut [f32]) {
    if len < SHORT_ROW {
        return short_rows(isa, len, beta, rows);
    }
    with_simd!(isa, simd => {
        // One row's steps wait for each other, so each step goes over several rows.
        for group in rows.chunks_mut(8 * len) {
            let mut per_row = [0.0; 8];
            for (row, value) in group.chunks_exact(len).zip(&mut per_row) {
                *value = largest(simd, row);
            }
            for (row, value) in group.chunks_exact_mut(len).zip(&mut per_row) {
                *value = 1.0 / exponentiate(simd, row, *value, beta);
            }
            for (row, factor) in group.chunks_exact_mut(len).zip(per_row) {
                scale(simd, row, factor);
            }
        }
    });
}

pub(crate) fn log_softmax(isa: Isa, len: usize, input: &[f32], output: &mut [f32]) {
    with_simd!(isa.for_width(len), simd => {
        for (row, slots) in input.chunks_exact(len).zip(output.chunks_exact_mut(len)) {
            let largest = largest(simd, row);
            slots.copy_from_slice(row);
            let log_sum = exponentiate(simd, slots, largest, 1.0).ln();
            slots.iter_mut().zip(row).for_each(|(slot, x)| *slot = x - largest - log_sum);
        }
    });
}

fn short_rows(isa: Isa, len: usize, beta: f32, rows: &mut [f32]) {
    for row in rows.chunks_exact_mut(len) {
        let largest = row.iter().fold(row[0], |largest, &x| if x > largest { x } else { largest });
        row.iter_mut().for_each(|x| *x = (*x - largest) * beta);
    }
    Unary::Exp.apply(isa, None, rows);
    for row in rows.chunks_exact_mut(len) {
        let factor = 1.0 / row.iter().sum::<f32>();
        row.iter_mut().for_each(|x| *x *= factor);
    }
}

#[inline(always)]
pub(super) fn largest<S: Simd>(simd: S, row: &[f32]) -> f32 {
    let last = row.len().saturating_sub(S::LANES);
    let mut best = simd.first_lanes(row.len(), simd.load(&row[last..]), simd.splat(row[0]));
    for block in row.chunks_exact(S::LANES) {
        best = best.max(simd.load(block));
    }
    best.largest()
}

/// Replaces each `x` by `exp((x - largest) * beta)`, and returns the sum.
#[inline(always)]
fn exponentiate<S: Simd>(simd: S, row: &mut [f32], largest: f32, beta: f32) -> f32 {
    let (largest, zero) = (simd.splat(largest), simd.splat(0.0));
    let by_fours = if INTERLEAVES { row.len() - row.len() % (4 * S::LANES) } else { 0 };
    let ((fours, rest), mut sum) = (row.split_at_mut(by_fours), zero);
    for four in fours.chunks_exact_mut(4 * S::LANES) {
        let mut powers = load_four(simd, four);
        unrolled::<4>(
            #[inline(always)]
            |index| powers[index] = math::exp_of_multiple(simd, powers[index].sub(largest), beta),
        );
        for (block, powers) in four.chunks_exact_mut(S::LANES).zip(powers) {
            simd.store(block, powers);
            sum = sum.add(powers);
        }
    }
    let mut blocks = rest.chunks_exact_mut(S::LANES);
    for block in &mut blocks {
        let powers = math::exp_of_multiple(simd, simd.load(block).sub(largest), beta);
        simd.store(block, powers);
        sum = sum.add(powers);
    }
    let rest = blocks.into_remainder();
    if !rest.is_empty() {
        let powers = math::exp_of_multiple(simd, simd.load(rest).sub(largest), beta);
        simd.store(rest, powers);
        sum = sum.add(simd.first_lanes(rest.len(), powers, zero));
    }
    sum.sum()
}

#[inline(always)]
fn scale<S: Simd>(simd: S, row: &mut [f32], factor: f32) {
    let (mut blocks, factor) = (row.chunks_exact_mut(S::LANES), simd.splat(factor));
    for block in &mut blocks {
        simd.store(block, simd.load(block).mul(factor));
    }
    let rest = blocks.into_remainder();
    if !rest.is_empty() {
        simd.store(rest, simd.load(rest).mul(factor));
    }
}

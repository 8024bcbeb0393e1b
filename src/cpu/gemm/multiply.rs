//! Checks a product's sizes, and enters the loops for its format and instruction set.

use bytemuck::Pod;

use super::job::{Job, can_requantize};
use super::{Block, Ends, Layout, Panels, Rows, sparse_tiles, tile};
use crate::cpu::product::{
    BytePairProduct, FloatProduct, QuadProduct, SmallQuadProduct, WidePairProduct,
};
use crate::cpu::requantize::Requantization;
use crate::cpu::simd::{QuadProducts, Simd, Traits};
use crate::cpu::{Format, Isa, core_kind, dispatch, dispatch_integers};

/// Multiplies `rows` by the columns of `weights` from `first_column` on, as many as `output` has.
///
/// `T` is any word: it holds an `f32` for [`Format::Floats`] and an `i32` otherwise. `first_column`
/// must start a panel.
pub(crate) fn multiply<T: Pod>(
    rows: &Rows,
    weights: Panels,
    first_column: usize,
    ends: Ends<T>,
    output: Block<T>,
) {
    const { assert!(size_of::<T>() == 4) };
    if rows.count == 0 || output.columns == 0 {
        return;
    }
    let job = checked_job(rows, weights, first_column, ends, &output);
    // SAFETY: the job is checked, and its output has words.
    unsafe { cover(weights, &job) };
}

/// Like [`multiply`], but requantizes the sums while they are in registers. Before that, each row's
/// term is added to them, unless there are none.
pub(crate) fn multiply_requantizing(
    (rows, row_terms): (&Rows, &[i32]),
    weights: Panels,
    first_column: usize,
    (ends, requantization): (Ends<i32>, Requantization),
    mut output: Block<u8>,
) {
    let Layout { isa, format, .. } = weights.layout;
    assert!(can_requantize(isa.traits(), format));
    let mut job = match requantization {
        Requantization::Bytes(_) => checked_job(rows, weights, first_column, ends, &output),
        Requantization::Floats(..) => {
            checked_job(rows, weights, first_column, ends, &output.words())
        }
    };
    (job.requantization, job.row_terms) = (Some((requantization, first_column)), row_terms);
    // SAFETY: the job is checked, and its output has the elements that its requantization writes.
    unsafe { cover(weights, &job) };
}

/// Asserts what [`Job`] asks for, but for the size of the output's elements.
#[inline(always)]
fn checked_job<'a, T: Pod, U>(
    rows: &'a Rows,
    Panels { layout, bytes, .. }: Panels<'a>,
    first_column: usize,
    ends: Ends<'a, T>,
    output: &Block<U>,
) -> Job<'a> {
    let (first_panel, end_column) =
        (layout.isa.vectors_for(first_column), first_column + output.columns);
    assert!(rows.count > 0 && rows.count == output.rows && rows.reach() <= rows.bytes.len());
    assert!(rows.segments.len() * rows.segment_words == layout.depth);
    assert!(first_panel * layout.isa.lanes() == first_column && end_column <= layout.columns);
    assert!(bytes.len() >= layout.bytes());
    let start = if ends.start.is_empty() { &[] } else { &ends.start[first_column..end_column] };
    Job {
        rows,
        weights: &bytes[first_panel * layout.panel_stride()..],
        panel_stride: layout.panel_stride(),
        start: if start.is_empty() { &[] } else { bytemuck::cast_slice(start) },
        bounds: ends.bounds,
        output: output.start.cast(),
        output_stride: output.stride,
        columns: output.columns,
        requantization: None,
        row_terms: &[],
        loads_halves: core_kind::loads_halves(),
    }
}

/// # Safety
/// See [`Job`]; and the job must have been made from these weights.
#[inline(always)]
unsafe fn cover(weights: Panels, job: &Job) {
    let layout = weights.layout;
    // SAFETY: the caller's promise.
    unsafe {
        match (layout.format, layout.isa) {
            (Format::Floats, isa) => dispatch!(isa, simd => {
                if !(weights.is_finite && sparse_tiles::try_cover(simd, job)) {
                    tile::cover::<_, FloatProduct>(simd, job);
                }
            }),
            #[cfg(target_arch = "aarch64")]
            (Format::I8mm, Isa::I8mm(i8mm)) if job.rows.segment_words.is_multiple_of(2) => {
                super::i8mm::cover(i8mm, job)
            }
            (Format::WidePairs | Format::BytePairs, isa) if isa.traits().is_only_for_quads() => {
                dispatch!(isa, simd => cover_integers(simd, layout.format, job))
            }
            (format, isa) => dispatch_integers!(isa, simd => cover_integers(simd, format, job)),
        }
    }
}

/// Only the formats that an instruction set can be given are compiled for it.
///
/// # Safety
/// See [`Job`].
unsafe fn cover_integers<S: Simd>(simd: S, format: Format, job: &Job) {
    // SAFETY: the caller's promise.
    unsafe {
        match format {
            Format::WidePairs if const { !S::TRAITS.is_only_for_quads() } => {
                tile::cover::<S, WidePairProduct>(simd, job)
            }
            Format::BytePairs if const { !S::TRAITS.is_only_for_quads() } => {
                tile::cover::<S, BytePairProduct>(simd, job)
            }
            Format::Quads if const { !matches!(S::TRAITS.quads, QuadProducts::Slow) } => {
                tile::cover::<S, QuadProduct>(simd, job);
            }
            Format::SmallQuads if const { matches!(S::TRAITS.quads, QuadProducts::Small) } => {
                tile::cover::<S, SmallQuadProduct>(simd, job);
            }
            _ => unreachable!("{} has no products of {format:?}", S::TRAITS.name),
        }
    }
}

/// Roughly the CPU cycles that this many multiply-adds take.
pub(crate) fn cycles(isa: Isa, format: Format, macs: usize) -> usize {
    let Traits { lanes, quads, .. } = isa.traits();
    macs / match format {
        Format::Floats => 2 * lanes.min(8),
        // The narrow sets take the two halves of a pair one after the other.
        Format::WidePairs | Format::BytePairs if lanes == 4 => lanes,
        Format::WidePairs | Format::BytePairs => 3 * lanes,
        Format::Quads | Format::SmallQuads if quads == QuadProducts::Widening => 2 * lanes,
        Format::SmallQuads => 4 * lanes,
        Format::Quads => 5 * lanes,
        Format::I8mm => 10 * lanes,
    }
}

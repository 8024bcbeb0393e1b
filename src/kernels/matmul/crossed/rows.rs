//! Copies the rows of a product, scaled to suit balanced weights.

use bytemuck::{Pod, Zeroable, cast_slice_mut};

use super::balance::EXPONENT_BITS;
use super::{Balance, Method, is_compiled_for};
use crate::kernels::math;
use crate::kernels::matmul::Rows;
use crate::kernels::simd::{Floats, MAX_LANES, Simd};

/// A row's largest value is scaled to between this and twice this, which makes typical ones as large
/// as the weights.
const PEAK: f32 = 4.0;

/// The rows that are copied together. One row's steps would wait for each other.
const BUNDLE: usize = 4;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct RowTerms {
    /// What undoes the row's own scaling. It is zero for a row of zeros.
    pub scale: f32,
    /// Minus the sum of the products of each crossed pair of inputs.
    pub offset: f32,
}

impl RowTerms {
    /// Whether the row has an infinite value, and so has no scaling of its own.
    pub fn is_infinite(&self) -> bool {
        self.scale == f32::INFINITY
    }
}

/// The floats from one row to the next: an odd number of cache lines, to spread the sets.
fn row_step(depth: usize) -> usize {
    (depth.div_ceil(MAX_LANES) | 1) * MAX_LANES
}

pub(super) fn scratch_bytes(rows: usize, depth: usize) -> usize {
    let per_row = 4 * row_step(depth) + size_of::<RowTerms>();
    rows.next_multiple_of(BUNDLE).saturating_mul(per_row).next_multiple_of(64)
}

/// Joins each row's segments and applies the scales of the depths. For a crossed product it also
/// scales each row to its [`PEAK`]; for a plain one the terms mean nothing.
///
/// There must be a row, and several segments must each be a whole number of vectors.
#[inline(always)]
pub(super) fn scale<'a, S: Simd>(
    simd: S,
    rows: &Rows<'a>,
    (balance, method): (&Balance, Method),
    scratch: &'a mut [u8],
) -> (Rows<'a>, &'a [RowTerms]) {
    assert!(const { is_compiled_for(S::LANES) });
    let depth = rows.segments.len() * rows.segment_words;
    assert!(rows.reach() <= rows.bytes.len());
    assert!(rows.segments.len() == 1 || rows.segment_words.is_multiple_of(S::LANES));
    assert!(
        balance.depth_scales.len().min(balance.pair_factors.len())
            >= depth.next_multiple_of(S::LANES)
    );

    let (step, count) = (row_step(depth), rows.count.next_multiple_of(BUNDLE));
    let (values, terms) = scratch.split_at_mut(4 * count * step);
    let (values, terms): (&mut [f32], &mut [RowTerms]) =
        (cast_slice_mut(values), cast_slice_mut(terms));
    let mut starts = rows.starts();
    for (slots, terms) in values.chunks_exact_mut(BUNDLE * step).zip(terms.as_chunks_mut().0) {
        // The last bundle is filled up with the first row.
        let starts = std::array::from_fn(|_| starts.next().unwrap_or(0));
        let bundle = Bundle { simd, rows, balance, starts };
        match method {
            Method::Crossed => *terms = bundle.copy_normalized(slots),
            Method::Plain => bundle.copy(slots),
        }
    }
    let matrix = Rows::matrix(values, rows.count, depth, step);
    (Rows { upcoming: rows.upcoming, ..matrix }, &terms[..rows.count])
}

/// Rows whose sizes [`scale`] has checked. Its methods take `BUNDLE` rows of slots.
struct Bundle<'a, S> {
    simd: S,
    rows: &'a Rows<'a>,
    balance: &'a Balance,
    starts: [usize; BUNDLE],
}

impl<S: Simd> Bundle<'_, S> {
    /// Visits each vector of depths, with its first depth and each row's scaled inputs.
    #[inline(always)]
    fn for_each_vector(&self, mut visit: impl FnMut(usize, [S::F32; BUNDLE])) {
        let words = self.rows.segment_words;
        let whole = words / S::LANES * S::LANES;
        for (index, &segment) in self.rows.segments.iter().enumerate() {
            for word in (0..whole).step_by(S::LANES) {
                let depth = index * words + word;
                // SAFETY: the vector lies in the segment.
                visit(depth, unsafe { self.read(segment + 4 * word, depth, S::LANES) });
            }
            if whole < words {
                // SAFETY: this is the rest of the only segment.
                visit(whole, unsafe { self.read(segment + 4 * whole, whole, words - whole) });
            }
        }
    }

    /// # Safety
    /// Each row must have `count` words from the byte `offset` on, and `depth` start a vector.
    #[inline(always)]
    unsafe fn read(&self, offset: usize, depth: usize, count: usize) -> [S::F32; BUNDLE] {
        let simd = self.simd;
        // SAFETY: the caller's promise, and the scales fill whole vectors.
        unsafe {
            let scales = simd.read(self.balance.depth_scales.as_ptr().add(depth));
            let mut vectors = [scales; BUNDLE];
            for (vector, start) in vectors.iter_mut().zip(self.starts) {
                let from = self.rows.bytes.as_ptr().add(start + offset).cast();
                let is_whole = count == S::LANES;
                *vector = scales.mul(if is_whole {
                    simd.read(from)
                } else {
                    simd.read_first(from, count)
                });
            }
            vectors
        }
    }

    #[inline(always)]
    fn write(&self, slots: &mut [f32], depth: usize, vectors: [S::F32; BUNDLE]) {
        let step = slots.len() / BUNDLE;
        assert!(depth + S::LANES <= step);
        for (row, vector) in vectors.into_iter().enumerate() {
            // SAFETY: the vector ends within its row's share of the slots.
            unsafe { self.simd.write(slots.as_mut_ptr().add(row * step + depth), vector) };
        }
    }

    #[inline(always)]
    fn copy(&self, slots: &mut [f32]) {
        self.for_each_vector(
            #[inline(always)]
            |depth, vectors| self.write(slots, depth, vectors),
        );
    }

    #[inline(always)]
    fn copy_normalized(&self, slots: &mut [f32]) -> [RowTerms; BUNDLE] {
        let (simd, zeros) = (self.simd, [self.simd.splat(0.0); BUNDLE]);
        let mut peaks = zeros;
        self.for_each_vector(
            #[inline(always)]
            |_, vectors| {
                for (peak, vector) in peaks.iter_mut().zip(vectors) {
                    // This skips NaN, which reaches all of the row's sums anyway.
                    *peak = math::abs(simd, vector).max(*peak);
                }
            },
        );
        let (mut terms, mut factors) = ([RowTerms::zeroed(); BUNDLE], zeros);
        for ((terms, factor), peaks) in terms.iter_mut().zip(&mut factors).zip(peaks) {
            let scale = f32::from_bits(peaks.largest().to_bits() & EXPONENT_BITS) / PEAK;
            // Smaller scales may have no inverse. Such a row counts as zeros.
            terms.scale = if scale < f32::MIN_POSITIVE { 0.0 } else { scale };
            *factor = simd.splat(if scale.is_normal() { 1.0 / scale } else { 1.0 });
        }

        let mut offsets = zeros;
        self.for_each_vector(
            #[inline(always)]
            |depth, mut vectors| {
                let halves = simd.load(&self.balance.pair_factors[depth..][..S::LANES]);
                for ((vector, offsets), factor) in vectors.iter_mut().zip(&mut offsets).zip(factors)
                {
                    *vector = vector.mul(factor);
                    *offsets = vector.mul(simd.swap_neighbours(*vector)).mul_add(halves, *offsets);
                }
                self.write(slots, depth, vectors);
            },
        );
        for (terms, offsets) in terms.iter_mut().zip(offsets) {
            terms.offset = offsets.sum();
        }
        terms
    }
}

//! Finishes a tile's sums and writes them to the output.

use super::job::{Cursor, Job, can_requantize};
use crate::cpu::product::Product;
use crate::cpu::requantize::{ByteRequantizer, FloatChannels, Requantization};
use crate::cpu::simd::{Floats, Ints, MAX_LANES, Simd, opaque};
use crate::cpu::{Bounds, Format};
use crate::ops::layers::DynamicRange;
use crate::parallel::prefetch;

/// Moves the cursor's output on to the next tile.
///
/// # Safety
/// See [`Job`]; and the job must have `ROWS` rows and `VECTORS` panels from the cursor on.
#[inline(always)]
pub(super) unsafe fn store<S: Simd, P: Product<S>, const ROWS: usize, const VECTORS: usize>(
    simd: S,
    job: &Job,
    cursor: &mut Cursor,
    sums: [[P::Vector; VECTORS]; ROWS],
) {
    let mut words = P::finish(simd, sums, job.bounds);
    if let Some((requantization, channel)) = job.requantization
        && const { can_requantize(S::TRAITS, P::FORMAT) }
    {
        let first_row = cursor.rows_done;
        cursor.rows_done += ROWS;
        if !job.row_terms.is_empty() {
            add_terms(simd, &job.row_terms[first_row..], &mut words);
        }
        let column = cursor.panel * S::LANES;
        let mut width = (job.columns - column).min(VECTORS * S::LANES);
        if const { S::LANES < MAX_LANES } {
            if width < VECTORS * S::LANES {
                let (to, stride) = (cursor.output.cast::<u8>(), job.output_stride);
                cursor.output =
                    to.wrapping_add(ROWS * stride * requantization.result_bytes()).cast();
                let (sums, requantization) = (words, requantization.skip(first_row));
                let edge = Edge { requantization, channel: channel + column, bounds: job.bounds };
                // SAFETY: the caller's promise.
                return unsafe { edge.write(simd, sums.as_flattened(), width, (to, stride)) };
            }
            width = VECTORS * S::LANES;
        }
        match requantization {
            Requantization::Bytes(requantizer) => {
                let channels = (requantizer, channel + column, width);
                // SAFETY: the caller's promise.
                return unsafe { write_bytes(simd, job, channels, cursor, words) };
            }
            Requantization::Floats(requantizer, ranges) => {
                let channels = requantizer.channels(channel + column, width);
                to_reals(simd, &channels, &ranges[first_row..], &mut words);
                job.bounds.apply(simd, words.as_flattened_mut());
            }
        }
    }
    // SAFETY: the caller's promise.
    unsafe { write_words::<S, P, ROWS, VECTORS>(simd, job, cursor, words) };
}

/// # Safety
/// See [`store`].
#[inline(always)]
unsafe fn write_words<S: Simd, P: Product<S>, const ROWS: usize, const VECTORS: usize>(
    simd: S,
    job: &Job,
    cursor: &mut Cursor,
    words: [[S::F32; VECTORS]; ROWS],
) {
    let in_last_vector = job.columns - (cursor.panel + VECTORS - 1) * S::LANES;
    // Without more output this asks for the line that is about to be written, which is harmless.
    let ahead = usize::from(job.rows.upcoming.has_more_output) * job.rows.count * job.output_stride;
    let mut next_row = || {
        let row = cursor.output;
        if const { matches!(P::FORMAT, Format::Floats) } {
            for line in 0..const { (VECTORS * S::LANES).div_ceil(16) } {
                prefetch::line_for_reading(row.wrapping_add(ahead + 16 * line).cast());
            }
        }
        cursor.output = opaque(row.wrapping_add(job.output_stride)).cast_mut();
        row
    };
    // SAFETY: all vectors but the last end within the job's columns, and that one is cut to fit.
    unsafe {
        if in_last_vector >= S::LANES {
            for vectors in &words {
                let row = next_row();
                for (index, &vector) in vectors.iter().enumerate() {
                    simd.write(row.add(index * S::LANES), vector);
                }
            }
            return;
        }
        for vectors in &words {
            let row = next_row();
            for (index, &vector) in vectors[..VECTORS - 1].iter().enumerate() {
                simd.write(row.add(index * S::LANES), vector);
            }
            simd.write_first(
                row.add((VECTORS - 1) * S::LANES),
                vectors[VECTORS - 1],
                in_last_vector,
            );
        }
    }
}

/// # Safety
/// See [`store`].
#[inline(always)]
unsafe fn write_bytes<S: Simd, const ROWS: usize, const VECTORS: usize>(
    simd: S,
    job: &Job,
    (requantizer, channel, width): (&ByteRequantizer, usize, usize),
    cursor: &mut Cursor,
    mut words: [[S::F32; VECTORS]; ROWS],
) {
    let output = cursor.output.cast::<u8>();
    cursor.output = cursor.output.wrapping_byte_add(ROWS * job.output_stride);
    let is_dense = job.output_stride == VECTORS * S::LANES && job.columns == job.output_stride;
    if const { VECTORS <= 2 && S::LANES == MAX_LANES } && is_dense {
        // Narrow rows without gaps between them are requantized several at once.
        let requantizer = requantizer.for_channels(simd, channel);
        // SAFETY: the tile has all the columns of these rows.
        let slots = unsafe { std::slice::from_raw_parts_mut(output, ROWS * VECTORS * S::LANES) };
        for first in (0..ROWS * VECTORS).step_by(4) {
            let end = (first + 4).min(ROWS * VECTORS);
            let reals = &mut words.as_flattened_mut()[first..end];
            requantizer.scale(reals);
            requantizer.limit(reals);
            requantizer.store_reals(reals, &mut slots[first * S::LANES..end * S::LANES]);
        }
        return;
    }
    for first in (0..VECTORS).step_by(4) {
        let (column, count) = (first * S::LANES, (VECTORS - first).min(4));
        let requantizer = requantizer.for_channels(simd, channel + column);
        // Each stage goes over all rows, so that an in-order core has independent work.
        for row in &mut words {
            requantizer.scale(&mut row[first..][..count]);
        }
        if !requantizer.saturates() {
            for row in &mut words {
                requantizer.limit(&mut row[first..][..count]);
            }
        }
        let (len, mut to) = ((width - column).min(count * S::LANES), output.wrapping_add(column));
        for row in &words {
            // SAFETY: the bytes lie in one of the job's rows, and within its columns.
            let slots = unsafe { std::slice::from_raw_parts_mut(to, len) };
            requantizer.store_reals(&row[first..][..count], slots);
            to = opaque(to.wrapping_add(job.output_stride)).cast_mut();
        }
    }
}

/// A tile whose last vector is not whole. Without masks that takes much code, so all tiles share it.
struct Edge<'a> {
    /// For the tile's first row and column.
    requantization: Requantization<'a>,
    channel: usize,
    bounds: Bounds,
}

impl Edge<'_> {
    /// # Safety
    /// `to` must be valid for `width` results in each row of `sums`, which start `stride` apart.
    #[inline(never)]
    unsafe fn write<S: Simd>(
        &self,
        simd: S,
        sums: &[S::F32],
        width: usize,
        (to, stride): (*mut u8, usize),
    ) {
        for (row, sums) in sums.chunks_exact(width.div_ceil(S::LANES)).enumerate() {
            for (column, sum) in (0..width).step_by(S::LANES).zip(sums) {
                let (channel, len) = (self.channel + column, (width - column).min(S::LANES));
                let at = row * stride + column;
                match self.requantization {
                    Requantization::Bytes(requantizer) => {
                        // SAFETY: the caller's promise.
                        let slots = unsafe { std::slice::from_raw_parts_mut(to.add(at), len) };
                        requantizer.for_channels(simd, channel).store(&[sum.to_bits()], slots);
                    }
                    Requantization::Floats(requantizer, ranges) => {
                        let terms = requantizer.channels(channel, len).vector(simd, 0);
                        let mut real = [terms.real(sum.to_bits(), ranges[row])];
                        self.bounds.apply(simd, &mut real);
                        // SAFETY: the caller's promise.
                        let slots = unsafe {
                            std::slice::from_raw_parts_mut(to.cast::<f32>().add(at), len)
                        };
                        simd.store(slots, real[0]);
                    }
                }
            }
        }
    }
}

#[inline(always)]
fn add_terms<S: Simd, const ROWS: usize, const VECTORS: usize>(
    simd: S,
    terms: &[i32],
    words: &mut [[S::F32; VECTORS]; ROWS],
) {
    for (row, &term) in words.iter_mut().zip(&terms[..ROWS]) {
        for word in row {
            *word = word.to_bits().add(simd.splat_int(term)).as_float_bits();
        }
    }
}

#[inline(always)]
fn to_reals<S: Simd, const ROWS: usize, const VECTORS: usize>(
    simd: S,
    channels: &FloatChannels,
    ranges: &[DynamicRange],
    words: &mut [[S::F32; VECTORS]; ROWS],
) {
    for index in 0..VECTORS {
        let terms = channels.vector(simd, index * S::LANES);
        for (row, &range) in words.iter_mut().zip(&ranges[..ROWS]) {
            row[index] = terms.real(row[index].to_bits(), range);
        }
    }
}

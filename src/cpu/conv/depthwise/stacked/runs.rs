//! The stacked kernel for four lanes, which keeps the whole filter of a band in registers.
//!
//! That takes bands of half a vector. A *run* of neighbouring pixels then fills the vectors, and
//! gives an in-order core independent work.

use super::filter::{LEAST_BAND, SIDE};
use super::slide::{Lines, Rows};
use crate::cpu::Format;
use crate::cpu::conv::staging;
use crate::cpu::requantize::ChannelRequantizer;
use crate::cpu::simd::{Ints, Simd, opaque, opaque_index};

const RUN: usize = 4;

/// A word for each channel of a band.
type Words<S> = [<S as Simd>::I32; 2];

impl Lines<'_> {
    /// Computes the band that starts at channel `first`, and has these `words` of the filter.
    ///
    /// # Safety
    /// Each row must be a whole input line, and `results` a whole output line for each window.
    pub(super) unsafe fn in_runs<S: Simd>(
        &self,
        simd: S,
        first: usize,
        words: &[i32],
        results: &mut [u8],
    ) {
        let flip = staging::offset(self.filter.isa, self.filter.input, Format::Quads) as u8;
        let compute = match (flip != 0 || self.filter.offset != 0, self.x.stride) {
            (false, 1) => Self::runs::<S, false, 1>,
            (false, _) => Self::runs::<S, false, 2>,
            (true, 1) => Self::runs::<S, true, 1>,
            (true, _) => Self::runs::<S, true, 2>,
        };
        // SAFETY: the caller's promise.
        unsafe { compute(self, simd, (first, flip), words, results) };
    }

    /// # Safety
    /// See [`in_runs`](Self::in_runs).
    unsafe fn runs<S: Simd, const ADJUSTS: bool, const STRIDE: usize>(
        &self,
        simd: S,
        (first, flip): (usize, u8),
        words: &[i32],
        results: &mut [u8],
    ) {
        let (x, channels, offset) = (self.x, self.filter.channels, self.filter.offset as u8);
        assert!(first + LEAST_BAND <= channels);
        simd.vectorize(
            #[inline(always)]
            || {
                let words = &words[..(SIDE + 1) * 4 * S::LANES];
                let vector = |index: usize| simd.load_ints(&words[index * S::LANES..]);
                let part = |part: usize| [vector(4 * part), vector(4 * part + 1)];
                let band = Band::<S, ADJUSTS> {
                    simd,
                    weights: [part(0), part(1), part(2)],
                    start: part(SIDE),
                    requantizer: self.requantizer.for_dealt(simd, first, LEAST_BAND),
                    offsets: simd.splat_int(i32::from_le_bytes([offset, offset, offset, 0])),
                    flip: simd.splat_int(i32::from_le_bytes([flip; 4])),
                    padding: [self.padding; LEAST_BAND],
                    width: x.input,
                    channels,
                };
                for (line, rows) in self.rows.iter().enumerate() {
                    let mut cursor = Cursor::new(rows, first, x.padding, channels);
                    let to = results.as_mut_ptr().wrapping_add(line * x.output * channels + first);
                    // SAFETY: the caller's promise, and a pixel has the band.
                    unsafe { band.line::<STRIDE>(&mut cursor, to, x.output) };
                }
            },
        );
    }
}

/// The next column of a line.
struct Cursor {
    rows: [*const u8; SIDE],
    /// It wraps around in the padding before the line, as does `offset`.
    position: usize,
    /// The same in bytes.
    offset: usize,
}

impl Cursor {
    #[inline(always)]
    fn new(rows: &Rows, first: usize, padding: usize, channels: usize) -> Self {
        let (rows, position) = (rows.map(|row| row[first..].as_ptr()), padding.wrapping_neg());
        Self { rows, position, offset: position.wrapping_mul(channels) }
    }
}

/// With `ADJUSTS`, the inputs' sign is flipped and the weights have an offset, as for `u8`s.
struct Band<S: Simd, const ADJUSTS: bool> {
    simd: S,
    weights: [Words<S>; SIDE],
    start: Words<S>,
    requantizer: ChannelRequantizer<S>,
    offsets: S::I32,
    flip: S::I32,
    padding: [u8; LEAST_BAND],
    /// The pixels of an input line.
    width: usize,
    channels: usize,
}

impl<S: Simd, const ADJUSTS: bool> Band<S, ADJUSTS> {
    /// # Safety
    /// The cursor's rows must have the band in `width` pixels, and `to` in `pixels`.
    #[inline(always)]
    unsafe fn line<const STRIDE: usize>(
        &self,
        cursor: &mut Cursor,
        mut to: *mut u8,
        pixels: usize,
    ) {
        // SAFETY: the caller's promise. A run that may meet padding is told so.
        unsafe {
            // The columns that a run shares with the one before it.
            let mut shared = [self.start; SIDE - 1];
            for column in &mut shared[..SIDE - STRIDE] {
                *column = self.next_column::<true>(cursor);
            }
            let mut left = pixels;
            while left > 0 {
                let inside = self.width.saturating_sub(cursor.position) / (RUN * STRIDE);
                for _ in 0..inside.min(left / RUN) {
                    let sums = self.run::<STRIDE, false>(cursor, &mut shared);
                    (to, left) = (self.write(sums, to, RUN), left - RUN);
                }
                if left > 0 {
                    let (sums, count) =
                        (self.run::<STRIDE, true>(cursor, &mut shared), left.min(RUN));
                    (to, left) = (self.write(sums, to, count), left - count);
                }
            }
        }
    }

    /// # Safety
    /// See [`next_column`](Self::next_column), for `RUN * STRIDE` of them.
    #[inline(always)]
    unsafe fn run<const STRIDE: usize, const PADDED: bool>(
        &self,
        cursor: &mut Cursor,
        shared: &mut [Words<S>; SIDE - 1],
    ) -> [Words<S>; RUN] {
        let mut sums = [self.start; RUN];
        for sums in &mut sums {
            let mut window = [shared[0], shared[1], shared[1]];
            for column in &mut window[SIDE - STRIDE..] {
                // SAFETY: the caller's promise.
                *column = unsafe { self.next_column::<PADDED>(cursor) };
            }
            for (column, weights) in window.into_iter().zip(self.weights) {
                for (half, sum) in sums.iter_mut().enumerate() {
                    if ADJUSTS {
                        // The compiler computes this once for all the windows that have the column.
                        let zero = self.simd.splat_int(0);
                        *sum = sum.add(zero.add_quad_products(column[half], self.offsets));
                    }
                    *sum = sum.add_quad_products(column[half], weights[half]);
                }
            }
            *shared = [window[STRIDE], window[SIDE - 1]];
        }
        sums
    }

    /// # Safety
    /// See [`line`](Self::line); and unless it is `PADDED`, the column must be in the line.
    #[inline(always)]
    unsafe fn next_column<const PADDED: bool>(&self, cursor: &mut Cursor) -> Words<S> {
        let (mut vectors, is_inside) = ([self.flip; SIDE], !PADDED || cursor.position < self.width);
        for (vector, row) in vectors.iter_mut().zip(cursor.rows) {
            let inside = row.wrapping_add(cursor.offset);
            let from = std::hint::select_unpredictable(is_inside, inside, self.padding.as_ptr());
            // SAFETY: the caller's promise, and the padding is as long as a band.
            *vector = unsafe { self.simd.read_half(from) };
            if ADJUSTS {
                *vector = vector.xor(self.flip);
            }
        }
        cursor.position = cursor.position.wrapping_add(1);
        cursor.offset = opaque_index(cursor.offset.wrapping_add(self.channels));
        let [top, middle, bottom] = vectors;
        // The fourth weight is zero.
        let [low, high, ..] = self.simd.stack_dealt([top, middle, bottom, middle]);
        [low, high]
    }

    /// Returns where the next pixel goes.
    ///
    /// # Safety
    /// `to` must have the band in `count` pixels.
    #[inline(always)]
    unsafe fn write(&self, sums: [Words<S>; RUN], mut to: *mut u8, count: usize) -> *mut u8 {
        let mut reals = [self.simd.splat(0.0); 2 * RUN];
        for (real, sum) in reals.iter_mut().zip(sums.as_flattened()) {
            *real = sum.as_float_bits();
        }
        let (first, second) = reals.split_at_mut(RUN);
        self.requantizer.scale(first);
        self.requantizer.scale(second);
        self.requantizer.limit(&mut reals);
        let mut bytes = [[0; LEAST_BAND]; RUN];
        for (reals, slots) in reals.chunks_exact(4).zip(bytes.chunks_exact_mut(2)) {
            self.requantizer.store_reals(reals, slots.as_flattened_mut());
        }
        for (pixel, band) in bytes.into_iter().enumerate() {
            if pixel < count {
                // SAFETY: the caller's promise.
                unsafe { to.cast::<[u8; LEAST_BAND]>().write(band) };
                to = opaque(to.wrapping_add(self.channels)).cast_mut();
            }
        }
        to
    }
}

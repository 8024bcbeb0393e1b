//! Slides the window along a few lines, a band of channels at a time.

use std::ops::Range;

use super::filter::{
    LEAST_BAND, SIDE, StackedFilter, bands, parts, takes_pairs, takes_runs, widest_band,
};
use crate::cpu::conv::staging;
use crate::cpu::requantize::{ByteRequantizer, ChannelRequantizer};
use crate::cpu::simd::{Floats, Ints, MAX_LANES, QuadProducts, Simd, opaque};
use crate::cpu::{Axis, Format};

/// A word for each of a vector's bytes.
pub(super) type Words<S> = [<S as Simd>::I32; 4];

/// The input line that each row of the window meets.
pub(super) type Rows<'a> = [&'a [u8]; SIDE];

/// Consecutive lines of results.
pub(super) struct Lines<'a> {
    pub filter: &'a StackedFilter,
    pub requantizer: &'a ByteRequantizer,
    /// For each line.
    pub rows: &'a [Rows<'a>],
    pub x: Axis,
    pub padding: u8,
}

impl Lines<'_> {
    pub fn compute<S: Simd>(&self, simd: S, results: &mut [u8]) {
        let line_len = self.x.input * self.filter.channels;
        assert!(self.rows.as_flattened().iter().all(|row| row.len() >= line_len));
        assert!(results.len() == self.rows.len() * self.x.output * self.filter.channels);
        let (channels, widest) = (self.filter.channels, 4 * S::LANES);
        let words = self.filter.words.chunks_exact(parts(S::TRAITS) * widest);
        for (band, words) in bands(channels, widest_band(S::TRAITS)).zip(words) {
            let slide = match widest >> band.len().trailing_zeros() {
                1 => self.slider::<S, 1>(),
                2 => self.slider::<S, 2>(),
                4 => self.slider::<S, 4>(),
                _ => self.slider::<S, 8>(),
            };
            // SAFETY: the lengths of the lines are asserted above.
            unsafe { slide(self, simd, band.start, words, results) };
        }
    }

    #[inline(always)]
    fn slider<S: Simd, const PLACES: usize>(&self) -> Slider<Self, S> {
        if const { 4 * S::LANES / PLACES < LEAST_BAND || matches!(S::TRAITS.quads, QuadProducts::Slow) }
        {
            unreachable!("there is no such band, so no code is compiled");
        } else if const { takes_runs(S::TRAITS) } {
            Self::in_runs::<S>
        } else if const { takes_pairs(S::TRAITS) } || self.filter.offset == 0 {
            Self::slide::<S, false, PLACES>
        } else {
            Self::slide::<S, true, PLACES>
        }
    }

    /// Computes the band that starts at channel `first`, and has these `words` of the filter.
    ///
    /// # Safety
    /// Each row must be a whole input line, and `results` a whole output line for each window.
    unsafe fn slide<S: Simd, const OFFSET: bool, const PLACES: usize>(
        &self,
        simd: S,
        first: usize,
        words: &[i32],
        results: &mut [u8],
    ) {
        let line_len = self.x.output * self.filter.channels;
        simd.vectorize(
            #[inline(always)]
            || {
                let mut band = Band::<S, OFFSET, PLACES>::new(simd, self, first, words);
                for (line, [top, middle, bottom]) in self.rows.iter().enumerate() {
                    let start = |row: &[u8]| row.as_ptr().wrapping_add(first);
                    band.rows = [start(top), start(middle), start(bottom)];
                    // SAFETY: the caller's promise, and `new` asserts that a pixel has the band.
                    unsafe {
                        let results = results.as_mut_ptr().add(line * line_len + first);
                        if const { takes_pairs(S::TRAITS) } {
                            band.slide_pairs(results)
                        } else {
                            band.slide(results)
                        }
                    }
                }
            },
        );
    }
}

type Slider<L, S> = unsafe fn(&L, S, usize, &[i32], &mut [u8]);

/// What stays in registers for one band, which is at several equally spaced `PLACES` at once.
pub(super) struct Band<S: Simd, const OFFSET: bool, const PLACES: usize> {
    pub simd: S,
    pub x: Axis,
    pub channels: usize,
    /// The output pixels from one place to the next.
    spacing: usize,
    /// While the first place is at an input position below this, the last one is in the line too.
    inside: usize,
    /// Where the band starts in the first pixel of each input line.
    rows: [*const u8; SIDE],
    /// Its [`parts`] of the filter.
    words: *const i32,
    requantizer: ChannelRequantizer<S>,
    offsets: S::I32,
    flip: S::I32,
    padding: u8,
}

impl<S: Simd, const OFFSET: bool, const PLACES: usize> Band<S, OFFSET, PLACES> {
    const WIDTH: usize = 4 * S::LANES / PLACES;

    #[inline(always)]
    fn new(simd: S, lines: &Lines, first: usize, words: &[i32]) -> Self {
        let Lines { filter, requantizer, x, padding, .. } = *lines;
        let StackedFilter { isa, input, channels, offset, .. } = *filter;
        let (flip, offset) = (staging::offset(isa, input, Format::Quads) as u8, offset as u8);
        assert!(first + Self::WIDTH <= channels && words.len() == parts(S::TRAITS) * 4 * S::LANES);
        let spacing = x.output / PLACES;
        Self {
            simd,
            x,
            channels,
            spacing,
            inside: x.input.saturating_sub((PLACES - 1) * spacing * x.stride),
            rows: [std::ptr::null(); SIDE],
            words: words.as_ptr(),
            requantizer: requantizer.for_dealt(simd, first, Self::WIDTH),
            offsets: simd.splat_int(i32::from_le_bytes([offset, offset, offset, 0])),
            flip: simd.splat_int(i32::from_le_bytes([flip; 4])),
            padding,
        }
    }

    /// Each column adds to all the sums that it is part of, so only those are kept. It is stacked a
    /// step early, because the CPU cannot look far enough ahead to overlap such long chains itself.
    ///
    /// # Safety
    /// The rows and `results` must each have the band in all pixels of a line.
    #[inline(always)]
    unsafe fn slide(&mut self, results: *mut u8) {
        // SAFETY: the caller's promise, and at each of the pixels every place is in the line.
        unsafe {
            let (mut sums, mut column) = (self.begin(self.stacked(0)), self.stacked(1));
            if self.x.stride == 2 {
                for pixel in self.pixels() {
                    self.forget_words();
                    let last = self.stacked(2 * pixel + 2);
                    sums = self.add(sums, column, 1);
                    column = self.stacked(2 * pixel + 3);
                    self.write(results.add(pixel * self.channels), self.add(sums, last, 2));
                    sums = self.begin(last);
                }
                return;
            }
            let (mut sums, mut next) = (self.add(sums, column, 1), self.begin(column));
            column = self.stacked(2);
            for pixel in self.pixels() {
                self.forget_words();
                let complete = self.add(sums, column, 2);
                (sums, next) = (self.add(next, column, 1), self.begin(column));
                column = self.stacked(pixel + 3);
                self.write(results.add(pixel * self.channels), complete);
            }
        }
    }

    /// Those of the first place. The last place ends with the line, and the others may run into
    /// pixels that are done already.
    #[inline(always)]
    pub fn pixels(&self) -> Range<usize> {
        0..self.x.output - (PLACES - 1) * self.spacing
    }

    /// Keeps the compiler from loading them once, only to copy them to the stack.
    #[inline(always)]
    pub fn forget_words(&mut self) {
        self.words = opaque(self.words);
    }

    /// The position is that of the first place, and counts from the start of the padding.
    ///
    /// # Safety
    /// See [`slide`](Self::slide).
    #[inline(always)]
    pub unsafe fn column(&self, position: usize) -> [S::I32; SIDE] {
        let position = position.wrapping_sub(self.x.padding);
        // SAFETY: the caller's promise, and each place is known or checked to be in the line.
        unsafe {
            if position < self.inside {
                self.inputs::<false>(position)
            } else {
                std::hint::cold_path();
                self.inputs::<true>(position)
            }
        }
    }

    /// # Safety
    /// See [`slide`](Self::slide).
    #[inline(always)]
    unsafe fn stacked(&self, position: usize) -> Words<S> {
        // SAFETY: the caller's promise.
        let [top, middle, bottom] = unsafe { self.column(position) };
        // The fourth weight is zero.
        self.simd.stack_dealt([top, middle, bottom, middle])
    }

    /// # Safety
    /// See [`slide`](Self::slide); and unless it is `PADDED`, every place must be in the line.
    #[inline(always)]
    unsafe fn inputs<const PADDED: bool>(&self, position: usize) -> [S::I32; SIDE] {
        let (mut vectors, step) = ([self.flip; SIDE], self.spacing * self.x.stride);
        for (vector, row) in vectors.iter_mut().zip(self.rows) {
            let mut bytes = [self.padding; 4 * MAX_LANES];
            let mut from = row.wrapping_add(position.wrapping_mul(self.channels));
            for place in 0..PLACES {
                if !PADDED || position.wrapping_add(place * step) < self.x.input {
                    // SAFETY: the place is in the line.
                    let band = unsafe { std::slice::from_raw_parts(from, Self::WIDTH) };
                    bytes[place * Self::WIDTH..][..Self::WIDTH].copy_from_slice(band);
                }
                from = opaque(from.wrapping_add(step * self.channels));
            }
            *vector = self.simd.load_bytes(&bytes).xor(self.flip);
        }
        vectors
    }

    /// # Safety
    /// The band must be writable at `to`, and at the later places.
    #[inline(always)]
    pub unsafe fn write(&self, mut to: *mut u8, sums: Words<S>) {
        let results = self.simd.to_array(self.requantizer.narrow_dealt(&sums).as_float_bits());
        for place in 0..PLACES {
            let band = &bytemuck::bytes_of(&results)[place * Self::WIDTH..][..Self::WIDTH];
            // SAFETY: the caller's promise.
            unsafe { to.copy_from_nonoverlapping(band.as_ptr(), Self::WIDTH) };
            to = opaque(to.wrapping_add(self.spacing * self.channels)).cast_mut();
        }
    }

    /// The weights of a product or, after those, the start values.
    #[inline(always)]
    pub fn part(&self, part: usize) -> Words<S> {
        assert!(part < parts(S::TRAITS));
        let mut vectors = [self.flip; 4];
        for (index, vector) in vectors.iter_mut().enumerate() {
            let from = self.words.wrapping_add((4 * part + index) * S::LANES);
            // SAFETY: `new` asserts that there are this many words, which outlive the band.
            *vector = unsafe { self.simd.read(from.cast()) }.to_bits();
        }
        vectors
    }

    #[inline(always)]
    fn begin(&self, column: Words<S>) -> Words<S> {
        self.add(self.part(SIDE), column, 0)
    }

    #[inline(always)]
    fn add(&self, mut sums: Words<S>, column: Words<S>, tap: usize) -> Words<S> {
        let weights = self.part(tap);
        for (index, sum) in sums.iter_mut().enumerate() {
            if OFFSET {
                // The same for each tap, so the compiler computes it once for the column.
                *sum =
                    sum.add(self.simd.splat_int(0).add_quad_products(column[index], self.offsets));
            }
            *sum = sum.add_quad_products(column[index], weights[index]);
        }
        sums
    }
}

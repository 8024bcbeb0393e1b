//! One row of bytes times a few columns, requantized to bytes, as in streaming audio models.
//!
//! Such a product takes under a hundred cycles. Staging its row and finding its tiles would take
//! longer, so this reads the row where it is, and has only one tile.

use bytemuck::cast_slice;

use super::{Layout, Panels, can_requantize};
use crate::cpu::requantize::ByteRequantizer;
use crate::cpu::simd::{Floats, Ints, Simd, load_four};
use crate::cpu::{Format, dispatch_integers};

pub(crate) struct Gemv<'a> {
    pub inputs: &'a [u8],
    /// What gives an input the sign that quad products take, by xor.
    pub flip: u8,
    pub weights: Panels<'a>,
    pub start: &'a [i32],
    pub requantizer: &'a ByteRequantizer,
}

impl Gemv<'_> {
    pub fn suits(layout: &Layout) -> bool {
        layout.format == Format::Quads
            && can_requantize(layout.isa.traits(), layout.format)
            && layout.panels() <= 4
    }

    /// Writes a byte for each column.
    #[inline]
    pub fn multiply(&self, results: &mut [u8]) {
        dispatch_integers!(self.weights.layout.isa, simd => self.enter(simd, results));
    }

    #[inline(always)]
    fn enter<S: Simd>(&self, simd: S, results: &mut [u8]) {
        if const { !can_requantize(S::TRAITS, Format::Quads) } {
            unreachable!("{} has no requantizing GEMV", S::TRAITS.name);
        } else {
            simd.vectorize(
                #[inline(always)]
                || {
                    let sums = match results.len().div_ceil(S::LANES) {
                        1 => self.sums::<S, 1>(simd),
                        2 => self.sums::<S, 2>(simd),
                        3 => self.sums::<S, 3>(simd),
                        _ => self.sums::<S, 4>(simd),
                    };
                    self.requantizer.for_channels(simd, 0).store(&sums, results);
                },
            );
        }
    }

    #[inline(always)]
    fn sums<S: Simd, const VECTORS: usize>(&self, simd: S) -> [S::I32; 4] {
        let (stride, vector_bytes) = (self.weights.layout.panel_stride(), 4 * S::LANES);
        let (words, rest) = self.inputs.as_chunks::<4>();
        assert!(self.inputs.len().div_ceil(4) * vector_bytes <= stride);
        assert!(stride <= self.weights.bytes.len() / VECTORS);
        let (flips, zero) = (simd.splat_int(i32::from_ne_bytes([self.flip; 4])), simd.splat_int(0));

        // Several sums for each column keep the multiplications from waiting for each other.
        let mut chains = [[zero; VECTORS]; 4];
        let mut cursor = Cursor { simd, flips, weights: self.weights.bytes.as_ptr(), stride };
        let (turns, others) = words.as_chunks::<4>();
        // SAFETY: each panel has a vector for each word, and each word is added once.
        unsafe {
            for turn in turns {
                for (sums, &word) in chains.iter_mut().zip(turn) {
                    cursor.add(sums, word);
                }
            }
            for &word in others {
                cursor.add(&mut chains[0], word);
            }
            if let Some(last) = rest.len().checked_sub(1) {
                // Past the last input the weights are zero.
                cursor.add(&mut chains[1], std::array::from_fn(|index| rest[index.min(last)]));
            }
        }

        let mut totals = [zero; 4];
        for (panel, start) in
            load_four(simd, cast_slice(self.start)).into_iter().take(VECTORS).enumerate()
        {
            let [a, b, c, d] = chains.each_ref().map(|sums| sums[panel]);
            totals[panel] = start.to_bits().add(a).add(b).add(c.add(d));
        }
        totals
    }
}

struct Cursor<S: Simd> {
    simd: S,
    flips: S::I32,
    weights: *const u8,
    stride: usize,
}

impl<S: Simd> Cursor<S> {
    /// Adds the products of the next word.
    ///
    /// # Safety
    /// There must be a panel for each sum, with another vector.
    #[inline(always)]
    unsafe fn add(&mut self, sums: &mut [S::I32], word: [u8; 4]) {
        let inputs = self.simd.splat_int(i32::from_ne_bytes(word)).xor(self.flips);
        for (panel, sum) in sums.iter_mut().enumerate() {
            // SAFETY: the caller's promise.
            let weights = unsafe { self.simd.read(self.weights.add(panel * self.stride).cast()) };
            *sum = sum.add_quad_products(inputs, weights.to_bits());
        }
        self.weights = self.weights.wrapping_add(4 * S::LANES);
    }
}

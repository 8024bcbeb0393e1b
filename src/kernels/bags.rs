//! Sums the rows of a table that each bag of indices picks, without copying them first.

use super::simd::{Floats, Simd};
use super::{Isa, with_simd};

/// With fewer sums, each addition would wait for the one before it.
const CHAINS: usize = 4;

pub(crate) struct Bags<'a> {
    pub table: &'a [f32],
    /// Not 0.
    pub row_len: usize,
    /// The picks of one bag. Not 0.
    pub bag_len: usize,
    /// What each sum is multiplied by.
    pub factor: f32,
}

impl Bags<'_> {
    /// Writes a row for each bag of `picks`.
    pub fn sum(&self, isa: Isa, picks: &[usize], output: &mut [f32]) {
        with_simd!(isa, simd => {
            for (bag, row) in output.chunks_mut(self.row_len).enumerate() {
                self.sum_one(simd, &picks[bag * self.bag_len..][..self.bag_len], row);
            }
        });
    }

    #[inline(always)]
    fn sum_one<S: Simd>(&self, simd: S, picks: &[usize], row: &mut [f32]) {
        let (turns, others) = picks.as_chunks::<CHAINS>();
        for (vector, slots) in row.chunks_mut(S::LANES).enumerate() {
            // Lanes past the end of a row read the next one, and are not stored.
            let columns = &self.table[vector * S::LANES..];
            let mut sums = [simd.splat(0.0); CHAINS];
            for turn in turns {
                for (sum, pick) in sums.iter_mut().zip(turn) {
                    *sum = sum.add(simd.load(&columns[pick * self.row_len..]));
                }
            }
            for pick in others {
                sums[0] = sums[0].add(simd.load(&columns[pick * self.row_len..]));
            }
            let [a, b, c, d] = sums;
            simd.store(slots, a.add(b).add(c.add(d)).mul(simd.splat(self.factor)));
        }
    }
}

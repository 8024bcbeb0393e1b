//! Centers each tensor in a lane, which holds one tensor at a time.
//!
//! Of two threads, one writes the first half of a tensor and the other the second. Here each thus
//! stays on its own side of a lane's middle, and overwrites no lines that the other has in its cache.
//! Taking those over can double the time of a layer if the cores are on different chiplets.

use std::collections::BTreeSet;

use super::{ALIGNMENT, Allocator};

#[derive(Default)]
pub(super) struct Lanes {
    /// That of the largest tensor that each lane has held.
    sizes: Vec<usize>,
    free_by_size: BTreeSet<(usize, usize)>,
}

impl Allocator for Lanes {
    /// Returns a lane: the smallest free one that is large enough, or else the one that grows least.
    fn claim(&mut self, bytes: usize) -> usize {
        let free = &mut self.free_by_size;
        let Some(&(size, lane)) = free.range((bytes, 0)..).next().or(free.last()) else {
            self.sizes.push(bytes);
            return self.sizes.len() - 1;
        };
        free.remove(&(size, lane));
        self.sizes[lane] = size.max(bytes);
        lane
    }

    fn release(&mut self, lane: usize, _: usize) {
        self.free_by_size.insert((self.sizes[lane], lane));
    }
}

impl Lanes {
    pub fn total_bytes(&self) -> usize {
        self.sizes.iter().copied().fold(0, usize::saturating_add)
    }

    /// The offset for each claim, given as its lane and its bytes.
    pub fn offsets(&self, claims: impl Iterator<Item = (usize, usize)>) -> Vec<usize> {
        let mut starts = vec![0_usize];
        for (lane, &size) in self.sizes.iter().enumerate() {
            starts.push(starts[lane].saturating_add(size));
        }
        let margin = |lane: usize, bytes| (self.sizes[lane] - bytes) / 2 / ALIGNMENT * ALIGNMENT;
        claims.map(|(lane, bytes)| starts[lane].saturating_add(margin(lane, bytes))).collect()
    }
}

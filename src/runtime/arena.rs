//! Lays out tensors in one block of memory, reusing the space of those that are no longer needed.

use std::collections::{BTreeMap, BTreeSet};

use crate::tensor::sanitizer;

/// Each tensor that is not a part of another starts on its own cache line.
const ALIGNMENT: usize = 64;

/// What the sanitizer needs after a tensor to tell an overrun from an access to the next one.
const GAP: usize = if sanitizer::IS_ON { ALIGNMENT } else { 0 };

/// A tensor's size, and the first and last step that use it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Lifetime {
    pub bytes: usize,
    pub first: usize,
    pub last: usize,
    /// A tensor of which this one is a part, and the offset within that.
    pub inside: Option<(usize, usize)>,
}

/// Gives each tensor an offset, and returns the offsets and the arena's size.
///
/// It plays the run through with a best-fit allocator. That takes `n log n` time, and tends to hand
/// a step the memory that was used just before, which is still in cache.
pub(super) fn lay_out(lifetimes: &[Lifetime]) -> (Vec<usize>, usize) {
    let mut lifetimes = lifetimes.to_vec();
    for index in 0..lifetimes.len() {
        point_at_outermost(&mut lifetimes, index);
        // A tensor lives for as long as any of its parts.
        if let Lifetime { first, last, inside: Some((whole, _)), .. } = lifetimes[index] {
            let whole = &mut lifetimes[whole];
            (whole.first, whole.last) = (whole.first.min(first), whole.last.max(last));
        }
    }
    let mut wholes: Vec<_> =
        (0..lifetimes.len()).filter(|&i| lifetimes[i].inside.is_none()).collect();
    wholes.sort_by_key(|&index| lifetimes[index].first);

    let mut space = FreeSpace::default();
    let mut live = BTreeSet::new();
    let mut offsets = vec![0; lifetimes.len()];
    for index in wholes {
        let lifetime = lifetimes[index];
        while let Some(&(last, offset, bytes)) = live.first()
            && last < lifetime.first
        {
            live.pop_first();
            space.release(offset, bytes);
        }
        let bytes = lifetime.bytes.max(1).next_multiple_of(ALIGNMENT) + GAP;
        offsets[index] = space.claim(bytes);
        live.insert((lifetime.last, offsets[index], bytes));
    }
    for (index, lifetime) in lifetimes.iter().enumerate() {
        if let Some((whole, offset)) = lifetime.inside {
            offsets[index] = offsets[whole].saturating_add(offset);
        }
    }
    (offsets, space.end)
}

/// Makes a part of a part, and each tensor on the way out, a part of the outermost one.
fn point_at_outermost(lifetimes: &mut [Lifetime], mut index: usize) {
    let mut path = Vec::new();
    while let Some((whole, offset)) = lifetimes[index].inside {
        path.push((index, offset));
        index = whole;
    }
    let mut total = 0;
    for (part, offset) in path.into_iter().rev() {
        total += offset;
        lifetimes[part].inside = Some((index, total));
    }
}

#[derive(Default)]
struct FreeSpace {
    size_by_offset: BTreeMap<usize, usize>,
    by_size: BTreeSet<(usize, usize)>,
    /// Saturates, so that an impossible size fails when it is allocated.
    end: usize,
}

impl FreeSpace {
    fn claim(&mut self, bytes: usize) -> usize {
        if let Some(&(size, offset)) = self.by_size.range((bytes, 0)..).next() {
            self.remove(offset, size);
            if size > bytes {
                self.insert(offset.saturating_add(bytes), size - bytes);
            }
            return offset;
        }
        let offset = self.take_gap_ending_at(self.end);
        self.end = offset.saturating_add(bytes);
        offset
    }

    fn release(&mut self, offset: usize, bytes: usize) {
        let start = self.take_gap_ending_at(offset);
        let mut end = offset.saturating_add(bytes);
        if let Some(&size) = self.size_by_offset.get(&end) {
            self.remove(end, size);
            end += size;
        }
        self.insert(start, end - start);
    }

    /// Removes the gap that ends at `end` and returns its start, or `end` if there is none.
    fn take_gap_ending_at(&mut self, end: usize) -> usize {
        match self.size_by_offset.range(..end).next_back() {
            Some((&offset, &size)) if offset + size == end => {
                self.remove(offset, size);
                offset
            }
            _ => end,
        }
    }

    fn insert(&mut self, offset: usize, size: usize) {
        self.size_by_offset.insert(offset, size);
        self.by_size.insert((size, offset));
    }

    fn remove(&mut self, offset: usize, size: usize) {
        self.size_by_offset.remove(&offset);
        self.by_size.remove(&(size, offset));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_chain_needs_two_buffers() {
        let chain: Vec<_> =
            (0..50).map(|i| Lifetime { bytes: 640, first: i, last: i + 1, inside: None }).collect();
        assert_eq!(lay_out(&chain).1, 2 * (640 + GAP));
    }

    #[test]
    fn tensors_that_live_together_never_overlap() {
        let mut rng = fastrand::Rng::with_seed(1);
        let random = |i: usize| Lifetime {
            bytes: rng.usize(1..999),
            first: i / 2,
            last: i / 2 + rng.usize(0..9),
            inside: None,
        };
        let lifetimes: Vec<_> = (0..400).map(random).collect();
        let (offsets, size) = lay_out(&lifetimes);
        for (i, (a, &a_start)) in lifetimes.iter().zip(&offsets).enumerate() {
            assert!(a_start.is_multiple_of(ALIGNMENT) && a_start + a.bytes <= size);
            for (b, &b_start) in lifetimes.iter().zip(&offsets).skip(i + 1) {
                let apart = a_start + a.bytes <= b_start || b_start + b.bytes <= a_start;
                assert!(apart || a.last < b.first, "{a:?} overlaps {b:?}");
            }
        }
    }
}

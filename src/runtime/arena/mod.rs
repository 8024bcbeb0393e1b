//! Lays out tensors in one block of memory, reusing the space of those that are no longer needed.

mod best_fit;
mod lanes;

use std::collections::BTreeSet;

use crate::tensor::sanitizer;
use best_fit::FreeSpace;
use lanes::Lanes;

/// Each tensor that is not a part of another starts on its own cache line.
const ALIGNMENT: usize = 64;

/// What the sanitizer needs after a tensor to tell an overrun from an access to the next one.
const GAP: usize = if sanitizer::IS_ON { ALIGNMENT } else { 0 };

/// Lanes that take more than this beyond a compact arena lose more in cache misses than they save.
const MOST_EXTRA_BYTES: usize = 2 << 20;

/// How an arena's tensors are placed. It changes no result.
#[derive(Clone, Copy, Debug)]
pub(super) enum Arrangement {
    Compact,
    /// In [`lanes`], unless those take too much memory.
    Centered,
}

impl Arrangement {
    pub fn for_threads(threads: usize) -> Self {
        if threads > 1 { Self::Centered } else { Self::Compact }
    }
}

/// A tensor's size, and the first and last step that use it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Lifetime {
    pub bytes: usize,
    pub first: usize,
    pub last: usize,
    /// A tensor of which this one is a part, and the offset within that.
    pub inside: Option<(usize, usize)>,
}

impl Lifetime {
    fn padded_bytes(&self) -> usize {
        self.bytes.max(1).next_multiple_of(ALIGNMENT) + GAP
    }
}

trait Allocator {
    /// Returns a number by which it knows the space.
    fn claim(&mut self, bytes: usize) -> usize;
    fn release(&mut self, space: usize, bytes: usize);
}

/// Gives each tensor an offset in `n log n` time, and returns the offsets and the arena's size.
pub(super) fn lay_out(lifetimes: &[Lifetime], arrangement: Arrangement) -> (Vec<usize>, usize) {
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

    let in_order: Vec<_> = wholes.iter().map(|&index| lifetimes[index]).collect();
    let (whole_offsets, size) = arrange(&in_order, arrangement);
    let mut offsets = vec![0; lifetimes.len()];
    for (index, offset) in wholes.into_iter().zip(whole_offsets) {
        offsets[index] = offset;
    }
    for (index, lifetime) in lifetimes.iter().enumerate() {
        if let Some((whole, offset)) = lifetime.inside {
            offsets[index] = offsets[whole].saturating_add(offset);
        }
    }
    (offsets, size)
}

/// Like [`lay_out`], for whole tensors in the order of their first use.
fn arrange(lifetimes: &[Lifetime], arrangement: Arrangement) -> (Vec<usize>, usize) {
    let mut space = FreeSpace::default();
    let compact_offsets = play_through(lifetimes, &mut space);
    if let Arrangement::Centered = arrangement {
        let mut lanes = Lanes::default();
        let lane_of = play_through(lifetimes, &mut lanes);
        if lanes.total_bytes().saturating_sub(space.end) <= MOST_EXTRA_BYTES {
            let claims = lane_of.into_iter().zip(lifetimes.iter().map(Lifetime::padded_bytes));
            return (lanes.offsets(claims), lanes.total_bytes());
        }
    }
    (compact_offsets, space.end)
}

/// Claims and releases space as a run would, and returns what each tensor was given.
fn play_through(lifetimes: &[Lifetime], allocator: &mut impl Allocator) -> Vec<usize> {
    let mut live = BTreeSet::new();
    let mut spaces = Vec::with_capacity(lifetimes.len());
    for lifetime in lifetimes {
        while let Some(&(last, space, bytes)) = live.first()
            && last < lifetime.first
        {
            live.pop_first();
            allocator.release(space, bytes);
        }
        let space = allocator.claim(lifetime.padded_bytes());
        live.insert((lifetime.last, space, lifetime.padded_bytes()));
        spaces.push(space);
    }
    spaces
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

#[cfg(test)]
mod tests {
    use super::*;

    const ARRANGEMENTS: [Arrangement; 2] = [Arrangement::Compact, Arrangement::Centered];

    /// Tensors of these sizes, each read by the step that writes the next.
    fn chain(sizes: &[usize]) -> Vec<Lifetime> {
        let link = |(i, &bytes)| Lifetime { bytes, first: i, last: i + 1, inside: None };
        sizes.iter().enumerate().map(link).collect()
    }

    #[test]
    fn a_chain_needs_two_buffers() {
        for arrangement in ARRANGEMENTS {
            assert_eq!(lay_out(&chain(&[640; 50]), arrangement).1, 2 * (640 + GAP));
        }
    }

    #[test]
    fn centered_tensors_that_share_space_share_their_middle() {
        let sizes = [1024, 4096, 2048, 512, 128, 8192];
        let (offsets, _) = lay_out(&chain(&sizes), Arrangement::Centered);
        let middle = |index: usize| offsets[index] + sizes[index] / 2;
        for index in 2..sizes.len() {
            assert_eq!(middle(index), middle(index - 2), "tensor {index}");
        }
    }

    #[test]
    fn lanes_that_take_too_much_memory_are_not_used() {
        // Both lanes would have to hold a large tensor, though the two never live together.
        let large = 2 * MOST_EXTRA_BYTES;
        let lifetimes = chain(&[large, 64, 64, large]);
        let compact = lay_out(&lifetimes, Arrangement::Compact);
        assert!(compact.1 < large + MOST_EXTRA_BYTES);
        assert_eq!(lay_out(&lifetimes, Arrangement::Centered), compact);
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
        for arrangement in ARRANGEMENTS {
            let (offsets, size) = lay_out(&lifetimes, arrangement);
            for (i, (a, &a_start)) in lifetimes.iter().zip(&offsets).enumerate() {
                assert!(a_start.is_multiple_of(ALIGNMENT) && a_start + a.bytes <= size);
                for (b, &b_start) in lifetimes.iter().zip(&offsets).skip(i + 1) {
                    let apart = a_start + a.bytes <= b_start || b_start + b.bytes <= a_start;
                    assert!(apart || a.last < b.first, "{a:?} overlaps {b:?}");
                }
            }
        }
    }
}

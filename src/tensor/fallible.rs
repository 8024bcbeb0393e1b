//! Ways to fill collections in which a refused allocation is an error instead of an abort.
//!
//! Use them wherever a tensor's size decides the length.

use std::borrow::Cow;
use std::collections::BinaryHeap;

use super::budget::Charge;
use super::reserve;
use crate::Result;

/// Like [`Iterator::collect`].
pub(crate) fn collect_vec<T>(items: impl ExactSizeIterator<Item = T>) -> Result<Vec<T>> {
    let mut values = Vec::new();
    reserve(&mut values, items.len())?;
    values.extend(items);
    Ok(values)
}

/// Like [`slice::to_vec`].
pub(crate) fn copy_vec<T: Copy>(values: &[T]) -> Result<Vec<T>> {
    collect_vec(values.iter().copied())
}

/// Like [`Cow::into_owned`].
pub(crate) fn into_vec<T: Copy>(values: Cow<[T]>) -> Result<Vec<T>> {
    match values {
        Cow::Borrowed(values) => copy_vec(values),
        Cow::Owned(values) => Ok(values),
    }
}

/// Like [`Vec::push`].
pub(crate) fn push<T>(values: &mut Vec<T>, value: T) -> Result<()> {
    reserve(values, 1).map(|()| values.push(value))
}

/// Like [`BinaryHeap::reserve`].
pub(crate) fn reserve_heap<T: Ord>(heap: &mut BinaryHeap<T>, additional: usize) -> Result<()> {
    if additional > heap.capacity() - heap.len() {
        let mut larger = Vec::new();
        reserve(&mut larger, additional.max(heap.len()).saturating_add(heap.len()))?;
        larger.extend(heap.drain());
        *heap = larger.into();
    }
    Ok(())
}

/// For code that allocates up to `bytes` by itself: asks the budget and the system for as much
/// first. The result counts against the budget for as long as the charge is kept.
pub(crate) fn with_room<T>(bytes: usize, build: impl FnOnce() -> T) -> Result<(T, Charge)> {
    let mut trial = Vec::<u8>::new();
    reserve(&mut trial, bytes)?;
    // The optimizer would remove an allocation that nothing uses.
    drop(std::hint::black_box(trial));
    let charge = Charge::new(bytes)?;
    #[cfg(fuzzing)]
    let build = || crate::fuzzing::allocator::overlook(build);
    Ok((build(), charge))
}

//! Counts the memory that an interpreter holds against its limit.
//!
//! Operators and kernels allocate in many places, so the budget belongs to the thread while that
//! loads, plans or runs. Only allocating and freeing touch the count.

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crate::{Error, Result};

static HELD_BY_PROCESS: AtomicU64 = AtomicU64::new(0);

thread_local! {
    static CURRENT: RefCell<Option<Budget>> = const { RefCell::new(None) };
}

/// What all models and interpreters hold together.
pub(crate) fn held_by_process() -> u64 {
    HELD_BY_PROCESS.load(Relaxed)
}

/// A limit and what counts against it. Clones share the count.
#[derive(Clone, Debug)]
pub(crate) struct Budget(Arc<Account>);

#[derive(Debug)]
struct Account {
    limit: u64,
    held: AtomicU64,
}

impl Budget {
    pub fn new(limit: u64) -> Self {
        Self(Arc::new(Account { limit, held: AtomicU64::new(0) }))
    }

    /// A separate budget with the same limit, from which what this one holds is already taken.
    pub fn branch(&self) -> Self {
        Self(Arc::new(Account { limit: self.0.limit, held: AtomicU64::new(self.held()) }))
    }

    pub fn held(&self) -> u64 {
        self.0.held.load(Relaxed)
    }

    /// Counts what `work` allocates on this thread.
    pub fn apply<R>(&self, work: impl FnOnce() -> R) -> R {
        struct Restore(Option<Budget>);

        impl Drop for Restore {
            fn drop(&mut self) {
                Budget::exchange(&mut self.0);
            }
        }

        let _restore = Restore(CURRENT.replace(Some(self.clone())));
        work()
    }

    /// Swaps `budget` with the thread's. Unlike [`apply`](Self::apply), it needs no atomic.
    #[inline]
    pub fn exchange(budget: &mut Option<Self>) {
        CURRENT.with_borrow_mut(|current| std::mem::swap(current, budget));
    }
}

/// Fails unless the thread's budget has room for `bytes` more.
pub(crate) fn check_room(bytes: usize) -> Result<()> {
    #[cfg(fuzzing)]
    crate::fuzzing::allocator::announce(bytes);
    CURRENT.with_borrow(|budget| match budget {
        Some(budget) if budget.held().saturating_add(bytes as u64) > budget.0.limit => {
            Err(Error::OverLimit(format!(
                "The model needs {bytes} bytes of memory besides the {} that it holds, above the \
                 limit of {}.",
                budget.held(),
                budget.0.limit
            )))
        }
        _ => Ok(()),
    })
}

/// Bytes that count against a budget until this is dropped.
#[derive(Default)]
pub(crate) struct Charge {
    budget: Option<Budget>,
    bytes: u64,
}

impl Charge {
    /// Takes `bytes` from the thread's budget.
    pub fn new(bytes: usize) -> Result<Self> {
        check_room(bytes)?;
        let charge = Self { budget: CURRENT.with_borrow(Clone::clone), bytes: bytes as u64 };
        if let Some(budget) = &charge.budget {
            budget.0.held.fetch_add(charge.bytes, Relaxed);
            HELD_BY_PROCESS.fetch_add(charge.bytes, Relaxed);
        }
        Ok(charge)
    }
}

impl Drop for Charge {
    #[inline]
    fn drop(&mut self) {
        if let Some(budget) = &self.budget {
            budget.0.held.fetch_sub(self.bytes, Relaxed);
            HELD_BY_PROCESS.fetch_sub(self.bytes, Relaxed);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tensor::{AlignedBytes, zeroed_vec};

    #[test]
    fn memory_counts_until_it_is_freed() {
        let budget = Budget::new(1000);
        let first = budget.apply(|| AlignedBytes::zeroed(600)).unwrap();
        assert!(matches!(budget.apply(|| AlignedBytes::zeroed(600)), Err(Error::OverLimit(_))));
        assert!(budget.apply(|| zeroed_vec::<f32>(150)).is_err());
        assert!(AlignedBytes::zeroed(600).is_ok(), "the budget ends with `apply`");
        drop(first);
        assert_eq!(budget.held(), 0);
    }

    #[test]
    fn branches_share_only_what_came_before() {
        let model = Budget::new(1000);
        let _constant = model.apply(|| Charge::new(300)).unwrap();
        let [first, second] = [model.branch(), model.branch()];
        let _tensor = first.apply(|| Charge::new(700)).unwrap();
        assert_eq!([model.held(), first.held(), second.held()], [300, 1000, 300]);
    }
}

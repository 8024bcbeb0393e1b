//! Spreads a kernel's tasks over threads, and lends each of them scratch memory.
#![allow(unsafe_code, reason = "tasks write disjoint parts of one output")]

mod cancellation;
mod cores;
mod denormals;
mod packing;
mod pool;
pub(crate) mod prefetch;
mod stand_in;

use std::marker::PhantomData;
use std::mem::replace;
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use bytemuck::Pod;

pub use cancellation::Cancellation;
pub(crate) use cores::big_cores;
pub(crate) use denormals::{with_denormals_flushed, with_denormals_kept};
pub(crate) use packing::pack_rows;
pub(crate) use pool::share;

use crate::tensor::{AlignedBytes, sanitizer};
use crate::{Error, Result};
use cancellation::Watch;
use pool::{CacheLine, Pool};

/// Work under about this many CPU cycles stays on one thread: handing it over would cost as much as
/// it saves. Any higher, and a small step between two large ones would gather and scatter their data.
const PARALLEL_CYCLES: usize = 4_000;

/// The least work that [`Sharing::LargeSteps`] shares out.
const LARGE_STEP_CYCLES: usize = 14_000;

/// Work is cut into tasks of at least this many cycles, and at most this many for each thread. With
/// several, a thread that starts late or shares its core holds nobody up for long.
const TASK_CYCLES: usize = 20_000;
const MOST_TASKS_PER_THREAD: usize = 4;

/// Cancellation is noticed between tasks, so even one thread cuts work that is longer than this.
pub(crate) const LONGEST_TASK_CYCLES: usize = 30_000_000;
const MOST_TASKS: usize = 1 << 20;

/// Which work goes to several threads.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Sharing {
    /// All that is likely to repay a hand-over.
    #[default]
    Most,
    LargeSteps,
    Nothing,
}

/// An interpreter's threads and scratch memory. Both grow on first use, and then stay.
pub(crate) struct Workspace {
    pub threads: Threads,
    shared: AlignedBytes,
    /// Buffers for [`lend`](Self::lend), the outermost loan's last.
    loans: Vec<AlignedBytes>,
}

impl Workspace {
    pub fn new(threads: usize) -> Self {
        let scratch = (0..threads).map(|_| CacheLine::default()).collect();
        let (pool, sharing) = (Pool::new(threads), Sharing::Most);
        let watch = Watch::default();
        let threads = Threads { pool, scratch, scratch_len: 0, loops: 0, sharing, watch };
        Self { threads, shared: AlignedBytes::default(), loans: Vec::new() }
    }

    /// Like [`with_scratch`](Self::with_scratch), for work that needs the whole workspace meanwhile.
    pub fn lend<T: Pod>(
        &mut self,
        len: usize,
        work: impl FnOnce(&mut [T], &mut Self) -> Result<()>,
    ) -> Result<()> {
        let mut buffer = self.loans.pop().unwrap_or_default();
        buffer.set_len(len.saturating_mul(size_of::<T>()))?;
        let outcome = work(bytemuck::cast_slice_mut(&mut buffer), self);
        self.loans.push(buffer);
        outcome
    }

    /// Scratch memory with arbitrary contents that outlasts a parallel loop, and the threads.
    pub fn with_scratch<T: Pod>(&mut self, len: usize) -> Result<(&mut [T], &mut Threads)> {
        self.shared.set_len(len.saturating_mul(size_of::<T>()))?;
        Ok((bytemuck::cast_slice_mut(&mut self.shared), &mut self.threads))
    }
}

/// Runs loops in parallel. No result may depend on which thread ran a task, or on how many there are.
pub(crate) struct Threads {
    pool: Pool,
    scratch: Vec<CacheLine<Mutex<Scratch>>>,
    scratch_len: usize,
    /// How many loops have run in parallel.
    loops: u64,
    sharing: Sharing,
    pub watch: Watch,
}

/// One thread's memory, and the number of the last parallel loop that used it.
#[derive(Default)]
struct Scratch {
    bytes: AlignedBytes,
    last_loop: u64,
}

impl Threads {
    /// Whether any work has been large enough to share out.
    #[inline]
    pub fn have_shared(&self) -> bool {
        self.pool.has_started()
    }

    #[inline]
    pub fn set_sharing(&mut self, sharing: Sharing) {
        self.sharing = sharing;
    }

    /// How many threads are worth using for work of about this many CPU cycles.
    #[inline]
    pub fn worth_using(&self, cycles: usize) -> usize {
        match self.sharing {
            Sharing::Nothing => 1,
            Sharing::LargeSteps if cycles < LARGE_STEP_CYCLES => 1,
            _ => (cycles / (PARALLEL_CYCLES / 2)).clamp(1, self.scratch.len()),
        }
    }

    /// How many tasks to cut work of about this many CPU cycles into.
    pub fn task_count(&self, cycles: usize) -> usize {
        let threads = self.worth_using(cycles);
        let share = cycles / threads;
        let most = if threads == 1 { 1 } else { MOST_TASKS_PER_THREAD };
        let least = (share / LONGEST_TASK_CYCLES).clamp(1, MOST_TASKS);
        threads * (share / TASK_CYCLES).min(most).max(least)
    }

    /// For long work that is not cut into tasks.
    #[inline]
    pub fn check_cancelled(&self) -> Result<()> {
        if self.watch.is_cancelled() { Err(Error::Cancelled) } else { Ok(()) }
    }

    /// Calls `task(index, scratch)` for each index below `count`, with at least `scratch_bytes` of
    /// aligned memory of arbitrary contents. Neighbouring indices tend to share a thread. If the
    /// run is cancelled, the remaining tasks are skipped and this fails.
    pub fn for_each(
        &mut self,
        count: usize,
        cycles: usize,
        scratch_bytes: usize,
        task: &(dyn Fn(usize, &mut [u8]) + Sync),
    ) -> Result<()> {
        self.for_each_resuming(count, cycles, scratch_bytes, |index, scratch, _| {
            task(index, scratch);
        })
    }

    /// Like [`for_each`](Self::for_each), but a task is also told whether its scratch memory is as
    /// an earlier task of this loop left it.
    pub fn for_each_resuming(
        &mut self,
        count: usize,
        cycles: usize,
        scratch_bytes: usize,
        task: impl Fn(usize, &mut [u8], bool) + Sync,
    ) -> Result<()> {
        let is_serial = count <= 1 || self.worth_using(cycles) == 1;
        self.scratch(scratch_bytes)?;
        let watch = &self.watch;
        if is_serial {
            let scratch = self.scratch[0].get_mut().unwrap_or_else(PoisonError::into_inner);
            for index in (0..count).take_while(|_| !watch.is_cancelled()) {
                task(index, &mut scratch.bytes, index > 0);
            }
            return self.check_cancelled();
        }
        self.loops += 1;
        let (scratch, this_loop) = (&self.scratch[..], self.loops);
        // Workers would pay two cache misses to look, which only long work hides.
        let watch = (cycles > LONGEST_TASK_CYCLES).then_some(watch);
        self.pool.run(count, &move |thread, index| {
            if watch.is_some_and(Watch::is_cancelled) {
                return;
            }
            let mut scratch = scratch[thread].lock().unwrap_or_else(PoisonError::into_inner);
            let is_resuming = replace(&mut scratch.last_loop, this_loop) == this_loop;
            task(index, &mut scratch.bytes, is_resuming);
        });
        self.check_cancelled()
    }

    /// Cuts `output` into runs of whole rows and calls `task(rows, their elements, scratch)` on each.
    pub fn for_rows<T: Send>(
        &mut self,
        output: &mut [T],
        row_len: usize,
        cycles: usize,
        scratch_bytes: usize,
        task: impl Fn(Range<usize>, &mut [T], &mut [u8]) + Sync,
    ) -> Result<()> {
        let (len, row_len) = (output.len(), row_len.max(1));
        let rows = len.div_ceil(row_len);
        let tasks = self.task_count(cycles).min(rows);
        let output = SharedOutput::new(output);
        self.for_each(tasks, cycles, scratch_bytes, &|index, scratch| {
            let rows = share(rows, tasks, index);
            // SAFETY: each index runs once, and the shares of different indices are disjoint.
            let part = unsafe { output.slice(rows.start * row_len..(rows.end * row_len).min(len)) };
            task(rows, part, scratch);
        })
    }

    /// The calling thread's scratch memory. Every thread's then has at least this many bytes.
    #[inline]
    pub fn scratch(&mut self, bytes: usize) -> Result<&mut [u8]> {
        // Whole cache lines can be viewed as any element type.
        let bytes = bytes.max(1).checked_next_multiple_of(64).unwrap_or(usize::MAX);
        // The sanitizer must see where the memory that was asked for ends.
        if bytes > self.scratch_len || sanitizer::IS_ON {
            for scratch in &mut self.scratch {
                scratch.get_mut().unwrap_or_else(PoisonError::into_inner).bytes.set_len(bytes)?;
            }
            self.scratch_len = bytes;
        }
        Ok(&mut self.scratch[0].get_mut().unwrap_or_else(PoisonError::into_inner).bytes)
    }
}

/// An output that several tasks write at once, each its own part.
pub(crate) struct SharedOutput<'a, T> {
    start: *mut T,
    len: usize,
    borrow: PhantomData<&'a mut [T]>,
}

// SAFETY: it only hands out parts, whose takers promise that they are disjoint, like `&mut [T]`s.
unsafe impl<T: Send> Sync for SharedOutput<'_, T> {}

impl<'a, T> SharedOutput<'a, T> {
    pub fn new(output: &'a mut [T]) -> Self {
        Self { start: output.as_mut_ptr(), len: output.len(), borrow: PhantomData }
    }

    /// # Safety
    /// Nothing else may use `range` while the result lives.
    #[inline]
    pub unsafe fn slice(&self, range: Range<usize>) -> &'a mut [T] {
        let len = range.len();
        // SAFETY: the range is inside the borrowed slice, and the caller has it to itself.
        unsafe { std::slice::from_raw_parts_mut(self.pointer(range), len) }
    }

    /// The start of a range, which must lie inside the output.
    #[inline]
    pub fn pointer(&self, range: Range<usize>) -> *mut T {
        assert!(range.start <= range.end && range.end <= self.len);
        self.start.wrapping_add(range.start)
    }
}

#[cfg(test)]
mod tests {
    use std::panic::{AssertUnwindSafe, catch_unwind};

    use super::*;

    fn count_visits(workspace: &mut Workspace, len: usize) -> Vec<usize> {
        let mut visits = vec![0; len];
        let visit = |rows: Range<usize>, part: &mut [usize], _: &mut [u8]| {
            part.iter_mut().zip(rows.start * 3..).for_each(|(slot, index)| *slot += index + 1);
        };
        workspace.threads.for_rows(&mut visits, 3, usize::MAX, 0, visit).unwrap();
        visits
    }

    #[test]
    fn every_element_is_visited_once() {
        for threads in [1, 2, 5] {
            let mut workspace = Workspace::new(threads);
            for len in 0..300 {
                assert_eq!(count_visits(&mut workspace, len), (1..=len).collect::<Vec<_>>());
            }
        }
    }

    #[test]
    fn a_task_resumes_only_from_memory_that_this_loop_has_left() {
        for thread_count in [1, 3] {
            let threads = &mut Workspace::new(thread_count).threads;
            for mark in 1..50 {
                let task = |_, scratch: &mut [u8], is_resuming| {
                    assert_eq!(replace(&mut scratch[0], mark) == mark, is_resuming);
                };
                threads.scratch(1).unwrap()[0] = 0;
                threads.for_each_resuming(20, usize::MAX, 1, task).unwrap();
            }
        }
    }

    #[test]
    fn each_way_of_sharing_starts_at_its_own_size() {
        let threads = &mut Workspace::new(2).threads;
        let ways = [Sharing::Most, Sharing::LargeSteps, Sharing::Nothing];
        let used = ways.map(|sharing| {
            threads.set_sharing(sharing);
            [1000, 8000, usize::MAX].map(|cycles| threads.worth_using(cycles))
        });
        assert_eq!(used, [[1, 2, 2], [1, 1, 2], [1, 1, 1]]);
    }

    #[test]
    fn cancellation_skips_the_remaining_tasks_even_if_it_is_taken_back() {
        for thread_count in [1, 3] {
            let threads = &mut Workspace::new(thread_count).threads;
            let cancellation = threads.watch.cancellation.clone();
            let mut visits = [0; 50];
            let visit = |_, part: &mut [usize], _: &mut [u8]| {
                cancellation.set(true);
                cancellation.set(false);
                part.fill(1);
            };
            threads.watch.start();
            let outcome = threads.for_rows(&mut visits, 1, 100 * LONGEST_TASK_CYCLES, 0, visit);
            assert!(matches!(outcome, Err(Error::Cancelled)));
            assert!(visits.iter().sum::<usize>() <= thread_count);
            threads.watch.end();
            threads.for_rows(&mut visits, 1, 100 * LONGEST_TASK_CYCLES, 0, visit).unwrap();
            assert_eq!(visits, [1; 50]);
        }
    }

    #[test]
    fn a_panic_reaches_the_caller_and_the_threads_survive() {
        let mut workspace = Workspace::new(3);
        for failing in 0..12 {
            let task = |index, _: &mut [u8]| assert_ne!(index, failing);
            let run = AssertUnwindSafe(|| workspace.threads.for_each(12, usize::MAX, 0, &task));
            assert!(catch_unwind(run).is_err());
            assert_eq!(count_visits(&mut workspace, 30), (1..=30).collect::<Vec<_>>());
        }
    }
}

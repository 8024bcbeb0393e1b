//! Finds large allocations that would abort the process if the system refused them.
//!
//! A fallible allocation asks the budget first. Any other large one is a fault.
#![allow(unsafe_code, reason = "a global allocator")]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

/// Well above what the bookkeeping for a fuzzed file takes.
const LARGE: usize = 512 << 10;

/// Covers the slack for alignment.
const SLACK: usize = 4096;

thread_local! {
    static IS_WATCHING: Cell<bool> = const { Cell::new(false) };
    static ANNOUNCED: Cell<usize> = const { Cell::new(0) };
}

/// Notes that the next large allocation of up to this size is fallible.
pub(crate) fn announce(bytes: usize) {
    ANNOUNCED.set(bytes);
}

/// Checks the allocations that `work` makes on this thread.
pub(super) fn watch<R>(work: impl FnOnce() -> R) -> R {
    IS_WATCHING.set(true);
    let result = work();
    IS_WATCHING.set(false);
    result
}

/// Leaves out the allocations of `work`, for which room was found beforehand.
pub(crate) fn overlook<R>(work: impl FnOnce() -> R) -> R {
    let was_watching = IS_WATCHING.replace(false);
    let result = work();
    IS_WATCHING.set(was_watching);
    result
}

fn check(bytes: usize) {
    // The report of a panic needs much memory for its backtrace.
    if bytes >= LARGE
        && IS_WATCHING.get()
        && !std::thread::panicking()
        && bytes - SLACK > ANNOUNCED.take()
    {
        eprintln!("An allocation of {bytes} bytes is not fallible.");
        // An allocator must not unwind. libFuzzer shows the stack.
        std::process::abort();
    }
}

struct Watched;

#[global_allocator]
static ALLOCATOR: Watched = Watched;

// SAFETY: it passes every call on to the system's allocator.
unsafe impl GlobalAlloc for Watched {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        check(layout.size());
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(pointer, layout) }
    }
}

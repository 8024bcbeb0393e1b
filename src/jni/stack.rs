//! Makes sure of stack for native code. The JVM turns only its own overflows into errors, and keeps
//! little in reserve for us: on Android, a few pages.

use std::cell::Cell;
use std::ptr;

use crate::ModelFile;

/// Enough to load any model, or to run one that calls no subgraph. Without optimization, a single
/// kernel's frame can take 280 KiB.
pub(super) const FLAT_BYTES: usize = if cfg!(debug_assertions) { 384 << 10 } else { 64 << 10 };

const BYTES_PER_CALL: usize = if cfg!(debug_assertions) { 18 << 10 } else { 6 << 10 };

/// HotSpot protects this many pages at the end of a stack.
const GUARD_PAGES: usize = 4;

/// Enough to plan and run a model, however its subgraphs call each other.
pub(super) fn bytes_for(file: &ModelFile) -> usize {
    let depth = file.subgraphs.len().min(file.limits().call_depth);
    FLAT_BYTES + BYTES_PER_CALL * depth.saturating_sub(1)
}

/// What the thread has left. If the system does not tell, it is huge.
#[inline]
pub(super) fn bytes_left() -> usize {
    thread_local! {
        static FLOOR: Cell<Option<usize>> = const { Cell::new(None) };
    }
    let local = 0_u8;
    let here = ptr::from_ref(&local).addr();
    let floor = FLOOR.get().unwrap_or_else(|| {
        // An emulator may run a thread on another stack than the one that the system describes.
        let lowest = lowest_address().filter(|&lowest| lowest <= here);
        let floor = lowest.map_or(0, |lowest| lowest + GUARD_PAGES * page_size());
        FLOOR.set(Some(floor));
        floor
    });
    here.saturating_sub(floor)
}

#[cfg(unix)]
fn page_size() -> usize {
    // SAFETY: `sysconf` takes any number, and touches no memory of ours.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) }.try_into().unwrap_or(0)
}

#[cfg(windows)]
fn page_size() -> usize {
    4096
}

#[cfg(any(target_os = "linux", target_os = "android"))]
fn lowest_address() -> Option<usize> {
    let mut attributes = std::mem::MaybeUninit::uninit();
    let (mut lowest, mut size) = (ptr::null_mut(), 0);
    // SAFETY: the attributes are read and destroyed only if the first call has initialized them.
    unsafe {
        if libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()) != 0 {
            return None;
        }
        let status = libc::pthread_attr_getstack(attributes.as_ptr(), &mut lowest, &mut size);
        libc::pthread_attr_destroy(attributes.as_mut_ptr());
        (status == 0).then_some(lowest.addr())
    }
}

#[cfg(target_os = "macos")]
fn lowest_address() -> Option<usize> {
    // SAFETY: both only ask about the current thread.
    unsafe {
        let thread = libc::pthread_self();
        let highest = libc::pthread_get_stackaddr_np(thread).addr();
        highest.checked_sub(libc::pthread_get_stacksize_np(thread))
    }
}

#[cfg(windows)]
fn lowest_address() -> Option<usize> {
    #[link(name = "kernel32")]
    unsafe extern "system" {
        fn GetCurrentThreadStackLimits(lowest: *mut usize, highest: *mut usize);
    }
    let (mut lowest, mut highest) = (0, 0);
    // SAFETY: it writes only the two numbers that it is pointed to.
    unsafe { GetCurrentThreadStackLimits(&mut lowest, &mut highest) };
    Some(lowest)
}

#[cfg(not(any(target_os = "linux", target_os = "android", target_os = "macos", windows)))]
fn lowest_address() -> Option<usize> {
    None
}

//! Hints that bring memory near before it is used. They take any address, and never fault.

#[cfg(any(target_arch = "x86_64", target_feature = "neon"))]
use std::arch::asm;

pub(crate) const LINE_BYTES: usize = 64;

/// Asks for the lines that `len` bytes from `start` lie in.
#[inline]
pub(crate) fn for_reading(start: *const u8, len: usize) {
    lines(start, len).for_each(line_for_reading);
}

/// Like [`for_reading`], but also takes the lines away from other cores.
#[inline]
pub(crate) fn for_writing(start: *const u8, len: usize) {
    lines(start, len).for_each(line_for_writing);
}

#[inline(always)]
fn lines(start: *const u8, len: usize) -> impl Iterator<Item = *const u8> {
    let count = (start.addr() % LINE_BYTES + len).div_ceil(LINE_BYTES);
    (0..count).map(move |line| start.wrapping_add(line * LINE_BYTES))
}

/// Asks for one line in the second-level cache, where it displaces nothing that a kernel is using.
#[inline(always)]
#[allow(unused_variables, reason = "some CPUs have no such hint")]
pub(crate) fn line_for_reading(address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 CPU has the instruction, and it accesses nothing.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(address.cast());
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: as above.
    unsafe {
        asm!("prfm pldl2keep, [{}]", in(reg) address, options(readonly, nostack, preserves_flags));
    }
    #[cfg(all(target_arch = "arm", target_feature = "neon"))]
    // SAFETY: as above.
    unsafe {
        asm!("pld [{}]", in(reg) address, options(readonly, nostack, preserves_flags));
    }
}

#[inline(always)]
#[allow(unused_variables, reason = "some CPUs have no such hint")]
pub(crate) fn line_for_writing(address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: it accesses nothing, and the few x86-64 CPUs without the instruction ignore it.
    unsafe {
        asm!("prefetchw [{}]", in(reg) address, options(readonly, nostack, preserves_flags));
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: every AArch64 CPU has the instruction, and it accesses nothing.
    unsafe {
        asm!("prfm pstl1keep, [{}]", in(reg) address, options(readonly, nostack, preserves_flags));
    }
}

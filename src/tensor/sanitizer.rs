//! Tells AddressSanitizer which parts of an allocation are out of bounds.
//!
//! By itself it knows only where allocations end, and ours hold slack or many tensors.
#![cfg_attr(address_sanitizer, allow(unsafe_code, reason = "calls the sanitizer's runtime"))]

/// Whether this build has the sanitizer. In any other, this module does nothing.
pub(crate) const IS_ON: bool = cfg!(address_sanitizer);

#[cfg(address_sanitizer)]
unsafe extern "C" {
    // Both change only the sanitizer's own records.
    safe fn __asan_poison_memory_region(start: *const u8, len: usize);
    safe fn __asan_unpoison_memory_region(start: *const u8, len: usize);
}

/// Makes any access to `bytes` a fault.
#[inline]
#[cfg_attr(not(address_sanitizer), allow(unused_variables))]
pub(crate) fn forbid(bytes: &[u8]) {
    #[cfg(address_sanitizer)]
    __asan_poison_memory_region(bytes.as_ptr(), bytes.len());
}

/// Undoes [`forbid`].
#[inline]
#[cfg_attr(not(address_sanitizer), allow(unused_variables))]
pub(crate) fn allow(bytes: &[u8]) {
    #[cfg(address_sanitizer)]
    __asan_unpoison_memory_region(bytes.as_ptr(), bytes.len());
}

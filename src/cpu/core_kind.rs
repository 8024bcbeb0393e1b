//! Which kind of AArch64 core a thread is on. A phone has several kinds, and moves threads among them.

use std::cell::Cell;

/// Asking traps to the kernel, so an answer is used this many times.
const USES_OF_AN_ANSWER: u8 = 32;

thread_local! {
    /// The last answer, and how many more times it may be used.
    static LAST: Cell<(bool, u8)> = const { Cell::new((false, 0)) };
}

/// Whether this thread was lately on a core that loads only 64 bits in a cycle.
#[inline]
pub(super) fn loads_halves() -> bool {
    if !cfg!(target_arch = "aarch64") {
        return false;
    }
    let (answer, uses) = match LAST.get() {
        (_, 0) => (main_id().is_some_and(is_narrow), USES_OF_AN_ANSWER),
        kept => kept,
    };
    LAST.set((answer, uses - 1));
    answer
}

/// Whether an ID is that of a Cortex-A55, under Arm's name or Qualcomm's.
fn is_narrow(main_id: u64) -> bool {
    let (implementer, part) = (main_id >> 24 & 0xff, main_id >> 4 & 0xfff);
    matches!((implementer, part), (0x41, 0xd05) | (0x51, 0x803 | 0x805))
}

/// The current core's `MIDR_EL1`, which Linux lets programs read from version 4.11 on.
#[cfg(all(target_arch = "aarch64", any(target_os = "linux", target_os = "android")))]
fn main_id() -> Option<u64> {
    const HWCAP_CPUID: u64 = 1 << 11;
    // SAFETY: `getauxval` takes any key.
    (unsafe { libc::getauxval(libc::AT_HWCAP) } & HWCAP_CPUID != 0).then(|| {
        let id;
        // SAFETY: with that capability the kernel emulates the instruction.
        unsafe { std::arch::asm!("mrs {}, midr_el1", out(reg) id, options(nomem, nostack)) };
        id
    })
}

#[cfg(not(all(target_arch = "aarch64", any(target_os = "linux", target_os = "android"))))]
fn main_id() -> Option<u64> {
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_a55_is_known_by_its_implementer_and_part_in_any_revision() {
        assert_eq!([0x410f_d050, 0x412f_d051, 0x51df_805e].map(is_narrow), [true; 3]);
        assert_eq!([0x414f_d0b1, 0x51df_804e, 0x610f_d050].map(is_narrow), [false; 3]);
    }
}

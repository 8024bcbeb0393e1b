//! How fast the cores are beside each other. A phone's small ones take three or four times as long.

use std::fs;
use std::sync::LazyLock;

/// On a large server, "all the big cores" would be more than one model can use.
const MOST_BIG_CORES: usize = 8;

/// Linux's measure of each core's speed, by its number. It is empty if they are all big, or unknown.
static CAPACITIES: LazyLock<Vec<usize>> = LazyLock::new(|| {
    let capacity = |core| {
        let text = fs::read_to_string(format!("/sys/devices/system/cpu/cpu{core}/cpu_capacity"));
        text.ok()?.trim().parse().ok()
    };
    let capacities: Vec<_> = (0..).map_while(capacity).collect();
    if count_big(&capacities) < capacities.len() { capacities } else { Vec::new() }
});

/// How many threads suit an app that wants speed and has not said how many.
pub(crate) fn big_cores() -> usize {
    let usable = std::thread::available_parallelism().map_or(1, usize::from);
    let big = if CAPACITIES.is_empty() { usable } else { count_big(&CAPACITIES) };
    big.min(usable).min(MOST_BIG_CORES)
}

/// A big core has more than half the speed of the fastest.
fn count_big(capacities: &[usize]) -> usize {
    let fastest = capacities.iter().copied().max().unwrap_or(0);
    capacities.iter().filter(|&&capacity| capacity > fastest / 2).count()
}

/// The capacity of the core that this thread is on, or 0 if that makes no difference.
#[inline]
pub(super) fn current_capacity() -> usize {
    if CAPACITIES.is_empty() {
        return 0;
    }
    current_core().and_then(|core| CAPACITIES.get(core).copied()).unwrap_or(0)
}

#[cfg(any(target_os = "linux", target_os = "android"))]
fn current_core() -> Option<usize> {
    // SAFETY: it takes nothing, and touches no memory of ours.
    unsafe { libc::sched_getcpu() }.try_into().ok()
}

#[cfg(not(any(target_os = "linux", target_os = "android")))]
fn current_core() -> Option<usize> {
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn middle_cores_are_big_and_small_ones_are_not() {
        assert_eq!(count_big(&[160, 160, 160, 160, 620, 620, 620, 1024]), 4);
        assert_eq!(count_big(&[380, 380, 380, 380, 380, 380, 1024, 1024]), 2);
        assert_eq!(count_big(&[790, 790, 790, 790, 1024, 1024]), 6);
    }
}

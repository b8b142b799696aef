//! The time-stamp counter.

use std::arch::x86_64::_rdtsc;
use std::fs;

/// The kernel keeps time by the counter only while it sees it run evenly, through sleep, and in step on all cores.
pub fn is_trusted() -> bool {
    fs::read_to_string("/sys/devices/system/clocksource/clocksource0/current_clocksource")
        .is_ok_and(|source| source.trim() == "tsc")
}

#[inline]
pub fn read() -> u64 {
    // SAFETY: every x86-64 processor has the instruction, and it touches no memory.
    unsafe { _rdtsc() }
}

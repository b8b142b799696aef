//! The processor's counter: x86-64's time-stamp counter, or Arm's generic timer. Other processors use the system's clock.

use std::fs;

/// Linux's name for the counter as a source of time.
pub const CLOCK_SOURCE: Option<&str> = if cfg!(target_arch = "x86_64") {
    Some("tsc")
} else if cfg!(target_arch = "aarch64") {
    Some("arch_sys_counter")
} else {
    None
};

/// The kernel keeps time by the counter only while it sees it run evenly, through sleep, and in step on all cores.
pub fn is_trusted() -> bool {
    fs::read_to_string("/sys/devices/system/clocksource/clocksource0/current_clocksource")
        .is_ok_and(|source| Some(source.trim()) == CLOCK_SOURCE)
}

#[cfg(target_arch = "x86_64")]
#[inline]
pub fn read() -> u64 {
    // SAFETY: every x86-64 processor has the instruction, and it touches no memory.
    unsafe { std::arch::x86_64::_rdtsc() }
}

#[cfg(target_arch = "aarch64")]
#[inline]
pub fn read() -> u64 {
    let ticks;
    // SAFETY: Linux lets every process read this register, and that touches no memory. Without the barrier the
    // processor may read it early, and two readings could go backwards.
    unsafe { std::arch::asm!("isb", "mrs {}, cntvct_el0", out(reg) ticks, options(nomem, nostack, preserves_flags)) };
    ticks
}

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
pub fn read() -> u64 {
    crate::os::clock_ns(libc::CLOCK_MONOTONIC)
}

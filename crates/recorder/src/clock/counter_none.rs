//! Platforms whose counter callreel does not read. They use the system's clock.

pub fn is_trusted() -> bool {
    false
}

pub fn read() -> u64 {
    crate::os::clock_ns(libc::CLOCK_MONOTONIC)
}

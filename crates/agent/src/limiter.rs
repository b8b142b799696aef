//! Lets something happen at a steady rate, after a first burst.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

pub struct Limiter {
    gap_ns: u64,
    burst: u64,
    /// When all that it has allowed would have been due at the steady rate.
    due_ns: AtomicU64,
}

impl Limiter {
    /// Its clock is cheap but moves in steps of up to 10 ms, so a burst must be worth more than that.
    pub fn new(gap: Duration, burst: u64) -> Self {
        Self { gap_ns: gap.as_nanos() as u64, burst, due_ns: AtomicU64::new(0) }
    }

    pub fn allows(&self) -> bool {
        let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: it only writes to `now`.
        unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC_COARSE, &mut now) };
        self.allows_at(now.tv_sec as u64 * 1_000_000_000 + now.tv_nsec as u64)
    }

    fn allows_at(&self, now_ns: u64) -> bool {
        let next =
            |due_ns: u64| Some(due_ns.max(now_ns) + self.gap_ns).filter(|it| it - now_ns <= self.burst * self.gap_ns);
        self.due_ns.fetch_update(Relaxed, Relaxed, next).is_ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_is_followed_by_the_steady_rate_and_rest_earns_one_burst() {
        let limiter = Limiter::new(Duration::from_nanos(10), 3);
        let allowed = |now_ns| (0..100).filter(|_| limiter.allows_at(now_ns)).count();
        assert_eq!([0, 9, 10, 30, 1_000].map(allowed), [3, 0, 1, 2, 3]);
    }
}

//! Lets something happen at a steady rate, after a first burst.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

pub struct Limiter {
    created: Instant,
    gap_ns: u64,
    burst: u64,
    /// When all that it has allowed would have been due at the steady rate.
    due_ns: AtomicU64,
}

impl Limiter {
    pub fn new(gap: Duration, burst: u64) -> Self {
        Self { created: Instant::now(), gap_ns: gap.as_nanos() as u64, burst, due_ns: AtomicU64::new(0) }
    }

    pub fn allows(&self) -> bool {
        self.allows_at(self.created.elapsed().as_nanos() as u64)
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

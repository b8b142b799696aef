//! When to tick.

use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, Instant};

use callreel_recorder::raw::clock_ns;

/// After a costly tick the sampler rests for at least this many times the CPU time that the tick took.
const REST_FACTOR: u32 = 2;

pub struct Pace {
    interval: Duration,
    due: Instant,
    previous: Option<Instant>,
    /// The gaps between ticks, pauses apart.
    gaps: u64,
    gaps_total: Duration,
    dice: RandomState,
}

impl Pace {
    pub fn new(interval: Duration) -> Self {
        Self {
            interval,
            due: Instant::now(),
            previous: Default::default(),
            gaps: Default::default(),
            gaps_total: Default::default(),
            dice: Default::default(),
        }
    }

    pub fn time_to_next(&self) -> Duration {
        self.due.saturating_duration_since(Instant::now())
    }

    pub fn mean_interval(&self) -> Duration {
        if self.gaps == 0 { self.interval } else { self.gaps_total.div_f64(self.gaps as f64) }
    }

    /// The next tick is due at once, and the time until then is no gap.
    pub fn interrupt(&mut self) {
        self.due = Instant::now();
        self.previous = None;
    }

    pub fn tick_if_due(&mut self, tick: impl FnOnce()) {
        let now = Instant::now();
        let own_cpu_ns = || clock_ns(libc::CLOCK_THREAD_CPUTIME_ID);
        if now < self.due {
            return;
        }
        if let Some(previous) = self.previous.replace(now) {
            self.gaps += 1;
            self.gaps_total += now - previous;
        }
        let before_ns = own_cpu_ns();
        tick();
        let rest = Duration::from_nanos(own_cpu_ns().saturating_sub(before_ns)) * REST_FACTOR;
        // The interval itself gives a short rest, and leaving out a tick for it would be a bias as below.
        let rest = if rest > self.interval / 2 { rest } else { Duration::ZERO };
        // Evenly spaced ticks could fall in step with a program that repeats itself, and always see the same part.
        let gap = self.interval.mul_f64(0.75 + (self.dice.hash_one(now) % 1001) as f64 / 2000.0);
        self.due += gap;
        // Ticks that were missed are left out, and the others keep their times. A tick may have waited for a safepoint,
        // so one that came right after it would favour the code that follows safepoints.
        let behind = (Instant::now() + rest).saturating_duration_since(self.due);
        self.due += self.interval.mul_f64(behind.div_duration_f64(self.interval).ceil());
    }
}

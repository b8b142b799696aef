//! The wall clock, read in ticks and turned into nanoseconds later, and the thread's CPU clock.

pub mod counter;

use std::time::Duration;

use crate::os::clock_ns;

#[derive(Clone)]
pub enum Clock {
    /// The processor's counter.
    Counter,
    /// The system's clock, whose ticks are nanoseconds.
    Monotonic,
    #[cfg(test)]
    Scripted(std::sync::Arc<crate::tests::Script>),
}

impl Clock {
    pub fn best(allow_counter: bool) -> Self {
        if allow_counter && counter::is_trusted() { Self::Counter } else { Self::Monotonic }
    }

    pub fn name(&self) -> &'static str {
        if matches!(self, Self::Counter) { "hardware counter" } else { "system clock" }
    }

    #[inline]
    pub fn ticks(&self) -> u64 {
        match self {
            Self::Counter => counter::read(),
            Self::Monotonic => clock_ns(libc::CLOCK_MONOTONIC),
            #[cfg(test)]
            Self::Scripted(script) => script.wall_ns(),
        }
    }

    pub fn reader(&self) -> fn() -> u64 {
        if matches!(self, Self::Counter) { counter::read } else { || clock_ns(libc::CLOCK_MONOTONIC) }
    }

    pub fn thread_cpu_ns(&self) -> u64 {
        #[cfg(test)]
        if let Self::Scripted(script) = self {
            return script.cpu_ns();
        }
        clock_ns(libc::CLOCK_THREAD_CPUTIME_ID)
    }

    /// One moment on this clock and on the system's.
    pub fn anchor(&self) -> Anchor {
        if !matches!(self, Self::Counter) {
            let ticks = self.ticks();
            return Anchor { ticks, monotonic_ns: ticks };
        }
        // The tightest of several tries is one that nothing interrupted.
        let tries = [(); 8].map(|()| (self.ticks(), clock_ns(libc::CLOCK_MONOTONIC), self.ticks()));
        let (before, monotonic_ns, after) =
            tries.into_iter().min_by_key(|(before, _, after)| after.wrapping_sub(*before)).unwrap_or_default();
        Anchor { ticks: before.midpoint(after), monotonic_ns }
    }

    /// Measures the length of a tick, waiting until `span` has passed since `origin`. The error is about 50 ns / `span`.
    pub fn calibrate(&self, origin: Anchor, span: Duration) -> Scale {
        if !matches!(self, Self::Counter) {
            return Scale { origin: origin.ticks, ns_per_tick: 1 << FRACTION_BITS };
        }
        let passed = Duration::from_nanos(clock_ns(libc::CLOCK_MONOTONIC) - origin.monotonic_ns);
        std::thread::sleep(span.saturating_sub(passed));
        let now = self.anchor();
        let ticks = now.ticks.saturating_sub(origin.ticks).max(1);
        let ns_per_tick = (u128::from(now.monotonic_ns - origin.monotonic_ns) << FRACTION_BITS) / u128::from(ticks);
        Scale { origin: origin.ticks, ns_per_tick: (ns_per_tick as u64).max(1) }
    }
}

#[derive(Clone, Copy)]
pub struct Anchor {
    pub ticks: u64,
    pub monotonic_ns: u64,
}

const FRACTION_BITS: u32 = 32;

#[derive(Clone, Copy)]
pub struct Scale {
    origin: u64,
    /// In fixed point.
    ns_per_tick: u64,
}

impl Scale {
    pub fn starting_at(self, origin: Anchor) -> Self {
        Self { origin: origin.ticks, ..self }
    }

    /// Nanoseconds from the start of the trace to a reading.
    #[inline]
    pub fn since_start(self, reading: u64) -> u64 {
        self.ns(reading.saturating_sub(self.origin))
    }

    #[inline]
    pub fn ns(self, ticks: u64) -> u64 {
        ((u128::from(ticks) * u128::from(self.ns_per_tick)) >> FRACTION_BITS) as u64
    }

    pub fn ticks(self, ns: u64) -> u64 {
        ((u128::from(ns) << FRACTION_BITS) / u128::from(self.ns_per_tick)) as u64
    }
}

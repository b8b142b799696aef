//! A thread's CPU time. Reading it is a system call, so it is read only after a gap in which the thread may have been
//! off its processor. The writer counts shorter gaps as CPU time.

use crate::clock::{Clock, Scale};

const SUSPICIOUS_GAP_NS: u64 = 10_000;

pub struct CpuClock {
    /// Spent on earlier system threads.
    banked_ns: u64,
    /// The system thread's clock when this thread came onto it. `None` while it is on none.
    mounted_at_ns: Option<u64>,
    has_been_unmounted: bool,
    suspicious_gap_ticks: u64,
}

impl CpuClock {
    pub fn start(clock: &Clock, scale: Scale) -> Self {
        Self {
            banked_ns: 0,
            mounted_at_ns: Some(clock.thread_cpu_ns()),
            has_been_unmounted: false,
            suspicious_gap_ticks: scale.ticks(SUSPICIOUS_GAP_NS),
        }
    }

    #[inline]
    pub fn read_if_due(&mut self, clock: &Clock, gap_ticks: u64) -> Option<u64> {
        (std::mem::take(&mut self.has_been_unmounted) || gap_ticks > self.suspicious_gap_ticks)
            .then(|| self.read(clock))
    }

    pub fn pause(&mut self, clock: &Clock) {
        self.banked_ns = self.read(clock);
        self.mounted_at_ns = None;
        self.has_been_unmounted = true;
    }

    pub fn resume(&mut self, clock: &Clock) {
        self.mounted_at_ns = Some(clock.thread_cpu_ns());
    }

    fn read(&self, clock: &Clock) -> u64 {
        self.banked_ns + self.mounted_at_ns.map_or(0, |mounted_at| clock.thread_cpu_ns().saturating_sub(mounted_at))
    }
}

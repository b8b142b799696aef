//! How many events a thread records between two readings of the clock.

use crate::clock::Scale;

/// With the stamped event each makes a prime, so that stamps do not fall in step with a loop.
pub const STRIDE: u64 = 70;
const LONG_STRIDE: u64 = 282;
/// Where events are closer than this, stamps are a large part of the cost, and a long stride still takes under 2 µs.
const DENSE_GAP_NS: u64 = 7;

pub struct Stride {
    events: u64,
    dense_gap_ticks: u64,
}

impl Stride {
    pub fn new(scale: Scale) -> Self {
        Self { events: STRIDE, dense_gap_ticks: scale.ticks(DENSE_GAP_NS) }
    }

    #[inline]
    pub fn events(&self) -> u64 {
        self.events
    }

    /// Adapts to a stride that was taken to its end in `ticks`.
    #[inline]
    pub fn completed_in(&mut self, ticks: u64) {
        self.events = if ticks < self.events * self.dense_gap_ticks { LONG_STRIDE } else { STRIDE };
    }
}

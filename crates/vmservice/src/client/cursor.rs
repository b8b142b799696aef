//! Our place in one isolate's CPU samples, or in its allocations.
//!
//! Each request starts at the last sample taken, not after it. The ring drops its oldest samples first, so if that
//! witness comes back, nothing after it was lost. If it does not, the ring has come round. That proves a loss when the
//! witness was fresh; an idle isolate's old witness is bound to be overwritten by others some day.

use std::time::Duration;

use super::replies::Sample;

/// The default ring has this many slots, for all isolates and both kinds of sample.
const RING_SLOTS: usize = 60_000;
const SLOTS_PER_BLOCK: usize = 100;
const FRAMES_PER_SLOT: usize = 32;
/// The pauses between polls aim at this much of the ring for each.
const SLOTS_PER_POLL: usize = RING_SLOTS / 12;
pub const SHORTEST_PAUSE: Duration = Duration::from_millis(20);
/// Each reply lists all functions, which takes the isolate tens of milliseconds.
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

pub struct Cursor {
    /// Where the next request starts.
    pub from_us: u64,
    /// How many samples of exactly that time were taken. Allocations share their times.
    taken_there: usize,
    /// The previous reply had new samples.
    is_fresh: bool,
    /// What the latest reply's new samples took of the ring.
    pub slots: usize,
    pub pause: Duration,
}

/// Says when the VM's own isolates must be polled, whose samples nobody wants.
///
/// An isolate holds a block of the ring until it has filled it or is polled. When the ring comes round to a block that
/// is still held, it steps over it, and then overwrites the next one twice in a row, with samples that are still unread.
#[derive(Default)]
pub struct Laps {
    slots: usize,
}

impl Laps {
    /// Takes the slots of one reply. True three times in each lap.
    pub fn is_release_due(&mut self, slots: usize) -> bool {
        self.slots += slots.next_multiple_of(SLOTS_PER_BLOCK);
        let is_due = self.slots >= RING_SLOTS / 3;
        self.slots *= usize::from(!is_due);
        is_due
    }
}

pub struct Taken {
    /// In order of time.
    pub samples: Vec<Sample>,
    /// How long the stretch is from which samples are missing, if any are.
    pub gap_us: Option<u64>,
}

impl Cursor {
    pub fn starting_at(from_us: u64) -> Self {
        Self { from_us, taken_there: 0, is_fresh: false, slots: 0, pause: SHORTEST_PAUSE }
    }

    /// Keeps what is new of a reply. `others_slots` is the sum of the other cursors' [`Cursor::slots`], and `elapsed`
    /// the time since the previous reply.
    pub fn take(&mut self, mut samples: Vec<Sample>, others_slots: usize, elapsed: Duration) -> Taken {
        samples.retain(|sample| sample.timestamp >= self.from_us);
        samples.sort_by_key(|sample| sample.timestamp);
        let repeated = samples.partition_point(|sample| sample.timestamp == self.from_us).min(self.taken_there);
        samples.drain(..repeated);
        self.slots = samples.iter().map(|sample| sample.stack.len().div_ceil(FRAMES_PER_SLOT).max(1)).sum();
        let looks_full = self.slots > 0 && self.slots + others_slots >= RING_SLOTS * 5 / 6;
        let has_gap = repeated == 0 && (self.is_fresh || looks_full);
        let until_first = samples.first().map(|first| first.timestamp - self.from_us);
        let gap_us = has_gap.then(|| until_first.unwrap_or(u64::MAX).min(elapsed.as_micros() as u64));

        if let Some(last) = samples.last().map(|sample| sample.timestamp) {
            let new_there = samples.iter().rev().take_while(|sample| sample.timestamp == last).count();
            self.taken_there = new_there + if last == self.from_us { repeated } else { 0 };
            self.from_us = last;
        }
        self.is_fresh = !samples.is_empty();
        let fitting = elapsed.mul_f64(SLOTS_PER_POLL as f64 / self.slots.max(1) as f64);
        self.pause = fitting.min(self.pause * 2).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
        Taken { samples, gap_us }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn take(cursor: &mut Cursor, times: impl IntoIterator<Item = u64>) -> (Vec<u64>, Option<u64>) {
        let reply = times.into_iter().map(|timestamp| Sample { timestamp, ..Sample::default() });
        let Taken { samples, gap_us } = cursor.take(reply.collect(), 0, Duration::from_secs(1));
        (samples.iter().map(|sample| sample.timestamp).collect(), gap_us)
    }

    #[test]
    fn samples_that_share_a_time_across_replies_are_each_taken_once() {
        let mut cursor = Cursor::starting_at(10);
        assert_eq!(take(&mut cursor, [20, 9, 10, 20]), (vec![10, 20, 20], None));
        assert_eq!(take(&mut cursor, [20, 20, 20]), (vec![20], None));
        assert_eq!(take(&mut cursor, [30, 20, 20, 20]), (vec![30], None));
        assert_eq!(take(&mut cursor, [30]), (vec![], None));
    }

    #[test]
    fn a_missing_witness_is_a_gap_unless_the_isolate_was_idle() {
        let mut cursor = Cursor::starting_at(0);
        take(&mut cursor, [5]);
        assert_eq!(take(&mut cursor, [705, 706]), (vec![705, 706], Some(700)));
        take(&mut cursor, [706]);
        assert_eq!(take(&mut cursor, []), (vec![], None));
        assert_eq!(take(&mut cursor, [9000]), (vec![9000], None));
    }

    #[test]
    fn a_burst_that_fills_the_ring_is_a_gap_and_speeds_up_the_polls() {
        let mut cursor = Cursor::starting_at(0);
        (0..10).for_each(|_| drop(take(&mut cursor, [])));
        assert_eq!(cursor.pause, LONGEST_PAUSE);
        assert_eq!(take(&mut cursor, 400..60_400).1, Some(400));
        assert!(cursor.pause < Duration::from_millis(100));
    }
}

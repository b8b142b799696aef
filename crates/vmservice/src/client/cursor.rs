//! Our place in one isolate's CPU samples, or in its allocations.
//!
//! Each request starts at the last sample taken, not after it. The ring drops its oldest samples first, so if that
//! witness comes back, nothing after it was lost. If it does not, the ring has come round. That proves a loss when the
//! witness was fresh. An idle isolate's old witness is bound to be overwritten by others some day, so then it counts as
//! a gap only if the ring may have made a whole lap since the previous reply.

use std::time::Duration;

use super::replies::Sample;
use super::ring::{Position, Ring};

/// The pauses between polls aim at this much of the ring for each.
const LAPS_PER_POLL: f64 = 1.0 / 12.0;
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
    /// Where the ring was at the previous reply.
    pub read_at: Position,
    pub pause: Duration,
}

pub struct Taken {
    /// In order of time.
    pub samples: Vec<Sample>,
    /// How long the stretch is from which samples are missing, if any are.
    pub gap_us: Option<u64>,
}

impl Cursor {
    pub fn starting_at(from_us: u64, read_at: Position) -> Self {
        Self { from_us, taken_there: 0, is_fresh: false, read_at, pause: SHORTEST_PAUSE }
    }

    /// Keeps what is new of a reply. `elapsed` is the time since the previous one.
    pub fn take(&mut self, mut samples: Vec<Sample>, ring: &mut Ring, elapsed: Duration) -> Taken {
        samples.retain(|sample| sample.timestamp >= self.from_us);
        samples.sort_by_key(|sample| sample.timestamp);
        let repeated = samples.partition_point(|sample| sample.timestamp == self.from_us).min(self.taken_there);
        samples.drain(..repeated);
        let laps = ring.advance(&samples);
        let has_gap = repeated == 0 && (self.is_fresh || ring.may_have_lapped(self.read_at));
        self.read_at = ring.position();
        let until_first = samples.first().map(|first| first.timestamp - self.from_us);
        let gap_us = has_gap.then(|| until_first.unwrap_or(u64::MAX).min(elapsed.as_micros() as u64));

        if let Some(last) = samples.last().map(|sample| sample.timestamp) {
            let new_there = samples.iter().rev().take_while(|sample| sample.timestamp == last).count();
            self.taken_there = new_there + if last == self.from_us { repeated } else { 0 };
            self.from_us = last;
        }
        self.is_fresh = !samples.is_empty();
        let fitting =
            Duration::try_from_secs_f64(elapsed.as_secs_f64() * LAPS_PER_POLL / laps).unwrap_or(LONGEST_PAUSE);
        self.pause = fitting.min(self.pause * 2).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
        Taken { samples, gap_us }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn start(from_us: u64) -> (Cursor, Ring) {
        (Cursor::starting_at(from_us, Position::default()), Ring::sized_for(0, 1000, 128))
    }

    fn samples(times: impl IntoIterator<Item = u64>) -> Vec<Sample> {
        times.into_iter().map(|timestamp| Sample { timestamp, ..Sample::default() }).collect()
    }

    fn take((cursor, ring): &mut (Cursor, Ring), times: impl IntoIterator<Item = u64>) -> (Vec<u64>, Option<u64>) {
        let Taken { samples, gap_us } = cursor.take(samples(times), ring, Duration::from_secs(1));
        (samples.iter().map(|sample| sample.timestamp).collect(), gap_us)
    }

    #[test]
    fn samples_that_share_a_time_across_replies_are_each_taken_once() {
        let mut feed = start(10);
        assert_eq!(take(&mut feed, [20, 9, 10, 20]), (vec![10, 20, 20], None));
        assert_eq!(take(&mut feed, [20, 20, 20]), (vec![20], None));
        assert_eq!(take(&mut feed, [30, 20, 20, 20]), (vec![30], None));
        assert_eq!(take(&mut feed, [30]), (vec![], None));
    }

    #[test]
    fn a_missing_witness_is_a_gap_unless_the_isolate_was_idle() {
        let mut feed = start(0);
        take(&mut feed, [5]);
        assert_eq!(take(&mut feed, [705, 706]), (vec![705, 706], Some(700)));
        take(&mut feed, [706]);
        assert_eq!(take(&mut feed, []), (vec![], None));
        assert_eq!(take(&mut feed, [9000]), (vec![9000], None));
    }

    #[test]
    fn a_burst_that_fills_the_ring_is_a_gap_and_speeds_up_the_polls() {
        let mut feed = start(0);
        (0..10).for_each(|_| drop(take(&mut feed, [])));
        assert_eq!(feed.0.pause, LONGEST_PAUSE);
        assert_eq!(take(&mut feed, 400..60_400).1, Some(400));
        assert!(feed.0.pause < Duration::from_millis(100));
    }

    #[test]
    fn an_isolate_is_due_after_a_third_of_the_others_lap_and_has_a_gap_after_a_whole_one() {
        let mut feed = start(0);
        for (others, is_due, gap_us) in [(19_000, false, None), (21_000, true, None), (60_000, true, Some(1_000_000))] {
            (0..10).for_each(|_| _ = feed.1.advance(&samples(0..others / 10)));
            assert_eq!((feed.1.calls_for_a_poll(feed.0.read_at), take(&mut feed, []).1), (is_due, gap_us));
        }
    }
}

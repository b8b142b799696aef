//! Joins what was seen of locks with the waits in which it was seen. The sightings reach the writer first.

use std::collections::VecDeque;

use callreel_model::note::{Contention, Wait, WaitKind};

use crate::job::LockSighting;

/// Only those of a thread whose waits are not noted can pile up further.
const MOST_WAITING: usize = 1 << 16;
const MOST_HOLDERS: usize = 64;

/// Each with its time in the trace, in order.
#[derive(Clone, Default)]
pub struct LockSightings(VecDeque<(u64, LockSighting)>);

impl LockSightings {
    pub fn add(&mut self, at_ns: u64, sighting: LockSighting) {
        if self.0.len() == MOST_WAITING {
            self.0.pop_front();
        }
        self.0.insert(self.0.partition_point(|(other_ns, _)| *other_ns <= at_ns), (at_ns, sighting));
    }

    /// `None` unless the wait was for a lock.
    pub fn take(&mut self, &Wait { thread, kind, span, .. }: &Wait, partial: bool) -> Option<Contention> {
        let until_end = self.0.drain(..self.0.partition_point(|(at_ns, _)| *at_ns <= span.end_ns()));
        let mut seen: Vec<_> = until_end.filter(|(at_ns, _)| *at_ns >= span.start_ns).collect();
        let (_, first) = seen.first().filter(|_| matches!(kind, WaitKind::Monitor | WaitKind::Park))?.clone();
        seen.retain(|(_, sighting)| sighting.hash == first.hash);
        let mut holders: Vec<_> = seen.iter().filter_map(|(at_ns, it)| Some((it.holder?, *at_ns))).collect();
        if holders.len() > MOST_HOLDERS {
            holders.drain(MOST_HOLDERS / 2..holders.len() - MOST_HOLDERS / 2);
        }
        Some(Contention { thread, span, lock: first.lock, holders, partial })
    }
}

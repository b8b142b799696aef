//! Finds the calls for which the ring is saved. The thread does it, because the writer may learn of a call only
//! after busier threads have pushed it out of the ring.

use std::sync::atomic::Ordering::Relaxed;

use super::{Call, ThreadRecorder};
use crate::job::{Job, Triggered};
use crate::shared::Shared;

/// Only calls whose exits went unseen can pile up further.
const MOST_WATCHED_CALLS: usize = 1 << 16;

pub struct WatchedCall {
    key: u32,
    method: u32,
    entered: u64,
}

impl ThreadRecorder {
    pub(super) fn watch_entry(&mut self, call: Call, method: u32, now: u64) -> Call {
        if self.shared.learning.rules(method) == 0 {
            return call;
        }
        if self.watched.len() == MOST_WATCHED_CALLS {
            self.watched.drain(MOST_WATCHED_CALLS / 4..MOST_WATCHED_CALLS / 2);
        }
        self.watched.push(WatchedCall { key: call.key(), method, entered: now });
        call.with(Call::WATCHED)
    }

    pub(super) fn watch_exit(&mut self, call: Call, now: u64, threw: bool) {
        let Some(depth) = self.watched.iter().rposition(|watched| watched.key == call.key()) else { return };
        let WatchedCall { method, entered, .. } = self.watched[depth];
        self.watched.truncate(depth);
        let Shared { plan, learning, rough_scale, are_triggers_spent, queue, probe_memory, .. } = &*self.shared;
        // The writer has a better scale, and the last word.
        let took_ns = rough_scale.ns(now.saturating_sub(entered));
        let may_be_met =
            plan.rules_in(learning.rules(method)).any(|rule| rule.condition.is_met(took_ns + took_ns / 64, threw));
        if may_be_met && !are_triggers_spent.load(Relaxed) {
            let triggered = Triggered { thread: self.lease.thread, method, entered, ended: now, threw };
            queue.push_after_all_events(probe_memory, Some(self.lease.slot), Job::Triggered(triggered));
        }
    }
}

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
        let Shared { plan, learning, rough_scale, .. } = &*self.shared;
        // The writer has a better scale, and the last word.
        let took_ns = rough_scale.ns(now.saturating_sub(entered));
        let may_be_met =
            plan.rules_in(learning.rules(method)).any(|rule| rule.condition.is_met(took_ns + took_ns / 64, threw));
        let call = Triggered { thread: self.lease.thread, method, entered, ended: now, threw, rule: None };
        self.last_watched = Some(call);
        if may_be_met {
            self.save_for(call);
        }
    }

    /// The call of `method` that has just ended meets the rule with this number, which only the runtime can test.
    #[doc(hidden)]
    pub fn meet_rule(&mut self, method: u32, rule: usize) {
        if let Some(call) = self.last_watched.take().filter(|call| call.method == method) {
            self.save_for(Triggered { rule: Some(rule), ..call });
        }
    }

    fn save_for(&self, call: Triggered) {
        let Shared { are_triggers_spent, queue, probe_memory, .. } = &*self.shared;
        if !are_triggers_spent.load(Relaxed) {
            queue.push_after_all_events(probe_memory, Some(self.lease.slot), Job::Triggered(call));
        }
    }
}

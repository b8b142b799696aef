//! Calls that were under way when a thread joined. No probe reports their ends, so the runtime looks at the stack.
//!
//! It needs to look only when no later call is open. Each event then takes the slow path, to give it the chance.

use super::ThreadRecorder;
use crate::job::{Job, Observer, StackSnapshot, shared_depth};

#[doc(hidden)]
impl ThreadRecorder {
    /// Whether the next call would be shown as made by an inherited one.
    #[inline]
    pub fn is_on_inherited_call(&self) -> bool {
        self.is_on_inherited_call
    }

    /// Ends the inherited calls that the stack, outermost first, has lost, and says whether there were any.
    pub fn see_stack(&mut self, methods: &[u32]) -> bool {
        let depth = shared_depth(&self.inherited, methods);
        if !self.is_on_inherited_call || depth == self.inherited.len() {
            return false;
        }
        if self.cpu_clock.is_some() {
            // Or their CPU time would go to later calls.
            self.checkpoint();
        }
        self.inherited.truncate(depth);
        self.is_on_inherited_call = depth > 0;
        let thread = self.lease.thread;
        let ticks = self.shared.clock.ticks();
        let stack_snapshot = StackSnapshot { thread, ticks, methods: self.inherited.clone(), by: Observer::Itself };
        self.shared.queue.push_after_own_events(
            &self.shared.probe_memory,
            &self.lease,
            Job::StackSnapshot(stack_snapshot),
        );
        true
    }
}

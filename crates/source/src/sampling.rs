//! Recognises a sampled trace, which Android does not mark.
//!
//! A sampler writes all the changes to a stack with one time, exits before entries, and then nothing until its next
//! tick. So most events share their time with the one before, yet no call is entered and left at one time, and no two
//! different times are close. A fast device gives an instrumented trace equal times too, but not the other two signs.

use callreel_model::{Action, Times};

/// No sampler ticks faster.
const SHORTEST_INTERVAL_NS: u64 = 10_000;

#[derive(Default)]
pub(crate) struct SamplingSigns {
    ties: u64,
    instant_calls: u64,
    ticks: u64,
    short_ticks: u64,
    unwinds: u64,
}

impl SamplingSigns {
    /// Takes an event, and the one before it on its thread.
    #[inline]
    pub fn see(&mut self, (previous_action, previous): (Action, Times), action: Action, at: Times) {
        let is_tie = at == previous;
        self.ties += u64::from(is_tie);
        self.instant_calls += u64::from(is_tie & (previous_action == Action::Enter) & (action != Action::Enter));
        self.ticks += u64::from(!is_tie);
        // Thread CPU time says nothing here: a thread may run only briefly between two ticks.
        self.short_ticks += u64::from((1..SHORTEST_INTERVAL_NS).contains(&(at.since(previous).wall_ns)));
        self.unwinds += u64::from(action == Action::Unwind);
    }

    pub fn absorb(&mut self, other: &Self) {
        self.ties += other.ties;
        self.instant_calls += other.instant_calls;
        self.ticks += other.ticks;
        self.short_ticks += other.short_ticks;
        self.unwinds += other.unwinds;
    }

    /// A sampler never closes its last stacks, so a file that does needs more evidence, and may have been converted:
    /// closing them makes the last sample's new calls instant.
    pub fn is_sampled(&self, leaves_calls_open: bool) -> bool {
        let (enough_ticks, allowed_instants) = if leaves_calls_open { (2, 0) } else { (32, self.ticks / 10) };
        self.unwinds == 0
            && self.ticks >= enough_ticks
            && self.ties * 3 >= self.ticks * 2
            && self.instant_calls <= allowed_instants
            && self.short_ticks * 20 <= self.ticks
    }
}

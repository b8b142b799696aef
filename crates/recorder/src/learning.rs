//! Decides which methods read the clock.
//!
//! Each timed call adds a microsecond to its method's debt and pays off as much as it lasted. Every method starts timed
//! and without debt, and turns untimed at a millisecond of it. So a method stays timed as long as its calls average a
//! microsecond, however uneven they are. It turns timed again when the ticker finds it open during a long pause.
//!
//! A call that is full of other events adds more debt. The readings among those events time it well enough.

use std::io;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU32, Ordering::Relaxed};

use crate::clock::Scale;
use crate::limits::MAX_METHODS;
use crate::os::Zeroed;
use crate::probe_memory::ProbeMemory;

const SLOW_CALL_NS: u64 = 1_000;
const NS_PER_INNER_EVENT: u64 = 16;
/// So a method that averages 5 µs stays timed, whatever it calls.
const MOST_INNER_EVENTS: u32 = 250;
const MOST_DEBT_NS: u64 = 1_000_000;
/// Learning a method again loses about a tick. With this much credit, that is rare enough to cost under 2 %.
const MOST_CREDIT_NS: u64 = 7_000_000;
/// A window longer than this held more than a stride of tiny calls.
pub const LONG_WINDOW_NS: u64 = 4_000;

struct Account {
    debt_ticks: AtomicI32,
    /// A bit for each rule under which a call saves the ring.
    rules: AtomicU32,
    always_timed: AtomicBool,
    was_untimed: AtomicBool,
}

/// Threads update accounts without locks. A lost update only delays a decision.
pub struct Learning {
    accounts: Zeroed<Account>,
    slow_call_ticks: i64,
    inner_event_ticks: i64,
    most_debt_ticks: i64,
    most_credit_ticks: i64,
}

impl Learning {
    pub fn new(scale: Scale) -> io::Result<Self> {
        Ok(Self {
            // SAFETY: an account is made of integers and booleans, for which zero is valid.
            accounts: unsafe { Zeroed::new(MAX_METHODS as usize)? },
            slow_call_ticks: scale.ticks(SLOW_CALL_NS) as i64,
            inner_event_ticks: scale.ticks(NS_PER_INNER_EVENT) as i64,
            most_debt_ticks: scale.ticks(MOST_DEBT_NS) as i64,
            most_credit_ticks: scale.ticks(MOST_CREDIT_NS) as i64,
        })
    }

    pub fn always_time(&self, probe_memory: &ProbeMemory, method: u32) {
        self.accounts[method as usize].always_timed.store(true, Relaxed);
        probe_memory.untimed[method as usize].store(0, Relaxed);
    }

    pub fn watch(&self, probe_memory: &ProbeMemory, method: u32, rules: u32) {
        self.accounts[method as usize].rules.fetch_or(rules, Relaxed);
        self.always_time(probe_memory, method);
    }

    #[inline]
    pub fn rules(&self, method: u32) -> u32 {
        self.accounts[method as usize].rules.load(Relaxed)
    }

    /// Learns from one timed call, and says whether the method turns untimed. `first_untimed` runs before it does so for
    /// the first time.
    #[inline]
    pub fn timed_call(
        &self,
        probe_memory: &ProbeMemory,
        method: u32,
        ticks: u64,
        inner_events: u32,
        first_untimed: impl FnOnce(),
    ) -> bool {
        let account = &self.accounts[method as usize];
        let before = i64::from(account.debt_ticks.load(Relaxed));
        let debt =
            (before + self.slow_call_ticks + i64::from(inner_events.min(MOST_INNER_EVENTS)) * self.inner_event_ticks)
                .saturating_sub_unsigned(ticks)
                .clamp(-self.most_credit_ticks, self.most_debt_ticks);
        // Slow methods stay at full credit, and threads that share them should not fight over the cache line.
        if debt != before {
            account.debt_ticks.store(debt as i32, Relaxed);
        }
        let is_untimed = debt == self.most_debt_ticks && !account.always_timed.load(Relaxed);
        if is_untimed {
            if !account.was_untimed.swap(true, Relaxed) {
                first_untimed();
            }
            probe_memory.untimed[method as usize].store(-1, Relaxed);
        }
        is_untimed
    }

    /// Times a method that is known to be slow now.
    pub fn time_again(&self, probe_memory: &ProbeMemory, method: u32) {
        self.accounts[method as usize].debt_ticks.store(-self.most_credit_ticks as i32, Relaxed);
        probe_memory.untimed[method as usize].store(0, Relaxed);
    }

    /// Times a method that was open during a pause of `ticks`.
    pub fn paused_in(&self, probe_memory: &ProbeMemory, method: u32, ticks: u64) {
        let Some(account) = self.accounts.get(method as usize) else { return };
        // The pause may have been the scheduler's doing, so it earns no credit.
        let before = i64::from(account.debt_ticks.load(Relaxed));
        let debt = before.saturating_sub_unsigned(ticks).max(before.min(0));
        account.debt_ticks.store(debt as i32, Relaxed);
        probe_memory.untimed[method as usize].store(0, Relaxed);
    }
}

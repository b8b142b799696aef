//! Finds the methods that are hot and short, which `--mode auto` counts instead of tracing them.
//!
//! As in learning, each timed call adds to its method's debt and pays off as much as it lasted. Here it adds 5 µs, and
//! a method is short once it owes 256 calls' worth. A runtime whose timeline still grows too fast can raise that length
//! for the busiest methods.

use std::io;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering::Relaxed};

use crate::clock::Scale;
use crate::limits::MAX_METHODS;
use crate::os::{Zeroed, lock};

pub const SHORT_CALL_NS: u64 = 5_000;
pub const SHORT_CALL_OF_BUSY_METHOD_NS: u64 = 100_000;
const CALLS_TO_DECIDE: i64 = 256;
/// So a method that is slow once in a thousand calls can stay traced.
const CALLS_OF_CREDIT: i64 = 1_024;
/// A smaller recording keeps every call on its timeline.
pub const CALLS_BEFORE_COUNTING: u64 = 1_000_000;

/// Each is called once for each short method.
pub struct OnShort {
    /// On the thread that has found it, in the probe of one of its exits.
    pub found: Box<dyn Fn() + Send + Sync>,
    /// Then or, if the recording is still small, later. It must not block.
    pub count: Box<dyn Fn(u32) + Send + Sync>,
}

struct Account {
    debt_ticks: AtomicI64,
    is_busy: AtomicBool,
    is_short: AtomicBool,
}

/// Threads update accounts without locks. A lost update only delays a decision.
pub struct ShortMethods {
    accounts: Zeroed<Account>,
    /// For an ordinary method and for a busy one.
    short_ticks: [i64; 2],
    /// Those found so far, while the recording is small.
    held_back: Mutex<Option<Vec<u32>>>,
    on_short: OnShort,
}

impl ShortMethods {
    pub fn new(scale: Scale, on_short: OnShort) -> io::Result<Self> {
        Ok(Self {
            // SAFETY: an account is made of integers and booleans, for which zero is valid.
            accounts: unsafe { Zeroed::new(MAX_METHODS as usize)? },
            short_ticks: [SHORT_CALL_NS, SHORT_CALL_OF_BUSY_METHOD_NS].map(|ns| scale.ticks(ns) as i64),
            held_back: Mutex::new(Some(Vec::new())),
            on_short,
        })
    }

    /// `is_last` says that the method's further calls will not be timed, because they are tiny.
    #[inline]
    pub(crate) fn timed_call(&self, method: u32, ticks: u64, is_last: bool) {
        let account = &self.accounts[method as usize];
        let before = account.debt_ticks.load(Relaxed);
        let short = self.short_ticks[usize::from(account.is_busy.load(Relaxed))];
        let debt =
            (before + short).saturating_sub_unsigned(ticks).clamp(-CALLS_OF_CREDIT * short, CALLS_TO_DECIDE * short);
        // Slow methods stay at full credit, and threads that share them should not fight over the cache line.
        if debt != before {
            account.debt_ticks.store(debt, Relaxed);
        }
        if (is_last || debt == CALLS_TO_DECIDE * short) && !account.is_short.load(Relaxed) {
            self.found(account, method);
        }
    }

    #[cold]
    fn found(&self, account: &Account, method: u32) {
        if !account.is_short.swap(true, Relaxed) {
            (self.on_short.found)();
            match &mut *lock(&self.held_back) {
                Some(methods) => methods.push(method),
                None => (self.on_short.count)(method),
            }
        }
    }

    /// The recording has its first million calls.
    pub(crate) fn release(&self) {
        let methods = lock(&self.held_back).take();
        methods.into_iter().flatten().for_each(&self.on_short.count);
    }

    /// From now on the method's calls may be longer and still count as short.
    pub fn mark_busy(&self, method: u32) {
        self.accounts[method as usize].is_busy.store(true, Relaxed);
    }

    /// Under what mean length the method counts as short.
    pub fn short_call_ns(&self, method: u32) -> u64 {
        if self.accounts[method as usize].is_busy.load(Relaxed) { SHORT_CALL_OF_BUSY_METHOD_NS } else { SHORT_CALL_NS }
    }

    /// The method must prove short anew.
    pub(crate) fn forget(&self, method: u32) {
        let account = &self.accounts[method as usize];
        account.debt_ticks.store(-CALLS_OF_CREDIT * self.short_ticks[0], Relaxed);
        account.is_short.store(false, Relaxed);
    }
}

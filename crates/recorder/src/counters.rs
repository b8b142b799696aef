//! The counters of the methods that are counted instead of traced. The JVM's probe is Java code that increments them.
//!
//! A table has a word for each counter, and one thread at a time that adds to it without atomic instructions. Nothing
//! is ever reset: a recording notes the differences between sums over all tables.

use std::collections::HashMap;
use std::io;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use callreel_model::MethodId;
use callreel_model::note::{Counts, MethodCount, Span};

use crate::os::{Zeroed, lock};

/// Counters are below this.
pub const MAX_COUNTERS: usize = 1 << 16;
/// The words of a table before this one are the runtime's own.
pub const FIRST_COUNTER: usize = 33;

pub type Table = Zeroed<AtomicU64>;

pub struct Counters {
    /// For threads that have no table, which must add atomically. So must all that count an unwind.
    pub shared_table: Table,
    pub unwinds: Table,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// By counter, from the first.
    methods: Vec<u32>,
    by_method: HashMap<u32, u16>,
    tables: Vec<Arc<Table>>,
    free_tables: Vec<Arc<Table>>,
}

pub fn new_table() -> io::Result<Table> {
    // SAFETY: zero is a valid integer.
    unsafe { Zeroed::new(MAX_COUNTERS) }
}

impl Counters {
    pub(crate) fn new() -> io::Result<Self> {
        Ok(Self { shared_table: new_table()?, unwinds: new_table()?, state: Mutex::default() })
    }

    /// The method's counter, which it keeps for good. `None` once all are given out.
    pub fn counter_for(&self, method: u32) -> Option<u16> {
        let state = &mut *lock(&self.state);
        if let Some(counter) = state.by_method.get(&method) {
            return Some(*counter);
        }
        let counter = u16::try_from(FIRST_COUNTER + state.methods.len()).ok()?;
        state.methods.push(method);
        state.by_method.insert(method, counter);
        Some(counter)
    }

    pub fn method_of(&self, counter: u16) -> Option<u32> {
        lock(&self.state).methods.get(usize::from(counter).checked_sub(FIRST_COUNTER)?).copied()
    }

    /// It may hold the counts of a thread that has ended.
    pub fn claim_table(&self) -> io::Result<Arc<Table>> {
        if let Some(table) = lock(&self.state).free_tables.pop() {
            return Ok(table);
        }
        let table = Arc::new(new_table()?);
        lock(&self.state).tables.push(table.clone());
        Ok(table)
    }

    pub fn release_table(&self, table: Arc<Table>) {
        lock(&self.state).free_tables.push(table);
    }

    /// All calls and unwinds so far, in the order of the counters.
    fn totals(&self) -> Vec<MethodCount> {
        let (methods, tables) = {
            let state = lock(&self.state);
            (state.methods.clone(), if state.methods.is_empty() { Vec::new() } else { state.tables.clone() })
        };
        // First, so that the call of each unwind is counted too.
        let unwinds = methods.iter().zip(&self.unwinds[FIRST_COUNTER..]);
        let count = |(method, unwinds): (&u32, &AtomicU64)| MethodCount {
            method: MethodId((*method).into()),
            calls: 0,
            unwinds: unwinds.load(Relaxed),
        };
        let mut totals: Vec<_> = unwinds.map(count).collect();
        for table in tables.iter().map(|table| &**table).chain([&self.shared_table]) {
            for (total, calls) in totals.iter_mut().zip(&table[FIRST_COUNTER..]) {
                total.calls = total.calls.wrapping_add(calls.load(Relaxed));
            }
        }
        totals
    }
}

/// One recording's latest reading of the counters.
#[derive(Default)]
pub struct Reading {
    totals: Vec<MethodCount>,
    /// `None` while calls are not recorded.
    at_ns: Option<u64>,
}

impl Reading {
    /// Calls count from now on.
    pub fn begin(&mut self, counters: &Counters, at_ns: u64) {
        if self.at_ns.is_none() {
            *self = Self { totals: counters.totals(), at_ns: Some(at_ns) };
        }
    }

    /// The calls since the previous reading, if there were any.
    pub fn advance(&mut self, counters: &Counters, now_ns: impl FnOnce() -> u64) -> Option<Counts> {
        let start_ns = self.at_ns?;
        let earlier = std::mem::replace(&mut self.totals, counters.totals());
        let end_ns = *self.at_ns.insert(now_ns().max(start_ns));
        let before = earlier.into_iter().chain(std::iter::repeat(MethodCount::default()));
        let growth = self.totals.iter().zip(before).map(|(total, before)| MethodCount {
            method: total.method,
            calls: total.calls.saturating_sub(before.calls),
            unwinds: total.unwinds.saturating_sub(before.unwinds),
        });
        let methods: Vec<_> = growth.filter(|count| count.calls > 0 || count.unwinds > 0).collect();
        (!methods.is_empty()).then_some(Counts { span: Span { start_ns, duration_ns: end_ns - start_ns }, methods })
    }

    /// Calls count no longer.
    pub fn end(&mut self) {
        self.at_ns = None;
    }
}

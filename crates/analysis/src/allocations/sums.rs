//! Allocations summed by class and stack.

use std::cmp::Reverse;
use std::sync::Arc;

use callreel_model::{Method, MethodIndex};
use callreel_source::SourceError;
use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::{IndexMap, IndexSet};

use super::live::each_survivor;
use super::{AllocationEntry, AllocationStack, LiveFigures};
use crate::{Caveat, MethodTable, Selection};

/// Exact figures and estimates never share a row.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AllocationFigures<'a> {
    pub class: &'a str,
    /// In [`Allocations::methods`], innermost first. Empty for a total over all stacks.
    pub stack: &'a [MethodIndex],
    /// The stack had more frames at its outer end.
    pub is_cut: bool,
    /// Only if threads are kept apart, and never for a total.
    pub thread: Option<&'a str>,
    pub count: u64,
    pub bytes: u64,
    pub exact: bool,
    /// `None` unless `--live` followed all its objects.
    pub live: Option<LiveFigures>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Key {
    class: usize,
    stack: usize,
    thread: Option<usize>,
    exact: bool,
}

/// Sums any number of selections by the names of classes and methods.
#[derive(Default)]
pub struct Allocations {
    by_thread: bool,
    methods: MethodTable,
    classes: IndexSet<String>,
    threads: IndexSet<String>,
    stacks: IndexSet<AllocationStack, RandomState>,
    sums: IndexMap<Key, Sum, RandomState>,
    caveats: Vec<Caveat>,
}

#[derive(Clone)]
struct Sum {
    count: u64,
    bytes: u64,
    live: Option<LiveFigures>,
}

impl Default for Sum {
    fn default() -> Self {
        Self { count: 0, bytes: 0, live: Some(LiveFigures::default()) }
    }
}

impl Sum {
    fn add(&mut self, count: u64, bytes: u64) {
        self.count = self.count.saturating_add(count);
        self.bytes = self.bytes.saturating_add(bytes);
    }

    fn absorb(&mut self, other: &Self) {
        self.add(other.count, other.bytes);
        match (&mut self.live, &other.live) {
            (Some(own), Some(other)) => own.absorb(other),
            _ => self.live = None,
        }
    }
}

impl Allocations {
    /// With `by_thread`, threads of different names have separate rows.
    pub fn new(by_thread: bool) -> Self {
        Self { by_thread, ..Self::default() }
    }

    pub fn add(&mut self, selection: &Selection) -> Result<(), SourceError> {
        let log = selection.allocation_log()?;
        let mut own = IndexMap::<_, Sum, RandomState>::default();
        let key =
            |entry: AllocationEntry| (entry.class, entry.stack, entry.thread.filter(|_| self.by_thread), entry.exact);
        for entry in log.entries() {
            let entry = entry?;
            own.entry(key(entry)).or_default().add(entry.count, entry.bytes);
        }
        for ((class, stack, ..), sum) in &mut own {
            let is_followed =
                log.unfollowed().zip(*stack).is_some_and(|(others, stack)| !others.contains(&(*class, stack)));
            sum.live.take_if(|_| !is_followed);
        }
        each_survivor(selection, &log, |entry, label| {
            if let Some(live) = own.get_mut(&key(entry)).and_then(|sum| sum.live.as_mut()) {
                live.add(label, [entry.count, entry.bytes]);
            }
        })?;
        let mut adopted = HashMap::default();
        for ((class, stack, thread, exact), sum) in own {
            let stack = *adopted.entry(stack).or_insert_with(|| {
                let mut stack = stack.map(|stack| log.stacks()[stack].clone()).unwrap_or_default();
                stack.frames.iter_mut().for_each(|frame| *frame = self.methods.intern(selection.method(*frame)));
                self.stacks.insert_full(stack).0
            });
            let class = self.classes.insert_full(log.classes()[class].clone()).0;
            let thread = thread.map(|id| self.threads.insert_full(selection.trace().thread_name(id).into_owned()).0);
            self.sums.entry(Key { class, stack, thread, exact }).or_default().absorb(&sum);
        }
        for caveat in log.caveats()? {
            if !self.caveats.contains(&caveat) {
                self.caveats.push(caveat);
            }
        }
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.sums.is_empty()
    }

    /// Whether it is known of some objects whether they stayed.
    pub fn has_live(&self) -> bool {
        self.sums.values().any(|sum| sum.live.is_some())
    }

    /// Each is in some row's stack.
    pub fn methods(&self) -> &[Arc<Method>] {
        self.methods.all()
    }

    /// One for each class and stack, most bytes first.
    pub fn rows(&self) -> Vec<AllocationFigures<'_>> {
        let rows = self.sums.iter().map(|(key, sum)| AllocationFigures {
            class: &self.classes[key.class],
            stack: &self.stacks[key.stack].frames,
            is_cut: self.stacks[key.stack].is_cut,
            thread: key.thread.map(|thread| self.threads[thread].as_str()),
            count: sum.count,
            bytes: sum.bytes,
            exact: key.exact,
            live: sum.live.clone(),
        });
        largest_first(rows.collect())
    }

    /// One for each class, without stacks, most bytes first.
    pub fn by_class(&self) -> Vec<AllocationFigures<'_>> {
        self.grouped(|class| class)
    }

    /// One for each name that `group` gives to classes.
    pub fn grouped<'a>(&'a self, group: impl Fn(&'a str) -> &'a str) -> Vec<AllocationFigures<'a>> {
        let mut sums = IndexMap::<_, Sum, RandomState>::default();
        for (key, sum) in &self.sums {
            sums.entry((group(&self.classes[key.class]), key.exact)).or_default().absorb(sum);
        }
        let row = |((class, exact), Sum { count, bytes, live })| AllocationFigures {
            class,
            stack: &[],
            is_cut: false,
            thread: None,
            count,
            bytes,
            exact,
            live,
        };
        largest_first(sums.into_iter().map(row).collect())
    }

    /// What concerns the allocations alone. The selections have their own caveats.
    pub fn caveats(&self) -> Vec<Caveat> {
        self.caveats.clone()
    }
}

fn largest_first(mut rows: Vec<AllocationFigures>) -> Vec<AllocationFigures> {
    rows.sort_by_key(|row| (Reverse((row.bytes, row.count)), row.class, row.stack.is_empty()));
    rows
}

//! Allocations summed by class and stack.

use std::cmp::Reverse;
use std::sync::Arc;

use callreel_model::{Method, MethodIndex};
use callreel_source::SourceError;
use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::{IndexMap, IndexSet};

use super::AllocationStack;
use crate::{Caveat, MethodTable, Selection};

/// Exact figures and estimates never share a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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
    /// Count and bytes.
    sums: IndexMap<Key, (u64, u64), RandomState>,
    caveats: Vec<Caveat>,
}

fn add_to(sum: &mut (u64, u64), (count, bytes): (u64, u64)) {
    *sum = (sum.0.saturating_add(count), sum.1.saturating_add(bytes));
}

impl Allocations {
    /// With `by_thread`, threads of different names have separate rows.
    pub fn new(by_thread: bool) -> Self {
        Self { by_thread, ..Self::default() }
    }

    pub fn add(&mut self, selection: &Selection) -> Result<(), SourceError> {
        let log = selection.allocation_log()?;
        let mut own = IndexMap::<_, _, RandomState>::default();
        for entry in log.entries() {
            let entry = entry?;
            let key = (entry.class, entry.stack, entry.thread.filter(|_| self.by_thread), entry.exact);
            add_to(own.entry(key).or_default(), (entry.count, entry.bytes));
        }
        let mut adopted = HashMap::default();
        for ((class, stack, thread, exact), sum) in own {
            let stack = *adopted.entry(stack).or_insert_with(|| {
                let mut stack = stack.map(|stack| log.stacks()[stack].clone()).unwrap_or_default();
                stack.frames.iter_mut().for_each(|frame| *frame = self.methods.intern(selection.method(*frame)));
                self.stacks.insert_full(stack).0
            });
            let class = self.classes.insert_full(log.classes()[class].clone()).0;
            let thread = thread.map(|id| self.threads.insert_full(selection.trace().thread_name(id).into_owned()).0);
            add_to(self.sums.entry(Key { class, stack, thread, exact }).or_default(), sum);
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

    /// Each is in some row's stack.
    pub fn methods(&self) -> &[Arc<Method>] {
        self.methods.all()
    }

    /// One for each class and stack, most bytes first.
    pub fn rows(&self) -> Vec<AllocationFigures<'_>> {
        let rows = self.sums.iter().map(|(key, &(count, bytes))| AllocationFigures {
            class: &self.classes[key.class],
            stack: &self.stacks[key.stack].frames,
            is_cut: self.stacks[key.stack].is_cut,
            thread: key.thread.map(|thread| self.threads[thread].as_str()),
            count,
            bytes,
            exact: key.exact,
        });
        largest_first(rows.collect())
    }

    /// One for each class, without stacks, most bytes first.
    pub fn by_class(&self) -> Vec<AllocationFigures<'_>> {
        self.grouped(|class| class)
    }

    /// One for each name that `group` gives to classes.
    pub fn grouped<'a>(&'a self, group: impl Fn(&'a str) -> &'a str) -> Vec<AllocationFigures<'a>> {
        let mut sums = IndexMap::<_, _, RandomState>::default();
        for (key, sum) in &self.sums {
            add_to(sums.entry((group(&self.classes[key.class]), key.exact)).or_default(), *sum);
        }
        let row = |((class, exact), (count, bytes))| AllocationFigures {
            class,
            stack: &[],
            is_cut: false,
            thread: None,
            count,
            bytes,
            exact,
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

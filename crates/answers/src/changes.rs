//! The calls between each pair of methods in an old and a new run, by stable names without signatures.

use callreel_model::Method;
use foldhash::HashSet;
use foldhash::fast::RandomState;
use indexmap::{IndexMap, IndexSet};

use crate::graph::Graph;
use crate::stable::{stable_class, stable_name};

pub(crate) const OLD: usize = 0;
pub(crate) const NEW: usize = 1;

/// `com.acme.Order::total`, for all its overloads.
pub(crate) fn key(method: &Method) -> String {
    format!("{}::{}", stable_class(&method.class), stable_name(&method.name))
}

/// The class and the method.
pub(crate) fn split_key(key: &str) -> (&str, &str) {
    key.rsplit_once("::").unwrap_or((key, ""))
}

/// As [`qualified_name`](callreel_analysis::text::qualified_name) has it.
pub(crate) fn qualified(key: &str) -> String {
    let (class, name) = split_key(key);
    if name.is_empty() { class.to_owned() } else { format!("{class}.{name}") }
}

/// A class is initialised once, by whoever comes first, so its initialiser is taken to have no caller.
pub(crate) fn has_caller(callee: &str) -> bool {
    !callee.ends_with("::<clinit>")
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Side {
    pub calls: u64,
    /// These calls and all those under them.
    pub all_calls: f64,
    pub ns: f64,
}

/// A caller, unless there is none, and a callee.
pub(crate) type Pair = (Option<usize>, usize);

#[derive(Default)]
pub(crate) struct Changes {
    pub names: IndexSet<String, RandomState>,
    pub pairs: IndexMap<Pair, [Side; 2], RandomState>,
    /// Some side's `all_calls` come from averages.
    pub is_estimated: bool,
    /// The methods whose pairs are right only in their sum, because `--mode auto` counted them or a caller of theirs.
    pub by_total: HashSet<usize>,
}

impl Side {
    pub fn plus(self, more: Self) -> Self {
        Self {
            calls: self.calls.saturating_add(more.calls),
            all_calls: self.all_calls + more.all_calls,
            ns: self.ns + more.ns,
        }
    }
}

impl Changes {
    pub fn name(&mut self, key: &str) -> usize {
        self.names.get_index_of(key).unwrap_or_else(|| self.names.insert_full(key.to_owned()).0)
    }

    pub fn add(&mut self, side: usize, (caller, callee): Pair, more: Side) {
        let caller = caller.filter(|_| has_caller(&self.names[callee]));
        let sum = &mut self.pairs.entry((caller, callee)).or_default()[side];
        *sum = sum.plus(more);
    }

    /// Must follow `add` and `estimate`. A traced call that a counted method made shows under another caller.
    pub fn set_counted(&mut self, counted: &HashSet<usize>) {
        let pairs = self.pairs.keys().filter(|(caller, _)| caller.is_some_and(|caller| counted.contains(&caller)));
        self.by_total = pairs.map(|(_, callee)| *callee).chain(counted.iter().copied()).collect();
    }

    /// Each method's calls on each side, apart from those by itself or its overloads where they are known.
    pub fn entries(&self) -> Vec<[u64; 2]> {
        let mut entries = vec![[0u64; 2]; self.names.len()];
        let is_entry = |(caller, callee): Pair| caller != Some(callee) || self.by_total.contains(&callee);
        for (&(_, callee), sides) in self.pairs.iter().filter(|(pair, _)| is_entry(**pair)) {
            entries[callee] = [OLD, NEW].map(|side| entries[callee][side].saturating_add(sides[side].calls));
        }
        entries
    }

    pub fn graph(&self, count: impl Fn(&[Side; 2]) -> u64) -> Graph {
        Graph::new(self.names.len(), self.pairs.iter().map(|(&(caller, callee), sides)| (caller, callee, count(sides))))
    }

    /// Fills in `all_calls` for a side that has only counts, taking each call of a method for an average one.
    pub fn estimate(&mut self, side: usize) {
        self.is_estimated = true;
        let per_entry = self.graph(|sides| sides[side].calls).calls_per_call();
        let entries = self.entries();
        for (&(caller, callee), sides) in &mut self.pairs {
            let calls = sides[side].calls as f64;
            let entries = entries[callee][side] as f64;
            let part = if caller == Some(callee) { entries / (entries + calls).max(1.0) } else { 1.0 };
            sides[side].all_calls = calls * (per_entry[callee] * part).max(1.0);
        }
    }
}

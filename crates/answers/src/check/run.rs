//! The counts of one run of a program, which may have left several traces.

use std::borrow::Borrow;

use callreel_analysis::{CaveatKind, EdgeTable, Fold, Pair, Selection};
use callreel_model::note::Mode;
use callreel_model::{Call, CallSink, Exit, MethodIndex, ThreadIndex, Times};
use callreel_source::Progress;
use foldhash::{HashMap, HashSet};

use super::spending::{self, Spending, Watch, Watcher};
use super::tests::Tests;
use crate::baseline::{Coverage, PairName, Range};
use crate::changes::{has_caller, key};
use crate::{AnswerError, Baseline};

pub struct Run {
    pub(super) name: String,
    pub(super) counts: HashMap<PairName, u64>,
    /// For each of the baseline's budgets.
    pub(super) spending: Vec<Spending>,
    /// The keys of the methods that were running when recording began or ended.
    pub(super) partial_methods: HashSet<String>,
    pub(super) tests: Tests,
    coverages: Vec<Coverage>,
    faults: Vec<String>,
}

struct Counter<'a> {
    calls: EdgeTable<u64>,
    partial: HashSet<MethodIndex>,
    watcher: Watcher<'a>,
}

impl CallSink for Counter<'_> {
    #[inline(always)]
    fn enter(&mut self, call: &Call) {
        self.watcher.enter(call);
    }

    #[inline(always)]
    fn exit(&mut self, call: &Call, caller: Option<MethodIndex>, exit: Exit) {
        if exit.partial {
            self.partial.insert(call.method);
        }
        *self.calls.at((caller, call.method)) += 1;
        self.watcher.close(call, true);
    }
}

impl Fold for Counter<'_> {
    fn begin(&mut self, thread: ThreadIndex) {
        self.watcher.begin(thread);
    }

    fn resume(&mut self, _: Times) {
        self.watcher.resume();
    }

    fn leave(&mut self, call: &Call) {
        self.watcher.close(call, false);
    }
}

impl Run {
    pub fn new(name: &str, baseline: &Baseline) -> Self {
        let spending = vec![Spending::default(); baseline.budgets.len()];

        Self {
            name: name.to_owned(),
            counts: Default::default(),
            spending,
            partial_methods: Default::default(),
            coverages: Default::default(),
            tests: Tests::default(),
            faults: Default::default(),
        }
    }

    /// Adds one trace. `baseline` must be the one that the run was made with.
    pub fn add(
        &mut self,
        baseline: &Baseline,
        selection: &Selection,
        progress: &dyn Progress,
    ) -> Result<(), AnswerError> {
        if let Some(fault) = fault(selection) {
            self.faults.push(format!("{}: {fault}", selection.trace().name()));
            return Ok(());
        }
        let watch = Watch::new(&baseline.budgets, selection.methods());
        self.coverages.extend(Coverage::of(selection.trace().notes()));
        let new_counter =
            || Counter { calls: EdgeTable::default(), partial: HashSet::default(), watcher: Watcher::new(&watch) };
        let counters = selection.fold(progress, new_counter)?;
        let mut calls = EdgeTable::default();
        let mut watchers = Vec::new();
        for counter in counters {
            calls.absorb(counter.calls, |sum, more| *sum += more);
            self.partial_methods.extend(counter.partial.iter().map(|method| key(selection.method(*method))));
            watchers.push(counter.watcher);
        }
        let counted = selection.counted_edges().iter();
        self.partial_methods
            .extend(counted.clone().filter(|it| it.partial > 0).map(|it| key(selection.method(it.callee))));
        counted.for_each(|edge| *calls.at((edge.caller, edge.callee)) = edge.calls);
        let keys: Vec<_> = selection.methods().iter().map(|method| key(method)).collect();
        let name = |(caller, callee): Pair| {
            let caller = caller.filter(|_| has_caller(&keys[callee.get()])).map(|caller| keys[caller.get()].clone());
            (caller.unwrap_or_default(), keys[callee.get()].clone())
        };
        for (pair, count) in calls.into_sorted() {
            let sum = self.counts.entry(name(pair)).or_default();
            *sum = sum.saturating_add(count);
        }
        self.tests.add(baseline, selection, name)?;
        let found = match selection.only_counts() {
            true => baseline.budgets.iter().map(|budget| spending::from_counts(budget, selection)).collect(),
            false => spending::from_watchers(watchers),
        };
        self.spending.iter_mut().zip(found).for_each(|(spending, more)| spending.absorb(&more));
        Ok(())
    }

    /// That of all its traces together.
    pub(crate) fn coverage(&self) -> Option<Coverage> {
        self.coverages.iter().cloned().reduce(|mut all, more| {
            all.include.extend(more.include);
            all.exclude.extend(more.exclude);
            all.skips_trivial |= more.skips_trivial;
            all.is_attached |= more.is_attached;
            all.lacks_labels |= more.lacks_labels;
            all
        })
    }

    /// A sentence on each reason why its counts cannot be trusted.
    pub fn faults(&self) -> Vec<String> {
        let advice = "Check --include, and that this is the tests' JVM and not the build tool's.";
        let is_empty = self.faults.is_empty() && self.counts.is_empty();
        self.faults
            .iter()
            .cloned()
            .chain(is_empty.then(|| format!("{}: It has no calls. {advice}", self.name)))
            .collect()
    }
}

fn fault(selection: &Selection) -> Option<String> {
    use CaveatKind::{Cut, Loss, Paused, ProbesRemoved, Ring, Sampled};
    if selection.has_counted_methods() {
        return Some(
            "It has hot methods that --mode auto counted without their callers. Record with --mode count.".into(),
        );
    }
    let caveat = selection
        .caveats()
        .into_iter()
        .find(|it| matches!(it.kind, Cut | Loss | Sampled | Paused | Ring | ProbesRemoved));
    let has_no_calls = selection.trace().facts().mode == Mode::None;
    caveat
        .map(|caveat| caveat.message)
        .or(has_no_calls.then(|| "It was recorded with --mode none, so it has no calls.".into()))
}

/// Each pair's least and most in any of the runs.
pub(crate) fn ranges(runs: &[impl Borrow<HashMap<PairName, u64>>]) -> HashMap<&PairName, Range> {
    let mut ranges = HashMap::default();
    for pair in runs.iter().flat_map(|run| run.borrow().keys()) {
        ranges
            .entry(pair)
            .or_insert_with(|| Range::of(runs.iter().map(|run| run.borrow().get(pair).copied().unwrap_or(0))));
    }
    ranges
}

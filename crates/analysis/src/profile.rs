//! Calls and times for each method.

use callreel_model::note::WaitKind;
use callreel_model::{Method, MethodIndex, Times};
use callreel_source::{Progress, SourceError, Totaller};
use foldhash::fast::RandomState;
use indexmap::IndexMap;

use crate::histogram::{Histogram, Spread};
use crate::method_sums::{MethodFold, Spreads, Sums};
use crate::suspended_sums::SuspendedSums;
use crate::{Counter, Estimate, Figures, MethodAttribution, MethodTable, Selection, WaitTotals};

#[derive(Clone, Copy)]
pub struct MethodFigures<'a> {
    pub method: &'a Method,
    /// With the unwinds, the partial calls and the counted ones.
    pub calls: u64,
    /// Those on the timeline.
    pub traced_calls: u64,
    /// At some time `--mode auto` counted its calls, so part of its time comes from samples.
    pub is_counted: bool,
    pub unwinds: u64,
    pub partial: u64,
    /// Zero for a clock that was not recorded.
    pub wall: MethodTimes,
    pub cpu: MethodTimes,
    /// Some of its calls have interpolated times.
    pub interpolated: bool,
    /// It lost its probes while it was being recorded, or counters cannot follow the filters.
    pub is_lower_bound: bool,
    /// With this method innermost. They are part of its exclusive wall time.
    pub waits: WaitTotals,
    profile: &'a Profile,
    index: usize,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct MethodTimes {
    /// Of recursive calls, only the outermost counts.
    pub inclusive_ns: u64,
    pub exclusive_ns: u64,
    /// Two standard errors of the sampled part of the inclusive time, and of the exclusive.
    pub error_ns: u64,
    pub exclusive_error_ns: u64,
}

/// The sampled time in code without probes, which is part of its caller's exclusive time.
#[derive(Clone, Copy, Debug)]
pub struct UntracedFigures<'a> {
    /// The innermost method with probes.
    pub caller: &'a Method,
    /// The method that it called, with all that this called in turn.
    pub method: &'a Method,
    pub estimate: Estimate,
}

impl MethodFigures<'_> {
    pub fn figures(&self) -> Figures {
        self.profile.totals[self.index].sums.figures
    }

    /// `None` if every call is partial, if some were only counted, without that clock, or if the profile was not made
    /// [`Profile::with_spreads`].
    pub fn wall_spread(&self) -> Option<Spread> {
        self.spread(false)
    }

    pub fn cpu_spread(&self) -> Option<Spread> {
        self.spread(true)
    }

    fn spread(&self, is_cpu: bool) -> Option<Spread> {
        let has_clock = self.profile.has_clock[usize::from(is_cpu)];
        let histogram = self.profile.histograms.get(self.index).filter(|_| has_clock && !self.is_counted)?;
        histogram.spread(is_cpu, self.calls - self.partial)
    }
}

/// Sums any number of selections by method name.
#[derive(Default)]
pub struct Profile {
    has_spreads: bool,
    methods: MethodTable,
    totals: Vec<Totals>,
    /// With spreads, by method.
    histograms: Vec<Histogram>,
    /// Wall, then CPU.
    has_clock: [bool; 2],
    untraced_methods: MethodTable,
    /// By the caller in `methods` and the callee in `untraced_methods`.
    untraced: IndexMap<(MethodIndex, MethodIndex), Estimate, RandomState>,
}

#[derive(Clone, Copy, Default)]
struct Totals {
    sums: Sums,
    interpolated: bool,
    is_lower_bound: bool,
    is_counted: bool,
    counted_calls: u64,
    sampled_inclusive: Estimate,
    /// Only its error means something: it sums what was gained and what was given.
    sampled_exclusive: Estimate,
    waits: WaitTotals,
}

impl Totals {
    /// Adds what the timeline lacks.
    fn complete(&mut self, counter: Counter, sampled: &MethodAttribution) {
        let Sums { figures, unwinds, .. } = &mut self.sums;
        let exclusive = sampled.gained.time.since(sampled.given.time);
        figures.absorb(&Figures { calls: counter.calls, inclusive: sampled.inclusive.time, exclusive });
        *unwinds = unwinds.saturating_add(counter.unwinds);
        self.counted_calls = self.counted_calls.saturating_add(counter.calls);
        self.is_counted |= counter.is_counted;
        self.sampled_inclusive.absorb(&sampled.inclusive);
        self.sampled_exclusive.absorb(&sampled.gained);
        self.sampled_exclusive.absorb(&sampled.given);
        self.waits.absorb(&sampled.gained_waits);
        self.waits.remove(&sampled.given_waits);
    }

    fn times(&self, ns: fn(Times) -> u64) -> MethodTimes {
        MethodTimes {
            inclusive_ns: ns(self.sums.figures.inclusive),
            exclusive_ns: ns(self.sums.figures.exclusive),
            error_ns: ns(self.sampled_inclusive.error()),
            exclusive_error_ns: ns(self.sampled_exclusive.error()),
        }
    }
}

impl Profile {
    /// A profile that also knows how the times of single calls are spread, which takes two or three times as long.
    pub fn with_spreads() -> Self {
        Self { has_spreads: true, ..Self::default() }
    }

    pub fn add(&mut self, selection: &Selection, progress: &dyn Progress) -> Result<(), SourceError> {
        let count = selection.methods().len();
        let has_spreads = self.has_spreads;
        self.has_clock[0] |= selection.clocks().has_wall();
        self.has_clock[1] |= selection.clocks().has_cpu();
        let mut folds = if selection.only_counts() {
            vec![MethodFold::of_edges(count, selection.counted_edges())]
        } else if selection.is_plain() && !selection.leaves_out_idle() {
            let new_spreads = || has_spreads.then(|| Spreads::new(count));
            let fold = |(worker, spreads): (Totaller, _)| MethodFold {
                sums: worker.totals().iter().map(Sums::from).collect(),
                spreads,
            };
            selection.totals(progress, new_spreads, Spreads::add_calls)?.into_iter().map(fold).collect()
        } else {
            selection.fold(progress, || MethodFold::new(count, has_spreads))?
        };
        let interpolated = selection.interpolated();
        let waits = selection.waits_by_method()?;
        let lower_bounds = selection.lower_bounds();
        let own = |method: MethodIndex| {
            folds.iter().map(|fold| fold.sums[method.get()].figures.exclusive).fold(Times::default(), Times::plus)
        };
        let attribution = selection.attribution(own)?;
        let resumed = selection.resumed_methods();
        let suspended = selection.suspended_sums(&resumed, progress)?;
        let mut has_whole_calls = vec![false; count];
        suspended
            .iter()
            .map(|(method, _)| method)
            .chain(resumed.keys())
            .for_each(|it| has_whole_calls[it.get()] = true);
        let more = count.saturating_sub(self.totals.len());
        self.methods.reserve(more);
        self.totals.reserve_exact(more);
        for method in 0..count {
            let counter = selection.counters()[method];
            let sampled = attribution.of(MethodIndex(method as u32));
            let is_traced = folds.iter().any(|fold| fold.sums[method].figures.calls > 0);
            if !is_traced && counter.calls == 0 && sampled.inclusive.time == Times::default() {
                continue;
            }
            // The later stretches of a suspended call add to its time, and are no calls.
            let first = resumed.get(&MethodIndex(method as u32));
            let index =
                self.methods.intern(selection.method(first.copied().unwrap_or(MethodIndex(method as u32)))).get();
            let before = self.totals.get(index).copied().unwrap_or_default();
            self.totals.resize(self.methods.all().len(), Totals::default());
            let totals = &mut self.totals[index];
            totals.interpolated |= interpolated[method];
            totals.is_lower_bound |= lower_bounds[method];
            totals.waits.absorb(&waits.get(&MethodIndex(method as u32)).copied().unwrap_or_default());
            for fold in &mut folds {
                totals.sums.absorb(&fold.sums[method]);
                if let Some(spreads) = fold.spreads.as_mut().filter(|_| !has_whole_calls[method]) {
                    self.histograms.resize(self.methods.all().len(), Default::default());
                    self.histograms[index].absorb(std::mem::take(&mut spreads.histograms[method]));
                }
            }
            totals.complete(counter, &sampled);
            if first.is_some() {
                totals.sums.figures.calls = before.sums.figures.calls;
                totals.sums.partial = before.sums.partial;
                totals.counted_calls = before.counted_calls;
            }
        }
        self.add_suspended(selection, suspended);
        for (&(caller, callee), estimate) in &attribution.untraced {
            if let Some(caller) = self.methods.find(selection.method(*resumed.get(&caller).unwrap_or(&caller))) {
                let callee = self.untraced_methods.intern(selection.method(callee));
                self.untraced.entry((caller, callee)).or_default().absorb(estimate);
            }
        }
        Ok(())
    }

    fn add_suspended(&mut self, selection: &Selection, all: Vec<(MethodIndex, SuspendedSums)>) {
        for (method, sums) in all {
            let Some(index) = self.methods.find(selection.method(method)).map(MethodIndex::get) else { continue };
            let totals = &mut self.totals[index];
            let figures = &mut totals.sums.figures;
            figures.inclusive = figures.inclusive.plus(sums.inclusive);
            figures.exclusive = figures.exclusive.plus(Times { wall_ns: sums.waited_ns, cpu_ns: 0 });
            totals.sums.partial += sums.partial;
            totals.waits.add(WaitKind::Suspended, sums.waited_ns);
            if self.has_spreads {
                self.histograms.resize(self.methods.all().len(), Default::default());
                self.histograms[index].absorb(sums.histogram);
            }
        }
    }

    /// The methods that were called, by name.
    pub fn rows(&self) -> Vec<MethodFigures<'_>> {
        self.rows_by(|_| ())
    }

    /// The same in the order of `rank`, and by name where that is equal.
    pub fn rows_by<K: Ord>(&self, rank: impl Fn(&Figures) -> K) -> Vec<MethodFigures<'_>> {
        let methods = self.methods.all();
        let mut order: Vec<_> =
            self.totals.iter().map(|totals| rank(&totals.sums.figures)).zip(methods).zip(0..).collect();
        order.sort_unstable();
        let rows = order.into_iter().map(|(_, index): (_, usize)| {
            let totals = &self.totals[index];
            let Totals { sums: Sums { figures, unwinds, partial, .. }, interpolated, waits, .. } = *totals;
            MethodFigures {
                method: &methods[index],
                calls: figures.calls,
                traced_calls: figures.calls - totals.counted_calls,
                is_counted: totals.is_counted,
                wall: totals.times(|times| times.wall_ns),
                cpu: totals.times(|times| times.cpu_ns),
                unwinds,
                partial,
                interpolated,
                is_lower_bound: totals.is_lower_bound,
                waits,
                profile: self,
                index,
            }
        });
        rows.collect()
    }

    /// By caller, then by method. Empty unless a trace has sampled stacks.
    pub fn untraced_rows(&self) -> Vec<UntracedFigures<'_>> {
        let rows = self.untraced.iter().map(|(&(caller, method), &estimate)| UntracedFigures {
            caller: &self.methods[caller],
            method: &self.untraced_methods[method],
            estimate,
        });
        let mut rows: Vec<_> = rows.collect();
        rows.sort_unstable_by_key(|row| (row.caller, row.method));
        rows
    }
}

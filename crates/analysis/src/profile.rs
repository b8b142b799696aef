//! Calls and times for each method.

use callreel_model::{Method, MethodIndex, Times};
use callreel_source::{Progress, SourceError, Totaller};
use foldhash::fast::RandomState;
use indexmap::IndexMap;

use crate::histogram::Histogram;
use crate::method_sums::{MethodFold, Spreads, Sums};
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

/// Of the inclusive times of a method's calls that are not partial. The extremes are exact, and the others within 1 %.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Spread {
    pub min_ns: u64,
    pub median_ns: u64,
    pub p99_ns: u64,
    pub max_ns: u64,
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
        let histogram = &self.profile.histograms.get(self.index)?[usize::from(is_cpu)];
        let &Histogram { min: min_ns, max: max_ns, .. } = histogram;
        (min_ns <= max_ns && !self.is_counted).then(|| {
            let whole_calls = self.calls - self.partial;
            let ranks = [whole_calls.div_ceil(2), whole_calls - whole_calls / 100];
            let [median_ns, p99_ns] = histogram.ranked(ranks).map(|ns| ns.clamp(min_ns, max_ns));
            Spread { min_ns, median_ns, p99_ns, max_ns }
        })
    }
}

/// Sums any number of selections by method name.
#[derive(Default)]
pub struct Profile {
    has_spreads: bool,
    methods: MethodTable,
    totals: Vec<Totals>,
    /// With spreads, by method: wall, then CPU.
    histograms: Vec<[Histogram; 2]>,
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
        let spread_clocks = self.has_spreads.then_some(selection.clocks());
        let mut folds = if selection.only_counts() {
            vec![MethodFold::of_edges(count, selection.counted_edges())]
        } else if selection.is_plain() {
            let new_spreads = || spread_clocks.map(|clocks| Spreads::new(count, clocks));
            let fold = |(worker, spreads): (Totaller, _)| MethodFold {
                sums: worker.totals().iter().map(Sums::from).collect(),
                spreads,
            };
            selection.totals(progress, new_spreads, Spreads::add_calls)?.into_iter().map(fold).collect()
        } else {
            selection.fold(progress, || MethodFold::new(count, spread_clocks))?
        };
        let interpolated = selection.interpolated();
        let waits = selection.waits_by_method()?;
        let lower_bounds = selection.lower_bounds();
        let own = |method: MethodIndex| {
            folds.iter().map(|fold| fold.sums[method.get()].figures.exclusive).fold(Times::default(), Times::plus)
        };
        let attribution = selection.attribution(own)?;
        for method in 0..count {
            let counter = selection.counters()[method];
            let sampled = attribution.of(MethodIndex(method as u32));
            let is_traced = folds.iter().any(|fold| fold.sums[method].figures.calls > 0);
            if !is_traced && counter.calls == 0 && sampled.inclusive.time == Times::default() {
                continue;
            }
            let index = self.methods.intern(&selection.methods()[method]).get();
            self.totals.resize(self.methods.all().len(), Totals::default());
            let totals = &mut self.totals[index];
            totals.interpolated |= interpolated[method];
            totals.is_lower_bound |= lower_bounds[method];
            totals.waits.absorb(&waits.get(&MethodIndex(method as u32)).copied().unwrap_or_default());
            for fold in &mut folds {
                totals.sums.absorb(&fold.sums[method]);
                if let Some(spreads) = &mut fold.spreads {
                    self.histograms.resize(self.methods.all().len(), Default::default());
                    let found = std::mem::take(&mut spreads.histograms[method]);
                    self.histograms[index].iter_mut().zip(found).for_each(|(sum, found)| sum.absorb(found));
                }
            }
            totals.complete(counter, &sampled);
        }
        for (&(caller, callee), estimate) in &attribution.untraced {
            if let Some(caller) = self.methods.find(selection.method(caller)) {
                let callee = self.untraced_methods.intern(selection.method(callee));
                self.untraced.entry((caller, callee)).or_default().absorb(estimate);
            }
        }
        Ok(())
    }

    /// The methods that were called, by name.
    pub fn rows(&self) -> Vec<MethodFigures<'_>> {
        let methods = self.methods.all();
        let mut order: Vec<_> = (0..methods.len()).collect();
        order.sort_unstable_by_key(|index| &methods[*index]);
        let rows = order.into_iter().map(|index| {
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

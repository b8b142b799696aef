//! Calls and times for each method.

use callreel_model::{Call, CallSink, Exit, Method, MethodIndex, Times};
use callreel_source::{Progress, SourceError};

use crate::histogram::{HistogramId, Histograms};
use crate::{Figures, Fold, MethodTable, Selection, WaitTotals};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MethodRow<'a> {
    pub method: &'a Method,
    /// With the unwinds and the partial calls.
    pub calls: u64,
    pub unwinds: u64,
    pub partial: u64,
    /// All zero for a clock that was not recorded.
    pub wall: MethodTimes,
    pub cpu: MethodTimes,
    /// Some of its calls have interpolated times.
    pub interpolated: bool,
    /// With this method innermost. They are part of its exclusive wall time.
    pub waits: WaitTotals,
}

impl MethodRow<'_> {
    pub fn figures(&self) -> Figures {
        let inclusive = Times { wall_ns: self.wall.inclusive_ns, cpu_ns: self.cpu.inclusive_ns };
        let exclusive = Times { wall_ns: self.wall.exclusive_ns, cpu_ns: self.cpu.exclusive_ns };
        Figures { calls: self.calls, inclusive, exclusive }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct MethodTimes {
    /// Of recursive calls, only the outermost counts.
    pub inclusive_ns: u64,
    pub exclusive_ns: u64,
    /// Of the inclusive times of the calls that are not partial, if there are any.
    pub per_call: Option<Spread>,
}

/// The extremes are exact, and the others within 1 %.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Spread {
    pub min_ns: u64,
    pub median_ns: u64,
    pub p99_ns: u64,
    pub max_ns: u64,
}

/// Sums any number of selections by method name.
#[derive(Default)]
pub struct Profile {
    methods: MethodTable,
    totals: Vec<Totals>,
    histograms: Histograms,
}

#[derive(Clone, Copy, Default)]
struct Totals {
    hot: Hot,
    /// The second clock's.
    cpu: ClockTotals,
    unwinds: u64,
    partial: u64,
    interpolated: bool,
    waits: WaitTotals,
}

/// All that an ordinary call on one clock touches, in one cache line.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Hot {
    calls: u64,
    open_calls: u32,
    wall: ClockTotals,
}

#[derive(Clone, Copy)]
struct ClockTotals {
    inclusive_ns: u64,
    /// The method's calls less their callees. One worker may see only the callees, so this wraps.
    exclusive_ns: u64,
    min_ns: u64,
    max_ns: u64,
    histogram: HistogramId,
}

impl Default for ClockTotals {
    fn default() -> Self {
        Self { inclusive_ns: 0, exclusive_ns: 0, min_ns: u64::MAX, max_ns: 0, histogram: HistogramId::default() }
    }
}

impl ClockTotals {
    #[inline(always)]
    fn add_call(&mut self, ns: u64, is_outermost: bool, partial: bool, histograms: &mut Histograms) {
        self.inclusive_ns = self.inclusive_ns.wrapping_add(if is_outermost { ns } else { 0 });
        self.exclusive_ns = self.exclusive_ns.wrapping_add(ns);
        if !partial {
            (self.min_ns, self.max_ns) = (self.min_ns.min(ns), self.max_ns.max(ns));
            histograms.record(&mut self.histogram, ns);
        }
    }

    fn absorb(&mut self, histograms: &mut Histograms, other: &Self, other_histograms: &Histograms) {
        self.inclusive_ns = self.inclusive_ns.wrapping_add(other.inclusive_ns);
        self.exclusive_ns = self.exclusive_ns.wrapping_add(other.exclusive_ns);
        (self.min_ns, self.max_ns) = (self.min_ns.min(other.min_ns), self.max_ns.max(other.max_ns));
        histograms.absorb(&mut self.histogram, other_histograms, other.histogram);
    }

    fn times(&self, whole_calls: u64, histograms: &Histograms) -> MethodTimes {
        let Self { inclusive_ns, exclusive_ns, min_ns, max_ns, histogram } = *self;
        let per_call = (min_ns <= max_ns).then(|| {
            let ranks = [whole_calls.div_ceil(2), whole_calls - whole_calls / 100];
            let [median_ns, p99_ns] = histograms.ranked(histogram, ranks).map(|ns| ns.clamp(min_ns, max_ns));
            Spread { min_ns, median_ns, p99_ns, max_ns }
        });
        MethodTimes { inclusive_ns, exclusive_ns, per_call }
    }
}

/// One worker's sums, by the selection's method indices.
struct Tally<const WALL: bool, const CPU: bool> {
    hot: Vec<Hot>,
    cpu: Vec<ClockTotals>,
    /// Unwinds and partial calls.
    rare: Vec<[u64; 2]>,
    histograms: Histograms,
}

impl<const WALL: bool, const CPU: bool> CallSink for Tally<WALL, CPU> {
    #[inline(always)]
    fn enter(&mut self, call: &Call) {
        self.hot[call.method.get()].open_calls += 1;
    }

    #[inline(always)]
    fn exit(&mut self, call: &Call, caller: Option<MethodIndex>, exit: Exit) {
        let (method, took) = (call.method.get(), exit.at.since(call.entered));
        let hot = &mut self.hot[method];
        hot.calls += 1;
        hot.open_calls -= 1;
        let is_outermost = hot.open_calls == 0;
        if WALL {
            hot.wall.add_call(took.wall_ns, is_outermost, exit.partial, &mut self.histograms);
        }
        if CPU {
            self.cpu[method].add_call(took.cpu_ns, is_outermost, exit.partial, &mut self.histograms);
        }
        if let Some(caller) = caller {
            let give_up = |totals: &mut ClockTotals, ns| totals.exclusive_ns = totals.exclusive_ns.wrapping_sub(ns);
            if WALL {
                give_up(&mut self.hot[caller.get()].wall, took.wall_ns);
            }
            if CPU {
                give_up(&mut self.cpu[caller.get()], took.cpu_ns);
            }
        }
        if exit.unwind | exit.partial {
            self.rare[method][0] += u64::from(exit.unwind);
            self.rare[method][1] += u64::from(exit.partial);
        }
    }
}

impl<const WALL: bool, const CPU: bool> Fold for Tally<WALL, CPU> {
    fn leave(&mut self, call: &Call) {
        self.hot[call.method.get()].open_calls -= 1;
    }
}

impl Profile {
    pub fn add(&mut self, selection: &Selection, progress: &dyn Progress) -> Result<(), SourceError> {
        match (selection.clocks().has_wall(), selection.clocks().has_cpu()) {
            (true, true) => self.add_clocks::<true, true>(selection, progress),
            (true, false) => self.add_clocks::<true, false>(selection, progress),
            (false, _) => self.add_clocks::<false, true>(selection, progress),
        }
    }

    fn add_clocks<const WALL: bool, const CPU: bool>(
        &mut self,
        selection: &Selection,
        progress: &dyn Progress,
    ) -> Result<(), SourceError> {
        let count = selection.methods().len();
        let tallies = selection.fold(progress, || Tally::<WALL, CPU> {
            hot: vec![Hot::default(); count],
            cpu: vec![ClockTotals::default(); if CPU { count } else { 0 }],
            rare: vec![[0; 2]; count],
            histograms: Histograms::default(),
        })?;
        let (interpolated, waits) = (selection.interpolated(), selection.waits_by_method()?);
        for method in (0..count).filter(|method| tallies.iter().any(|tally| tally.hot[*method].calls > 0)) {
            let index = self.methods.intern(&selection.methods()[method]).get();
            self.totals.resize(self.methods.all().len(), Totals::default());
            let totals = &mut self.totals[index];
            totals.interpolated |= interpolated[method];
            totals.waits.absorb(&waits.get(&MethodIndex(method as u32)).copied().unwrap_or_default());
            for tally in &tallies {
                totals.hot.calls += tally.hot[method].calls;
                totals.unwinds += tally.rare[method][0];
                totals.partial += tally.rare[method][1];
                totals.hot.wall.absorb(&mut self.histograms, &tally.hot[method].wall, &tally.histograms);
                if CPU {
                    totals.cpu.absorb(&mut self.histograms, &tally.cpu[method], &tally.histograms);
                }
            }
        }
        Ok(())
    }

    /// The methods that were called, by name.
    pub fn rows(&self) -> Vec<MethodRow<'_>> {
        let rows = self.methods.all().iter().zip(&self.totals).map(|(method, totals)| {
            let Totals { hot: Hot { calls, wall, .. }, cpu, unwinds, partial, interpolated, waits } = *totals;
            let [wall, cpu] = [wall, cpu].map(|clock| clock.times(calls - partial, &self.histograms));
            MethodRow { method, calls, unwinds, partial, wall, cpu, interpolated, waits }
        });
        let mut rows: Vec<_> = rows.collect();
        rows.sort_unstable_by_key(|row| row.method);
        rows
    }
}

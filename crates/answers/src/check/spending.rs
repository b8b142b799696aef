//! Measures what budgets limit: exactly for each call of a timeline, and on average where there are only counts.

use std::sync::Arc;

use callreel_analysis::{Pair, Selection};
use callreel_model::{Call, Method, ThreadIndex};
use foldhash::HashMap;
use indexmap::IndexSet;

use crate::baseline::Budget;
use crate::graph::Graph;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Spending {
    /// The calls that are limited, wherever they were made.
    pub calls: u64,
    /// The outermost calls of the method after `per`.
    pub units: u64,
    /// The most in one unit of a timeline.
    pub worst: u64,
    /// From counts: the highest average in a unit that is certain, that is likely, and that is possible.
    pub averages: Option<[f64; 3]>,
}

impl Spending {
    /// For another trace of the same run.
    pub fn absorb(&mut self, other: &Self) {
        self.calls = self.calls.saturating_add(other.calls);
        self.units = self.units.saturating_add(other.units);
        self.worst = self.worst.max(other.worst);
        self.averages =
            self.averages.into_iter().chain(other.averages).reduce(|a, b| [0, 1, 2].map(|at| a[at].max(b[at])));
    }
}

#[derive(Clone, Copy)]
struct Role {
    budget: usize,
    is_counted: bool,
    is_unit: bool,
}

/// What each method means to the budgets.
pub(super) struct Watch {
    budgets: usize,
    is_watched: Vec<bool>,
    roles: Vec<Vec<Role>>,
}

impl Watch {
    pub fn new(budgets: &[Budget], methods: &[Arc<Method>]) -> Self {
        let roles = methods.iter().map(|method| {
            let roles = budgets.iter().enumerate().map(|(budget, Budget { counted, per, .. })| Role {
                budget,
                is_counted: counted.names(method),
                is_unit: per.as_ref().is_some_and(|per| per.names(method)),
            });
            roles.filter(|role| role.is_counted || role.is_unit).collect::<Vec<_>>()
        });
        let roles: Vec<_> = roles.collect();
        Self { budgets: budgets.len(), is_watched: roles.iter().map(|roles| !roles.is_empty()).collect(), roles }
    }
}

#[derive(Clone, Copy, Default)]
struct Meter {
    spending: Spending,
    open_units: u32,
    in_unit: u64,
    /// The open unit began in another run of the fold.
    is_resumed: bool,
}

/// A budget, and the thread and start of a unit.
type UnitKey = (usize, ThreadIndex, u64, u64);

pub(super) struct Watcher<'a> {
    watch: &'a Watch,
    meters: Vec<Meter>,
    thread: ThreadIndex,
    /// The calls in this worker's pieces of units that cross runs.
    pieces: Vec<(UnitKey, u64)>,
}

impl<'a> Watcher<'a> {
    pub fn new(watch: &'a Watch) -> Self {
        Self {
            watch,
            meters: vec![Meter::default(); watch.budgets],
            thread: ThreadIndex::default(),
            pieces: Vec::new(),
        }
    }

    pub fn begin(&mut self, thread: ThreadIndex) {
        self.thread = thread;
    }

    pub fn resume(&mut self) {
        self.meters.iter_mut().for_each(|meter| meter.is_resumed = meter.open_units > 0);
    }

    #[inline(always)]
    pub fn enter(&mut self, call: &Call) {
        if self.watch.is_watched[call.method.get()] {
            for role in &self.watch.roles[call.method.get()] {
                self.meters[role.budget].open_units += u32::from(role.is_unit);
            }
        }
    }

    /// The call ends, or else the run ends inside it.
    #[inline(always)]
    pub fn close(&mut self, call: &Call, has_ended: bool) {
        if self.watch.is_watched[call.method.get()] {
            self.close_watched(call, has_ended);
        }
    }

    fn close_watched(&mut self, call: &Call, has_ended: bool) {
        for role in &self.watch.roles[call.method.get()] {
            let meter = &mut self.meters[role.budget];
            meter.open_units -= u32::from(role.is_unit);
            if role.is_unit && meter.open_units == 0 {
                let calls = std::mem::take(&mut meter.in_unit);
                meter.spending.units += u64::from(has_ended);
                meter.spending.worst = meter.spending.worst.max(calls);
                if std::mem::take(&mut meter.is_resumed) || !has_ended {
                    self.pieces.push(((role.budget, self.thread, call.entered.wall_ns, call.entered.cpu_ns), calls));
                }
            }
            if role.is_counted && has_ended {
                meter.spending.calls += 1;
                meter.in_unit += u64::from(meter.open_units > 0);
            }
        }
    }
}

pub(super) fn from_watchers(watchers: Vec<Watcher>) -> Vec<Spending> {
    let mut all = vec![Spending::default(); watchers.first().map_or(0, |watcher| watcher.meters.len())];
    let mut units = HashMap::<_, u64>::default();
    for watcher in watchers {
        all.iter_mut().zip(&watcher.meters).for_each(|(spending, meter)| spending.absorb(&meter.spending));
        watcher.pieces.into_iter().for_each(|(unit, calls)| *units.entry(unit).or_default() += calls);
    }
    units.into_iter().for_each(|((budget, ..), calls)| all[budget].worst = all[budget].worst.max(calls));
    all
}

/// Counts cannot tell whose calls a method made if it runs both inside and outside the units.
pub(super) fn from_counts(budget: &Budget, selection: &Selection) -> Spending {
    let edges = selection.counted_edges().iter().map(|edge| ((edge.caller, edge.callee), edge.calls));
    in_edges(budget, selection, edges, |method| budget.per.as_ref().is_some_and(|per| per.names(method)))
}

/// The same for a part of the calls, such as those of one test.
pub(super) fn in_edges(
    budget: &Budget,
    selection: &Selection,
    edges: impl Iterator<Item = (Pair, u64)> + Clone,
    is_unit: impl Fn(&Method) -> bool,
) -> Spending {
    let methods: IndexSet<_> = edges.clone().map(|((_, callee), _)| callee).collect();
    // A caller from outside that part is as good as none.
    let edges = edges.filter_map(|((caller, callee), calls)| {
        Some((caller.and_then(|it| methods.get_index_of(&it)), methods.get_index_of(&callee)?, calls))
    });
    let edges: Vec<_> = edges.collect();
    let sum = |keeps: &dyn Fn(Option<usize>, usize) -> bool| {
        let kept = edges.iter().filter(|(caller, callee, _)| keeps(*caller, *callee));
        kept.map(|(.., calls)| *calls).fold(0, u64::saturating_add)
    };
    let is_counted: Vec<_> = methods.iter().map(|method| budget.counted.names(selection.method(*method))).collect();
    let calls = sum(&|_, callee| is_counted[callee]);
    let is_unit: Vec<_> = methods.iter().map(|method| is_unit(selection.method(*method))).collect();
    let graph = Graph::new(methods.len(), edges.iter().copied());
    let roots = edges.iter().filter(|(caller, ..)| caller.is_none()).map(|(_, callee, _)| *callee);
    let runs_outside = graph.reach(roots, |method| is_unit[method]);
    let runs_inside = graph.reach((0..methods.len()).filter(|method| is_unit[*method]), |_| false);
    let units = sum(&|caller, callee| is_unit[callee] && caller.is_none_or(|caller| runs_outside[caller]));
    let certain =
        sum(&|caller, callee| is_counted[callee] && caller.is_some_and(|it| runs_inside[it] && !runs_outside[it]));
    let possible = sum(&|caller, callee| is_counted[callee] && caller.is_some_and(|caller| runs_inside[caller]));
    let inside = graph.shares_under(&is_unit);
    let likely = edges.iter().filter(|(_, callee, _)| is_counted[*callee]);
    let likely: f64 =
        likely.map(|(caller, _, calls)| *calls as f64 * caller.map_or(0.0, |caller| inside[caller])).sum();
    let sums = [certain as f64, likely.clamp(certain as f64, possible as f64), possible as f64];
    Spending { calls, units, worst: 0, averages: (units > 0).then(|| sums.map(|sum| sum / units as f64)) }
}

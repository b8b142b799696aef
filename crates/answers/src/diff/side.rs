//! What a diff keeps of one trace.

use callreel_analysis::{MethodTable, Selection};
use callreel_model::note::{LabelKind, Mode};
use callreel_model::{Clocks, Method};
use callreel_source::Progress;
use foldhash::HashSet;

use super::allocations::Allocated;
use super::limits::Flags;
use super::noise::{Timed, variance};
use crate::changes::{self, Changes, Side};
use crate::measurements::{Measurements, MethodSums, OffTimeline};
use crate::probes::ProbeCost;
use crate::stalls::Stall;
use crate::test_changes::{TestFigures, TestSums};
use crate::{AnswerError, stable_method};

/// All that a diff needs of one trace, which it outlives.
pub struct DiffSide {
    pub(super) name: String,
    /// By their stable names.
    pub(super) methods: MethodTable,
    measurements: Measurements,
    /// For each method, its traced calls and all those under them.
    all_traced_calls: Vec<u64>,
    probe: ProbeCost,
    pub(super) mode: Mode,
    pub(super) flags: Option<Flags>,
    /// It began, or went on after a pause, inside calls.
    pub(super) is_window: bool,
    /// `None` without times.
    pub(super) clock: Option<Clocks>,
    pub(super) has_counts: bool,
    only_counts: bool,
    pub(super) has_counted_methods: bool,
    /// It has counted methods and no sampler ran, so their time is their callers'.
    pub(super) lacks_samples: bool,
    /// The methods that lost their probes, as in [`changes::key`].
    pub(super) removed: HashSet<String>,
    /// The same for those whose counters cannot follow the filters.
    pub(super) filtered: HashSet<String>,
    pub(super) allocated: Option<Allocated>,
    /// Empty unless it has tests.
    pub(super) tests: TestFigures,
}

/// Of one method on one side.
#[derive(Clone, Copy, Default)]
pub(super) struct Figures {
    pub calls: u64,
    pub is_counted: bool,
    /// Its counter cannot follow the filters.
    pub is_lower_bound: bool,
    pub own: Timed,
    pub total: Timed,
}

impl DiffSide {
    pub fn new(selection: &Selection, progress: &dyn Progress) -> Result<Self, AnswerError> {
        let facts = selection.trace().facts();
        let mut methods = MethodTable::default();
        let has_calls = facts.mode != Mode::None;
        let rename: Vec<_> =
            selection.methods().iter().map(|method| methods.intern(&stable_method(method).into())).collect();
        let measurements = Measurements::new(selection, methods.all(), &rename, false, &|_| false, progress)?;
        let mut all_traced_calls = vec![0; measurements.methods.len()];
        measurements.edges.iter().for_each(|edge| all_traced_calls[edge.callee] += edge.sums.all_calls);
        let filtered = measurements.off_timeline.iter().filter(|(_, off)| off.is_lower_bound);
        let mut tests = TestSums::default();
        if selection.has_labels(LabelKind::Test) {
            tests.add(selection)?;
        }
        Ok(Self {
            tests: tests.figures(),
            name: selection.trace().name().to_owned(),
            filtered: filtered.map(|(method, _)| changes::key(&methods.all()[*method])).collect(),
            measurements,
            methods,
            all_traced_calls,
            probe: ProbeCost::of(selection),
            mode: facts.mode,
            flags: Flags::of(selection),
            is_window: facts.repairs.supplied_entries + facts.repairs.exits_on_empty_stack > 0,
            clock: (has_calls && facts.has_times)
                .then(|| if selection.clocks().has_wall() { Clocks::Wall } else { Clocks::Cpu }),
            has_counts: has_calls && !facts.is_sampled(),
            only_counts: selection.only_counts(),
            has_counted_methods: selection.has_counted_methods(),
            lacks_samples: selection.has_counted_methods() && selection.trace().notes().sampling.is_none(),
            removed: selection.removed_probes().map(|(method, _)| changes::key(selection.method(method))).collect(),
            allocated: selection.has_allocations().then(|| Allocated::of(selection)).transpose()?,
        })
    }

    pub(super) fn figures(&self, method: &Method) -> Figures {
        let Some(index) = self.methods.find(method).map(|index| index.get()) else { return Figures::default() };
        let sums = self.measurements.methods[index];
        let traced = self.measurements.timeline[index];
        let OffTimeline { is_counted, is_lower_bound, own, total, .. } = self.measurements.off_timeline(index);
        let paused_ns = self.measurements.extras(index).stalled.ns(Stall::GcPause);
        let own = Timed {
            ns: sums.self_ns,
            variance: variance(traced.self_ns, traced.self_squares, traced.calls),
            paused_ns,
            sampled_variance: own.variance,
            probes_ns: self.measurements.gaps(index) * self.probe.ceiling_ns,
        };
        let total = Timed {
            ns: sums.total_ns,
            variance: variance(traced.total_ns, traced.total_squares, traced.calls),
            paused_ns,
            sampled_variance: total.variance,
            probes_ns: self.probe.most_ns(self.all_traced_calls[index]) as f64,
        };
        Figures { calls: sums.calls, is_counted, is_lower_bound, own, total }
    }

    pub(super) fn calls(&self) -> u64 {
        sum(&self.measurements.methods, |sums| sums.calls)
    }

    pub(super) fn time(&self) -> Timed {
        let probes_ns = self.probe.most_ns(sum(&self.measurements.timeline, |sums| sums.calls)) as f64;
        Timed { probes_ns, ..Timed::plain(sum(&self.measurements.methods, |sums| sums.self_ns)) }
    }

    /// The time that one sample stands for, or zero.
    pub(super) fn sample_ns(&self) -> f64 {
        self.measurements.sample_variance.sqrt()
    }

    /// Also adds the names of its counted methods to `counted`.
    pub(super) fn add_to(&self, changes: &mut Changes, side: usize, has_times: bool, counted: &mut HashSet<usize>) {
        let names: Vec<_> = self.methods.all().iter().map(|method| changes.name(&changes::key(method))).collect();
        counted.extend(
            (0..names.len()).filter(|method| self.measurements.is_counted(*method)).map(|method| names[method]),
        );
        let likely = self.has_counted_methods.then(|| self.measurements.likely_edges());
        for edge in likely.as_ref().unwrap_or(&self.measurements.edges) {
            let ns = if has_times { edge.sums.total_ns as f64 } else { 0.0 };
            let sums = Side { calls: edge.sums.calls, all_calls: edge.sums.all_calls as f64, ns };
            changes.add(side, (edge.caller.map(|caller| names[caller]), names[edge.callee]), sums);
        }
        if self.only_counts || self.has_counted_methods {
            changes.estimate(side);
        }
    }
}

fn sum(methods: &[MethodSums], figure: impl Fn(&MethodSums) -> u64) -> u64 {
    methods.iter().map(figure).fold(0, u64::saturating_add)
}

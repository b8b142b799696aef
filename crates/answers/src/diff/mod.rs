//! What changed between two traces, and which few changes caused the rest.

mod allocations;
mod limits;
mod noise;

use std::cmp::Reverse;

use callreel_analysis::{MethodTable, Selection};
use callreel_model::note::Mode;
use callreel_model::{Clocks, Method};
use callreel_source::Progress;
use foldhash::HashSet;
use serde::Serialize;

pub use allocations::AllocationChange;
pub use noise::TimeChange;

use crate::changes::{self, Changes, NEW, OLD, Pair, Side};
use crate::stalls::Stall;
use crate::survey::{MethodSums, Survey};
use crate::{AnswerError, Cause, MethodName, causes, stable_method};
use allocations::Allocated;
use limits::Flags;
use noise::{Noise, Timed};

/// All that a diff needs of one trace, which it outlives.
pub struct DiffSide {
    name: String,
    /// By their stable names.
    methods: MethodTable,
    survey: Survey,
    mode: Mode,
    flags: Option<Flags>,
    /// It began, or went on after a pause, inside calls.
    is_window: bool,
    /// `None` without times.
    clock: Option<Clocks>,
    has_counts: bool,
    only_counts: bool,
    /// The methods that lost their probes, as in [`changes::key`].
    lower_bounds: HashSet<String>,
    allocated: Option<Allocated>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Diff {
    /// `wall` or `cpu`. `None` unless both sides have times.
    pub clock: Option<&'static str>,
    /// Of all methods. `None` if either side is sampled, or recorded no calls.
    pub old_calls: Option<u64>,
    pub new_calls: Option<u64>,
    /// The time in traced calls, summed over threads.
    pub time: Option<TimeChange>,
    /// Largest effect first.
    pub causes: Vec<Cause>,
    /// Those whose calls changed, or whose time did beyond the noise. Real changes of own time come first, and then
    /// the methods whose calls changed.
    pub methods: Vec<MethodChange>,
    /// By class, largest change of bytes first. `None` unless both sides recorded allocations.
    pub allocations: Option<Vec<AllocationChange>>,
    /// Sentences on what could not be compared.
    pub limits: Vec<String>,
    #[serde(skip)]
    noise: Option<Noise>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct MethodChange {
    #[serde(flatten)]
    pub method: MethodName,
    pub old_calls: Option<u64>,
    pub new_calls: Option<u64>,
    /// It lost its probes on either side, so its figures are lower bounds.
    pub lower_bound: bool,
    pub presence: Presence,
    pub exclusive: Option<TimeChange>,
    pub inclusive: Option<TimeChange>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Presence {
    Both,
    New,
    Vanished,
}

impl DiffSide {
    pub fn new(selection: &Selection, progress: &dyn Progress) -> Result<Self, AnswerError> {
        let (facts, mut methods) = (selection.trace().facts(), MethodTable::default());
        let has_calls = facts.mode != Mode::None;
        let rename: Vec<_> = selection.methods().iter().map(|method| methods.intern(&stable_method(method))).collect();
        Ok(Self {
            name: selection.trace().name().to_owned(),
            survey: Survey::new(selection, methods.all(), &rename, false, progress)?,
            methods,
            mode: facts.mode,
            flags: Flags::of(selection),
            is_window: facts.repairs.supplied_entries + facts.repairs.exits_on_empty_stack > 0,
            clock: (has_calls && facts.has_times)
                .then(|| if selection.clocks().has_wall() { Clocks::Wall } else { Clocks::Cpu }),
            has_counts: has_calls && !facts.is_sampled(),
            only_counts: selection.only_counts(),
            lower_bounds: selection
                .removed_probes()
                .map(|(method, _)| changes::key(selection.method(method)))
                .collect(),
            allocated: Allocated::of(selection),
        })
    }

    /// The calls, and the own and the whole time.
    fn figures(&self, method: &Method) -> (u64, Timed, Timed) {
        let Some(index) = self.methods.find(method).map(|index| index.get()) else { return Default::default() };
        let (sums, paused_ns) = (self.survey.methods[index], self.survey.extras(index).stalled.ns(Stall::GcPause));
        let own = Timed::new(sums.self_ns, sums.self_squares, sums.calls, paused_ns);
        (sums.calls, own, Timed::new(sums.total_ns, sums.total_squares, sums.calls, paused_ns))
    }

    fn sum(&self, figure: impl Fn(&MethodSums) -> u64) -> u64 {
        self.survey.methods.iter().map(figure).fold(0, u64::saturating_add)
    }

    fn add_to(&self, changes: &mut Changes, side: usize, has_times: bool) {
        let names: Vec<_> = self.methods.all().iter().map(|method| changes.name(&changes::key(method))).collect();
        for edge in &self.survey.edges {
            let ns = if has_times { edge.sums.total_ns as f64 } else { 0.0 };
            let sums = Side { calls: edge.sums.calls, all_calls: edge.sums.all_calls as f64, ns };
            changes.add(side, (edge.caller.map(|caller| names[caller]), names[edge.callee]), sums);
        }
        if self.only_counts {
            changes.estimate(side);
        }
    }
}

impl Diff {
    pub fn new(old: &DiffSide, new: &DiffSide) -> Self {
        let clock = old.clock.filter(|_| old.clock == new.clock);
        let has_counts = old.has_counts && new.has_counts;
        let only_new = new.methods.all().iter().filter(|method| old.methods.find(method).is_none());
        let rows = old
            .methods
            .all()
            .iter()
            .chain(only_new)
            .map(|method| (method, [old, new].map(|side| side.figures(method))));
        let rows: Vec<_> = rows.filter(|(_, sides)| sides.iter().any(|(calls, ..)| *calls > 0)).collect();
        let traced_ns = [old, new].map(|side| side.sum(|sums| sums.self_ns));
        let unchanged = rows.iter().filter(|(_, [old, new])| old.0 == new.0 || !has_counts);
        let noise = clock.map(|_| Noise::new(traced_ns, unchanged.map(|(_, [old, new])| [old.1, new.1])));

        let is_unsure = |key: &String| old.lower_bounds.contains(key) || new.lower_bounds.contains(key);
        let has_unsure = !old.lower_bounds.is_empty() || !new.lower_bounds.is_empty();
        let methods =
            rows.iter().filter_map(|&(method, [(old_calls, old_own, old_all), (new_calls, new_own, new_all)])| {
                let exclusive = noise.map(|noise| noise.judge(old_own, new_own));
                let inclusive = noise.map(|noise| noise.judge(old_all, new_all));
                let has_changed = (has_counts && old_calls != new_calls)
                    || exclusive.iter().chain(&inclusive).any(|it| !it.within_noise);
                let presence = match (old_calls, new_calls) {
                    (0, _) => Presence::New,
                    (_, 0) => Presence::Vanished,
                    _ => Presence::Both,
                };
                let [old_calls, new_calls] = [old_calls, new_calls].map(|calls| has_counts.then_some(calls));
                let lower_bound = has_unsure && is_unsure(&changes::key(method));
                has_changed.then(|| MethodChange {
                    method: method.into(),
                    old_calls,
                    new_calls,
                    lower_bound,
                    presence,
                    exclusive,
                    inclusive,
                })
            });
        let mut methods: Vec<_> = methods.collect();
        methods.sort_by(|a, b| order(a).cmp(&order(b)));

        let mut changes = Changes::default();
        if has_counts {
            [(old, OLD), (new, NEW)].into_iter().for_each(|(it, side)| it.add_to(&mut changes, side, clock.is_some()));
        }
        let is_sure =
            |(caller, callee): Pair| !caller.into_iter().chain([callee]).any(|it| is_unsure(&changes.names[it]));
        let causes = causes::candidates(&changes).into_iter().filter(|it| !it.follows && is_sure(it.pair));
        let [old_calls, new_calls] = [old, new].map(|side| has_counts.then(|| side.sum(|sums| sums.calls)));
        let [old_time, new_time] = traced_ns.map(|ns| Timed::new(ns, 0.0, 1, 0));
        Self {
            clock: clock.map(|clock| if clock == Clocks::Wall { "wall" } else { "cpu" }),
            old_calls,
            new_calls,
            time: noise.map(|noise| {
                noise.judge(old_time, new_time).supported_by(methods.iter().filter_map(|it| it.inclusive))
            }),
            causes: causes.map(|it| it.cause(&changes, clock.is_some())).collect(),
            methods,
            allocations: old
                .allocated
                .as_ref()
                .zip(new.allocated.as_ref())
                .map(|(old, new)| allocations::changes(old, new)),
            limits: limits::sentences(old, new),
            noise,
        }
    }

    /// Whether the traces have nothing in common to compare. The limits say why.
    pub fn is_void(&self) -> bool {
        self.new_calls.is_none() && self.time.is_none() && self.allocations.is_none()
    }

    /// Whether two times of anything in these traces may differ by chance, knowing nothing of their calls.
    pub fn is_noise(&self, old_ns: u64, new_ns: u64) -> bool {
        self.noise
            .is_none_or(|noise| noise.judge(Timed::new(old_ns, 0.0, 1, 0), Timed::new(new_ns, 0.0, 1, 0)).within_noise)
    }
}

/// Callers whose time changed only in their callees come last.
fn order(change: &MethodChange) -> impl Ord + '_ {
    let ns = |time: TimeChange| time.old_ns.abs_diff(time.new_ns);
    let own_ns = change.exclusive.filter(|time| !time.within_noise).map(ns);
    let calls = change.old_calls.zip(change.new_calls).map_or(0, |(old, new)| old.abs_diff(new));
    let MethodName { class, name, signature } = &change.method;
    (Reverse((own_ns, calls > 0, change.inclusive.map(ns), calls)), class, name, signature)
}

//! What changed between two traces, and which few changes caused the rest.

mod allocations;
mod limits;
mod noise;
mod side;

use std::cmp::Reverse;

use callreel_model::{Clocks, Method};
use foldhash::HashSet;
use serde::Serialize;
use ts_rs::TS;

pub use allocations::AllocationChange;
pub use noise::TimeChange;
pub use side::DiffSide;

use crate::causes::Candidate;
use crate::changes::{self, Changes, NEW, OLD};
use crate::{Cause, MethodName, Presence, TestChange, causes, test_changes, totals};
use noise::{Noise, Timed};
use side::Figures;

#[derive(Clone, Debug, PartialEq, Serialize, TS)]
pub struct Diff {
    /// `wall` or `cpu`. `None` unless both sides have times.
    pub clock: Option<&'static str>,
    /// Of all methods. `None` if either side is sampled, or recorded no calls.
    pub old_calls: Option<u64>,
    pub new_calls: Option<u64>,
    /// Counters cannot follow the filters, so those two may be too low.
    pub lower_bound: bool,
    /// The time in traced calls, summed over threads.
    pub time: Option<TimeChange>,
    /// Largest effect first.
    pub causes: Vec<Cause>,
    /// Those that are new or gone, or whose calls or queries changed.
    pub tests: Vec<TestChange>,
    /// Those whose calls changed, or whose time did beyond the noise. Real changes of own time come first, and then
    /// the methods whose calls changed.
    pub methods: Vec<MethodChange>,
    /// By class, largest change of bytes first. `None` unless both sides recorded allocations.
    pub allocations: Option<Vec<AllocationChange>>,
    /// Sentences on what could not be compared.
    pub limits: Vec<String>,
    #[serde(skip)]
    noise: Option<Noise>,
    /// On each side, the time that one sample stands for.
    #[serde(skip)]
    sample_ns: [f64; 2],
}

#[derive(Clone, Debug, PartialEq, Serialize, TS)]
pub struct MethodChange {
    #[serde(flatten)]
    pub method: MethodName,
    pub old_calls: Option<u64>,
    pub new_calls: Option<u64>,
    /// On either side it lost its probes or its counter cannot follow the filters, so its figures are lower bounds.
    pub lower_bound: bool,
    /// `--mode auto` counted it on either side.
    pub counted: bool,
    pub presence: Presence,
    pub exclusive: Option<TimeChange>,
    pub inclusive: Option<TimeChange>,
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
        let rows: Vec<_> = rows.filter(|(_, sides)| sides.iter().any(|it| it.calls > 0 || it.total.ns > 0)).collect();
        let [old_time, new_time] = [old, new].map(DiffSide::time);
        let unchanged = rows.iter().filter(|(_, [old, new])| old.calls == new.calls || !has_counts);
        // The error of a sampled time is no drift of the machine.
        let controls = unchanged.map(|(_, [old, new])| [old.own, new.own]);
        let controls = controls.filter(|sides| sides.iter().all(|own| own.sampled_variance == 0.0));
        let any_counted = old.has_counted_methods || new.has_counted_methods;
        let noise = clock.map(|_| Noise::new([old_time.ns, new_time.ns], any_counted, controls));

        let methods = rows.iter().filter_map(|&(method, figures)| method_change([old, new], method, figures, noise));
        let mut methods: Vec<_> = methods.collect();
        methods.sort_by(|a, b| order(a).cmp(&order(b)));
        let causes = if has_counts { causes_of(old, new, clock.is_some()) } else { Vec::new() };
        let [old_calls, new_calls] = [old, new].map(|side| has_counts.then(|| side.calls()));
        Self {
            clock: clock.map(|clock| if clock == Clocks::Wall { "wall" } else { "cpu" }),
            old_calls,
            new_calls,
            lower_bound: !old.filtered.is_empty() || !new.filtered.is_empty(),
            time: noise.map(|noise| {
                noise.judge(old_time, new_time).supported_by(methods.iter().filter_map(|it| it.inclusive))
            }),
            limits: limits::sentences(old, new, causes.iter().any(|cause| cause.is_total)),
            causes,
            tests: test_changes::changes(&old.tests, &new.tests, has_counts && !any_counted),
            methods,
            allocations: old
                .allocated
                .as_ref()
                .zip(new.allocated.as_ref())
                .map(|(old, new)| allocations::changes(old, new)),
            noise,
            sample_ns: [old, new].map(DiffSide::sample_ns),
        }
    }

    /// Whether the traces have nothing in common to compare. The limits say why.
    pub fn is_void(&self) -> bool {
        self.new_calls.is_none() && self.time.is_none() && self.allocations.is_none()
    }

    /// Whether two times of anything in these traces may differ by chance, knowing nothing of their calls.
    pub fn is_noise(&self, old_ns: u64, new_ns: u64) -> bool {
        // Either may be sampled.
        let timed =
            |ns: u64, side: usize| Timed { sampled_variance: ns as f64 * self.sample_ns[side], ..Timed::plain(ns) };
        self.noise.is_none_or(|noise| noise.judge(timed(old_ns, OLD), timed(new_ns, NEW)).within_noise)
    }
}

/// `None` if nothing is known to have changed.
fn method_change(
    sides: [&DiffSide; 2],
    method: &Method,
    [old, new]: [Figures; 2],
    noise: Option<Noise>,
) -> Option<MethodChange> {
    let has_counts = sides.iter().all(|side| side.has_counts);
    let counted = old.is_counted || new.is_counted;
    let lacks_samples = sides.iter().any(|side| side.lacks_samples);
    let exclusive = noise.filter(|_| !lacks_samples).map(|noise| noise.judge(old.own, new.own));
    let inclusive = noise.filter(|_| !(lacks_samples && counted)).map(|noise| noise.judge(old.total, new.total));
    let exceeds = |more: Figures, less: Figures| more.calls > less.calls && !less.is_lower_bound;
    let has_other_calls = has_counts && (exceeds(old, new) || exceeds(new, old));
    let has_other_time = exclusive.iter().chain(&inclusive).any(|it| !it.within_noise);
    let is_absent = |it: Figures| it.calls == 0 && it.total.ns == 0 && !it.is_lower_bound;
    let presence = match (is_absent(old), is_absent(new)) {
        (true, _) => Presence::New,
        (_, true) => Presence::Vanished,
        _ => Presence::Both,
    };
    let was_removed = || sides.iter().any(|it| !it.removed.is_empty() && it.removed.contains(&changes::key(method)));
    (has_other_calls || has_other_time).then(|| MethodChange {
        method: method.into(),
        old_calls: has_counts.then_some(old.calls),
        new_calls: has_counts.then_some(new.calls),
        lower_bound: old.is_lower_bound || new.is_lower_bound || was_removed(),
        counted,
        presence,
        exclusive,
        inclusive,
    })
}

fn causes_of(old: &DiffSide, new: &DiffSide, has_times: bool) -> Vec<Cause> {
    let mut changes = Changes::default();
    let mut counted = HashSet::default();
    old.add_to(&mut changes, OLD, has_times, &mut counted);
    new.add_to(&mut changes, NEW, has_times, &mut counted);
    changes.set_counted(&counted);
    let is_bound = |method: usize| {
        let key = &changes.names[method];
        [old, new].iter().any(|side| side.removed.contains(key) || side.filtered.contains(key))
    };
    let is_sure = |&Candidate { pair: (caller, callee), is_total, .. }: &Candidate| {
        let callers = if is_total { totals::callers(&changes, callee) } else { Vec::from_iter(caller) };
        !callers.into_iter().chain([callee]).any(is_bound)
    };
    let causes = causes::candidates(&changes, is_sure).into_iter().filter(|it| !it.follows);
    let lacks_samples = old.lacks_samples || new.lacks_samples;
    causes.map(|it| it.cause(&changes, has_times && !(lacks_samples && counted.contains(&it.pair.1)))).collect()
}

/// Callers whose time changed only in their callees come last.
fn order(change: &MethodChange) -> impl Ord + '_ {
    let ns = |time: TimeChange| time.old_ns.abs_diff(time.new_ns);
    let own_ns = change.exclusive.filter(|time| !time.within_noise).map(ns);
    let calls = change.old_calls.zip(change.new_calls).map_or(0, |(old, new)| old.abs_diff(new));
    let MethodName { class, name, signature } = &change.method;
    (Reverse((own_ns, calls > 0, change.inclusive.map(ns), calls)), class, name, signature)
}

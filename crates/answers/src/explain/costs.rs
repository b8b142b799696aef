//! Splits each method's own time into work, stalls and the cost of tracing.

use std::cmp::Reverse;

use callreel_analysis::Selection;
use callreel_analysis::units::{count, duration};

use callreel_model::note::{Mode, Settings, WaitKind};
use callreel_model::waiting::wait_in;
use serde::Serialize;
use serde_json::json;
use ts_rs::TS;

use super::{Evidence, Finding, FindingKind, Tier};
use crate::More;
use crate::measurements::Measurements;
use crate::names::{listed, percent};
use crate::probes::ProbeCost;
use crate::stalls::{Stall, Stalled};

#[derive(Clone, Debug, PartialEq, Serialize, TS)]
pub struct Part {
    /// `computing`, `tiny_calls`, `probes`, `off_cpu`, `gc_pause`, or a kind of wait.
    pub kind: &'static str,
    /// In words.
    pub label: &'static str,
    pub ns: u64,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Split {
    /// More than probes can account for.
    pub work_ns: u64,
    /// In gaps between events too short to tell from the probes.
    pub tiny_ns: u64,
    pub probes_ns: u64,
    /// Wall time without CPU time, that no stall explains.
    pub off_cpu_ns: u64,
    pub stalled: Stalled,
}

impl Split {
    pub fn running_ns(&self) -> u64 {
        self.work_ns.saturating_add(self.tiny_ns).saturating_add(self.probes_ns)
    }

    fn absorb(&mut self, other: &Self) {
        self.work_ns = self.work_ns.saturating_add(other.work_ns);
        self.tiny_ns = self.tiny_ns.saturating_add(other.tiny_ns);
        self.probes_ns = self.probes_ns.saturating_add(other.probes_ns);
        self.off_cpu_ns = self.off_cpu_ns.saturating_add(other.off_cpu_ns);
        self.stalled.absorb(&other.stalled);
    }
}

pub(super) struct Costs {
    pub methods: Vec<Split>,
    pub whole: Split,
    pub traced_ns: u64,
    probe: ProbeCost,
}

impl Costs {
    pub fn new(selection: &Selection, measurements: &Measurements) -> Self {
        let probe = ProbeCost::of(selection);
        let has_noted_waits = selection.has_waits();
        let methods = measurements.methods.iter().enumerate().map(|(index, sums)| {
            let mut stalled = measurements.extras(index).stalled;
            // Other runtimes and the sampler note no waits, but see the methods in which threads wait.
            let method = &selection.methods()[index];
            if let Some(kind) = wait_in(&method.class, &method.name).filter(|_| !has_noted_waits) {
                let kind = Stall::Wait(kind);
                stalled.add(kind, sums.self_ns.saturating_sub(stalled.total_ns()), sums.calls);
            }
            let unstalled = sums.self_ns.saturating_sub(stalled.total_ns());
            let running = measurements.self_cpu_ns.as_ref().map_or(unstalled, |cpu| cpu[index].min(unstalled));
            let gaps = measurements.gaps(index);
            let [probes_ns, doubtful] = [probe.measured_ns, probe.ceiling_ns].map(|ns| running.min((gaps * ns) as u64));
            let work_ns = running - doubtful;
            let tiny_ns = doubtful - probes_ns;
            Split { work_ns, tiny_ns, probes_ns, off_cpu_ns: unstalled - running, stalled }
        });
        let methods = methods.collect::<Vec<_>>();
        let mut whole = Split::default();
        methods.iter().for_each(|split| whole.absorb(split));
        let traced_ns = measurements.methods.iter().map(|sums| sums.self_ns).fold(0, u64::saturating_add);
        Self { methods, whole, traced_ns, probe }
    }

    /// What is left of the time of some traced calls if their probes cost the most that they may.
    pub fn beyond_probes(&self, ns: u64, calls: u64) -> u64 {
        ns.saturating_sub(self.probe.most_ns(calls))
    }

    /// The time that certainly is the program's, less the waits in which threads may just be idle.
    pub fn active_ns(&self) -> u64 {
        let stalls = [Stall::Wait(WaitKind::Monitor), Stall::Wait(WaitKind::Gc), Stall::GcPause]
            .map(|stall| self.whole.stalled.ns(stall));
        stalls.into_iter().fold(self.whole.work_ns, u64::saturating_add)
    }

    pub fn parts(&self, selection: &Selection) -> Vec<Part> {
        let Split { work_ns, tiny_ns, probes_ns, off_cpu_ns, stalled } = self.whole;
        let has_noted_io = selection.trace().notes().wait_totals[WaitKind::Io as usize].0 > 0;
        let settings = selection.trace().notes().settings.as_ref();
        let knows_io = has_noted_io || settings.is_some_and(|it| it.property(Settings::IDLE_TIME).is_some());
        let computing = if selection.clocks().has_cpu() || knows_io { "computing" } else { "computing, or in I/O" };
        let running = [
            ("computing", computing, work_ns),
            ("tiny_calls", "in calls too short to tell from their probes", tiny_ns),
            ("probes", "in the tracer's probes, at the least", probes_ns),
            ("off_cpu", "off the processor: in I/O, or waiting for a core", off_cpu_ns),
        ];
        let stalls = Stall::all().map(|stall| (stall.name(), stall.phrase(), stalled.ns(stall)));
        let parts = running.into_iter().chain(stalls).filter(|(.., ns)| *ns > 0);
        let mut parts: Vec<_> = parts.map(|(kind, label, ns)| Part { kind, label, ns }).collect();
        parts.sort_by_key(|part| Reverse(part.ns));
        parts
    }
}

/// Said when tracing may be a tenth of the running time.
pub(super) fn finding(evidence: &Evidence) -> Option<Finding> {
    let Costs { whole, methods, probe, .. } = &evidence.costs;
    let measurements = &evidence.measurements;
    let writer_ns = whole.stalled.ns(Stall::Wait(WaitKind::Recorder));
    let least = whole.probes_ns.saturating_add(writer_ns);
    let most = least.saturating_add(whole.tiny_ns);
    let running = whole.running_ns().saturating_add(writer_ns);
    if most == 0 || most < running / 10 {
        return None;
    }
    let message = format!(
        "Tracing itself took between {} and {}, or {} to {} of the running time.",
        duration(least),
        duration(most),
        percent(least, running),
        percent(most, running),
    );
    let is_tiny = |method: usize| methods[method].work_ns < methods[method].running_ns() / 2;
    let many = (evidence.highest(1, |method| measurements.timeline[method].calls).first()?.1 / 10).max(100);
    let mut tiny = evidence.highest(2, |method| if is_tiny(method) { measurements.timeline[method].calls } else { 0 });
    tiny.retain(|(_, calls)| *calls >= many);
    let name = |&(method, calls): &(usize, u64)| {
        let which = if measurements.is_counted(method) { "traced calls" } else { "calls" };
        format!("{} ({} {which})", evidence.name(method), count(calls))
    };
    let named: Vec<_> = tiny.iter().map(name).collect();
    let advice = match evidence.selection.trace().notes().settings.as_ref().map(|settings| settings.mode) {
        Some(Mode::Trace) => "; --mode auto only counts them once they are hot",
        Some(Mode::Auto) => "; they are counted once they are hot, so a longer run is affected less",
        Some(_) => "; --skip-trivial or --exclude records fewer of them",
        None => "",
    };
    let details = (!named.is_empty()).then(|| format!("It inflates tiny methods such as {}{advice}.", listed(&named)));
    Some(Finding {
        details: details.into_iter().collect(),
        ns: Some(least),
        figures: json!({"least_ns": least, "most_ns": most, "probe_ns": probe.measured_ns}),
        ..Finding::new(FindingKind::TracerCost, Tier::Footnote, 0, message, More::new("report", &["--sort", "calls"]))
    })
}

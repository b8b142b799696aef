//! One pass over a trace that gathers all that `explain` and `diff` need.

mod counters;
mod fold;
mod paths;
mod samples;

use std::collections::BTreeMap;
use std::sync::Arc;

use callreel_analysis::Selection;
use callreel_model::{Method, MethodIndex, ThreadId};
use callreel_source::{Progress, SourceError};
use foldhash::{HashMap, HashSet};

use fold::{MeasuringFold, Plan};
pub(crate) use paths::Paths;

use crate::sampled::Sampled;
use crate::stalls::{Stalled, Stalls};

/// Roughly how many moments of a long trace have their stack looked at.
const SAMPLES: u64 = 20_000;

/// Times are on the selection's main clock.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct MethodSums {
    pub calls: u64,
    /// Of recursive calls, only the outermost counts.
    pub total_ns: u64,
    pub self_ns: u64,
    /// Sums over its traced calls, which tell how much they scatter.
    pub total_squares: f64,
    pub self_squares: f64,
}

/// A call inside another of its method adds only what it does outside yet deeper ones, so nothing is multiplied by the
/// depth of a recursion. The counts leave out the calls that `--mode auto` counted.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct EdgeSums {
    pub calls: u64,
    pub total_ns: u64,
    /// These calls and all those under them.
    pub all_calls: u64,
    /// Those of them that are outermost queries.
    pub queries: u64,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Edge {
    pub caller: Option<usize>,
    pub callee: usize,
    pub sums: EdgeSums,
    /// The part of its time that comes from samples.
    pub sampled: Sampled,
}

/// What few methods have, or few traces.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Extras {
    /// Part of its own time.
    pub stalled: Stalled,
    pub partial: u64,
    pub unwinds: u64,
    /// Unwinds that did not just pass on a callee's exception.
    pub throws: u64,
    /// Its own time in the calls that were unwound, less their stalls.
    pub unwound_ns: u64,
    /// Its time as a static initialiser that no other encloses.
    pub initialiser_ns: u64,
}

/// What the counters and the samples of `--mode auto` say of a method. Its other sums include this.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct OffTimeline {
    pub is_counted: bool,
    /// Counters cannot follow the filters, so it may have more calls.
    pub is_lower_bound: bool,
    pub unwinds: u64,
    pub total: Sampled,
    /// The own time that it gained from traced callers, plus that which it gave to counted callees.
    pub own: Sampled,
    /// The own time in which untraced code made exceptions.
    pub throwing: Sampled,
}

pub(crate) struct Measurements {
    pub methods: Vec<MethodSums>,
    /// The same without counters and samples.
    pub timeline: Vec<MethodSums>,
    pub off_timeline: HashMap<usize, OffTimeline>,
    /// The running time in untraced code, by the innermost method with probes and the untraced one that it called.
    pub untraced: BTreeMap<(usize, usize), Sampled>,
    /// Of one sample. Zero without any.
    pub sample_variance: f64,
    /// Each method's own CPU time, if the trace has both clocks.
    pub self_cpu_ns: Option<Vec<u64>>,
    pub extras: HashMap<usize, Extras>,
    /// By caller, then by callee.
    pub edges: Vec<Edge>,
    pub paths: Paths,
    /// Those with calls.
    pub threads: HashSet<ThreadId>,
}

impl Measurements {
    /// `rename` gives each of the selection's methods a position in `methods`, by which the measurements know it.
    pub fn new(
        selection: &Selection,
        methods: &[Arc<Method>],
        rename: &[MethodIndex],
        wants_paths: bool,
        is_query: &dyn Fn(&Method) -> bool,
        progress: &dyn Progress,
    ) -> Result<Self, SourceError> {
        let step_ns = wants_paths.then(|| sampling_step(selection));
        let plan =
            Plan::new(selection.clocks(), methods, rename, Stalls::new(selection).with_idle_apart(), step_ns, is_query);
        let mut whole = MeasuringFold::new(&plan);
        for edge in selection.counted_edges() {
            whole.count(edge);
        }
        for fold in selection.fold(progress, || MeasuringFold::new(&plan))? {
            whole.absorb(fold);
        }
        plan.stalls.check()?;
        let mut measurements = whole.into_measurements(selection);
        measurements.add_counters(selection, rename);
        measurements.add_samples(selection, rename, wants_paths)?;
        Ok(measurements)
    }

    pub fn extras(&self, method: usize) -> Extras {
        self.extras.get(&method).copied().unwrap_or_default()
    }

    pub fn off_timeline(&self, method: usize) -> OffTimeline {
        self.off_timeline.get(&method).copied().unwrap_or_default()
    }

    pub fn is_counted(&self, method: usize) -> bool {
        self.off_timeline(method).is_counted
    }

    /// Its own time without the noted waits and pauses.
    pub fn unstalled_ns(&self, method: usize) -> u64 {
        self.methods[method].self_ns.saturating_sub(self.extras(method).stalled.total_ns())
    }

    /// A method's own time has a gap after its entry, and one after each callee's exit. Each holds one probe.
    pub fn gaps(&self, method: usize) -> f64 {
        let callees: f64 = self.edges_from(method).iter().map(|edge| edge.sums.calls as f64).sum();
        self.timeline[method].calls as f64 + callees
    }

    pub fn edges_from(&self, caller: usize) -> &[Edge] {
        let start = self.edges.partition_point(|edge| edge.caller < Some(caller));
        &self.edges[start..self.edges.partition_point(|edge| edge.caller <= Some(caller))]
    }
}

/// Long gaps are always looked at, so idle time must not make the step too coarse for the busy time.
fn sampling_step(selection: &Selection) -> u64 {
    const BUSY_EVENT_NS: u64 = 1000;
    let clocks = selection.clocks();
    let filters = selection.filters();
    let from = filters.from_ns.unwrap_or(0);
    let until = filters.until_ns.unwrap_or(u64::MAX);
    let recorded = selection.trace().facts().clocks;
    let blocks = selection.threads().iter().flat_map(|thread| selection.trace().blocks(*thread));
    let blocks = blocks.filter(|block| block.last.main_ns(recorded) >= from && block.first.main_ns(recorded) <= until);
    let busy =
        blocks.map(|block| block.last.since(block.first).main_ns(clocks).min(u64::from(block.events) * BUSY_EVENT_NS));
    // An odd step keeps out of time with clocks that tick in round numbers.
    (busy.fold(0, u64::saturating_add) / SAMPLES) | 1
}

//! Where a trace's time went, as a few findings in plain words.

mod costs;
mod exceptions;
mod extras;
mod habits;
mod hot;
mod leaks;
mod limits;
mod locks;
mod queries;
mod repeats;
mod requests;
mod tallies;
mod tasks;
mod waiting;

use std::cmp::Reverse;

use callreel_analysis::units::duration;
use callreel_analysis::{Labels, Locks, Selection, ThrownSums};
use callreel_model::note::{AnnotationKind, LabelKind};
use callreel_model::{Method, MethodIndex};
use callreel_source::Progress;
use serde::Serialize;
use serde_json::Value;
use ts_rs::TS;

pub use costs::Part;

use crate::measurements::Measurements;
use crate::names::{is_query, short};
use crate::{AnswerError, MethodName, More};
use costs::Costs;

/// What fits on a screen.
const MAX_FINDINGS: usize = 5;

#[derive(Clone, Debug, PartialEq, Serialize, TS)]
pub struct Explanation {
    /// The time inside traced calls, summed over threads. `None` if the trace has no times.
    pub traced_ns: Option<u64>,
    /// Those with calls.
    pub threads: usize,
    /// What that time was spent on, largest first.
    pub parts: Vec<Part>,
    /// Most telling first.
    pub findings: Vec<Finding>,
    /// Sentences on what the trace cannot tell.
    pub limits: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, TS)]
pub struct Finding {
    pub kind: FindingKind,
    /// One sentence, with the main figures.
    pub message: String,
    /// Further sentences.
    pub details: Vec<String>,
    /// The time that it is about. Findings may overlap.
    pub ns: Option<u64>,
    /// The one to look at.
    pub method: Option<MethodName>,
    /// The figures in the sentences, by name.
    #[ts(type = "unknown")]
    pub figures: Value,
    pub more: More,
    #[serde(skip)]
    rank: Rank,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum FindingKind {
    Deadlock,
    Trigger,
    Leak,
    Requests,
    SlowRequest,
    Query,
    RepeatedQuery,
    StaticInitialisers,
    Exceptions,
    RepeatedCall,
    Lock,
    Sleep,
    Wait,
    Io,
    OffCpu,
    GcPauses,
    GcStalls,
    HotMethod,
    HotPath,
    Allocations,
    CompiledCode,
    TracerCost,
    MostCalled,
}

/// Findings are ordered by their tier, and within it by a weight that leaves out what probes may have caused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Rank(Tier, Reverse<u64>);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Tier {
    /// What the file was saved for, or what has stopped the program.
    Asked,
    /// About the requests, from which a server's user starts.
    Requests,
    /// It has a known remedy, and is the reason for the time that other findings only locate.
    Root,
    Plain,
    /// It may be no problem at all, as when a thread waits for work.
    Doubtful,
    /// About the measurement, or about what was recorded beside the calls. It is always shown.
    Footnote,
}

impl Finding {
    fn new(kind: FindingKind, tier: Tier, weight: u64, message: String, more: More) -> Self {
        let details = Vec::new();
        let figures = Value::Object(Default::default());
        Self { kind, message, details, ns: None, method: None, figures, more, rank: Rank(tier, Reverse(weight)) }
    }
}

/// What each kind of finding is made from.
struct Evidence<'a> {
    selection: &'a Selection,
    measurements: Measurements,
    costs: Costs,
    has_times: bool,
    has_counts: bool,
    labels: Labels,
    locks: Locks,
    thrown: ThrownSums,
}

impl Evidence<'_> {
    fn method(&self, index: usize) -> &Method {
        &self.selection.methods()[index]
    }

    fn name(&self, index: usize) -> String {
        short(self.method(index))
    }

    fn is_query(&self, index: usize) -> bool {
        sends_query(&self.labels, self.method(index))
    }

    fn has_requests(&self) -> bool {
        self.labels.of_kind(LabelKind::Http).next().is_some()
    }

    /// For what holds requests up, which on a server comes before the methods that merely run long.
    fn cause_tier(&self) -> Tier {
        if self.has_requests() { Tier::Root } else { Tier::Plain }
    }

    /// Under a filter, samples may be all that shows a counted method.
    fn called(&self) -> impl Iterator<Item = usize> {
        let methods = self.measurements.methods.iter().enumerate();
        methods.filter(|(_, sums)| sums.calls > 0 || sums.total_ns > 0).map(|(method, _)| method)
    }

    /// The wall time that the selection covers.
    fn span_ns(&self) -> u64 {
        let filters = self.selection.filters();
        let facts = self.selection.trace().facts();
        let end_ns = facts.duration_ns.min(filters.until_ns.unwrap_or(u64::MAX));
        end_ns.saturating_sub(facts.start_ns.max(filters.from_ns.unwrap_or(0)))
    }

    /// The `most` methods with the highest figures that are not zero.
    fn highest(&self, most: usize, figure: impl Fn(usize) -> u64) -> Vec<(usize, u64)> {
        let mut figures: Vec<_> =
            self.called().map(|method| (method, figure(method))).filter(|(_, it)| *it > 0).collect();
        figures.sort_by_key(|&(method, figure)| (Reverse(figure), self.method(method)));
        figures.truncate(most);
        figures
    }
}

fn sends_query(labels: &Labels, method: &Method) -> bool {
    if labels.has_queries() { labels.is_query(method) } else { is_query(&method.class, &method.name) }
}

/// The selection must not compensate: the probes' cost is one of the things explained.
pub fn explain(selection: &Selection, progress: &dyn Progress) -> Result<Explanation, AnswerError> {
    let facts = selection.trace().facts();
    let same: Vec<_> = (0..selection.methods().len() as u32).map(MethodIndex).collect();
    let labels = Labels::of(selection)?;
    let is_query = |method: &Method| sends_query(&labels, method);
    let measurements = Measurements::new(selection, selection.methods(), &same, facts.has_times, &is_query, progress)?;
    let locks = Locks::of(selection)?;
    let mut thrown = ThrownSums::default();
    thrown.add(selection)?;
    let costs = Costs::new(selection, &measurements);
    let evidence = Evidence {
        selection,
        measurements,
        costs,
        has_times: facts.has_times,
        has_counts: !facts.is_sampled(),
        labels,
        locks,
        thrown,
    };

    let mut findings = Vec::from_iter(trigger(selection));
    findings.extend(requests::findings(&evidence, progress)?);
    findings.extend(queries::findings(&evidence)?);
    findings.extend(locks::findings(&evidence));
    findings.extend(repeats::findings(&evidence));
    if evidence.has_times {
        findings.extend(habits::initialisers(&evidence));
        findings.extend(exceptions::finding(&evidence));
        findings.extend(waiting::findings(&evidence));
        findings.extend(hot::findings(&evidence, &findings));
        findings.extend(costs::finding(&evidence));
    } else {
        findings.extend(habits::counted_findings(&evidence));
        findings.extend(exceptions::by_class(&evidence, None));
    }
    findings.extend(extras::findings(selection)?);
    findings.sort_by(|a, b| (a.rank, a.kind, &a.message).cmp(&(b.rank, b.kind, &b.message)));
    let mut position = 0..;
    findings.retain(|finding| {
        position.next() < Some(MAX_FINDINGS)
            || finding.rank.0 == Tier::Footnote
            || evidence.has_requests() && finding.rank.0 <= Tier::Root
    });
    if selection.trace().has_annotations(AnnotationKind::Task) {
        findings.iter_mut().try_for_each(|finding| tasks::add_origin(&evidence, finding))?;
    }
    Ok(Explanation {
        traced_ns: evidence.has_times.then_some(evidence.costs.traced_ns),
        threads: evidence.measurements.threads.len(),
        parts: evidence.costs.parts(selection),
        findings,
        limits: limits::sentences(&evidence).into_iter().chain(tasks::doubts(&evidence)?).collect(),
    })
}

fn trigger(selection: &Selection) -> Option<Finding> {
    let (trigger, method) = selection.triggering_call().map(|call| (call.note, selection.method(call.method)))?;
    let took = duration(trigger.span.duration_ns);
    let ending = match (trigger.is_running, trigger.threw) {
        (true, _) => " so far",
        (_, true) => " and threw",
        _ => "",
    };
    let message = format!(
        "This file was saved by the trigger {}: a call of {} took {took}{ending}.",
        trigger.rule,
        short(method)
    );
    Some(Finding {
        ns: Some(trigger.span.duration_ns),
        method: Some(method.as_ref().into()),
        figures: serde_json::json!({"rule": trigger.rule, "start_ns": trigger.span.start_ns, "threw": trigger.threw}),
        ..Finding::new(FindingKind::Trigger, Tier::Asked, 0, message, More::new("explain", &["--slowest"]))
    })
}

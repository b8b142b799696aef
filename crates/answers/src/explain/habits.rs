//! Findings on static initialisers, and what counts alone can say.

use callreel_analysis::units::{count, counted, duration};
use serde_json::json;

use super::{Evidence, Finding, FindingKind, Tier};
use crate::More;
use crate::names::listed;

/// A habit is told if it takes this part of the active time.
pub(super) const LEAST_PART: u64 = 20;
/// With fewer, the time of the calls that failed is their work and not the exceptions'.
pub(super) const LEAST_THROWS: u64 = 10;

pub(super) fn initialisers(evidence: &Evidence) -> Option<Finding> {
    let measurements = &evidence.measurements;
    let ns = |method: usize| measurements.extras(method).initialiser_ns;
    let total = evidence.called().map(ns).fold(0, u64::saturating_add);
    let mut slowest = evidence.highest(3, ns);
    let into = measurements.edges.iter().filter(|edge| ns(edge.callee) > 0);
    let weight = evidence.costs.beyond_probes(total, into.map(|edge| edge.sums.all_calls).sum());
    let &(first, first_ns) = slowest.first().filter(|_| weight >= (evidence.costs.active_ns() / LEAST_PART).max(1))?;
    slowest.retain(|(method, ns)| *method == first || *ns >= total / 20);
    let classes = evidence.called().filter(|method| evidence.method(*method).name == "<clinit>").count() as u64;
    let class = |method: usize| evidence.name(method).trim_end_matches(".<clinit>").to_owned();
    let each: Vec<_> = slowest.iter().map(|&(method, ns)| format!("{} in {}", duration(ns), class(method))).collect();
    let message = match classes {
        1 => format!("The static initialiser of {} took {}.", class(first), duration(total)),
        _ => format!(
            "Static initialisers took {} in {}, of which {}.",
            duration(total),
            counted(classes, "class"),
            listed(&each)
        ),
    };
    let more = More::new("report", &["--view", "tree", "--focus", "**::<clinit>"]);
    Some(Finding {
        details: vec!["That is paid once, when a class is first used.".into()],
        ns: Some(total),
        method: Some(evidence.method(first).into()),
        figures: json!({"classes": classes, "method_ns": first_ns}),
        ..Finding::new(FindingKind::StaticInitialisers, Tier::Plain, weight, message, more)
    })
}

/// For a trace without times.
pub(super) fn counted_findings(evidence: &Evidence) -> impl Iterator<Item = Finding> {
    let tell = |kind, lead: &str, top: Vec<(usize, u64)>, more| {
        let &(first, calls) = top.first()?;
        let each: Vec<_> =
            top.iter().map(|&(method, calls)| format!("{} ({})", evidence.name(method), count(calls))).collect();
        Some(Finding {
            method: Some(evidence.method(first).into()),
            figures: json!({"calls": calls}),
            ..Finding::new(kind, Tier::Doubtful, calls, format!("{lead} {}.", listed(&each)), more)
        })
    };
    let called = evidence.highest(3, |method| evidence.measurements.methods[method].calls);
    let mut unwound = evidence.highest(3, |method| evidence.measurements.extras(method).unwinds);
    unwound.retain(|(_, unwinds)| *unwinds >= LEAST_THROWS && evidence.thrown.rows().is_empty());
    let exceptions = More::new("report", &["--view", "exceptions"]);
    let most_called = tell(FindingKind::MostCalled, "The most calls went to", called, More::new("report", &[]));
    most_called.into_iter().chain(tell(FindingKind::Exceptions, "Exceptions ended calls of", unwound, exceptions))
}

//! Findings on static initialisers and exceptions, and what counts alone can say.

use callreel_analysis::units::{count, counted, duration};
use callreel_model::Method;
use serde_json::json;

use super::{Evidence, Finding, FindingKind, Tier};
use crate::More;
use crate::names::listed;

/// A habit is told if it takes this part of the active time.
const LEAST_PART: u64 = 20;
/// With fewer, the time of the calls that failed is their work and not the exceptions'.
const LEAST_THROWS: u64 = 10;

pub(super) fn findings(evidence: &Evidence) -> impl Iterator<Item = Finding> {
    initialisers(evidence).into_iter().chain(exceptions(evidence))
}

fn initialisers(evidence: &Evidence) -> Option<Finding> {
    let survey = &evidence.survey;
    let ns = |method: usize| survey.extras(method).initialiser_ns;
    let (total, mut slowest) = (evidence.called().map(ns).fold(0, u64::saturating_add), evidence.highest(3, ns));
    let into = survey.edges.iter().filter(|edge| ns(edge.callee) > 0);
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

fn makes_an_exception(method: &Method) -> bool {
    let is_throwable = ["Exception", "Error", "Throwable"].iter().any(|ending| method.class.ends_with(ending));
    is_throwable && (method.name == "<init>" || method.name.to_lowercase().contains("fillinstacktrace"))
}

/// A whole call that ends by an exception is no measure of its cost: `main` may end that way. The time to make and throw
/// one lies in the own time of the calls that it leaves, and in constructors if they are traced.
fn exceptions(evidence: &Evidence) -> Option<Finding> {
    let (survey, costs) = (&evidence.survey, &evidence.costs);
    let sum = |figure: &dyn Fn(usize) -> u64| evidence.called().map(figure).fold(0, u64::saturating_add);
    let throws = sum(&|method| survey.extras(method).throws);
    let unwinds = sum(&|method| survey.extras(method).unwinds);
    let ns = sum(&|method| match survey.extras(method) {
        _ if makes_an_exception(evidence.method(method)) => costs.methods[method].work_ns,
        extras if extras.unwinds >= LEAST_THROWS => extras.unwound_ns.min(costs.methods[method].work_ns),
        _ => 0,
    });
    let &(thrower, own_throws) = evidence.highest(1, |method| survey.extras(method).throws).first()?;
    if throws < LEAST_THROWS || ns < (costs.active_ns() / LEAST_PART).max(1) {
        return None;
    }
    let source = if own_throws == throws { "all".to_owned() } else { count(own_throws) };
    let message = format!(
        "{} were thrown, {source} from {}, and took up to {}.",
        counted(throws, "exception"),
        evidence.name(thrower),
        duration(ns)
    );
    let detail = format!(
        "That is the own time of the {} that they ended, with whatever else those did.",
        counted(unwinds, "call")
    );
    Some(Finding {
        details: vec![detail],
        ns: Some(ns),
        method: Some(evidence.method(thrower).into()),
        figures: json!({"throws": throws, "unwinds": unwinds, "method_throws": own_throws}),
        ..Finding::new(
            FindingKind::Exceptions,
            Tier::Plain,
            ns,
            message,
            More::new("report", &["--view", "exceptions"]),
        )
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
    let called = evidence.highest(3, |method| evidence.survey.methods[method].calls);
    let mut unwound = evidence.highest(3, |method| evidence.survey.extras(method).unwinds);
    unwound.retain(|(_, unwinds)| *unwinds >= LEAST_THROWS);
    let exceptions = More::new("report", &["--view", "exceptions"]);
    let most_called = tell(FindingKind::MostCalled, "The most calls went to", called, More::new("report", &[]));
    most_called.into_iter().chain(tell(FindingKind::Exceptions, "Exceptions ended calls of", unwound, exceptions))
}

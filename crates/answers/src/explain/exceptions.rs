//! The finding on what exceptions cost.

use callreel_analysis::ThrownFigures;
use callreel_analysis::text::qualified_name;
use callreel_analysis::units::{count, counted};
use callreel_model::note::AnnotationKind;
use serde_json::json;

use super::habits::{LEAST_PART, LEAST_THROWS};
use super::{Evidence, Finding, FindingKind, Tier};
use crate::More;
use crate::names::{listed, makes_an_exception, short};
use crate::sampled::Sampled;

/// So many are told however little time can be put down to them.
const MANY_THROWS: u64 = 1_000;
const MOST_NAMED: usize = 3;
/// Filling in a stack trace takes at least this.
const LEAST_THROW_NS: u64 = 1_000;

pub(super) fn finding(evidence: &Evidence) -> Option<Finding> {
    let mut time = Sampled::default();
    evidence.called().for_each(|method| time.absorb(time_in(evidence, method)));
    if evidence.selection.trace().has_annotations(AnnotationKind::Thrown) {
        return by_class(evidence, Some(time));
    } else if time.ns < (evidence.costs.active_ns() / LEAST_PART).max(1) {
        return None;
    }
    let mut counts = evidence.selection.trace().notes().counts.iter().flat_map(|counts| &counts.methods);
    let tell = if counts.any(|count| count.unwinds > 0) { by_unwinds } else { by_throws };
    let mut finding = tell(evidence, time)?;
    finding.figures["error_ns"] = time.error_ns().into();
    Some(finding)
}

/// For a trace that notes each one. `time` is `None` if it has no times.
pub(super) fn by_class(evidence: &Evidence, time: Option<Sampled>) -> Option<Finding> {
    let rows = evidence.thrown.rows();
    let throws = rows.iter().map(|row| row.count).fold(0, u64::saturating_add);
    let is_costly = time.is_none_or(|time| time.ns >= (evidence.costs.active_ns() / LEAST_PART).max(1));
    let first = rows.first().filter(|_| throws >= MANY_THROWS || throws >= LEAST_THROWS && is_costly)?;
    let describe = |row: &&ThrownFigures| {
        let share = if row.count == throws { "all".to_owned() } else { count(row.count) };
        let site = row.site.as_deref().map(|site| format!(" from {}", short(site))).unwrap_or_default();
        format!("{share} {}{site}", row.class.rsplit('.').next().unwrap_or_default())
    };
    let named: Vec<_> = rows.iter().take(MOST_NAMED).filter(|row| row.count >= throws / 100).map(describe).collect();
    let message = format!("{} were thrown: {}.", counted(throws, "exception"), listed(&named));
    let unwinds = sum(evidence, |method| evidence.measurements.extras(method).unwinds);
    let cost = time.filter(|_| is_costly).map(|time| format!("They took up to {time}."));
    let in_json = |row: &&ThrownFigures| json!({"class": row.class, "site": row.site.as_deref().map(qualified_name), "count": row.count});
    let (tier, weight) = match time {
        Some(time) => (evidence.cause_tier(), time.ns.max(throws.saturating_mul(LEAST_THROW_NS))),
        None => (Tier::Doubtful, throws),
    };
    Some(Finding {
        details: cost.into_iter().collect(),
        ns: time.map(|time| time.ns),
        method: first.site.as_deref().map(Into::into),
        figures: json!({
            "throws": throws, "unwinds": unwinds, "error_ns": time.map(|time| time.error_ns()),
            "method_throws": rows.iter().filter(|row| row.site == first.site).map(|row| row.count).fold(0, u64::saturating_add),
            "thrown": rows.iter().take(MOST_NAMED).map(in_json).collect::<Vec<_>>(),
        }),
        ..Finding::new(FindingKind::Exceptions, tier, weight, message, More::new("report", &["--view", "exceptions"]))
    })
}

/// A whole call that ends by an exception is no measure of its cost: `main` may end that way. The time to make and throw
/// one lies in the own time of the calls that it leaves, and in constructors if they are traced.
fn time_in(evidence: &Evidence, method: usize) -> Sampled {
    let extras = evidence.measurements.extras(method);
    let off = evidence.measurements.off_timeline(method);
    let work = Sampled { ns: evidence.costs.methods[method].work_ns, ..off.own };
    if makes_an_exception(evidence.method(method)) {
        return work;
    } else if extras.unwinds < LEAST_THROWS {
        return Sampled::default();
    }
    let even_share = work.scaled(off.unwinds as f64 / evidence.measurements.methods[method].calls.max(1) as f64);
    let counted = if off.is_counted && off.throwing.ns > even_share.ns { off.throwing } else { even_share };
    Sampled { ns: extras.unwound_ns.saturating_add(counted.ns).min(work.ns), ..counted }
}

fn sum(evidence: &Evidence, figure: impl Fn(usize) -> u64) -> u64 {
    evidence.called().map(figure).fold(0, u64::saturating_add)
}

fn about(evidence: &Evidence, method: usize, time: Sampled, message: String) -> Finding {
    let more = More::new("report", &["--view", "exceptions"]);
    Finding {
        ns: Some(time.ns),
        method: Some(evidence.method(method).into()),
        ..Finding::new(FindingKind::Exceptions, Tier::Plain, time.ns, message, more)
    }
}

fn by_throws(evidence: &Evidence, time: Sampled) -> Option<Finding> {
    let throws_in = |method: usize| evidence.measurements.extras(method).throws;
    let throws = sum(evidence, throws_in);
    let unwinds = sum(evidence, |method| evidence.measurements.extras(method).unwinds);
    let &(thrower, own_throws) = evidence.highest(1, throws_in).first().filter(|_| throws >= LEAST_THROWS)?;
    let source = if own_throws == throws { "all".to_owned() } else { count(own_throws) };
    let thrown = counted(throws, "exception");
    let name = evidence.name(thrower);
    let message = format!("{thrown} were thrown, {source} from {name}, and took up to {time}.");
    let ended = counted(unwinds, "call");
    Some(Finding {
        details: vec![format!("That is the own time of the {ended} that they ended, with whatever else those did.")],
        figures: json!({"throws": throws, "unwinds": unwinds, "method_throws": own_throws}),
        ..about(evidence, thrower, time, message)
    })
}

/// Counters do not tell a call that threw from one that passed an exception on.
fn by_unwinds(evidence: &Evidence, time: Sampled) -> Option<Finding> {
    let unwinds_of = |method: usize| evidence.measurements.extras(method).unwinds;
    let unwinds = sum(evidence, unwinds_of);
    let own_ns = |method: usize| if unwinds_of(method) >= LEAST_THROWS { time_in(evidence, method).ns + 1 } else { 0 };
    let &(method, _) = evidence.highest(1, own_ns).first()?;
    let is_bound = evidence.measurements.off_timeline.values().any(|off| off.is_lower_bound);
    let bound = if is_bound { "at least " } else { "" };
    let part = match unwinds_of(method) {
        own if own == unwinds && !is_bound => "all".to_owned(),
        own => format!("{bound}{}", count(own)),
    };
    let ended = counted(unwinds, "call");
    let name = evidence.name(method);
    let message = format!("Exceptions ended {bound}{ended}, {part} of them in {name}, which took about {time}.");
    Some(Finding {
        details: vec![
            "That is their own time, with whatever else they did. Some were only counted, so it takes --mode trace to \
             tell how many exceptions were thrown."
                .into(),
        ],
        figures: json!({
            "throws": null, "unwinds": unwinds, "method_throws": null, "method_unwinds": unwinds_of(method),
            "lower_bound": is_bound,
        }),
        ..about(evidence, method, time, message)
    })
}

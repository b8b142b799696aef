//! Findings on calls that are repeated in a loop, above all on a query for each row.
//!
//! Every program has loops, so one is told only if it holds much of the time, and if its caller is itself called
//! repeatedly: the loop that drives a whole run is no news, and nor is one in which a server's threads take requests.

use std::cmp::Reverse;
use std::collections::VecDeque;

use callreel_analysis::text::qualified_name;
use callreel_analysis::units::{count, counted};
use foldhash::HashSet;
use serde_json::json;

use super::tallies::{Known, Tallies};
use super::{Evidence, Finding, FindingKind, Tier};
use crate::More;
use crate::graph::Graph;
use crate::measurements::Edge;
use crate::names::{percent, rate};
use crate::sampled::Sampled;

/// Calls for each call of the caller.
const LEAST_QUERY_REPEATS: f64 = 5.0;
const LEAST_REPEATS: f64 = 10.0;
/// Of the active time, or of the calls if there are no times.
const LEAST_QUERY_SHARE: f64 = 0.02;
const ROOT_QUERY_SHARE: f64 = 0.15;
const LEAST_SHARE: f64 = 0.2;

struct Loop {
    caller: usize,
    edge: Edge,
    known: Known,
    calls: u64,
    /// For each call of the caller.
    repeats: f64,
    /// For each turn, if the timeline may lack some.
    likely_queries: Option<f64>,
    /// Its time beyond the probes', or its calls with all those under them.
    weight: u64,
    share: f64,
    /// Its caller has several calls, which are all partial, last most of the recording each, or are few and each a thread's body.
    drives_threads: bool,
}

pub(super) fn findings(evidence: &Evidence) -> Vec<Finding> {
    if !evidence.has_counts {
        return Vec::new();
    }
    let measurements = &evidence.measurements;
    let edges = edges_with_what_is_under_them(evidence);
    let all_calls = measurements.methods.iter().map(|sums| sums.calls).fold(0, u64::saturating_add);
    let whole = if evidence.has_times { evidence.costs.active_ns() } else { all_calls }.max(1);
    let bodies = thread_bodies(evidence);
    let tallies = Tallies::new(evidence);
    let loops = edges.into_iter().filter_map(|edge| {
        let caller = edge.caller.filter(|caller| *caller != edge.callee)?;
        let (known, calls) = tallies.calls(caller, &edge)?;
        let repeats = calls as f64 / measurements.methods[caller].calls.max(1) as f64;
        let weight = match evidence.has_times {
            true => evidence.costs.beyond_probes(edge.sums.total_ns, edge.sums.all_calls),
            false => edge.sums.all_calls,
        };
        // Where probes hide the time, the calls still show how much is done.
        let share = (weight as f64 / whole as f64).max(edge.sums.all_calls as f64 / all_calls.max(1) as f64);
        let above = &measurements.methods[caller];
        let is_lasting = above.total_ns / above.calls.max(1) > evidence.span_ns() / 2;
        // A pool's tasks start as threads do, but there are more of them than turns in each.
        let is_body = bodies.contains(&caller) && (above.calls as f64) < repeats;
        let drives_threads =
            above.calls > 1 && (is_lasting || is_body || measurements.extras(caller).partial == above.calls);
        (repeats >= LEAST_QUERY_REPEATS && share >= LEAST_QUERY_SHARE).then(|| {
            let likely_queries = tallies.likely_queries(edge.callee);
            Loop { caller, edge, known, calls, repeats, likely_queries, weight, share, drives_threads }
        })
    });
    let mut loops: Vec<_> = loops.collect();
    loops.sort_by_key(|it| {
        (Reverse((it.weight, it.edge.sums.all_calls)), evidence.method(it.caller), evidence.method(it.edge.callee))
    });

    let runs_often = |it: &Loop| measurements.methods[it.caller].calls > 1 && !it.drives_threads;
    // A loop around several queries at a time is one over requests or tests, and any loop over rows lies deeper.
    let queries_each = |it: &Loop| it.likely_queries.unwrap_or(it.edge.sums.queries as f64 / it.calls as f64);
    let is_per_row = |it: &&Loop| match queries_each(it) {
        each if runs_often(it) => (0.5..LEAST_QUERY_REPEATS).contains(&each),
        each => (0.9..1.1).contains(&each) && it.repeats >= LEAST_REPEATS,
    };
    // Statements that have labels are found by their text.
    let guessed = loops.iter().filter(|_| !evidence.labels.has_queries());
    let queries: Vec<_> = guessed.filter(is_per_row).take(2).map(|it| repeated_query(evidence, it)).collect();
    let is_heavy = |it: &&Loop| {
        let is_tiny = evidence.has_times
            && it.edge.sums.all_calls < 2 * it.edge.sums.calls
            && it.weight < it.edge.sums.total_ns / 2;
        runs_often(it)
            && it.repeats >= LEAST_REPEATS
            && it.share >= LEAST_SHARE
            && it.edge.sums.total_ns as f64 >= LEAST_SHARE * evidence.costs.whole.running_ns() as f64
            && queries_each(it) == 0.0
            && !is_tiny
    };
    let other = loops.iter().find(is_heavy).map(|it| repeated_call(evidence, it));
    queries.into_iter().chain(other).collect()
}

/// The methods with which threads start, and those that are called just once for each call of such a method.
fn thread_bodies(evidence: &Evidence) -> HashSet<usize> {
    let measurements = &evidence.measurements;
    let has_every_call = |edge: &&Edge| edge.sums.calls == measurements.methods[edge.callee].calls;
    let is_entry_point = |method: &usize| {
        let name = &evidence.method(*method).name;
        matches!(&name[..], "run" | "call") || name.starts_with("lambda$")
    };
    let roots = measurements.edges.iter().take_while(|edge| edge.caller.is_none()).filter(has_every_call);
    let mut pending: Vec<_> = roots.map(|edge| edge.callee).filter(is_entry_point).collect();
    let mut bodies = HashSet::default();
    while let Some(method) = pending.pop() {
        if bodies.insert(method) {
            let once_each = measurements
                .edges_from(method)
                .iter()
                .filter(|edge| edge.sums.calls == measurements.methods[method].calls);
            pending.extend(once_each.filter(has_every_call).map(|edge| edge.callee));
        }
    }
    bodies
}

/// A trace that only counts does not say what happened under an edge, so each call is taken for an average one.
fn edges_with_what_is_under_them(evidence: &Evidence) -> Vec<Edge> {
    let mut edges = evidence.measurements.edges.clone();
    if evidence.selection.only_counts() {
        let counts = edges.iter().map(|edge| (edge.caller, edge.callee, edge.sums.calls));
        let graph = Graph::new(evidence.measurements.methods.len(), counts);
        let calls = graph.calls_per_call();
        let queries = graph.per_call(|method| evidence.is_query(method).then_some(1.0), 0.0);
        for Edge { callee, sums, .. } in &mut edges {
            sums.all_calls = (calls[*callee] * sums.calls as f64).round() as u64;
            sums.queries = (queries[*callee] * sums.calls as f64).round() as u64;
        }
    }
    edges
}

fn finding(evidence: &Evidence, it: &Loop, kind: FindingKind, tier: Tier, lead: &str) -> Finding {
    let sums = it.edge.sums;
    let caller_calls = evidence.measurements.methods[it.caller].calls;
    let caller = evidence.name(it.caller);
    let callee = evidence.name(it.edge.callee);
    let (way, bound, name_of_bound) = match it.known {
        Known::Exactly => ("", "", None),
        Known::AtLeast => ("", "at least ", Some("lower")),
        Known::Indirectly => (", directly or through counted methods,", "at least ", Some("lower")),
        Known::AtMost => ("", "up to ", Some("upper")),
    };
    let how_often = match caller_calls {
        1 => format!("{bound}{} in its one call", counted(it.calls, "time")),
        _ => format!("{bound}{} times per call, {} in all", rate(it.repeats), count(it.calls)),
    };
    let time = Sampled { ns: sums.total_ns, ..it.edge.sampled };
    let cost = format!(", which took {time} ({})", percent(time.ns, evidence.costs.traced_ns));
    let cost = if evidence.has_times { &cost } else { "" };
    let message = format!("{lead}{caller} calls {callee}{way} {how_often}{cost}.");
    let sole = "Those are all its calls, which were counted without their callers; no other caller was seen.";
    Finding {
        details: Vec::from_iter((it.known == Known::AtMost).then(|| sole.into())),
        ns: evidence.has_times.then_some(sums.total_ns),
        method: Some(evidence.method(it.caller).into()),
        figures: json!({
            "callee": qualified_name(evidence.method(it.edge.callee)), "calls": it.calls, "caller_calls": caller_calls,
            "bound": name_of_bound, "error_ns": time.error_ns(),
        }),
        ..Finding::new(kind, tier, it.weight, message, More::view("callers", evidence.method(it.caller)))
    }
}

fn repeated_call(evidence: &Evidence, it: &Loop) -> Finding {
    finding(evidence, it, FindingKind::RepeatedCall, Tier::Plain, "")
}

fn repeated_query(evidence: &Evidence, it: &Loop) -> Finding {
    let is_root = evidence.measurements.methods[it.caller].calls > 1 && it.share >= ROOT_QUERY_SHARE;
    let (tier, advice) = match () {
        () if it.drives_threads => (Tier::Doubtful, "That is no fault if these are threads that take requests."),
        () => (
            if is_root { Tier::Root } else { Tier::Plain },
            "If that is one for each row, a join or a batch can replace them.",
        ),
    };
    let mut finding = finding(evidence, it, FindingKind::RepeatedQuery, tier, "A query in a loop: ");
    let are_counts_estimated = evidence.selection.only_counts() || it.likely_queries.is_some();
    let query = nearest_query(evidence, it.edge.callee, are_counts_estimated);
    let queries = it.likely_queries.is_none().then_some(it.edge.sums.queries);
    let about = if evidence.selection.only_counts() { "about " } else { "" };
    let through = query.filter(|query| *query != it.edge.callee).map(|query| match queries {
        Some(queries) => format!("Those calls ran {} {about}{}. ", evidence.name(query), counted(queries, "time")),
        None => format!("Those calls ran {}; --mode trace tells how often. ", evidence.name(query)),
    });
    finding.details.push(through.unwrap_or_default() + advice);
    finding.figures["query"] = query.map(|query| qualified_name(evidence.method(query))).into();
    finding.figures["queries"] = queries.into();
    finding
}

/// Follows the edges with the most queries first.
fn nearest_query(evidence: &Evidence, from: usize, follows_all: bool) -> Option<usize> {
    let mut pending = VecDeque::from([from]);
    let mut seen = HashSet::from_iter([from]);
    while let Some(method) = pending.pop_front() {
        if evidence.is_query(method) {
            return Some(method);
        }
        let mut edges = evidence.measurements.edges_from(method).to_vec();
        edges.retain(|edge| edge.sums.queries > 0 || follows_all);
        edges.sort_by_key(|edge| Reverse((edge.sums.queries, edge.sums.calls)));
        pending.extend(edges.iter().map(|edge| edge.callee).filter(|callee| seen.insert(*callee)));
    }
    None
}

//! Findings on statements, by their text: the one that took the time, the slowest, and one that runs for each row.

use std::cmp::Reverse;
use std::sync::Arc;

use callreel_analysis::text::{abridged, qualified_name};
use callreel_analysis::units::{count, counted, duration};
use callreel_analysis::{LabelFigures, Selection};
use callreel_model::note::{AnnotationKind, Label, LabelKind};
use callreel_model::{Call, MethodIndex, ThreadId};
use callreel_source::{Moment, SourceError, StackCursor};
use foldhash::{HashMap, HashSet};
use serde_json::json;

use super::requests::is_outlier;
use super::{Evidence, Finding, FindingKind, Tier};
use crate::More;
use crate::names::{STATEMENT_WIDTH, percent, rate, short};

/// A statement is told if it takes this part of the time in traced calls.
const LEAST_PART: u64 = 20;
/// In each pass of a loop that runs several times, and of one that runs once.
const LEAST_REPEATS: u64 = 5;
const LEAST_REPEATS_OF_ONE_LOOP: u64 = 10;
const MOST_LOOPS: usize = 2;
/// The different statements that are followed on one thread at a time.
const MOST_FOLLOWED: usize = 1_000;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Loop {
    statement: Arc<str>,
    request: Option<Arc<str>>,
    /// The innermost call that holds two executions in a row.
    caller: Option<MethodIndex>,
}

#[derive(Default)]
struct Tally {
    executions: u64,
    /// The calls or requests that made them.
    passes: u64,
    ns: u64,
    threads: HashSet<ThreadId>,
    /// What the caller first called for one, and when. Later that method may be counted, and so missing from the stack.
    callee: Option<(u64, MethodIndex)>,
}

impl Tally {
    fn callee(&self) -> Option<MethodIndex> {
        self.callee.map(|(_, method)| method)
    }
}

/// A statement's latest execution on a thread.
struct Latest {
    stack: Vec<Call>,
    ns: u64,
    /// How many calls it shared with the one before it.
    shared: Option<usize>,
}

pub(super) fn findings(evidence: &Evidence) -> Result<Vec<Finding>, SourceError> {
    let tallies =
        if evidence.selection.only_counts() { counted_loops(evidence) } else { traced_loops(evidence.selection)? };
    let mut loops: Vec<_> = tallies.into_iter().filter(|(found, tally)| is_per_row(evidence, found, tally)).collect();
    // One loop whose turns each run several statements is the program's own, as when it serves pages.
    let places: Vec<_> = loops.iter().map(|(found, tally)| (found.caller, tally.callee())).collect();
    let is_alone = |place| places.iter().filter(|other| **other == place).count() == 1;
    loops.retain(|(found, tally)| {
        tally.passes > 1 || found.request.is_some() || is_alone((found.caller, tally.callee()))
    });
    loops.sort_by(|(one, a), (other, b)| (b.ns, b.executions, one).cmp(&(a.ns, a.executions, other)));
    loops.truncate(MOST_LOOPS);
    let statements = evidence.labels.of_kind(LabelKind::Sql);
    let statements = statements
        .filter(|it| !loops.iter().any(|(found, tally)| found.statement == it.text && tally.ns > it.total_ns / 2));
    let least_ns = (evidence.costs.traced_ns / LEAST_PART).max(1);
    let heaviest =
        statements.clone().max_by_key(|it| (it.total_ns, Reverse(&it.text))).filter(|it| it.total_ns >= least_ns);
    // One that is always slow has no typical execution of its own to stand out from.
    let usual_ns =
        statements.clone().max_by_key(|it| it.count).and_then(LabelFigures::spread).map_or(0, |it| it.median_ns);
    let longest_ns = |it: &LabelFigures| it.slowest.as_ref().map_or(0, |slowest| slowest.span.duration_ns);
    let stands_out =
        |it: &&LabelFigures| is_outlier(it) || longest_ns(it) >= usual_ns.saturating_mul(10).max(10_000_000);
    let slowest =
        statements.filter(stands_out).max_by_key(|it| (it.spread().map(|spread| spread.median_ns), longest_ns(it)));
    let slowest = slowest.filter(|slowest| heaviest.is_none_or(|heaviest| heaviest.text != slowest.text));
    let single = heaviest.into_iter().chain(slowest).map(|statement| of_statement(evidence, statement));
    Ok(loops.iter().map(|(found, tally)| of_loop(evidence, found, tally)).chain(single).collect())
}

fn is_per_row(evidence: &Evidence, found: &Loop, tally: &Tally) -> bool {
    // Threads that take their own requests run one loop each, for as long as they live.
    let drives_threads = found.request.is_none() && tally.passes > 1 && tally.passes == tally.threads.len() as u64;
    let least = if tally.passes > 1 { LEAST_REPEATS } else { LEAST_REPEATS_OF_ONE_LOOP };
    let matters = found.request.is_some() || tally.ns >= evidence.costs.traced_ns / 100;
    tally.executions >= least.saturating_mul(tally.passes) && !drives_threads && matters
}

fn counted_loops(evidence: &Evidence) -> HashMap<Loop, Tally> {
    let under_requests = evidence
        .labels
        .nested()
        .filter(|(outer, inner, _)| (outer.kind, inner.kind) == (LabelKind::Http, LabelKind::Sql));
    let loops = under_requests.map(|(request, statement, nested)| {
        let found = Loop { statement: statement.text.clone(), request: Some(request.text.clone()), caller: None };
        (found, Tally { executions: nested.count, passes: request.count.max(1), ..Tally::default() })
    });
    loops.collect()
}

fn traced_loops(selection: &Selection) -> Result<HashMap<Loop, Tally>, SourceError> {
    let mut tallies = HashMap::<Loop, Tally>::default();
    let trace = selection.trace();
    for thread in trace.annotated_threads(AnnotationKind::Label).flatten().filter(|_| trace.facts().clocks.has_wall()) {
        let mut cursor = StackCursor::new(trace, thread);
        let mut latest = HashMap::<Arc<str>, Latest>::default();
        let mut request: Option<Label> = None;
        for label in selection.kept::<Label>(thread) {
            let label = label?;
            let has_ended = request.take_if(|request| request.span.end_ns() <= label.span.start_ns).is_some();
            if has_ended || label.kind == LabelKind::Http || latest.len() == MOST_FOLLOWED {
                latest.clear();
            }
            match label.kind {
                LabelKind::Http => request = Some(label),
                LabelKind::Sql => {
                    let stack = cursor.at(Moment::Wall(label.span.start_ns))?;
                    let stack: Vec<_> =
                        stack.iter().copied().filter(|call| !selection.is_hidden(call.method)).collect();
                    let before = latest.remove(&label.text);
                    let shared = before
                        .and_then(|before| tally(selection, &mut tallies, request.as_ref(), &before, &label, &stack));
                    latest.insert(label.text, Latest { stack, ns: label.span.duration_ns, shared });
                }
                _ => {}
            }
        }
    }
    Ok(tallies)
}

/// Counts an execution that follows another of its statement, and returns how many calls they share.
fn tally(
    selection: &Selection,
    tallies: &mut HashMap<Loop, Tally>,
    request: Option<&Label>,
    before: &Latest,
    label: &Label,
    stack: &[Call],
) -> Option<usize> {
    // A method that becomes counted leaves the stacks, and must not make two loops of one.
    let stays = |call: &&Call| !selection.counter(selection.translate(call.method)).is_counted;
    let is_same =
        |(one, (other, _)): &(&Call, (&Call, usize))| (one.method, one.entered) == (other.method, other.entered);
    let lasting = stack.iter().zip(1..).filter(|(call, _)| stays(call));
    let innermost = before.stack.iter().filter(stays).zip(lasting).take_while(is_same).enumerate().last();
    let (shared, depth) = innermost.map_or((0, 0), |(position, (_, (_, depth)))| (position + 1, depth));
    let caller = stack[..depth].last().map(|call| selection.translate(call.method));
    let callee =
        stack.get(depth).map(|call| selection.translate(call.method)).or_else(|| selection.noted_method(label.method?));
    if caller.is_none() && request.is_none() {
        return None;
    }
    let found = Loop { statement: label.text.clone(), request: request.map(|it| it.text.clone()), caller };
    let tally = tallies.entry(found).or_default();
    tally.callee = tally.callee.into_iter().chain(callee.map(|callee| (label.span.start_ns, callee))).min();
    if before.shared != Some(shared) {
        tally.passes += 1;
        tally.executions += 1;
        tally.ns = tally.ns.saturating_add(before.ns);
    }
    tally.executions += 1;
    tally.ns = tally.ns.saturating_add(label.span.duration_ns);
    tally.threads.insert(label.thread);
    Some(shared)
}

fn of_loop(evidence: &Evidence, found: &Loop, tally: &Tally) -> Finding {
    let [caller, callee] = [found.caller, tally.callee()].map(|method| method.map(|it| evidence.method(it.get())));
    let (who, pass) = match (caller, &found.request) {
        (Some(caller), Some(request)) => (format!("{}, under {request},", short(caller)), "call"),
        (Some(caller), None) => (short(caller), "call"),
        (None, request) => (request.as_deref().unwrap_or_default().to_owned(), "request"),
    };
    let how_often = match tally.passes {
        1 => format!("{} in one {pass}", counted(tally.executions, "time")),
        _ => format!(
            "{} times per {pass}, {} in all",
            rate(tally.executions as f64 / tally.passes as f64),
            count(tally.executions)
        ),
    };
    let cost = if evidence.has_times { format!(", which took {}", duration(tally.ns)) } else { String::new() };
    let through = callee.filter(|callee| !evidence.labels.is_query(callee)).map(|it| format!(" through {}", short(it)));
    let message = format!(
        "A query in a loop: {who} runs one statement{} {how_often}{cost}: {}",
        through.unwrap_or_default(),
        abridged(&found.statement, STATEMENT_WIDTH)
    );
    let tier = if tally.passes > 1 || found.request.is_some() { Tier::Root } else { Tier::Plain };
    let more = match &found.request {
        Some(request) if evidence.has_times => More::new("report", &["--view", "sql", "--label", request]),
        _ => More::new("report", &["--view", "sql"]),
    };
    Finding {
        details: vec!["(If that is one for each row, a join or a batch can replace them.)".to_owned()],
        ns: evidence.has_times.then_some(tally.ns),
        method: caller.map(Into::into),
        figures: json!({
            "statement": &*found.statement, "label": found.request.as_deref(), "queries": tally.executions,
            "calls": tally.executions, "caller_calls": tally.passes, "callee": callee.map(qualified_name),
            "query": null, "bound": null, "error_ns": 0,
        }),
        ..Finding::new(
            FindingKind::RepeatedQuery,
            tier,
            if evidence.has_times { tally.ns } else { tally.executions },
            message,
            more,
        )
    }
}

fn of_statement(evidence: &Evidence, statement: &LabelFigures) -> Finding {
    let nested = evidence
        .labels
        .nested()
        .filter(|(outer, inner, _)| outer.kind == LabelKind::Http && inner.text == statement.text);
    let request = nested.max_by_key(|(.., nested)| nested.ns).filter(|(.., nested)| nested.ns > statement.total_ns / 2);
    let request = request.map(|(outer, ..)| &*outer.text);
    let longest_ns = statement.slowest.as_ref().map_or(0, |slowest| slowest.span.duration_ns);
    let runs = match statement.count {
        1 => String::new(),
        _ => format!(" in {} of up to {}", counted(statement.count, "execution"), duration(longest_ns)),
    };
    let message = format!(
        "One statement took {} ({}){runs}{}: {}",
        duration(statement.total_ns),
        percent(statement.total_ns, evidence.costs.traced_ns.max(statement.total_ns)),
        request.map(|request| format!(", under {request}")).unwrap_or_default(),
        abridged(&statement.text, STATEMENT_WIDTH)
    );
    Finding {
        ns: Some(statement.total_ns),
        figures: json!({"statement": &*statement.text, "label": request, "count": statement.count, "max_ns": longest_ns}),
        ..Finding::new(
            FindingKind::Query,
            evidence.cause_tier(),
            statement.total_ns,
            message,
            More::new("report", &["--view", "sql"]),
        )
    }
}

//! The calls of a trace that only counts, seen through the filters as far as counts can tell.

use callreel_model::MethodIndex;
use callreel_model::note::Mode;
use callreel_source::Trace;

use super::MethodFilter;
use crate::units::counted;
use crate::{EdgeTable, Filters, Selection, SelectionError};

/// All the calls of one method from another, by the selection's method indices.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CountedEdge {
    /// `None` at the bottom of a thread's stack.
    pub caller: Option<MethodIndex>,
    pub callee: MethodIndex,
    /// With the unwinds and the partial calls.
    pub calls: u64,
    pub unwinds: u64,
    pub partial: u64,
}

impl Selection {
    /// Whether the trace has [`Self::counted_edges`] in place of events.
    pub fn only_counts(&self) -> bool {
        self.trace().facts().mode == Mode::Count
    }

    /// Each pair once. Empty unless the trace only counts.
    pub fn counted_edges(&self) -> &[CountedEdge] {
        &self.counted
    }

    /// Fails if the trace only counts. `what` is the subject of "needs a timeline".
    pub fn require_timeline(&self, what: &str) -> Result<(), SelectionError> {
        if self.only_counts() { Err(no_timeline(self.trace(), what)) } else { Ok(()) }
    }
}

fn no_timeline(trace: &Trace, what: &str) -> SelectionError {
    SelectionError::NoTimeline { name: trace.name().to_owned(), what: what.to_owned() }
}

pub(crate) fn edges(
    trace: &Trace,
    filters: &Filters,
    method_filters: &[MethodFilter],
    warnings: &mut Vec<String>,
) -> Result<Vec<CountedEdge>, SelectionError> {
    if trace.facts().mode != Mode::Count {
        return Ok(Vec::new());
    }
    let timed = [
        ("--thread", !filters.threads.is_empty()),
        ("--label", !filters.labels.is_empty()),
        ("--from", filters.from_ns.is_some()),
        ("--until", filters.until_ns.is_some()),
        ("--clock", filters.clocks.is_some()),
        ("--compensate", filters.compensate),
    ];
    if let Some((flag, _)) = timed.into_iter().find(|(_, is_given)| *is_given) {
        return Err(no_timeline(trace, flag));
    }
    let noted = trace.notes().edges.iter().filter(|edge| edge.calls > 0).filter_map(|edge| {
        let caller = edge.caller.and_then(|id| trace.method_index(id));
        let callee = trace.method_index(edge.callee)?;
        Some(CountedEdge { caller, callee, calls: edge.calls, unwinds: edge.unwinds, partial: edge.partial })
    });
    let mut edges = merged(noted);
    if !filters.focus.is_empty() {
        focus(&mut edges, method_filters, warnings);
    }
    if !filters.hide.is_empty() {
        hide(&mut edges, method_filters, warnings);
    }
    let rename = |method: MethodIndex| method_filters[method.get()].index;
    let renamed =
        |edge: CountedEdge| CountedEdge { caller: edge.caller.map(rename), callee: rename(edge.callee), ..edge };
    Ok(merged(edges.into_iter().map(renamed)))
}

fn merged(edges: impl Iterator<Item = CountedEdge>) -> Vec<CountedEdge> {
    let mut pairs = EdgeTable::default();
    for CountedEdge { caller, callee, calls, unwinds, partial } in edges {
        let sum = pairs.get_or_insert((caller, callee), || CountedEdge { caller, callee, ..CountedEdge::default() });
        sum.calls = sum.calls.saturating_add(calls);
        sum.unwinds = sum.unwinds.saturating_add(unwinds.min(calls));
        sum.partial = sum.partial.saturating_add(partial.min(calls));
    }
    pairs.into_sorted().map(|(_, edge)| edge).collect()
}

fn callees(edges: &[CountedEdge], methods: usize) -> Vec<Vec<MethodIndex>> {
    let mut callees = vec![Vec::new(); methods];
    edges.iter().for_each(|edge| edge.caller.into_iter().for_each(|caller| callees[caller.get()].push(edge.callee)));
    callees
}

/// Keeps the calls that are certainly under a focus: those made by methods that never run outside one.
fn focus(edges: &mut Vec<CountedEdge>, method_filters: &[MethodFilter], warnings: &mut Vec<String>) {
    let callees = callees(edges, method_filters.len());
    let is_focus = |method: MethodIndex| method_filters[method.get()].is_focus;
    let mut runs_outside = vec![false; method_filters.len()];
    let mut pending: Vec<_> = edges.iter().filter(|edge| edge.caller.is_none()).map(|edge| edge.callee).collect();
    while let Some(method) = pending.pop() {
        if !is_focus(method) && !std::mem::replace(&mut runs_outside[method.get()], true) {
            pending.extend(&callees[method.get()]);
        }
    }
    edges.retain_mut(|edge| {
        edge.caller.take_if(|caller| runs_outside[caller.get()]);
        edge.caller.is_some() || is_focus(edge.callee)
    });
    let mut shared: Vec<_> = edges.iter().map(|edge| edge.callee.get()).collect();
    shared.retain(|method| runs_outside[*method] && !callees[*method].is_empty());
    shared.sort_unstable();
    shared.dedup();
    if !shared.is_empty() {
        warnings.push(format!(
            "--focus leaves out the calls made by {} that ran both under it and elsewhere, since counts cannot tell those apart.",
            counted(shared.len() as u64, "method")
        ));
    }
}

/// A hidden method's calls go to its nearest shown caller, if it has only one.
fn hide(edges: &mut Vec<CountedEdge>, method_filters: &[MethodFilter], warnings: &mut Vec<String>) {
    #[derive(Clone, Copy, PartialEq)]
    enum Heir {
        Unknown,
        One(Option<MethodIndex>),
        Several,
    }
    let is_hidden = |method: MethodIndex| method_filters[method.get()].is_hidden;
    let callees = callees(edges, method_filters.len());
    let mut heirs = vec![Heir::Unknown; method_filters.len()];
    let from_shown = edges.iter().filter(|edge| !edge.caller.is_some_and(is_hidden));
    let mut pending: Vec<_> = from_shown.map(|edge| (edge.callee, Heir::One(edge.caller))).collect();
    while let Some((method, offered)) = pending.pop() {
        let heir = &mut heirs[method.get()];
        if is_hidden(method) && *heir != offered && *heir != Heir::Several {
            *heir = if *heir == Heir::Unknown { offered } else { Heir::Several };
            pending.extend(callees[method.get()].iter().map(|callee| (*callee, *heir)));
        }
    }
    edges.retain(|edge| !is_hidden(edge.callee));
    for edge in edges.iter_mut() {
        if let Some(Heir::One(heir)) = edge.caller.map(|caller| heirs[caller.get()]) {
            edge.caller = heir;
        }
    }
    if edges.iter().any(|edge| edge.caller.is_some_and(is_hidden)) {
        warnings.push(
            "Hidden methods with several callers are still named as callers, since counts cannot tell whose calls they made."
                .into(),
        );
    }
}

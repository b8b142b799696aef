//! Judges the change in a method's calls when it is not known how many each caller made.
//!
//! If no caller changed its calls for each call, the method's total grew by some mean of the factors by which its
//! callers grew. Only a factor outside their range shows a change of its own.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::changes::{Changes, NEW, OLD, Side};
use crate::graph::Graph;

/// One of the methods in [`Changes::by_total`].
pub(crate) struct Total {
    pub method: usize,
    pub sides: [Side; 2],
    /// If its factor is outside the range: the caller at the nearer end, or `None` for the bottom of a stack.
    pub unexplained_by: Option<Option<usize>>,
    /// By how much the callers' shares of its calls may have changed, from zero to one.
    pub most_shift: f64,
}

pub(crate) fn all(changes: &Changes, graph: &Graph, entries: &[[u64; 2]]) -> Vec<Total> {
    let ranks = graph.ranks();
    let mut methods = BTreeMap::<_, ([Side; 2], Vec<_>)>::new();
    for (&(caller, callee), more) in changes.pairs.iter().filter(|((_, callee), _)| changes.by_total.contains(callee)) {
        let (sides, callers) = methods.entry(callee).or_default();
        *sides = [OLD, NEW].map(|side| sides[side].plus(more[side]));
        // Otherwise the methods of a recursion would explain each other.
        if caller.is_none_or(|caller| ranks[caller] < ranks[callee]) {
            callers.push(caller);
        }
    }
    let factor = |method: Option<usize>| method.map_or(1.0, |it| entries[it][NEW] as f64 / entries[it][OLD] as f64);
    let judge = |(method, (sides, mut callers)): (usize, ([Side; 2], Vec<Option<usize>>))| {
        callers.retain(|caller| !factor(*caller).is_nan());
        callers.sort_by(|a, b| factor(*a).total_cmp(&factor(*b)));
        let [least, most] = [callers.first(), callers.last()].map(|caller| caller.copied().flatten());
        let unexplained_by = match factor(Some(method)) {
            own if own < factor(least) => Some(least),
            own if own > factor(most) => Some(most),
            _ => None,
        };
        let most_shift = if factor(least) == factor(most) { 0.0 } else { 1.0 - factor(least) / factor(most) };
        Total { method, sides, unexplained_by, most_shift }
    };
    methods.into_iter().map(judge).collect()
}

/// The other methods that were seen to call it, those with the most calls first.
pub(crate) fn callers(changes: &Changes, method: usize) -> Vec<usize> {
    let pairs = changes.pairs.iter().filter(|((caller, callee), _)| *callee == method && *caller != Some(method));
    let mut callers: Vec<_> =
        pairs.filter_map(|((caller, _), [old, new])| Some(((*caller)?, old.calls.max(new.calls)))).collect();
    callers.sort_by_key(|&(caller, calls)| (Reverse(calls), &changes.names[caller]));
    callers.into_iter().map(|(caller, _)| caller).collect()
}

//! The part of two merged trees that is worth a screen.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use callreel_analysis::Selection;
use foldhash::HashSet;
use serde::Serialize;

use super::tree::{ROOT, SLOW, TYPICAL, Tree};
use crate::MethodName;
use crate::sampled::Sampled;
use crate::stalls::Stall;

const MOST_ROWS: usize = 16;
/// A row holds at least this part of either call.
const LEAST_PART: u64 = 20;

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct TreeRow {
    /// Among the rows.
    pub depth: usize,
    /// How many calls that only pass the time on are left out between it and the row above it.
    pub skipped: usize,
    #[serde(flatten)]
    pub method: MethodName,
    pub slow: CallFigures,
    pub typical: Option<CallFigures>,
    /// A reason lies here.
    pub is_reason: bool,
    /// It is the first row of a task on that thread, for which the row above it waited.
    pub thread: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct CallFigures {
    /// Those on the timeline.
    pub calls: u64,
    /// The method was being counted, so it may have had more calls, and has only the time that samples and waits show.
    pub counted: bool,
    pub inclusive_ns: u64,
    /// Two standard errors of the sampled part of that time.
    pub error_ns: u64,
    pub exclusive_ns: u64,
    /// The parts of the exclusive time, by kind of wait or `gc_pause`.
    pub stalls: BTreeMap<&'static str, u64>,
}

/// `places` are the nodes of the reasons, which are always shown.
pub(super) fn rows(selection: &Selection, tree: &Tree, places: &[usize], has_typical: bool) -> Vec<TreeRow> {
    let total = |node: usize, side: usize| tree.nodes[node].sides[side].total_ns;
    let share = |node: usize| [SLOW, TYPICAL].map(|side| total(node, side) as f64 / total(ROOT, side).max(1) as f64);
    let mut heavy: Vec<_> =
        (0..tree.nodes.len()).filter(|node| share(*node).iter().any(|it| it * LEAST_PART as f64 >= 1.0)).collect();
    heavy.sort_by(|a, b| share(*b).iter().sum::<f64>().total_cmp(&share(*a).iter().sum()).then(a.cmp(b)));
    let mut shown: HashSet<_> = places.iter().flat_map(|place| tree.path(*place)).chain([ROOT]).collect();
    let mut rows = layout(tree, &shown, places);
    // Nothing under a reason adds to it.
    for node in heavy
        .into_iter()
        .filter(|node| !tree.path(*node).skip(1).any(|above| above != ROOT && places.contains(&above)))
        .take(200)
    {
        shown.insert(node);
        let more = layout(tree, &shown, places);
        if more.len() > MOST_ROWS {
            break;
        }
        rows = more;
    }
    let figures = |node: usize, side: usize| {
        let sums = tree.nodes[node].sides[side];
        let stalled = tree.stalled.get(&node).map(|it| it[side]).unwrap_or_default();
        let stalls = Stall::all().map(|stall| (stall.name(), stalled.ns(stall))).filter(|(_, ns)| *ns > 0).collect();
        CallFigures {
            calls: sums.calls,
            counted: tree.is_counted_node(node) && tree.counted[side].contains(&tree.nodes[node].method),
            inclusive_ns: sums.total_ns,
            error_ns: Sampled { ns: sums.total_ns, variance: sums.variance }.error_ns(),
            exclusive_ns: sums.running_ns + stalled.total_ns(),
            stalls,
        }
    };
    let row = |(node, depth, skipped): (usize, usize, usize)| TreeRow {
        depth,
        skipped,
        method: selection.method(tree.nodes[node].method).as_ref().into(),
        slow: figures(node, SLOW),
        typical: has_typical.then(|| figures(node, TYPICAL)),
        is_reason: places.contains(&node),
        thread: None,
    };
    rows.into_iter().map(row).collect()
}

/// Each row's node, depth and skipped calls. Of a long chain without branches, only the ends get rows.
fn layout(tree: &Tree, shown: &HashSet<usize>, places: &[usize]) -> Vec<(usize, usize, usize)> {
    const KEPT_AT_EACH_END: usize = 2;
    let children = |node: usize| {
        let mut children: Vec<_> =
            tree.nodes[node].children.iter().copied().filter(|child| shown.contains(child)).collect();
        children.sort_by_key(|child| Reverse(tree.nodes[*child].sides.map(|sums| sums.total_ns)));
        children
    };
    let mut rows = Vec::new();
    let mut pending = vec![(ROOT, 0)];
    while let Some((start, depth)) = pending.pop() {
        let next = |node: &usize| {
            Some(children(*node)).filter(|only| only.len() == 1 && !places.contains(node)).map(|only| only[0])
        };
        let mut chain: Vec<_> = std::iter::successors(Some(start), next).map(|node| (node, 0)).collect();
        if let skipped @ 2.. = chain.len().saturating_sub(2 * KEPT_AT_EACH_END) {
            chain.drain(KEPT_AT_EACH_END..KEPT_AT_EACH_END + skipped);
            chain[KEPT_AT_EACH_END].1 = skipped;
        }
        rows.extend(chain.iter().zip(depth..).map(|(&(node, skipped), depth)| (node, depth, skipped)));
        pending.extend(children(chain[chain.len() - 1].0).into_iter().rev().map(|child| (child, depth + chain.len())));
    }
    rows
}

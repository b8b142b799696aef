//! Findings on the methods and the paths that hold the running time.

use std::cmp::Reverse;

use callreel_analysis::text::qualified_name;
use callreel_analysis::units::counted;
use foldhash::HashMap;
use serde_json::json;

use super::{Evidence, Finding, FindingKind, Rank, Tier};
use crate::measurements::Paths;
use crate::names::{listed, percent};
use crate::sampled::Sampled;
use crate::{MethodName, More};

/// Of all the work.
const LEAST_SHARE: f64 = 0.08;
/// Of the time in calls too short to tell from their probes, about this much would remain without them.
const REAL_PART_OF_TINY: f64 = 0.1;
/// A path never ends in a method whose traced calls take less on average.
const LEAST_CALL_NS: u64 = 1000;
/// Untraced code is named if it holds this part of a hot method's time.
const LEAST_UNTRACED_PART: u64 = 5;
const MOST_FINDINGS: usize = 3;
/// A longer path is abridged.
const WHOLE_PATH: usize = 4;

/// The time at and under a node of the tree of paths.
#[derive(Clone, Copy, Default)]
struct Weight {
    running: f64,
    work: f64,
    /// The work, and the likely part of the tiny calls.
    likely: f64,
    /// The part of `likely` that is the own time of hot methods.
    told: f64,
    /// Of the sampled part of `running`.
    variance: f64,
}

impl Weight {
    fn absorb(&mut self, other: Self) {
        self.running += other.running;
        self.work += other.work;
        self.likely += other.likely;
        self.told += other.told;
        self.variance += other.variance;
    }
}

/// Leaves out the methods that `others` already explain.
pub(super) fn findings(evidence: &Evidence, others: &[Finding]) -> Vec<Finding> {
    let costs = &evidence.costs;
    let mut hot = evidence.highest(MOST_FINDINGS, |method| {
        let split = &costs.methods[method];
        let is_chance = evidence.measurements.is_counted(method) && !own_time(evidence, method).is_certain();
        if split.work_ns >= split.running_ns() / 4 * 3 && !is_chance { split.work_ns } else { 0 }
    });
    hot.retain(|(_, work_ns)| *work_ns as f64 >= LEAST_SHARE * costs.whole.work_ns as f64);
    let weights = weights(evidence, &hot);
    let mut findings: Vec<_> = hot.iter().map(|(method, _)| hot_method(evidence, *method)).collect();
    let paths =
        path_ends(evidence, &weights).into_iter().map(|(method, nodes)| hot_path(evidence, method, &nodes, &weights));
    let (inflated, solid): (Vec<_>, Vec<_>) = paths.partition(|(_, is_inflated)| *is_inflated);
    findings.extend(solid.into_iter().map(|(finding, _)| finding));
    // Tiny calls may be where the work is, but they never outrank the best of what is certain.
    let best = findings
        .iter()
        .chain(others)
        .filter(|finding| finding.rank.0 == Tier::Plain)
        .map(|finding| finding.rank.1.0)
        .max();
    findings.extend(inflated.into_iter().map(|(finding, _)| {
        let Rank(tier, Reverse(work_ns)) = finding.rank;
        let half_ns = finding.ns.unwrap_or(0) / 2;
        let weight = half_ns.min(best.map_or(u64::MAX, |best| best.saturating_sub(1))).max(work_ns);
        Finding { rank: Rank(tier, Reverse(weight)), ..finding }
    }));
    let explains = |other: &Finding, method: &Option<MethodName>, ns: Option<u64>| match other.kind {
        FindingKind::StaticInitialisers | FindingKind::Exceptions => {
            other.method == *method && other.ns >= ns.map(|ns| ns / 2)
        }
        _ => false,
    };
    findings.retain(|finding| !others.iter().any(|other| explains(other, &finding.method, finding.ns)));
    findings.sort_by(|a, b| (a.rank, &a.message).cmp(&(b.rank, &b.message)));
    findings.truncate(MOST_FINDINGS);
    findings
}

fn weights(evidence: &Evidence, hot: &[(usize, u64)]) -> Vec<Weight> {
    let nodes = &evidence.measurements.paths.nodes;
    let mut weights = vec![Weight::default(); nodes.len()];
    for (index, node) in nodes.iter().enumerate().skip(1).rev() {
        let method = node.method as usize;
        let split = &evidence.costs.methods[method];
        // The tree knows of noted stalls only, so the rest are taken out in proportion.
        let unstalled = evidence.measurements.unstalled_ns(method);
        let part = |ns: u64| node.running_ns as f64 * ns as f64 / unstalled.max(1) as f64;
        let likely = part(split.work_ns) + REAL_PART_OF_TINY * part(split.tiny_ns);
        let told = if hot.iter().any(|(hot, _)| *hot == method) { likely } else { 0.0 };
        let running = part(split.running_ns());
        let work = part(split.work_ns);
        weights[index].absorb(Weight { running, work, likely, told, variance: node.variance });
        let weight = weights[index];
        weights[node.parent as usize].absorb(weight);
    }
    weights
}

/// Goes down from the roots for as long as a few heavy callees hold most of a path's time. Gives the nodes at which that
/// ends, by method.
fn path_ends(evidence: &Evidence, weights: &[Weight]) -> HashMap<usize, Vec<usize>> {
    let nodes = &evidence.measurements.paths.nodes;
    let untold = |node: usize| weights[node].likely - weights[node].told;
    let least = (LEAST_SHARE * weights[Paths::ROOT as usize].likely).max(1.0);
    let mut heavy_children = HashMap::<_, Vec<_>>::default();
    for (index, node) in nodes.iter().enumerate().skip(1).filter(|(index, _)| untold(*index) >= least) {
        let method = node.method as usize;
        let total_ns = evidence.measurements.methods[method].total_ns;
        let calls = evidence.measurements.timeline[method].calls;
        let is_chance = !path_time(evidence, method, weights[index]).is_certain();
        if evidence.costs.beyond_probes(total_ns, calls) >= LEAST_CALL_NS.saturating_mul(calls) && !is_chance {
            heavy_children.entry(node.parent as usize).or_default().push(index);
        }
    }
    let mut ends = HashMap::<_, Vec<_>>::default();
    let mut pending = heavy_children.remove(&0).unwrap_or_default();
    while let Some(node) = pending.pop() {
        let children = heavy_children.remove(&node).unwrap_or_default();
        // Stopping at the root of a thread would say nothing.
        let is_root = nodes[node].parent == Paths::ROOT;
        let held: f64 = children.iter().map(|child| untold(*child)).sum();
        if held >= untold(node) / 2.0 || (is_root && !children.is_empty()) {
            pending.extend(children);
        } else if weights[node].told < untold(node) && !(is_root && evidence.measurements.threads.len() == 1) {
            ends.entry(nodes[node].method as usize).or_default().push(node);
        }
    }
    ends
}

/// The callers that most of the nodes' time came through, nearest first.
fn main_callers(evidence: &Evidence, mut nodes: Vec<(usize, f64)>) -> Vec<usize> {
    let tree = &evidence.measurements.paths.nodes;
    let whole = nodes.iter().map(|(_, ns)| ns).sum::<f64>();
    let mut callers = Vec::new();
    loop {
        nodes.iter_mut().for_each(|(node, _)| *node = tree[*node].parent as usize);
        nodes.retain(|(node, _)| *node != Paths::ROOT as usize);
        let mut by_method = HashMap::<_, f64>::default();
        nodes.iter().for_each(|&(node, ns)| *by_method.entry(tree[node].method).or_default() += ns);
        let Some((caller, _)) = by_method.into_iter().find(|(_, ns)| *ns > whole * 0.6) else { return callers };
        nodes.retain(|(node, _)| tree[*node].method == caller);
        callers.push(caller as usize);
    }
}

/// Keeps the outermost caller, the nearest, and the last of the outermost's own project, where a library is entered.
fn abridged(evidence: &Evidence, callers: &[usize]) -> String {
    let mut path: Vec<_> = callers.iter().rev().copied().collect();
    path.dedup_by_key(|method| evidence.name(*method));
    let project = |method: usize| {
        let package = evidence.method(method).class.rsplit_once('.').map_or("", |(package, _)| package);
        package.split('.').take(2).collect::<Vec<_>>()
    };
    let nearest = path.len() - 1;
    let boundary = path.iter().rposition(|method| project(*method) == project(path[0]));
    let boundary = boundary.filter(|at| *at < nearest).unwrap_or(nearest.saturating_sub(1));
    let is_kept = |at: usize| path.len() <= WHOLE_PATH || [0, boundary, nearest].contains(&at);
    let mut names: Vec<_> =
        (0..path.len()).map(|at| if is_kept(at) { evidence.name(path[at]) } else { "…".into() }).collect();
    names.dedup();
    names.join(" > ")
}

fn with_path(evidence: &Evidence, mut finding: Finding, method: usize, nodes: Vec<(usize, f64)>) -> Finding {
    let callers = main_callers(evidence, nodes);
    if !callers.is_empty() {
        finding.details.insert(0, format!("Mostly from {}.", abridged(evidence, &callers)));
    }
    finding.figures["path"] = callers.iter().rev().map(|caller| qualified_name(evidence.method(*caller))).collect();
    finding.figures["calls"] = evidence.has_counts.then_some(evidence.measurements.methods[method].calls).into();
    finding.figures["counted"] = evidence.measurements.is_counted(method).into();
    finding.figures["lower_bound"] = evidence.measurements.off_timeline(method).is_lower_bound.into();
    Finding { method: Some(evidence.method(method).into()), ..finding }
}

fn own_time(evidence: &Evidence, method: usize) -> Sampled {
    Sampled { ns: evidence.costs.methods[method].running_ns(), ..evidence.measurements.off_timeline(method).own }
}

/// Samples only divide the time under a traced method, so they add no error to it.
fn path_time(evidence: &Evidence, method: usize, weight: Weight) -> Sampled {
    let variance = if evidence.measurements.is_counted(method) { weight.variance } else { 0.0 };
    Sampled { ns: weight.running.round() as u64, variance }
}

/// `None` if nothing is known of them.
fn all_calls(evidence: &Evidence, method: usize) -> Option<String> {
    let calls = evidence.measurements.methods[method].calls;
    let bound = if evidence.measurements.off_timeline(method).is_lower_bound { "at least " } else { "" };
    (evidence.has_counts && calls > 0).then(|| format!("{bound}{}", counted(calls, "call")))
}

/// The untraced methods that hold much of a method's own time, each for all its overloads.
fn untraced_callees(evidence: &Evidence, method: usize) -> Vec<(usize, Sampled)> {
    let mut callees = Vec::<(usize, Sampled)>::new();
    for (&(_, callee), &time) in evidence.measurements.untraced.range((method, 0)..(method + 1, 0)) {
        match callees.iter_mut().find(|(overload, _)| evidence.name(*overload) == evidence.name(callee)) {
            Some((_, sum)) => sum.absorb(time),
            None => callees.push((callee, time)),
        }
    }
    let own_ns = evidence.costs.methods[method].running_ns();
    callees.retain(|(_, time)| time.is_certain() && time.ns >= own_ns / LEAST_UNTRACED_PART);
    callees.iter_mut().for_each(|(_, time)| time.ns = time.ns.min(own_ns));
    callees.sort_by_key(|(_, time)| Reverse(time.ns));
    callees.truncate(2);
    callees
}

fn hot_method(evidence: &Evidence, method: usize) -> Finding {
    let split = &evidence.costs.methods[method];
    let calls = evidence.measurements.methods[method].calls;
    let time = own_time(evidence, method);
    let untraced = untraced_callees(evidence, method);
    let holds_counted = evidence.selection.has_counted_methods() && !evidence.selection.has_sampled_stacks();
    let message = format!(
        "{} ran for {time} in its own{} or untraced code{}: {} of the running time.",
        evidence.name(method),
        if holds_counted { ", counted" } else { "" },
        all_calls(evidence, method).map(|calls| format!(", in {calls}")).unwrap_or_default(),
        percent(time.ns, evidence.costs.whole.running_ns()),
    );
    let in_json = |&(callee, time): &(usize, Sampled)| json!({"method": qualified_name(evidence.method(callee)), "ns": time.ns, "error_ns": time.error_ns()});
    let places: Vec<_> =
        untraced.iter().map(|(callee, time)| format!("{time} in {}", evidence.name(*callee))).collect();
    let mut finding = Finding {
        details: Vec::from_iter((!places.is_empty()).then(|| format!("Of that, it spent {}.", listed(&places)))),
        ns: Some(time.ns),
        figures: json!({
            "beyond_probes_ns": split.work_ns, "error_ns": time.error_ns(),
            "untraced": untraced.iter().map(in_json).collect::<Vec<_>>(),
        }),
        ..Finding::new(
            FindingKind::HotMethod,
            Tier::Plain,
            split.work_ns,
            message,
            More::view("callers", evidence.method(method)),
        )
    };
    // The longest call is at least the sum of squares over the sum.
    let sums = &evidence.measurements.methods[method];
    let is_all_running = split.running_ns() >= evidence.measurements.methods[method].self_ns / 10 * 9;
    // The squares are those of the timeline.
    let is_traced = evidence.measurements.off_timeline(method).own.ns <= sums.self_ns / 10;
    let has_one_long_call = is_traced && sums.self_squares > 0.6 * (sums.self_ns as f64).powi(2);
    if evidence.has_counts && calls > 2 && is_all_running && has_one_long_call {
        finding.details.push("One call took most of that.".into());
        finding.more = More::new("explain", &[]).naming("--slowest", evidence.method(method));
    }
    let nodes =
        evidence.measurements.paths.nodes.iter().enumerate().skip(1).filter(|(_, node)| node.method as usize == method);
    with_path(evidence, finding, method, nodes.map(|(index, node)| (index, node.running_ns as f64)).collect())
}

/// With whether most of its time is in tiny calls.
fn hot_path(evidence: &Evidence, method: usize, nodes: &[usize], weights: &[Weight]) -> (Finding, bool) {
    let mut weight = Weight::default();
    nodes.iter().for_each(|node| weight.absorb(weights[*node]));
    let time = path_time(evidence, method, weight);
    let work_ns = weight.work.round() as u64;
    let running_ns = time.ns;
    let message = format!(
        "{} and its callees ran for about {time}: {} of the running time.",
        evidence.name(method),
        percent(running_ns, evidence.costs.whole.running_ns()),
    );
    let is_inflated = work_ns < running_ns / 2;
    let calls = all_calls(evidence, method).filter(|_| evidence.measurements.is_counted(method));
    let details = [
        calls.map(|calls| format!("It had {calls} in all.")),
        is_inflated.then(|| "Most of that time is tiny calls, which take much less untraced.".into()),
    ];
    let finding = Finding {
        details: details.into_iter().flatten().collect(),
        ns: Some(running_ns),
        figures: json!({"beyond_probes_ns": work_ns, "error_ns": time.error_ns()}),
        ..Finding::new(FindingKind::HotPath, Tier::Plain, work_ns, message, More::view("tree", evidence.method(method)))
    };
    (
        with_path(evidence, finding, method, nodes.iter().map(|node| (*node, weights[*node].running)).collect()),
        is_inflated,
    )
}

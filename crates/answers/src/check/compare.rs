//! Decides which counts can be compared, and which of their changes are regressions.

use std::cmp::Reverse;

use foldhash::HashMap;
use serde::Serialize;

use super::{Check, Run, Verdict, ranges};
use crate::Baseline;
use crate::baseline::Range;
use crate::causes::{self, Candidate, DWARFING_FACTOR};
use crate::changes::{Changes, NEW, OLD, Pair, Side, qualified, split_key};
use crate::graph::Graph;
use crate::names::is_query;

/// Drift is at most one call for this many of the caller, and this part of all calls.
const DRIFT_CALLER_CALLS: u64 = 50;
const DRIFT_SHARE: f64 = 1e-4;

/// A count that is not compared, because it varies or follows from one that does.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct SetAside {
    pub caller: Option<String>,
    pub callee: String,
    /// The least and the most.
    pub old_calls: [u64; 2],
    pub new_calls: [u64; 2],
}

struct Row {
    pair: Pair,
    old: Range,
    new: Range,
}

impl Row {
    /// Runs that all lie on one side of the baseline differ from it, even if they differ from each other.
    fn varies(&self) -> bool {
        self.old.varies() || (self.new.varies() && (self.new.least..=self.new.most).contains(&self.old.least))
    }

    fn is_same(&self) -> bool {
        self.old == self.new && !self.varies()
    }
}

pub(super) fn counts(baseline: &Baseline, runs: &[Run]) -> Check {
    let mut changes = Changes::default();
    let comparable: Vec<_> = runs.iter().map(|run| run.tests.comparable(baseline, &run.counts)).collect();
    let mut measured = ranges(&comparable);
    let listed =
        baseline.counts.iter().map(|(pair, count)| (pair, count.range, measured.remove(pair).unwrap_or_default()));
    let mut named: Vec<_> = listed.collect();
    named.extend(measured.into_iter().map(|(pair, range)| (pair, Range::default(), range)));
    // Estimates depend a little on the order of the pairs, and a verdict must not.
    if named.iter().any(|(_, old, new)| old != new) {
        named.sort_unstable_by_key(|(pair, ..)| *pair);
    }
    let rows = named.into_iter().map(|((caller, callee), old, new)| Row {
        pair: ((!caller.is_empty()).then(|| changes.name(caller)), changes.name(callee)),
        old,
        new,
    });
    let rows: Vec<_> = rows.collect();
    let is_ignored: Vec<_> = changes.names.iter().map(|name| baseline.ignores(name)).collect();
    let is_unsteady = unsteady_methods(&rows, &is_ignored);

    let mut check = Check::default();
    for row in rows.iter().filter(|row| !is_ignored[row.pair.1] && !row.pair.0.is_some_and(|caller| is_ignored[caller]))
    {
        let is_set_aside = row.varies() || (!row.is_same() && row.pair.0.is_some_and(|caller| is_unsteady[caller]));
        let old = row.old.most;
        let new = if is_set_aside { row.old.most } else { row.old.most.clamp(row.new.least, row.new.most) };
        if is_set_aside {
            let name = |method: usize| qualified(&changes.names[method]);
            let [old_calls, new_calls] = [row.old, row.new].map(|range| [range.least, range.most]);
            check.set_aside.push(SetAside {
                caller: row.pair.0.map(name),
                callee: name(row.pair.1),
                old_calls,
                new_calls,
            });
        } else {
            check.pairs += 1;
            check.old_calls = check.old_calls.saturating_add(old);
            check.new_calls = check.new_calls.saturating_add(new);
        }
        changes.add(OLD, row.pair, Side { calls: old, ..Side::default() });
        changes.add(NEW, row.pair, Side { calls: new, ..Side::default() });
    }
    let excess =
        |it: &SetAside| Reverse((it.new_calls[1].saturating_sub(it.old_calls[1]), it.old_calls[1] - it.old_calls[0]));
    check.set_aside.sort_by(|a, b| (excess(a), &a.caller, &a.callee).cmp(&(excess(b), &b.caller, &b.callee)));
    if changes.pairs.values().any(|[old, new]| old.calls != new.calls) {
        [OLD, NEW].into_iter().for_each(|side| changes.estimate(side));
        judge(&changes, !baseline.has_statements(), &mut check);
    }
    check
}

/// Those whose own count cannot be relied on, so that a change in what they call says nothing about the code.
fn unsteady_methods(rows: &[Row], is_ignored: &[bool]) -> Vec<bool> {
    let unsure = rows.iter().filter(|row| row.varies() || row.pair.0.is_some_and(|caller| is_ignored[caller]));
    let changed = rows.iter().map(|row| (row.pair.0, row.pair.1, u64::from(!row.is_same())));
    Graph::new(is_ignored.len(), changed).reach(unsure.map(|row| row.pair.1), |_| false)
}

fn rose(it: &Candidate) -> bool {
    it.sides[NEW].calls > it.sides[OLD].calls && it.effect_calls > 0.0
}

fn fell(it: &Candidate) -> bool {
    it.sides[NEW].calls < it.sides[OLD].calls && it.effect_calls < 0.0
}

/// A change in few of a busy caller's calls, which costs next to nothing, comes from its data and not its code: from hash
/// collisions, say, or the date. Runs made within a minute of each other need not show that such a count varies.
fn is_drift(it: &Candidate, all_calls: u64) -> bool {
    let change = it.sides[OLD].calls.abs_diff(it.sides[NEW].calls);
    change <= it.caller_calls[OLD] / DRIFT_CALLER_CALLS && it.effect_calls.abs() <= all_calls as f64 * DRIFT_SHARE
}

/// Without labels, queries are known only by the names of their methods.
fn judge(changes: &Changes, guesses_queries: bool, check: &mut Check) {
    let candidates = causes::candidates(changes, |_| true);
    let entries = changes.entries();
    let moved = |it: &&Candidate| !it.follows && (rose(it) || fell(it));
    let (drifts, causes): (Vec<&Candidate>, Vec<&Candidate>) =
        candidates.iter().filter(moved).partition(|it| is_drift(it, check.old_calls));
    // By caller: the effects of its rises and of its falls.
    let mut balances = HashMap::<_, (f64, f64)>::default();
    for it in &causes {
        let (rises, falls) = balances.entry(it.pair.0).or_default();
        *(if rose(it) { rises } else { falls }) += it.effect_calls.abs();
    }
    let is_exchange = |it: &Candidate| {
        let (caller, callee) = it.pair;
        let (rises, falls) = balances[&it.pair.0];
        let [old_entries, new_entries] = entries[callee];
        let has_moved = caller != Some(callee) && old_entries == new_entries;
        let is_replacement = it.sides[OLD].calls == 0 || (caller != Some(callee) && new_entries <= old_entries);
        // Calls without a caller have nothing to do with each other, unless one is the other renamed.
        let is_paid_for =
            if caller.is_some() { rises <= falls * 1.001 } else { (rises - falls).abs() <= falls * 0.001 };
        has_moved || (is_replacement && is_paid_for) || it.effect_calls * DWARFING_FACTOR < falls
    };
    let mut regressions: Vec<_> = causes.iter().copied().filter(|it| rose(it) && !is_exchange(it)).collect();
    if regressions.is_empty() {
        let allowance = if drifts.is_empty() { 0.0 } else { check.old_calls as f64 * DRIFT_SHARE };
        let has_more_calls = check.new_calls as f64 > check.old_calls as f64 + allowance;
        let first_rise = || candidates.iter().find(|it| rose(it)).filter(|_| has_more_calls);
        regressions
            .extend(guesses_queries.then(|| rise_of_queries(changes, &candidates)).flatten().or_else(first_rise));
    }
    let told = |list: &[&Candidate], keeps: fn(&Candidate) -> bool| {
        let others =
            list.iter().filter(|it| keeps(it) && regressions.iter().all(|regression| regression.pair != it.pair));
        others.map(|it| it.cause(changes, false)).collect()
    };
    check.exchanges = told(&causes, rose);
    check.improvements = told(&causes, fell);
    check.drifts = told(&drifts, |_| true);
    check.causes = regressions.iter().map(|it| it.cause(changes, false)).collect();
    check.verdict = match () {
        () if !regressions.is_empty() => Verdict::Regression,
        () if causes.is_empty() && !drifts.is_empty() => Verdict::Same,
        () => Verdict::Improved,
    };
}

/// No saving pays for more queries, whose cost counts do not show.
fn rise_of_queries<'a>(changes: &Changes, candidates: &'a [Candidate]) -> Option<&'a Candidate> {
    let is_query: Vec<_> =
        changes.names.iter().map(|name| split_key(name)).map(|(class, name)| is_query(class, name)).collect();
    // A driver has methods of such names too, so only those count that no other query can have called.
    let graph = changes.graph(|[old, new]| old.calls.max(new.calls));
    let roots = changes.pairs.keys().filter(|(caller, _)| caller.is_none()).map(|(_, callee)| *callee);
    let is_outside = graph.reach(roots, |method| is_query[method]);
    let outermost = || {
        changes.pairs.iter().filter(|((caller, callee), _)| is_query[*callee] && caller.is_none_or(|it| is_outside[it]))
    };
    let [old, new] = [OLD, NEW].map(|side| outermost().map(|(_, sides)| u128::from(sides[side].calls)).sum::<u128>());
    let queries_under = (new > old).then(|| graph.per_call(|method| is_query[method].then_some(1.0), 0.0))?;
    candidates.iter().find(|it| rose(it) && queries_under[it.pair.1] > 0.0)
}

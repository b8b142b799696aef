//! Finds the few changes from which the others follow.
//!
//! When a caller starts to run fifty queries in place of one, thousands of counts change, but only in that caller did the
//! calls *for each of its own calls* change. That is the first test of a cause. It is not enough: the new queries are
//! simpler than the old, so averages change all over the database's code too. Hence the second: a change under a larger
//! one follows from it if its caller is now used in another mix of ways, or if it is small beside it.

use callreel_analysis::units::count;
use serde::Serialize;
use ts_rs::TS;

use crate::changes::{Changes, NEW, OLD, Pair, Side, qualified};
use crate::graph::Graph;
use crate::names::{listed, rate};
use crate::short_name;
use crate::totals::{self, Total};

/// A change under one this many times as large follows from it.
pub(crate) const DWARFING_FACTOR: f64 = 20.0;
/// Only this many of the largest causes are searched for what follows from them.
const MOST_SEARCHED: usize = 64;

/// A caller that calls a method more or less often than it did, for each of its own calls. Overloads count as one.
#[derive(Clone, Debug, PartialEq, Serialize, TS)]
pub struct Cause {
    /// `None` at the bottom of a thread's stack, for a static initialiser, and for a total with several callers.
    pub caller: Option<String>,
    pub callee: String,
    pub old_calls: u64,
    pub new_calls: u64,
    /// The calls are all those of the callee, since `--mode auto` counted it or a caller.
    pub is_total: bool,
    /// For a total: the callers that traced calls or samples show, likeliest first.
    pub seen_callers: Vec<String>,
    /// How often the caller itself was called.
    pub old_caller_calls: Option<u64>,
    pub new_caller_calls: Option<u64>,
    /// About how many calls, with all those under them, the change added. Negative if it saved some.
    pub effect_calls: i64,
    /// A side has only counts, so that figure takes each call for an average one of its method.
    pub is_estimate: bool,
    /// The same in time, if both sides have times.
    pub effect_ns: Option<i64>,
    /// One sentence on the calls.
    pub message: String,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Candidate {
    pub pair: Pair,
    pub sides: [Side; 2],
    pub caller_calls: [u64; 2],
    pub effect_calls: f64,
    effect_ns: f64,
    /// The sum of all changes that go the same way as this one.
    most_calls: u64,
    /// Its part of all calls and of all time, summed.
    size: f64,
    /// The caller is used in another mix of ways.
    is_mixed: bool,
    /// The sides are the callee's totals, and the caller is the one whose change comes nearest to theirs.
    pub is_total: bool,
    pub follows: bool,
}

impl Candidate {
    /// An effect takes the other calls to cost what they did. If they got cheaper, as when many small queries replace a
    /// join, that would claim more than the pair's figure really changed.
    /// If the figure went the other way, as when few slow calls replace many quick ones, only that change is true.
    fn within_actual(&self, effect: f64, figure: fn(&Side) -> f64, is_measured: bool) -> i64 {
        let [old, new] = self.sides.each_ref().map(figure);
        let actual = new - old;
        let per_call = new / self.caller_calls[NEW] as f64 - old / self.caller_calls[OLD] as f64;
        let effect = match () {
            () if is_measured && per_call * effect < 0.0 => per_call * self.caller_calls[NEW] as f64,
            () if actual * effect > 0.0 && actual.abs() < effect.abs() => actual,
            () => effect,
        };
        effect.round() as i64
    }

    pub fn cause(&self, changes: &Changes, has_times: bool) -> Cause {
        let (caller, callee) = self.pair;
        let [old, new] = self.sides.map(|side| side.calls);
        let seen = if self.is_total { totals::callers(changes, callee) } else { Vec::new() };
        let seen_callers: Vec<_> = seen.iter().map(|caller| qualified(&changes.names[*caller])).collect();
        let caller = caller.filter(|_| seen.len() < 2);
        let caller = caller.map(|caller| qualified(&changes.names[caller]));
        let callee = qualified(&changes.names[callee]);
        let [old_rate, new_rate] =
            [OLD, NEW].map(|side| rate(self.sides[side].calls as f64 / self.caller_calls[side] as f64));
        let (from, to, totals) =
            (caller.as_deref().map(short_name), short_name(&callee), format!("{} to {}", count(old), count(new)));
        let totals_say_all = self.caller_calls == [1, 1]
            || (self.caller_calls[OLD] == self.caller_calls[NEW] && old.max(new) < self.caller_calls[OLD]);
        let message = match from {
            _ if self.is_total => format!("Calls of {to} went from {totals}.{}", seen_from(&seen_callers)),
            None => format!("Calls of {to} with no traced caller went from {totals}."),
            Some(from) if totals_say_all || old_rate == new_rate => {
                format!("Calls from {from} to {to} went from {totals}.")
            }
            Some(from) if old == 0 => format!("{from} now calls {to}: {new_rate} per call, {} in all.", count(new)),
            Some(from) if new == 0 => {
                format!("{from} no longer calls {to}: it was {old_rate} per call, {} in all.", count(old))
            }
            Some(from) => {
                format!("Calls from {from} to {to} went from {old_rate} to {new_rate} per call, {totals} in all.")
            }
        };
        let [old_caller_calls, new_caller_calls] = self.caller_calls.map(|calls| caller.is_some().then_some(calls));
        let effect_calls =
            self.within_actual(self.effect_calls, |side| side.all_calls, !changes.is_estimated && !self.is_total);
        // Averages overstate cheap calls of a method that also has dear ones, and no change adds more than all did.
        let is_bounded = changes.is_estimated && old != new && (new > old) == (effect_calls > 0);
        let most = if is_bounded { self.most_calls.try_into().unwrap_or(i64::MAX) } else { i64::MAX };
        Cause {
            caller,
            callee,
            old_calls: old,
            new_calls: new,
            is_total: self.is_total,
            seen_callers,
            old_caller_calls,
            new_caller_calls,
            effect_calls: effect_calls.clamp(-most, most),
            is_estimate: changes.is_estimated,
            effect_ns: has_times.then(|| self.within_actual(self.effect_ns, |side| side.ns, true)),
            message,
        }
    }
}

fn seen_from(callers: &[String]) -> String {
    const MOST_NAMED: usize = 3;
    let mut names: Vec<_> = callers.iter().take(MOST_NAMED).map(|caller| short_name(caller).to_owned()).collect();
    names.extend((callers.len() > MOST_NAMED).then(|| format!("{} more", callers.len() - MOST_NAMED)));
    match callers.len() {
        0 => String::new(),
        1 => format!(" Its only known caller is {}.", names[0]),
        _ => format!(" Its known callers are {}.", listed(&names)),
    }
}

/// Every pair whose calls for each call of the caller changed, largest effect first.
pub(crate) fn candidates(changes: &Changes, is_sure: impl Fn(&Candidate) -> bool) -> Vec<Candidate> {
    let entries = changes.entries();
    // Only samples show some pairs.
    let least_calls = u64::from(!changes.by_total.is_empty());
    let graph = changes.graph(|[old, new]| old.calls.max(new.calls).max(least_calls));
    let totals = totals::all(changes, &graph, &entries);
    let exact_pairs = || changes.pairs.iter().filter(|((_, callee), _)| !changes.by_total.contains(callee));
    let is_mixed = mixed_methods(changes, &graph, &entries, &totals);
    let whole = |figure: fn(&Side) -> f64, only_roots: bool| {
        let pairs = || changes.pairs.iter().filter(|((caller, _), _)| !only_roots || caller.is_none());
        [OLD, NEW]
            .map(|side| pairs().map(|(_, sides)| figure(&sides[side])).sum::<f64>())
            .into_iter()
            .fold(1.0, f64::max)
    };
    let whole_calls = whole(|side| side.calls as f64, false);
    let whole_ns = whole(|side| side.ns, true);
    let [all_falls, all_rises] = [(OLD, NEW), (NEW, OLD)].map(|(more, less)| {
        let sides = exact_pairs().map(|(_, sides)| sides).chain(totals.iter().map(|total| &total.sides));
        sides.map(|sides| sides[more].calls.saturating_sub(sides[less].calls)).fold(0, u64::saturating_add)
    });
    let unexplained = totals.iter().filter_map(|total| Some(((total.unexplained_by?, total.method), total.sides)));
    let compared = exact_pairs().map(|(&pair, &sides)| (pair, sides)).chain(unexplained);
    let candidates = compared.filter_map(|(pair, sides)| {
        let is_total = changes.by_total.contains(&pair.1);
        let caller_calls = pair.0.map_or([1, 1], |caller| entries[caller]);
        let is_mixed = if is_total { is_mixed[pair.1] } else { pair.0.is_some_and(|caller| is_mixed[caller]) };
        let extra = extra_calls(sides.map(|side| side.calls), caller_calls, is_mixed)?;
        let Side { calls, all_calls, ns } = sides[if extra > 0.0 { NEW } else { OLD }];
        let [effect_calls, effect_ns] = [all_calls, ns].map(|figure| extra * figure / calls as f64);
        let size = effect_calls.abs() / whole_calls + effect_ns.abs() / whole_ns;
        let most_calls = if extra > 0.0 { all_rises } else { all_falls };
        Some(Candidate {
            pair,
            sides,
            caller_calls,
            effect_calls,
            effect_ns,
            most_calls,
            size,
            is_mixed,
            is_total,
            follows: false,
        })
    });
    let mut candidates: Vec<_> = candidates.filter(is_sure).collect();
    let names = |it: &Candidate| (it.pair.0.map(|caller| &changes.names[caller]), &changes.names[it.pair.1]);
    candidates.sort_by(|a, b| b.size.total_cmp(&a.size).then_with(|| names(a).cmp(&names(b))));
    mark_followers(&graph, &mut candidates);
    candidates
}

/// The calls that the caller's own count does not explain.
fn extra_calls([old, new]: [u64; 2], [old_entries, new_entries]: [u64; 2], is_mixed: bool) -> Option<f64> {
    let is_in_proportion = u128::from(new) * u128::from(old_entries) == u128::from(old) * u128::from(new_entries);
    if old_entries == 0 || new_entries == 0 || is_in_proportion {
        return None;
    }
    let old_rate = old as f64 / old_entries as f64;
    let new_rate = new as f64 / new_entries as f64;
    let extra = (new_rate - old_rate) * if new_rate > old_rate { new_entries } else { old_entries } as f64;
    let change = new as f64 - old as f64;
    if extra * change > 0.0 {
        return Some(if is_mixed && change.abs() < extra.abs() { change } else { extra });
    }
    // The count went against the rate. That is news if the caller's count merely scaled, and not for a cache's misses.
    let lower = old_rate.min(new_rate);
    let higher = old_rate.max(new_rate);
    (!is_mixed && lower >= 1.0 && higher >= 1.1 * lower).then_some(extra)
}

/// The methods whose callers' shares of their calls changed, and all that those call.
fn mixed_methods(changes: &Changes, graph: &Graph, entries: &[[u64; 2]], totals: &[Total]) -> Vec<bool> {
    const TOLERANCE: f64 = 0.02;
    let mut shift = vec![0.0; entries.len()];
    for (&(_, callee), sides) in changes.pairs.iter().filter(|((caller, callee), _)| *caller != Some(*callee)) {
        let [old, new] = [OLD, NEW].map(|side| sides[side].calls as f64 / entries[callee][side].max(1) as f64);
        shift[callee] += (new - old).abs();
    }
    for total in totals {
        shift[total.method] = total.most_shift;
    }
    let has_shifted = |method: &usize| {
        let [old, new] = entries[*method];
        shift[*method] > TOLERANCE * old.abs_diff(new) as f64 / old.max(new).max(1) as f64
    };
    graph.reach((0..entries.len()).filter(has_shifted), |_| false)
}

/// A method that was neither traced nor sampled has no known caller, so any change of a likely size may account for it.
fn may_follow_unseen(it: &Candidate, candidates: &[Candidate]) -> bool {
    const MOST_CALLS_FOR_EACH: f64 = 1000.0;
    let is_unseen = |it: &Candidate| it.is_total && it.pair.0.is_none() && it.sides.iter().all(|side| side.ns == 0.0);
    let change = |it: &Candidate| it.sides[NEW].calls as f64 - it.sides[OLD].calls as f64;
    let accounts_for_it = |other: &Candidate| (0.0..=MOST_CALLS_FOR_EACH).contains(&(change(it) / change(other)));
    is_unseen(it) && candidates.iter().any(|other| !is_unseen(other) && accounts_for_it(other))
}

fn mark_followers(graph: &Graph, candidates: &mut [Candidate]) {
    let is_under = |it: &Candidate, reach: &[bool]| match it.is_total {
        true => reach[it.pair.1],
        false => it.pair.0.is_some_and(|caller| reach[caller]),
    };
    let mut causes: Vec<(usize, Vec<bool>)> = Vec::new();
    for index in 0..candidates.len() {
        let it = candidates[index];
        // Recursion leads back to a cause's own caller, whose other changes are still its own.
        let mut above = causes
            .iter()
            .filter(|(cause, reach)| is_under(&it, reach) && (it.is_total || candidates[*cause].pair.0 != it.pair.0));
        let follows = above.any(|(cause, _)| it.is_mixed || it.size * DWARFING_FACTOR < candidates[*cause].size);
        // A total may have callers that nothing shows, so it may lie under any cause.
        let is_dwarfed = causes.first().is_some_and(|(cause, _)| it.size * DWARFING_FACTOR < candidates[*cause].size);
        let follows = follows || (it.is_total && is_dwarfed) || may_follow_unseen(&it, candidates);
        candidates[index].follows = follows;
        if !follows && causes.len() < MOST_SEARCHED {
            causes.push((index, graph.reach([it.pair.1].into_iter(), |_| false)));
        }
    }
    // Several causes can add up, further down, to a change that is larger than each of them.
    for (index, own_reach) in &causes {
        let it = candidates[*index];
        let above =
            causes.iter().filter(|(cause, reach)| is_under(&it, reach) && !is_under(&candidates[*cause], own_reach));
        let sum: f64 = above.map(|(cause, _)| candidates[*cause].size).sum();
        candidates[*index].follows = it.is_mixed && sum >= 0.9 * it.size;
    }
}

//! Repair, filters and sums done the slow and obvious way, on a list of calls.

use std::collections::BTreeMap;

use callreel_analysis::{Figures, Filters};
use callreel_model::{Action, Clocks, Times};
use callreel_testkit::AndroidEvent;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PlainCall {
    pub thread: u32,
    /// The methods from the bottom of the stack up to this call's.
    pub path: Vec<u32>,
    pub entered: Times,
    pub left: Times,
    pub unwind: bool,
    pub partial: bool,
}

pub fn times(event: &AndroidEvent, clocks: Clocks) -> Times {
    let ns = |is_recorded: bool, us: u64| if is_recorded { us * 1000 } else { 0 };
    Times { wall_ns: ns(clocks.has_wall(), event.wall_us), cpu_ns: ns(clocks.has_cpu(), event.cpu_us) }
}

/// By thread, then in the order of their exits.
pub fn repair(events: &[AndroidEvent], clocks: Clocks) -> Vec<PlainCall> {
    let mut threads = BTreeMap::<u32, Vec<&AndroidEvent>>::new();
    events.iter().for_each(|event| threads.entry(event.thread).or_default().push(event));
    let repaired = threads.into_iter().flat_map(|(thread, events)| {
        let mut calls = Vec::<PlainCall>::new();
        let mut stack = Vec::<(u32, Times)>::new();
        let close = |stack: &mut Vec<(u32, Times)>, left, unwind, partial| {
            let path = stack.iter().map(|(method, _)| *method).collect();
            PlainCall { thread, path, entered: stack.pop().unwrap().1, left, unwind, partial }
        };
        for event in &events {
            let at = times(event, clocks);
            let unwind = event.action == Action::Unwind;
            if event.action == Action::Enter {
                stack.push((event.method, at));
            } else if stack.is_empty() {
                calls.iter_mut().for_each(|call| call.path.insert(0, event.method));
                calls.push(close(&mut vec![(event.method, times(events[0], clocks))], at, unwind, true));
            } else if let Some(depth) = stack.iter().rposition(|(method, _)| *method == event.method) {
                calls.extend((depth + 1..stack.len()).map(|_| close(&mut stack, at, false, true)));
                calls.push(close(&mut stack, at, unwind, false));
            }
        }
        calls.extend((0..stack.len()).map(|_| close(&mut stack, times(events[events.len() - 1], clocks), false, true)));
        calls
    });
    repaired.collect()
}

/// Time ranges are for one clock only.
pub fn filter(calls: &[PlainCall], filters: &Filters, clocks: Clocks) -> Vec<PlainCall> {
    let matches = |patterns: &[callreel_model::Pattern], method: u32| {
        patterns.iter().any(|pattern| pattern.matches_name(&format!("app.C{}", method % 3), &format!("m{method}")))
    };
    let filtered = calls.iter().filter_map(|call| {
        let root = call.path.iter().position(|method| filters.focus.is_empty() || matches(&filters.focus, *method))?;
        let path = call.path[root..].iter().copied().filter(|method| !matches(&filters.hide, *method)).collect();
        let mut call = Some(PlainCall { path, ..call.clone() })
            .filter(|_| !matches(&filters.hide, call.path[call.path.len() - 1]))?;
        let moment =
            |ns| if clocks.has_wall() { Times { wall_ns: ns, cpu_ns: 0 } } else { Times { wall_ns: 0, cpu_ns: ns } };
        let entered = call.entered.main_ns(clocks);
        let left = call.left.main_ns(clocks);
        if let Some(from) = filters.from_ns.filter(|from| entered < *from) {
            call.entered = Some(moment(from)).filter(|_| left > from)?;
            call.partial = true;
        }
        if let Some(until) = filters.until_ns.filter(|until| left > *until) {
            call.left = Some(moment(until)).filter(|_| entered < until)?;
            call.partial = true;
            call.unwind = false;
        }
        Some(call)
    });
    filtered.collect()
}

/// Sums the calls by a key of their path. A call inside another of the same key adds no inclusive time.
pub fn sum_by<K: Ord>(calls: &[PlainCall], key: impl Fn(&[u32]) -> K) -> BTreeMap<K, Figures> {
    let mut sums = BTreeMap::<K, Figures>::new();
    for PlainCall { path, entered, left, .. } in calls {
        let took = left.since(*entered);
        let is_nested = (1..path.len()).any(|depth| key(&path[..depth]) == key(path));
        let inclusive = if is_nested { Times::default() } else { took };
        sums.entry(key(path)).or_default().absorb(&Figures { calls: 1, inclusive, exclusive: took });
        if path.len() > 1 {
            let caller = sums.entry(key(&path[..path.len() - 1])).or_default();
            caller.exclusive = caller.exclusive.since(took);
        }
    }
    sums
}

//! Finds the callers on the timeline that may not be the real ones, because a counted method stood in between.

use callreel_model::MethodIndex;
use foldhash::HashSet;

use crate::{FrameKind, Pair, SampledStacks, Selection};

/// Those of `pairs` whose caller is known to lead through counted methods to the callee, while that was traced.
pub(crate) fn indirect_pairs(selection: &Selection, pairs: &HashSet<Pair>, stacks: &SampledStacks) -> HashSet<Pair> {
    let mut known = pairs.clone();
    for stack in stacks.stacks() {
        let methods = stack.frames().iter().filter(|frame| frame.kind != FrameKind::Untraced).map(|it| it.method);
        known.extend([None].into_iter().chain(methods.clone().map(Some)).zip(methods));
    }
    let mut callers = vec![Vec::new(); selection.methods().len()];
    for (caller, callee) in known {
        callers[callee.get()].push(caller);
    }
    let periods = periods(selection);
    let mut indirect = HashSet::default();
    let mut visited_for = vec![None; callers.len()];
    for callee in pairs.iter().map(|(_, callee)| *callee).collect::<HashSet<_>>() {
        let was_counted =
            |method: &MethodIndex| periods[method.get()].counted_from_ns < periods[callee.get()].traced_until_ns;
        let mut pending: Vec<_> = callers[callee.get()].iter().flatten().copied().filter(was_counted).collect();
        while let Some(counted) = pending.pop() {
            if visited_for[counted.get()].replace(callee) != Some(callee) {
                let above = &callers[counted.get()];
                indirect.extend(above.iter().map(|caller| (*caller, callee)).filter(|pair| pairs.contains(pair)));
                pending.extend(above.iter().flatten().copied().filter(was_counted));
            }
        }
    }
    indirect
}

/// Both are `u64::MAX` for a method that was never counted.
#[derive(Clone, Copy)]
struct Periods {
    counted_from_ns: u64,
    traced_until_ns: u64,
}

fn periods(selection: &Selection) -> Vec<Periods> {
    let trace = selection.trace();
    let always_traced = Periods { counted_from_ns: u64::MAX, traced_until_ns: u64::MAX };
    let mut all = vec![always_traced; selection.methods().len()];
    for counting in &trace.notes().countings {
        if let Some(method) = trace.method_index(counting.method).filter(|method| !selection.is_hidden(*method)) {
            let periods = &mut all[selection.translate(method).get()];
            periods.counted_from_ns = periods.counted_from_ns.min(counting.at_ns);
            periods.traced_until_ns = if counting.is_counted { counting.at_ns } else { u64::MAX };
        }
    }
    all
}

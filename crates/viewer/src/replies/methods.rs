//! The method table, and one method's callers, callees and spread of times.

use std::cmp::Reverse;

use callreel_analysis::{CallGraph, Caveat, MethodTable, Profile};
use callreel_model::{Method, Times};
use foldhash::HashSet;
use serde_json::{Value, json};

use super::figures::{Errors, columns};
use super::marks::Marks;
use super::{Clock, id, name_parts, notes};

/// The methods that were called, the heaviest first, and then those that only sampled stacks have.
pub fn names(profile: &Profile, names: &MethodTable, marks: &Marks) -> Value {
    let mut rows = profile.rows();
    rows.sort_by_key(|row| Reverse((row.wall.inclusive_ns, row.cpu.inclusive_ns, row.calls)));
    let called: Vec<_> = rows.iter().map(|row| (id(names, row.method), row.interpolated, "traced")).collect();
    let known: HashSet<_> = called.iter().map(|(method, ..)| *method).collect();
    let sampled = (0..names.all().len() as u32).filter(|method| marks.of(*method).is_in_stacks);
    let others = sampled.filter(|method| !known.contains(method)).map(|method| (method, false, "untraced"));
    let rows = called.into_iter().chain(others).map(|(method, is_interpolated, kind)| {
        let kind = if marks.of(method).is_counted { "counted" } else { kind };
        json!([method, name_parts(&names.all()[method as usize]), is_interpolated, kind])
    });
    rows.collect()
}

pub fn table(profile: &Profile, names: &MethodTable, caveats: &[Caveat]) -> Value {
    let rows = profile.rows().into_iter().map(|row| {
        let figures = columns(row.figures(), row.is_lower_bound, Errors::of(&row));
        json!([id(names, row.method), figures, row.unwinds, row.partial, row.waits.total_ns(), row.traced_calls])
    });
    json!({"rows": rows.collect::<Value>(), "notes": notes(caveats)})
}

/// Of one method, or of all.
pub fn edges(graph: &CallGraph, names: &MethodTable, of: Option<&Method>) -> Value {
    let edges =
        graph.edges().into_iter().filter(|edge| of.is_none_or(|of| edge.callee == of || edge.caller == Some(of)));
    let rows = edges.map(|edge| {
        let (caller, callee) = (edge.caller.map(|caller| id(names, caller)), id(names, edge.callee));
        let errors = Errors::new(edge.sampled.error(), Times::default());
        let figures = columns(edge.figures, edge.is_lower_bound && edge.figures.calls > 0, errors);
        json!([caller, callee, figures, edge.is_callee_untraced, edge.is_indirect])
    });
    rows.collect()
}

/// Of one method, or of all.
pub fn spreads(profile: &Profile, names: &MethodTable, clock: Clock, of: Option<&Method>) -> Value {
    let rows = profile.rows().into_iter().filter(|row| of.is_none_or(|of| row.method == of)).filter_map(|row| {
        let spread = if clock == Clock::Wall { row.wall_spread() } else { row.cpu_spread() }?;
        Some(json!([id(names, row.method), spread.min_ns, spread.median_ns, spread.p99_ns, spread.max_ns]))
    });
    rows.collect()
}

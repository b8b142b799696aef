//! The method table, and one method's callers, callees and spread of times.

use std::cmp::Reverse;

use callreel_analysis::{CallGraph, Caveat, MethodTable, Profile};
use callreel_model::Method;
use serde_json::{Value, json};

use super::{Clock, columns, id, name_parts, notes};

/// The methods that were called, the heaviest first.
pub fn names(profile: &Profile, names: &MethodTable) -> Value {
    let mut rows = profile.rows();
    rows.sort_by_key(|row| Reverse((row.wall.inclusive_ns, row.cpu.inclusive_ns, row.calls)));
    rows.iter()
        .map(|row| json!([id(names, row.method), name_parts(row.method), row.interpolated, row.is_lower_bound]))
        .collect()
}

pub fn table(profile: &Profile, names: &MethodTable, caveats: &[Caveat]) -> Value {
    let rows = profile.rows().into_iter().map(|row| {
        json!([id(names, row.method), columns(row.figures()), row.unwinds, row.partial, row.waits.total_ns()])
    });
    json!({"rows": rows.collect::<Value>(), "notes": notes(caveats)})
}

/// Of one method, or of all.
pub fn edges(graph: &CallGraph, names: &MethodTable, of: Option<&Method>) -> Value {
    let edges =
        graph.edges().into_iter().filter(|edge| of.is_none_or(|of| edge.callee == of || edge.caller == Some(of)));
    edges
        .map(|edge| json!([edge.caller.map(|caller| id(names, caller)), id(names, edge.callee), columns(edge.figures)]))
        .collect()
}

/// Of one method, or of all.
pub fn spreads(profile: &Profile, names: &MethodTable, clock: Clock, of: Option<&Method>) -> Value {
    let rows = profile.rows().into_iter().filter(|row| of.is_none_or(|of| row.method == of)).filter_map(|row| {
        let spread = if clock == Clock::Wall { row.wall_spread() } else { row.cpu_spread() }?;
        Some(json!([id(names, row.method), spread.min_ns, spread.median_ns, spread.p99_ns, spread.max_ns]))
    });
    rows.collect()
}

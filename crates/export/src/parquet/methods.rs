//! The table of each method's totals in each trace, as `report` has them.

use std::sync::Arc;

use callreel_analysis::{MethodFigures, MethodTimes, Profile, Selection};
use callreel_source::Progress;
use foldhash::HashMap;

use super::Column;
use crate::error::Result;

pub(super) struct Row {
    /// In the selection's table.
    method: usize,
    /// `None` in a sampled trace.
    calls: Option<u64>,
    traced_calls: Option<u64>,
    unwinds: u64,
    partial: u64,
    wall: MethodTimes,
    cpu: MethodTimes,
    is_counted: bool,
    is_lower_bound: bool,
}

pub(super) const COLUMNS: [(&str, Column<Row>); 22] = [
    ("trace", Column::Text(|source, _| &source.name)),
    ("trace_start_unix_ns", Column::NumberOrNull(|source, _| source.started_unix_ns())),
    ("sampled", Column::Flag(|source, _| source.selection.trace().facts().is_sampled())),
    ("complete", Column::Flag(|source, _| source.selection.trace().facts().is_complete())),
    ("class", Column::Text(|source, row| &source.methods[row.method][0])),
    ("name", Column::Text(|source, row| &source.methods[row.method][1])),
    ("signature", Column::Text(|source, row| &source.methods[row.method][2])),
    ("calls", Column::NumberOrNull(|_, row| row.calls)),
    ("traced_calls", Column::NumberOrNull(|_, row| row.traced_calls)),
    ("unwinds", Column::Number(|_, row| row.unwinds)),
    ("partial_calls", Column::Number(|_, row| row.partial)),
    ("wall_inclusive_ns", Column::NumberOrNull(|source, row| source.wall(row.wall.inclusive_ns))),
    ("wall_exclusive_ns", Column::NumberOrNull(|source, row| source.wall(row.wall.exclusive_ns))),
    ("wall_error_ns", Column::NumberOrNull(|source, row| source.wall(row.wall.error_ns))),
    ("wall_exclusive_error_ns", Column::NumberOrNull(|source, row| source.wall(row.wall.exclusive_error_ns))),
    ("cpu_inclusive_ns", Column::NumberOrNull(|source, row| source.cpu(row.cpu.inclusive_ns))),
    ("cpu_exclusive_ns", Column::NumberOrNull(|source, row| source.cpu(row.cpu.exclusive_ns))),
    ("cpu_error_ns", Column::NumberOrNull(|source, row| source.cpu(row.cpu.error_ns))),
    ("cpu_exclusive_error_ns", Column::NumberOrNull(|source, row| source.cpu(row.cpu.exclusive_error_ns))),
    ("interpolated", Column::Flag(|source, row| source.interpolated[row.method])),
    ("counted", Column::Flag(|_, row| row.is_counted)),
    ("lower_bound", Column::Flag(|_, row| row.is_lower_bound)),
];

pub(super) fn rows(selection: &Selection, progress: &dyn Progress) -> Result<Vec<Row>> {
    let mut profile = Profile::default();
    profile.add(selection, progress)?;
    let indices: HashMap<_, _> = selection.methods().iter().map(Arc::as_ref).zip(0..).collect();
    let has_counts = !selection.trace().facts().is_sampled();
    let row = |row: MethodFigures| {
        let MethodFigures { unwinds, partial, wall, cpu, is_counted, is_lower_bound, .. } = row;
        let traced_calls = if selection.only_counts() { 0 } else { row.traced_calls };
        let [calls, traced_calls] = [row.calls, traced_calls].map(|calls| has_counts.then_some(calls));
        Row {
            method: indices[row.method],
            calls,
            traced_calls,
            unwinds,
            partial,
            wall,
            cpu,
            is_counted,
            is_lower_bound,
        }
    };
    Ok(profile.rows().into_iter().map(row).collect())
}

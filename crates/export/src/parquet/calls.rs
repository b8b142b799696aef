//! The table of the calls on the timeline.

use callreel_analysis::CallRow;
use callreel_model::Times;

use super::{Column, Source};

fn main_ns(source: &Source, at: Times) -> u64 {
    at.main_ns(source.selection.trace().facts().clocks)
}

pub(super) const COLUMNS: [(&str, Column<CallRow>); 23] = [
    ("trace", Column::Text(|source, _| &source.name)),
    ("trace_start_unix_ns", Column::NumberOrNull(|source, _| source.started_unix_ns())),
    ("sampled", Column::Flag(|source, _| source.selection.trace().facts().is_sampled())),
    ("complete", Column::Flag(|source, _| source.selection.trace().facts().is_complete())),
    ("thread_id", Column::Number(|source, row| source.selection.thread(row.thread).id.0.into())),
    ("thread", Column::Text(|source, row| &source.threads[row.thread.get()])),
    ("call_id", Column::Number(|_, row| row.id.0)),
    ("parent_id", Column::NumberOrNull(|_, row| row.parent_id.map(|id| id.0))),
    ("depth", Column::Number(|_, row| row.depth.into())),
    ("class", Column::Text(|source, row| &source.methods[row.method.get()][0])),
    ("name", Column::Text(|source, row| &source.methods[row.method.get()][1])),
    ("signature", Column::Text(|source, row| &source.methods[row.method.get()][2])),
    ("start_ns", Column::Number(|source, row| main_ns(source, row.entered))),
    ("end_ns", Column::Number(|source, row| main_ns(source, row.entered.plus(row.inclusive)))),
    ("wall_ns", Column::NumberOrNull(|source, row| source.wall(row.inclusive.wall_ns))),
    ("self_wall_ns", Column::NumberOrNull(|source, row| source.wall(row.exclusive.wall_ns))),
    ("cpu_ns", Column::NumberOrNull(|source, row| source.cpu(row.inclusive.cpu_ns))),
    ("self_cpu_ns", Column::NumberOrNull(|source, row| source.cpu(row.exclusive.cpu_ns))),
    ("unwind", Column::Flag(|_, row| row.unwind)),
    ("partial", Column::Flag(|_, row| row.partial)),
    ("reentrant", Column::Flag(|_, row| row.reentrant)),
    ("interpolated", Column::Flag(|source, row| source.interpolated[row.method.get()])),
    ("counted", Column::Flag(|source, row| source.selection.counter(row.method).is_counted)),
];

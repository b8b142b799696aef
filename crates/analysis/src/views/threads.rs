//! The view with one row for each thread.

use std::io::{self, Write};

use callreel_source::{Progress, SourceError};
use serde::Serialize;

use super::cells::{calls_text, error_text, unless_zero, waits_text};
use super::layout::wait_columns;
use super::row::ByClock;
use super::{Layout, View};
use crate::table::Table;
use crate::units::{duration, percent};
use crate::{Figures, Selection, ThreadFigures, WaitTotals};

#[derive(Serialize)]
pub struct ThreadRow<'a> {
    pub file: &'a str,
    pub id: u32,
    pub name: &'a str,
    pub calls: Option<u64>,
    pub unwinds: u64,
    pub partial: u64,
    pub max_depth: u32,
    #[serde(flatten)]
    pub times: ByClock<ThreadTimes>,
    pub waits: WaitTotals,
    pub lower_bound: bool,
    /// In its calls, and not part of their time.
    pub idle_ns: u64,
}

#[derive(Clone, Copy, Serialize)]
pub struct ThreadTimes {
    pub inclusive_ns: u64,
    pub first_ns: u64,
    pub last_ns: u64,
    pub error_ns: u64,
}

/// Threads of different files are never merged.
#[derive(Default)]
pub struct Threads {
    files: Vec<(String, Vec<ThreadFigures>)>,
}

fn figures(row: &ThreadFigures) -> Figures {
    Figures { calls: row.activity.calls, inclusive: row.activity.traced, exclusive: row.activity.traced }
}

impl Threads {
    fn sorted(&self, layout: &Layout) -> Vec<(&str, &ThreadFigures)> {
        let mut rows: Vec<_> =
            self.files.iter().flat_map(|(file, rows)| rows.iter().map(|row| (file.as_str(), row))).collect();
        rows.sort_by_key(|(_, row)| (layout.rank(&figures(row)), &row.name));
        rows
    }
}

impl View for Threads {
    const NAME: &'static str = "threads";
    const NEEDS_TIMELINE: bool = true;
    type Row<'a> = ThreadRow<'a>;

    fn add(&mut self, selection: &Selection, progress: &dyn Progress) -> Result<(), SourceError> {
        self.files.push((selection.trace().name().to_owned(), selection.thread_rows(progress)?));
        Ok(())
    }

    fn rows(&self, layout: &Layout) -> impl Iterator<Item = ThreadRow<'_>> {
        self.sorted(layout).into_iter().take(layout.top).map(|(file, thread)| ThreadRow {
            file,
            id: thread.id.0,
            name: &thread.name,
            calls: layout.calls(thread.activity.calls),
            unwinds: thread.activity.unwinds,
            partial: thread.activity.partial,
            max_depth: thread.activity.max_depth,
            times: layout.by_clock(|ns| ThreadTimes {
                inclusive_ns: ns(thread.activity.traced),
                first_ns: ns(thread.first),
                last_ns: ns(thread.last),
                error_ns: ns(thread.error),
            }),
            waits: thread.waits,
            lower_bound: thread.is_lower_bound,
            idle_ns: thread.idle_ns,
        })
    }

    fn columns(layout: &Layout) -> Vec<String> {
        let plain = ["file", "id", "name", "calls", "unwinds", "partial", "max_depth"];
        let columns = layout.csv_columns(&plain, &["inclusive_ns", "first_ns", "last_ns"]);
        columns
            .into_iter()
            .chain(wait_columns(layout.csv_columns(&["lower_bound"], &["error_ns"])))
            .chain(["idle_ns".to_owned()])
            .collect()
    }

    fn write_text(&self, out: &mut impl Write, layout: &Layout) -> io::Result<()> {
        let all = self.sorted(layout);
        let whole_ns = all.iter().map(|(_, it)| layout.main_ns(it.activity.traced)).fold(0, u64::saturating_add);
        let rows: Vec<_> = self.rows(layout).collect();
        let name = |row: &ThreadRow| match self.files.len() {
            1 => (String::new(), row.name.to_owned()),
            _ => (String::new(), format!("{} in {}", row.name, row.file)),
        };
        let mut table = Table::new("thread", rows.iter().map(name));
        let main = || rows.iter().filter_map(|row| row.times.main());
        let wall = || rows.iter().filter_map(|row| row.times.wall);
        table.column("in calls", 0, main().map(|times| duration(times.inclusive_ns)));
        table.column("±", 0, main().map(|times| error_text(times.error_ns)));
        table.column("%", 3, main().map(|times| percent(times.inclusive_ns, whole_ns)));
        if layout.has_wall {
            table.column("cpu", 0, rows.iter().filter_map(|row| Some(duration(row.times.cpu?.inclusive_ns))));
        }
        table.column("waited", 1, rows.iter().map(|row| waits_text(&row.waits)));
        table.column("idle", 2, rows.iter().map(|row| error_text(row.idle_ns)));
        table.column("calls", 0, rows.iter().map(|row| calls_text(row.calls, row.lower_bound)));
        if rows.iter().any(|row| row.lower_bound) {
            table.mention("counted calls, since counters do not tell threads apart");
        }
        layout.count_column(&mut table, "partial", 6, rows.iter().map(|row| unless_zero(row.partial)));
        table.column("depth", 7, rows.iter().map(|row| row.max_depth.to_string()));
        table.column("from", 4, wall().map(|times| duration(times.first_ns)));
        table.column("until", 5, wall().map(|times| duration(times.last_ns)));
        table.column("id", 2, rows.iter().map(|row| row.id.to_string()));
        layout.finish(out, table, all.len(), "thread")
    }
}

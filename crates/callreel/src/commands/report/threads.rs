//! The view with one row for each thread.

use std::io::{self, Write};

use callreel_analysis::units::duration;
use callreel_analysis::{Figures, Selection, ThreadRow};
use callreel_model::Times;
use callreel_source::{Progress, SourceError};
use serde_json::{Value, json};

use super::view::{Layout, View, calls_text, error_text, percent, unless_zero, wait_columns, waits_json, waits_text};
use crate::output::table::Table;

/// Threads of different files are never merged.
#[derive(Default)]
pub struct Threads {
    files: Vec<(String, Vec<ThreadRow>)>,
}

fn figures(row: &ThreadRow) -> Figures {
    Figures { calls: row.activity.calls, inclusive: row.activity.traced, exclusive: row.activity.traced }
}

impl Threads {
    fn sorted(&self, layout: &Layout) -> Vec<(&str, &ThreadRow)> {
        let mut rows: Vec<_> =
            self.files.iter().flat_map(|(file, rows)| rows.iter().map(|row| (file.as_str(), row))).collect();
        rows.sort_by_key(|(_, row)| (layout.rank(&figures(row)), &row.name));
        rows
    }
}

impl View for Threads {
    const KEY: &'static str = "threads";
    const NEEDS_TIMELINE: bool = true;

    fn add(&mut self, selection: &Selection, progress: &dyn Progress) -> Result<(), SourceError> {
        self.files.push((selection.trace().name().to_owned(), selection.thread_rows(progress)?));
        Ok(())
    }

    fn rows(&self, layout: &Layout) -> impl Iterator<Item = Value> {
        self.sorted(layout).into_iter().take(layout.top).map(|(file, ThreadRow { id, name, first, last, activity, waits, error, is_lower_bound })| {
            let times = |ns: fn(&Times) -> u64| {
                json!({"inclusive_ns": ns(&activity.traced), "first_ns": ns(first), "last_ns": ns(last), "error_ns": ns(error)})
            };
            json!({
                "file": file, "id": id.0, "name": name, "calls": layout.calls_json(activity.calls),
                "unwinds": activity.unwinds, "partial": activity.partial, "max_depth": activity.max_depth,
                "wall": layout.has_wall.then(|| times(|it| it.wall_ns)),
                "cpu": layout.has_cpu.then(|| times(|it| it.cpu_ns)),
                "waits": waits_json(waits), "lower_bound": is_lower_bound,
            })
        })
    }

    fn columns(layout: &Layout) -> Vec<String> {
        let plain = ["file", "id", "name", "calls", "unwinds", "partial", "max_depth"];
        let columns = layout.csv_columns(&plain, &["inclusive_ns", "first_ns", "last_ns"]);
        columns.into_iter().chain(wait_columns(layout.csv_columns(&["lower_bound"], &["error_ns"]))).collect()
    }

    fn write_text(&self, out: &mut impl Write, layout: &Layout) -> io::Result<()> {
        let all = self.sorted(layout);
        let traced_ns = |row: &ThreadRow| layout.main_ns(row.activity.traced);
        let whole_ns = all.iter().map(|(_, row)| traced_ns(row)).fold(0, u64::saturating_add);
        let name = |(file, row): &(&str, &ThreadRow)| match self.files.len() {
            1 => (String::new(), row.name.clone()),
            _ => (String::new(), format!("{} in {file}", row.name)),
        };
        let mut table = Table::new("thread", all.iter().take(layout.top).map(name));
        let rows = || all.iter().take(layout.top).map(|(_, row)| *row);
        if layout.has_wall || layout.has_cpu {
            table.column("in calls", 0, rows().map(|row| duration(traced_ns(row))));
            table.column("±", 0, rows().map(|row| error_text(layout.main_ns(row.error))));
            table.column("%", 3, rows().map(|row| percent(traced_ns(row), whole_ns)));
        }
        if layout.has_wall && layout.has_cpu {
            table.column("cpu", 0, rows().map(|row| duration(row.activity.traced.cpu_ns)));
        }
        table.column("waited", 1, rows().map(|row| waits_text(&row.waits)));
        if layout.has_counts {
            table.column("calls", 0, rows().map(|row| calls_text(row.activity.calls, row.is_lower_bound)));
        }
        if rows().any(|row| row.is_lower_bound) {
            table.mention("counted calls, since counters do not tell threads apart");
        }
        layout.count_column(&mut table, "partial", 6, rows().map(|row| unless_zero(row.activity.partial)));
        table.column("depth", 7, rows().map(|row| row.activity.max_depth.to_string()));
        if layout.has_wall {
            table.column("from", 4, rows().map(|row| duration(row.first.wall_ns)));
            table.column("until", 5, rows().map(|row| duration(row.last.wall_ns)));
        }
        table.column("id", 2, rows().map(|row| row.id.0.to_string()));
        layout.finish(out, table, all.len(), "thread")
    }
}

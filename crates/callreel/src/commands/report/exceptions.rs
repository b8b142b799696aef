//! The view of calls that ended by an exception.

use std::cmp::Reverse;
use std::io::{self, Write};

use callreel_analysis::{ExceptionRow, Exceptions, Selection};
use callreel_source::{Progress, SourceError};
use serde_json::{Value, json};

use super::view::{Layout, Mark, Sort, View, calls_text, marked_name};
use crate::output::table::Table;
use crate::output::text::paragraph;

#[derive(Default)]
pub struct Unwinds(Exceptions);

impl Unwinds {
    fn sorted(&self, layout: &Layout) -> Vec<ExceptionRow<'_>> {
        let mut rows = self.0.rows();
        // The time of a counted method's exceptions is unknown, and their number is what matters.
        let is_by_time = !matches!(layout.sort, Sort::Calls | Sort::Name);
        let untimed = |row: &ExceptionRow| Reverse((is_by_time && row.is_counted).then_some(row.unwound.calls));
        rows.sort_by_key(|row| (untimed(row), layout.rank(&row.unwound)));
        rows
    }
}

impl View for Unwinds {
    const KEY: &'static str = "exceptions";

    fn add(&mut self, selection: &Selection, progress: &dyn Progress) -> Result<(), SourceError> {
        self.0.add(selection, progress)
    }

    fn rows(&self, layout: &Layout) -> impl Iterator<Item = Value> {
        self.sorted(layout).into_iter().take(layout.top).map(
            |ExceptionRow { method, calls, unwound, interpolated, is_counted, is_lower_bound }| {
                let row = json!({
                    "class": method.class, "name": method.name, "signature": method.signature,
                    "calls": layout.calls_json(calls), "unwinds": unwound.calls, "interpolated": interpolated,
                    "counted": is_counted, "lower_bound": is_lower_bound,
                });
                layout.with_times(row, &unwound)
            },
        )
    }

    fn columns(layout: &Layout) -> Vec<String> {
        let plain = ["class", "name", "signature", "calls", "unwinds", "interpolated"];
        let columns = layout.csv_columns(&plain, &["inclusive_ns", "exclusive_ns"]);
        columns.into_iter().chain(["counted", "lower_bound"].map(String::from)).collect()
    }

    fn write_text(&self, out: &mut impl Write, layout: &Layout) -> io::Result<()> {
        let all = self.sorted(layout);
        if all.is_empty() {
            let why =
                if layout.has_counts { "No call ended by an exception." } else { "Samples do not show exceptions." };
            return paragraph(out, "", why);
        }
        let rows = &all[..layout.top.min(all.len())];
        let name =
            |row: &ExceptionRow| marked_name("", row.method, Mark::new(false, row.interpolated && !row.is_counted));
        let mut table = Table::new(layout.noun, rows.iter().map(name));
        let figures: Vec<_> = rows.iter().map(|row| Some(row.unwound).filter(|_| !row.is_counted)).collect();
        layout.time_columns(&mut table, &figures, &[], Sort::Total, None);
        if layout.has_counts {
            table.column("by exception", 0, rows.iter().map(|row| calls_text(row.unwound.calls, row.is_lower_bound)));
            table.column("of calls", 2, rows.iter().map(|row| calls_text(row.calls, row.is_lower_bound)));
        }
        if rows.iter().any(|row| row.is_counted) {
            table.mention("the times of counted methods (record with --time PATTERN)");
        }
        layout.finish(out, table, all.len(), layout.noun)
    }
}

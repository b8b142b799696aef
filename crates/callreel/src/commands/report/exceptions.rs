//! The view of calls that ended by an exception.

use std::io::{self, Write};

use callreel_analysis::{ExceptionRow, Exceptions, Selection};
use callreel_source::{Progress, SourceError};
use serde_json::{Value, json};

use super::view::{Layout, Sort, View, marked_name};
use crate::output::table::Table;
use crate::output::text::paragraph;

#[derive(Default)]
pub struct Unwinds(Exceptions);

impl Unwinds {
    fn sorted(&self, layout: &Layout) -> Vec<ExceptionRow<'_>> {
        let mut rows = self.0.rows();
        rows.sort_by_key(|row| layout.rank(&row.unwound));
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
            |ExceptionRow { method, calls, unwound, interpolated, .. }| {
                let row = json!({
                    "class": method.class, "name": method.name, "signature": method.signature,
                    "calls": layout.calls_json(calls), "unwinds": unwound.calls, "interpolated": interpolated,
                });
                layout.with_times(row, &unwound)
            },
        )
    }

    fn columns(layout: &Layout) -> Vec<String> {
        let plain = ["class", "name", "signature", "calls", "unwinds", "interpolated"];
        layout.csv_columns(&plain, &["inclusive_ns", "exclusive_ns"])
    }

    fn write_text(&self, out: &mut impl Write, layout: &Layout) -> io::Result<()> {
        let all = self.sorted(layout);
        if all.is_empty() {
            let why =
                if layout.has_counts { "No call ended by an exception." } else { "Samples do not show exceptions." };
            return paragraph(out, "", why);
        }
        let rows = &all[..layout.top.min(all.len())];
        let mut table = Table::new(layout.noun, rows.iter().map(|row| marked_name("", row.method, row.interpolated)));
        let figures: Vec<_> = rows.iter().map(|row| Some(row.unwound)).collect();
        layout.time_columns(&mut table, &figures, Sort::Total, None);
        layout.count_column(&mut table, "by exception", 0, rows.iter().map(|row| Some(row.unwound.calls)));
        layout.count_column(&mut table, "of calls", 2, rows.iter().map(|row| Some(row.calls)));
        layout.finish(out, table, all.len(), layout.noun)
    }
}

//! The view of the exceptions that were thrown, and of the calls that they ended.

use std::cmp::Reverse;
use std::io::{self, Write};

use callreel_source::{Progress, SourceError};
use serde::Serialize;

use super::cells::{Mark, calls_text, marked_name};
use super::row::{ByClock, MethodNames, RowTimes};
use super::{Layout, Sort, View};
use crate::table::Table;
use crate::text::qualified_name;
use crate::units::count;
use crate::{ExceptionFigures, Exceptions, Selection, ThrownSums};

#[derive(Serialize)]
pub struct ExceptionRow<'a> {
    #[serde(flatten)]
    pub method: MethodNames<'a>,
    /// However they ended.
    pub calls: Option<u64>,
    pub unwinds: u64,
    pub interpolated: bool,
    pub counted: bool,
    pub lower_bound: bool,
    /// Of the traced calls that an exception ended.
    #[serde(flatten)]
    pub times: ByClock<RowTimes>,
}

#[derive(Serialize)]
pub struct ThrownRow<'a> {
    pub class: &'a str,
    pub count: u64,
    /// The innermost method with probes.
    pub site: Option<String>,
    /// That of one of them, if the trace has messages.
    pub message: Option<&'a str>,
}

#[derive(Default)]
pub struct Unwinds(Exceptions, ThrownSums);

impl Unwinds {
    fn thrown(&self) -> Vec<ThrownRow<'_>> {
        let rows = self.1.rows().into_iter().map(|row| ThrownRow {
            class: &row.class,
            count: row.count,
            site: row.site.as_deref().map(qualified_name),
            message: row.message.as_deref(),
        });
        rows.collect()
    }

    fn write_thrown(&self, out: &mut impl Write, layout: &Layout, all: &[ThrownRow]) -> io::Result<()> {
        let text = |row: &ThrownRow| {
            let site = row.site.as_ref().map(|site| format!(" in {site}")).unwrap_or_default();
            format!("{}{site}{}", row.class, row.message.map(|message| format!(": {message}")).unwrap_or_default())
        };
        let mut table = Table::of_texts("exception", all.iter().take(layout.top).map(text));
        table.column("thrown", 0, all.iter().take(layout.top).map(|row| count(row.count)));
        layout.finish(out, table, all.len(), "kind")?;
        writeln!(out)
    }

    fn sorted(&self, layout: &Layout) -> Vec<ExceptionFigures<'_>> {
        let mut rows = self.0.rows();
        // The time of a counted method's exceptions is unknown, and their number is what matters.
        let is_by_time = !matches!(layout.sort, Sort::Calls | Sort::Name);
        let untimed = |row: &ExceptionFigures| Reverse((is_by_time && row.is_counted).then_some(row.unwound.calls));
        rows.sort_by_key(|row| (untimed(row), layout.rank(&row.unwound)));
        rows
    }
}

impl View for Unwinds {
    const NAME: &'static str = "exceptions";
    type Row<'a> = ExceptionRow<'a>;

    fn add(&mut self, selection: &Selection, progress: &dyn Progress) -> Result<(), SourceError> {
        self.1.add(selection)?;
        self.0.add(selection, progress)
    }

    fn rows(&self, layout: &Layout) -> impl Iterator<Item = ExceptionRow<'_>> {
        self.sorted(layout).into_iter().take(layout.top).map(|sum| ExceptionRow {
            method: sum.method.into(),
            calls: layout.calls(sum.calls),
            unwinds: sum.unwound.calls,
            interpolated: sum.interpolated,
            counted: sum.is_counted,
            lower_bound: sum.is_lower_bound,
            times: layout.times(&sum.unwound, [None; 2]),
        })
    }

    fn columns(layout: &Layout) -> Vec<String> {
        let plain = ["class", "name", "signature", "calls", "unwinds", "interpolated"];
        let columns = layout.csv_columns(&plain, &["inclusive_ns", "exclusive_ns"]);
        columns.into_iter().chain(["counted", "lower_bound"].map(String::from)).collect()
    }

    fn more_json(&self, layout: &Layout) -> Option<(&'static str, serde_json::Value)> {
        Some(("thrown", serde_json::json!(self.thrown().into_iter().take(layout.top).collect::<Vec<_>>())))
    }

    fn write_text(&self, out: &mut impl Write, layout: &Layout) -> io::Result<()> {
        let thrown = self.thrown();
        if !thrown.is_empty() {
            self.write_thrown(out, layout, &thrown)?;
        }
        let all = self.sorted(layout);
        if all.is_empty() {
            let why =
                if layout.has_counts { "No call ended by an exception." } else { "Samples do not show exceptions." };
            return layout.paragraph(out, "", why);
        }
        let rows: Vec<_> = self.rows(layout).collect();
        let name = |row: &ExceptionRow| marked_name("", row.method, Mark::new(false, row.interpolated && !row.counted));
        let mut table = Table::new(layout.noun, rows.iter().map(name));
        let times: Vec<_> = rows.iter().map(|row| Some(row.times).filter(|_| !row.counted)).collect();
        layout.time_columns(&mut table, &times, Sort::Total, None);
        table.column("by exception", 0, rows.iter().map(|row| calls_text(layout.calls(row.unwinds), row.lower_bound)));
        table.column("of calls", 2, rows.iter().map(|row| calls_text(row.calls, row.lower_bound)));
        if rows.iter().any(|row| row.counted) {
            table.mention("the times of counted methods (record with --time PATTERN)");
        }
        layout.finish(out, table, all.len(), layout.noun)
    }
}

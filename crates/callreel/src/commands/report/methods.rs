//! The view with one row for each method.

use std::cmp::Reverse;
use std::io::{self, Write};

use callreel_analysis::units::duration;
use callreel_analysis::{MethodRow, Profile, Selection, Spread};
use callreel_source::{Progress, SourceError};
use serde_json::{Value, json};

use super::view::{Layout, Sort, View, marked_name, unless_zero, wait_columns, waits_json, waits_text};
use crate::output::table::Table;
use crate::output::text::paragraph;

/// A time for each call: its name, the order by it, and how readily its column is dropped.
type Statistic = (&'static str, Sort, u8, fn(Spread) -> u64);

const STATISTICS: [Statistic; 4] = [
    ("min", Sort::Min, 9, |spread| spread.min_ns),
    ("median", Sort::Median, 5, |spread| spread.median_ns),
    ("p99", Sort::P99, 7, |spread| spread.p99_ns),
    ("max", Sort::Max, 6, |spread| spread.max_ns),
];

#[derive(Default)]
pub struct Methods(Profile);

fn spread(row: &MethodRow, layout: &Layout) -> Option<Spread> {
    let times = if layout.has_wall { Some(row.wall) } else { layout.has_cpu.then_some(row.cpu) };
    times?.per_call.filter(|_| layout.has_counts)
}

impl Methods {
    fn sorted(&self, layout: &Layout) -> Vec<MethodRow<'_>> {
        let mut rows = self.0.rows();
        match STATISTICS.into_iter().find(|(_, sort, ..)| *sort == layout.sort) {
            Some((.., statistic)) => rows.sort_by_cached_key(|row| Reverse(spread(row, layout).map(statistic))),
            None => rows.sort_by_cached_key(|row| layout.rank(&row.figures())),
        }
        rows
    }
}

impl View for Methods {
    const KEY: &'static str = "methods";
    const SORT: Sort = Sort::Own;

    fn add(&mut self, selection: &Selection, progress: &dyn Progress) -> Result<(), SourceError> {
        self.0.add(selection, progress)
    }

    fn rows(&self, layout: &Layout) -> impl Iterator<Item = Value> {
        self.sorted(layout).into_iter().take(layout.top).map(|row| {
            let counts = json!({
                "class": row.method.class, "name": row.method.name, "signature": row.method.signature,
                "calls": layout.calls_json(row.calls), "unwinds": row.unwinds, "partial": row.partial,
            });
            let mut json = layout.with_times(counts, &row.figures());
            for (clock, times) in [("wall", row.wall), ("cpu", row.cpu)] {
                if let Some(json) = json[clock].as_object_mut() {
                    let spread = times.per_call.filter(|_| layout.has_counts);
                    json.extend(STATISTICS.map(|(name, .., of)| (format!("{name}_ns"), spread.map(of).into())));
                }
            }
            json["interpolated"] = row.interpolated.into();
            json["waits"] = waits_json(&row.waits).into();
            json
        })
    }

    fn columns(layout: &Layout) -> Vec<String> {
        let plain = ["class", "name", "signature", "calls", "unwinds", "partial", "interpolated"];
        let of_clock = ["inclusive_ns", "exclusive_ns", "min_ns", "median_ns", "p99_ns", "max_ns"];
        layout.csv_columns(&plain, &of_clock).into_iter().chain(wait_columns()).collect()
    }

    fn write_text(&self, out: &mut impl Write, layout: &Layout) -> io::Result<()> {
        let all = self.sorted(layout);
        let whole_ns = all.iter().map(|row| layout.main_ns(row.figures().exclusive)).fold(0, u64::saturating_add);
        let rows = &all[..layout.top.min(all.len())];
        let mut table = Table::new(layout.noun, rows.iter().map(|row| marked_name("", row.method, row.interpolated)));
        let figures: Vec<_> = rows.iter().map(|row| Some(row.figures())).collect();
        layout.time_columns(&mut table, &figures, Sort::Own, Some(whole_ns));
        layout.count_column(&mut table, "calls", 0, rows.iter().map(|row| Some(row.calls)));
        layout.count_column(&mut table, "partial", 8, rows.iter().map(|row| unless_zero(row.partial)));
        for (name, sort, spare, statistic) in STATISTICS {
            let cells = rows.iter().map(|row| spread(row, layout).map(statistic).map(duration).unwrap_or_default());
            table.column(name, if sort == layout.sort { 0 } else { spare }, cells);
        }
        table.column("self waited", 2, rows.iter().map(|row| waits_text(&row.waits)));
        layout.finish(out, table, all.len(), layout.noun)?;
        layout
            .overview
            .messages(&["gc_pause", "wait"])
            .iter()
            .try_for_each(|note| paragraph(out, "", &format!("{note}.")))
    }
}

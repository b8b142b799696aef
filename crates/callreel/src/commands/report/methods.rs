//! The view with one row for each method.

use std::cmp::Reverse;
use std::io::{self, Write};

use callreel_analysis::units::{count, duration};
use callreel_analysis::{MethodRow, Profile, Selection, Spread};
use callreel_source::{Progress, SourceError};
use serde_json::{Value, json};

use super::view::{Layout, Sort, View, marked_name, unless_zero, wait_columns, waits_json, waits_text};
use crate::output::table::Table;
use crate::output::text::paragraph;

/// A time for each call: its name, the order by it, and how readily its column is dropped.
type Statistic = (&'static str, Sort, u8, fn(Spread) -> u64);

const STATISTICS: [Statistic; 4] = [
    ("min", Sort::Min, 2, |spread| spread.min_ns),
    ("median", Sort::Median, 0, |spread| spread.median_ns),
    ("p99", Sort::P99, 0, |spread| spread.p99_ns),
    ("max", Sort::Max, 1, |spread| spread.max_ns),
];

pub struct Methods {
    profile: Profile,
    has_spreads: bool,
}

fn spread(row: &MethodRow, layout: &Layout) -> Option<Spread> {
    match (layout.has_counts, layout.has_wall, layout.has_cpu) {
        (true, true, _) => row.wall_spread(),
        (true, false, true) => row.cpu_spread(),
        _ => None,
    }
}

impl Methods {
    pub fn new(has_spreads: bool) -> Self {
        Self { profile: if has_spreads { Profile::with_spreads() } else { Profile::default() }, has_spreads }
    }

    fn sorted(&self, layout: &Layout) -> Vec<MethodRow<'_>> {
        let mut rows = self.profile.rows();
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
        self.profile.add(selection, progress)
    }

    fn rows(&self, layout: &Layout) -> impl Iterator<Item = Value> {
        self.sorted(layout).into_iter().take(layout.top).map(|row| {
            let counts = json!({
                "class": row.method.class, "name": row.method.name, "signature": row.method.signature,
                "calls": layout.calls_json(row.calls), "unwinds": row.unwinds, "partial": row.partial,
            });
            let mut json = layout.with_times(counts, &row.figures());
            for (clock, spread) in [("wall", row.wall_spread()), ("cpu", row.cpu_spread())] {
                if let Some(json) = json[clock].as_object_mut() {
                    let spread = spread.filter(|_| layout.has_counts);
                    json.extend(STATISTICS.map(|(name, .., of)| (format!("{name}_ns"), spread.map(of).into())));
                }
            }
            json["interpolated"] = row.interpolated.into();
            json["lower_bound"] = row.is_lower_bound.into();
            json["waits"] = waits_json(&row.waits).into();
            json
        })
    }

    fn columns(layout: &Layout) -> Vec<String> {
        let plain = ["class", "name", "signature", "calls", "unwinds", "partial", "interpolated"];
        let of_clock = ["inclusive_ns", "exclusive_ns", "min_ns", "median_ns", "p99_ns", "max_ns"];
        layout.csv_columns(&plain, &of_clock).into_iter().chain(wait_columns()).chain(["lower_bound".into()]).collect()
    }

    fn write_text(&self, out: &mut impl Write, layout: &Layout) -> io::Result<()> {
        let all = self.sorted(layout);
        let whole_ns = all.iter().map(|row| layout.main_ns(row.figures().exclusive)).fold(0, u64::saturating_add);
        let rows = &all[..layout.top.min(all.len())];
        let mut table = Table::new(layout.noun, rows.iter().map(|row| marked_name("", row.method, row.interpolated)));
        let figures: Vec<_> = rows.iter().map(|row| Some(row.figures())).collect();
        layout.time_columns(&mut table, &figures, Sort::Own, Some(whole_ns));
        if layout.has_counts {
            let calls = |row: &MethodRow| format!("{}{}", if row.is_lower_bound { "≥" } else { "" }, count(row.calls));
            table.column("calls", 0, rows.iter().map(calls));
        }
        layout.count_column(&mut table, "partial", 8, rows.iter().map(|row| unless_zero(row.partial)));
        let spreads: Vec<_> = rows.iter().map(|row| spread(row, layout)).collect();
        for (name, sort, spare, statistic) in STATISTICS {
            let cells = spreads.iter().map(|spread| spread.map(statistic).map(duration).unwrap_or_default());
            table.column(name, if sort == layout.sort { 0 } else { spare }, cells);
        }
        table.column("self waited", 2, rows.iter().map(|row| waits_text(&row.waits)));
        if !self.has_spreads && layout.has_counts && (layout.has_wall || layout.has_cpu) {
            table.mention("min, median, p99 and max (--per-call)");
        }
        layout.finish(out, table, all.len(), layout.noun)?;
        layout
            .overview
            .messages(&["gc_pause", "wait"])
            .iter()
            .try_for_each(|note| paragraph(out, "", &format!("{note}.")))
    }
}

//! The view with one row for each method.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::io::{self, Write};

use callreel_analysis::units::duration;
use callreel_analysis::{MethodRow, Profile, Selection, Spread, UntracedRow, WaitTotals};
use callreel_model::Method;
use callreel_source::{Progress, SourceError};
use serde_json::{Value, json};

use super::view::{
    Layout, Mark, Sort, View, calls_text, error_text, errors_of, marked_name, percent, unless_zero, wait_columns,
    waits_json, waits_text,
};
use crate::output::table::Table;
use crate::output::text::{paragraph, qualified_name};
use crate::reading::{pauses_sentence, wait_phrase};

/// A time for each call: its name, the order by it, and how readily its column is dropped.
type Statistic = (&'static str, Sort, u8, fn(Spread) -> u64);

const STATISTICS: [Statistic; 4] = [
    ("min", Sort::Min, 2, |spread| spread.min_ns),
    ("median", Sort::Median, 0, |spread| spread.median_ns),
    ("p99", Sort::P99, 0, |spread| spread.p99_ns),
    ("max", Sort::Max, 1, |spread| spread.max_ns),
];

/// Text names this many untraced methods, if each has one part in this many of the time.
const UNTRACED_ROWS: usize = 8;
const LEAST_UNTRACED_SHARE: u64 = 100;

pub struct Methods {
    profile: Profile,
    has_spreads: bool,
    gc_pauses: u64,
    gc_pause_ns: u64,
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
        let profile = if has_spreads { Profile::with_spreads() } else { Profile::default() };
        Self { profile, has_spreads, gc_pauses: 0, gc_pause_ns: 0 }
    }

    /// The sums of the rows' waits, so that they follow the filters.
    fn write_waits(&self, out: &mut impl Write, rows: &[MethodRow]) -> io::Result<()> {
        let mut waits = WaitTotals::default();
        rows.iter().for_each(|row| waits.absorb(&row.waits));
        for (kind, ns) in waits.by_kind() {
            paragraph(out, "", &format!("Threads spent {} {} in these calls.", duration(ns), wait_phrase(kind)))?;
        }
        if self.gc_pauses > 0 {
            paragraph(out, "", &format!("{}.", pauses_sentence(self.gc_pauses, self.gc_pause_ns)))?;
        }
        Ok(())
    }

    fn sorted(&self, layout: &Layout) -> Vec<MethodRow<'_>> {
        let mut rows = self.profile.rows();
        match STATISTICS.into_iter().find(|(_, sort, ..)| *sort == layout.sort) {
            Some((.., statistic)) => rows.sort_by_cached_key(|row| Reverse(spread(row, layout).map(statistic))),
            None => rows.sort_by_cached_key(|row| layout.rank(&row.figures())),
        }
        rows
    }

    fn untraced(&self, layout: &Layout) -> Vec<UntracedRow<'_>> {
        let mut rows = self.profile.untraced_rows();
        rows.sort_by_key(|row| Reverse(layout.main_ns(row.estimate.time)));
        rows
    }

    fn write_untraced(&self, out: &mut impl Write, layout: &Layout, whole_ns: u64) -> io::Result<()> {
        let ns = |row: &UntracedRow| layout.main_ns(row.estimate.time);
        let error_ns = |row: &UntracedRow| layout.main_ns(row.estimate.error());
        let mut rows = self.untraced(layout);
        // A few samples may be chance.
        rows.retain(|row| ns(row) >= whole_ns / LEAST_UNTRACED_SHARE && ns(row) > error_ns(row));
        rows.truncate(UNTRACED_ROWS);
        if rows.is_empty() {
            return Ok(());
        }
        let short = |method: &Method| {
            let class = method.class.rsplit('.').next().filter(|_| !method.name.is_empty()).unwrap_or(&method.class);
            qualified_name(&Method { class: class.to_owned(), ..method.clone() })
        };
        let name = |row: &UntracedRow| (String::new(), format!("{} in {}", short(row.method), short(row.caller)));
        let mut table = Table::new("untraced code", rows.iter().map(name));
        table.column("time", 0, rows.iter().map(|row| duration(ns(row))));
        table.column("±", 0, rows.iter().map(|row| error_text(error_ns(row))));
        table.column("%", 1, rows.iter().map(|row| percent(ns(row), whole_ns)));
        writeln!(out)?;
        paragraph(out, "", "Samples found this much of those self times in code without probes:")?;
        table.write(out).map(drop)
    }
}

fn untraced_json(row: &UntracedRow, layout: &Layout) -> Value {
    let (time, error) = (row.estimate.time, row.estimate.error());
    json!({
        "class": row.method.class, "name": row.method.name, "signature": row.method.signature,
        "wall": layout.has_wall.then(|| json!({"inclusive_ns": time.wall_ns, "error_ns": error.wall_ns})),
        "cpu": layout.has_cpu.then(|| json!({"inclusive_ns": time.cpu_ns, "error_ns": error.cpu_ns})),
    })
}

impl View for Methods {
    const KEY: &'static str = "methods";
    const SORT: Sort = Sort::Own;

    fn add(&mut self, selection: &Selection, progress: &dyn Progress) -> Result<(), SourceError> {
        for ns in selection.gc_pause_lengths() {
            self.gc_pauses += 1;
            self.gc_pause_ns = self.gc_pause_ns.saturating_add(ns);
        }
        self.profile.add(selection, progress)
    }

    fn rows(&self, layout: &Layout) -> impl Iterator<Item = Value> {
        let mut untraced = HashMap::<_, Vec<_>>::new();
        self.untraced(layout)
            .iter()
            .for_each(|row| untraced.entry(row.caller).or_default().push(untraced_json(row, layout)));
        self.sorted(layout).into_iter().take(layout.top).map(move |row| {
            let counts = json!({
                "class": row.method.class, "name": row.method.name, "signature": row.method.signature,
                "calls": layout.calls_json(row.calls), "unwinds": row.unwinds, "partial": row.partial,
            });
            let mut json = layout.with_times(counts, &row.figures());
            for (clock, spread, times) in [("wall", row.wall_spread(), row.wall), ("cpu", row.cpu_spread(), row.cpu)] {
                if let Some(json) = json[clock].as_object_mut() {
                    let spread = spread.filter(|_| layout.has_counts);
                    json.extend(STATISTICS.map(|(name, .., of)| (format!("{name}_ns"), spread.map(of).into())));
                    json.insert("error_ns".into(), times.error_ns.into());
                    json.insert("exclusive_error_ns".into(), times.exclusive_error_ns.into());
                }
            }
            json["interpolated"] = row.interpolated.into();
            json["lower_bound"] = row.is_lower_bound.into();
            json["waits"] = waits_json(&row.waits).into();
            json["traced_calls"] = layout.calls_json(row.traced_calls);
            json["counted"] = row.is_counted.into();
            json["untraced"] = untraced.remove(row.method).unwrap_or_default().into();
            json
        })
    }

    fn columns(layout: &Layout) -> Vec<String> {
        let plain = ["class", "name", "signature", "calls", "unwinds", "partial", "interpolated"];
        let of_clock = ["inclusive_ns", "exclusive_ns", "min_ns", "median_ns", "p99_ns", "max_ns"];
        let added =
            layout.csv_columns(&["lower_bound", "traced_calls", "counted"], &["error_ns", "exclusive_error_ns"]);
        layout.csv_columns(&plain, &of_clock).into_iter().chain(wait_columns(added)).collect()
    }

    fn write_text(&self, out: &mut impl Write, layout: &Layout) -> io::Result<()> {
        let all = self.sorted(layout);
        let whole_ns = all.iter().map(|row| layout.main_ns(row.figures().exclusive)).fold(0, u64::saturating_add);
        let rows = &all[..layout.top.min(all.len())];
        let mut table = Table::new(layout.noun, rows.iter().map(|row| marked_name("", row.method, Mark::of(row))));
        let figures: Vec<_> = rows.iter().map(|row| Some(row.figures())).collect();
        let errors: Vec<_> = rows.iter().map(errors_of).collect();
        layout.time_columns(&mut table, &figures, &errors, Sort::Own, Some(whole_ns));
        if layout.has_counts {
            table.column("calls", 0, rows.iter().map(|row| calls_text(row.calls, row.is_lower_bound)));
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
        self.write_waits(out, &all)?;
        self.write_untraced(out, layout, whole_ns)
    }
}

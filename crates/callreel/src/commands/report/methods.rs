//! The view with one row for each method.

use std::cmp::Reverse;
use std::io::{self, Write};

use callreel_analysis::units::{count, counted, duration};
use callreel_analysis::{MethodRow, MethodTimes, Profile, Spread};
use serde_json::{Map, Value, json};

use crate::output::table::Table;
use crate::output::text::{paragraph, readable_name};
use crate::reading::Overview;

fn main_times(row: &MethodRow, overview: &Overview) -> MethodTimes {
    if overview.clocks().has_wall() { row.wall } else { row.cpu }
}

pub fn sorted<'a>(profile: &'a Profile, overview: &Overview) -> Vec<MethodRow<'a>> {
    let mut rows = profile.rows();
    rows.sort_by_key(|row| Reverse(main_times(row, overview).exclusive_ns));
    rows
}

pub fn json(row: &MethodRow, overview: &Overview) -> Value {
    let counted = |number: u64| (!overview.is_sampled()).then_some(number);
    let times = |times: MethodTimes| {
        let spread = times.per_call.filter(|_| !overview.is_sampled());
        json!({
            "inclusive_ns": times.inclusive_ns, "exclusive_ns": times.exclusive_ns,
            "min_ns": spread.map(|spread| spread.min_ns), "median_ns": spread.map(|spread| spread.median_ns),
            "p99_ns": spread.map(|spread| spread.p99_ns), "max_ns": spread.map(|spread| spread.max_ns),
        })
    };
    let waits: Map<_, _> = row.waits.by_kind().map(|(kind, ns)| (kind.name().to_owned(), ns.into())).collect();
    json!({
        "class": row.method.class, "name": row.method.name, "signature": row.method.signature,
        "calls": counted(row.calls), "unwinds": row.unwinds, "partial": row.partial,
        "wall": overview.clocks().has_wall().then(|| times(row.wall)),
        "cpu": overview.clocks().has_cpu().then(|| times(row.cpu)),
        "interpolated": row.interpolated, "waits": waits,
    })
}

pub fn write_text(out: &mut impl Write, all: &[MethodRow], top: usize, overview: &Overview) -> io::Result<()> {
    let rows = &all[..top.min(all.len())];
    let total: u64 = all.iter().map(|row| main_times(row, overview).exclusive_ns).fold(0, u64::saturating_add);
    let names = rows.iter().map(|row| (if row.interpolated { "~" } else { "" }.to_owned(), readable_name(row.method)));
    let mut table = Table::new("method", names);
    let times = || rows.iter().map(|row| main_times(row, overview));
    table.column("self", 0, times().map(|times| duration(times.exclusive_ns)));
    table.column(
        "%",
        1,
        times().map(|times| format!("{:.1}", times.exclusive_ns as f64 * 100.0 / total.max(1) as f64)),
    );
    table.column("total", 0, times().map(|times| duration(times.inclusive_ns)));
    if !overview.is_sampled() {
        table.column("calls", 0, rows.iter().map(|row| count(row.calls)));
        let spread = |pick: fn(Spread) -> u64| {
            times().map(move |times| times.per_call.map(pick).map(duration).unwrap_or_default())
        };
        table.column("median", 2, spread(|spread| spread.median_ns));
        table.column("max", 3, spread(|spread| spread.max_ns));
    }
    let waits = |row: &MethodRow| {
        row.waits.by_kind().map(|(kind, ns)| format!("{} {}", kind.name(), duration(ns))).collect::<Vec<_>>()
    };
    table.column("of self, waiting", 1, rows.iter().map(|row| waits(row).join(", ")));
    table.write(out)?;
    if all.len() > rows.len() {
        writeln!(out, "and {}", counted((all.len() - rows.len()) as u64, "more method"))?;
    }
    if rows.iter().any(|row| row.interpolated) {
        paragraph(out, "~ ", "Some of this method's calls have interpolated times.")?;
    }
    Ok(())
}

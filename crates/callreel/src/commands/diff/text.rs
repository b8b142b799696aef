//! The text of `diff`.

use std::cmp::Reverse;
use std::io::{self, Write};

use callreel_analysis::Caveat;
use callreel_analysis::table::Table;
use callreel_analysis::units::{count, counted, duration, size};
use callreel_answers::{AllocationChange, Cause, Diff, MethodChange, Presence, TimeChange, short_name};

use crate::commands::explain::is_routine;
use crate::output::text::{paragraph, readable_name};
use crate::reading::Overview;

const ROWS: usize = 5;
const NOISE_MARK: &str = "~";

pub fn write(
    out: &mut impl Write,
    sides: [&Overview; 2],
    caveats: &[Caveat],
    diff: &Diff,
    top: Option<usize>,
) -> io::Result<()> {
    for (label, overview) in ["old", "new"].into_iter().zip(sides) {
        write!(out, "{label} ")?;
        overview.write_headline(out)?;
    }
    let grave = caveats.iter().filter(|caveat| !is_routine(caveat)).map(|caveat| &caveat.message);
    grave.chain(&diff.limits).try_for_each(|message| paragraph(out, "! ", message))?;
    if let Some(summary) = Some(summary(diff)).filter(|summary| !summary.is_empty()) {
        writeln!(out)?;
        paragraph(out, "", &summary)?;
    }

    let rows = top.unwrap_or(ROWS);
    let mut omitted = Vec::new();
    let mut shown = |all: usize, most: usize, noun: &str| {
        omitted.extend((all > most).then(|| counted((all - most) as u64, &format!("more {noun}"))));
        all.min(most)
    };
    if !diff.causes.is_empty() {
        writeln!(out, "\nCauses, largest first:")?;
    }
    for (cause, number) in diff.causes[..shown(diff.causes.len(), rows, "cause")].iter().zip(1..) {
        paragraph(out, &format!("{number}. "), &format!("{} {}", cause.message, effect(cause)))?;
    }
    if !diff.tests.is_empty() {
        writeln!(out, "\nTests:")?;
    }
    diff.tests[..shown(diff.tests.len(), rows, "test")]
        .iter()
        .try_for_each(|test| paragraph(out, "- ", &test.message))?;
    let with = |presence| diff.methods.iter().filter(|change| change.presence == presence).collect::<Vec<_>>();
    let changed = with(Presence::Both);
    write_methods(
        out,
        "changed method",
        &changed[..shown(changed.len(), top.unwrap_or(2 * ROWS), "changed method")],
        true,
    )?;
    for (title, presence) in [("new method", Presence::New), ("vanished method", Presence::Vanished)] {
        let mut methods = with(presence);
        let time = |change: &MethodChange| change.inclusive.map(|time| time.old_ns.max(time.new_ns));
        methods.sort_by_key(|change| Reverse((time(change), change.old_calls.max(change.new_calls))));
        write_methods(out, title, &methods[..shown(methods.len(), top.unwrap_or(3), title)], false)?;
    }
    let allocations = diff.allocations.as_deref().unwrap_or_default();
    write_allocations(out, &allocations[..shown(allocations.len(), rows, "allocated class")])?;

    writeln!(out)?;
    if diff.clock.is_some() && !diff.methods.is_empty() {
        paragraph(out, "", &format!("{NOISE_MARK} marks a difference within the noise."))?;
    }
    if !omitted.is_empty() {
        paragraph(out, "", &format!("Not shown (--top all): {}.", omitted.join(", ")))?;
    }
    caveats.iter().filter(|caveat| is_routine(caveat)).try_for_each(|caveat| paragraph(out, "! ", &caveat.message))
}

fn summary(diff: &Diff) -> String {
    let calls = diff.old_calls.zip(diff.new_calls).filter(|_| !diff.lower_bound).map(|(old, new)| match old == new {
        true if diff.methods.iter().all(|it| it.old_calls == it.new_calls) => {
            "Every method has as many calls as before.".into()
        }
        true => "There are as many calls in all as before.".into(),
        false => format!("Calls went from {} to {}{}.", count(old), count(new), growth(old, new)),
    });
    let time = diff.time.map(|TimeChange { old_ns, new_ns, within_noise, .. }| {
        let verdict = if within_noise { ", which is within the noise".into() } else { growth(old_ns, new_ns) };
        format!("Time in traced calls went from {} to {}{verdict}.", duration(old_ns), duration(new_ns))
    });
    let allocations = diff.allocations.as_ref().filter(|changes| changes.is_empty());
    let allocations = allocations.map(|_| "Every class has as many allocations as before.".into());
    calls.into_iter().chain(time).chain(allocations).collect::<Vec<_>>().join(" ")
}

fn growth(old: u64, new: u64) -> String {
    match (new as f64 / old as f64 - 1.0) * 100.0 {
        percent if !percent.is_finite() || percent.abs() < 0.05 => String::new(),
        percent if percent.abs() < 10.0 => format!(" ({percent:+.1}%)"),
        percent => format!(" ({percent:+.0}%)"),
    }
}

fn effect(cause: &Cause) -> String {
    let calls = counted(cause.effect_calls.unsigned_abs(), "call");
    let verb = |change: i64| if change < 0 { "saves" } else { "adds" };
    let time = match cause.effect_ns {
        Some(ns) if ns == 0 || (ns < 0) == (cause.effect_calls < 0) => format!(" and {}", duration(ns.unsigned_abs())),
        Some(ns) => format!(" but {} {}", verb(ns), duration(ns.unsigned_abs())),
        None => String::new(),
    };
    let about = if cause.is_estimate { "about " } else { "" };
    format!("That {} {about}{calls}{time}, callees included.", verb(cause.effect_calls))
}

fn signed(old: u64, new: u64, show: fn(u64) -> String, is_noise: bool) -> String {
    format!(
        "{}{}{}",
        if is_noise { NOISE_MARK } else { "" },
        if new < old { "-" } else { "+" },
        show(old.abs_diff(new))
    )
}

fn write_methods(
    out: &mut impl Write,
    title: &'static str,
    methods: &[&MethodChange],
    has_both: bool,
) -> io::Result<()> {
    if methods.is_empty() {
        return Ok(());
    }
    let mut table =
        Table::new(title, methods.iter().map(|change| (String::new(), readable_name(&(&change.method).into()))));
    let calls = |calls: fn(&MethodChange) -> Option<u64>| {
        methods.iter().map(move |change| {
            calls(change)
                .map(|calls| format!("{}{}", if change.lower_bound { "≥" } else { "" }, count(calls)))
                .unwrap_or_default()
        })
    };
    let times = |time: fn(&MethodChange) -> Option<TimeChange>| {
        let text = |it: TimeChange| signed(it.old_ns, it.new_ns, duration, it.within_noise);
        methods.iter().map(move |change| time(change).map(text).unwrap_or_default())
    };
    table.column("self", 0, times(|change| change.exclusive));
    table.column("total", 1, times(|change| change.inclusive));
    if has_both {
        table.column("old calls", 0, calls(|change| change.old_calls));
        table.column("new calls", 0, calls(|change| change.new_calls));
    } else {
        table.column("calls", 0, calls(|change| change.old_calls.max(change.new_calls)));
    }
    writeln!(out)?;
    table.write(out, crate::output::text::width()).map(drop)
}

fn write_allocations(out: &mut impl Write, changes: &[AllocationChange]) -> io::Result<()> {
    if changes.is_empty() {
        return Ok(());
    }
    let mut table = Table::new("allocated class", changes.iter().map(|change| (String::new(), change.class.clone())));
    let objects =
        |change: &AllocationChange, objects| format!("{}{}", if change.exact { "" } else { "about " }, count(objects));
    table.column("bytes", 0, changes.iter().map(|it| signed(it.old_bytes, it.new_bytes, size, it.within_noise)));
    table.column("old count", 0, changes.iter().map(|change| objects(change, change.old_count)));
    table.column("new count", 0, changes.iter().map(|change| objects(change, change.new_count)));
    let site = |change: &AllocationChange| {
        crate::output::text::Plain(short_name(change.site.as_deref().unwrap_or_default())).to_string()
    };
    table.column("mostly in", 1, changes.iter().map(site));
    writeln!(out)?;
    table.write(out, crate::output::text::width()).map(drop)
}

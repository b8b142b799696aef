//! The text of `explain --slowest`.

use std::io::{self, Write};

use callreel_analysis::table::Table;
use callreel_analysis::units::{count, duration};
use callreel_answers::{CallFigures, SlowCall, TreeRow};

use crate::output::text::{Plain, paragraph, readable_name};

pub fn write(out: &mut impl Write, call: &SlowCall, command: &str) -> io::Result<()> {
    writeln!(out)?;
    paragraph(out, "", &call.message)?;
    if !call.reasons.is_empty() {
        writeln!(out)?;
    }
    for (reason, number) in call.reasons.iter().zip(1..) {
        paragraph(out, &format!("{number}. "), &reason.message)?;
    }
    let name = |row: &TreeRow| {
        let skipped = if row.skipped > 0 { format!("({} more) ", row.skipped) } else { String::new() };
        let thread = row.thread.as_ref().map(|thread| format!("on {}: ", Plain(thread))).unwrap_or_default();
        let lead = format!("{}{thread}{skipped}{}", "  ".repeat(row.depth), if row.is_reason { "* " } else { "" });
        (lead, readable_name(&(&row.method).into()))
    };
    let mut table = Table::new("method", call.tree.iter().map(name));
    let cells = |side: fn(&TreeRow) -> Option<&CallFigures>, cell: fn(&CallFigures) -> String| {
        call.tree.iter().map(move |row| side(row).map(cell).unwrap_or_default())
    };
    table.column("slow", 0, cells(|row| Some(&row.slow), time));
    table.column("calls", 1, cells(|row| Some(&row.slow), calls));
    table.column("typical", 0, cells(|row| row.typical.as_ref(), time));
    table.column("calls", 2, cells(|row| row.typical.as_ref(), calls));
    table.column("self waited", 3, call.tree.iter().map(|row| longest_stall(&row.slow)));
    writeln!(out)?;
    table.write(out, crate::output::text::width())?;
    let mut sides = call.tree.iter().flat_map(|row| [Some(&row.slow), row.typical.as_ref()]).flatten();
    if sides.any(is_unseen) {
        paragraph(out, "", "? marks a counted method that no sample saw in that call.")?;
    }
    writeln!(out, "\nAll of that call: {}", Plain(command))
}

/// It may well have run between two samples.
fn is_unseen(figures: &CallFigures) -> bool {
    figures.counted && figures.inclusive_ns == 0
}

fn time(figures: &CallFigures) -> String {
    match *figures {
        _ if is_unseen(figures) => "?".into(),
        CallFigures { counted: false, calls: 0, inclusive_ns: 0, .. } => "-".into(),
        CallFigures { inclusive_ns, error_ns: 0, .. } => duration(inclusive_ns),
        CallFigures { inclusive_ns, error_ns, .. } => format!("{} ± {}", duration(inclusive_ns), duration(error_ns)),
    }
}

fn calls(figures: &CallFigures) -> String {
    match (figures.counted, figures.calls) {
        (true, 0) => "counted".into(),
        (true, calls) => format!("≥{}", count(calls)),
        (false, 0) => "-".into(),
        (false, calls) => count(calls),
    }
}

fn longest_stall(figures: &CallFigures) -> String {
    let longest = figures.stalls.iter().max_by_key(|(_, ns)| **ns);
    longest.map(|(kind, ns)| format!("{} {}", kind.replace("gc_pause", "GC"), duration(*ns))).unwrap_or_default()
}

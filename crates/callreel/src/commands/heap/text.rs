//! Classes and holders as text.

use std::io::{self, Write};

use callreel_analysis::table::Table;
use callreel_analysis::units::{count, counted, percent, size};
use callreel_heap::{ClassChange, ClassRow, Dump, Holder, HolderChange};

use crate::output::text::{paragraph, width};

const MOST_HOLDERS: usize = 5;
/// Of a longer path, the ends are shown.
const MOST_STEPS: usize = 12;

/// Objects and bytes.
pub fn sums(rows: &[ClassRow]) -> [u64; 2] {
    [rows.iter().map(|row| row.count).sum(), rows.iter().map(|row| row.bytes).sum()]
}

pub fn headline(out: &mut impl Write, name: &str, noun: &str, rows: &[ClassRow]) -> io::Result<()> {
    let [objects, bytes] = sums(rows);
    let classes = counted(rows.len() as u64, "class");
    paragraph(out, "", &format!("{name}: {} in {} of {classes}", size(bytes), counted(objects, noun)))
}

pub fn classes(out: &mut impl Write, all: &[ClassRow], shown: usize) -> io::Result<()> {
    let [_, whole] = sums(all);
    let rows = &all[..shown];
    let mut table = Table::new("class", rows.iter().map(|row| (String::new(), row.class.clone())));
    table.column("bytes", 0, rows.iter().map(|row| size(row.bytes)));
    table.column("%", 0, rows.iter().map(|row| percent(row.bytes, whole)));
    table.column("objects", 0, rows.iter().map(|row| count(row.count)));
    table.column("retained", 0, rows.iter().map(|row| row.retained_bytes.map(size).unwrap_or_default()));
    finish(out, table, all.len() - shown)
}

fn finish(out: &mut impl Write, table: Table, hidden: usize) -> io::Result<()> {
    writeln!(out)?;
    table.write(out, width())?;
    if hidden > 0 {
        writeln!(out, "\nNot shown: {} (--top all).", counted(hidden as u64, "more class"))?;
    }
    Ok(())
}

pub fn holders(out: &mut impl Write, holders: &[Holder], reachable_bytes: u64, all_bytes: u64) -> io::Result<()> {
    if reachable_bytes < all_bytes - all_bytes / 10 {
        let loose = size(all_bytes - reachable_bytes);
        paragraph(out, "", &format!("Of that, {loose} is garbage or is held only by weak and soft references."))?;
    }
    if holders.is_empty() {
        return writeln!(out, "\nNo object holds a large part of the heap.");
    }
    writeln!(out, "\nWhat holds the most:")?;
    for (holder, number) in holders.iter().zip(1..=MOST_HOLDERS) {
        let share = percent(holder.retained_bytes, reachable_bytes);
        write_holder(out, number, &format!("{} ({share}%)", size(holder.retained_bytes)), holder)?;
    }
    Ok(())
}

fn write_holder(out: &mut impl Write, number: usize, figures: &str, holder: &Holder) -> io::Result<()> {
    let Holder { class, objects, mostly, path, .. } = holder;
    let (holders, of_largest) = match objects {
        1 => (format!("one {class}"), "It holds"),
        _ => (format!("{} of {class}", counted(*objects, "object")), "The largest holds"),
    };
    let contents = mostly
        .as_ref()
        .map_or(String::new(), |(class, number)| format!(" {of_largest} {} of {class}.", counted(*number, "object")));
    writeln!(out)?;
    paragraph(out, &format!("{number}. "), &format!("{figures} in {holders}.{contents}"))?;
    if let Some(field) = &holder.thread_local {
        paragraph(out, "   ", &format!("It is under the ThreadLocal in {field}."))?;
    }
    if holder.is_shared {
        paragraph(out, "   ", "Several paths lead there. This is the shortest:")?;
    }
    let mut steps = path.clone();
    if let omitted @ 2.. = steps.len().saturating_sub(MOST_STEPS) {
        steps.splice(MOST_STEPS / 2..MOST_STEPS / 2 + omitted, ["… (--json has more)".to_owned()]);
    }
    steps
        .iter()
        .enumerate()
        .try_for_each(|(position, step)| paragraph(out, if position == 0 { "     " } else { "   → " }, step))
}

fn signed(old: u64, new: u64, text: fn(u64) -> String) -> String {
    match new.cmp(&old) {
        std::cmp::Ordering::Equal => String::new(),
        order => format!("{}{}", if order.is_gt() { '+' } else { '-' }, text(new.abs_diff(old))),
    }
}

pub fn change(out: &mut impl Write, old: &Dump, new: &Dump) -> io::Result<()> {
    let describe = |dump: &Dump| {
        format!("{} in {} ({})", size(dump.census.total_bytes()), counted(dump.objects, "object"), dump.name)
    };
    paragraph(out, "", &format!("From {} to {}", describe(old), describe(new)))
}

pub fn grown_holders(out: &mut impl Write, changes: &[HolderChange]) -> io::Result<()> {
    let growth = |change: &HolderChange| change.new_retained_bytes - change.old_retained_bytes;
    let Some(most) = changes.first().map(growth) else { return writeln!(out, "\nNo holder has grown.") };
    writeln!(out, "\nWhat grew the most:")?;
    for (change, number) in changes.iter().filter(|change| growth(change) >= most / 100).zip(1..=MOST_HOLDERS) {
        let figures = format!("+{}, to {},", size(growth(change)), size(change.new_retained_bytes));
        write_holder(out, number, &figures, &change.holder)?;
    }
    Ok(())
}

pub fn changed_classes(out: &mut impl Write, rows: &[ClassChange], all: usize) -> io::Result<()> {
    if all == 0 {
        return writeln!(out, "\nNo class has changed.");
    }
    let retained = |row: &ClassChange| Some(signed(row.old_retained_bytes?, row.new_retained_bytes?, size));
    let mut table = Table::new("class", rows.iter().map(|row| (String::new(), row.class.clone())));
    table.column("bytes", 0, rows.iter().map(|row| signed(row.old_bytes, row.new_bytes, size)));
    table.column("objects", 0, rows.iter().map(|row| signed(row.old_count, row.new_count, count)));
    table.column("retained", 0, rows.iter().map(|row| retained(row).unwrap_or_default()));
    table.column("objects now", 1, rows.iter().map(|row| count(row.new_count)));
    finish(out, table, all - rows.len())
}

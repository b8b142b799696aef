//! The view of objects and bytes by class and stack.

use std::cmp::Reverse;
use std::io::{self, Write};

use anyhow::ensure;
use callreel_analysis::text::qualified_name;
use callreel_analysis::units::{count, counted, size};
use callreel_analysis::{AllocationRow, Allocations, Caveat, Grouping, Selection};
use callreel_source::{Progress, SourceError};
use serde_json::{Value, json};

use super::view::{Layout, Sort, View, percent};
use crate::output::table::Table;
use crate::output::text::{paragraph, readable_name};

/// The most frames of a stack that the text shows.
const TEXT_FRAMES: usize = 6;
const ESTIMATE_MARK: &str = "≈";

pub struct Allocated {
    sums: Allocations,
    grouping: Grouping,
    /// Before the filters.
    has_any: bool,
}

impl Allocated {
    pub fn new(grouping: Grouping, sort: Option<Sort>) -> anyhow::Result<Self> {
        let is_known = matches!(sort, None | Some(Sort::Bytes | Sort::Objects | Sort::Name));
        ensure!(is_known, "allocations can be sorted by bytes, objects or name");
        Ok(Self { sums: Allocations::default(), grouping, has_any: false })
    }

    fn sorted(&self, layout: &Layout) -> Vec<AllocationRow<'_>> {
        let mut rows = match self.grouping {
            Grouping::Method => self.sums.rows(),
            Grouping::Class => self.sums.by_class(),
            Grouping::Package => {
                self.sums.grouped(|class| class.rsplit_once('.').map_or("(default package)", |(package, _)| package))
            }
        };
        match layout.sort {
            Sort::Objects => rows.sort_by_key(|row| Reverse(row.count)),
            Sort::Name => rows.sort_by_key(|row| row.class),
            _ => {}
        }
        rows
    }

    /// The lines under a row's class.
    fn stack_lines(&self, row: &AllocationRow) -> Vec<String> {
        let frames = row.stack.iter().take(TEXT_FRAMES).map(|frame| readable_name(&self.sums.methods()[frame.get()]));
        let more = match row.stack.len().saturating_sub(TEXT_FRAMES) {
            _ if row.is_cut => Some("… and more frames".to_owned()),
            0 => None,
            more => Some(format!("… and {}", counted(more as u64, "more frame"))),
        };
        frames.chain(more).collect()
    }
}

fn totals_line(rows: &[AllocationRow]) -> String {
    let of = |exact: bool| {
        let figures = rows.iter().filter(|row| row.exact == exact).map(|row| (row.count, row.bytes));
        let (objects, bytes) = figures.reduce(|a, b| (a.0.saturating_add(b.0), a.1.saturating_add(b.1)))?;
        Some(format!("{}{} in {}", if exact { "" } else { "an estimated " }, size(bytes), counted(objects, "object")))
    };
    format!("Allocated: {}.", [of(true), of(false)].into_iter().flatten().collect::<Vec<_>>().join(", and "))
}

impl View for Allocated {
    const KEY: &'static str = "allocations";
    const TEXT_ROWS: usize = 15;
    const SORT: Sort = Sort::Bytes;

    fn add(&mut self, selection: &Selection, _: &dyn Progress) -> Result<(), SourceError> {
        self.has_any |= selection.has_allocations();
        self.sums.add(selection);
        Ok(())
    }

    fn rows(&self, layout: &Layout) -> impl Iterator<Item = Value> {
        self.sorted(layout).into_iter().take(layout.top).map(|row| {
            let stack: Vec<_> =
                row.stack.iter().map(|frame| qualified_name(&self.sums.methods()[frame.get()])).collect();
            json!({
                "class": row.class, "count": row.count, "bytes": row.bytes, "exact": row.exact, "stack": stack,
                "stack_is_cut": row.is_cut,
            })
        })
    }

    fn columns(_: &Layout) -> Vec<String> {
        ["class", "count", "bytes", "exact", "stack", "stack_is_cut"].map(str::to_owned).into()
    }

    fn write_text(&self, out: &mut impl Write, layout: &Layout) -> io::Result<()> {
        let all = self.sorted(layout);
        if all.is_empty() {
            let why = match self.has_any {
                true => "No allocation passes the filters.",
                false => {
                    "No allocation was recorded; record with --alloc CLASS, --count-allocs or --alloc-sample 512K."
                }
            };
            return paragraph(out, "", why);
        }
        let rows = &all[..layout.top.min(all.len())];
        let (mut names, mut figures) = (Vec::new(), Vec::new());
        for row in rows {
            names.push((String::new(), row.class.to_owned()));
            figures.push(Some(row));
            names.extend(self.stack_lines(row).into_iter().map(|line| ("  ".to_owned(), line)));
            figures.resize(names.len(), None);
        }
        let title = match self.grouping {
            Grouping::Package => "package",
            _ if rows.iter().all(|row| row.stack.is_empty()) => "class",
            _ => "class, and where it was made",
        };
        let mut table = Table::new(title, names.into_iter());
        let whole = all.iter().map(|row| row.bytes).fold(0, u64::saturating_add);
        let mut column = |title, spare, cell: &dyn Fn(&AllocationRow) -> String| {
            let marked = |row: &AllocationRow| format!("{}{}", if row.exact { "" } else { ESTIMATE_MARK }, cell(row));
            table.column(title, spare, figures.iter().map(|row| row.map(marked).unwrap_or_default()));
        };
        column("bytes", 0, &|row| size(row.bytes));
        column("%", 1, &|row| percent(row.bytes, whole));
        column("objects", 0, &|row| count(row.count));
        if rows.iter().any(|row| row.stack.len() > TEXT_FRAMES) {
            table.mention("whole stacks (--json or --csv)");
        }
        layout.finish(out, table, all.len(), "row")?;
        writeln!(out)?;
        if all.iter().any(|row| !row.exact) {
            paragraph(out, &format!("{ESTIMATE_MARK} "), "marks estimates.")?;
        }
        paragraph(out, "", &totals_line(&all))
    }

    fn caveats(&self) -> Vec<Caveat> {
        self.sums.caveats()
    }
}

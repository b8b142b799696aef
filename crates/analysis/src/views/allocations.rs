//! The view of objects and bytes by class and stack.

use std::cmp::Reverse;
use std::io::{self, Write};

use callreel_model::Method;
use callreel_source::{Progress, SourceError};
use serde::{Serialize, Serializer};

use super::{Layout, Sort, View};
use crate::table::Table;
use crate::text::{qualified_name, readable_name};
use crate::units::{count, counted, percent, size};
use crate::{AllocationFigures, Allocations, Caveat, Grouping, LiveFigures, Selection};

/// The most frames of a stack that the text shows.
const TEXT_FRAMES: usize = 6;
const TEXT_LABELS: usize = 3;
const ESTIMATE_MARK: &str = "≈";

#[derive(Serialize)]
pub struct AllocationRow<'a> {
    pub class: &'a str,
    pub count: u64,
    pub bytes: u64,
    pub exact: bool,
    /// Innermost first.
    #[serde(serialize_with = "qualified_names")]
    pub stack: Vec<&'a Method>,
    pub stack_is_cut: bool,
    /// What was still reachable at the end. Null without `--live`.
    pub live_count: Option<u64>,
    pub live_bytes: Option<u64>,
    /// The same by request or test, most bytes first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub live_labels: Vec<LiveLabel>,
}

#[derive(Serialize)]
pub struct LiveLabel {
    pub label: String,
    pub live_count: u64,
    pub live_bytes: u64,
}

fn qualified_names<S: Serializer>(stack: &[&Method], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(stack.iter().map(|method| qualified_name(method)))
}

pub struct Allocated {
    sums: Allocations,
    grouping: Grouping,
    /// Before the filters.
    has_any: bool,
}

impl Allocated {
    pub fn new(grouping: Grouping) -> Self {
        Self { sums: Allocations::default(), grouping, has_any: false }
    }

    fn sorted(&self, layout: &Layout) -> Vec<AllocationFigures<'_>> {
        let mut rows = match self.grouping {
            Grouping::Method => self.sums.rows(),
            Grouping::Class => self.sums.by_class(),
            Grouping::Package => {
                self.sums.grouped(|class| class.rsplit_once('.').map_or("(default package)", |(package, _)| package))
            }
        };
        match layout.sort {
            Sort::Objects => rows.sort_by_key(|row| Reverse((row.live.as_ref().map(|live| live.count), row.count))),
            Sort::Name => rows.sort_by_key(|row| row.class),
            _ => rows.sort_by_key(|row| Reverse(row.live.as_ref().map(|live| live.bytes))),
        }
        rows
    }
}

impl AllocationRow<'_> {
    /// The lines under its class.
    fn stack_lines(&self) -> Vec<String> {
        let frames = self.stack.iter().take(TEXT_FRAMES).map(|method| readable_name(method));
        let more = match self.stack.len().saturating_sub(TEXT_FRAMES) {
            _ if self.stack_is_cut => Some("… and more frames".to_owned()),
            0 => None,
            more => Some(format!("… and {}", counted(more as u64, "more frame"))),
        };
        let labels = self.live_labels.iter().take(TEXT_LABELS);
        let labels = labels.map(|it| format!("under {}: {} live", it.label, count(it.live_count)));
        frames.chain(more).chain(labels).collect()
    }
}

fn totals_line(rows: &[AllocationFigures]) -> String {
    let of = |exact: bool| {
        let figures = rows.iter().filter(|row| row.exact == exact).map(|row| (row.count, row.bytes));
        let (objects, bytes) = figures.reduce(|a, b| (a.0.saturating_add(b.0), a.1.saturating_add(b.1)))?;
        Some(format!("{}{} in {}", if exact { "" } else { "an estimated " }, size(bytes), counted(objects, "object")))
    };
    let allocated =
        format!("Allocated: {}.", [of(true), of(false)].into_iter().flatten().collect::<Vec<_>>().join(", and "));
    let live = rows.iter().filter_map(|row| row.live.as_ref()).map(|live| live.bytes).reduce(u64::saturating_add);
    allocated
        + &live.map_or(String::new(), |bytes| format!(" Live, which is still reachable at the end: {}.", size(bytes)))
}

impl View for Allocated {
    const NAME: &'static str = "allocations";
    const SUMS_CALLS: bool = false;
    const TEXT_ROWS: usize = 15;
    const SORT: Sort = Sort::Bytes;
    type Row<'a> = AllocationRow<'a>;

    fn add(&mut self, selection: &Selection, _: &dyn Progress) -> Result<(), SourceError> {
        self.has_any |= selection.has_allocations();
        self.sums.add(selection)
    }

    fn rows(&self, layout: &Layout) -> impl Iterator<Item = AllocationRow<'_>> {
        self.sorted(layout).into_iter().take(layout.top).map(|sum| AllocationRow {
            class: sum.class,
            count: sum.count,
            bytes: sum.bytes,
            exact: sum.exact,
            stack: sum.stack.iter().map(|frame| &*self.sums.methods()[frame.get()]).collect(),
            stack_is_cut: sum.is_cut,
            live_count: sum.live.as_ref().map(|live| live.count),
            live_bytes: sum.live.as_ref().map(|live| live.bytes),
            live_labels: (sum.live.iter().flat_map(LiveFigures::labels))
                .map(|(label, [live_count, live_bytes])| LiveLabel { label: label.to_owned(), live_count, live_bytes })
                .collect(),
        })
    }

    fn columns(_: &Layout) -> Vec<String> {
        ["class", "count", "bytes", "exact", "stack", "stack_is_cut", "live_count", "live_bytes"]
            .map(str::to_owned)
            .into()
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
            return layout.paragraph(out, "", why);
        }
        let rows: Vec<_> = self.rows(layout).collect();
        let mut names = Vec::new();
        let mut figures = Vec::new();
        for row in &rows {
            names.push((String::new(), row.class.to_owned()));
            figures.push(Some(row));
            names.extend(row.stack_lines().into_iter().map(|line| ("  ".to_owned(), line)));
            figures.resize(names.len(), None);
        }
        let title = match self.grouping {
            Grouping::Package => "package",
            _ if rows.iter().all(|row| row.stack.is_empty()) => "class",
            _ => "class, and where it was made",
        };
        let mut table = Table::new(title, names.into_iter());
        let whole = all.iter().map(|row| row.bytes).fold(0, u64::saturating_add);
        let mut column = |title, spare, cell: &dyn Fn(&AllocationRow) -> Option<String>| {
            let marked =
                |row: &AllocationRow| Some(format!("{}{}", if row.exact { "" } else { ESTIMATE_MARK }, cell(row)?));
            table.column(title, spare, figures.iter().map(|row| row.and_then(marked).unwrap_or_default()));
        };
        column("live bytes", 0, &|row| row.live_bytes.map(size));
        column("live objects", 0, &|row| row.live_count.map(count));
        column("bytes", 0, &|row| Some(size(row.bytes)));
        column("%", 1, &|row| Some(percent(row.bytes, whole)));
        column("objects", 0, &|row| Some(count(row.count)));
        if rows.iter().any(|row| row.stack.len() > TEXT_FRAMES) {
            table.mention("whole stacks (--json or --csv)");
        }
        layout.finish(out, table, all.len(), "row")?;
        writeln!(out)?;
        if all.iter().any(|row| !row.exact) {
            layout.paragraph(out, &format!("{ESTIMATE_MARK} "), "marks estimates.")?;
        }
        layout.paragraph(out, "", &totals_line(&all))
    }

    fn caveats(&self, _: &Layout) -> Vec<Caveat> {
        self.sums.caveats()
    }
}

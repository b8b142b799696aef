//! The views with one row for each request's label, for each test, and for each statement.

use std::cmp::Reverse;
use std::io::{self, Write};

use callreel_model::note::LabelKind;
use callreel_source::{Progress, SourceError};
use foldhash::HashMap;
use serde::Serialize;
use ts_rs::TS;

use super::cells::unless_zero;
use super::methods::MethodRowTimes;
use super::{Layout, Sort, View};
use crate::table::Table;
use crate::units::{count, duration, percent};
use crate::{Caveat, CaveatKind, LabelFigures, Labels, Selection};

#[derive(Serialize, TS)]
pub struct RequestRow<'a> {
    pub label: &'a str,
    #[serde(flatten)]
    pub figures: LabelRowFigures<'a>,
    /// The statements that ran under all of them on any thread, and their time.
    pub queries: u64,
    pub query_ns: Option<u64>,
}

#[derive(Serialize, TS)]
pub struct StatementRow<'a> {
    pub statement: &'a str,
    #[serde(flatten)]
    pub figures: LabelRowFigures<'a>,
    /// Those under which it ran, the most frequent first.
    pub requests: Vec<RequestShare<'a>>,
}

#[derive(Serialize, TS)]
pub struct RequestShare<'a> {
    pub label: &'a str,
    pub count: u64,
}

#[derive(Serialize, TS)]
pub struct LabelRowFigures<'a> {
    pub count: u64,
    /// Null if the trace only counts. The exclusive time is that outside other labels.
    pub wall: Option<MethodRowTimes>,
    pub threw: u64,
    pub partial: u64,
    pub slowest: Option<SlowestLabel<'a>>,
}

#[derive(Serialize, TS)]
pub struct SlowestLabel<'a> {
    pub thread: &'a str,
    pub thread_id: u32,
    pub start_ns: u64,
    pub wall_ns: u64,
    /// `--label` takes it after `#`. A statement has none.
    pub number: Option<u64>,
}

#[derive(Default)]
struct Sums {
    labels: Labels,
    lacks_times: bool,
    is_sampled: bool,
    ignores_focus: bool,
}

#[derive(Default)]
pub struct Units<const ARE_TESTS: bool>(Sums);

pub type Requests = Units<false>;
pub type Tests = Units<true>;

#[derive(Default)]
pub struct Statements(Sums);

impl Sums {
    fn add(&mut self, selection: &Selection) -> Result<(), SourceError> {
        self.lacks_times |= selection.only_counts();
        self.is_sampled |= selection.trace().facts().is_sampled();
        self.ignores_focus |= selection.only_counts() && !selection.filters().focus.is_empty();
        self.labels.add(selection)
    }

    fn sorted(&self, kind: LabelKind, layout: &Layout) -> Vec<&LabelFigures> {
        let mut rows: Vec<_> = self.labels.of_kind(kind).collect();
        let figure = |row: &LabelFigures| match layout.sort {
            Sort::Name => None,
            Sort::Own => Some(row.total_ns.saturating_sub(row.inner_ns)),
            Sort::Calls => Some(row.count),
            Sort::Min => row.spread().map(|spread| spread.min_ns),
            Sort::Median => row.spread().map(|spread| spread.median_ns),
            Sort::P99 => row.spread().map(|spread| spread.p99_ns),
            Sort::Max => row.spread().map(|spread| spread.max_ns),
            _ => Some(row.total_ns),
        };
        rows.sort_by_cached_key(|row| (Reverse(figure(row)), &row.text));
        rows
    }

    fn figures<'a>(&self, row: &'a LabelFigures) -> LabelRowFigures<'a> {
        let spread = row.spread();
        let wall = MethodRowTimes {
            inclusive_ns: row.total_ns,
            exclusive_ns: row.total_ns.saturating_sub(row.inner_ns),
            min_ns: spread.map(|spread| spread.min_ns),
            median_ns: spread.map(|spread| spread.median_ns),
            p99_ns: spread.map(|spread| spread.p99_ns),
            max_ns: spread.map(|spread| spread.max_ns),
            error_ns: 0,
            exclusive_error_ns: 0,
        };
        let slowest = row.slowest.as_ref().map(|it| SlowestLabel {
            thread: &it.thread_name,
            thread_id: it.thread.0,
            start_ns: it.span.start_ns,
            wall_ns: it.span.duration_ns,
            number: unless_zero(it.number),
        });
        LabelRowFigures {
            count: row.count,
            wall: (!self.lacks_times).then_some(wall),
            threw: row.threw,
            partial: row.partial,
            slowest,
        }
    }

    /// `more` adds the columns of one view.
    fn write(
        &self,
        out: &mut impl Write,
        layout: &Layout,
        kind: LabelKind,
        more: impl FnOnce(&mut Table, &[&LabelFigures]),
    ) -> io::Result<()> {
        let (noun, source) = match kind {
            LabelKind::Http => ("request", "servlets, Spring MVC and the JDK's HTTP server"),
            LabelKind::Test => ("test", "JUnit and TestNG"),
            _ => ("statement", "JDBC"),
        };
        let all = self.sorted(kind, layout);
        if all.is_empty() {
            let why = if self.is_sampled {
                "Samples have no labels; record with --mode auto, the default.".to_owned()
            } else {
                format!("They are noted for {source}, unless --no-labels is given.")
            };
            return layout.paragraph(out, "", &format!("No {noun}s to show. {why}"));
        }
        let shown = &all[..all.len().min(layout.top)];
        let rows: Vec<_> = shown.iter().map(|row| self.figures(row)).collect();
        let whole_ns = all.iter().map(|row| row.total_ns).fold(0, u64::saturating_add);
        let mut table = Table::of_texts(noun, shown.iter().map(|row| row.text.to_string()));
        let times = |time: fn(MethodRowTimes) -> Option<u64>| {
            rows.iter().map(move |row| row.wall.and_then(time).map(duration).unwrap_or_default())
        };
        table.column("total", 0, times(|wall| Some(wall.inclusive_ns)));
        table.column(
            "%",
            4,
            rows.iter().map(|row| row.wall.map(|it| percent(it.inclusive_ns, whole_ns)).unwrap_or_default()),
        );
        table.column("count", 0, rows.iter().map(|row| count(row.count)));
        table.column("median", 0, times(|wall| wall.median_ns));
        table.column("p99", if layout.sort == Sort::P99 { 0 } else { 3 }, times(|wall| wall.p99_ns));
        table.column("max", 0, times(|wall| wall.max_ns));
        more(&mut table, shown);
        table.column("threw", 2, rows.iter().map(|row| unless_zero(row.threw).map(count).unwrap_or_default()));
        table.column("partial", 5, rows.iter().map(|row| unless_zero(row.partial).map(count).unwrap_or_default()));
        layout.finish(out, table, all.len(), noun)
    }

    fn caveats(&self) -> Vec<Caveat> {
        let message = "--focus does not narrow the labels of a trace that only counts.";
        Vec::from_iter(self.ignores_focus.then(|| Caveat { kind: CaveatKind::Warning, message: message.to_owned() }))
    }
}

/// Labels have times on the wall clock alone, whichever clocks are shown.
fn columns(plain: &[&str], layout: &Layout) -> Vec<String> {
    let layout = Layout { has_wall: layout.has_wall || layout.has_cpu, has_cpu: false, ..*layout };
    layout.csv_columns(plain, &["inclusive_ns", "exclusive_ns", "min_ns", "median_ns", "p99_ns", "max_ns"])
}

impl<const ARE_TESTS: bool> Units<ARE_TESTS> {
    const KIND: LabelKind = if ARE_TESTS { LabelKind::Test } else { LabelKind::Http };
}

impl<const ARE_TESTS: bool> View for Units<ARE_TESTS> {
    const NAME: &'static str = if ARE_TESTS { "tests" } else { "requests" };
    const SUMS_CALLS: bool = false;
    type Row<'a> = RequestRow<'a>;

    fn add(&mut self, selection: &Selection, _: &dyn Progress) -> Result<(), SourceError> {
        self.0.add(selection)
    }

    fn rows(&self, layout: &Layout) -> impl Iterator<Item = RequestRow<'_>> {
        self.0.sorted(Self::KIND, layout).into_iter().take(layout.top).map(|row| RequestRow {
            label: &row.text,
            figures: self.0.figures(row),
            queries: row.queries,
            query_ns: (!self.0.lacks_times).then_some(row.query_ns),
        })
    }

    fn columns(layout: &Layout) -> Vec<String> {
        columns(&["label", "count", "queries", "query_ns", "threw", "partial"], layout)
    }

    fn write_text(&self, out: &mut impl Write, layout: &Layout) -> io::Result<()> {
        self.0.write(out, layout, Self::KIND, |table, rows| {
            table.column("queries", 0, rows.iter().map(|row| unless_zero(row.queries).map(count).unwrap_or_default()));
            table.column(
                "in SQL",
                1,
                rows.iter().map(|row| unless_zero(row.query_ns).map(duration).unwrap_or_default()),
            );
        })
    }

    fn caveats(&self, _: &Layout) -> Vec<Caveat> {
        self.0.caveats()
    }
}

impl View for Statements {
    const NAME: &'static str = "sql";
    const SUMS_CALLS: bool = false;
    type Row<'a> = StatementRow<'a>;

    fn add(&mut self, selection: &Selection, _: &dyn Progress) -> Result<(), SourceError> {
        self.0.add(selection)
    }

    fn rows(&self, layout: &Layout) -> impl Iterator<Item = StatementRow<'_>> {
        let mut requests = HashMap::<&str, Vec<_>>::default();
        for (outer, inner, nested) in self.0.labels.nested().filter(|(outer, ..)| outer.kind == LabelKind::Http) {
            requests.entry(&inner.text).or_default().push(RequestShare { label: &outer.text, count: nested.count });
        }
        self.0.sorted(LabelKind::Sql, layout).into_iter().take(layout.top).map(move |row| {
            let mut requests = requests.remove(&*row.text).unwrap_or_default();
            requests.sort_by_key(|share| (Reverse(share.count), share.label));
            StatementRow { statement: &row.text, figures: self.0.figures(row), requests }
        })
    }

    fn columns(layout: &Layout) -> Vec<String> {
        columns(&["statement", "count", "threw", "partial"], layout)
    }

    fn write_text(&self, out: &mut impl Write, layout: &Layout) -> io::Result<()> {
        self.0.write(out, layout, LabelKind::Sql, |_, _| {})
    }

    fn caveats(&self, _: &Layout) -> Vec<Caveat> {
        self.0.caveats()
    }
}

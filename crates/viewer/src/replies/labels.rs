//! The tables of requests, tests and statements.

use callreel_analysis::views::labels::{LabelRowFigures, RequestRow, StatementRow, Statements, Units};
use callreel_analysis::views::{Layout, Sort, View};
use callreel_model::{ThreadId, ThreadIndex};
use callreel_source::Trace;
use serde::{Serialize, Serializer};
use ts_rs::TS;

use super::with_plain_text;

/// Those with the most time.
const MOST_ROWS: usize = 5000;

#[derive(Serialize, TS)]
pub struct LabelTable<Row> {
    rows: Vec<OfLabel<Row>>,
    /// With the rows that are left out.
    all: usize,
}

/// A view's row, with what leads from it to the timeline.
#[derive(Serialize, TS)]
struct OfLabel<Row> {
    /// What the label filter takes.
    key: String,
    /// The thread of the slowest, if that has calls.
    track: Option<u32>,
    row: PlainText<Row>,
}

#[derive(TS)]
struct PlainText<Row>(Row);

impl<Row: Serialize> Serialize for PlainText<Row> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        with_plain_text(&self.0, serializer)
    }
}

/// Without a trace, no row leads to a timeline.
pub fn requests<'a, const ARE_TESTS: bool>(
    view: &'a Units<ARE_TESTS>,
    layout: &Layout,
    trace: Option<&Trace>,
) -> LabelTable<RequestRow<'a>> {
    table(view, layout, |row| (row.label.to_owned(), track(&row.figures, trace)))
}

pub fn statements<'a>(view: &'a Statements, layout: &Layout, trace: Option<&Trace>) -> LabelTable<StatementRow<'a>> {
    table(view, layout, |row| (row.statement.to_owned(), track(&row.figures, trace)))
}

fn table<'a, V: View>(
    view: &'a V,
    layout: &Layout,
    lead: impl Fn(&V::Row<'a>) -> (String, Option<u32>),
) -> LabelTable<V::Row<'a>> {
    let layout = Layout { sort: Sort::Total, ..*layout };
    let mut rest = view.rows(&layout);
    let rows = rest.by_ref().take(MOST_ROWS).map(|row| {
        let (key, track) = lead(&row);
        OfLabel { key, track, row: PlainText(row) }
    });
    let rows: Vec<_> = rows.collect();
    LabelTable { all: rows.len() + rest.count(), rows }
}

fn track(figures: &LabelRowFigures, trace: Option<&Trace>) -> Option<u32> {
    let ThreadIndex(index) = trace?.thread_index(ThreadId(figures.slowest.as_ref()?.thread_id))?;
    Some(index)
}

//! One call: its times, what held it up, and its stack.

use std::ops::RangeInclusive;

use callreel_analysis::text::Plain;
use callreel_analysis::{Selection, WaitTotals};
use callreel_model::note::Span;
use callreel_model::{MethodIndex, ThreadIndex};
use serde::Serialize;
use ts_rs::TS;

use super::Document;
use super::picture::ends;
use crate::question::{Question, Refusal};
use crate::scope::Scope;
use crate::search::Search;
use crate::timeline::{CallPlace, Direction, FoundCall, Wanted};

/// The innermost of a deeper stack.
const MOST_CALLERS: usize = 1000;

#[derive(Serialize, TS)]
#[serde(rename_all = "camelCase")]
pub struct Call {
    id: String,
    thread: u32,
    thread_name: String,
    method: u32,
    start: u64,
    end: u64,
    row: u32,
    cpu_ns: Option<u64>,
    unwind: bool,
    partial: bool,
    /// Each kind's number, and its time.
    waits: Vec<(u8, u64)>,
    gc_ns: u64,
    /// Their ids and methods, innermost first.
    callers: Vec<(String, u32)>,
}

/// By `id`, or by where it is drawn. Null if there is none.
pub fn call(document: &Document, selection: &Selection, question: Question) -> Result<Option<Call>, Refusal> {
    if let Some(id) = question.optional("id")? {
        return describe(document, selection, Some(id));
    }
    let thread = ThreadIndex(question.index("track", selection.trace().threads().len())?);
    let method = MethodIndex(question.index("method", selection.methods().len())?);
    let times = [question.required("start")?, question.required("end")?];
    describe(
        document,
        selection,
        document.timeline.locate(selection, thread, method, times, question.optional("row")?)?,
    )
}

/// The next call of a method whose name holds `text`, among those that begin from `first` to `last`. After the last it starts again.
pub fn search(document: &Document, selection: &Selection, question: Question) -> Result<Option<Call>, Refusal> {
    let methods = matching(selection, &required_search(question)?);
    let (direction, cursor) = step(question)?;
    let range = range(question)?;
    let search = |cursor| {
        let id = document.timeline.search(selection, Wanted::Methods(&methods), cursor, direction)?;
        let call = id.map(|id| document.timeline.call(selection, id)).transpose()?.flatten();
        Ok::<_, Refusal>(call.filter(|call| range.contains(&call.slice.start)).map(|call| call.id))
    };
    let found = match range.contains(&cursor.0).then(|| search(cursor)).transpose()?.flatten() {
        None => search((if direction == Direction::Forward { *range.start() } else { *range.end() }, None))?,
        found => found,
    };
    describe(document, selection, found)
}

#[derive(Serialize, TS)]
pub struct Matches {
    count: u64,
    /// Of the call `id` among them, from 1.
    position: Option<u64>,
}

/// How many calls [`search`] steps through.
pub fn matches(document: &Document, scope: &Scope, question: Question) -> Result<Matches, Refusal> {
    let timeline = &document.timeline;
    let selection = document.selection(scope)?;
    let search = required_search(question)?;
    let methods = matching(&selection, &search);
    let range = range(question)?;
    let key = (scope.clone(), search, range.clone());
    let counts = document.known.matches.get_or(&key, || timeline.count(&selection, &methods, &range))?;
    let call = question.optional("id")?.map(|id| timeline.call(&selection, id)).transpose()?.flatten();
    let call = call.filter(|call| methods[call.slice.method.get()] && range.contains(&call.slice.start));
    let position =
        call.map(|call| timeline.position_among(&selection, &methods, &range, &counts, &call)).transpose()?;
    Ok(Matches { count: counts.iter().map(|(_, count)| count).sum(), position })
}

fn required_search(question: Question) -> Result<Search, Refusal> {
    Search::asked(question)?.ok_or_else(|| Refusal::bad("text is missing"))
}

fn matching(selection: &Selection, search: &Search) -> Vec<bool> {
    selection.methods().iter().map(|method| search.matches(method)).collect()
}

fn range(question: Question) -> Result<RangeInclusive<u64>, Refusal> {
    Ok(question.optional("first")?.unwrap_or(0)..=question.optional("last")?.unwrap_or(u64::MAX))
}

/// The call that an exception ended `at` this time.
pub fn unwound(document: &Document, selection: &Selection, question: Question) -> Result<Option<Call>, Refusal> {
    let thread = ThreadIndex(question.index("track", selection.trace().threads().len())?);
    describe(document, selection, document.timeline.unwound_at(selection, thread, question.required("at")?)?)
}

/// The next call in a row.
pub fn neighbour(document: &Document, selection: &Selection, question: Question) -> Result<Option<Call>, Refusal> {
    let thread = ThreadIndex(question.index("track", selection.trace().threads().len())?);
    let wanted = Wanted::Row(thread, question.required("row")?);
    let (direction, cursor) = step(question)?;
    describe(document, selection, document.timeline.search(selection, wanted, cursor, direction)?)
}

fn step(question: Question) -> Result<(Direction, (u64, Option<CallPlace>)), Refusal> {
    let direction = if question.flag("backward")? { Direction::Backward } else { Direction::Forward };
    Ok((direction, (question.required("at")?, question.optional("after")?)))
}

fn describe(document: &Document, selection: &Selection, id: Option<CallPlace>) -> Result<Option<Call>, Refusal> {
    let found = id.map(|id| document.timeline.call(selection, id)).transpose()?.flatten();
    let Some(FoundCall { id, slice, cpu_ns, callers }) = found else { return Ok(None) };
    let thread = id.block.thread;
    let facts = selection.trace().facts();
    let inside = |span: Span| {
        let [start, end] = ends(span);
        if facts.clocks.has_wall() { end.min(slice.end).saturating_sub(start.max(slice.start)) } else { 0 }
    };
    let mut waits = WaitTotals::default();
    let mut recorded = selection.recorded_waits(thread);
    recorded.skip_to(slice.start)?;
    while let Some(wait) = recorded.next().transpose()?.filter(|wait| wait.span.start_ns < slice.end) {
        waits.add(wait.data.kind, inside(wait.span));
    }
    Ok(Some(Call {
        id: id.to_string(),
        thread: thread.0,
        thread_name: Plain(&selection.thread(thread).name).to_string(),
        method: slice.method.0,
        start: slice.start,
        end: slice.end,
        row: slice.depth,
        cpu_ns,
        unwind: slice.unwind,
        partial: slice.partial,
        waits: waits.by_kind().map(|(kind, ns)| (kind as u8, ns)).collect(),
        gc_ns: document.gc_pauses.iter().map(|pause| inside(*pause)).fold(0, u64::saturating_add),
        callers: callers.iter().rev().take(MOST_CALLERS).map(|(id, method)| (id.to_string(), method.0)).collect(),
    }))
}

//! The tables `labels`, `values`, `waits`, `thrown` and `tasks`. Each is filled only when a statement names it.

use callreel_analysis::text::qualified_name;
use callreel_analysis::values::CallValues;
use callreel_analysis::{ListedCall, Selection};
use callreel_model::note::{AnnotationKind, Contention, LabelCount, LabelKind, Task, Thrown, Wait};
use callreel_model::{MethodId, ThreadId};
use callreel_source::Progress;
use rusqlite::types::Value as Cell;
use rusqlite::{Connection, Statement, params};
use serde_json::Value;

use crate::QueryError;

pub(crate) const SCHEMA: &str = "\
CREATE TABLE labels(thread_id INTEGER, thread TEXT, call_id INTEGER, kind TEXT, text TEXT, raw TEXT, request TEXT, \
start_ns INTEGER, wall_ns INTEGER, count INTEGER, threw INTEGER, partial INTEGER, number INTEGER);
CREATE TABLE \"values\"(thread_id INTEGER, thread TEXT, call_id INTEGER, method TEXT, start_ns INTEGER, \
wall_ns INTEGER, role TEXT, position INTEGER, name TEXT, value);
CREATE TABLE waits(thread_id INTEGER, thread TEXT, kind TEXT, method TEXT, start_ns INTEGER, wall_ns INTEGER, \
idle INTEGER, lock TEXT, holder TEXT);
CREATE TABLE thrown(thread_id INTEGER, thread TEXT, class TEXT, site TEXT, start_ns INTEGER, count INTEGER, message TEXT);
CREATE TABLE tasks(thread_id INTEGER, thread TEXT, kind TEXT, start_ns INTEGER, wall_ns INTEGER, origin_id INTEGER, \
origin TEXT, handed_ns INTEGER, number INTEGER, doubtful INTEGER);";

fn inserter<'c>(connection: &'c Connection, table: &str, columns: usize) -> rusqlite::Result<Statement<'c>> {
    connection.prepare(&format!("INSERT INTO main.\"{table}\" VALUES ({})", vec!["?"; columns].join(", ")))
}

fn method_name(selection: &Selection, id: Option<MethodId>) -> Option<String> {
    Some(qualified_name(selection.method(selection.noted_method(id?)?)))
}

fn thread_name(selection: &Selection, thread: ThreadId) -> String {
    selection.trace().thread_name(thread).into_owned()
}

fn request<'a>(outer: impl IntoIterator<Item = (LabelKind, &'a str)>) -> Option<&'a str> {
    outer.into_iter().find(|(kind, _)| *kind == LabelKind::Http).map(|(_, text)| text)
}

pub(crate) fn fill_labels(
    connection: &Connection,
    selection: &Selection,
    progress: &dyn Progress,
) -> Result<(), QueryError> {
    let mut insert = inserter(connection, "labels", 13)?;
    let none = None::<i64>;
    for counted in selection.trace().all_annotations::<LabelCount>() {
        let LabelCount { labels, count, .. } = counted?;
        let Some(((kind, text), outer)) = labels.split_last() else { continue };
        let request = request(outer.iter().map(|(kind, text)| (*kind, &**text)));
        insert.execute(params![
            none,
            none,
            none,
            kind.name(),
            &**text,
            none,
            request,
            none,
            none,
            count as i64,
            none,
            none,
            none
        ])?;
    }
    selection.list_calls(None, progress, |call| {
        let Some((label, outer)) = call.labels.split_last().filter(|_| call.carries_label) else { return Ok(()) };
        let span = selection.clip(label.span).unwrap_or(label.span);
        insert.execute(params![
            call.thread.0,
            thread_name(selection, call.thread),
            call.id.map(|id| id.0 as i64),
            label.kind.name(),
            &*label.text,
            label.raw,
            request(outer.iter().map(|label| (label.kind, &*label.text))),
            span.start_ns as i64,
            span.duration_ns as i64,
            !label.is_continued,
            label.threw,
            label.partial || span != label.span,
            Some(label.number as i64).filter(|number| *number != 0),
        ])?;
        Ok(())
    })
}

/// Objects stay JSON, for SQLite's functions.
fn cell(value: &Value) -> Cell {
    match value {
        Value::Null => Cell::Null,
        Value::Bool(flag) => Cell::from(*flag),
        Value::Number(number) => number.as_i64().map_or_else(|| number.as_f64().into(), Cell::from),
        Value::String(text) => Cell::Text(text.clone()),
        other => Cell::Text(other.to_string()),
    }
}

pub(crate) fn fill_values(
    connection: &Connection,
    selection: &Selection,
    progress: &dyn Progress,
) -> Result<(), QueryError> {
    let mut insert = inserter(connection, "values", 10)?;
    selection.list_calls(None, progress, |ListedCall { thread, id, span, capture, .. }| {
        let Some(capture) = capture else { return Ok(()) };
        let values = CallValues::from(&capture);
        let arguments =
            (0_i64..).zip(values.named_arguments()).map(|(at, (name, value))| ("argument", Some(at), name, value));
        let outcomes = [("result", &values.result), ("exception", &values.exception)];
        let outcomes = outcomes.into_iter().filter_map(|(role, value)| Some((role, None, role, value.as_ref()?)));
        for (role, position, name, value) in arguments.chain(outcomes) {
            insert.execute(params![
                thread.0,
                thread_name(selection, thread),
                id.map(|id| id.0 as i64),
                method_name(selection, Some(capture.method)),
                span.start_ns as i64,
                span.duration_ns as i64,
                role,
                position,
                name,
                cell(value),
            ])?;
        }
        Ok(())
    })
}

pub(crate) fn fill_waits(connection: &Connection, selection: &Selection, _: &dyn Progress) -> Result<(), QueryError> {
    let mut insert = inserter(connection, "waits", 9)?;
    for thread in selection.trace().annotated_threads(AnnotationKind::Wait).flatten() {
        let name = thread_name(selection, thread);
        let mut contentions = selection.trace().annotations::<Contention>(thread);
        for wait in selection.kept::<Wait>(thread) {
            let wait = wait?;
            let Some(span) = selection.clip(wait.span) else { continue };
            contentions.skip_to(wait.span.end_ns())?;
            let contention = contentions.peek()?.map(|it| &it.data).filter(|it| it.span == wait.span);
            let holder = contention.and_then(|it| it.holders.get(it.holders.len() / 2));
            insert.execute(params![
                thread.0,
                name,
                wait.kind.name(),
                method_name(selection, wait.method),
                span.start_ns as i64,
                span.duration_ns as i64,
                selection.is_idle(&wait),
                contention.map(|it| &*it.lock),
                holder.map(|(holder, _)| thread_name(selection, *holder)),
            ])?;
        }
    }
    Ok(())
}

pub(crate) fn fill_thrown(connection: &Connection, selection: &Selection, _: &dyn Progress) -> Result<(), QueryError> {
    let mut insert = inserter(connection, "thrown", 7)?;
    for thrown in selection.all_kept::<Thrown>() {
        let Thrown { thread, span, class, site, count, message } = thrown?;
        insert.execute(params![
            thread.map(|thread| thread.0),
            thread.map(|thread| thread_name(selection, thread)),
            selection.restored_class(&class),
            method_name(selection, site),
            thread.map(|_| span.start_ns as i64),
            count as i64,
            message,
        ])?;
    }
    Ok(())
}

pub(crate) fn fill_tasks(connection: &Connection, selection: &Selection, _: &dyn Progress) -> Result<(), QueryError> {
    let mut insert = inserter(connection, "tasks", 10)?;
    for task in selection.all_kept::<Task>() {
        let Task { thread, kind, span, origin, handed_ns, number, is_doubtful, .. } = task?;
        insert.execute(params![
            thread.0,
            thread_name(selection, thread),
            kind.name(),
            span.start_ns as i64,
            span.duration_ns as i64,
            origin.0,
            thread_name(selection, origin),
            handed_ns as i64,
            Some(number as i64).filter(|number| *number != 0),
            is_doubtful,
        ])?;
    }
    Ok(())
}

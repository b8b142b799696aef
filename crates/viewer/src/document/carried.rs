//! What one call carries, and who held the locks that a thread waited for.

use callreel_analysis::values::{CallValues, readable};
use callreel_analysis::{Locks, Selection};
use callreel_model::ThreadIndex;
use callreel_model::note::{Capture, Label, Span};
use serde::Serialize;
use ts_rs::TS;

use super::Document;
use crate::question::{Question, Refusal};
use crate::replies::plain;
use crate::timeline::FoundCall;

const MOST_LOCKS: usize = 3;
const MOST_HOLDERS: usize = 3;

#[derive(Serialize, TS)]
pub struct Carried {
    /// Outermost first.
    labels: Vec<CallLabel>,
    /// Each argument's name and value, and then the result or the exception.
    values: Vec<(String, String)>,
}

#[derive(Serialize, TS)]
struct CallLabel {
    kind: &'static str,
    /// What the label filter takes.
    key: String,
    text: String,
    raw: Option<String>,
    /// That of a request or a test.
    number: Option<u64>,
}

#[derive(Serialize, TS)]
pub struct HeldLock {
    name: String,
    ns: u64,
    /// Each thread, what it was doing, and for how long.
    holders: Vec<(String, String, u64)>,
}

/// Null if there is no such call.
pub fn carried(document: &Document, question: Question) -> Result<Option<Carried>, Refusal> {
    let base = &*document.base;
    let Some(call) = document.timeline.call(base, question.required("id")?)? else { return Ok(None) };
    let mut carried = Carried { labels: Vec::new(), values: Vec::new() };
    if !base.trace().facts().clocks.has_wall() {
        return Ok(Some(carried));
    }
    for label in base.kept::<Label>(base.thread(call.id.block.thread).id).from(call.slice.start.saturating_add(1)) {
        let Label { span, kind, text, raw, hides_outer, number, .. } = label?;
        if span.start_ns > call.slice.start {
            break;
        }
        if hides_outer {
            carried.labels.clear();
        }
        let raw = raw.as_deref().map(plain);
        let number = (number != 0).then_some(number);
        let label = CallLabel { kind: kind.name(), key: text.to_string(), text: plain(&text), raw, number };
        carried.labels.extend((!text.is_empty()).then_some(label));
    }
    if let Some(values) = capture_of(document, &call)?.as_ref().map(CallValues::from) {
        let arguments = values.named_arguments().map(|(name, value)| (name, readable(value)));
        let result = values.result.as_ref().map(|result| ("Result", readable(result)));
        let all = arguments.chain(result).chain(values.exception_text().map(|text| ("Exception", text)));
        carried.values = all.map(|(name, value)| (plain(name), plain(&value))).collect();
    }
    Ok(Some(carried))
}

fn capture_of(document: &Document, call: &FoundCall) -> Result<Option<Capture>, Refusal> {
    let base = &*document.base;
    let mut innermost = None;
    for capture in base.kept::<Capture>(base.thread(call.id.block.thread).id).from(call.slice.end) {
        let capture = capture?;
        if capture.span.start_ns > call.slice.start {
            break;
        } else if base.noted_method(capture.method) == Some(call.slice.method) {
            innermost = Some(capture);
        }
    }
    // In a recursion it may be that of a call further out.
    let outer = call.callers.iter().rfind(|(_, method)| *method == call.slice.method);
    let outer = outer.map(|(place, _)| document.timeline.call(base, *place)).transpose()?.flatten();
    Ok(innermost.filter(|capture| outer.is_none_or(|outer| outer.slice.start < capture.span.start_ns)))
}

/// Those for which a thread waited from `start` to `end`.
pub fn held_locks(base: &Selection, question: Question) -> Result<Vec<HeldLock>, Refusal> {
    let thread = base.thread(ThreadIndex(question.index("track", base.trace().threads().len())?)).id;
    let stretch = Span::between(question.required("start")?, question.required("end")?);
    let locks = Locks::within(base, thread, stretch)?.locks.into_iter().take(MOST_LOCKS).map(|lock| {
        let holders = lock.holders.iter().take(MOST_HOLDERS);
        let holders = holders.map(|holder| (plain(&holder.thread), plain(&holder.doing.phrase()), holder.wait_ns));
        HeldLock { name: plain(&lock.name), ns: lock.wait_ns, holders: holders.collect() }
    });
    Ok(locks.collect())
}

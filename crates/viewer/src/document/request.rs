//! One request's hand-offs, and the path through its threads that decided how long it took.

use callreel_analysis::{Selection, Tasks};
use callreel_model::note::{Label, Span};
use callreel_model::{ThreadId, ThreadIndex};
use serde::Serialize;
use ts_rs::TS;

use crate::question::Refusal;

const MOST_ARROWS: usize = 2000;

#[derive(Default, Serialize, TS)]
#[serde(rename_all = "camelCase")]
pub struct RequestPicture {
    hand_offs: Vec<Arrow>,
    path: Vec<Stretch>,
}

#[derive(Serialize, TS)]
#[serde(rename_all = "camelCase")]
struct Arrow {
    /// Each end is a track and a time.
    from: (u32, u64),
    to: (u32, u64),
    is_doubtful: bool,
}

#[derive(Serialize, TS)]
#[serde(rename_all = "camelCase")]
struct Stretch {
    track: u32,
    start: u64,
    end: u64,
    /// A task had yet to start there.
    is_queued: bool,
}

/// The selection keeps that request.
pub fn picture(selection: &Selection, number: u64) -> Result<RequestPicture, Refusal> {
    let mut first = None;
    let mut answered_ns = 0;
    let mut last_ns = 0;
    for label in selection.all_kept::<Label>() {
        let label = label?;
        if label.number == number {
            last_ns = last_ns.max(label.span.end_ns());
            answered_ns = answered_ns.max(label.method.map_or(0, |_| label.span.end_ns()));
            first = first.or((!label.is_continued).then_some(label));
        }
    }
    let Some(Label { thread, span, .. }) = first else { return Ok(RequestPicture::default()) };
    let tasks = Tasks::of(selection, thread, span, number, last_ns)?;
    let track = |thread: ThreadId| selection.trace().thread_index(thread).map(|ThreadIndex(index)| index);
    let arrows = tasks.all.iter().filter_map(|task| {
        let from = (track(task.origin)?, task.handed_ns);
        Some(Arrow { from, to: (track(task.thread)?, task.span.start_ns), is_doubtful: task.is_doubtful })
    });

    let mut path = Vec::new();
    let mut add = |thread, span: Span, is_queued| {
        let track = track(thread).filter(|_| span.duration_ns > 0);
        path.extend(track.map(|track| Stretch { track, start: span.start_ns, end: span.end_ns(), is_queued }));
    };
    let mut now_ns = span.start_ns;
    let mut steps = tasks.path_of_waits(selection, span)?;
    steps.extend(tasks.path(Span::between(span.end_ns(), answered_ns)));
    for step in steps {
        add(thread, Span::between(now_ns, step.span.start_ns.min(span.end_ns())), false);
        add(step.task.thread, step.span, step.is_queued);
        now_ns = step.span.end_ns();
    }
    add(thread, Span::between(now_ns, span.end_ns()), false);
    Ok(RequestPicture { hand_offs: arrows.take(MOST_ARROWS).collect(), path })
}

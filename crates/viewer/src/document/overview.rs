//! The overview of an open trace, and its list of threads.

use std::cmp::Reverse;

use callreel_analysis::Selection;
use callreel_model::{ThreadId, ThreadIndex};
use callreel_source::{Facts, Thread};
use foldhash::{HashMap, HashSet};
use serde::Serialize;
use ts_rs::TS;

use super::Document;
use super::picture::ends;
use crate::replies::overview::{Overview, TimelineFacts, TraceFacts, TriggeringCall};
use crate::replies::{Clock, methods, plain};

const MOST_THREADS: usize = 2000;

#[derive(Serialize, TS)]
pub struct Threads {
    rows: Vec<ThreadTrack>,
    matching: usize,
}

#[derive(Serialize, TS)]
#[ts(rename = "Thread")]
struct ThreadTrack {
    index: u32,
    /// What the thread filter takes.
    key: String,
    name: String,
    calls: u64,
    /// Its stack was at least this deep.
    depth: usize,
    start: u64,
    end: u64,
}

pub fn overview(document: &Document) -> Overview<'_> {
    Overview {
        trace: TraceFacts::of(&document.base),
        timeline: timeline(document),
        old: document.old.as_ref().map(TraceFacts::of),
        initial: &document.initial,
        names: methods::names(&document.whole_profile, &document.names, &document.whole_marks),
    }
}

/// `None` for a trace without events.
fn timeline(document: &Document) -> Option<TimelineFacts> {
    let trace = document.base.trace();
    let facts = document.base.trace().facts();
    let extents = document.base.threads().iter().map(|thread| document.timeline.extent(*thread).into_inner());
    let (start, end) = extents.reduce(|(start, end), (first, last)| (start.min(first), end.max(last)))?;

    let trigger = trace.notes().trigger.as_ref().and_then(|trigger| {
        let thread = trace.thread_index(trigger.thread)?;
        let method = trace.method_index(trigger.method)?;
        let [start, end] = ends(trigger.span);
        // A call that began before the ring did is entered with the thread's first event.
        let method = document.base.translate(method).0;
        let start = start.max(*document.timeline.extent(thread).start());
        Some(TriggeringCall { thread: thread.0, method, start, end })
    });
    Some(TimelineFacts {
        axis: match (facts.has_times, facts.clocks.has_wall()) {
            (false, _) => "events",
            (true, true) => Clock::Wall.name(),
            (true, false) => Clock::Cpu.name(),
        },
        start,
        end,
        paused: trace.notes().paused.iter().copied().map(ends).collect(),
        trigger,
        is_compensated: document.base.filters().compensate,
    })
}

/// The busiest of the selection's threads whose names hold `text`, and thread `also` in any case.
pub fn threads(
    document: &Document,
    selection: &Selection,
    filtered_calls: Option<&HashMap<ThreadId, u64>>,
    text: &str,
    also: Option<ThreadIndex>,
) -> Threads {
    let trace = selection.trace();
    let text = text.to_lowercase();
    let mut chosen = selection.threads().to_vec();
    chosen.retain(|thread| text.is_empty() || selection.thread(*thread).name.to_lowercase().contains(&text));
    let filters = selection.filters();
    let calls_of =
        |thread: &Thread| filtered_calls.map_or(thread.calls, |calls| calls.get(&thread.id).copied().unwrap_or(0));
    let is_narrowed = !filters.focus.is_empty() || !filters.labels.is_empty();
    // The timeline only shades a range, so a thread with no call in it may still have some to show.
    if !filters.focus.is_empty() && filters.from_ns.or(filters.until_ns).is_none() {
        chosen.retain(|index| calls_of(selection.thread(*index)) > 0);
    }
    let matching = chosen.len();
    chosen.sort_by_cached_key(|index| {
        let thread = selection.thread(*index);
        Reverse((if is_narrowed { calls_of(thread) } else { 0 }, busyness(trace.facts(), thread)))
    });
    chosen.truncate(MOST_THREADS);
    let is_missing = |also: &ThreadIndex| selection.threads().binary_search(also).is_ok() && !chosen.contains(also);
    chosen.extend(also.filter(is_missing));

    let names = trace.threads().iter().map(|thread| thread.name.as_str());
    let numeric_names: HashSet<_> = names.filter(|name| name.parse::<u32>().is_ok()).collect();
    let mut namesakes: HashMap<_, _> = chosen.iter().map(|index| (selection.thread(*index).name.as_str(), 0)).collect();
    for thread in trace.threads() {
        namesakes.entry(&thread.name).and_modify(|count| *count += 1);
    }
    let rows = chosen.into_iter().map(|index| {
        let thread = selection.thread(index);
        // A filter takes an id only if no thread has it as its name.
        let mut key = thread.id.0.to_string();
        while numeric_names.contains(key.as_str()) {
            key.insert(0, '0');
        }
        // A name also holds in a later recording of the same JVM, where the id is another thread's.
        if namesakes[thread.name.as_str()] == 1 && thread.name.contains(|c: char| !c.is_ascii_digit()) {
            key.clone_from(&thread.name);
        }
        let calls = calls_of(thread);
        let depth = trace.blocks(index).iter().map(|block| block.depth_after()).max();
        let (start, end) = document.timeline.extent(index).into_inner();
        ThreadTrack { index: index.0, key, name: plain(&thread.name), calls, depth: depth.unwrap_or(0), start, end }
    });
    Threads { rows: rows.collect(), matching }
}

fn busyness(facts: &Facts, thread: &Thread) -> (u64, u128) {
    let lived = thread.last.since(thread.first);
    // Lasting the whole recording is worth a thousandth of all calls, which lifts `main` above a million short threads.
    let for_lasting = u128::from(facts.calls / 1000) * u128::from(lived.wall_ns) / u128::from(facts.span_ns().max(1));
    // In a sampled trace an idle thread with a deep stack has more frames than a busy one with a shallow stack.
    (if facts.is_sampled() { lived.cpu_ns } else { 0 }, u128::from(thread.calls) + for_lasting)
}

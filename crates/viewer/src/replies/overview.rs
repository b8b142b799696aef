//! What the page must know before it draws anything, and the list of threads.

use std::cmp::Reverse;

use callreel_analysis::Selection;
use callreel_analysis::text::{Plain, readable_name};
use callreel_model::{Clocks, ThreadId, ThreadIndex};
use callreel_source::{Facts, Thread};
use foldhash::{HashMap, HashSet};
use serde_json::{Value, json};

use super::picture::ends;
use super::{methods, notes};
use crate::Document;

const MOST_THREADS: usize = 2000;
const MOST_SKIPPED: usize = 1000;

pub fn overview(document: &Document) -> Value {
    json!({
        "trace": facts(&document.base),
        "timeline": timeline(document),
        "old": document.old.as_ref().map(facts),
        "initial": document.initial.json(),
        "names": methods::names(&document.whole_profile, &document.names, &document.whole_marks),
    })
}

/// What a standalone page says of a trace too.
pub fn facts(selection: &Selection) -> Value {
    let (trace, facts, clocks) = (selection.trace(), selection.trace().facts(), selection.clocks());
    let has_times = facts.has_times && !selection.only_counts();
    let skipped = trace.notes().skipped.iter().take(MOST_SKIPPED).map(|skipped| {
        let method = skipped.method.as_ref().map(|method| format!(".{method}")).unwrap_or_default();
        [format!("{}{method}", skipped.class), skipped.reason.clone()].map(|text| Plain(&text).to_string())
    });
    let removed = selection.removed_probes().take(MOST_SKIPPED);
    let removed = removed.map(|(method, at_ns)| (Plain(&readable_name(selection.method(method))).to_string(), at_ns));
    json!({
        "name": Plain(trace.name()).to_string(),
        "calls": facts.calls,
        "threads": trace.threads().len(),
        "durationNs": facts.span_ns(),
        "clocks": if has_times { clocks.names() } else { Vec::new() },
        "isSampled": facts.is_sampled(),
        "hasCounted": selection.has_counted_methods(),
        "hasStacks": selection.has_sampled_stacks(),
        "onlyCounts": selection.only_counts(),
        "hasAllocations": selection.has_allocations(),
        "hasCode": !trace.notes().codes.is_empty(),
        "notes": notes(&selection.caveats()),
        "skipped": skipped.collect::<Vec<_>>(),
        "removedProbes": removed.collect::<Vec<_>>(),
        "skippedCount": trace.notes().skipped.len(),
        "properties": trace.notes().settings.as_ref().map_or(&facts.keys, |settings| &settings.properties),
    })
}

/// `None` for a trace without events.
fn timeline(document: &Document) -> Option<Value> {
    let (trace, facts) = (document.base.trace(), document.base.trace().facts());
    let extents = document.base.threads().iter().map(|thread| document.timeline.extent(*thread).into_inner());
    let (start, end) = extents.reduce(|(start, end), (first, last)| (start.min(first), end.max(last)))?;

    let trigger = trace.notes().trigger.as_ref().and_then(|trigger| {
        let (thread, method) = (trace.thread_index(trigger.thread)?, trace.method_index(trigger.method)?);
        let [start, end] = ends(trigger.span);
        // A call that began before the ring did is entered with the thread's first event.
        let (method, start) = (document.base.translate(method).0, start.max(*document.timeline.extent(thread).start()));
        Some(json!({"thread": thread.0, "method": method, "start": start, "end": end}))
    });
    Some(json!({
        "axis": match (facts.has_times, facts.clocks.has_wall()) {
            (false, _) => "events",
            (true, true) => Clocks::Wall.name(),
            (true, false) => Clocks::Cpu.name(),
        },
        "start": start,
        "end": end,
        "paused": trace.notes().paused.iter().copied().map(ends).collect::<Vec<_>>(),
        "trigger": trigger,
        "isCompensated": document.base.filters().compensate,
    }))
}

/// The busiest of the selection's threads whose names hold `text`, and thread `also` in any case.
pub fn threads(
    document: &Document,
    selection: &Selection,
    filtered_calls: Option<&HashMap<ThreadId, u64>>,
    text: &str,
    also: Option<ThreadIndex>,
) -> Value {
    let (trace, text) = (selection.trace(), text.to_lowercase());
    let mut chosen = selection.threads().to_vec();
    chosen.retain(|thread| text.is_empty() || selection.thread(*thread).name.to_lowercase().contains(&text));
    let matching = chosen.len();
    chosen.sort_by_cached_key(|index| Reverse(busyness(trace.facts(), selection.thread(*index))));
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
        let calls = filtered_calls.map_or(thread.calls, |calls| calls.get(&thread.id).copied().unwrap_or(0));
        let depth = trace.blocks(index).iter().map(|block| block.depth_after()).max();
        let (start, end) = document.timeline.extent(index).into_inner();
        let name = Plain(&thread.name).to_string();
        json!({"index": index.0, "key": key, "name": name, "calls": calls, "depth": depth, "start": start, "end": end})
    });
    json!({"rows": rows.collect::<Value>(), "matching": matching})
}

fn busyness(facts: &Facts, thread: &Thread) -> (u64, u128) {
    let lived = thread.last.since(thread.first);
    // Lasting the whole recording is worth a thousandth of all calls, which lifts `main` above a million short threads.
    let for_lasting = u128::from(facts.calls / 1000) * u128::from(lived.wall_ns) / u128::from(facts.span_ns().max(1));
    // In a sampled trace an idle thread with a deep stack has more frames than a busy one with a shallow stack.
    (if facts.is_sampled() { lived.cpu_ns } else { 0 }, u128::from(thread.calls) + for_lasting)
}

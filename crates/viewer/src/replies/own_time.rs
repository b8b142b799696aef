//! How samples and waits divide the time that one traced call did not spend in traced callees.

use std::cmp::Reverse;

use callreel_analysis::{Estimate, Event, Restriction, Sample, Selection, Walk};
use callreel_model::{ThreadIndex, Times};
use callreel_source::SourceError;
use indexmap::IndexMap;
use serde_json::{Value, json};

use crate::timeline::Slice;

/// Its parts come the heaviest first, each with the method that the call had called, if any. Null without samples.
pub fn own_time(selection: &Selection, thread: ThreadIndex, call: &Slice) -> Result<Value, SourceError> {
    let (stacks, thread_id) = (selection.sampled_stacks()?, selection.thread(thread).id);
    let is_own = |sample: &&Sample| {
        // The ends of a wait may share their times with events.
        let moment_ns = sample.at_ns.saturating_add(sample.wait.map_or(0, |_| sample.weight.wall_ns / 2));
        let is_inside = sample.thread == thread_id && call.start < moment_ns && moment_ns <= call.end;
        is_inside && stacks.stack(sample).traced().count() == call.depth as usize + 1
    };
    let samples: Vec<_> = stacks.samples().iter().filter(is_own).collect();
    if samples.is_empty() || !selection.trace().facts().clocks.has_wall() {
        return Ok(Value::Null);
    }
    let own_ns = (call.end - call.start).saturating_sub(callees_ns(selection, thread, call)?);
    let mut parts = IndexMap::<_, Estimate>::new();
    for share in stacks.shares(samples, |_, _| Some(()), |()| Times { wall_ns: own_ns, cpu_ns: 0 }) {
        let callee = share.stack.tail().first().map(|frame| frame.method.0);
        parts.entry((callee, share.wait.map(|kind| kind as u8))).or_default().absorb(&Estimate::of(&share));
    }
    parts.sort_by_cached_key(|_, part| Reverse(part.time.wall_ns));
    let rows =
        parts.iter().map(|((callee, wait), part)| json!([callee, wait, part.time.wall_ns, part.error().wall_ns]));
    Ok(json!({"ns": own_ns, "parts": rows.collect::<Value>()}))
}

fn callees_ns(selection: &Selection, thread: ThreadIndex, call: &Slice) -> Result<u64, SourceError> {
    let restriction = Restriction { threads: Some(vec![thread]), from_ns: Some(call.start), until_ns: Some(call.end) };
    let (mut walk, mut depth, mut sum_ns) = (Walk::new(selection, restriction), 0, 0);
    while let Some(batch) = walk.next_batch()? {
        for event in batch.events {
            let Event::Exit(callee, exit) = event else {
                depth += 1;
                continue;
            };
            depth -= 1;
            if depth == call.depth + 1 && call.start <= callee.entered.wall_ns && exit.at.wall_ns <= call.end {
                sum_ns += exit.at.since(callee.entered).wall_ns;
            }
        }
    }
    Ok(sum_ns)
}

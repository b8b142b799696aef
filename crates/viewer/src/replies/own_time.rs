//! How samples and waits divide the time that one traced call did not spend in traced callees.

use std::cmp::Reverse;

use callreel_analysis::{Estimate, Event, Restriction, Selection, Walk};
use callreel_model::{ThreadIndex, Times};
use callreel_source::SourceError;
use indexmap::IndexMap;
use serde::Serialize;
use ts_rs::TS;

use crate::timeline::Slice;

#[derive(Serialize, TS)]
pub struct OwnTime {
    ns: u64,
    /// The method that the call had called, the kind of wait, the time and its error. The heaviest comes first.
    parts: Vec<(Option<u32>, Option<u8>, u64, u64)>,
}

/// `None` without samples.
pub fn own_time(selection: &Selection, thread: ThreadIndex, call: &Slice) -> Result<Option<OwnTime>, SourceError> {
    let stacks = selection.sampled_stacks()?;
    let inside = call.start.saturating_add(1)..call.end.saturating_add(1);
    let mut samples = selection.samples_within(selection.thread(thread).id, inside)?;
    samples.retain(|sample| stacks.stack(sample).traced().count() == call.depth as usize + 1);
    if samples.is_empty() || !selection.trace().facts().clocks.has_wall() {
        return Ok(None);
    }
    let own_ns = (call.end - call.start).saturating_sub(callees_ns(selection, thread, call)?);
    let mut parts = IndexMap::<_, Estimate>::new();
    for share in stacks.shares(&samples, |_, _| Some(()), |()| Times { wall_ns: own_ns, cpu_ns: 0 }) {
        let callee = share.stack.tail().first().map(|frame| frame.method.0);
        parts.entry((callee, share.wait.map(|kind| kind as u8))).or_default().absorb(&Estimate::of(&share));
    }
    parts.sort_by_cached_key(|_, part| Reverse(part.time.wall_ns));
    let parts = parts.into_iter().map(|((callee, wait), part)| (callee, wait, part.time.wall_ns, part.error().wall_ns));
    Ok(Some(OwnTime { ns: own_ns, parts: parts.collect() }))
}

fn callees_ns(selection: &Selection, thread: ThreadIndex, call: &Slice) -> Result<u64, SourceError> {
    let restriction = Restriction { threads: Some(vec![thread]), from_ns: Some(call.start), until_ns: Some(call.end) };
    let mut walk = Walk::new(selection, restriction);
    let mut depth = 0;
    let mut sum_ns = 0;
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

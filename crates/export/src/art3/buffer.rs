//! A recording as ART would have left it in a buffer: all threads in order of time, up to the first record that does
//! not fit.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::io::Read;

use callreel_analysis::units::count;
use callreel_analysis::{CaveatKind, Restriction, Selection, Walk};
use callreel_art::write::packets::Summary;
use callreel_art::write::records::{MAX_THREAD_ID, RECORD_BYTES};
use callreel_model::{Action, Clocks, MethodIndex, ThreadId, ThreadIndex, Times};

use super::records::{Records, parts};
use crate::error::Result;
use crate::summary::merge_summary;

/// ART keeps the binary header in the buffer too.
const BINARY_HEADER_BYTES: u32 = 32;

pub struct ArtBuffer {
    pub file: Box<dyn Read + Send>,
    pub bytes: u32,
    /// What the file has no room to say.
    pub remarks: Vec<String>,
}

/// The events of one thread that have not been written.
struct Unwritten<'a> {
    walk: Walk<&'a Selection>,
    events: VecDeque<(Action, MethodIndex, Times)>,
    /// Zero until its first record.
    id: u16,
    first_cpu_ns: u64,
}

impl ArtBuffer {
    /// How many records a buffer holds.
    pub fn capacity(buffer_bytes: u32) -> u64 {
        u64::from(buffer_bytes.saturating_sub(BINARY_HEADER_BYTES)) / RECORD_BYTES as u64
    }

    /// The selection must have a wall clock, by which the threads' events are put in order.
    pub fn of(selection: &Selection, buffer_bytes: u32, clocks: Clocks, is_sampled: bool) -> Result<Self> {
        let mut records = Records::new()?;
        let overflow = fill(&mut records, selection, Self::capacity(buffer_bytes), clocks)?;
        let cause = overflow.map(|cause| format!(", and then {cause}")).unwrap_or_default();
        let mut remarks = vec![format!("the trace has {} records{cause}", count(records.count))];
        let caveats = selection.caveats().into_iter().filter(|caveat| caveat.kind != CaveatKind::Sampled);
        remarks.extend(caveats.map(|caveat| caveat.message));
        let mut summary = None;
        merge_summary(&mut summary, selection, clocks, 0);
        let summary = summary.unwrap_or_default();
        let summary = Summary { overflow: summary.overflow || overflow.is_some(), ..summary };
        let (file, bytes) = records.finish(summary, is_sampled)?;
        Ok(Self { file, bytes: bytes as u32, remarks })
    }
}

/// Returns why it stopped, if there were more events.
fn fill(records: &mut Records, selection: &Selection, capacity: u64, clocks: Clocks) -> Result<Option<&'static str>> {
    let first_ns = |thread: &ThreadIndex| Reverse((selection.thread(*thread).first.wall_ns, *thread));
    let mut next: BinaryHeap<_> = selection.threads().iter().map(first_ns).collect();
    // Each lives only from its thread's first event to its last, as there may be very many threads.
    let mut threads: Vec<Option<Box<Unwritten>>> = selection.trace().threads().iter().map(|_| None).collect();
    records.begin_selection(selection);
    while let Some(Reverse((_, index))) = next.pop() {
        let thread = threads[index.get()].get_or_insert_with(|| Box::new(Unwritten::new(selection, index)));
        if let Some((action, method, at)) = thread.events.pop_front() {
            if records.count == capacity {
                return Ok(Some("the client's buffer was full"));
            }
            if thread.id == 0 {
                let in_trace = selection.thread(index);
                let Some(id) = records.add_thread(wanted_id(in_trace.id), &in_trace.name) else {
                    return Ok(Some("version 3 had no more ids for threads"));
                };
                thread.id = id;
                thread.first_cpu_ns = at.cpu_ns;
            }
            let at = Times { cpu_ns: at.cpu_ns.saturating_sub(thread.first_cpu_ns), ..at };
            records.add(selection, clocks, thread.id, (action, method, at))?;
        }
        match thread.next_ns()? {
            Some(ns) => next.push(Reverse((ns, index))),
            None => threads[index.get()] = None,
        }
    }
    Ok(None)
}

impl<'a> Unwritten<'a> {
    fn new(selection: &'a Selection, thread: ThreadIndex) -> Self {
        let walk = Walk::new(selection, Restriction { threads: Some(vec![thread]), ..Restriction::default() });
        Self { walk, events: VecDeque::new(), id: 0, first_cpu_ns: 0 }
    }

    fn next_ns(&mut self) -> Result<Option<u64>> {
        if self.events.is_empty()
            && let Some(batch) = self.walk.next_batch()?
        {
            self.events.extend(batch.events.iter().map(parts));
        }
        Ok(self.events.front().map(|(_, _, at)| at.wall_ns))
    }
}

/// A thread keeps its id if it can, since allocation records name it by that. A larger one wraps, as the lowest free
/// ids are likely those of long-lived threads that have yet to make a call.
fn wanted_id(id: ThreadId) -> u32 {
    id.0.saturating_sub(1) % u32::from(MAX_THREAD_ID) + 1
}

//! A recording as ART would have left it in a buffer: version 3, all threads in order of time, up to the first record
//! that does not fit.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::fs::File;
use std::io::{self, BufWriter, Cursor, Read, Seek, Write};

use callreel_analysis::units::count;
use callreel_analysis::{CaveatKind, Event, Restriction, Selection, Walk};
use callreel_art::write::packets::Summary;
use callreel_art::write::records::{self, MAX_THREAD_ID, RECORD_BYTES, ThreadIds};
use callreel_model::{Action, Clocks, Method, MethodIndex, ThreadId, ThreadIndex, Times};
use indexmap::IndexSet;

use crate::ddms::chunk::TraceSettings;

/// ART keeps the binary header in the buffer too.
const BINARY_HEADER_BYTES: u32 = 32;

/// How many records the tool's buffer holds.
pub(super) fn capacity(settings: TraceSettings) -> u64 {
    u64::from(settings.effective_buffer_bytes().saturating_sub(BINARY_HEADER_BYTES)) / RECORD_BYTES as u64
}

pub(super) struct Version3 {
    header: Vec<u8>,
    records: File,
    count: u64,
    /// Why there are no more records, if there were more events.
    overflow: Option<&'static str>,
}

/// The events of one thread that have not been written.
struct Lane<'a> {
    walk: Walk<&'a Selection>,
    events: VecDeque<(Action, MethodIndex, Times)>,
    id: u16,
    first_cpu_ns: u64,
}

impl Version3 {
    /// The selection must have a wall clock, by which the threads' events are put in order.
    pub fn of(selection: &Selection, settings: TraceSettings) -> io::Result<Self> {
        let first_ns = |thread: &ThreadIndex| Reverse((selection.thread(*thread).first.wall_ns, *thread));
        let mut next: BinaryHeap<_> = selection.threads().iter().map(first_ns).collect();
        // A lane lives only from its thread's first event to its last, as there may be very many threads.
        let mut lanes: Vec<Option<Box<Lane>>> = selection.trace().threads().iter().map(|_| None).collect();
        let (mut threads, mut ids, mut methods) = (Vec::new(), ThreadIds::default(), IndexSet::new());
        let mut out = BufWriter::with_capacity(1 << 16, tempfile::tempfile()?);
        let (mut count, mut overflow) = (0, None);
        while let Some(Reverse((_, thread))) = next.pop() {
            let lane = lanes[thread.get()].get_or_insert_with(|| Box::new(Lane::new(selection, thread)));
            if let Some((action, method, at)) = lane.events.pop_front() {
                if count == capacity(settings) {
                    overflow = Some("the client's buffer was full");
                    break;
                }
                if lane.id == 0 {
                    let Some(id) = ids.take(wanted_id(selection.thread(thread).id)) else {
                        overflow = Some("version 3 had no more ids for threads");
                        break;
                    };
                    (lane.id, lane.first_cpu_ns) = (id, at.cpu_ns);
                    threads.push((id, selection.thread(thread).name.as_str()));
                }
                // Times wrap after 71 minutes, as ART's do.
                let [wall_us, cpu_us] =
                    [at.wall_ns, at.cpu_ns.saturating_sub(lane.first_cpu_ns)].map(|ns| (ns / 1000) as u32);
                let (first_us, second_us) = match settings.clocks() {
                    Clocks::Wall => (wall_us, wall_us),
                    Clocks::Cpu => (cpu_us, cpu_us),
                    Clocks::Dual => (cpu_us, wall_us),
                };
                let position = methods.insert_full(method).0 as u32;
                out.write_all(&records::record(lane.id, position, action, first_us, second_us))?;
                count += 1;
            }
            match lane.next_ns()? {
                Some(ns) => next.push(Reverse((ns, thread))),
                None => lanes[thread.get()] = None,
            }
        }
        let (placeholder, mut header) = (Method::default(), Vec::new());
        let mut methods: Vec<_> = methods.iter().map(|method| selection.method(*method)).collect();
        if count == 0 {
            // dmtracedump refuses an empty table.
            threads.push((1, "(no threads)"));
            methods.push(&placeholder);
        }
        let summary = summary(selection, settings.clocks(), count, overflow.is_some());
        records::header(
            &mut header,
            &summary,
            settings.interval_us.is_some(),
            threads.into_iter(),
            methods.into_iter(),
        );
        let mut records = out.into_inner()?;
        records.rewind()?;
        Ok(Self { header, records, count, overflow })
    }

    pub fn bytes(&self) -> u32 {
        (self.header.len() as u64 + self.count * RECORD_BYTES as u64) as u32
    }

    pub fn into_reader(self) -> impl Read {
        Cursor::new(self.header).chain(self.records)
    }

    /// What the trace has no room to say.
    pub fn remarks(&self, selection: &Selection) -> Vec<String> {
        let overflow = self.overflow.map(|cause| format!(", and then {cause}")).unwrap_or_default();
        let caveats = selection.caveats().into_iter().filter(|caveat| caveat.kind != CaveatKind::Sampled);
        let first = format!("the trace has {} records{overflow}", count(self.count));
        std::iter::once(first).chain(caveats.map(|caveat| caveat.message)).collect()
    }
}

impl<'a> Lane<'a> {
    fn new(selection: &'a Selection, thread: ThreadIndex) -> Self {
        let walk = Walk::new(selection, Restriction { threads: Some(vec![thread]), ..Restriction::default() });
        Self { walk, events: VecDeque::new(), id: 0, first_cpu_ns: 0 }
    }

    fn next_ns(&mut self) -> io::Result<Option<u64>> {
        if self.events.is_empty()
            && let Some(batch) = self.walk.next_batch().map_err(io::Error::other)?
        {
            self.events.extend(batch.events.iter().map(|event| match event {
                Event::Enter(call) => (Action::Enter, call.method, call.entered),
                Event::Exit(call, exit) if exit.unwind => (Action::Unwind, call.method, exit.at),
                Event::Exit(call, exit) => (Action::Return, call.method, exit.at),
            }));
        }
        Ok(self.events.front().map(|(_, _, at)| at.wall_ns))
    }
}

/// A thread keeps its id if it can, since allocation records name it by that. A larger one wraps, as the lowest free
/// ids are likely those of long-lived threads that have yet to make a call.
fn wanted_id(id: ThreadId) -> u32 {
    id.0.saturating_sub(1) % u32::from(MAX_THREAD_ID) + 1
}

fn summary(selection: &Selection, clocks: Clocks, events: u64, overflow: bool) -> Summary {
    let facts = selection.trace().facts();
    let key = |wanted: &str| facts.keys.iter().find(|(key, _)| key == wanted).map(|(_, value)| value.as_str());
    let [objects, bytes, collections] = Summary::ALLOCATION_KEYS.map(|name| key(name)?.parse().ok());
    Summary {
        clocks,
        // It is the only way that the keys have to say that events are missing.
        overflow: overflow || !facts.is_complete(),
        elapsed_ns: facts.duration_ns,
        events,
        clock_overhead_ns: facts.stamped_event_ps.unwrap_or(0) / 1000,
        vm: key("vm").unwrap_or_default().to_owned(),
        pid: key("pid").and_then(|pid| pid.parse().ok()).unwrap_or(0),
        allocations: objects.zip(bytes).zip(collections).map(|((objects, bytes), gcs)| [objects, bytes, gcs]),
    }
}

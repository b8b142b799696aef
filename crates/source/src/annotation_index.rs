//! Where each thread's annotations lie. Those of the first release mix threads, so they are rewritten into a spool.

use callreel_art::note::NoteWriter;
use callreel_art::read::{self, Found};
use callreel_art::write::packets;
use callreel_model::note::{Annotation, AnnotationKind, Note};
use callreel_model::{Clocks, ThreadId};
use foldhash::HashMap;

use crate::Problem;
use crate::store::Store;

/// So much is gathered before it is rewritten, so that each of many threads gets packets of some length.
const REWRITTEN_BYTES: usize = 2 << 20;

/// The annotations of one kind and one thread in one packet.
#[derive(Clone, Copy)]
pub(crate) struct Chunk {
    pub kind: AnnotationKind,
    pub thread: Option<ThreadId>,
    pub is_spooled: bool,
    pub offset: u64,
    pub bytes: u16,
    pub count: u16,
    /// How many of the thread's events precede the packet. `None` if places among the events cannot be trusted.
    pub events_before: Option<u64>,
    pub first_start_ns: u64,
    /// Once the index is finished, these two also cover the earlier chunks of the kind and thread.
    pub last_start_ns: u64,
    pub end_ns: u64,
}

#[derive(Default)]
pub(crate) struct AnnotationIndex {
    /// By kind, then by thread, then by their first start.
    pub chunks: Vec<Chunk>,
    pub spool: Store,
}

#[derive(Default)]
pub(crate) struct AnnotationCollector {
    /// Each with the most events that any of its annotations follows.
    chunks: Vec<(Chunk, u64)>,
    events: HashMap<ThreadId, u64>,
    rewritten: NoteWriter,
    spool: Store,
    failure: Option<Problem>,
}

impl AnnotationCollector {
    pub fn pass_events(&mut self, thread: ThreadId, events: u32) {
        *self.events.entry(thread).or_default() += u64::from(events);
    }

    fn events_of(&self, thread: Option<ThreadId>) -> u64 {
        thread.and_then(|thread| self.events.get(&thread)).copied().unwrap_or(0)
    }

    pub fn add_packet(&mut self, offset: u64, bytes: u16, annotations: &[Annotation]) {
        let first_chunk = self.chunks.len();
        for Annotation { after_events, data } in annotations {
            let kind = data.kind();
            let thread = data.thread();
            let span = data.span();
            let known = self.chunks[first_chunk..].iter().position(|(it, _)| (it.kind, it.thread) == (kind, thread));
            let position = known.map_or(self.chunks.len(), |known| first_chunk + known);
            if known.is_none() {
                let chunk = Chunk {
                    kind,
                    thread,
                    is_spooled: false,
                    offset,
                    bytes,
                    count: 0,
                    events_before: Some(self.events_of(thread)),
                    first_start_ns: u64::MAX,
                    last_start_ns: 0,
                    end_ns: 0,
                };
                self.chunks.push((chunk, 0));
            }
            let (chunk, most_events) = &mut self.chunks[position];
            chunk.count += 1;
            chunk.first_start_ns = chunk.first_start_ns.min(span.start_ns);
            chunk.last_start_ns = chunk.last_start_ns.max(span.start_ns);
            chunk.end_ns = chunk.end_ns.max(span.end_ns());
            *most_events = after_events.unwrap_or(0).max(*most_events);
        }
    }

    pub fn rewrite(&mut self, annotation: Annotation) {
        self.rewritten.push(&Note::Annotation(annotation));
        if self.rewritten.pending_bytes() >= REWRITTEN_BYTES {
            self.failure = self.spool_rewritten().err().or(self.failure.take());
        }
    }

    fn spool_rewritten(&mut self) -> Result<(), Problem> {
        let mut file = Vec::new();
        packets::header(&mut file, Clocks::Wall, 0);
        self.rewritten.flush(&mut file);
        let start = self.spool.append(&file)?;
        let first_chunk = self.chunks.len();
        read::metadata(&file, None, &mut |found| {
            if let Found::Annotations { offset, bytes, annotations } = found {
                self.add_packet(start + offset, bytes, &annotations);
            }
        })?;
        self.chunks[first_chunk..].iter_mut().for_each(|(chunk, _)| chunk.is_spooled = true);
        Ok(())
    }

    /// `has_same_events` says that repair has left the events as the file's index counts them.
    pub fn finish(mut self, has_same_events: bool) -> Result<AnnotationIndex, Problem> {
        self.failure.take().map_or(Ok(()), Err)?;
        self.spool_rewritten()?;
        let chunks = std::mem::take(&mut self.chunks).into_iter().map(|(chunk, most_events)| {
            // A cut file may lack the events that its last annotations follow.
            let holds = |before: &u64| has_same_events && most_events <= self.events_of(chunk.thread) - before;
            Chunk { events_before: chunk.events_before.filter(holds), ..chunk }
        });
        let mut chunks: Vec<_> = chunks.collect();
        chunks.sort_unstable_by_key(|chunk| (chunk.kind, chunk.thread, chunk.first_start_ns, chunk.offset));
        for alike in chunks.chunk_by_mut(|one, other| (one.kind, one.thread) == (other.kind, other.thread)) {
            for later in 1..alike.len() {
                alike[later].last_start_ns = alike[later].last_start_ns.max(alike[later - 1].last_start_ns);
                alike[later].end_ns = alike[later].end_ns.max(alike[later - 1].end_ns);
            }
        }
        Ok(AnnotationIndex { chunks, spool: self.spool })
    }
}

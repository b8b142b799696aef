//! Keeps the latest packets in memory and in the output file, and makes a whole file of them on request.

mod file;
mod mirror;
mod retained;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use callreel_art::write::packets::{self, Summary};
use callreel_model::note::{BlockIndex, Counts, Note, Trigger};
use callreel_model::{ThreadId, Times};

use super::block::Block;
use super::output::{Batch, Output};
use crate::shared::Shared;
use crate::snapshot::{Pieces, Snapshot, size_of_all};
pub use file::RingFile;
use mirror::Mirror;
use retained::RetainedNotes;

/// Roughly what a segment takes beside its packets.
const SEGMENT_BYTES: u64 = 64;
const LOOSE_NOTE_BYTES: usize = 2 << 10;

/// Whole packets: notes, and blocks of at most one thread.
#[derive(Default)]
struct Segment {
    bytes: Arc<[u8]>,
    blocks: Vec<BlockIndex>,
    events: u64,
    calls: u64,
    counted_calls: u64,
    /// By the wall clock, even if the events lack that.
    end_ns: u64,
}

impl Segment {
    fn size(&self) -> u64 {
        self.bytes.len() as u64 + SEGMENT_BYTES
    }
}

#[derive(Default)]
struct RingThread {
    name: String,
    /// The methods of the calls that were open where the dropped events end, and that time.
    stack: Vec<u32>,
    dropped_until: Times,
    /// Past their turn, but part of a call that may yet meet a rule.
    spared: VecDeque<Segment>,
    /// How many of the ring's other segments are this thread's.
    segments: usize,
    has_ended: bool,
}

pub struct Ring {
    pub batch: Batch,
    capacity: u64,
    prologue: Vec<u8>,
    segments: VecDeque<Segment>,
    threads: BTreeMap<ThreadId, RingThread>,
    retained: RetainedNotes,
    mirror: Option<Mirror>,
    /// Of all segments, and of the spared ones.
    bytes: u64,
    spared_bytes: u64,
    calls: u64,
    counted_calls: u64,
    /// Those in the batch.
    unsealed_counted_calls: u64,
    dropped_until_ns: Option<u64>,
    alive_at_ns: u64,
}

impl Snapshot {
    fn append_to(self, output: &mut Output<'_>) {
        for piece in self.pieces {
            output.flush_if_large();
            output.batch.names.extend(&*piece);
        }
        output.batch.event_count = self.events;
        output.batch.call_count = self.calls;
    }

    fn push(&mut self, mut batch: Batch) {
        self.events += batch.event_count;
        self.calls += batch.call_count;
        self.pieces.push(batch.take_packets());
    }
}

impl Ring {
    pub fn new(shared: &Arc<Shared>, output: &Output<'_>, capacity: u64, prologue: Vec<u8>) -> Self {
        let mirror = output.ring_file(shared, &prologue).and_then(|file| Mirror::start(shared, file, capacity));

        Self {
            batch: Batch { blocks: Some(Vec::new()), ..Batch::default() },
            capacity,
            prologue,
            segments: Default::default(),
            threads: Default::default(),
            retained: Default::default(),
            mirror,
            bytes: 0,
            spared_bytes: 0,
            calls: 0,
            counted_calls: 0,
            unsealed_counted_calls: 0,
            dropped_until_ns: None,
            alive_at_ns: 0,
        }
    }

    /// The match names every kind, since one that is kept for good must not grow with the time recorded.
    pub fn note(&mut self, note: Note) {
        let at_ns = match &note {
            // These go with the events of their time.
            Note::Annotation(annotation) => annotation.data.span().start_ns,
            Note::Samples(samples) => samples.samples.last().map_or(0, |sample| sample.at_ns),
            Note::Counts(counts) => counts.span.end_ns(),
            Note::Block(block) => block.last.wall_ns,
            // Of these the latest are kept.
            Note::AliveAt(_)
            | Note::Sampling(_)
            | Note::GcPause(_)
            | Note::Paused(_)
            | Note::Code(_)
            | Note::CodeUnloaded(_) => {
                return self.note_for_good(note);
            }
            // These are few, or bounded by the program's code.
            Note::Settings(_)
            | Note::Loss(_)
            | Note::Skipped(_)
            | Note::Interpolated(_)
            | Note::PatternMatches(_)
            | Note::Warning(_)
            | Note::Edge(_)
            | Note::RingStart(_)
            | Note::Trigger(_)
            | Note::ProbesRemoved(_)
            | Note::Stack(_)
            | Note::AllocatedClass(_)
            | Note::Counting(_)
            | Note::WaitStack(_) => return self.note_for_good(note),
        };
        self.batch.notes.push(&note);
        if self.batch.notes.pending_bytes() >= LOOSE_NOTE_BYTES {
            self.seal(at_ns);
        }
    }

    fn note_for_good(&mut self, note: Note) {
        if let Some(mirror) = &mut self.mirror {
            mirror.batch.notes.push(&note);
        }
        match note {
            Note::AliveAt(at_ns) => self.alive_at_ns = at_ns,
            _ => self.retained.add(note),
        }
    }

    pub fn note_counts(&mut self, shared: &Shared, counts: Counts, calls: u64) {
        let end_ns = counts.span.end_ns();
        self.batch.notes.push(&Note::Counts(counts));
        self.unsealed_counted_calls += calls;
        self.seal(end_ns);
        self.publish(shared);
    }

    fn publish(&self, shared: &Shared) {
        shared.written.bytes.store(self.bytes, Relaxed);
        shared.written.calls.store(self.calls, Relaxed);
        shared.written.counted_calls.store(self.counted_calls, Relaxed);
    }

    pub fn name_thread(&mut self, thread: ThreadId, name: String) {
        if let Some(mirror) = &mut self.mirror {
            packets::thread(&mut mirror.batch.names, thread, &name);
        }
        self.threads.entry(thread).or_default().name = name;
    }

    pub fn end_thread(&mut self, thread: ThreadId) {
        if let Some(state) = self.threads.get_mut(&thread) {
            state.has_ended = true;
            // An empty block keeps its name until the notes that name it have gone.
            if let Some(blocks) = &mut self.batch.blocks {
                blocks.push(BlockIndex { thread, ..BlockIndex::default() });
            }
            self.seal(self.alive_at_ns);
        }
    }

    /// Makes a segment of the batch, if that holds events or many notes. The events must be one thread's.
    pub fn seal_events(&mut self, shared: &Shared) {
        if let Some(last) = self.batch.blocks.iter().flatten().last() {
            self.seal(if shared.options.clocks.has_wall() { last.last.wall_ns } else { shared.now_ns() });
            self.publish(shared);
        } else if self.batch.notes.pending_bytes() >= LOOSE_NOTE_BYTES {
            self.seal(self.alive_at_ns);
        }
    }

    fn seal(&mut self, end_ns: u64) {
        let events = self.batch.event_count;
        let calls = self.batch.call_count;
        let blocks = self.batch.blocks.replace(Vec::new()).unwrap_or_default();
        if let Some(block) = blocks.first() {
            self.threads.entry(block.thread).or_default().segments += 1;
        }
        let counted_calls = std::mem::take(&mut self.unsealed_counted_calls);
        let segment = Segment { bytes: self.batch.take_packets(), blocks, events, calls, counted_calls, end_ns };
        if let Some(mirror) = &mut self.mirror {
            mirror.add_segment(segment.bytes.clone());
        }
        self.counted_calls += counted_calls;
        self.bytes += segment.size();
        self.calls += calls;
        self.segments.push_back(segment);
    }

    /// Drops the oldest segments until the rest fit. `watched_since` tells when a thread's outermost open call with
    /// rules began. Such calls keep their events in up to half of the ring, whatever other threads do.
    pub fn trim(&mut self, watched_since: impl Fn(ThreadId) -> Option<Times>) {
        while self.bytes > self.capacity {
            let Some(segment) = self.segments.pop_front() else { return };
            self.dropped_until_ns = self.dropped_until_ns.max(Some(segment.end_ns));
            self.counted_calls -= segment.counted_calls;
            let Some(thread) = segment.blocks.first().map(|block| block.thread) else {
                self.bytes -= segment.size();
                continue;
            };
            let state = self.threads.entry(thread).or_default();
            state.segments -= 1;
            self.spared_bytes += segment.size();
            state.spared.push_back(segment);
            self.release(thread, watched_since(thread));
            if self.spared_bytes > self.capacity / 2 {
                self.make_room_among_spared(&watched_since);
            }
        }
    }

    /// Drops a thread's spared segments that end before `since`, or all of them.
    fn release(&mut self, thread: ThreadId, since: Option<Times>) {
        let is_needed =
            |last: Times| since.is_some_and(|since| last.wall_ns >= since.wall_ns && last.cpu_ns >= since.cpu_ns);
        let Some(state) = self.threads.get_mut(&thread) else { return };
        while let Some(segment) = state.spared.pop_front_if(|it| !it.blocks.iter().any(|block| is_needed(block.last))) {
            self.bytes -= segment.size();
            self.spared_bytes -= segment.size();
            self.calls -= segment.calls;
            for block in segment.blocks.iter().filter(|block| block.events > 0) {
                state.stack.truncate(state.stack.len() - block.closed as usize);
                state.stack.extend(block.opened.iter().map(|call| call.method.0 as u32));
                state.dropped_until = block.last;
            }
        }
        if state.has_ended && state.segments == 0 && state.spared.is_empty() {
            self.threads.remove(&thread);
        }
    }

    /// Calls that have ended go first, and then the largest.
    fn make_room_among_spared(&mut self, watched_since: impl Fn(ThreadId) -> Option<Times>) {
        let size = |state: &RingThread| state.spared.iter().map(Segment::size).sum::<u64>();
        let sparing = self.threads.iter().filter(|(_, state)| !state.spared.is_empty());
        let mut threads: Vec<_> = sparing.map(|(thread, state)| (size(state), *thread)).collect();
        threads.iter().for_each(|(_, thread)| self.release(*thread, watched_since(*thread)));
        threads.sort_unstable();
        while let Some((_, thread)) = threads.pop().filter(|_| self.spared_bytes > self.capacity / 2) {
            self.release(thread, None);
        }
    }

    /// All of a file that follows its prologue. `ending` closes the calls that are open, and lists its blocks.
    pub fn contents(
        &mut self,
        shared: &Shared,
        trigger: Option<Trigger>,
        mut ending: Batch,
        summary: impl FnOnce(u64) -> Summary,
    ) -> Snapshot {
        self.seal(self.alive_at_ns);
        shared.written.counted_calls.store(self.counted_calls, Relaxed);
        let blocks = ending.blocks.iter().flatten().filter(|block| block.events > 0);
        let mut contents = self.kept(shared, trigger.as_ref(), blocks.map(|block| (block.thread, block.first.wall_ns)));
        if let Some(trigger) = trigger {
            ending.notes.push(&Note::Trigger(trigger));
        }
        packets::summary(&mut ending.events, &summary(contents.events + ending.event_count));
        contents.push(ending);
        contents
    }

    /// `next` has the earliest time of the events that may follow on each thread.
    fn kept(
        &mut self,
        shared: &Shared,
        trigger: Option<&Trigger>,
        next: impl Iterator<Item = (ThreadId, u64)>,
    ) -> Snapshot {
        let from_ns = self.dropped_until_ns.unwrap_or(0).min(trigger.map_or(u64::MAX, |it| it.span.start_ns));
        let mut kept = Snapshot { pieces: Vec::new(), events: 0, calls: 0, replaces_last: false };
        kept.push(self.opening(shared, next));
        kept.pieces.extend(self.retained.pieces(from_ns));
        for segment in self.threads.values().flat_map(|state| &state.spared).chain(&self.segments) {
            kept.events += segment.events;
            kept.calls += segment.calls;
            kept.pieces.push(segment.bytes.clone());
        }
        kept
    }

    pub fn has_mirror(&self) -> bool {
        self.mirror.is_some()
    }

    /// Brings the file up to date if much is new, or if that `is_due`. `threads` has the time that each has reached.
    pub fn update_file(&mut self, shared: &Shared, is_due: bool, threads: impl Iterator<Item = (ThreadId, u64)>) {
        if is_due && self.has_mirror() && self.batch.notes.pending_bytes() > 0 {
            self.seal(self.alive_at_ns);
        }
        if self.mirror.as_mut().is_some_and(|mirror| mirror.update(shared, is_due)) {
            let mut kept = self.kept(shared, None, threads);
            let mut ending = Batch::default();
            ending.notes.push(&Note::AliveAt(self.alive_at_ns));
            kept.push(ending);
            if let Some(mirror) = &mut self.mirror {
                mirror.replace(kept.pieces);
            }
        }
    }

    /// Leaves the output with what the ring holds, or with no `summary` leaves it empty.
    pub fn finish(mut self, shared: &Shared, output: &mut Output<'_>, summary: Option<impl FnOnce(u64) -> Summary>) {
        let had_mirror = self.has_mirror();
        let file = self.mirror.take().and_then(Mirror::finish);
        let contents = summary.map(|summary| self.contents(shared, None, Batch::default(), summary));
        if let Some((mut file, contents)) = file.zip(contents.as_ref()) {
            // A program is often killed while it exits, so the file must stay readable now too.
            let mut losses = Batch::default();
            let known_losses = shared.losses();
            known_losses.iter().for_each(|loss| losses.notes.push(&Note::Loss(loss.clone())));
            let pieces: Pieces = [losses.take_packets()].into_iter().chain(contents.pieces.iter().cloned()).collect();
            if file.replace(&pieces).is_ok() {
                return output.close_at(
                    self.prologue.len() as u64 + size_of_all(&pieces),
                    contents.events,
                    contents.calls,
                );
            }
        }
        if had_mirror {
            output.start_over(self.prologue.len() as u64 + contents.as_ref().map_or(0, Snapshot::size));
            output.batch.names.extend(&self.prologue);
        }
        output.flush();
        if let Some(contents) = contents {
            contents.append_to(output);
        }
    }

    /// The names, and entries for the calls whose own were dropped.
    fn opening(&self, shared: &Shared, next: impl Iterator<Item = (ThreadId, u64)>) -> Batch {
        let mut batch = Batch::default();
        shared.probe_memory.copy_methods(0, &mut batch.names);
        if let Some(at_ns) = &self.dropped_until_ns {
            batch.notes.push(&Note::RingStart(*at_ns));
        }
        let mut firsts = BTreeMap::new();
        let segments = self.threads.values().flat_map(|state| &state.spared).chain(&self.segments);
        let blocks = segments.flat_map(|segment| &segment.blocks).filter(|block| block.events > 0);
        for (thread, first_ns) in blocks.map(|block| (block.thread, block.first.wall_ns)).chain(next) {
            firsts.entry(thread).or_insert(first_ns);
        }
        for (thread, state) in &self.threads {
            packets::thread(&mut batch.names, *thread, &state.name);
            let first_ns = firsts.get(thread).copied().unwrap_or(u64::MAX);
            let wall_ns = self.dropped_until_ns.unwrap_or(0).min(first_ns).max(state.dropped_until.wall_ns);
            let mut stack = Vec::new();
            let mut block = Block::begin(&mut batch, &mut stack, *thread, shared.options.clocks);
            block.supply_entries(&state.stack, Times { wall_ns, ..state.dropped_until });
            block.end();
        }
        batch
    }

    pub fn as_file(&self, shared: &Shared, mut contents: Snapshot) -> Snapshot {
        let mut start = Batch { names: self.prologue.clone(), ..Batch::default() };
        shared.losses().into_iter().for_each(|loss| start.notes.push(&Note::Loss(loss)));
        contents.pieces.insert(0, start.take_packets());
        contents
    }
}

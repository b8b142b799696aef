//! The output of a recording that only counts: the calls of each method from each caller.

use std::sync::atomic::Ordering::Relaxed;

use callreel_art::note::NoteWriter;
use callreel_art::write::packets;
use callreel_model::note::{EdgeCount, LabelKind, Note, Span};
use callreel_model::{MethodId, ThreadId};
use foldhash::HashMap;

use super::block::SUPPLIED_KEY;
use super::label_counts::{LabelCounts, OpenLabels};
use super::output::Output;
use super::store::Store;
use super::test_counts::{Tally, TestRuns};
use super::{JobSink, Taken, measure_call_rates, summary};
use crate::attachment::{Attachment, Scope};
use crate::buffer::{ACTION_BITS, CAUGHT, ENTER, EVENT_BYTES, UNWIND};
use crate::clock::Scale;
use crate::cost::ProbeCost;
use crate::job::{Job, Observer, Published, StackSnapshot, shared_depth};
use crate::shared::Shared;

/// No method has this id.
const NO_CALLER: u32 = 0;

#[derive(Clone, Copy)]
struct Frame {
    key: u32,
    method: u32,
    edge: u32,
}

#[derive(Default)]
struct Thread {
    stack: Vec<Frame>,
    labels: OpenLabels,
    taken: Taken,
    /// Its inherited calls in this epoch are counted.
    is_seen: bool,
}

#[derive(Default)]
struct Edges {
    counts: Vec<EdgeCount>,
    by_pair: HashMap<(u32, u32), u32>,
    /// By callee: its latest caller plus one, and their edge. Most calls need no more than this.
    latest: Vec<(u32, u32)>,
}

impl Edges {
    #[inline]
    fn enter(&mut self, stack: &mut Vec<Frame>, key: u32, method: u32) -> u32 {
        let caller = stack.last().map_or(NO_CALLER, |frame| frame.method);
        let edge = match self.latest.get(method as usize) {
            Some(&(latest, edge)) if latest == caller + 1 => edge,
            _ => self.find(caller, method),
        };
        self.counts[edge as usize].calls += 1;
        stack.push(Frame { key, method, edge });
        edge
    }

    fn find(&mut self, caller: u32, callee: u32) -> u32 {
        let edge = *self.by_pair.entry((caller, callee)).or_insert_with(|| {
            let caller = (caller != NO_CALLER).then_some(MethodId(caller.into()));
            self.counts.push(EdgeCount { caller, callee: MethodId(callee.into()), ..EdgeCount::default() });
            self.counts.len() as u32 - 1
        });
        self.latest.resize(self.latest.len().max(callee as usize + 1), (0, 0));
        self.latest[callee as usize] = (caller + 1, edge);
        edge
    }

    /// By the rule of the timeline: an exit first unwinds the calls above its own, and is dropped if it has none.
    #[inline]
    fn exit(&mut self, stack: &mut Vec<Frame>, event: u32) {
        let action = event & ACTION_BITS;
        let Some(depth) = stack.iter().rposition(|frame| frame.key == event - action) else { return };
        for frame in &stack[depth + usize::from(action != UNWIND)..] {
            self.counts[frame.edge as usize].unwinds += 1;
        }
        stack.truncate(depth + usize::from(action == CAUGHT));
    }

    fn cut_short(&mut self, stack: &mut Vec<Frame>, depth: usize) {
        stack.drain(depth..).for_each(|frame| self.counts[frame.edge as usize].partial += 1);
    }
}

pub struct Counts<'a> {
    shared: &'a Shared,
    scale: Scale,
    cost: ProbeCost,
    store: Store<'a>,
    edges: Edges,
    labels: LabelCounts,
    tests: TestRuns,
    tally: Tally,
    threads: HashMap<ThreadId, Thread>,
    paused_at_ns: Option<u64>,
    has_news: bool,
}

impl<'a> Counts<'a> {
    pub fn new(shared: &'a Shared, scale: Scale, cost: ProbeCost, output: Output<'a>) -> Self {
        let store = Store::new(shared, output, None);
        let edges = Edges::default();
        let threads = HashMap::default();
        Self {
            shared,
            scale,
            cost,
            store,
            edges,
            labels: LabelCounts::default(),
            tests: TestRuns::default(),
            tally: Tally::default(),
            threads,
            paused_at_ns: None,
            has_news: false,
        }
    }

    fn handle(&mut self, job: Job) {
        match job {
            Job::Events(published) => self.events(published),
            _ if self.store.is_full => {}
            Job::StackSnapshot(stack_snapshot) if self.paused_at_ns.is_none() => self.see(&stack_snapshot),
            Job::ThreadAdded { thread, .. } => drop(self.threads.insert(thread, Thread::default())),
            Job::ThreadEnded { thread, .. } => {
                if let Some(thread) = &mut self.threads.remove(&thread) {
                    self.edges.cut_short(&mut thread.stack, 0);
                    self.labels.close(&mut thread.labels);
                }
            }
            Job::Paused(ticks) => {
                self.close_all();
                self.paused_at_ns = Some(self.scale.since_start(ticks));
            }
            Job::Resumed(ticks) => self.end_pause(ticks),
            Job::Flush(answer) => {
                self.write_pending();
                let _ = answer.send(());
            }
            // They tell of time, with which the file would grow.
            Job::Note(Note::AliveAt(_) | Note::Interpolated(_)) => {}
            Job::Note(note) => self.store.note(note),
            _ => {}
        }
    }

    fn events(&mut self, published: Published) {
        if let Some(Thread { stack, labels, taken, .. }) =
            self.threads.get_mut(&published.thread).filter(|_| !self.store.is_full)
        {
            measure_call_rates(self.shared, self.cost, &published, *taken);
            let (events, stamps) = published.contents();
            let first_key = published.buffer.addresses().start as u32;
            let new_stamps = stamps.iter().rev().skip(taken.stamps);
            let attached = new_stamps.filter(|stamp| stamp.kind.is_attachment()).map(Some);
            let mut next = taken.events;
            for stamp in attached.chain([None]) {
                let end = stamp.map_or(events.len(), |stamp| stamp.events as usize);
                let test = labels.test();
                for (index, &event) in events[..end].iter().enumerate().skip(next) {
                    if event & ACTION_BITS == ENTER {
                        let key = first_key.wrapping_add(index as u32 * EVENT_BYTES as u32);
                        let edge = self.edges.enter(stack, key, event >> 2);
                        if test.is_some() {
                            self.tally.add(edge);
                        }
                    } else {
                        self.edges.exit(stack, event);
                    }
                }
                next = next.max(end);
                if let Some(test) = test {
                    self.tests.add_calls(test, &mut self.tally);
                }
                if let Some(attachment) = stamp.and_then(|stamp| published.buffer.take_attachment(stamp.kind)) {
                    if let (Some(test), Attachment::End(Some(Scope::Label(label)))) = (test, &attachment)
                        && label.kind == LabelKind::Sql
                    {
                        self.tests.add_statement(test, label);
                    }
                    self.labels.take(labels, attachment, stack.last().map(|frame| frame.method));
                }
            }
            let all = Taken { events: events.len().max(taken.events), stamps: published.stamps };
            *taken = if published.is_final { Taken::default() } else { all };
            self.has_news = true;
        }
        if published.is_final {
            self.shared.queue.give_back(published.buffer);
        }
    }

    fn see(&mut self, stack_snapshot: &StackSnapshot) {
        let Some(Thread { stack, is_seen, .. }) = self.threads.get_mut(&stack_snapshot.thread) else { return };
        if std::mem::replace(is_seen, true) && matches!(stack_snapshot.by, Observer::Other(_)) {
            return;
        }
        let depth = shared_depth(&stack.iter().map(|frame| frame.method).collect::<Vec<_>>(), &stack_snapshot.methods);
        self.edges.cut_short(stack, depth);
        stack_snapshot.methods[depth..].iter().for_each(|method| _ = self.edges.enter(stack, SUPPLIED_KEY, *method));
    }

    fn close_all(&mut self) {
        for thread in self.threads.values_mut() {
            self.edges.cut_short(&mut thread.stack, 0);
            self.labels.close(&mut thread.labels);
            thread.is_seen = false;
        }
    }

    fn end_pause(&mut self, ticks: u64) {
        if let Some(start_ns) = self.paused_at_ns.take() {
            let duration_ns = self.scale.since_start(ticks).saturating_sub(start_ns);
            self.store.note(Note::Paused(Span { start_ns, duration_ns }));
        }
    }

    fn note_tests(&mut self, running: &[u64]) {
        if !self.store.is_full {
            self.tests.take(running, &self.edges.counts).into_iter().for_each(|note| self.store.note(note));
        }
    }

    /// The counts as they would be if recording stopped now.
    fn packets(&self) -> Vec<u8> {
        let mut counts = self.edges.counts.clone();
        let mut notes = NoteWriter::default();
        let mut bytes = Vec::new();
        self.threads
            .values()
            .flat_map(|thread| &thread.stack)
            .for_each(|frame| counts[frame.edge as usize].partial += 1);
        counts.into_iter().for_each(|edge| notes.push(&Note::Edge(edge)));
        let mut labels = self.labels.clone();
        self.threads.values().for_each(|thread| labels.close(&mut thread.labels.clone()));
        labels.write(&mut notes);
        notes.flush(&mut bytes);
        bytes
    }

    fn calls(&self) -> u64 {
        self.edges.counts.iter().map(|edge| edge.calls).sum()
    }

    /// Enough for any edge, in base64.
    fn reserved_bytes(&self) -> u64 {
        40 * self.edges.counts.len() as u64 + self.labels.bytes()
    }
}

impl JobSink for Counts<'_> {
    fn take(&mut self, jobs: Vec<Job>) {
        self.store.add_methods(self.reserved_bytes());
        for job in jobs {
            self.handle(job);
            if self.store.room(self.reserved_bytes()) == 0 && !self.store.is_full {
                self.store.reach_limit();
            }
        }
    }

    fn write_pending(&mut self) {
        let running: Vec<_> = self.threads.values().filter_map(|thread| Some(thread.labels.test()?.number)).collect();
        self.note_tests(&running);
        if std::mem::take(&mut self.has_news) || self.store.output.batch.size() > 0 {
            self.store.output.flush_with_draft(&self.packets());
            self.shared.written.calls.store(self.calls(), Relaxed);
        }
    }

    fn finish(mut self, closed_at: u64) {
        self.end_pause(closed_at);
        self.note_tests(&[]);
        let summary = summary(self.shared, self.cost, self.scale.since_start(closed_at), 0);
        let mut bytes = self.packets();
        let calls = self.calls();
        packets::summary(&mut bytes, &packets::Summary { overflow: self.store.is_full, ..summary });
        let output = &mut self.store.output;
        output.batch.events = bytes;
        output.batch.call_count = calls;
        output.flush();
    }
}

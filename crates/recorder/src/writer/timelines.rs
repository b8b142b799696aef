//! The output of a recording that keeps events: every thread's timeline.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use callreel_art::write::packets::{self, Summary};
use callreel_model::ThreadId;
use callreel_model::Times;
use callreel_model::note::{Awaited, Counts, Note, Span, Trigger, Wait, WaitKind};

use super::block::Scratch;
use super::gaps::Gaps;
use super::output::{Batch, Output};
use super::ring::Ring;
use super::store::Store;
use super::timeline::{Timeline, Tools};
use super::triggers::Triggers;
use super::{JobSink, measure_call_rates, summary};
use crate::clock::Scale;
use crate::cost::ProbeCost;
use crate::job::{Job, Published, Sample, Triggered};
use crate::os::lock;
use crate::plan::Retention;
use crate::shared::Shared;
use crate::short_methods::CALLS_BEFORE_COUNTING;
use crate::snapshot::Snapshot;

/// A call that is so far past its limit may never end, so the ring is saved without waiting for that.
const PATIENCE_WITH_RUNNING_CALL_NS: u64 = 1_000_000_000;

pub struct Timelines<'a> {
    tools: Tools<'a>,
    store: Store<'a>,
    cost: ProbeCost,
    threads: BTreeMap<ThreadId, Timeline>,
    /// Gathered so that one packet holds many.
    samples: BTreeMap<ThreadId, Vec<Sample>>,
    /// What it would take to close every open call.
    closing_bytes: u64,
    epoch_start_ns: u64,
    paused_at_ns: Option<u64>,
    triggers: Triggers,
    /// With those that a ring has dropped.
    traced_calls: u64,
}

impl<'a> Timelines<'a> {
    pub fn new(shared: &'a Arc<Shared>, scale: Scale, cost: ProbeCost, output: Output<'a>, prologue: Vec<u8>) -> Self {
        let ring = if let Retention::Latest(bytes) = shared.plan.retention {
            Some(Ring::new(shared, &output, bytes, prologue))
        } else {
            None
        };
        Self {
            tools: Tools { shared, scale, gaps: Gaps::new(cost.stamped_event_ps / 1000), scratch: Scratch::new() },
            store: Store::new(shared, output, ring),
            cost,
            threads: BTreeMap::new(),
            samples: BTreeMap::new(),
            closing_bytes: 0,
            epoch_start_ns: 0,
            paused_at_ns: None,
            triggers: Triggers::default(),
            traced_calls: 0,
        }
    }

    fn handle(&mut self, job: Job) {
        let scale = self.tools.scale;
        match job {
            Job::Events(published) => return self.events(published),
            _ if self.store.is_full => return,
            Job::Note(Note::Counts(counts)) => self.counts(counts),
            Job::Note(note) => {
                if matches!(note, Note::AliveAt(_)) && self.tools.shared.short_methods.is_some() {
                    lock(&self.tools.shared.call_rates).readings += 1;
                }
                if let Note::AliveAt(at_ns) = note {
                    self.save_for_running_calls(at_ns, PATIENCE_WITH_RUNNING_CALL_NS);
                }
                self.store.note(note);
            }
            Job::Stall { thread, start, end } => {
                let span = Span::between(scale.since_start(start), scale.since_start(end));
                let wait = |thread| {
                    Note::from(Wait {
                        thread,
                        kind: WaitKind::Recorder,
                        span,
                        method: None,
                        stack: None,
                        awaits: Awaited::Progress,
                    })
                };
                self.store.note(thread.map_or(Note::GcPause(span), wait));
            }
            Job::ThreadAdded { thread, name } => {
                self.store.name_thread(thread, name);
                self.threads.insert(thread, Timeline::new(thread));
            }
            Job::ThreadRenamed { thread, name } if self.threads.contains_key(&thread) => {
                self.store.name_thread(thread, name);
            }
            Job::ThreadEnded { thread, ticks } => self.end_thread(thread, scale.since_start(ticks)),
            Job::StackSnapshot(stack_snapshot) if self.paused_at_ns.is_none() => {
                let epoch_start_ns = self.epoch_start_ns;
                self.write(stack_snapshot.thread, |timeline, tools, batch| {
                    timeline.see(tools, batch, &stack_snapshot, epoch_start_ns)
                });
            }
            Job::Sample { thread, sample } if self.paused_at_ns.is_none() => {
                self.samples.entry(thread).or_default().push(sample);
            }
            Job::Lock { thread, sighting } => {
                if let Some(timeline) = self.threads.get_mut(&thread) {
                    timeline.sight_lock(scale.since_start(sighting.ticks), sighting);
                }
            }
            Job::ThreadRenamed { .. } | Job::StackSnapshot(_) | Job::Sample { .. } => {}
            Job::Paused(ticks) => {
                self.close_all(Some(scale.since_start(ticks)));
                self.paused_at_ns = Some(scale.since_start(ticks));
            }
            Job::Resumed(ticks) => self.end_pause(scale.since_start(ticks)),
            Job::Flush(answer) => {
                self.write_pending();
                let _ = answer.send(());
            }
            Job::Snapshot { ticks, answer } => {
                let _ = self.snapshot(scale.since_start(ticks), None).map(|snapshot| answer.send(snapshot));
            }
            Job::Triggered(call) => self.save_if_due(&call),
        }
        if self.store.room(self.closing_bytes) == 0 && !self.store.is_full {
            self.store.reach_limit();
        }
    }

    fn counts(&mut self, counts: Counts) {
        let shared = self.tools.shared;
        let calls = counts.methods.iter().map(|count| count.calls).fold(0, u64::saturating_add);
        let mut call_rates = lock(&shared.call_rates);
        call_rates.counts.extend(&counts.methods);
        // An increment costs about a third of an event.
        call_rates.counters_ns += calls.saturating_mul(self.cost.plain_event_ps) / 3_000;
        drop(call_rates);
        self.store.note_counts(counts, calls, self.closing_bytes);
    }

    fn events(&mut self, published: Published) {
        if !self.store.is_full {
            let room = self.store.room(self.closing_bytes);
            let cost = self.cost;
            let took_all = self.write(published.thread, |timeline, tools, batch| {
                measure_call_rates(tools.shared, cost, &published, timeline.taken);
                timeline.take(tools, batch, &published, room)
            });
            if took_all == Some(false) {
                self.store.reach_limit();
            }
        }
        if published.is_final {
            self.tools.shared.queue.give_back(published.buffer);
        }
    }

    /// Lets `work` write packets of one thread.
    fn write<T>(
        &mut self,
        thread: ThreadId,
        work: impl FnOnce(&mut Timeline, &mut Tools<'a>, &mut Batch) -> T,
    ) -> Option<T> {
        // First, so that a call which has just ended is whole when its trigger comes.
        self.trim_ring();
        let timeline = self.threads.get_mut(&thread)?;
        self.closing_bytes -= timeline.closing_bytes();
        let calls_before = self.store.batch().call_count;
        let result = work(timeline, &mut self.tools, self.store.batch());
        let was_small = self.traced_calls < CALLS_BEFORE_COUNTING;
        self.traced_calls += self.store.batch().call_count - calls_before;
        if was_small
            && self.traced_calls >= CALLS_BEFORE_COUNTING
            && let Some(short_methods) = &self.tools.shared.short_methods
        {
            short_methods.release();
        }
        self.closing_bytes += timeline.closing_bytes();
        match &mut self.store.ring {
            Some(ring) => ring.seal_events(self.tools.shared),
            None => self.store.output.flush_if_large(),
        }
        Some(result)
    }

    fn trim_ring(&mut self) {
        let threads = &self.threads;
        let shared = self.tools.shared;
        if let Some(ring) = &mut self.store.ring {
            let own = |thread: &ThreadId| threads.get(thread)?.watched_since(shared);
            // The tasks of a call that may meet a rule are spared with it.
            let of_origin = |(origin, handed_ns): &(ThreadId, u64)| {
                own(origin).map(|it| it.wall_ns).filter(|since_ns| since_ns <= handed_ns)
            };
            ring.trim(|thread| {
                let of_tasks = || threads.get(&thread)?.origins().iter().filter_map(of_origin).min();
                own(&thread).or_else(|| Some(Times { wall_ns: of_tasks()?, cpu_ns: 0 }))
            });
        }
    }

    fn update_ring_file(&mut self, is_due: bool) {
        let threads = self.threads.iter().map(|(thread, timeline)| (*thread, timeline.now_ns()));
        if let Some(ring) = &mut self.store.ring {
            ring.update_file(self.tools.shared, is_due, threads);
        }
    }

    fn write_samples(&mut self, thread: ThreadId) {
        let Some(samples) = self.samples.remove(&thread).filter(|_| !self.store.is_full) else { return };
        let room = self.store.room(self.closing_bytes);
        let from_ns = self.epoch_start_ns;
        if self.write(thread, |timeline, tools, batch| timeline.sample(tools, batch, &samples, from_ns, room))
            == Some(false)
        {
            self.store.reach_limit();
        }
    }

    fn write_all_samples(&mut self) {
        while let Some((&thread, _)) = self.samples.first_key_value() {
            self.write_samples(thread);
        }
    }

    fn end_thread(&mut self, thread: ThreadId, at_ns: u64) {
        self.write_samples(thread);
        self.write(thread, |timeline, tools, batch| timeline.close(tools, batch, Some(at_ns)));
        self.threads.remove(&thread);
        if let Some(ring) = &mut self.store.ring {
            ring.end_thread(thread);
        }
    }

    fn close_all(&mut self, at_ns: Option<u64>) {
        self.write_all_samples();
        // Once events have been dropped, nothing is known of a thread after its last one.
        let at_ns = at_ns.filter(|_| !self.store.is_full);
        for thread in self.threads.keys().copied().collect::<Vec<_>>() {
            self.write(thread, |timeline, tools, batch| timeline.close(tools, batch, at_ns));
        }
    }

    fn end_pause(&mut self, at_ns: u64) {
        if let Some(start_ns) = self.paused_at_ns.take() {
            self.store.note(Note::Paused(Span::between(start_ns, at_ns)));
            self.epoch_start_ns = at_ns;
        }
    }

    fn save_if_due(&mut self, call: &Triggered) {
        let Tools { shared, scale, .. } = self.tools;
        let span = Span::between(scale.since_start(call.entered), scale.since_start(call.ended));
        if let Some(trigger) = Triggers::of_ended(shared, call, span) {
            self.save(trigger);
        }
    }

    fn save_for_running_calls(&mut self, at_ns: u64, patience_ns: u64) {
        let shared = self.tools.shared;
        if let Some(trigger) = self.triggers.of_running(shared, &self.threads, at_ns, patience_ns) {
            self.save(trigger);
        }
    }

    fn save(&mut self, trigger: Trigger) {
        let shared = self.tools.shared;
        let Some((plan, replaces_last)) = shared.plan.triggers.as_ref().zip(self.triggers.admit(shared, &trigger))
        else {
            return;
        };
        shared.take_counts().into_iter().for_each(|counts| self.counts(counts));
        if let Some(snapshot) = self.snapshot(trigger.span.end_ns(), Some(trigger)) {
            (plan.save)(Snapshot { replaces_last, ..snapshot });
        }
    }

    /// The ring as a whole file, in which the calls that are open end at `at_ns`.
    fn snapshot(&mut self, at_ns: u64, trigger: Option<Trigger>) -> Option<Snapshot> {
        self.write_all_samples();
        let mut ending = Batch { blocks: Some(Vec::new()), ..Batch::default() };
        let at_ns = self.threads.values().map(Timeline::now_ns).fold(at_ns, u64::max);
        let trigger = trigger
            .map(|it| if it.is_running { Trigger { span: Span::between(it.span.start_ns, at_ns), ..it } } else { it });
        for timeline in self.threads.values().filter(|timeline| timeline.closing_bytes() > 0) {
            timeline.clone().close(&self.tools, &mut ending, Some(at_ns));
        }
        if let Some(start_ns) = &self.paused_at_ns {
            ending.notes.push(&Note::Paused(Span::between(*start_ns, at_ns)));
        }
        let shared = self.tools.shared;
        let cost = self.cost;
        let ring = self.store.ring.as_mut()?;
        let contents = ring.contents(shared, trigger, ending, |events| summary(shared, cost, at_ns, events));
        Some(ring.as_file(shared, contents))
    }
}

impl JobSink for Timelines<'_> {
    fn take(&mut self, jobs: Vec<Job>) {
        self.store.add_methods(self.closing_bytes);
        for job in jobs {
            self.handle(job);
            self.store.output.flush_if_large();
        }
        self.write_all_samples();
        self.trim_ring();
        self.update_ring_file(false);
    }

    fn write_pending(&mut self) {
        self.write_all_samples();
        if self.store.ring.as_ref().is_some_and(Ring::has_mirror) {
            self.update_ring_file(true);
        } else {
            self.store.output.flush();
        }
    }

    fn finish(mut self, closed_at: u64) {
        let shared = self.tools.shared;
        let cost = self.cost;
        let elapsed_ns = self.tools.scale.since_start(closed_at);
        if !shared.is_discarded.load(Relaxed) {
            self.save_for_running_calls(elapsed_ns, 0);
        }
        self.close_all(Some(elapsed_ns));
        self.end_pause(elapsed_ns);
        let Store { mut output, ring, is_full, .. } = self.store;
        let summary = |events| Summary { overflow: is_full, ..summary(shared, cost, elapsed_ns, events) };
        match ring {
            Some(ring) => ring.finish(shared, &mut output, (!shared.is_discarded.load(Relaxed)).then_some(summary)),
            None => {
                output.flush();
                packets::summary(&mut output.batch.events, &summary(shared.written.events.load(Relaxed)));
            }
        }
        output.flush();
    }
}

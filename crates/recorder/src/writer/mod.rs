//! The thread that turns buffers into the file.

mod block;
mod gaps;
mod output;
mod timeline;

use std::collections::BTreeMap;
use std::fs::File;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant, SystemTime};

use callreel_art::write::packets::{self, Summary};
use callreel_model::ThreadId;
use callreel_model::note::{LossCause, Mode, Note, Settings, Span, Wait, WaitKind};

use crate::cost::ProbeCost;
use crate::queue::{Job, Published};
use crate::shared::Shared;
use block::TimeCodes;
use gaps::Gaps;
use output::Output;
use timeline::{Context, Timeline, Tools};

/// Half of the second that `kill -9` may cost.
const DRAIN_INTERVAL: Duration = Duration::from_millis(500);
const CALIBRATION: Duration = Duration::from_millis(20);
/// Kept free under the size limit for one more window, the losses and the summary.
const ENDING_BYTES: u64 = 24 << 10;

pub fn run(shared: &Shared, file: File, cost: ProbeCost) {
    if panic::catch_unwind(AssertUnwindSafe(|| Writer::start(shared, file, cost).run())).is_err() {
        let message = "recording stopped because of a bug in callreel's writer; later calls are missing";
        shared.stop_with_loss(LossCause::Other, message.to_owned());
    }
    shared.ticker.writer_finished();
}

struct Writer<'a> {
    context: Context<'a>,
    cost: ProbeCost,
    threads: BTreeMap<ThreadId, Timeline>,
    /// What it would take to close every open call.
    closing_bytes: u64,
    is_full: bool,
}

impl<'a> Writer<'a> {
    fn start(shared: &'a Shared, file: File, cost: ProbeCost) -> Self {
        let options = &shared.options;
        let mut output = Output::new(shared, file);
        packets::header(&mut output.batch.names, options.clocks, shared.origin.monotonic_ns);
        let since_start = Duration::from_nanos(shared.rough_scale.since_start(shared.clock.ticks()));
        let started = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().saturating_sub(since_start);
        let mut properties = options.properties.clone();
        properties.push(("clock source".to_owned(), shared.clock.name().to_owned()));
        output.batch.notes.push(&Note::Settings(Settings {
            mode: Mode::Trace,
            timing: options.timing,
            plain_event_ps: cost.plain_event_ps,
            stamped_event_ps: cost.stamped_event_ps,
            started_unix_ns: started.as_nanos() as u64,
            properties,
        }));
        output.flush();
        let scale = shared.clock.calibrate(shared.origin, CALIBRATION);
        let gaps = Gaps::new(cost.stamped_event_ps / 1000);
        let context = Context { tools: Tools { shared, scale, gaps, codes: TimeCodes::default() }, output };
        Self { context, cost, threads: BTreeMap::new(), closing_bytes: 0, is_full: false }
    }

    fn run(mut self) {
        let Shared { queue, board, clock, .. } = self.context.tools.shared;
        let mut next_drain = Instant::now() + DRAIN_INTERVAL;
        loop {
            let patience = next_drain.saturating_duration_since(Instant::now());
            if patience.is_zero() {
                let now_ns = self.context.tools.scale.since_start(clock.ticks());
                queue.drain_held_buffers(board);
                queue.push(Job::Note(Note::AliveAt(now_ns)));
                next_drain = Instant::now() + DRAIN_INTERVAL;
            }
            let (jobs, closed_at) = queue.take(patience);
            for job in jobs {
                self.handle(job);
                self.context.output.flush_if_large();
            }
            if let Some(ticks) = closed_at {
                return self.finish(ticks);
            }
            if patience.is_zero() {
                self.context.output.flush();
            }
        }
    }

    fn handle(&mut self, job: Job) {
        let (scale, batch) = (self.context.tools.scale, &mut self.context.output.batch);
        let before = batch.names.len();
        match job {
            Job::Events(published) => return self.events(published),
            _ if self.is_full => return,
            Job::Packets(bytes) => batch.names.extend(bytes),
            Job::Note(note) => batch.notes.push(&note),
            Job::Pause { thread, start, end } => {
                let span =
                    Span { start_ns: scale.since_start(start), duration_ns: scale.ns(end.saturating_sub(start)) };
                let wait = |thread| Note::Wait(Wait { thread, kind: WaitKind::Recorder, span, method: None });
                batch.notes.push(&thread.map_or(Note::GcPause(span), wait));
            }
            Job::ThreadStarted { thread, name, ticks } => {
                packets::thread(&mut batch.names, thread, &name);
                self.threads.insert(thread, Timeline::new(thread, scale.since_start(ticks)));
            }
            Job::ThreadRenamed { thread, name } => packets::thread(&mut batch.names, thread, &name),
            Job::ThreadEnded(thread) => {
                if let Some(timeline) = self.threads.remove(&thread) {
                    self.closing_bytes -= timeline.closing_bytes();
                    timeline.close(&mut self.context, None);
                }
            }
        }
        if self.room() == 0 {
            self.context.output.batch.names.truncate(before);
            self.reach_size_limit();
        }
    }

    fn events(&mut self, published: Published) {
        let room = self.room();
        if let Some(timeline) = self.threads.get_mut(&published.thread).filter(|_| !self.is_full) {
            self.closing_bytes -= timeline.closing_bytes();
            let took_all = timeline.take(&mut self.context, &published, room);
            self.closing_bytes += timeline.closing_bytes();
            if !took_all {
                self.reach_size_limit();
            }
        }
        if published.is_final {
            self.context.tools.shared.queue.give_back(published.buffer);
        }
    }

    fn room(&self) -> u64 {
        let needed = self.context.output.size() + self.closing_bytes + ENDING_BYTES;
        self.context.tools.shared.options.max_bytes.saturating_sub(needed)
    }

    fn reach_size_limit(&mut self) {
        self.is_full = true;
        let shared = self.context.tools.shared;
        let message = format!(
            "recording stopped at the size limit of {} bytes; later calls are missing. \
             Raise --max-size, or trace less with --include, --exclude or --skip-trivial",
            shared.options.max_bytes
        );
        shared.stop_with_loss(LossCause::MaxSize, message);
    }

    fn finish(mut self, closed_at: u64) {
        let shared = self.context.tools.shared;
        let elapsed_ns = self.context.tools.scale.since_start(closed_at);
        for timeline in std::mem::take(&mut self.threads).into_values() {
            // Once events have been dropped, nothing is known of a thread after its last one.
            timeline.close(&mut self.context, Some(elapsed_ns).filter(|_| !self.is_full));
            self.context.output.flush_if_large();
        }
        let output = &mut self.context.output;
        output.flush();
        let summary = Summary {
            clocks: shared.options.clocks,
            overflow: self.is_full,
            elapsed_ns,
            events: shared.written.events.load(Relaxed),
            clock_overhead_ns: self.cost.stamped_event_ps / 1000,
            vm: shared.options.runtime.clone(),
            pid: std::process::id(),
        };
        packets::summary(&mut output.batch.events, &summary);
        output.flush();
    }
}

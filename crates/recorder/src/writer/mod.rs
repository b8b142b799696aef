//! The thread that turns buffers into the file.

#[cfg(target_arch = "x86_64")]
mod avx2;
mod block;
mod counts;
mod encode;
mod gaps;
mod label_counts;
mod output;
mod ring;
mod store;
mod test_counts;
mod timeline;
mod timelines;
mod triggers;

use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use callreel_art::note::NoteWriter;
use callreel_art::write::packets::{self, Summary};
use callreel_model::note::{LossCause, Mode, Note, Settings};

use crate::cost::ProbeCost;
use crate::job::{Job, Published};
use crate::os::lock;
use crate::plan::Sink;
use crate::shared::Shared;
use counts::Counts;
use output::Output;
use timelines::Timelines;

/// Half of the second that `kill -9` may cost.
const DRAIN_INTERVAL: Duration = Duration::from_millis(500);
/// Between two regular drains.
const MOST_HURRIED_DRAINS: u32 = 8;
const CALIBRATION: Duration = Duration::from_millis(20);

/// What a recording makes of its jobs.
trait JobSink {
    /// Every method that the jobs name has been added to the probe memory.
    fn take(&mut self, jobs: Vec<Job>);
    /// Writes what it holds.
    fn write_pending(&mut self);
    fn finish(self, closed_at: u64);
}

pub fn run(shared: &Arc<Shared>, sink: Sink, cost: ProbeCost) {
    if panic::catch_unwind(AssertUnwindSafe(|| write(shared, sink, cost))).is_err() {
        let message = "recording stopped because of a bug in callreel's writer; later calls are missing";
        shared.stop_with_loss(LossCause::Other, message.to_owned());
    }
    shared.ticker.writer_finished();
}

fn write(shared: &Arc<Shared>, sink: Sink, cost: ProbeCost) {
    let origin = *shared.origin.wait();
    let prologue = prologue(shared, cost);
    let scale = *shared.scale.get_or_init(|| shared.clock.calibrate(shared.created, CALIBRATION).starting_at(origin));
    let file = match sink {
        Sink::File(file) => Ok(file),
        Sink::Later(open) => open(shared.queue.wait_for_use()),
    };
    let mut output = match file {
        Ok(file) => Output::new(shared, file),
        Err(error) => return shared.stop_with_loss(LossCause::WriteError, error.to_string()),
    };
    output.batch.names.extend(&prologue);
    output.flush();
    match shared.plan.mode {
        Mode::Count => serve(shared, Counts::new(shared, scale, cost, output)),
        _ => serve(shared, Timelines::new(shared, scale, cost, output, prologue)),
    }
}

fn serve(shared: &Shared, mut sink: impl JobSink) {
    let mut next_drain = Instant::now() + DRAIN_INTERVAL;
    let mut hurried_drains = 0;
    loop {
        let mut patience = next_drain.saturating_duration_since(Instant::now());
        if patience.is_zero() {
            next_drain = Instant::now() + DRAIN_INTERVAL;
            hurried_drains = 0;
        } else if shared.queue.take_hurry() && hurried_drains < MOST_HURRIED_DRAINS {
            patience = Duration::ZERO;
            hurried_drains += 1;
        }
        if patience.is_zero() {
            let now_ns = shared.now_ns();
            shared.queue.drain_held_buffers(&shared.probe_memory);
            shared.note_counts();
            shared.queue.push(Job::Note(Note::AliveAt(now_ns)));
        }
        let (jobs, closed_at) = shared.queue.take(patience);
        let cpu_before_ns = shared.plan.measures_call_rates.then(|| shared.clock.thread_cpu_ns());
        sink.take(jobs);
        if let Some(before_ns) = cpu_before_ns {
            lock(&shared.call_rates).writer_ns += shared.clock.thread_cpu_ns().saturating_sub(before_ns);
        }
        if let Some(ticks) = closed_at {
            return sink.finish(ticks);
        }
        if patience.is_zero() {
            sink.write_pending();
        }
    }
}

/// The header and the settings, with which each file of the recording starts.
fn prologue(shared: &Shared, cost: ProbeCost) -> Vec<u8> {
    let options = &shared.options;
    let mut bytes = Vec::new();
    let mut notes = NoteWriter::default();
    packets::header(&mut bytes, options.clocks, shared.origin.wait().monotonic_ns);
    let since_start = Duration::from_nanos(shared.now_ns());
    let started = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().saturating_sub(since_start);
    let mut properties = options.properties.clone();
    properties.push(("clock source".to_owned(), shared.clock.name().to_owned()));
    let cost = if shared.plan.mode.traces_calls() { cost } else { ProbeCost::default() };
    notes.push(&Note::Settings(Settings {
        mode: shared.plan.mode,
        timing: options.timing,
        plain_event_ps: cost.plain_event_ps,
        stamped_event_ps: cost.stamped_event_ps,
        started_unix_ns: started.as_nanos() as u64,
        properties,
        options: shared.plan.options_text.clone(),
    }));
    notes.flush(&mut bytes);
    bytes
}

fn summary(shared: &Shared, cost: ProbeCost, elapsed_ns: u64, events: u64) -> Summary {
    Summary {
        clocks: shared.options.clocks,
        elapsed_ns,
        events,
        clock_overhead_ns: cost.stamped_event_ps / 1000,
        vm: shared.options.runtime.clone(),
        pid: std::process::id(),
        allocations: *lock(&shared.allocation_counts),
        ..Summary::default()
    }
}

/// How much of a thread's current buffer has been written.
#[derive(Clone, Copy, Default)]
struct Taken {
    events: usize,
    stamps: usize,
}

/// Adds the new part of a buffer to the call rates, if that is measured.
fn measure_call_rates(shared: &Shared, cost: ProbeCost, published: &Published, taken: Taken) {
    if shared.plan.measures_call_rates {
        let events = published.contents().0.get(taken.events..).unwrap_or_default();
        let stamps = (published.stamps - taken.stamps) as u64;
        let mut call_rates = lock(&shared.call_rates);
        call_rates.count(events);
        call_rates.probes_ns += (events.len() as u64 * cost.plain_event_ps + stamps * cost.stamped_event_ps) / 1000;
    }
}

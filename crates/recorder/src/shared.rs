//! The state that a tracer's threads have in common.

use std::io;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use callreel_model::Clocks;
use callreel_model::note::{Counts, Loss, LossCause, Note, Timing};

use crate::Options;
use crate::call_rates::CallRates;
use crate::clock::{Anchor, Clock, Scale};
use crate::counters::Reading;
use crate::job::Job;
use crate::learning::Learning;
use crate::os::lock;
use crate::plan::Plan;
use crate::probe_memory::ProbeMemory;
use crate::queue::Queue;
use crate::short_methods::ShortMethods;
use crate::ticker::Ticker;

pub struct Shared {
    pub options: Options,
    pub plan: Plan,
    pub clock: Clock,
    pub created: Anchor,
    /// When the trace began, which may be well after the tracer was created.
    pub origin: OnceLock<Anchor>,
    /// Good enough for thresholds, and of no use for times since the start.
    pub rough_scale: Scale,
    /// The writer measures it, once the trace has begun.
    pub scale: OnceLock<Scale>,
    pub probe_memory: Arc<ProbeMemory>,
    pub learning: Learning,
    /// Only if the runtime can count methods.
    pub short_methods: Option<ShortMethods>,
    /// Held while the queue takes a reading's note, so that none comes after a pause or a stop.
    reading: Mutex<Reading>,
    pub queue: Queue,
    pub ticker: Ticker,
    /// What one stamp costs, which learning takes off the calls around it.
    pub stamp_cost_ticks: AtomicU64,
    pub written: Written,
    /// How long threads have waited for the writer: in all, and at most at a time.
    pub waited: Mutex<[Duration; 2]>,
    /// The ticks of the collector's latest pause.
    pub last_gc_pause: Mutex<Range<u64>>,
    pub call_rates: Mutex<CallRates>,
    pub allocation_counts: Mutex<Option<[u64; 3]>>,
    /// No more calls will be saved.
    pub are_triggers_spent: AtomicBool,
    /// What is not yet written need not be.
    pub is_discarded: AtomicBool,
    losses: Mutex<Vec<Loss>>,
}

/// What has reached the output.
#[derive(Default)]
pub struct Written {
    /// Those with events, and the others.
    pub calls: AtomicU64,
    pub counted_calls: AtomicU64,
    pub events: AtomicU64,
    pub bytes: AtomicU64,
    /// Goes up before and after each write, so it is odd during one.
    pub progress: AtomicU64,
}

impl Shared {
    pub fn new(probe_memory: Arc<ProbeMemory>, options: Options, mut plan: Plan, clock: Clock) -> io::Result<Self> {
        let created = clock.anchor();
        let rough_scale = clock.calibrate(created, Duration::from_micros(100));
        probe_memory.time_all_methods();
        let short_methods =
            plan.on_short.take().map(|on_short| ShortMethods::new(rough_scale, on_short)).transpose()?;
        Ok(Self {
            options,
            plan,
            clock,
            created,
            origin: OnceLock::new(),
            rough_scale,
            scale: OnceLock::new(),
            probe_memory,
            learning: Learning::new(rough_scale)?,
            short_methods,
            reading: Mutex::default(),
            queue: Queue::default(),
            ticker: Ticker::default(),
            stamp_cost_ticks: AtomicU64::new(0),
            written: Written::default(),
            waited: Mutex::default(),
            last_gc_pause: Mutex::default(),
            call_rates: Mutex::default(),
            allocation_counts: Mutex::default(),
            are_triggers_spent: AtomicBool::new(false),
            is_discarded: AtomicBool::new(false),
            losses: Mutex::default(),
        })
    }

    /// Begins the trace, unless it has begun.
    pub fn begin(&self) {
        self.origin.get_or_init(|| self.clock.anchor());
    }

    /// The time in the trace, which is zero until that begins.
    pub fn now_ns(&self) -> u64 {
        self.time_ns(self.clock.ticks())
    }

    pub fn time_ns(&self, ticks: u64) -> u64 {
        let roughly = || Some(self.rough_scale.starting_at(*self.origin.get()?));
        self.scale.get().copied().or_else(roughly).map_or(0, |scale| scale.since_start(ticks))
    }

    /// Each event gets a reading of the processor's counter and nothing else.
    pub fn is_plainly_exact(&self) -> bool {
        (self.options.timing, self.options.clocks) == (Timing::Exact, Clocks::Wall)
            && matches!(self.clock, Clock::Counter)
            && self.plan.rules().is_empty()
    }

    /// Takes events and counts from now on.
    pub fn resume(&self) {
        // The first counts begin with the trace.
        let at_ns = self.now_ns();
        self.begin();
        let mut reading = lock(&self.reading);
        if self.short_methods.is_some() && !self.queue.is_closed() {
            reading.begin(&self.probe_memory.counters, at_ns);
        }
        self.queue.resume(&self.probe_memory, &self.clock);
    }

    pub fn pause(&self) {
        let mut reading = lock(&self.reading);
        self.queue_counts(&mut reading);
        reading.end();
        self.queue.pause(&self.probe_memory, &self.clock);
    }

    /// Takes no more events. The writer finishes what it has.
    pub fn stop(&self) {
        self.begin();
        let mut reading = lock(&self.reading);
        self.queue_counts(&mut reading);
        reading.end();
        self.queue.close(&self.probe_memory, &self.clock);
    }

    /// Queues the calls that have been counted since the last time.
    pub fn note_counts(&self) {
        self.queue_counts(&mut lock(&self.reading));
    }

    /// The same calls, for a writer that cannot wait for the queue.
    pub fn take_counts(&self) -> Option<Counts> {
        lock(&self.reading).advance(&self.probe_memory.counters, || self.now_ns())
    }

    fn queue_counts(&self, reading: &mut Reading) {
        if let Some(counts) = reading.advance(&self.probe_memory.counters, || self.now_ns()) {
            self.queue.push(Job::Note(Note::Counts(counts)));
        }
    }

    /// Holds the calling thread back until the writer has caught up, or for as long as the plan allows.
    pub fn wait_for_writer(&self) {
        self.hold_back(|patience| self.queue.wait_for_room(patience));
    }

    /// `wait` gets the longest time that the plan allows, and says whether that was enough.
    pub fn hold_back(&self, wait: impl FnOnce(Duration) -> bool) {
        let started = Instant::now();
        let has_room = wait(self.plan.longest_wait.unwrap_or(Duration::MAX));
        let took = started.elapsed();
        let mut waited = lock(&self.waited);
        *waited = [waited[0] + took, waited[1].max(took)];
        drop(waited);
        if !has_room {
            let message = "recording stopped because its output was too slow, and would have held up the program; \
                           later calls are missing. Record to a local file, or trace less";
            self.stop_with_loss(LossCause::OutputStalled, message.to_owned());
        }
    }

    pub fn stop_with_loss(&self, cause: LossCause, message: String) {
        // The writer must find the loss once it sees the queue closed, and the program must not wait for `on_loss`.
        let is_new = self.keep_loss(cause, &message);
        self.stop();
        if is_new {
            (self.options.on_loss)(&message);
        }
    }

    /// Notes a loss after which recording goes on.
    pub fn go_on_with_loss(&self, cause: LossCause, message: String) {
        if self.keep_loss(cause, &message) {
            (self.options.on_loss)(&message);
        }
    }

    /// Keeps the first loss of each cause.
    fn keep_loss(&self, cause: LossCause, message: &str) -> bool {
        let mut losses = lock(&self.losses);
        let is_new = losses.iter().all(|loss| loss.cause != cause);
        if is_new {
            losses.push(Loss { cause, at_ns: self.now_ns(), message: message.to_owned() });
        }
        is_new
    }

    pub fn losses(&self) -> Vec<Loss> {
        lock(&self.losses).clone()
    }

    pub fn write_in_progress(&self) -> Option<u64> {
        Some(self.written.progress.load(Relaxed)).filter(|progress| progress % 2 == 1)
    }
}

//! The state that a tracer's threads have in common.

use std::io;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use callreel_model::Clocks;
use callreel_model::note::{Loss, LossCause, Timing};

use crate::Options;
use crate::board::Board;
use crate::clock::{Anchor, Clock, Scale};
use crate::heat::Heat;
use crate::learning::Learning;
use crate::plan::Plan;
use crate::queue::Queue;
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
    pub board: Arc<Board>,
    pub learning: Learning,
    pub queue: Queue,
    pub ticker: Ticker,
    /// What one stamp costs, which learning takes off the calls around it.
    pub stamp_cost_ticks: AtomicU64,
    pub written: Written,
    pub heat: Mutex<Heat>,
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
    pub calls: AtomicU64,
    pub events: AtomicU64,
    pub bytes: AtomicU64,
    /// Goes up before and after each write, so it is odd during one.
    pub progress: AtomicU64,
}

impl Shared {
    pub fn new(board: Arc<Board>, options: Options, plan: Plan, clock: Clock) -> io::Result<Self> {
        let created = clock.anchor();
        let rough_scale = clock.calibrate(created, Duration::from_micros(100));
        board.time_all_methods();
        Ok(Self {
            options,
            plan,
            clock,
            created,
            origin: OnceLock::new(),
            rough_scale,
            scale: OnceLock::new(),
            board,
            learning: Learning::new(rough_scale)?,
            queue: Queue::default(),
            ticker: Ticker::default(),
            stamp_cost_ticks: AtomicU64::new(0),
            written: Written::default(),
            heat: Mutex::default(),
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
        let roughly = || Some(self.rough_scale.starting_at(*self.origin.get()?));
        self.scale.get().copied().or_else(roughly).map_or(0, |scale| scale.since_start(self.clock.ticks()))
    }

    /// Each event gets a reading of the processor's counter and nothing else.
    pub fn is_plainly_exact(&self) -> bool {
        (self.options.timing, self.options.clocks) == (Timing::Exact, Clocks::Wall)
            && matches!(self.clock, Clock::Counter)
            && self.plan.rules().is_empty()
    }

    /// Takes no more events. The writer finishes what it has.
    pub fn stop(&self) {
        self.begin();
        self.queue.close(&self.board, &self.clock);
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

/// A panic on one thread must not spread to the program's others.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

//! The thread that makes running threads read the clock each millisecond, and watches the writer.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use callreel_model::note::LossCause;

use crate::board::Board;
use crate::plan::Keeping;
use crate::shared::{Shared, lock};

pub const TICK: Duration = Duration::from_millis(1);
const WATCH_INTERVAL: Duration = Duration::from_millis(100);
/// Counting looks instead of time means that a process which was suspended does not seem stalled.
const STALLED_LOOKS: u32 = 50;

#[derive(Default)]
struct State {
    /// Slots whose threads became active since the last tick.
    newly_armed: Vec<u32>,
    sleeps: bool,
    writer: WriterState,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum WriterState {
    #[default]
    Working,
    Stalled,
    Finished,
}

#[derive(Default)]
pub struct Ticker {
    state: Mutex<State>,
    wake: Condvar,
    writer_changed: Condvar,
}

impl Ticker {
    /// Only armed slots are ticked, so idle threads cost nothing.
    #[cold]
    pub fn arm(&self, board: &Board, slot: u32) {
        board.slots[slot as usize].armed.store(true, Relaxed);
        let mut state = lock(&self.state);
        state.newly_armed.push(slot);
        if std::mem::take(&mut state.sleeps) {
            drop(state);
            self.wake.notify_one();
        }
    }

    pub fn writer_finished(&self) {
        self.set_writer(WriterState::Finished);
        self.wake.notify_one();
    }

    /// Returns false if the writer is stalled instead.
    pub fn wait_for_writer(&self) -> bool {
        let state = self.writer_changed.wait_while(lock(&self.state), |state| state.writer == WriterState::Working);
        state.unwrap_or_else(PoisonError::into_inner).writer == WriterState::Finished
    }

    fn set_writer(&self, writer: WriterState) {
        let mut state = lock(&self.state);
        if state.writer != writer && state.writer != WriterState::Finished {
            state.writer = writer;
            self.writer_changed.notify_all();
        }
    }

    /// Adds newly armed slots to `armed`, after a sleep if there are none. Returns false once the writer has finished.
    fn collect(&self, armed: &mut Vec<u32>) -> bool {
        let mut state = lock(&self.state);
        if armed.is_empty() && state.newly_armed.is_empty() && state.writer != WriterState::Finished {
            state.sleeps = true;
            state = self.wake.wait_timeout(state, WATCH_INTERVAL).unwrap_or_else(PoisonError::into_inner).0;
            state.sleeps = false;
            // A thread that has just woken gets a whole tick before its first.
            if !state.newly_armed.is_empty() {
                drop(state);
                std::thread::sleep(TICK);
                state = lock(&self.state);
            }
        }
        armed.append(&mut state.newly_armed);
        state.writer != WriterState::Finished
    }
}

pub fn run(shared: &Shared) {
    let mut armed = Vec::new();
    let mut watchdog = Watchdog { last_look: Instant::now(), write: None, looks: 0 };
    while shared.ticker.collect(&mut armed) {
        armed.retain(|slot| tick(&shared.board, *slot));
        watchdog.look(shared);
        if !armed.is_empty() {
            std::thread::sleep(TICK);
        }
    }
}

/// Returns whether the slot stays armed. The thread may overwrite the zero, which only loses this tick.
pub fn tick(board: &Board, slot: u32) -> bool {
    let slot = &board.slots[slot as usize];
    if slot.limit.load(Relaxed) != 0 {
        slot.limit.store(0, Relaxed);
        return true;
    }
    // A thread that wakes just now may have seen itself still armed.
    slot.armed.store(false, SeqCst);
    slot.limit.load(SeqCst) != 0 && !slot.armed.swap(true, Relaxed)
}

struct Watchdog {
    last_look: Instant,
    write: Option<u64>,
    /// How often `write` has been seen in progress.
    looks: u32,
}

impl Watchdog {
    fn look(&mut self, shared: &Shared) {
        if self.last_look.elapsed() < WATCH_INTERVAL {
            return;
        }
        self.last_look = Instant::now();
        let write = shared.write_in_progress();
        self.looks = if write.is_some() && write == self.write { self.looks.saturating_add(1) } else { 0 };
        self.write = write;
        // A ring needs its file only at the end.
        let can_go_on = || matches!(shared.plan.keeping, Keeping::Latest(_)) && !shared.queue.is_closed();
        if self.looks >= STALLED_LOOKS && !can_go_on() {
            let message = "recording stopped because its output took no bytes for 5 s; later calls are missing. \
                           Record to a file, or keep the pipe's reader running";
            shared.stop_with_loss(LossCause::OutputStalled, message.to_owned());
        }
        shared.ticker.set_writer(if self.looks >= STALLED_LOOKS { WriterState::Stalled } else { WriterState::Working });
    }
}

//! What the ticker's thread shares with the others: the slots to tick, and the state of the writer.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::Duration;

use crate::os::lock;
use crate::probe_memory::ProbeMemory;

pub const TICK: Duration = Duration::from_millis(1);
pub const WATCH_INTERVAL: Duration = Duration::from_millis(100);

#[derive(Default)]
struct State {
    /// Slots whose threads became active since the last tick.
    newly_armed: Vec<u32>,
    sleeps: bool,
    writer: WriterState,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum WriterState {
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
    pub fn arm(&self, probe_memory: &ProbeMemory, slot: u32) {
        probe_memory.slots[slot as usize].armed.store(true, Relaxed);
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

    pub fn set_writer(&self, writer: WriterState) {
        let mut state = lock(&self.state);
        if state.writer != writer && state.writer != WriterState::Finished {
            state.writer = writer;
            self.writer_changed.notify_all();
        }
    }

    /// Adds newly armed slots to `armed`, after a sleep if there are none. Returns false once the writer has finished.
    pub fn collect(&self, armed: &mut Vec<u32>) -> bool {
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

/// Returns whether the slot stays armed. The thread may overwrite the zero, which only loses this tick.
pub fn tick(probe_memory: &ProbeMemory, slot: u32) -> bool {
    let slot = &probe_memory.slots[slot as usize];
    if slot.limit.load(Relaxed) != 0 {
        slot.limit.store(0, Relaxed);
        return true;
    }
    // A thread that wakes just now may have seen itself still armed.
    slot.armed.store(false, SeqCst);
    slot.limit.load(SeqCst) != 0 && !slot.armed.swap(true, Relaxed)
}

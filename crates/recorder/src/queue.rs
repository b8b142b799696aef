//! Everything on its way to the writer, in order, and the buffers that threads hold meanwhile.

use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use callreel_model::ThreadId;
use callreel_model::note::Note;

use crate::board::{Board, MAX_THREADS, Slot};
use crate::buffer::{Buffer, EVENT_BYTES, Pool, STAMP_BYTES, Size};
use crate::clock::Clock;
use crate::shared::lock;

/// Waking the writer costs a system call, so it sleeps until this much waits.
const WAKE_WRITER_BYTES: usize = 1 << 20;
/// Threads wait while the writer holds more than the first amount, until it is down to the second.
const CONGESTED_BYTES: usize = 16 << 20;
const RELIEVED_BYTES: usize = 12 << 20;

pub enum Job {
    /// Method packets.
    Packets(Vec<u8>),
    Note(Note),
    /// In ticks: an ended thread's wait for the writer or, with no thread, a garbage collector's pause.
    Pause {
        thread: Option<ThreadId>,
        start: u64,
        end: u64,
    },
    ThreadStarted {
        thread: ThreadId,
        name: String,
        ticks: u64,
    },
    ThreadRenamed {
        thread: ThreadId,
        name: String,
    },
    ThreadEnded(ThreadId),
    Events(Published),
}

/// The part of a buffer that its thread has finished writing.
pub struct Published {
    pub thread: ThreadId,
    pub buffer: Arc<Buffer>,
    pub events: usize,
    pub stamps: usize,
    /// The thread has given the buffer up. Otherwise a later job holds more of it.
    pub is_final: bool,
}

struct Holder {
    thread: ThreadId,
    buffer: Arc<Buffer>,
    /// The events and stamps that the writer has been shown.
    shown: (usize, usize),
}

impl Holder {
    fn publish(&self, slot: &Slot, is_final: bool) -> Published {
        // The slow path publishes a stamp before its event, so in this order no event is seen without its stamp.
        let events = ((slot.pos.load(Acquire) - self.buffer.addresses().start) / EVENT_BYTES) as usize;
        let stamps = ((self.buffer.addresses().end - slot.stamps_start.load(Acquire)) / STAMP_BYTES) as usize;
        Published { thread: self.thread, buffer: self.buffer.clone(), events, stamps, is_final }
    }
}

#[derive(Default)]
struct State {
    jobs: Vec<Job>,
    pool: Pool,
    /// By slot.
    holders: Vec<Option<Holder>>,
    free_slots: Vec<u32>,
    last_thread: u32,
    /// In buffers that threads have given up and the writer has not given back.
    in_flight_bytes: usize,
    waiting_threads: usize,
    writer_sleeps: bool,
    closed_at: Option<u64>,
}

#[derive(Default)]
pub struct Queue {
    state: Mutex<State>,
    work: Condvar,
    room: Condvar,
}

pub struct Seat {
    pub thread: ThreadId,
    pub slot: u32,
    pub buffer: Arc<Buffer>,
    pub is_buffer_scarce: bool,
}

impl Queue {
    pub fn push(&self, job: Job) {
        let mut state = lock(&self.state);
        if state.closed_at.is_none() {
            state.jobs.push(job);
        }
    }

    /// `None` when slots or thread ids have run out.
    pub fn join(&self, board: &Board, name: &str, ticks: u64) -> Option<Seat> {
        let state = &mut *lock(&self.state);
        let thread = ThreadId(state.last_thread.checked_add(1)?);
        let slot = state.free_slots.pop().unwrap_or(state.holders.len().max(1) as u32);
        if slot >= MAX_THREADS {
            return None;
        }
        state.last_thread = thread.0;
        if state.holders.len() <= slot as usize {
            state.holders.resize_with(slot as usize + 1, || None);
        }
        if state.closed_at.is_none() {
            state.jobs.push(Job::ThreadStarted { thread, name: name.to_owned(), ticks });
        }
        Some(Seat { thread, slot, buffer: state.lend(board, thread, slot, Size::Small), is_buffer_scarce: false })
    }

    /// Swaps a thread's buffer for an empty one, and says whether the thread should wait. `None` once closed.
    pub fn swap(&self, board: &Board, seat: &mut Seat, size: Size) -> Option<bool> {
        let mut state = lock(&self.state);
        if state.closed_at.is_some() {
            return None;
        }
        state.take_back(board, seat.slot);
        seat.buffer = state.lend(board, seat.thread, seat.slot, size);
        seat.is_buffer_scarce = state.pool.is_scarce(seat.buffer.size);
        Some(self.wake_writer_if_due(state))
    }

    /// Says whether the thread should wait.
    pub fn leave(&self, board: &Board, seat: &Seat) -> bool {
        let mut state = lock(&self.state);
        state.take_back(board, seat.slot);
        state.free_slots.push(seat.slot);
        if state.closed_at.is_none() {
            state.jobs.push(Job::ThreadEnded(seat.thread));
        }
        self.wake_writer_if_due(state)
    }

    /// Returns whether the queue is congested.
    fn wake_writer_if_due(&self, mut state: MutexGuard<'_, State>) -> bool {
        let in_flight_bytes = state.in_flight_bytes;
        if in_flight_bytes >= WAKE_WRITER_BYTES && std::mem::take(&mut state.writer_sleeps) {
            drop(state);
            self.work.notify_one();
        }
        in_flight_bytes > CONGESTED_BYTES
    }

    /// The ticker closes the queue if the writer is stuck, so this ends.
    pub fn wait_for_room(&self) {
        let mut state = lock(&self.state);
        state.waiting_threads += 1;
        let is_full = |state: &mut State| state.in_flight_bytes > RELIEVED_BYTES && state.closed_at.is_none();
        self.room.wait_while(state, is_full).unwrap_or_else(PoisonError::into_inner).waiting_threads -= 1;
    }

    pub fn give_back(&self, buffer: Arc<Buffer>) {
        let mut state = lock(&self.state);
        state.in_flight_bytes -= buffer.size.bytes();
        if state.closed_at.is_none() {
            state.pool.give_back(buffer);
        }
        if state.waiting_threads > 0 && state.in_flight_bytes <= RELIEVED_BYTES {
            drop(state);
            self.room.notify_all();
        }
    }

    /// Waits up to `patience` for a worthwhile batch of jobs. With the last batch comes the time of closing.
    pub fn take(&self, patience: Duration) -> (Vec<Job>, Option<u64>) {
        let mut state = lock(&self.state);
        if state.in_flight_bytes < WAKE_WRITER_BYTES && state.closed_at.is_none() && !patience.is_zero() {
            state.writer_sleeps = true;
            state = self.work.wait_timeout(state, patience).unwrap_or_else(PoisonError::into_inner).0;
            state.writer_sleeps = false;
        }
        (std::mem::take(&mut state.jobs), state.closed_at)
    }

    /// Queues what threads have written in the buffers that they still hold.
    pub fn drain_held_buffers(&self, board: &Board) {
        let mut state = lock(&self.state);
        if state.closed_at.is_none() {
            state.drain(board, false);
        }
    }

    pub fn close(&self, board: &Board, clock: &Clock) {
        let mut state = lock(&self.state);
        if state.closed_at.is_none() {
            board.stopped.store(true, Relaxed);
            state.drain(board, true);
            state.closed_at = Some(clock.ticks());
            state.pool = Pool::default();
            self.work.notify_all();
            self.room.notify_all();
        }
    }

    /// Forgets the threads that have come and gone. No thread may be recording.
    pub fn reset(&self) {
        *lock(&self.state) = State::default();
    }
}

impl State {
    fn lend(&mut self, board: &Board, thread: ThreadId, slot: u32, size: Size) -> Arc<Buffer> {
        let buffer = self.pool.take(size);
        let cursor = &board.slots[slot as usize];
        cursor.limit.store(0, Relaxed);
        cursor.pos.store(buffer.addresses().start, Relaxed);
        cursor.first_key.store(buffer.addresses().start as u32, Relaxed);
        cursor.stamps_start.store(buffer.addresses().end, Relaxed);
        self.holders[slot as usize] = Some(Holder { thread, buffer: buffer.clone(), shown: (0, 0) });
        buffer
    }

    fn take_back(&mut self, board: &Board, slot: u32) {
        let cursor = &board.slots[slot as usize];
        cursor.limit.store(0, Relaxed);
        if let Some(holder) = self.holders[slot as usize].take().filter(|_| self.closed_at.is_none()) {
            self.in_flight_bytes += holder.buffer.size.bytes();
            self.jobs.push(Job::Events(holder.publish(cursor, true)));
        }
    }

    fn drain(&mut self, board: &Board, everything: bool) {
        for (holder, slot) in self.holders.iter_mut().zip(board.slots.iter()) {
            let Some(holder) = holder else { continue };
            let is_busy = slot.limit.load(Relaxed) != 0;
            if is_busy && !slot.armed.load(Relaxed) {
                // It woke just as the ticker gave up on it.
                slot.limit.store(0, Relaxed);
            }
            let mut published = holder.publish(slot, false);
            if is_busy && !everything {
                // The events after its last stamp will soon get a better time than a guess.
                published.events = holder.shown.0;
            }
            if holder.shown != (published.events, published.stamps) {
                holder.shown = (published.events, published.stamps);
                self.jobs.push(Job::Events(published));
            }
        }
    }
}

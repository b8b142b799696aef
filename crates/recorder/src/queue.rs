//! Everything on its way to the writer, in order, and the buffers that threads hold meanwhile.
//!
//! Events are taken in *epochs*, each from a start or resume to the next pause or stop. A thread's lease is good for
//! one epoch.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, SeqCst};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use callreel_model::ThreadId;

use crate::buffer::{Buffer, EVENT_BYTES, Pool, STAMP_BYTES, Size};
use crate::clock::Clock;
use crate::job::{Job, Published, StackSnapshot};
use crate::os::lock;
use crate::probe_memory::{ProbeMemory, Slot};

/// Waking the writer costs a system call, so it sleeps until this much waits.
const WAKE_WRITER_BYTES: usize = 1 << 20;
const WAKE_WRITER_JOBS: usize = 1 << 14;
/// Threads wait while the writer holds more than the first amount, until it is down to the second.
const CONGESTED_BYTES: usize = 16 << 20;
const RELIEVED_BYTES: usize = 12 << 20;
const BETWEEN_EPOCHS: u64 = 0;
/// The epoch of a lease that was taken between two.
const NO_EPOCH: u64 = u64::MAX;

struct LeasedBuffer {
    thread: ThreadId,
    buffer: Arc<Buffer>,
    /// The events and stamps that the writer has been shown.
    shown: (usize, usize),
    /// Its epoch is over, and nothing more of it counts.
    is_expired: bool,
}

impl LeasedBuffer {
    fn publish(&self, slot: &Slot, is_final: bool) -> Published {
        // The slow path publishes a stamp before its event, so in this order no event is seen without its stamp.
        let events = ((slot.pos.load(Acquire) - self.buffer.addresses().start) / EVENT_BYTES) as usize;
        let stamps = ((self.buffer.addresses().end - slot.stamps_start.load(Acquire)) / STAMP_BYTES) as usize;
        let (events, stamps) = if self.is_expired { self.shown } else { (events, stamps) };
        Published { thread: self.thread, buffer: self.buffer.clone(), events, stamps, is_final }
    }

    /// What the writer has not been shown yet, if anything.
    fn news(&mut self, slot: &Slot, everything: bool) -> Option<Job> {
        if self.is_expired {
            return None;
        }
        let is_busy = slot.limit.load(Relaxed) != 0;
        if is_busy && !slot.armed.load(Relaxed) {
            // It woke just as the ticker gave up on it.
            slot.limit.store(0, Relaxed);
        }
        let mut published = self.publish(slot, false);
        if is_busy && !everything {
            // The events after its last stamp will soon get a better time than a guess.
            published.events = self.shown.0;
        }
        let before = std::mem::replace(&mut self.shown, (published.events, published.stamps));
        (before != self.shown).then_some(Job::Events(published))
    }
}

#[derive(Default)]
struct State {
    jobs: Vec<Job>,
    /// Someone waits for one of the jobs.
    is_urgent: bool,
    /// The writer is to look into the threads' buffers before its usual time.
    is_hurried: bool,
    pool: Pool,
    /// By slot.
    held_buffers: Vec<Option<LeasedBuffer>>,
    last_thread: u32,
    last_epoch: u64,
    /// In buffers that threads have given up and the writer has not given back.
    in_flight_bytes: usize,
    waiting_threads: usize,
    writer_sleeps: bool,
    closed_at: Option<u64>,
}

#[derive(Default)]
pub struct Queue {
    /// Changes only under the lock.
    epoch: AtomicU64,
    state: Mutex<State>,
    work: Condvar,
    room: Condvar,
}

pub struct BufferLease {
    pub thread: ThreadId,
    pub slot: u32,
    pub buffer: Arc<Buffer>,
    pub is_buffer_scarce: bool,
    epoch: u64,
}

impl Queue {
    #[inline]
    pub fn is_current(&self, lease: &BufferLease) -> bool {
        self.epoch.load(Relaxed) == lease.epoch
    }

    pub fn takes_events(&self) -> bool {
        self.epoch.load(Relaxed) != BETWEEN_EPOCHS
    }

    pub fn is_closed(&self) -> bool {
        lock(&self.state).closed_at.is_some()
    }

    pub fn push(&self, job: Job) {
        self.push_and_count(job);
    }

    /// Returns how many jobs are waiting.
    pub fn push_and_count(&self, job: Job) -> usize {
        let mut state = lock(&self.state);
        state.push(job);
        let waiting = state.jobs.len();
        self.wake_writer_if_due(state);
        waiting
    }

    /// Queues an urgent job behind all events so far. Those of the thread in `last_slot` come last.
    pub fn push_after_all_events(&self, probe_memory: &ProbeMemory, last_slot: Option<u32>, job: Job) {
        let mut state = lock(&self.state);
        let last = last_slot.and_then(|slot| state.news(probe_memory, slot as usize, true));
        state.drain(probe_memory, true);
        last.into_iter().chain([job]).for_each(|job| state.push(job));
        state.is_urgent = true;
        self.wake_writer_if_due(state);
    }

    pub fn push_after_own_events(&self, probe_memory: &ProbeMemory, lease: &BufferLease, job: Job) {
        let mut state = lock(&self.state);
        if self.is_current(lease) {
            state
                .news(probe_memory, lease.slot as usize, true)
                .into_iter()
                .chain([job])
                .for_each(|job| state.push(job));
        }
    }

    /// `None` when ids have run out.
    pub fn add_thread(&self, name: &str) -> Option<ThreadId> {
        let mut state = lock(&self.state);
        state.last_thread = state.last_thread.checked_add(1)?;
        let thread = ThreadId(state.last_thread);
        state.push(Job::ThreadAdded { thread, name: name.to_owned() });
        if state.last_thread == 1 {
            self.work.notify_one();
        }
        Some(thread)
    }

    /// Returns false if the queue was closed before it had a thread or any reason to wake the writer.
    pub fn wait_for_use(&self) -> bool {
        let is_used = |state: &State| state.last_thread > 0 || state.is_worth_waking();
        let is_idle = |state: &mut State| {
            state.writer_sleeps = !is_used(state) && state.closed_at.is_none();
            state.writer_sleeps
        };
        is_used(&self.work.wait_while(lock(&self.state), is_idle).unwrap_or_else(PoisonError::into_inner))
    }

    pub fn is_unused(&self) -> bool {
        lock(&self.state).last_thread == 0
    }

    pub fn hurry(&self) {
        let mut state = lock(&self.state);
        state.is_hurried = true;
        state.is_urgent = true;
        self.wake_writer_if_due(state);
    }

    pub fn take_hurry(&self) -> bool {
        std::mem::take(&mut lock(&self.state).is_hurried)
    }

    /// Only the thread that will record may call this.
    pub fn join(
        &self,
        probe_memory: &ProbeMemory,
        slot: u32,
        is_plainly_exact: bool,
        stack_snapshot: StackSnapshot,
    ) -> BufferLease {
        let state = &mut *lock(&self.state);
        if state.held_buffers.len() <= slot as usize {
            state.held_buffers.resize_with(slot as usize + 1, || None);
        }
        let thread = stack_snapshot.thread;
        let is_taken = self.takes_events();
        let buffer = state.lend(probe_memory, thread, slot, Size::Small, !is_taken);
        let cursor = &probe_memory.slots[slot as usize];
        cursor.is_plainly_exact.store(is_plainly_exact && is_taken, Relaxed);
        // An earlier tracer's ticker may have ended with it on its list.
        cursor.armed.store(false, Relaxed);
        if is_taken {
            state.push(Job::StackSnapshot(stack_snapshot));
        }
        let epoch = if is_taken { self.epoch.load(Relaxed) } else { NO_EPOCH };
        BufferLease { thread, slot, buffer, is_buffer_scarce: false, epoch }
    }

    /// Swaps a thread's buffer for an empty one, and says whether the thread should wait. `None` once its epoch is over.
    pub fn swap(&self, probe_memory: &ProbeMemory, lease: &mut BufferLease, size: Size) -> Option<bool> {
        let mut state = lock(&self.state);
        if !self.is_current(lease) {
            return None;
        }
        state.take_back(probe_memory, lease.slot);
        lease.buffer = state.lend(probe_memory, lease.thread, lease.slot, size, false);
        lease.is_buffer_scarce = state.pool.is_scarce(lease.buffer.size);
        Some(self.wake_writer_if_due(state))
    }

    /// Says whether the thread should wait.
    pub fn leave(&self, probe_memory: &ProbeMemory, lease: &BufferLease) -> bool {
        let mut state = lock(&self.state);
        state.take_back(probe_memory, lease.slot);
        self.wake_writer_if_due(state) && self.is_current(lease)
    }

    /// Returns whether the queue is congested.
    fn wake_writer_if_due(&self, mut state: MutexGuard<'_, State>) -> bool {
        let in_flight_bytes = state.in_flight_bytes;
        if state.is_worth_waking() && std::mem::take(&mut state.writer_sleeps) {
            drop(state);
            self.work.notify_one();
        }
        in_flight_bytes > CONGESTED_BYTES
    }

    /// Returns false if `patience` ran out. The ticker closes the queue if the writer is stuck, so this always ends.
    pub fn wait_for_room(&self, patience: Duration) -> bool {
        let mut state = lock(&self.state);
        state.waiting_threads += 1;
        let is_full = |state: &mut State| state.in_flight_bytes > RELIEVED_BYTES && state.closed_at.is_none();
        let waited = self.room.wait_timeout_while(state, patience, is_full);
        let (mut state, outcome) = waited.unwrap_or_else(PoisonError::into_inner);
        state.waiting_threads -= 1;
        !outcome.timed_out()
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
        if !state.is_worth_waking() && state.closed_at.is_none() && !patience.is_zero() {
            state.writer_sleeps = true;
            state = self.work.wait_timeout(state, patience).unwrap_or_else(PoisonError::into_inner).0;
            state.writer_sleeps = false;
        }
        state.is_urgent = false;
        (std::mem::take(&mut state.jobs), state.closed_at)
    }

    /// Queues what threads have written in the buffers that they still hold.
    pub fn drain_held_buffers(&self, probe_memory: &ProbeMemory) {
        lock(&self.state).drain(probe_memory, false);
    }

    /// Begins an epoch, unless one is under way or the queue is closed.
    pub fn resume(&self, probe_memory: &ProbeMemory, clock: &Clock) {
        let mut state = lock(&self.state);
        if state.closed_at.is_none() && !self.takes_events() {
            state.push(Job::Resumed(clock.ticks()));
            self.begin_epoch(&mut state);
            probe_memory.stopped.store(false, SeqCst);
        }
    }

    pub fn pause(&self, probe_memory: &ProbeMemory, clock: &Clock) {
        let mut state = lock(&self.state);
        if self.takes_events() {
            self.end_epoch(&mut state, probe_memory);
            state.push(Job::Paused(clock.ticks()));
        }
    }

    pub fn close(&self, probe_memory: &ProbeMemory, clock: &Clock) {
        let mut state = lock(&self.state);
        if state.closed_at.is_none() {
            if self.takes_events() {
                self.end_epoch(&mut state, probe_memory);
            }
            state.closed_at = Some(clock.ticks());
            state.pool = Pool::default();
            self.work.notify_all();
            self.room.notify_all();
        }
    }

    fn begin_epoch(&self, state: &mut State) {
        state.last_epoch += 1;
        self.epoch.store(state.last_epoch, SeqCst);
    }

    fn end_epoch(&self, state: &mut State, probe_memory: &ProbeMemory) {
        probe_memory.stopped.store(true, SeqCst);
        self.epoch.store(BETWEEN_EPOCHS, SeqCst);
        state.drain(probe_memory, true);
        for (held_buffer, slot) in state.held_buffers.iter_mut().zip(probe_memory.slots.iter()) {
            let Some(held_buffer) = held_buffer else { continue };
            held_buffer.is_expired = true;
            // So its next event takes the slow path, which finds that the epoch is over.
            slot.is_plainly_exact.store(false, Relaxed);
            slot.limit.store(0, Relaxed);
        }
    }

    /// Lets `work` record in an epoch that only it knows of, and then forgets what it did. This must come first.
    pub fn rehearse<T>(&self, work: impl FnOnce() -> T) -> T {
        self.begin_epoch(&mut lock(&self.state));
        let result = work();
        *lock(&self.state) = State::default();
        self.epoch.store(BETWEEN_EPOCHS, SeqCst);
        result
    }
}

impl State {
    fn push(&mut self, job: Job) {
        if self.closed_at.is_none() {
            self.jobs.push(job);
        }
    }

    fn is_worth_waking(&self) -> bool {
        self.is_urgent || self.in_flight_bytes >= WAKE_WRITER_BYTES || self.jobs.len() >= WAKE_WRITER_JOBS
    }

    fn lend(
        &mut self,
        probe_memory: &ProbeMemory,
        thread: ThreadId,
        slot: u32,
        size: Size,
        is_expired: bool,
    ) -> Arc<Buffer> {
        let buffer = self.pool.take(size);
        let cursor = &probe_memory.slots[slot as usize];
        cursor.limit.store(0, Relaxed);
        cursor.pos.store(buffer.addresses().start, Relaxed);
        cursor.first_key.store(buffer.addresses().start as u32, Relaxed);
        cursor.stamps_start.store(buffer.addresses().end, Relaxed);
        self.held_buffers[slot as usize] =
            Some(LeasedBuffer { thread, buffer: buffer.clone(), shown: (0, 0), is_expired });
        buffer
    }

    fn take_back(&mut self, probe_memory: &ProbeMemory, slot: u32) {
        let cursor = &probe_memory.slots[slot as usize];
        cursor.limit.store(0, Relaxed);
        if let Some(held_buffer) = self.held_buffers[slot as usize].take().filter(|_| self.closed_at.is_none()) {
            self.in_flight_bytes += held_buffer.buffer.size.bytes();
            self.jobs.push(Job::Events(held_buffer.publish(cursor, true)));
        }
    }

    fn news(&mut self, probe_memory: &ProbeMemory, slot: usize, everything: bool) -> Option<Job> {
        self.held_buffers[slot].as_mut()?.news(&probe_memory.slots[slot], everything)
    }

    fn drain(&mut self, probe_memory: &ProbeMemory, everything: bool) {
        for slot in 0..self.held_buffers.len() {
            let news = self.news(probe_memory, slot, everything);
            self.jobs.extend(news);
        }
    }
}

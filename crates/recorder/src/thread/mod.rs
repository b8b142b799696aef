//! One thread's side of a recording: the probes.

mod attachments;
mod cpu_clock;
mod inherited;
mod slow_path;
mod stride;
mod timed_calls;
mod triggers;
mod waits;

use std::ptr::{self, NonNull};
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, Release, SeqCst};

use callreel_model::ThreadId;
use callreel_model::note::Timing;

use crate::buffer::*;
use crate::job::{Job, Observer, StackSnapshot, Triggered};
use crate::learning::LONG_WINDOW_NS;
use crate::limits::MAX_METHODS;
use crate::plan::Retention;
use crate::probe_memory::{OwnedSlot, Slot};
use crate::queue::BufferLease;
use crate::shared::Shared;
use crate::{MethodKey, Options};
pub use attachments::Position;
use cpu_clock::CpuClock;
pub use stride::STRIDE;
use stride::Stride;
use timed_calls::TimedCalls;
use triggers::WatchedCall;
use waits::OpenWait;

/// A ring drops whole buffers' worth of events, so one below this size is fed from smaller buffers.
const SMALL_RING_BYTES: u64 = 4 << 20;

/// An open call: what [`ThreadRecorder::enter`] returns and the call's other probes need.
#[derive(Clone, Copy, Debug)]
pub struct Call(u64);

impl Call {
    const UNRECORDED: Self = Self(0);
    /// It was made by an inherited call. Keys repeat as buffers are reused, so only a bit can tell such a call's exit.
    const FIRST: u64 = 1;
    /// Its method has rules.
    const WATCHED: u64 = 2;

    /// The entry's key in the high half; in the low half, where among the slots its exit finds `pos` and `limit`.
    #[doc(hidden)]
    pub fn bits(self) -> u64 {
        self.0
    }

    #[doc(hidden)]
    pub fn from_bits(bits: u64) -> Self {
        Self(bits)
    }

    fn key(self) -> u32 {
        (self.0 >> 32) as u32 & !ACTION_BITS
    }

    fn is_timed(self) -> bool {
        self.has(Slot::CLOSED_OFFSET)
    }

    fn has(self, bits: u64) -> bool {
        self.0 & bits != 0
    }

    fn with(self, bits: u64) -> Self {
        Self(self.0 | bits)
    }
}

/// Records the calls of one thread, or of one fiber. Dropping it ends the thread in the trace.
///
/// Once the tracer has stopped, its probes do nothing.
pub struct ThreadRecorder {
    shared: Arc<Shared>,
    lease: BufferLease,
    slot: NonNull<Slot>,
    /// `None` once the thread has left.
    owned_slot: Option<OwnedSlot>,
    /// The address of the buffer's first event.
    start: u64,
    filled_bytes: usize,
    /// To the present buffer.
    attached_bytes: usize,
    last_stamp_ticks: u64,
    is_adaptive: bool,
    long_window_ticks: u64,
    stride: Stride,
    timed_calls: TimedCalls,
    cpu_clock: Option<CpuClock>,
    waiting: Option<OpenWait>,
    /// The methods of the calls that were under way when the thread joined, and are not known to have ended.
    inherited: Vec<u32>,
    /// There are such calls, and no other is open.
    is_on_inherited_call: bool,
    /// While the runtime must see each event: whether the slot was plainly exact before.
    watchful: Option<bool>,
    has_rules: bool,
    watched: Vec<WatchedCall>,
    /// The latest of them that has ended.
    last_watched: Option<Triggered>,
    feeds_small_ring: bool,
    /// Otherwise the runtime ends the thread.
    owns_thread: bool,
}

// SAFETY: `slot` points into `shared`, which is `Sync`, and only the holder of this value appends to its buffer.
unsafe impl Send for ThreadRecorder {}

impl ThreadRecorder {
    pub(crate) fn owning(shared: &Arc<Shared>, thread: ThreadId, slot: OwnedSlot) -> Self {
        let mut recorder = Self::join(shared, thread, slot, Vec::new());
        recorder.owns_thread = true;
        recorder
    }

    pub(crate) fn join(shared: &Arc<Shared>, thread: ThreadId, owned_slot: OwnedSlot, inherited: Vec<u32>) -> Self {
        assert!(owned_slot.is_on(&shared.probe_memory), "the slot is of another probe memory");
        let slot = owned_slot.index();
        let now = shared.clock.ticks();
        let stack_snapshot = StackSnapshot { thread, ticks: now, methods: inherited.clone(), by: Observer::Joining };
        let lease = shared.queue.join(
            &shared.probe_memory,
            slot,
            shared.is_plainly_exact() && inherited.is_empty(),
            stack_snapshot,
        );
        let start = lease.buffer.addresses().start;
        let slot = &shared.probe_memory.slots[lease.slot as usize];
        let Options { timing, clocks, .. } = shared.options;
        Self {
            shared: shared.clone(),
            slot: NonNull::from(slot),
            owned_slot: Some(owned_slot),
            lease,
            start,
            filled_bytes: 0,
            attached_bytes: 0,
            last_stamp_ticks: now,
            is_adaptive: timing == Timing::Adaptive,
            long_window_ticks: shared.rough_scale.ticks(LONG_WINDOW_NS),
            stride: Stride::new(shared.rough_scale),
            timed_calls: TimedCalls::new(shared.stamp_cost_ticks.load(Relaxed)),
            cpu_clock: clocks.has_cpu().then(|| CpuClock::start(&shared.clock, shared.rough_scale)),
            waiting: None,
            is_on_inherited_call: !inherited.is_empty(),
            inherited,
            watchful: None,
            has_rules: !shared.plan.rules().is_empty(),
            watched: Vec::new(),
            last_watched: None,
            feeds_small_ring: matches!(shared.plan.retention, Retention::Latest(..SMALL_RING_BYTES)),
            owns_thread: false,
        }
    }

    /// Records the start of a call.
    #[inline]
    pub fn enter(&mut self, method: MethodKey) -> Call {
        let untimed = self.shared.probe_memory.untimed[method.0 as usize].load(Relaxed);
        let pos = self.pos();
        if pos < self.slot().limit.load(Relaxed) & untimed as u64 {
            self.append(pos, method.0 << 2 | ENTER);
            return self.call_at(pos, false);
        }
        self.enter_slowly(method.0)
    }

    /// Records a normal return. Calls above `call` that are still open end by exception.
    #[inline]
    pub fn exit(&mut self, call: Call) {
        let pos = self.pos();
        if !call.is_timed() && pos < self.slot().limit.load(Relaxed) {
            return self.append(pos, call.key() | RETURN);
        }
        if self.try_stamp(call.key() | RETURN).is_none() {
            self.stamp_exit(call, RETURN);
        }
    }

    /// Records that an exception ended `call` and any call still open above it.
    pub fn unwind(&mut self, call: Call) {
        self.stamp_exit(call, UNWIND);
    }

    /// Records that `call` caught an exception, which ended any call still open above it.
    pub fn caught(&mut self, call: Call) {
        self.stamp_exit(call, CAUGHT);
    }

    /// As [`ThreadRecorder::unwind`], for an exception that passed at some time since the last reading of the clock.
    #[doc(hidden)]
    pub fn unwind_unseen(&mut self, call: Call) {
        if !self.has_stopped() {
            self.stamp_exit_at(call, UNWIND, self.last_stamp_ticks);
        }
    }

    /// While this is on, every event takes the runtime's slow path.
    #[doc(hidden)]
    pub fn set_watchful(&mut self, is_on: bool) {
        if is_on {
            self.watchful = self.watchful.or_else(|| Some(self.slot().is_plainly_exact.swap(false, Relaxed)));
            self.checkpoint();
        } else if self.watchful.take() == Some(true) {
            self.slot().is_plainly_exact.store(true, SeqCst);
            // A pause may have cleared it just before.
            self.slot().is_plainly_exact.fetch_and(self.is_current(), SeqCst);
        }
    }

    /// Reads the clocks now, so that calls which are still open at [`crate::Tracer::stop`] get their CPU time.
    pub fn checkpoint(&mut self) {
        if self.mark(StampKind::Mark) {
            self.make_room_and_reopen();
        }
    }

    /// Stops this thread's CPU clock. Call it before a fiber leaves the system thread that it runs on.
    pub fn unmount(&mut self) {
        if let Some(cpu_clock) = &mut self.cpu_clock {
            cpu_clock.pause(&self.shared.clock);
        }
    }

    /// Restarts the CPU clock on the system thread that calls this.
    pub fn mount(&mut self) {
        if let Some(cpu_clock) = &mut self.cpu_clock {
            cpu_clock.resume(&self.shared.clock);
        }
    }

    /// The trace shows a thread under its last name.
    pub fn rename(&self, name: &str) {
        self.shared.queue.push(Job::ThreadRenamed { thread: self.lease.thread, name: name.to_owned() });
    }

    /// False once the tracer has paused or stopped, even if it has resumed since.
    #[doc(hidden)]
    #[inline]
    pub fn is_current(&self) -> bool {
        self.shared.queue.is_current(&self.lease)
    }

    /// Stops recording, and frees the slot for another recorder.
    #[doc(hidden)]
    pub fn into_slot(mut self) -> OwnedSlot {
        self.leave().expect("only this and a drop take the slot")
    }

    fn leave(&mut self) -> Option<OwnedSlot> {
        let owned_slot = self.owned_slot.take()?;
        // An inherited call that was missed long ago could not end before this stamp.
        if !self.is_on_inherited_call || self.cpu_clock.is_some() {
            self.mark(StampKind::Mark);
        }
        self.slot().is_plainly_exact.store(false, Relaxed);
        let Shared { queue, probe_memory, clock, .. } = &*self.shared;
        let thread = self.lease.thread;
        let is_congested = queue.leave(probe_memory, &self.lease);
        let start = clock.ticks();
        if self.owns_thread {
            queue.push(Job::ThreadEnded { thread, ticks: start });
        }
        // Threads that end before they fill a buffer are held back only here.
        if is_congested {
            self.shared.wait_for_writer();
            queue.push(Job::Stall { thread: Some(thread), start, end: clock.ticks() });
        }
        Some(owned_slot)
    }

    #[cfg(test)]
    pub(crate) fn slot_index(&self) -> u32 {
        self.lease.slot
    }

    #[doc(hidden)]
    #[inline]
    pub fn enter_slowly(&mut self, method: u32) -> Call {
        let method = method % MAX_METHODS;
        match self.try_stamp(method << 2 | ENTER) {
            Some(pos) => self.call_at(pos, true),
            None => self.stamp_entry(method),
        }
    }

    #[inline]
    fn try_stamp(&mut self, event: u32) -> Option<u64> {
        // SAFETY: this is the slot's recorder, and it is between two of its steps.
        unsafe { self.slot().try_stamp(event) }
    }

    /// `pos` must be below the slot's limit.
    #[inline]
    fn append(&mut self, pos: u64, event: u32) {
        // SAFETY: `reopen` keeps the limit inside the free part of the buffer, which no one else reads.
        unsafe { ptr::with_exposed_provenance_mut::<u32>(pos as usize).write(event) };
        self.slot().pos.store(pos + EVENT_BYTES, Release);
    }

    #[inline]
    fn is_nearly_full(&self) -> bool {
        is_nearly_full(self.pos(), self.stamps_start())
    }

    #[inline]
    fn call_at(&self, pos: u64, is_timed: bool) -> Call {
        let slot_offset = u64::from(self.lease.slot) * size_of::<Slot>() as u64;
        Call(pos << 32 | slot_offset | if is_timed { Slot::CLOSED_OFFSET } else { 0 })
    }

    #[inline]
    fn events_before(&self, pos: u64) -> u32 {
        ((pos - self.start) / EVENT_BYTES) as u32
    }

    #[inline]
    fn pos(&self) -> u64 {
        self.slot().pos.load(Relaxed)
    }

    #[inline]
    fn stamps_start(&self) -> u64 {
        self.slot().stamps_start.load(Relaxed)
    }

    #[inline]
    fn slot(&self) -> &Slot {
        // SAFETY: the slot is part of `shared`, which this value keeps alive.
        unsafe { self.slot.as_ref() }
    }
}

impl Drop for ThreadRecorder {
    fn drop(&mut self) {
        self.leave();
    }
}

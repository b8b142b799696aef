//! One thread's side of a recording: the probes.

mod cpu_clock;
mod stride;
mod timed_calls;
mod waits;

use std::ptr::{self, NonNull};
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, Release};

use callreel_model::note::{Note, Timing};
use callreel_model::{MethodId, ThreadId};

use crate::board::{MAX_METHODS, Slot};
use crate::buffer::*;
use crate::learning::LONG_WINDOW_NS;
use crate::queue::{Job, Seat};
use crate::shared::Shared;
use crate::{MethodKey, Options};
use cpu_clock::CpuClock;
use stride::Stride;
pub use stride::{LONG_STRIDE, STRIDE};
use timed_calls::{TimedCalls, open_methods};
use waits::OpenWait;

/// An open call: what [`ThreadRecorder::enter`] returns and the call's other probes need.
#[derive(Clone, Copy, Debug)]
pub struct Call(u64);

impl Call {
    const UNRECORDED: Self = Self(0);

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
        self.0 & Slot::CLOSED_OFFSET != 0
    }
}

/// Records the calls of one thread, or of one fiber. Dropping it ends the thread in the trace.
///
/// Once the tracer has stopped, its probes do nothing.
pub struct ThreadRecorder {
    shared: Arc<Shared>,
    seat: Seat,
    slot: NonNull<Slot>,
    /// The address of the buffer's first event.
    start: u64,
    filled_bytes: usize,
    last_stamp_ticks: u64,
    is_adaptive: bool,
    long_window_ticks: u64,
    stride: Stride,
    timed_calls: TimedCalls,
    cpu_clock: Option<CpuClock>,
    waiting: Option<OpenWait>,
}

// SAFETY: `slot` points into `shared`, which is `Sync`, and only the holder of this value appends to its buffer.
unsafe impl Send for ThreadRecorder {}

impl ThreadRecorder {
    pub(crate) fn new(shared: &Arc<Shared>, name: &str) -> Option<Self> {
        let now = shared.clock.ticks();
        let seat = shared.queue.join(&shared.board, name, now)?;
        let (start, slot) = (seat.buffer.addresses().start, &shared.board.slots[seat.slot as usize]);
        let Options { timing, clocks, .. } = shared.options;
        slot.is_plainly_exact.store(shared.is_plainly_exact(), Relaxed);
        Some(Self {
            shared: shared.clone(),
            slot: NonNull::from(slot),
            seat,
            start,
            filled_bytes: 0,
            last_stamp_ticks: now,
            is_adaptive: timing == Timing::Adaptive,
            long_window_ticks: shared.rough_scale.ticks(LONG_WINDOW_NS),
            stride: Stride::new(shared.rough_scale),
            timed_calls: TimedCalls::new(shared.stamp_cost_ticks.load(Relaxed)),
            cpu_clock: clocks.has_cpu().then(|| CpuClock::start(&shared.clock, shared.rough_scale)),
            waiting: None,
        })
    }

    /// Records the start of a call.
    #[inline]
    pub fn enter(&mut self, method: MethodKey) -> Call {
        let untimed = self.shared.board.untimed[method.0 as usize].load(Relaxed);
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
        self.shared.queue.push(Job::ThreadRenamed { thread: self.seat.thread, name: name.to_owned() });
    }

    #[doc(hidden)]
    pub fn id(&self) -> ThreadId {
        self.seat.thread
    }

    #[doc(hidden)]
    pub fn slot_index(&self) -> u32 {
        self.seat.slot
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

    /// The slow path of an entry. Its own work comes before the clock is read, so that the callee is not charged.
    #[inline(never)]
    fn stamp_entry(&mut self, method: u32) -> Call {
        if self.has_stopped()
            || (self.is_nearly_full() && !(self.mark(StampKind::Mark) && self.swap_buffer(self.next_size())))
        {
            return Call::UNRECORDED;
        }
        let mut now = self.shared.clock.ticks();
        let tick = self.learn_from_window(now, None);
        if self.stamp_cpu_if_due(now) {
            now = self.shared.clock.ticks();
        }
        let pos = self.stamp_event(method << 2 | ENTER, now, tick);
        let is_timed = self.shared.board.untimed[method as usize].load(Relaxed) == 0;
        let call = self.call_at(pos, is_timed);
        if self.is_adaptive {
            if is_timed {
                self.timed_calls.enter(call.key(), method, now);
            }
            self.reopen();
        }
        call
    }

    /// The slow path of an exit. Its own work comes after the clock is read.
    #[inline(never)]
    fn stamp_exit(&mut self, call: Call, action: u32) {
        if action != RETURN {
            self.end_wait_by_exception();
        }
        if self.has_stopped() {
            return;
        }
        let now = self.shared.clock.ticks();
        let tick = self.learn_from_window(now, Some(call));
        self.stamp_cpu_if_due(now);
        self.stamp_event(call.key() | action, now, tick);
        if self.is_adaptive && call.is_timed() {
            if action == CAUGHT {
                self.timed_calls.close_above(call.key());
            } else if let Some((method, ticks)) = self.timed_calls.exit(call.key(), now) {
                let Shared { learning, board, queue, .. } = &*self.shared;
                let note = || queue.push(Job::Note(Note::Interpolated(MethodId(method.into()))));
                learning.timed_call(board, method, ticks, note);
            }
        }
        self.make_room_and_reopen();
    }

    /// Takes a stamp that has no event. Returns false if recording has stopped.
    fn mark(&mut self, kind: StampKind) -> bool {
        if self.has_stopped() {
            return false;
        }
        let now = self.shared.clock.ticks();
        let tick = if kind == StampKind::WaitEnd { Tick::No } else { self.learn_from_window(now, None) };
        self.stamp_cpu_if_due(now);
        self.push_stamp(Stamp { reading: now, events: self.events_before(self.pos()), kind, tick });
        self.last_stamp_ticks = now;
        true
    }

    /// Adapts the stride. If the ticker ended a long window, the methods that were open just now turn timed.
    #[inline]
    fn learn_from_window(&mut self, now: u64, ending: Option<Call>) -> Tick {
        if !self.is_adaptive {
            return Tick::No;
        }
        let (window, limit) = (now.saturating_sub(self.last_stamp_ticks), self.slot().limit.load(Relaxed));
        if limit != 0 {
            if self.pos() >= limit {
                self.stride.completed_in(window);
            }
            return Tick::No;
        }
        if window <= self.long_window_ticks {
            return Tick::Yes;
        }
        // SAFETY: this thread wrote every event before `pos`, and it still holds the buffer.
        let events = unsafe { self.seat.buffer.events(self.events_before(self.pos()) as usize) };
        let learn = |method| self.shared.learning.paused_in(&self.shared.board, method, window);
        let learnt = open_methods(events, self.start as u32, ending.map(Call::key)).map(learn).count();
        if learnt > 0 { Tick::Yes } else { Tick::Unexplained }
    }

    #[inline]
    fn stamp_cpu_if_due(&mut self, now: u64) -> bool {
        let window = now.saturating_sub(self.last_stamp_ticks);
        let cpu_clock = self.cpu_clock.as_mut();
        let Some(reading) = cpu_clock.and_then(|cpu| cpu.read_if_due(&self.shared.clock, window)) else { return false };
        self.push_stamp(Stamp { reading, events: 0, kind: StampKind::Cpu, tick: Tick::No });
        true
    }

    /// Returns the event's address.
    #[inline]
    fn stamp_event(&mut self, event: u32, now: u64, tick: Tick) -> u64 {
        let pos = self.pos();
        assert!(self.start <= pos && pos + EVENT_BYTES + STAMP_BYTES <= self.stamps_start());
        // SAFETY: by the assertion the address is in the free part of the buffer, which no one else reads.
        unsafe { ptr::with_exposed_provenance_mut::<u32>(pos as usize).write(event) };
        self.push_stamp(Stamp { reading: now, events: self.events_before(pos) + 1, kind: StampKind::Event, tick });
        self.slot().pos.store(pos + EVENT_BYTES, Release);
        self.last_stamp_ticks = now;
        pos
    }

    #[inline]
    fn push_stamp(&mut self, stamp: Stamp) {
        let pos = self.pos();
        assert!(self.start <= pos && pos + STAMP_BYTES <= self.stamps_start());
        let address = self.stamps_start() - STAMP_BYTES;
        // SAFETY: by the assertion the address is in the free part of the buffer, which no one else reads.
        unsafe { ptr::with_exposed_provenance_mut::<Stamp>(address as usize).write(stamp) };
        self.slot().stamps_start.store(address, Release);
        self.timed_calls.count_stamp();
    }

    /// `pos` must be below the slot's limit.
    #[inline]
    fn append(&mut self, pos: u64, event: u32) {
        // SAFETY: `reopen` keeps the limit inside the free part of the buffer, which no one else reads.
        unsafe { ptr::with_exposed_provenance_mut::<u32>(pos as usize).write(event) };
        self.slot().pos.store(pos + EVENT_BYTES, Release);
    }

    #[inline]
    fn make_room_and_reopen(&mut self) {
        if (!self.is_nearly_full() || self.swap_buffer(self.next_size())) && self.is_adaptive {
            self.reopen();
        }
    }

    /// Lets the fast path take another stride.
    #[inline]
    fn reopen(&mut self) {
        let limit = (self.pos() + self.stride.events() * EVENT_BYTES).min(self.stamps_start() - STAMPED_BYTES);
        self.slot().limit.store(limit, Relaxed);
        if !self.slot().armed.load(Relaxed) {
            self.shared.ticker.arm(&self.shared.board, self.seat.slot);
        }
    }

    /// A thread earns a size by filling as much as the size below holds.
    fn next_size(&self) -> Size {
        if self.filled_bytes + self.seat.buffer.size.bytes() < Size::Medium.bytes() {
            Size::Medium
        } else {
            Size::Large
        }
    }

    /// The buffer must end in a stamp. Returns false if recording has stopped.
    #[cold]
    fn swap_buffer(&mut self, size: Size) -> bool {
        self.filled_bytes = self.filled_bytes.saturating_add(self.seat.buffer.size.bytes());
        let Some(is_congested) = self.shared.queue.swap(&self.shared.board, &mut self.seat, size) else {
            self.slot().limit.store(0, Relaxed);
            return false;
        };
        self.start = self.seat.buffer.addresses().start;
        if self.is_adaptive {
            self.reopen();
        }
        if is_congested {
            self.wait_for_writer();
        }
        true
    }

    #[inline]
    fn has_stopped(&self) -> bool {
        let has_stopped = self.shared.board.is_stopped();
        if has_stopped {
            self.slot().limit.store(0, Relaxed);
        }
        has_stopped
    }

    #[inline]
    fn is_nearly_full(&self) -> bool {
        is_nearly_full(self.pos(), self.stamps_start())
    }

    #[inline]
    fn call_at(&self, pos: u64, is_timed: bool) -> Call {
        let slot_offset = u64::from(self.seat.slot) * size_of::<Slot>() as u64;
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
        self.mark(StampKind::Mark);
        self.slot().is_plainly_exact.store(false, Relaxed);
        let Shared { queue, board, clock, .. } = &*self.shared;
        // Threads that end before they fill a buffer are held back only here.
        if queue.leave(board, &self.seat) {
            let start = clock.ticks();
            queue.wait_for_room();
            queue.push(Job::Pause { thread: Some(self.seat.thread), start, end: clock.ticks() });
        }
    }
}

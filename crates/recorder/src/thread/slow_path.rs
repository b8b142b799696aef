//! The part of the probes that reads the clock, learns from it, and swaps buffers.

use std::ptr;
use std::sync::atomic::Ordering::{Relaxed, Release, SeqCst};
use std::sync::atomic::compiler_fence;

use callreel_model::MethodId;
use callreel_model::note::Note;

use super::timed_calls::open_methods;
use super::{Call, ThreadRecorder};
use crate::buffer::*;
use crate::job::Job;
use crate::shared::Shared;

impl ThreadRecorder {
    /// The slow path of an entry. Its own work comes before the clock is read, so that the callee is not charged.
    #[inline(never)]
    pub(super) fn stamp_entry(&mut self, method: u32) -> Call {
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
        let is_first = self.is_on_inherited_call;
        let is_timed = is_first || self.shared.probe_memory.untimed[method as usize].load(Relaxed) == 0;
        let mut call = self.call_at(pos, is_timed);
        if is_first {
            self.is_on_inherited_call = false;
            call = call.with(Call::FIRST);
        }
        if self.has_rules && is_timed {
            call = self.watch_entry(call, method, now);
        }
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
    pub(super) fn stamp_exit(&mut self, call: Call, action: u32) {
        if action != RETURN {
            self.end_wait_by_exception();
        }
        if !self.has_stopped() {
            self.stamp_exit_at(call, action, self.shared.clock.ticks());
        }
    }

    #[inline(always)]
    pub(super) fn stamp_exit_at(&mut self, call: Call, action: u32, now: u64) {
        let tick = self.learn_from_window(now, Some(call));
        self.stamp_cpu_if_due(now);
        let pos = self.stamp_event(call.key() | action, now, tick);
        if self.is_adaptive && call.is_timed() {
            if action == CAUGHT {
                self.timed_calls.close_above(call.key());
            } else if let Some((method, ticks)) = self.timed_calls.exit(call.key(), now) {
                let Shared { learning, short_methods, probe_memory, queue, .. } = &*self.shared;
                let note = || queue.push(Job::Note(Note::Interpolated(MethodId(method.into()))));
                // An entry in an earlier buffer tells nothing, and counts as far away.
                let inner_events = ((pos as u32).wrapping_sub(call.key()) / EVENT_BYTES as u32).wrapping_sub(1);
                let is_untimed = learning.timed_call(probe_memory, method, ticks, inner_events, note);
                if let Some(short_methods) = short_methods {
                    short_methods.timed_call(method, ticks, is_untimed);
                }
            }
        }
        if call.has(Call::FIRST | Call::WATCHED) && action != CAUGHT {
            self.end_marked_call(call, now, action == UNWIND);
        }
        self.make_room_and_reopen();
    }

    #[cold]
    fn end_marked_call(&mut self, call: Call, now: u64, threw: bool) {
        if call.has(Call::WATCHED) {
            self.watch_exit(call, now, threw);
        }
        if call.has(Call::FIRST) {
            self.is_on_inherited_call = !self.inherited.is_empty();
        }
    }

    /// Takes a stamp that has no event. Returns false if recording has stopped.
    pub(super) fn mark(&mut self, kind: StampKind) -> bool {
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
        let window = now.saturating_sub(self.last_stamp_ticks);
        let limit = self.slot().limit.load(Relaxed);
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
        let events = unsafe { self.lease.buffer.events(self.events_before(self.pos()) as usize) };
        let learn = |method| self.shared.learning.paused_in(&self.shared.probe_memory, method, window);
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
    pub(super) fn push_stamp(&mut self, stamp: Stamp) {
        let pos = self.pos();
        assert!(self.start <= pos && pos + STAMP_BYTES <= self.stamps_start());
        let address = self.stamps_start() - STAMP_BYTES;
        // SAFETY: by the assertion the address is in the free part of the buffer, which no one else reads.
        unsafe { ptr::with_exposed_provenance_mut::<Stamp>(address as usize).write(stamp) };
        self.slot().stamps_start.store(address, Release);
        self.timed_calls.count_stamp();
    }

    #[inline]
    pub(super) fn make_room_and_reopen(&mut self) {
        if (!self.is_nearly_full() || self.swap_buffer(self.next_size())) && self.is_adaptive {
            self.reopen();
        }
    }

    /// Lets the fast path take another stride.
    #[inline]
    fn reopen(&mut self) {
        if self.is_on_inherited_call || self.watchful.is_some() {
            return self.slot().limit.store(0, Relaxed);
        }
        let limit = (self.pos() + self.stride.events() * EVENT_BYTES).min(self.stamps_start() - STAMPED_BYTES);
        self.slot().limit.store(limit, Relaxed);
        // A pause may have zeroed the limit just before that store. This orders only the compiler, so the check below can
        // still miss it, and the thread then writes one more stride that no one reads.
        compiler_fence(SeqCst);
        if !self.has_stopped() && !self.slot().armed.load(Relaxed) {
            self.shared.ticker.arm(&self.shared.probe_memory, self.lease.slot);
        }
    }

    /// A thread earns a size by filling as much as the size below holds.
    pub(super) fn next_size(&self) -> Size {
        if self.filled_bytes + self.lease.buffer.size.bytes() < Size::Medium.bytes() || self.feeds_small_ring {
            Size::Medium
        } else {
            Size::Large
        }
    }

    /// The buffer must end in a stamp. Returns false if recording has stopped.
    #[cold]
    pub(super) fn swap_buffer(&mut self, size: Size) -> bool {
        self.filled_bytes = self.filled_bytes.saturating_add(self.lease.buffer.size.bytes());
        let Some(is_congested) = self.shared.queue.swap(&self.shared.probe_memory, &mut self.lease, size) else {
            self.slot().limit.store(0, Relaxed);
            return false;
        };
        self.start = self.lease.buffer.addresses().start;
        self.attached_bytes = 0;
        if self.is_adaptive {
            self.reopen();
        }
        if is_congested {
            self.wait_for_writer();
        }
        true
    }

    #[inline]
    pub(super) fn has_stopped(&self) -> bool {
        let has_stopped = !self.is_current();
        if has_stopped {
            self.slot().limit.store(0, Relaxed);
        }
        has_stopped
    }
}

//! Marks the times in which a thread cannot run.

use callreel_model::note::{Awaited, WaitKind};

use super::ThreadRecorder;
use crate::buffer::{STAMP_BYTES, STAMPED_BYTES, Size, Stamp, StampKind, Tick, is_nearly_full};

/// Most I/O does not block, and takes less.
const LEAST_IO_NS: u64 = 20_000;

#[derive(Clone, Copy)]
pub struct OpenWait {
    kind: WaitKind,
    began_ticks: u64,
    /// Where the next event was to go when the wait began.
    pos: u64,
}

impl ThreadRecorder {
    /// Notes that the thread is about to block. Returns false if it is waiting already: then this wait is part of that
    /// one, and must not be ended.
    pub fn begin_wait(&mut self, kind: WaitKind) -> bool {
        self.begin_wait_in(kind, Awaited::Unknown, None)
    }

    /// The same, with the id of a wait stack that the runtime has noted.
    #[doc(hidden)]
    pub fn begin_wait_in(&mut self, kind: WaitKind, awaits: Awaited, stack: Option<u32>) -> bool {
        // A wait for a notification holds no other, except for the lock that it must take back.
        self.waiting.take_if(|open| open.kind == WaitKind::Wait && kind != WaitKind::Monitor);
        if self.open_wait().is_some() {
            return false;
        }
        self.timed_calls.shrink();
        // The thread may stay idle for long, and must not keep a buffer that busy ones need.
        let size = if self.lease.is_buffer_scarce { Size::Small } else { self.next_size() };
        let needs_buffer = self.lease.is_buffer_scarce || self.lacks_room_for_stack();
        if needs_buffer && !(self.mark(StampKind::Mark) && self.swap_buffer(size)) {
            return false;
        }
        self.stamp_stack(stack);
        self.mark_wait(kind, awaits)
    }

    /// Notes that the wait of this kind is over. An exception ends it too. I/O that took under 20 µs is not noted.
    pub fn end_wait(&mut self, kind: WaitKind) {
        self.end_wait_in(kind, |_| None);
    }

    /// The same, where the stack is worth taking only once the wait is known to be noted. For I/O, `stack` is told how
    /// many nanoseconds it took.
    #[doc(hidden)]
    pub fn end_wait_in(&mut self, kind: WaitKind, stack: impl FnOnce(u64) -> Option<u32>) {
        let (true, Some(open)) = (self.open_wait() == Some(kind), self.waiting) else { return };
        let is_io = kind == WaitKind::Io;
        let waited_ticks = if is_io { self.shared.clock.ticks().saturating_sub(open.began_ticks) } else { 0 };
        let is_noted = !is_io || waited_ticks >= self.shared.rough_scale.ticks(LEAST_IO_NS);
        let stack = is_noted.then(|| stack(self.shared.rough_scale.ns(waited_ticks))).flatten();
        if stack.is_none()
            || !self.lacks_room_for_stack()
            || self.mark(StampKind::Mark) && self.swap_buffer(self.next_size())
        {
            self.stamp_stack(stack);
        }
        self.waiting = None;
        if self.mark(if is_noted { StampKind::WaitEnd } else { StampKind::WaitCancel }) {
            self.make_room_and_reopen();
        }
    }

    fn lacks_room_for_stack(&self) -> bool {
        is_nearly_full(self.pos() + STAMPED_BYTES + STAMP_BYTES, self.stamps_start())
    }

    fn stamp_stack(&mut self, stack: Option<u32>) {
        if let Some(stack) = stack.filter(|_| self.is_current()) {
            self.push_stamp(Stamp { reading: stack.into(), events: 0, kind: StampKind::WaitStack, tick: Tick::No });
        }
    }

    #[inline]
    pub(super) fn end_wait_by_exception(&mut self) {
        if let Some(kind) = self.open_wait() {
            self.end_wait(kind);
        }
    }

    /// The buffer must be new.
    pub(super) fn wait_for_writer(&mut self) {
        let is_own_wait = self.open_wait().is_none() && self.mark_wait(WaitKind::Recorder, Awaited::Progress);
        self.shared.wait_for_writer();
        if is_own_wait {
            self.end_wait(WaitKind::Recorder);
        }
    }

    /// There must be room for two stamped events after this one.
    fn mark_wait(&mut self, kind: WaitKind, awaits: Awaited) -> bool {
        let is_recording = self.mark(StampKind::WaitBegin(kind, awaits));
        if is_recording {
            self.waiting = Some(OpenWait { kind, began_ticks: self.last_stamp_ticks, pos: self.pos() });
            self.make_room_and_reopen();
        }
        is_recording
    }

    /// A JVM announces `Object.wait` even when it then refuses it. Calls made since show that the thread never waited.
    #[inline]
    fn open_wait(&mut self) -> Option<WaitKind> {
        let pos = self.pos();
        self.waiting.take_if(|open| open.kind == WaitKind::Wait && open.pos != pos);
        self.waiting.map(|open| open.kind)
    }
}

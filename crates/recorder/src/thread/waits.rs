//! Marks the times in which a thread cannot run.

use callreel_model::note::WaitKind;

use super::ThreadRecorder;
use crate::buffer::{STAMP_BYTES, STAMPED_BYTES, Size, Stamp, StampKind, Tick, is_nearly_full};

#[derive(Clone, Copy)]
pub struct OpenWait {
    kind: WaitKind,
    /// Where the next event was to go when the wait began.
    pos: u64,
}

impl ThreadRecorder {
    /// Notes that the thread is about to block. Returns false if it is waiting already: then this wait is part of that
    /// one, and must not be ended.
    pub fn begin_wait(&mut self, kind: WaitKind) -> bool {
        self.begin_wait_in(kind, None)
    }

    /// The same, with the id of a wait stack that the runtime has noted.
    #[doc(hidden)]
    pub fn begin_wait_in(&mut self, kind: WaitKind, stack: Option<u32>) -> bool {
        // A wait for a notification holds no other, except for the lock that it must take back.
        self.waiting.take_if(|open| open.kind == WaitKind::Wait && kind != WaitKind::Monitor);
        if self.open_wait().is_some() {
            return false;
        }
        self.timed_calls.shrink();
        // The thread may stay idle for long, and must not keep a buffer that busy ones need.
        let size = if self.seat.is_buffer_scarce { Size::Small } else { self.next_size() };
        let lacks_room = is_nearly_full(self.pos() + STAMPED_BYTES + STAMP_BYTES, self.stamps_start());
        if (self.seat.is_buffer_scarce || lacks_room) && !(self.mark(StampKind::Mark) && self.swap_buffer(size)) {
            return false;
        }
        if let Some(stack) = stack.filter(|_| self.is_current()) {
            self.push_stamp(Stamp { reading: stack.into(), events: 0, kind: StampKind::WaitStack, tick: Tick::No });
        }
        self.mark_wait(kind)
    }

    /// Notes that the wait of this kind is over. An exception ends it too.
    pub fn end_wait(&mut self, kind: WaitKind) {
        if self.open_wait() == Some(kind) {
            self.waiting = None;
            if self.mark(StampKind::WaitEnd) {
                self.make_room_and_reopen();
            }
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
        let is_own_wait = self.open_wait().is_none() && self.mark_wait(WaitKind::Recorder);
        self.shared.queue.wait_for_room();
        if is_own_wait {
            self.end_wait(WaitKind::Recorder);
        }
    }

    /// There must be room for two stamped events after this one.
    fn mark_wait(&mut self, kind: WaitKind) -> bool {
        let is_recording = self.mark(StampKind::WaitBegin(kind));
        if is_recording {
            self.waiting = Some(OpenWait { kind, pos: self.pos() });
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

//! Labels, values, exceptions and locks, which callreel's own runtimes attach to a thread's events.

use std::sync::Arc;

use callreel_model::ThreadId;

use super::{Call, ThreadRecorder};
use crate::attachment::Attachment;
use crate::buffer::StampKind;
use crate::job::{Job, LockSighting};
use crate::os::lock;

/// A place among a thread's events.
#[derive(Clone, Copy)]
pub struct Position {
    filled_bytes: usize,
    address: u64,
}

#[doc(hidden)]
impl ThreadRecorder {
    /// Reads the clock for it.
    pub fn attach(&mut self, attachment: Attachment) {
        if self.has_stopped() {
            return;
        }
        let kind = if matches!(attachment, Attachment::Finish) { StampKind::Finish } else { StampKind::Attachment };
        if kind == StampKind::Attachment {
            self.attached_bytes += attachment.bytes();
            lock(&self.lease.buffer.attachments).push_back(attachment);
        }
        // The writer's hold on threads goes by buffers, so what is attached to one must not outweigh it.
        let is_heavy = self.attached_bytes > self.lease.buffer.size.bytes();
        if self.mark(kind) && (!is_heavy || self.swap_buffer(self.next_size())) {
            self.make_room_and_reopen();
        }
    }

    /// The time in the trace of the thread's latest reading of the clock.
    pub fn latest_ns(&self) -> u64 {
        self.shared.time_ns(self.last_stamp_ticks)
    }

    pub fn thread(&self) -> ThreadId {
        self.lease.thread
    }

    /// In the trace.
    pub fn now_ns(&self) -> u64 {
        self.shared.time_ns(self.shared.clock.ticks())
    }

    /// Says for which lock the wait is that has just begun.
    pub fn name_lock(&self, lock: Arc<str>, hash: i32, holder: Option<ThreadId>) {
        let sighting = LockSighting { ticks: self.last_stamp_ticks, lock, hash, holder };
        self.shared.queue.push(Job::Lock { thread: self.lease.thread, sighting });
    }

    pub fn position(&self) -> Position {
        Position { filled_bytes: self.filled_bytes, address: self.pos() }
    }

    /// It may miss a call that began in an earlier buffer than the present one.
    pub fn began_since(&self, call: Call, since: Position) -> bool {
        let from = if since.filled_bytes == self.filled_bytes { since.address } else { self.start };
        u64::from(call.key().wrapping_sub(from as u32)) < self.pos() - from
    }
}

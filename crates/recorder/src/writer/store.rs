//! Where finished packets go: to the file until that is full, or to a ring.

use std::sync::atomic::Ordering::Relaxed;

use callreel_art::write::packets;
use callreel_model::ThreadId;
use callreel_model::note::{Counts, LossCause, Note};

use super::output::{Batch, Output};
use super::ring::Ring;
use crate::plan::Retention;
use crate::shared::Shared;

/// Kept free under the size limit for one more window, the losses and the summary.
const ENDING_BYTES: u64 = 24 << 10;

pub struct Store<'a> {
    shared: &'a Shared,
    pub output: Output<'a>,
    pub ring: Option<Ring>,
    method_bytes: usize,
    pub is_full: bool,
}

impl<'a> Store<'a> {
    pub fn new(shared: &'a Shared, output: Output<'a>, ring: Option<Ring>) -> Self {
        Self { shared, output, ring, method_bytes: 0, is_full: false }
    }

    pub fn batch(&mut self) -> &mut Batch {
        self.ring.as_mut().map_or(&mut self.output.batch, |ring| &mut ring.batch)
    }

    pub fn note(&mut self, note: Note) {
        match &mut self.ring {
            Some(ring) => ring.note(note),
            None => self.output.batch.notes.push(&note),
        }
    }

    /// `calls` is their sum, and `reserved` bytes must stay free.
    pub fn note_counts(&mut self, counts: Counts, calls: u64, reserved: u64) {
        // Enough for any count, in base64.
        const MOST_COUNT_BYTES: u64 = 16;
        let has_room = self.room(reserved) > counts.methods.len() as u64 * MOST_COUNT_BYTES;
        match &mut self.ring {
            Some(ring) => ring.note_counts(self.shared, counts, calls),
            None if has_room => {
                self.output.batch.notes.push(&Note::Counts(counts));
                self.shared.written.counted_calls.fetch_add(calls, Relaxed);
            }
            None => self.reach_limit(),
        }
    }

    pub fn name_thread(&mut self, thread: ThreadId, name: String) {
        match &mut self.ring {
            Some(ring) => ring.name_thread(thread, name),
            None => packets::thread(&mut self.output.batch.names, thread, &name),
        }
    }

    /// Lists the methods that were added since the last call. `reserved` bytes must stay free.
    pub fn add_methods(&mut self, reserved: u64) {
        if self.ring.is_none() && !self.is_full {
            let before = self.output.batch.names.len();
            self.method_bytes = self.shared.probe_memory.copy_methods(self.method_bytes, &mut self.output.batch.names);
            if self.room(reserved) == 0 {
                self.output.batch.names.truncate(before);
                self.reach_limit();
            }
        }
    }

    pub fn room(&self, reserved: u64) -> u64 {
        let most_bytes = match self.shared.plan.retention {
            Retention::Latest(_) => return u64::from(u32::MAX),
            _ => self.size_limit().min(self.output.disk_limit),
        };
        most_bytes.saturating_sub(self.output.size() + reserved + ENDING_BYTES)
    }

    fn size_limit(&self) -> u64 {
        self.buffer_limit().unwrap_or(self.shared.options.max_bytes)
    }

    /// The file's size when the buffer is full, if that comes before the size limit.
    fn buffer_limit(&self) -> Option<u64> {
        let Retention::First(bytes) = self.shared.plan.retention else { return None };
        Some(bytes.saturating_add(self.method_bytes as u64)).filter(|bytes| *bytes < self.shared.options.max_bytes)
    }

    pub fn reach_limit(&mut self) {
        self.is_full = true;
        if self.output.disk_limit < self.size_limit() {
            let message = "recording stopped because the disk is nearly full, and the program may need the rest; later \
                           calls are missing. Record to another disk, or keep only the latest calls with --ring";
            return self.shared.stop_with_loss(LossCause::WriteError, message.to_owned());
        }
        let (limit, flag) = match self.shared.plan.retention {
            Retention::First(bytes) if self.buffer_limit().is_some() => {
                (format!("when its buffer of {bytes} bytes was full"), "--buffer")
            }
            _ => (format!("at the size limit of {} bytes", self.shared.options.max_bytes), "--max-size"),
        };
        let message = format!(
            "recording stopped {limit}; later calls are missing. \
             Raise {flag}, or trace less with --include, --exclude or --skip-trivial"
        );
        self.shared.stop_with_loss(LossCause::MaxSize, message);
    }
}

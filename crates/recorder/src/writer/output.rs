//! Writes batches of whole packets, and leaves a readable file when a write fails.

use std::fs::File;
use std::io::{self, ErrorKind, Seek, SeekFrom, Write};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use callreel_art::note::NoteWriter;
use callreel_model::note::{BlockIndex, LossCause, Note};

use super::ring::RingFile;
use crate::disk::Reserve;
use crate::os;
use crate::shared::Shared;

pub const BATCH_BYTES: u64 = 192 << 10;
/// Progress is seen only between writes, so a slow reader must get small ones.
const PIPE_WRITE_BYTES: usize = 16 << 10;
pub const FILE_WRITE_BYTES: usize = 1 << 20;

/// Written in the order of its fields, so that events follow the names and notes that describe them.
#[derive(Default)]
pub struct Batch {
    pub names: Vec<u8>,
    pub notes: NoteWriter,
    pub events: Vec<u8>,
    pub event_count: u64,
    pub call_count: u64,
    /// The notes on `events`, if someone wants them.
    pub blocks: Option<Vec<BlockIndex>>,
}

impl Batch {
    pub fn size(&self) -> u64 {
        // Base64 adds a third, and each packet a line.
        (self.names.len() + self.notes.pending_bytes() * 3 / 2 + self.events.len()) as u64
    }

    /// Empties the batch.
    pub fn take_packets(&mut self) -> Arc<[u8]> {
        self.notes.flush(&mut self.names);
        self.event_count = 0;
        self.call_count = 0;
        self.names.append(&mut self.events);
        let packets = self.names.as_slice().into();
        self.names.clear();
        packets
    }
}

/// The end of a batch that was written whole.
#[derive(Clone, Copy, Default)]
struct Boundary {
    bytes: u64,
    events: u64,
    calls: u64,
}

pub struct Output<'a> {
    pub batch: Batch,
    shared: &'a Shared,
    file: File,
    /// Where the trace begins, if the output is a file that can be cut back.
    start: Option<u64>,
    last: Boundary,
    before_last: Boundary,
    losses_noted: usize,
    is_closed: bool,
    has_draft: bool,
    reserve: Reserve,
    /// The size that the trace may reach on its disk, as of the last flush.
    pub disk_limit: u64,
}

impl<'a> Output<'a> {
    pub fn new(shared: &'a Shared, mut file: File) -> Self {
        let length = file.metadata().ok().filter(|metadata| metadata.is_file()).map(|metadata| metadata.len());
        // Bytes that were in the file before are not ours to cut.
        let start = length.filter(|length| file.stream_position().is_ok_and(|position| position == *length));

        let reserve = Reserve::of(&file);
        let disk_limit = reserve.room(&file);
        Self {
            batch: Default::default(),
            shared,
            file,
            start,
            last: Default::default(),
            before_last: Default::default(),
            losses_noted: Default::default(),
            is_closed: Default::default(),
            has_draft: Default::default(),
            reserve,
            disk_limit,
        }
    }

    /// `None` for an output that cannot be rewritten. The prologue must be all that has been written, and nothing may be
    /// flushed until [`Output::start_over`].
    pub fn ring_file(&self, shared: &Arc<Shared>, prologue: &[u8]) -> Option<RingFile> {
        let start = self.start.filter(|_| !self.is_closed && !os::only_appends(&self.file))?;
        Some(RingFile::new(shared.clone(), self.file.try_clone().ok()?, self.reserve, start, prologue.into()))
    }

    /// Empties the trace for one of `bytes`. If the disk lacks room for that, the file stays as it is.
    pub fn start_over(&mut self, bytes: u64) {
        let start = self.start.unwrap_or(0);
        let length = self.file.metadata().map_or(0, |metadata| metadata.len().saturating_sub(start));
        match self.reserve.check(&self.file, bytes.saturating_sub(length)).and_then(|()| self.cut_at(start)) {
            Ok(()) => (self.last, self.before_last, self.losses_noted) = Default::default(),
            Err(error) => {
                self.give_up(format!(
                    "the ring could not be written: {error}; the file has only what reached it earlier"
                ));
                self.reach(Boundary { bytes: length, ..Boundary::default() });
            }
        }
    }

    /// The ring's file holds the whole trace, and takes nothing more.
    pub fn close_at(&mut self, bytes: u64, events: u64, calls: u64) {
        self.is_closed = true;
        self.reach(Boundary { bytes, events, calls });
        // Whoever shares the descriptor writes on after the trace.
        let _ = self.file.seek(SeekFrom::End(0));
    }

    /// The size of the trace with the batch.
    pub fn size(&self) -> u64 {
        self.last.bytes + self.batch.size()
    }

    pub fn flush_if_large(&mut self) {
        if self.batch.size() >= BATCH_BYTES {
            self.flush();
        }
    }

    pub fn flush(&mut self) {
        for loss in self.shared.losses().into_iter().skip(self.losses_noted) {
            self.batch.notes.push(&Note::Loss(loss));
            self.losses_noted += 1;
        }
        let mut batch = std::mem::take(&mut self.batch);
        batch.notes.flush(&mut batch.names);
        let bytes = (batch.names.len() + batch.events.len()) as u64;
        if !self.is_closed && self.is_truncated() {
            self.give_up("something else truncated the file while it was being written, so all calls are lost".into());
            self.reach(Boundary::default());
        }
        if !self.is_closed && bytes > 0 {
            match self.drop_draft().and_then(|()| self.write(&batch.names)).and_then(|()| self.write(&batch.events)) {
                Ok(()) => {
                    let Boundary { bytes: old_bytes, events, calls } = self.last;
                    let events = events + batch.event_count;
                    let calls = calls + batch.call_count;
                    self.before_last = self.last;
                    self.reach(Boundary { bytes: old_bytes + bytes, events, calls });
                }
                Err(error) => self.fail(&error),
            }
        }
        self.disk_limit = self.last.bytes.saturating_add(self.reserve.room(&self.file));
        batch.names.clear();
        batch.events.clear();
        self.batch = Batch { event_count: 0, call_count: 0, ..batch };
    }

    /// Flushes, and ends a file with packets that only stand until the next flush. A pipe does not get them.
    pub fn flush_with_draft(&mut self, packets: &[u8]) {
        self.flush();
        if self.start.is_some() && !self.is_closed {
            let dropped = self.drop_draft();
            self.has_draft = true;
            dropped.and_then(|()| self.write(packets)).unwrap_or_else(|error| self.fail(&error));
        }
    }

    fn is_truncated(&self) -> bool {
        self.start.is_some_and(|start| self.file.metadata().is_ok_and(|it| it.len() < start + self.last.bytes))
    }

    fn give_up(&mut self, message: String) {
        self.is_closed = true;
        self.shared.stop_with_loss(LossCause::WriteError, message);
    }

    fn drop_draft(&mut self) -> io::Result<()> {
        let Some(start) = self.start.filter(|_| std::mem::take(&mut self.has_draft)) else { return Ok(()) };
        self.cut_at(start + self.last.bytes)
    }

    fn cut_at(&mut self, end: u64) -> io::Result<()> {
        self.file.set_len(end).and_then(|()| self.file.seek(SeekFrom::Start(end))).map(drop)
    }

    fn reach(&mut self, boundary: Boundary) {
        self.last = boundary;
        let written = &self.shared.written;
        written.bytes.store(boundary.bytes, Relaxed);
        written.events.store(boundary.events, Relaxed);
        written.calls.store(boundary.calls, Relaxed);
    }

    /// Cuts the file back to whole packets, which frees the room to say why it ends there.
    fn fail(&mut self, error: &io::Error) {
        self.give_up(format!(
            "recording stopped because its output could not be written: {error}; later calls are missing"
        ));
        let mut notes = NoteWriter::default();
        let mut ending = Vec::new();
        for loss in self.shared.losses().into_iter().filter(|loss| loss.cause == LossCause::WriteError) {
            notes.push(&Note::Loss(loss));
        }
        notes.flush(&mut ending);
        let Some(start) = self.start else { return };
        for boundary in [self.last, self.before_last].into_iter().filter(|boundary| boundary.bytes > 0) {
            if self.cut_at(start + boundary.bytes).is_err() {
                return;
            }
            self.reach(boundary);
            if self.write(&ending).is_ok() {
                return self.reach(Boundary { bytes: boundary.bytes + ending.len() as u64, ..boundary });
            }
        }
    }

    fn write(&mut self, mut bytes: &[u8]) -> io::Result<()> {
        let most = if self.start.is_some() { FILE_WRITE_BYTES } else { PIPE_WRITE_BYTES };
        while !bytes.is_empty() {
            self.shared.written.progress.fetch_add(1, Relaxed);
            let written = self.write_some(&bytes[..bytes.len().min(most)]);
            self.shared.written.progress.fetch_add(1, Relaxed);
            bytes = &bytes[written?..];
        }
        Ok(())
    }

    fn write_some(&mut self, bytes: &[u8]) -> io::Result<usize> {
        loop {
            match self.file.write(bytes) {
                Ok(0) => return Err(ErrorKind::WriteZero.into()),
                Err(error) if error.kind() == ErrorKind::WouldBlock => os::wait_until_writable(&self.file),
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                result => return result,
            }
        }
    }
}

//! A ring's copy in its output file, which is a readable trace at every moment and so outlives a killed program.
//!
//! New packets are appended. To drop old ones, the whole ring is written behind them, hidden by a filler packet. One
//! small write then turns readers to that copy while the same is written at the front, and another turns them back.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use callreel_art::write::packets::{FILLER_BYTES, filler};

use super::{Pieces, size_of_all};
use crate::disk::Reserve;
use crate::shared::Shared;
use crate::writer::output::FILE_WRITE_BYTES;

/// The size of a filler that hides the rest of the file.
const ENDLESS: u32 = u32::MAX;
const FILLER: u64 = FILLER_BYTES as u64;

pub struct RingFile {
    shared: Arc<Shared>,
    file: File,
    reserve: Reserve,
    /// Where the prologue is.
    start: u64,
    prologue: Arc<[u8]>,
    /// `None` once packets are missing, until the next [`RingFile::replace`].
    end: Option<u64>,
}

impl RingFile {
    pub fn new(shared: Arc<Shared>, file: File, reserve: Reserve, start: u64, prologue: Arc<[u8]>) -> Self {
        Self { shared, file, reserve, start, end: Some(start + prologue.len() as u64), prologue }
    }

    pub fn append(&mut self, pieces: &Pieces) -> io::Result<()> {
        let length = self.file.metadata()?.len();
        let Some(end) = self.end.take().filter(|end| *end == length) else {
            return Err(io::Error::other("it has lost packets"));
        };
        self.reserve.check(&self.file, size_of_all(pieces))?;
        self.write_at(end, pieces, 0).inspect_err(|_| drop(self.file.set_len(end)))?;
        self.end = Some(end + size_of_all(pieces));
        Ok(())
    }

    /// Puts `pieces` in the place of all that follows the prologue.
    pub fn replace(&mut self, pieces: &Pieces) -> io::Result<()> {
        let base = self.start + self.prologue.len() as u64;
        let bytes = size_of_all(pieces);
        let is_whole = self.end.take();
        let length = self.file.metadata()?.len();
        let far = length.max(base + bytes) + FILLER;
        if is_whole == Some(length) && bytes >= FILLER && far + bytes < ENDLESS.into() {
            self.reserve.check(&self.file, far + bytes - length)?;
            let hidden = self.file.write_all_at(&filler(ENDLESS), length).and_then(|()| self.write_at(far, pieces, 0));
            hidden.inspect_err(|_| drop(self.file.set_len(length)))?;
            self.file.write_all_at(&filler((far - base - FILLER) as u32), base)?;
            self.write_at(base + FILLER, pieces, FILLER_BYTES)?;
            self.file.write_all_at(&filler(ENDLESS), base + bytes)?;
            let head: Vec<_> = pieces.iter().flat_map(|piece| piece.iter().copied()).take(FILLER_BYTES).collect();
            self.file.write_all_at(&head, base)?;
            self.file.set_len(base + bytes)?;
        } else {
            self.reserve.check(&self.file, (base + bytes).saturating_sub(length))?;
            self.file.set_len(self.start)?;
            self.file.write_all_at(&self.prologue, self.start)?;
            self.write_at(base, pieces, 0)?;
        }
        self.end = Some(base + bytes);
        Ok(())
    }

    /// Leaves out the first `skipped` bytes.
    fn write_at(&self, offset: u64, pieces: &Pieces, mut skipped: usize) -> io::Result<()> {
        let mut out = BufWriter::with_capacity(256 << 10, At { ring_file: self, offset });
        for piece in pieces {
            out.write_all(piece.get(skipped..).unwrap_or_default())?;
            skipped = skipped.saturating_sub(piece.len());
        }
        out.flush()
    }
}

struct At<'a> {
    ring_file: &'a RingFile,
    offset: u64,
}

impl Write for At<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let RingFile { shared, file, .. } = self.ring_file;
        shared.written.progress.fetch_add(1, Relaxed);
        let written = file.write_at(&bytes[..bytes.len().min(FILE_WRITE_BYTES)], self.offset);
        shared.written.progress.fetch_add(1, Relaxed);
        written.inspect(|bytes| self.offset += *bytes as u64)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

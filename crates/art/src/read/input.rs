//! Bytes that can be read at any offset, and a buffered position in them.
//!
//! Files are read, not mapped: a mapped file faults when it is truncated, and counts against limits on memory.

use std::io;

const READ_AHEAD_BYTES: usize = 256 << 10;
/// After a jump, the next jump is likely to be near.
const READ_AFTER_SKIP_BYTES: usize = 4 << 10;

pub trait Input: Sync {
    fn size(&self) -> u64;
    /// Fills all of `buffer`.
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()>;
}

impl Input for Vec<u8> {
    fn size(&self) -> u64 {
        self.len() as u64
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        let bytes = self.get(offset as usize..).and_then(|rest| rest.get(..buffer.len()));
        buffer.copy_from_slice(bytes.ok_or(io::ErrorKind::UnexpectedEof)?);
        Ok(())
    }
}

pub(super) struct Cursor<'a> {
    input: &'a dyn Input,
    offset: u64,
    /// `buffer[start..end]` are the bytes from `offset` on.
    buffer: Vec<u8>,
    start: usize,
    end: usize,
    read_ahead: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(input: &'a dyn Input, offset: u64) -> Self {
        let offset = offset.min(input.size());
        Self { input, offset, buffer: Vec::new(), start: 0, end: 0, read_ahead: READ_AFTER_SKIP_BYTES }
    }

    pub fn offset(&self) -> u64 {
        self.offset
    }

    pub fn remaining(&self) -> u64 {
        self.input.size() - self.offset
    }

    /// At least `wanted` of the next bytes, or all that are left.
    #[inline]
    pub fn peek(&mut self, wanted: usize) -> io::Result<&[u8]> {
        if self.end - self.start < wanted {
            self.fill(wanted)?;
        }
        Ok(&self.buffer[self.start..self.end])
    }

    fn fill(&mut self, wanted: usize) -> io::Result<()> {
        let held = self.end - self.start;
        let total = self.remaining().min((wanted + self.read_ahead) as u64) as usize;
        if total > held {
            self.buffer.copy_within(self.start..self.end, 0);
            self.buffer.resize(self.buffer.len().max(total), 0);
            self.input.read_at(self.offset + held as u64, &mut self.buffer[held..total])?;
            self.start = 0;
            self.end = total;
            self.read_ahead = READ_AHEAD_BYTES.min(self.read_ahead * 2);
        }
        Ok(())
    }

    /// Moves on, at most to the end.
    #[inline]
    pub fn skip(&mut self, bytes: usize) {
        if bytes <= self.end - self.start {
            self.offset += bytes as u64;
            self.start += bytes;
        } else {
            self.offset += self.remaining().min(bytes as u64);
            self.start = 0;
            self.end = 0;
            self.read_ahead = READ_AFTER_SKIP_BYTES;
        }
    }

    /// The next `count` bytes. `None` if the input ends first.
    #[inline]
    pub fn take(&mut self, count: usize) -> io::Result<Option<&[u8]>> {
        if self.peek(count)?.len() < count {
            return Ok(None);
        }
        self.skip(count);
        Ok(Some(&self.buffer[self.start - count..self.start]))
    }

    /// An id of `id_bytes`, then a u16 length and that much text.
    pub fn take_named(&mut self, id_bytes: usize) -> io::Result<Option<(u64, &[u8])>> {
        let Some(head) = self.take(id_bytes + 2)? else { return Ok(None) };
        let id = little_endian(&head[..id_bytes]);
        let length = little_endian(&head[id_bytes..]);
        Ok(self.take(length as usize)?.map(|text| (id, text)))
    }

    /// Whether the input ends here, or goes on as the text of a thread dump.
    pub fn at_text_end(&mut self) -> io::Result<bool> {
        let next = self.peek(6)?;
        Ok(next.starts_with(b"\n-----") || next.starts_with(b"\n\n") || self.at_blank_end()?)
    }

    /// Whether only line ends are left, as a shell adds to a file that is copied through it.
    pub fn at_blank_end(&mut self) -> io::Result<bool> {
        Ok(self.remaining() <= 2 && self.peek(2)?.iter().all(|byte| b"\r\n".contains(byte)))
    }
}

/// A number of up to eight bytes.
#[inline]
pub(super) fn little_endian(bytes: &[u8]) -> u64 {
    let mut padded = [0; 8];
    padded[..bytes.len()].copy_from_slice(bytes);
    u64::from_le_bytes(padded)
}

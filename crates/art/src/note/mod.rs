//! Notes ride in method packets, because other readers refuse unknown packets but accept methods that are never called.
//!
//! Each kind of note has a reserved method id. Its line is `callreel.Note`, the kind's name, `()V`, and as the source
//! file `VERSION:BASE64`. The payloads of one kind form a stream of records, each behind its length, and a record may
//! continue in the kind's next packet. Readers skip unknown kinds and a record's unknown trailing fields, and fill in
//! those that an earlier release did not write, so both can be added without a new version.

mod fields;
mod record;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use callreel_model::MethodId;
use callreel_model::note::Note;

use crate::leb128;
use crate::write::packets;
pub use record::Kind;

pub const FORMAT_VERSION: u32 = 1;
const FIRST_ID: u64 = 0x7F00_0000;
const RESERVED_IDS: u64 = 256;
const LINE_START: &str = "callreel.Note\t";
/// As base64 this fits a packet, with room for the line's other fields.
const PAYLOAD_BYTES: usize = 48_000;

/// Collects notes and writes them in batches. Order is kept within each kind.
#[derive(Default)]
pub struct NoteWriter {
    streams: [Vec<u8>; Kind::ALL.len()],
    record: Vec<u8>,
}

impl NoteWriter {
    pub fn push(&mut self, note: &Note) {
        self.record.clear();
        let stream = &mut self.streams[record::write(&mut self.record, note) as usize];
        leb128::write_unsigned(stream, self.record.len() as u64);
        stream.extend(&self.record);
    }

    /// The size of the notes that wait, before base64.
    pub fn pending_bytes(&self) -> usize {
        self.streams.iter().map(Vec::len).sum()
    }

    /// Appends the notes that wait to `out`, as packets.
    pub fn flush(&mut self, out: &mut Vec<u8>) {
        for (kind, stream) in Kind::ALL.into_iter().zip(&mut self.streams) {
            for payload in stream.chunks(PAYLOAD_BYTES) {
                let line = format!("{LINE_START}{}\t()V\t{FORMAT_VERSION}:{}\n", kind.name(), BASE64.encode(payload));
                packets::method_line(out, MethodId(FIRST_ID + kind as u64), &line);
            }
            stream.clear();
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NoteError {
    #[error("its notes are in format {0}, and this callreel reads format {FORMAT_VERSION}; upgrade callreel")]
    NewerFormat(u32),
    #[error("a note of kind \"{}\" is damaged", .0.name())]
    Damaged(Kind),
}

/// Whether a method packet holds notes, of a known kind or not, instead of a method.
pub fn is_note(id: MethodId, line: &[u8]) -> bool {
    (FIRST_ID..FIRST_ID + RESERVED_IDS).contains(&id.0) && line.starts_with(LINE_START.as_bytes())
}

/// Turns a file's note packets, given in order, back into notes.
#[derive(Default)]
pub struct NoteReader {
    unfinished: [Vec<u8>; Kind::ALL.len()],
}

impl NoteReader {
    /// Calls `found` with each note that this packet completes. The packet must pass [`is_note`].
    pub fn read(&mut self, id: MethodId, line: &[u8], mut found: impl FnMut(Note)) -> Result<(), NoteError> {
        let Some(&kind) = Kind::ALL.get(id.0.wrapping_sub(FIRST_ID) as usize) else { return Ok(()) };
        let damaged = || NoteError::Damaged(kind);
        let source = str::from_utf8(line).ok().and_then(|line| line.trim_end().splitn(4, '\t').nth(3));
        let (version, payload) = source.and_then(|source| source.split_once(':')).ok_or_else(damaged)?;
        match version.parse().map_err(|_| damaged())? {
            FORMAT_VERSION => {}
            0 => return Err(damaged()),
            newer => return Err(NoteError::NewerFormat(newer)),
        }
        let stream = &mut self.unfinished[kind as usize];
        BASE64.decode_vec(payload, stream).map_err(|_| damaged())?;
        let mut rest = &stream[..];
        while let Some((bytes, after)) = split_record(rest) {
            found(record::read(kind, bytes).ok_or_else(damaged)?);
            rest = after;
        }
        stream.drain(..stream.len() - rest.len());
        Ok(())
    }
}

fn split_record(mut stream: &[u8]) -> Option<(&[u8], &[u8])> {
    let length = leb128::read_unsigned(&mut stream)?;
    stream.split_at_checked(length.try_into().ok()?)
}

//! Notes ride in method packets, because other readers refuse unknown packets but accept methods that are never called.
//!
//! Each kind of note has a reserved method id. Its line is `callreel.Note`, the kind's name, `()V`, and as the source
//! file `VERSION:BASE64`. The payloads of one kind form a stream of records, each behind its length, and a record may
//! continue in the kind's next packet. Readers skip unknown kinds and a record's unknown trailing fields, and fill in
//! those that an earlier release did not write, so both can be added without a new version.
//!
//! Annotations are the exception: each of their packets holds whole records of one thread, so that it can be read alone.

mod fields;
mod record;

use std::collections::BTreeMap;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use callreel_model::note::{Annotation, AnnotationData, Note};
use callreel_model::{MethodId, ThreadId};
use foldhash::HashMap;

use crate::leb128;
use crate::write::packets;
pub use record::Kind;

pub const FORMAT_VERSION: u32 = 1;
const FIRST_ID: u64 = 0x7F00_0000;
const RESERVED_IDS: u64 = 256;
const LINE_START: &str = "callreel.Note\t";
/// As base64 this fits a packet, with room for the line's other fields.
const PAYLOAD_BYTES: usize = 48_000;
/// What those fields and the packet's header take, as so many bytes before base64.
const FRAMING_BYTES: usize = 34;

impl Kind {
    fn id(self) -> MethodId {
        MethodId(FIRST_ID + self as u64)
    }

    fn write_packet(self, out: &mut Vec<u8>, payload: &[u8]) {
        let line = format!("{LINE_START}{}\t()V\t{FORMAT_VERSION}:{}\n", self.name(), BASE64.encode(payload));
        packets::method_line(out, self.id(), &line);
    }
}

/// Collects notes and writes them in batches. Order is kept within each kind, and within a thread's annotations.
///
/// The events of the blocks in a batch must follow that batch at once.
#[derive(Default)]
pub struct NoteWriter {
    streams: [Vec<u8>; Kind::ALL.len()],
    threads: BTreeMap<Option<ThreadId>, PendingThread>,
    pending_bytes: usize,
    record: Vec<u8>,
}

#[derive(Default)]
struct PendingThread {
    /// Those of its blocks in this batch.
    events: u64,
    payloads: Vec<Vec<u8>>,
    /// Those in the last payload, with their positions.
    texts: HashMap<Arc<str>, u64>,
}

impl PendingThread {
    /// Appends the annotation's records to the last payload, unless they do not fit. Returns how many bytes they took.
    fn append(&mut self, after_events: Option<u64>, data: &AnnotationData, record: &mut Vec<u8>) -> Option<usize> {
        let payload = self.payloads.last_mut()?;
        let before = payload.len();
        let text = data.shared_text().map(|text| (text, self.texts.get(text).copied()));
        let next_position = self.texts.len() as u64;
        if let Some((text, None)) = text {
            record.clear();
            record::write_text(record, text);
            append_record(payload, record);
            self.texts.insert(text.clone(), next_position);
        }
        record.clear();
        record::write_annotation(record, after_events, data, text.map(|(_, known)| known.unwrap_or(next_position)));
        append_record(payload, record);
        if payload.len() > PAYLOAD_BYTES {
            payload.truncate(before);
            return None;
        }
        Some(payload.len() - before)
    }
}

impl NoteWriter {
    pub fn push(&mut self, note: &Note) {
        self.record.clear();
        match note {
            Note::Annotation(annotation) => return self.push_annotation(annotation),
            Note::Block(block) => self.threads.entry(Some(block.thread)).or_default().events += u64::from(block.events),
            _ => {}
        }
        let stream = &mut self.streams[record::write(&mut self.record, note) as usize];
        self.pending_bytes += append_record(stream, &self.record);
    }

    /// One that no packet can hold is dropped, so those who make annotations limit their texts.
    fn push_annotation(&mut self, Annotation { after_events, data }: &Annotation) {
        let thread = self.threads.entry(data.thread()).or_default();
        let after_events = after_events.map(|count| count.saturating_add(thread.events));
        let bytes = thread.append(after_events, data, &mut self.record).or_else(|| {
            // A thread that has filled one is likely to fill the next.
            thread.payloads.push(Vec::with_capacity(thread.payloads.last().map_or(0, Vec::capacity)));
            thread.texts.clear();
            Some(FRAMING_BYTES + thread.append(after_events, data, &mut self.record)?)
        });
        if bytes.is_none() {
            thread.texts.clear();
        }
        self.pending_bytes += bytes.unwrap_or(0);
    }

    /// The size of the notes that wait, before base64.
    pub fn pending_bytes(&self) -> usize {
        self.pending_bytes
    }

    /// Appends the notes that wait to `out`, as packets.
    pub fn flush(&mut self, out: &mut Vec<u8>) {
        for (kind, stream) in Kind::ALL.into_iter().zip(&mut self.streams) {
            stream.chunks(PAYLOAD_BYTES).for_each(|payload| kind.write_packet(out, payload));
            stream.clear();
        }
        let payloads = std::mem::take(&mut self.threads).into_values().flat_map(|thread| thread.payloads);
        for payload in payloads.filter(|payload| !payload.is_empty()) {
            Kind::Annotations.write_packet(out, &payload);
        }
        self.pending_bytes = 0;
    }
}

/// Returns how many bytes that took.
fn append_record(stream: &mut Vec<u8>, record: &[u8]) -> usize {
    let before = stream.len();
    leb128::write_unsigned(stream, record.len() as u64);
    stream.extend(record);
    stream.len() - before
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

/// Whether a packet that passes [`is_note`] can be read alone, by [`read_annotations`].
pub fn holds_annotations(id: MethodId) -> bool {
    id == Kind::Annotations.id()
}

/// `line` is the text of their packet.
pub fn read_annotations(line: &[u8], mut found: impl FnMut(Annotation)) -> Result<(), NoteError> {
    NoteReader::default().read(Kind::Annotations.id(), line, |note| {
        if let Note::Annotation(annotation) = note {
            found(annotation);
        }
    })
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
        let mut texts = Vec::new();
        while let Some((bytes, after)) = split_record(rest) {
            if let Some(note) = record::read(kind, bytes, &mut texts).ok_or_else(damaged)? {
                found(note);
            }
            rest = after;
        }
        if kind == Kind::Annotations && !rest.is_empty() {
            return Err(damaged());
        }
        stream.drain(..stream.len() - rest.len());
        Ok(())
    }
}

fn split_record(mut stream: &[u8]) -> Option<(&[u8], &[u8])> {
    let length = leb128::read_unsigned(&mut stream)?;
    stream.split_at_checked(length.try_into().ok()?)
}

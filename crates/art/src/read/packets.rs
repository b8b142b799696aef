//! Versions 4 and 5: the chain of packets, and which encoding their events have.

use callreel_model::{Clocks, MethodId, ThreadId};

use super::input::{Cursor, Input, little_endian};
use super::{Damage, Encoding, EventsPacket, Found, Layout, MAX_PACKET_BYTES, Metadata, ReadError, StepReader, text};
use crate::layout::*;
use crate::note::{self, NoteReader};

/// How many events are looked up in the table of methods to choose between encodings.
const TRIAL_EVENTS: usize = 10_000;
/// The most that an event of encoding A or B can take: three numbers of ten bytes.
const MAX_EVENT_BYTES: usize = 30;

pub(super) enum Packet<'a> {
    Thread(ThreadId, &'a [u8]),
    Method(MethodId, &'a [u8]),
    /// The cursor stands at the body. If the file is cut, less of the body is left than `body_bytes`.
    Events(EventsPacket),
    /// The cursor stands at the text.
    Summary {
        length: u64,
    },
}

/// `None` at the end of the file, or if the file ends inside the packet's header or text.
pub(super) fn next<'a>(
    cursor: &'a mut Cursor,
    encoding: Encoding,
    is_dual: bool,
) -> Result<Option<Packet<'a>>, ReadError> {
    if encoding == Encoding::D && !skip_fillers(cursor)? {
        return Ok(None);
    }
    let offset = cursor.offset();
    let Some(&[kind]) = cursor.take(1)? else { return Ok(None) };
    Ok(match kind {
        PACKET_THREAD => cursor.take_named(4)?.map(|(id, name)| Packet::Thread(ThreadId(id as u32), name)),
        PACKET_METHOD if encoding == Encoding::A => {
            cursor.take_named(4)?.map(|(index, line)| Packet::Method(MethodId(index << 2), line))
        }
        PACKET_METHOD => cursor.take_named(8)?.map(|(id, line)| Packet::Method(MethodId(id), line)),
        PACKET_EVENTS if matches!(encoding, Encoding::C | Encoding::D) => sized_events(cursor)?.map(Packet::Events),
        PACKET_EVENTS => counted_events(cursor, encoding, is_dual)?.map(Packet::Events),
        PACKET_SUMMARY => cursor.take(2)?.map(|length| Packet::Summary { length: little_endian(length) }),
        _ => return Err(Damage::PacketKind(kind).at(offset)),
    })
}

/// A ring that was killed while it rewrote its file has left some. Returns false if one hides the rest of the file.
fn skip_fillers(cursor: &mut Cursor) -> Result<bool, ReadError> {
    while let [PACKET_EVENTS, 0, 0, 0, 0, 0, 0, 0, a, b, c, d, ..] = *cursor.peek(EVENTS_HEADER_BYTES)? {
        let bytes = EVENTS_HEADER_BYTES as u64 + little_endian(&[a, b, c, d]);
        if bytes >= cursor.remaining() {
            return Ok(false);
        }
        cursor.skip(bytes as usize);
    }
    Ok(true)
}

/// In C the count wraps at 65,536, so only the size says where the packet ends.
fn sized_events(cursor: &mut Cursor) -> Result<Option<EventsPacket>, ReadError> {
    let Some(header) = cursor.take(EVENTS_HEADER_BYTES - 1)? else { return Ok(None) };
    let [thread, events, body_bytes] =
        [&header[..4], &header[4..7], &header[7..]].map(|field| little_endian(field) as u32);
    if u64::from(body_bytes) > MAX_PACKET_BYTES {
        let too_long = Damage::TooLong { what: "a packet", bytes: body_bytes.into(), limit: MAX_PACKET_BYTES };
        return Err(too_long.at(cursor.offset() - 4));
    }
    Ok(Some(EventsPacket { thread: ThreadId(thread), events, body_offset: cursor.offset(), body_bytes }))
}

/// The bytes of the first event in A and B, which is stored in full.
pub(super) fn first_event_bytes(encoding: Encoding, is_dual: bool) -> usize {
    (if encoding == Encoding::A { 4 } else { 8 }) + if is_dual { 8 } else { 4 }
}

/// In A and B the size wraps long before the count does, so only the count says where the packet ends.
fn counted_events(cursor: &mut Cursor, encoding: Encoding, is_dual: bool) -> Result<Option<EventsPacket>, ReadError> {
    let Some(thread) = cursor.take(4)?.map(|id| ThreadId(little_endian(id) as u32)) else { return Ok(None) };
    let first = first_event_bytes(encoding, is_dual);
    let body_offset = cursor.offset();
    let Some(counts) = cursor.peek(first + 4)?.get(first..first + 4) else { return Ok(None) };
    let further = little_endian(&counts[..2]) as usize;
    let bytes = cursor.peek(first + 4 + further * MAX_EVENT_BYTES)?;
    let mut numbers = StepReader::new(&bytes[first + 4..]);
    let is_whole = (0..further * (2 + usize::from(is_dual))).all(|_| numbers.unsigned().is_some());
    if !is_whole && numbers.remaining() >= 10 {
        return Err(Damage::Event.at(body_offset));
    }
    let body_bytes = if is_whole { bytes.len() - numbers.remaining() } else { bytes.len() + 1 } as u32;
    Ok(Some(EventsPacket { thread, events: further as u32 + 1, body_offset, body_bytes }))
}

/// `known` holds what a separate summary file said.
pub(super) fn metadata(
    input: &dyn Input,
    known: &Metadata,
    found: &mut dyn FnMut(Found),
) -> Result<Metadata, ReadError> {
    let mut cursor = Cursor::new(input, 0);
    let header = cursor.take(HEADER_BYTES)?.ok_or(ReadError::CutHeader(input.size()))?;
    let start = Metadata {
        version: little_endian(&header[4..6]) as u16,
        start_ticks: little_endian(&header[14..22]),
        frequency_hz: little_endian(&header[22..30]),
        events_at: Some(HEADER_BYTES as u64),
        ..known.clone()
    };
    if start.frequency_hz != 0 {
        let mut metadata = start;
        return metadata_as(Encoding::D, input, &mut metadata, found).map(|()| metadata);
    }
    // The encoding that fits is the one whose packets chain up to the summary and whose ids are listed. Damage is
    // reported as that encoding sees it.
    let mut best = None;
    for encoding in [Encoding::C, Encoding::B, Encoding::A] {
        let mut metadata = start.clone();
        let outcome = metadata_as(encoding, input, &mut metadata, &mut |_| {});
        let end = if let Err(ReadError::Damaged { offset, .. }) = outcome { offset } else { input.size() };
        let fit = (outcome.is_ok() && metadata.has_summary, listed_events(input, &metadata, end), outcome.is_ok());
        if best.as_ref().is_none_or(|(best_fit, _)| fit > *best_fit) {
            best = Some((fit, outcome.map(|()| metadata)));
        }
    }
    best.map_or(Err(ReadError::Unrecognised), |(_, outcome)| outcome)
}

/// Of the first events before `end`, those whose method is listed less the others.
fn listed_events(input: &dyn Input, metadata: &Metadata, end: u64) -> i64 {
    let mut seen = 0;
    let mut listed = 0;
    // Damage only ends the trial. It is reported when the events are read.
    let _: Result<(), Option<ReadError>> = super::records(input, metadata, |record| {
        if seen == TRIAL_EVENTS || record.offset > end {
            return Err(None);
        }
        listed += if record.method.is_some_and(|id| metadata.methods.contains_key(&id)) { 1 } else { -1 };
        seen += 1;
        Ok(())
    });
    listed
}

fn metadata_as(
    encoding: Encoding,
    input: &dyn Input,
    metadata: &mut Metadata,
    found: &mut dyn FnMut(Found),
) -> Result<(), ReadError> {
    let is_dual = metadata.version & !STREAMING == VERSION_PACKETS_TWO_CLOCKS;
    let mut cursor = Cursor::new(input, HEADER_BYTES as u64);
    let mut notes = NoteReader::default();
    metadata.layout = Layout::Packets(encoding);
    metadata.clocks = if is_dual { Clocks::Dual } else { Clocks::Wall };
    while cursor.remaining() > 0 && metadata.cut_at.is_none() {
        let offset = cursor.offset();
        match next(&mut cursor, encoding, is_dual)? {
            Some(Packet::Thread(id, name)) => metadata.add_thread(id, name, offset)?,
            Some(Packet::Method(id, line)) if note::is_note(id, line) => {
                metadata.has_notes = true;
                let damaged = |source| ReadError::Note { offset, source };
                if note::holds_annotations(id) {
                    let bytes = line.len() as u16;
                    let mut annotations = Vec::new();
                    note::read_annotations(line, |annotation| annotations.push(annotation)).map_err(damaged)?;
                    found(Found::Annotations { offset: cursor.offset() - u64::from(bytes), bytes, annotations });
                } else {
                    notes.read(id, line, |note| found(Found::Note(note))).map_err(damaged)?;
                }
            }
            Some(Packet::Method(id, line)) => metadata.add_method(id, line, offset)?,
            Some(Packet::Events(packet)) if u64::from(packet.body_bytes) <= input.size() - packet.body_offset => {
                cursor.skip(packet.body_bytes as usize);
                if metadata.has_notes {
                    found(Found::Events(packet));
                } else {
                    metadata.has_unindexed_events = true;
                }
            }
            Some(Packet::Summary { length }) => {
                text::summary(&mut cursor, length, metadata)?;
                break;
            }
            Some(Packet::Events(_)) | None if ends_with_summary(input)? => return Err(Damage::Overrun.at(offset)),
            Some(Packet::Events(_)) | None => metadata.cut_at = Some(offset),
        }
    }
    if !is_dual {
        metadata.clocks =
            if metadata.frequency_hz == FREQUENCY_CPU_ONLY { Clocks::Cpu } else { metadata.single_clock() };
    }
    Ok(())
}

fn ends_with_summary(input: &dyn Input) -> Result<bool, ReadError> {
    Ok(Cursor::new(input, input.size() - 6).peek(6)? == b"\n*end\n")
}

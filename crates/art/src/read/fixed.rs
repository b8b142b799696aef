//! Records of a fixed size: versions 1 to 3, and their streaming forms 0xF2 and 0xF3.

use callreel_model::{Action, Clocks, MethodId, ThreadId};

use super::input::{Cursor, little_endian};
use super::wrap::{Unwrapper, WallClock};
use super::{Damage, Layout, MAX_PACKET_BYTES, Metadata, ReadError, Record, text};
use crate::layout::*;
use crate::write::packets::Steps;

const OPCODE_METHOD: u8 = 1;
const OPCODE_THREAD: u8 = 2;
const OPCODE_SUMMARY: u8 = 3;
/// Magic, version, offset and start time. Version 3 adds the size of a record.
const SHORT_HEADER_BYTES: usize = 16;
const TWO_CLOCK_RECORD_BYTES: usize = 14;

pub(super) fn survey_after_text(cursor: &mut Cursor, metadata: &mut Metadata) -> Result<(), ReadError> {
    if metadata.version == 0 {
        return Err(ReadError::CutHeader(cursor.offset()));
    }
    while let [b'\r' | b'\n', ..] = cursor.peek(1)? {
        cursor.skip(1);
    }
    metadata.clocks = if metadata.key("clock") == Some("dual") { Clocks::Dual } else { metadata.single_clock() };
    let start = cursor.offset();
    let magic = cursor.peek(4)?;
    if !MAGIC.starts_with(&magic[..magic.len().min(4)]) {
        return Err(Damage::NoMagic.at(start));
    }
    match self::metadata(cursor, metadata) {
        Err(ReadError::CutHeader(_)) => {
            metadata.cut_at = Some(start);
            Ok(())
        }
        other => other,
    }
}

/// The cursor stands at the magic.
pub(super) fn metadata(cursor: &mut Cursor, metadata: &mut Metadata) -> Result<(), ReadError> {
    let start = cursor.offset();
    let cut = ReadError::CutHeader(start + cursor.remaining());
    let header = cursor.peek(HEADER_BYTES)?;
    let field = |at: usize| header.get(at..at + 2).map(|bytes| little_endian(bytes) as u16);
    let (Some(version), Some(data_offset)) = (field(4), field(6)) else { return Err(cut) };
    let record_bytes = match (version, field(16)) {
        (1, _) => 9,
        (2 | 0xF2, _) => 10,
        (3 | 0xF3, Some(size @ 10..=64)) => size.into(),
        (3 | 0xF3, Some(size)) => return Err(Damage::RecordSize(size).at(start + 16)),
        (3 | 0xF3, None) => return Err(cut),
        _ => return Err(ReadError::Version { offset: start + 4, version }),
    };
    if usize::from(data_offset) < SHORT_HEADER_BYTES {
        return Err(Damage::DataOffset(data_offset).at(start + 6));
    } else if cursor.remaining() < data_offset.into() {
        return Err(cut);
    }
    cursor.skip(data_offset.into());
    metadata.version = version;
    metadata.record_bytes = record_bytes;
    metadata.events_at = Some(cursor.offset());
    if version & STREAMING == 0 {
        cursor.skip((cursor.remaining() - cursor.remaining() % record_bytes as u64) as usize);
        metadata.cut_at = (!cursor.at_blank_end()?).then_some(cursor.offset());
    } else {
        metadata.layout = Layout::Streaming;
        survey_stream(cursor, metadata)?;
    }
    let is_dual = record_bytes >= TWO_CLOCK_RECORD_BYTES && metadata.key("clock").is_none_or(|clock| clock == "dual");
    metadata.clocks = if is_dual { Clocks::Dual } else { metadata.single_clock() };
    Ok(())
}

enum Item<'a> {
    Record(&'a [u8]),
    Method(&'a [u8]),
    Thread(ThreadId, &'a [u8]),
    /// The cursor stands at its text.
    Summary {
        length: u64,
    },
}

/// `None` at the end of the file, or if the file ends inside the item.
#[inline]
fn next_item<'a>(cursor: &'a mut Cursor, record_bytes: usize) -> Result<Option<Item<'a>>, ReadError> {
    let offset = cursor.offset();
    let &[0, 0, opcode, ..] = cursor.peek(3)? else { return Ok(cursor.take(record_bytes)?.map(Item::Record)) };
    cursor.skip(3);
    Ok(match opcode {
        OPCODE_METHOD => cursor.take_named(0)?.map(|(_, line)| Item::Method(line)),
        OPCODE_THREAD => cursor.take_named(2)?.map(|(id, name)| Item::Thread(ThreadId(id as u32), name)),
        OPCODE_SUMMARY => cursor.take(4)?.map(|length| Item::Summary { length: little_endian(length) }),
        _ => return Err(Damage::Opcode(opcode).at(offset + 2)),
    })
}

fn survey_stream(cursor: &mut Cursor, metadata: &mut Metadata) -> Result<(), ReadError> {
    let end = cursor.offset() + cursor.remaining();
    while cursor.offset() < end {
        let offset = cursor.offset();
        match next_item(cursor, metadata.record_bytes)? {
            Some(Item::Record(_)) => {}
            Some(Item::Method(line)) => text::method_line(line, offset, metadata)?,
            Some(Item::Thread(id, name)) => metadata.add_thread(id, name, offset)?,
            Some(Item::Summary { length: bytes }) if bytes > MAX_PACKET_BYTES => {
                return Err(Damage::TooLong { what: "the summary", bytes, limit: MAX_PACKET_BYTES }.at(offset));
            }
            Some(Item::Summary { length }) => return text::summary(cursor, length, metadata),
            None => {
                metadata.cut_at = (cursor.offset() > offset || !cursor.at_blank_end()?).then_some(offset);
                break;
            }
        }
    }
    Ok(())
}

/// By the id in records, which has only the low 16 bits of the id in the table of threads.
fn whole_thread_ids(metadata: &Metadata) -> Vec<ThreadId> {
    let mut ids: Vec<_> = (0..=u16::MAX).map(|id| ThreadId(id.into())).collect();
    for &id in metadata.threads.keys() {
        // A stream names a thread by its short id first, and by the whole id in the summary.
        let known = &mut ids[id.0 as u16 as usize];
        *known = id.max(*known);
    }
    ids
}

/// The records of version 2 or 3 where nothing comes between them, so that they can be read from any one on.
#[derive(Clone, Copy, Debug)]
pub struct PlainRecords {
    pub offset: u64,
    pub record_bytes: usize,
}

impl PlainRecords {
    /// `None` for other layouts, and for a recording long enough to wrap.
    pub fn of(metadata: &Metadata) -> Option<Self> {
        let may_wrap = metadata.elapsed_ns().is_some_and(|ns| ns / 1000 > u32::MAX.into());
        let offset = metadata.events_at.filter(|_| [2, 3].contains(&metadata.version) && !may_wrap)?;
        Some(Self { offset, record_bytes: metadata.record_bytes })
    }

    pub fn thread_ids(metadata: &Metadata) -> Vec<ThreadId> {
        whole_thread_ids(metadata)
    }

    /// An index into [`Self::thread_ids`].
    #[inline(always)]
    pub fn thread(record: &[u8]) -> u16 {
        little_endian(&record[..2]) as u16
    }

    /// The method's id with the action in its low bits, and the first and last time. With one clock they are the same.
    #[inline(always)]
    pub fn fields<const TWO_CLOCKS: bool>(record: &[u8]) -> (u32, [u32; 2]) {
        let record = &record[..if TWO_CLOCKS { TWO_CLOCK_RECORD_BYTES } else { 10 }];
        let [word, first, last] = [2, 6, record.len() - 4].map(|at| little_endian(&record[at..at + 4]) as u32);
        (word, [first, last])
    }

    /// The record as encoding D would have it, taking its times not to have wrapped.
    #[inline(always)]
    pub fn event<const TWO_CLOCKS: bool>(record: &[u8]) -> Steps {
        let (word, times) = Self::fields::<TWO_CLOCKS>(record);
        let word = u64::from(word);
        let [first_ns, last_ns] = times.map(|us| u64::from(us) * 1000);
        Steps { stamp: last_ns << 2 | word & 3, cpu_ns: if TWO_CLOCKS { first_ns } else { 0 }, method: word & !3 }
    }
}

/// Turns a record's bytes into an event.
struct Decoder {
    /// By the id in records.
    threads: Vec<(ThreadId, Unwrapper)>,
    wall: WallClock,
    id_bytes: usize,
    is_dual: bool,
}

impl Decoder {
    fn new(metadata: &Metadata) -> Self {
        let threads = whole_thread_ids(metadata).into_iter().map(|id| (id, Unwrapper::default())).collect();
        let wall = WallClock::new(metadata.clocks, metadata.elapsed_ns());
        Self {
            threads,
            wall,
            id_bytes: if metadata.version == 1 { 1 } else { 2 },
            is_dual: metadata.clocks == Clocks::Dual,
        }
    }

    #[inline]
    fn record(&mut self, bytes: &[u8], offset: u64) -> Record {
        let short_id = if self.id_bytes == 1 { bytes[0].into() } else { little_endian(&bytes[..2]) };
        let field = |number: usize| little_endian(&bytes[self.id_bytes + 4 * number..][..4]) as u32;
        let word = u64::from(field(0));
        let columns = [field(1), field(if self.is_dual { 2 } else { 1 })];
        let (thread, unwrapper) = &mut self.threads[short_id as usize];
        let action = Action::from_low_bits(word);
        let method = Some(MethodId(word & !3));
        Record { thread: *thread, action, method, at: unwrapper.times(columns, &mut self.wall), offset }
    }
}

pub(super) fn records<E: From<ReadError>>(
    mut cursor: Cursor,
    metadata: &Metadata,
    mut each: impl FnMut(Record) -> Result<(), E>,
) -> Result<(), E> {
    let mut decoder = Decoder::new(metadata);
    let size = metadata.record_bytes;
    loop {
        let offset = cursor.offset();
        let item = if metadata.layout == Layout::Streaming {
            next_item(&mut cursor, size)?
        } else {
            cursor.take(size).map_err(ReadError::from)?.map(Item::Record)
        };
        match item {
            Some(Item::Record(bytes)) => each(decoder.record(bytes, offset))?,
            Some(Item::Method(_) | Item::Thread(..)) => {}
            Some(Item::Summary { .. }) | None => return Ok(()),
        }
    }
}

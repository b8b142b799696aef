//! Reads every layout in two steps: [`metadata`] finds all but the events, and [`records`] then decodes those.

mod entries;
mod error;
mod fixed;
mod identify;
mod input;
mod low_overhead;
mod packets;
mod steps;
mod text;
mod wrap;

use std::collections::HashMap;
use std::{fmt, mem};

use callreel_model::note::{Annotation, Note};
use callreel_model::utf8::decode_modified_utf8;
use callreel_model::{Action, Clocks, Method, MethodId, ThreadId, Times};

pub use error::{Damage, ReadError};
pub use fixed::PlainRecords;
pub use identify::{IDENTIFY_BYTES, Start, identify, is_perfetto};
use input::Cursor;
pub use input::Input;
pub use low_overhead::{Dump, embedded_dump};
pub use steps::StepReader;

/// The most that one packet, summary or line may take. A size field beyond it is damage, not a cut.
pub const MAX_PACKET_BYTES: u64 = 256 << 20;
/// The most memory that the names of methods and threads may take.
pub const MAX_TABLE_BYTES: u64 = 320 << 20;
/// What a table's entry takes besides its text.
const ENTRY_BYTES: u64 = 200;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Layout {
    #[default]
    TextHeader,
    Streaming,
    Packets(Encoding),
    LowOverhead(Dump),
}

/// How a packet stores its events. The version number does not tell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    A,
    B,
    C,
    D,
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::TextHeader => f.write_str("text header"),
            Self::Streaming => f.write_str("streaming"),
            Self::LowOverhead(Dump::AllMethods { .. }) => f.write_str("low-overhead dump of all methods"),
            Self::LowOverhead(Dump::LongRunning) => f.write_str("low-overhead dump of long-running methods"),
            Self::Packets(encoding) => write!(f, "packets, encoding {encoding:?}"),
        }
    }
}

/// All that a file says apart from its events and notes.
#[derive(Clone, Debug, Default)]
pub struct Metadata {
    /// As in the binary header, such as 0xF3.
    pub version: u16,
    pub layout: Layout,
    pub clocks: Clocks,
    /// The summary's `key=value` lines, in order.
    pub keys: Vec<(String, String)>,
    pub threads: HashMap<ThreadId, String>,
    pub methods: HashMap<MethodId, Method>,
    /// The text was read up to its `*end`.
    pub has_summary: bool,
    /// Where the unfinished item starts, if the file ends inside one.
    pub cut_at: Option<u64>,
    /// The file has callreel's notes.
    pub has_notes: bool,
    /// Packets of events came before any note, and were not passed on as [`Found::Events`].
    pub has_unindexed_events: bool,
    /// Where the first record or packet starts. `None` if the file ends with its text part, or before.
    pub events_at: Option<u64>,
    record_bytes: usize,
    start_ticks: u64,
    frequency_hz: u64,
    table_bytes: u64,
}

impl Metadata {
    pub fn key(&self, name: &str) -> Option<&str> {
        self.keys.iter().rev().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    pub fn number(&self, key: &str) -> Option<u64> {
        self.key(key)?.trim().parse().ok()
    }

    pub fn elapsed_ns(&self) -> Option<u64> {
        self.number("elapsed-time-nsec").or_else(|| self.number("elapsed-time-usec")?.checked_mul(1000))
    }

    /// Whether packets hold times as a [`StepReader`] gives them, with nothing to scale.
    pub fn has_plain_nanoseconds(&self) -> bool {
        self.start_ticks == 0 && [crate::layout::FREQUENCY_CPU_ONLY, 1_000_000_000].contains(&self.frequency_hz)
    }

    /// Whether the clock or the unit of time is a guess, because only the missing summary would tell.
    pub fn guesses_clock(&self) -> bool {
        let header_tells = match self.layout {
            Layout::Packets(Encoding::D) | Layout::LowOverhead(_) => true,
            Layout::Packets(Encoding::C) => false,
            _ => self.clocks == Clocks::Dual,
        };
        !header_tells && self.key("clock").is_none() && self.events_at.is_some()
    }

    /// The clock of a file that has one.
    fn single_clock(&self) -> Clocks {
        if self.key("clock") == Some("thread-cpu") { Clocks::Cpu } else { Clocks::Wall }
    }

    /// Moves the methods' names out. Their ids stay in the layouts whose decoding consults them.
    pub fn take_methods(&mut self) -> HashMap<MethodId, Method> {
        if !matches!(self.layout, Layout::Packets(Encoding::C) | Layout::LowOverhead(_)) {
            return mem::take(&mut self.methods);
        }
        self.methods.iter_mut().map(|(id, method)| (*id, mem::take(method))).collect()
    }

    fn charge(&mut self, text: &[u8], offset: u64) -> Result<(), ReadError> {
        self.table_bytes += text.len() as u64 + ENTRY_BYTES;
        if self.table_bytes > MAX_TABLE_BYTES { Err(Damage::Tables.at(offset)) } else { Ok(()) }
    }

    fn add_thread(&mut self, id: ThreadId, name: &[u8], offset: u64) -> Result<(), ReadError> {
        match self.threads.insert(id, decode_modified_utf8(name)) {
            Some(old) => {
                self.table_bytes = self.table_bytes.saturating_sub(old.len() as u64 + ENTRY_BYTES);
                self.charge(name, offset)
            }
            None => self.charge(name, offset),
        }
    }

    fn add_method(&mut self, id: MethodId, fields: &[u8], offset: u64) -> Result<(), ReadError> {
        self.methods.insert(id, text::method(fields));
        self.charge(fields, offset)
    }
}

/// Where a whole packet of events lies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EventsPacket {
    pub thread: ThreadId,
    /// As its header claims.
    pub events: u32,
    pub body_offset: u64,
    pub body_bytes: u32,
}

/// What [`metadata`] meets in a callreel recording, in file order.
#[derive(Clone, Debug)]
pub enum Found {
    Note(Note),
    Events(EventsPacket),
    /// The text of a packet lies here, and [`read_annotations`](crate::note::read_annotations) can read it again.
    Annotations {
        offset: u64,
        bytes: u16,
        annotations: Vec<Annotation>,
    },
}

/// One event as the file has it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Record {
    pub thread: ThreadId,
    pub action: Action,
    /// `None` for an exit in a layout where exits name no method.
    pub method: Option<MethodId>,
    pub at: Times,
    /// Where the record, or its packet, starts.
    pub offset: u64,
}

/// Reads all but the events. `text_half` is the `.key` or `.sec` file that goes with `input`.
pub fn metadata(
    input: &dyn Input,
    text_half: Option<&dyn Input>,
    found: &mut dyn FnMut(Found),
) -> Result<Metadata, ReadError> {
    let mut cursor = Cursor::new(input, 0);
    let mut metadata = Metadata::default();
    if let Some(text) = text_half {
        text::read(&mut Cursor::new(text, 0), text.size(), &mut metadata)?;
    }
    match identify(cursor.peek(IDENTIFY_BYTES)?)? {
        Start::Text => {
            text::read(&mut cursor, input.size(), &mut metadata)?;
            fixed::survey_after_text(&mut cursor, &mut metadata)?;
        }
        Start::Records | Start::Stream => fixed::metadata(&mut cursor, &mut metadata)?,
        Start::Packets => return packets::metadata(input, &metadata, found),
        Start::BarePackets => return low_overhead::metadata(input),
        Start::ThreadDump => {
            return Err(ReadError::Foreign("a thread dump with no LongRunningMethods, not a method trace"));
        }
    }
    Ok(metadata)
}

/// Decodes the events in file order, with times unwrapped and in nanoseconds.
pub fn records<E: From<ReadError>>(
    input: &dyn Input,
    metadata: &Metadata,
    each: impl FnMut(Record) -> Result<(), E>,
) -> Result<(), E> {
    let Some(offset) = metadata.events_at else { return Ok(()) };
    let cursor = Cursor::new(input, offset);
    match metadata.layout {
        Layout::TextHeader | Layout::Streaming => fixed::records(cursor, metadata, each),
        Layout::LowOverhead(dump) => low_overhead::records(cursor, metadata, dump, each),
        Layout::Packets(encoding) => entries::records(cursor, metadata, encoding, each),
    }
}

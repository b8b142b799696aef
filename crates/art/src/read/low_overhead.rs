//! Low-overhead dumps: packets of events and then names, with no header or summary and nothing to tell their type.

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use callreel_model::{Action, MethodId, ThreadId, Times};

use super::input::{Cursor, Input, little_endian};
use super::{Damage, Layout, Metadata, ReadError, Record, StepReader};
use crate::layout::*;

/// What comes before a dump inside a thread dump.
pub(super) const MARKER: &[u8] = b"LongRunningMethods: ";
/// Two numbers of ten bytes.
const MAX_EVENT_BYTES: usize = 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dump {
    /// No times. Android 15 has no size field in a packet's header, and 16 leaves it unset.
    AllMethods {
        has_size_field: bool,
    },
    LongRunning,
}

enum Item<'a> {
    /// Its method is the id that the steps give. The other id is described at [`Running::all_methods`].
    Event(Record, Option<MethodId>),
    Thread(ThreadId, &'a [u8], u64),
    Method(MethodId, &'a [u8], u64),
}

#[derive(Default)]
struct Running {
    word: u64,
    method: u64,
    /// The sum of the steps.
    sum: u64,
}

impl Running {
    /// Time × 2, plus one for an exit; then for an entry the method.
    fn long_running(&mut self, steps: &mut StepReader) -> Option<([Option<MethodId>; 2], u64)> {
        self.word = self.word.wrapping_add(steps.signed()?);
        let is_entry = self.word & 1 == 0;
        if is_entry {
            self.method = self.method.wrapping_add(steps.signed()?);
        }
        Some(([is_entry.then_some(MethodId(self.method)), None], self.word >> 1))
    }

    /// The method's address, or an odd number for an exit. After an exit, ART takes the next step from 1, which is what
    /// its buffer holds, and not from the sum of the steps that it wrote. Both readings are given, ART's first.
    fn all_methods(&mut self, steps: &mut StepReader) -> Option<([Option<MethodId>; 2], u64)> {
        let step = steps.signed()?;
        self.word = self.word.wrapping_add(step);
        self.sum = self.sum.wrapping_add(step);
        if self.word & 1 == 1 {
            self.word = 1;
            return Some(([None; 2], 0));
        }
        Some(([self.word, self.sum].map(|id| Some(MethodId(id))), 0))
    }
}

/// Returns where the unfinished packet starts, if the file ends inside one.
fn items<E: From<ReadError>>(
    mut cursor: Cursor,
    dump: Dump,
    mut each: impl FnMut(Item) -> Result<(), E>,
) -> Result<Option<u64>, E> {
    let io = ReadError::from;
    while !cursor.at_text_end().map_err(io)? {
        let offset = cursor.offset();
        let is_whole = match cursor.take(1).map_err(io)?.map_or(PACKET_SUMMARY, |kind| kind[0]) {
            PACKET_THREAD => cursor
                .take_named(4)
                .map_err(io)?
                .map(|(id, name)| each(Item::Thread(ThreadId(id as u32), name, offset)))
                .transpose()?
                .is_some(),
            PACKET_METHOD => cursor
                .take_named(8)
                .map_err(io)?
                .map(|(id, line)| each(Item::Method(MethodId(id), line, offset)))
                .transpose()?
                .is_some(),
            PACKET_EVENTS => events(&mut cursor, dump, &mut each)?,
            kind => return Err(Damage::PacketKind(kind).at(offset).into()),
        };
        if !is_whole {
            return Ok(Some(offset));
        }
    }
    Ok(None)
}

/// Returns whether the packet is whole.
fn events<E: From<ReadError>>(
    cursor: &mut Cursor,
    dump: Dump,
    each: &mut impl FnMut(Item) -> Result<(), E>,
) -> Result<bool, E> {
    let header_bytes = if dump == (Dump::AllMethods { has_size_field: false }) { 7 } else { 11 };
    let Some(header) = cursor.take(header_bytes).map_err(ReadError::from)? else { return Ok(false) };
    let [thread, count, size] = [&header[..4], &header[4..7], &header[7..]].map(little_endian);
    let thread = ThreadId(thread as u32);
    let offset = cursor.offset();
    let mut running = Running::default();
    for _ in 0..count {
        let bytes = cursor.peek(MAX_EVENT_BYTES).map_err(ReadError::from)?;
        let mut steps = StepReader::new(bytes);
        let available = bytes.len();
        let event =
            if dump == Dump::LongRunning { running.long_running(&mut steps) } else { running.all_methods(&mut steps) };
        let Some(([method, alternative], wall_ns)) = event else {
            return if available < MAX_EVENT_BYTES { Ok(false) } else { Err(Damage::Event.at(cursor.offset()).into()) };
        };
        let length = available - steps.remaining();
        cursor.skip(length);
        let action = if method.is_some() { Action::Enter } else { Action::Return };
        each(Item::Event(Record { thread, action, method, at: Times { wall_ns, cpu_ns: 0 }, offset }, alternative))?;
    }
    if dump == Dump::LongRunning && cursor.offset() - offset != size {
        return Err(Damage::Event.at(offset).into());
    }
    Ok(true)
}

/// Listed less unlisted ids, then whether the file ends with a whole packet.
type Fit = (i64, bool);

/// The type that fits is the one whose packets chain up to the end and whose ids are listed.
pub(super) fn metadata(input: &dyn Input) -> Result<Metadata, ReadError> {
    let mut best: Option<(Fit, Metadata)> = None;
    for dump in
        [Dump::LongRunning, Dump::AllMethods { has_size_field: true }, Dump::AllMethods { has_size_field: false }]
    {
        match metadata_as(input, dump) {
            Ok(Some(rated)) if best.as_ref().is_none_or(|best| rated.0 > best.0) => best = Some(rated),
            Ok(_) | Err(ReadError::Damaged { .. }) => {}
            Err(other) => return Err(other),
        }
    }
    best.map(|(_, metadata)| metadata).ok_or(ReadError::Unrecognised)
}

fn metadata_as(input: &dyn Input, dump: Dump) -> Result<Option<(Fit, Metadata)>, ReadError> {
    let mut metadata = Metadata {
        layout: Layout::LowOverhead(dump),
        events_at: Some(0),
        start_ticks: u64::MAX,
        ..Metadata::default()
    };
    let mut events = 0;
    metadata.cut_at = items(Cursor::new(input, 0), dump, |item| match item {
        Item::Thread(id, name, offset) => metadata.add_thread(id, name, offset),
        Item::Method(id, line, offset) => metadata.add_method(id, line, offset),
        Item::Event(record, _) => {
            events += 1;
            metadata.start_ticks = metadata.start_ticks.min(record.at.wall_ns);
            Ok(())
        }
    })?;
    let mut listed = 0;
    records(Cursor::new(input, 0), &metadata, dump, |record| {
        listed += record.method.map_or(0, |id| if metadata.methods.contains_key(&id) { 1 } else { -1 });
        Ok::<_, ReadError>(())
    })?;
    // With no magic to go by, only names make a dump of it, or a size that agrees with its count.
    let has_names = metadata.methods.values().any(|method| method.signature.starts_with('('));
    let has_checked_size = dump == Dump::LongRunning && events > 0 && metadata.cut_at != Some(0);
    Ok((has_names || has_checked_size).then(|| ((listed, metadata.cut_at.is_none()), metadata)))
}

pub(super) fn records<E: From<ReadError>>(
    cursor: Cursor,
    metadata: &Metadata,
    dump: Dump,
    mut each: impl FnMut(Record) -> Result<(), E>,
) -> Result<(), E> {
    let is_listed = |id: &MethodId| metadata.methods.contains_key(id);
    let ended = items(cursor, dump, |item| {
        let Item::Event(record, alternative) = item else { return Ok(()) };
        let method = record.method.filter(is_listed).or(alternative.filter(is_listed)).or(record.method);
        // Times count from the device's boot, so the earliest one is taken for the start.
        each(Record {
            method,
            at: Times { wall_ns: record.at.wall_ns.saturating_sub(metadata.start_ticks), cpu_ns: 0 },
            ..record
        })
    });
    ended.map(drop)
}

/// The dump inside what ART prints on SIGQUIT, as it is or in base64. It may be followed by the rest of the text.
pub fn embedded_dump(text: &[u8]) -> Option<Vec<u8>> {
    let rest = &text[text.windows(MARKER.len()).position(|window| window == MARKER)? + MARKER.len()..];
    let line = rest.split(|byte| *byte == b'\n').next()?.trim_ascii_end();
    let dump = if rest.first() == Some(&PACKET_EVENTS) { rest.to_vec() } else { BASE64.decode(line).ok()? };
    (dump.first() == Some(&PACKET_EVENTS)).then_some(dump)
}

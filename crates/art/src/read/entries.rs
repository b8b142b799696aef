//! The four encodings of the events in a packet.

use std::collections::HashMap;

use callreel_model::{Action, Clocks, MethodId, ThreadId, Times};

use super::input::{Cursor, little_endian};
use super::packets::{self, Packet};
use super::wrap::{Unwrapper, WallClock};
use super::{Damage, Encoding, Metadata, ReadError, Record, StepReader};
use crate::layout::FREQUENCY_CPU_ONLY;

const NANOSECOND_HZ: u64 = 1_000_000_000;

/// The running values from which events are steps.
#[derive(Clone, Copy, Default)]
struct Running {
    /// The method, with the action in its low bits except in D.
    word: u64,
    /// The wall time, or the only time. In D it has the action in its low bits.
    time: u64,
    cpu: u64,
}

/// Decodes one packet after another. Each step gives `None` if the body ends inside the event.
struct Decoder<'a> {
    metadata: &'a Metadata,
    encoding: Encoding,
    is_dual: bool,
    /// Of a time in encoding C.
    unit_ns: u64,
    wall: WallClock,
    running: Running,
    /// In encoding A, the word of the packet's first event.
    first_word: u64,
    unwrapper: Unwrapper,
}

type Event = (Action, Option<MethodId>, Times);

pub(super) fn records<E: From<ReadError>>(
    mut cursor: Cursor,
    metadata: &Metadata,
    encoding: Encoding,
    mut each: impl FnMut(Record) -> Result<(), E>,
) -> Result<(), E> {
    let mut decoder = Decoder::new(metadata, encoding);
    let mut threads: HashMap<ThreadId, (Running, Unwrapper)> = HashMap::new();
    loop {
        let packet = match packets::next(&mut cursor, encoding, decoder.is_dual)? {
            Some(Packet::Events(packet)) => packet,
            Some(Packet::Thread(..) | Packet::Method(..)) => continue,
            Some(Packet::Summary { .. }) | None => return Ok(()),
        };
        let is_cut = cursor.remaining() < packet.body_bytes.into();
        if is_cut && metadata.has_notes {
            // A recording of ours is read up to its last whole packet, with its index or without.
            return Ok(());
        }
        let length = cursor.remaining().min(packet.body_bytes.into()) as usize;
        let body = cursor.take(length).map_err(ReadError::from)?.unwrap_or_default();
        let mut emit = |(action, method, at): Event| {
            each(Record { thread: packet.thread, action, method, at, offset: packet.body_offset })
        };
        (decoder.running, decoder.unwrapper) = threads.get(&packet.thread).copied().unwrap_or_default();
        let (first, mut steps) = decoder.start(body);
        first.map(&mut emit).transpose()?;
        while let left @ 1.. = steps.remaining() {
            match decoder.step(&mut steps) {
                Some(event) => emit(event)?,
                None if is_cut => return Ok(()),
                None => return Err(Damage::Event.at(packet.body_offset + (length - left) as u64).into()),
            }
        }
        if encoding != Encoding::D && length > 0 {
            threads.insert(packet.thread, (decoder.running, decoder.unwrapper));
        }
    }
}

impl<'a> Decoder<'a> {
    fn new(metadata: &'a Metadata, encoding: Encoding) -> Self {
        Self {
            metadata,
            encoding,
            is_dual: metadata.clocks == Clocks::Dual,
            unit_ns: if metadata.key("elapsed-time-nsec").is_some() { 1 } else { 1000 },
            wall: WallClock::new(metadata.clocks, metadata.elapsed_ns()),
            running: Running::default(),
            first_word: 0,
            unwrapper: Unwrapper::default(),
        }
    }

    /// Gives the event that A and B store in full, and the steps that follow.
    fn start<'b>(&mut self, body: &'b [u8]) -> (Option<Event>, StepReader<'b>) {
        if matches!(self.encoding, Encoding::C | Encoding::D) {
            let steps = StepReader::new(body);
            if self.encoding == Encoding::D || !self.continues(steps) {
                self.running = Running::default();
            }
            return (None, steps);
        }
        let (first, rest) = body.split_at(packets::first_event_bytes(self.encoding, self.is_dual));
        let (word, times) = first.split_at(if self.encoding == Encoding::A { 4 } else { 8 });
        self.first_word = little_endian(word);
        let [cpu, time] = [&times[..4], &times[times.len() - 4..]].map(little_endian);
        self.running = Running { word: self.first_word, time, cpu };
        (Some(self.word_event()), StepReader::new(&rest[4..]))
    }

    /// Android 16 splits a long buffer into packets whose steps go on from the one before. Read from zero, such a
    /// packet would start in the past with a method that is not listed.
    fn continues(&self, mut steps: StepReader) -> bool {
        let (Some(word), Some(time)) = (steps.signed(), steps.unsigned()) else { return false };
        let is_listed = |word: u64| self.metadata.methods.contains_key(&MethodId(word & !3));
        time < self.running.time && !is_listed(word) && is_listed(self.running.word.wrapping_add(word))
    }

    #[inline]
    fn step(&mut self, steps: &mut StepReader) -> Option<Event> {
        let running = &mut self.running;
        let first = steps.signed()?;
        match self.encoding {
            Encoding::A => running.word = self.first_word.wrapping_add(first) & u64::from(u32::MAX),
            Encoding::B | Encoding::C => running.word = running.word.wrapping_add(first),
            Encoding::D => running.time = running.time.wrapping_add(first),
        }
        if self.encoding != Encoding::D {
            running.time = running.time.wrapping_add(steps.unsigned()?);
        }
        if self.is_dual {
            running.cpu = running.cpu.wrapping_add(steps.unsigned()?);
        }
        if self.encoding != Encoding::D {
            return Some(self.word_event());
        }
        let action = Action::from_low_bits(running.time);
        if action == Action::Enter {
            running.word = running.word.wrapping_add(steps.signed()?);
        }
        let Running { word, time, cpu } = self.running;
        Some((
            action,
            (action == Action::Enter).then_some(MethodId(word)),
            self.times(self.ticks_to_ns(time >> 2), cpu),
        ))
    }

    #[inline]
    fn word_event(&mut self) -> Event {
        let Running { word, time, cpu } = self.running;
        let at = if self.encoding == Encoding::C {
            self.times(time.saturating_mul(self.unit_ns), cpu.saturating_mul(self.unit_ns))
        } else {
            self.unwrapper.times([if self.is_dual { cpu } else { time } as u32, time as u32], &mut self.wall)
        };
        (Action::from_low_bits(word), Some(MethodId(word & !3)), at)
    }

    #[inline]
    fn times(&self, time_ns: u64, cpu_ns: u64) -> Times {
        match self.metadata.clocks {
            Clocks::Cpu => Times { wall_ns: 0, cpu_ns: time_ns },
            _ => Times { wall_ns: time_ns, cpu_ns },
        }
    }

    #[inline]
    fn ticks_to_ns(&self, ticks: u64) -> u64 {
        let since_start = ticks.saturating_sub(self.metadata.start_ticks);
        match self.metadata.frequency_hz {
            FREQUENCY_CPU_ONLY => ticks,
            NANOSECOND_HZ => since_start,
            hz => (u128::from(since_start) * u128::from(NANOSECOND_HZ) / u128::from(hz)).try_into().unwrap_or(u64::MAX),
        }
    }
}

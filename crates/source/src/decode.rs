//! Decodes a block into batches of events in one form, and checks its count and times against the index.

use callreel_art::read::{PlainRecords, StepReader};
use callreel_art::write::packets::Steps;
use callreel_model::{Call, CallId, Clocks, Times};

use crate::index::{Block, Form};
use crate::{Problem, SourceError, Trace};

/// Few enough that a batch and what is made of it stay in the first-level cache.
pub(crate) const BATCH_EVENTS: usize = 256;

pub(crate) type Fault = &'static str;
pub(crate) const UNLISTED: Fault = "an event names no method that is listed";
pub(crate) const BELOW_FLOOR: Fault = "these events close more calls than the index says";
pub(crate) const TOO_DEEP: Fault = "the stack is too deep";

pub(crate) struct Batch<'a> {
    /// Their methods are indices, and beyond the table if the id is not listed.
    pub events: &'a [Steps],
    /// The recorder or repair supplied these events.
    pub supplied: bool,
}

#[derive(Default)]
pub(crate) struct Decoder {
    bytes: Vec<u8>,
    /// With one clock, nothing writes their CPU times, so those stay zero.
    events: Vec<Steps>,
}

#[inline(always)]
pub(crate) fn times(event: &Steps, clocks: Clocks) -> Times {
    match clocks {
        Clocks::Cpu => Times { wall_ns: 0, cpu_ns: event.stamp >> 2 },
        _ => Times { wall_ns: event.stamp >> 2, cpu_ns: event.cpu_ns },
    }
}

impl Decoder {
    pub fn decode(
        &mut self,
        trace: &Trace,
        block: &Block,
        mut each: impl FnMut(Batch) -> Result<(), Fault>,
    ) -> Result<(), SourceError> {
        let place = block.place;
        let clocks = trace.facts().clocks;
        let fail = |fault| damage(trace, block, fault);
        let is_spooled = matches!(place.form, Form::Spooled);
        let store = if is_spooled { &trace.spool } else { &trace.input };
        let body = store.bytes(place.offset, place.bytes as usize, &mut self.bytes);
        let mut rest = body.map_err(|error| Problem::Io(error).of(trace.name()))?;
        let read = if clocks == Clocks::Dual { read::<true> } else { read::<false> };
        let record_bytes = matches!(place.form, Form::Records).then(|| rest.len() / block.events as usize);
        self.events.clear();
        self.events.resize(BATCH_EVENTS.min(block.events as usize), Steps::default());

        let mut latest = None;
        let recorded = block.events - block.supplied_entries - block.supplied_exits;
        for (count, supplied) in [(block.supplied_entries, true), (recorded, false), (block.supplied_exits, true)] {
            for done in (0..count as usize).step_by(BATCH_EVENTS) {
                let events = &mut self.events[..BATCH_EVENTS.min(count as usize - done)];
                let previous = latest.unwrap_or_default();
                rest = read(rest, record_bytes, previous, events).ok_or_else(|| {
                    fail("an event is malformed, goes back in time or runs past the end of its packet")
                })?;
                if latest.replace(events[events.len() - 1]).is_none() && times(&events[0], clocks) != block.first {
                    return Err(fail("the first time of these events differs from the index"));
                }
                if !is_spooled {
                    trace.names.translate(events);
                }
                each(Batch { events, supplied }).map_err(fail)?;
            }
        }
        if !rest.is_empty() || latest.map(|event| times(&event, clocks)) != Some(block.last) {
            return Err(fail("the count or last time of these events differs from the index"));
        }
        Ok(())
    }
}

/// Fills `events`, and returns the bytes that are left. `record_bytes` is `None` for a packet.
#[inline(never)]
fn read<'a, const TWO_CLOCKS: bool>(
    bytes: &'a [u8],
    record_bytes: Option<usize>,
    previous: Steps,
    events: &mut [Steps],
) -> Option<&'a [u8]> {
    let Some(size) = record_bytes else {
        let mut reader = StepReader::new(bytes);
        reader.events::<TWO_CLOCKS>(previous, events)?;
        return Some(&bytes[bytes.len() - reader.remaining()..]);
    };
    let (records, rest) = bytes.split_at_checked(size * events.len())?;
    for (event, record) in events.iter_mut().zip(records.chunks_exact(size)) {
        *event = PlainRecords::event::<TWO_CLOCKS>(record);
    }
    Some(rest)
}

/// Checks the stack after a block, outermost call first. Later blocks start from the index's, so the two must agree.
pub(crate) fn check_stack(
    trace: &Trace,
    block: &Block,
    stack: impl ExactSizeIterator<Item = Call> + DoubleEndedIterator,
) -> Result<(), SourceError> {
    let opened = block.depth_after() - block.floor as usize;
    let without_id = |call| Call { id: CallId::default(), ..call };
    let agrees = stack.len() == block.depth_after()
        && stack.rev().take(opened).map(without_id).eq(trace.index.calls(block.after).take(opened));
    if agrees {
        Ok(())
    } else {
        Err(damage(trace, block, "the calls that these events leave open differ from the index"))
    }
}

fn damage(trace: &Trace, block: &Block, what: Fault) -> SourceError {
    Problem::Block { offset: block.place.offset, what }.of(trace.name())
}

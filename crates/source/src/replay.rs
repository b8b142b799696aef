//! The second pass: decodes blocks into calls, and checks each block against what the index says of it.

use callreel_art::read::StepReader;
use callreel_art::write::packets::Steps;
use callreel_model::{Action, Call, CallSink, Clocks, Exit, MethodIndex, Times};

use crate::index::{Block, MAX_DEPTH};
use crate::names::Names;
use crate::{Problem, SourceError, Trace};

const MALFORMED: &str = "an event is malformed, or runs past the end of its packet";

/// A position in one thread, and the stack there. It can be reused for any thread of any trace.
#[derive(Default)]
pub struct Replay {
    stack: Vec<Call>,
    buffer: Vec<u8>,
}

impl Replay {
    /// Moves to the start of a block, and returns the calls that are open there, outermost first.
    pub fn seek(&mut self, trace: &Trace, block: &Block) -> &[Call] {
        self.stack.clear();
        self.stack.extend(trace.index.calls(block.before));
        self.stack.reverse();
        &self.stack
    }

    /// The open calls, outermost first.
    pub fn stack(&self) -> &[Call] {
        &self.stack
    }

    /// Plays the block that was sought, or the one after the last that was played.
    /// After an error, what `sink` has taken from this block is not to be trusted.
    pub fn play(&mut self, trace: &Trace, block: &Block, sink: &mut impl CallSink) -> Result<(), SourceError> {
        debug_assert_eq!(self.stack.len(), block.depth_before());
        let place = block.place;
        let store = if place.in_spool { &trace.spool } else { &trace.input };
        let body = store.bytes(place.offset, place.bytes as usize, &mut self.buffer);
        let body = body.map_err(|error| Problem::Io(error).of(trace.name()))?;
        let names = (!place.in_spool).then_some(&trace.names);
        let outcome = match trace.facts().clocks {
            Clocks::Wall => decode::<true, false>(body, block, names, &mut self.stack, sink),
            Clocks::Cpu => decode::<false, true>(body, block, names, &mut self.stack, sink),
            Clocks::Dual => decode::<true, true>(body, block, names, &mut self.stack, sink),
        };
        let opened = self.stack[block.floor as usize..].iter().rev();
        let ends_as_indexed = self.stack.len() == block.depth_after()
            && opened.zip(trace.index.calls(block.after)).all(|(decoded, indexed)| *decoded == indexed);
        outcome
            .and(ends_as_indexed.then_some(()).ok_or("the calls that a packet leaves open differ from its index"))
            .map_err(|what| Problem::Block { offset: place.offset, what }.of(trace.name()))
    }
}

/// `names` is `None` if the block names methods by index.
fn decode<const WALL: bool, const CPU: bool>(
    body: &[u8],
    block: &Block,
    names: Option<&Names>,
    stack: &mut Vec<Call>,
    sink: &mut impl CallSink,
) -> Result<(), &'static str> {
    let (mut reader, mut steps, floor) = (StepReader::new(body), Steps::default(), block.floor as usize);
    if next_time::<WALL, CPU>(&mut { reader }, &mut { steps }) != Some(block.first) {
        return Err("a packet's first time differs from its index");
    }
    let mut latest = block.first;
    let recorded = block.events - block.supplied_entries - block.supplied_exits;
    for (events, supplied) in [(block.supplied_entries, true), (recorded, false), (block.supplied_exits, true)] {
        for _ in 0..events {
            let at = next_time::<WALL, CPU>(&mut reader, &mut steps).ok_or(MALFORMED)?;
            if (WALL && at.wall_ns < latest.wall_ns) || (CPU && at.cpu_ns < latest.cpu_ns) {
                return Err("a packet's times go backwards");
            }
            latest = at;
            let action = Action::from_low_bits(steps.stamp);
            if action == Action::Enter {
                steps.method = steps.method.wrapping_add(reader.signed().ok_or(MALFORMED)?);
                let method = match names {
                    Some(names) => names.get(steps.method).ok_or("a packet names a method that is not listed")?,
                    None => MethodIndex(steps.method as u32),
                };
                if stack.len() >= 2 * MAX_DEPTH {
                    return Err("a packet's stack is too deep");
                }
                let call = Call { method, entered: at, partial: supplied };
                stack.push(call);
                sink.enter(&call);
            } else {
                let may_close = stack.len() > floor;
                let call = stack.pop_if(|_| may_close).ok_or("a packet closes more calls than its index says")?;
                let partial = call.partial | supplied | (action == Action::Unknown);
                let exit = Exit { at, unwind: action == Action::Unwind, partial };
                sink.exit(&call, stack.last().map(|caller| caller.method), exit);
            }
        }
    }
    if reader.remaining() > 0 || latest != block.last {
        return Err("a packet's count or last time differs from its index");
    }
    Ok(())
}

#[inline(always)]
fn next_time<const WALL: bool, const CPU: bool>(reader: &mut StepReader, steps: &mut Steps) -> Option<Times> {
    steps.stamp = steps.stamp.wrapping_add(reader.signed()?);
    if WALL && CPU {
        steps.cpu_ns = steps.cpu_ns.wrapping_add(reader.unsigned()?);
    }
    let time_ns = steps.stamp >> 2;
    Some(if WALL { Times { wall_ns: time_ns, cpu_ns: steps.cpu_ns } } else { Times { wall_ns: 0, cpu_ns: time_ns } })
}

//! The second pass for sums: the calls that end in a block, in batches.
//!
//! Entries and exits follow no pattern, and a mispredicted branch costs more than a whole event. So every event does the
//! work of both, writing a frame above the stack and a call past the batch's end, and only the two lengths differ.

use std::hint::select_unpredictable;

use callreel_art::write::packets::Steps;
use callreel_model::{Action, Call, Clocks, Exit, MethodIndex, Times};

use crate::decode::{BATCH_EVENTS, BELOW_FLOOR, Batch, Decoder, Fault, TOO_DEEP, UNLISTED, check_stack, times};
use crate::index::{Block, MAX_DEPTH};
use crate::lane::SUPPLIED_EXIT;
use crate::{SourceError, Trace};

/// In a `how`, above the two bits of the exit's action: an end of the call was supplied.
const SUPPLIED: u32 = 4;

#[derive(Clone, Copy, Debug, Default)]
pub struct EndedCall {
    pub took: Times,
    pub method: MethodIndex,
    /// For a call without one, the index just past the table of methods, so that sums need no branch for it.
    pub caller: MethodIndex,
    /// Calls of the same method that are still open around this one.
    pub open_around: u32,
    how: u32,
}

impl EndedCall {
    pub fn new(call: &Call, caller: MethodIndex, exit: Exit, open_around: u32) -> Self {
        let how =
            if exit.unwind { Action::Unwind } else { Action::Return } as u32 | (SUPPLIED * u32::from(exit.partial));
        Self { took: exit.at.since(call.entered), method: call.method, caller, open_around, how }
    }

    /// Neither partial nor ended by an exception.
    #[inline]
    pub fn is_ordinary(&self) -> bool {
        self.how == Action::Return as u32
    }

    #[inline]
    pub fn is_unwind(&self) -> bool {
        self.how & 3 == Action::Unwind as u32
    }

    #[inline]
    pub fn is_partial(&self) -> bool {
        self.how >= SUPPLIED_EXIT as u32
    }
}

/// A [`Call`] in the form that takes the fewest instructions.
#[derive(Clone, Copy, Default)]
#[repr(align(32))]
struct Frame {
    entered: Times,
    method: MethodIndex,
    how: u32,
}

/// A position in one of a trace's threads.
pub struct CallEnds<'a> {
    trace: &'a Trace,
    decoder: Decoder,
    stack: Stack,
}

struct Stack {
    /// The open calls are `frames[1..=depth]`. The first frame stands for no caller, and those above are scratch.
    frames: Vec<Frame>,
    depth: usize,
    /// By method.
    open_calls: Vec<u32>,
    ended: Box<[EndedCall; BATCH_EVENTS]>,
}

impl<'a> CallEnds<'a> {
    pub fn new(trace: &'a Trace) -> Self {
        let methods = trace.methods().len();
        let frames = vec![Frame { method: MethodIndex(methods as u32), ..Frame::default() }];
        let stack =
            Stack { frames, depth: 0, open_calls: vec![0; methods], ended: Box::new([EndedCall::default(); _]) };
        Self { trace, decoder: Decoder::default(), stack }
    }

    /// Moves to the start of a block.
    pub fn seek(&mut self, block: &Block) {
        let Stack { frames, depth, open_calls, .. } = &mut self.stack;
        frames[1..=*depth].iter().for_each(|call| open_calls[call.method.get()] = 0);
        frames.truncate(1);
        let frame = |Call { method, entered, partial }| Frame { entered, method, how: SUPPLIED * u32::from(partial) };
        frames.extend(self.trace.index.calls(block.before).map(frame));
        frames[1..].reverse();
        frames[1..].iter().for_each(|call| open_calls[call.method.get()] += 1);
        *depth = block.depth_before();
    }

    /// Plays the block that was sought, or the one after the last that was played. It is of no use after an error.
    pub fn play(&mut self, block: &Block, each: &mut dyn FnMut(&[EndedCall])) -> Result<(), SourceError> {
        let (stack, clocks) = (&mut self.stack, self.trace.facts().clocks);
        self.decoder
            .decode(self.trace, block, |batch| stack.follow(batch, clocks, block.floor as usize).map(&mut *each))?;
        let call = |&Frame { entered, method, how }| Call { method, entered, partial: how == SUPPLIED };
        check_stack(self.trace, block, stack.frames[1..=stack.depth].iter().map(call))
    }
}

impl Stack {
    fn follow(
        &mut self,
        Batch { events, supplied }: Batch,
        clocks: Clocks,
        floor: usize,
    ) -> Result<&[EndedCall], Fault> {
        if self.depth > 2 * MAX_DEPTH {
            return Err(TOO_DEEP);
        }
        self.frames.resize(self.frames.len().max(self.depth + BATCH_EVENTS + 2), Frame::default());
        let pair = match (clocks, supplied) {
            (Clocks::Wall, false) => pair::<true, false, 0>,
            (Clocks::Cpu, false) => pair::<false, true, 0>,
            (Clocks::Dual, false) => pair::<true, true, 0>,
            (Clocks::Cpu, true) => pair::<false, true, SUPPLIED>,
            (_, true) => pair::<true, true, SUPPLIED>,
        };
        // Counted from the floor, a stack that sinks below it fails a bounds check.
        let height =
            pair(events, &mut self.frames[floor..], self.depth - floor, &mut self.open_calls, &mut self.ended)?;
        let exits = (events.len() + self.depth - floor - height) / 2;
        self.depth = floor + height;
        Ok(&self.ended[..exits])
    }
}

/// Returns the new height. `WALL` and `CPU` say which clocks to write; the other stays zero.
#[inline(never)]
fn pair<const WALL: bool, const CPU: bool, const HOW: u32>(
    events: &[Steps],
    frames: &mut [Frame],
    mut height: usize,
    open_calls: &mut [u32],
    ended: &mut [EndedCall; BATCH_EVENTS],
) -> Result<usize, Fault> {
    let (mut exits, mut innermost, highest) = (0, frames[height].method, frames.len().checked_sub(2).ok_or(TOO_DEEP)?);
    if height > highest {
        return Err(TOO_DEEP);
    }
    for event in events {
        let (action, at) = (event.stamp as u32 & 3, times(event, if WALL { Clocks::Dual } else { Clocks::Cpu }));
        let is_entry = action == Action::Enter as u32;
        let method = select_unpredictable(is_entry, MethodIndex(event.method as u32), innermost);
        let step = select_unpredictable(is_entry, 1, usize::MAX);
        let open = open_calls.get_mut(method.get()).ok_or(UNLISTED)?;
        *open = open.wrapping_add(step as u32);
        let (top, call) = (frames[height], &mut ended[exits % BATCH_EVENTS]);
        let above = &mut frames[height + 1];
        (call.method, call.open_around, call.how) = (method, *open, action | top.how | HOW);
        (above.method, above.how) = (method, HOW);
        if WALL {
            (call.took.wall_ns, above.entered.wall_ns) = (at.since(top.entered).wall_ns, at.wall_ns);
        }
        if CPU {
            (call.took.cpu_ns, above.entered.cpu_ns) = (at.since(top.entered).cpu_ns, at.cpu_ns);
        }
        height = height.wrapping_add(step);
        if height > highest {
            return Err(BELOW_FLOOR);
        }
        innermost = frames[height].method;
        call.caller = innermost;
        exits += usize::from(!is_entry);
    }
    Ok(height)
}

//! The second pass in order: each entry and exit of a block, as a call to a sink.

use callreel_model::{Action, Call, CallId, CallSink, Exit, MethodIndex, ThreadIndex};

use crate::decode::{BELOW_FLOOR, Batch, Decoder, TOO_DEEP, UNLISTED, check_stack, times};
use crate::index::Block;
use crate::limits::MAX_DEPTH;
use crate::repair::SUPPLIED_EXIT;
use crate::{SourceError, Trace};

/// A position in one thread, and the stack there. It can be reused for any thread of any trace.
#[derive(Default)]
pub struct Replay {
    stack: Vec<Call>,
    decoder: Decoder,
}

impl Replay {
    /// Moves to the start of a block, and returns the calls that are open there, outermost first.
    pub fn seek(&mut self, trace: &Trace, block: &Block) -> &[Call] {
        self.stack.clear();
        self.stack.extend(trace.index.calls(block.before));
        self.stack.reverse();
        &self.stack
    }

    /// The same with the ids of those calls, which takes decoding the blocks in which they began.
    pub fn seek_with_ids(&mut self, trace: &Trace, thread: ThreadIndex, block: usize) -> Result<&[Call], SourceError> {
        let blocks = trace.blocks(thread);
        let mut ids = vec![CallId::default(); blocks[block].depth_before()];
        let mut unknown = ids.len();
        for earlier in blocks[..block].iter().rev() {
            let floor = earlier.floor as usize;
            if unknown == 0 {
                break;
            } else if floor < unknown {
                self.seek(trace, earlier);
                self.play(trace, earlier, &mut ())?;
                ids[floor..unknown].iter_mut().zip(&self.stack[floor..]).for_each(|(id, call)| *id = call.id);
                unknown = floor;
            }
        }
        self.seek(trace, &blocks[block]);
        self.stack.iter_mut().zip(ids).for_each(|(call, id)| call.id = id);
        Ok(&self.stack)
    }

    /// The open calls, outermost first.
    pub fn stack(&self) -> &[Call] {
        &self.stack
    }

    /// Plays the block that was sought, or the one after the last that was played.
    /// After an error, what `sink` has taken from this block is not to be trusted.
    pub fn play(&mut self, trace: &Trace, block: &Block, sink: &mut impl CallSink) -> Result<(), SourceError> {
        debug_assert_eq!(self.stack.len(), block.depth_before());
        let stack = &mut self.stack;
        let clocks = trace.facts().clocks;
        let floor = block.floor as usize;
        let methods = trace.methods().len() as u64;
        let mut calls = block.calls_before();
        self.decoder.decode(trace, block, |Batch { events, supplied }| {
            for event in events {
                let action = event.stamp & 3;
                let at = times(event, clocks);
                if action == Action::Enter as u64 {
                    let method =
                        (event.method < methods).then_some(MethodIndex(event.method as u32)).ok_or(UNLISTED)?;
                    calls += 1;
                    let call = Call { id: CallId(calls), method, entered: at, partial: supplied };
                    stack.push(call);
                    sink.enter(&call);
                } else {
                    let may_close = stack.len() > floor;
                    let call = stack.pop_if(|_| may_close).ok_or(BELOW_FLOOR)?;
                    let partial = call.partial | supplied | (action == SUPPLIED_EXIT as u64);
                    let exit = Exit { at, unwind: action == Action::Unwind as u64, partial };
                    sink.exit(&call, stack.last().map(|caller| caller.method), exit);
                }
            }
            if stack.len() > 2 * MAX_DEPTH { Err(TOO_DEEP) } else { Ok(()) }
        })?;
        check_stack(trace, block, self.stack.iter().copied())
    }
}

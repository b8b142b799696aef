//! Encodes one packet of a thread's events, keeping the thread's stack so that the file is well nested.

mod feed;
mod open_calls;

use callreel_art::layout::EVENTS_HEADER_BYTES;
use callreel_art::write::packets::{self, Steps};
use callreel_model::note::{BlockIndex, Note, OpenCall};
use callreel_model::{Action, Clocks, MethodId, ThreadId, Times};

use super::output::Batch;
use crate::buffer::{ACTION_BITS, CAUGHT};
pub use feed::{FURTHEST_NS, Feed, Scratch};

/// The most that an open call adds to the block's note and to the exits at the end.
const OPEN_CALL_BYTES: u64 = 48;

/// The key of a call whose entry was supplied. No exit matches it, as real keys are multiples of four.
pub const SUPPLIED_KEY: u32 = 3;

#[derive(Clone, Copy)]
pub struct Frame {
    key: u32,
    pub method: u32,
    pub entered: Times,
}

impl Frame {
    pub fn is_supplied(&self) -> bool {
        self.key == SUPPLIED_KEY
    }
}

pub struct Block<'a> {
    pub index: BlockIndex,
    pub batch: &'a mut Batch,
    pub stack: &'a mut Vec<Frame>,
    clocks: Clocks,
    steps: Steps,
    header_at: usize,
    starting_depth: usize,
    lowest_depth: usize,
}

impl<'a> Block<'a> {
    pub fn begin(batch: &'a mut Batch, stack: &'a mut Vec<Frame>, thread: ThreadId, clocks: Clocks) -> Self {
        let header_at = batch.events.len();
        batch.events.extend([0; EVENTS_HEADER_BYTES]);
        let index = BlockIndex { thread, ..BlockIndex::default() };
        let depth = stack.len();
        let steps = Steps::default();
        Self { index, batch, stack, clocks, steps, header_at, starting_depth: depth, lowest_depth: depth }
    }

    /// The size of the batch if the block ended now.
    pub fn size_bound(&self) -> u64 {
        self.size_bound_at(self.stack.len())
    }

    #[inline]
    fn size_bound_at(&self, depth: usize) -> u64 {
        self.batch.events.len() as u64 + depth as u64 * OPEN_CALL_BYTES
    }

    /// An exit first closes the calls above its own, whose exits went unseen. One that matches no call is dropped.
    fn append_irregular(&mut self, word: u32, at: Times) {
        let at = self.recorded(at);
        let action = word & ACTION_BITS;
        let Some(depth) = self.stack.iter().rposition(|frame| frame.key == word - action) else { return };
        while self.stack.len() > depth + 1 {
            self.pop(Action::Unwind, at);
        }
        if action != CAUGHT {
            self.pop(Action::from_low_bits(action.into()), at);
        }
    }

    /// Begins partial calls, outermost first. No other event may come before them in the block.
    pub fn supply_entries(&mut self, methods: &[u32], at: Times) {
        self.index.supplied_entries += methods.len() as u32;
        methods.iter().for_each(|method| self.push(SUPPLIED_KEY, *method, self.recorded(at)));
    }

    /// Ends the innermost call as partial. No other kind of event may follow in the block.
    pub fn supply_exit(&mut self, at: Times) {
        self.index.supplied_exits += 1;
        self.pop(Action::Return, self.recorded(at));
    }

    /// Writes the exits and entries that turn the stack into `methods`, outermost first.
    pub fn change_stack_to(&mut self, methods: &[u32], at: Times) {
        let at = self.recorded(at);
        let depth = self.stack.iter().zip(methods).take_while(|(frame, method)| frame.method == **method).count();
        while self.stack.len() > depth {
            self.pop(Action::Return, at);
        }
        methods[depth..].iter().for_each(|method| self.push(0, *method, at));
    }

    fn push(&mut self, key: u32, method: u32, at: Times) {
        self.stack.push(Frame { key, method, entered: at });
        self.write(Action::Enter, method, at);
    }

    fn pop(&mut self, action: Action, at: Times) {
        self.stack.pop();
        self.lowest_depth = self.lowest_depth.min(self.stack.len());
        self.write(action, 0, at);
    }

    fn write(&mut self, action: Action, method: u32, at: Times) {
        if self.index.events == 0 {
            self.index.first = at;
        }
        self.index.events += 1;
        self.steps.event(&mut self.batch.events, self.clocks, action, MethodId(method.into()), at);
    }

    fn recorded(&self, at: Times) -> Times {
        recorded(at, self.clocks.has_wall(), self.clocks.has_cpu())
    }

    fn last_time(&self) -> Times {
        let Steps { stamp, cpu_ns, .. } = self.steps;
        match self.clocks {
            Clocks::Cpu => Times { wall_ns: 0, cpu_ns: stamp >> 2 },
            Clocks::Wall | Clocks::Dual => Times { wall_ns: stamp >> 2, cpu_ns },
        }
    }

    pub fn end(self) {
        let last = self.last_time();
        let Self { mut index, batch, stack, header_at, starting_depth, lowest_depth, .. } = self;
        let events = index.events;
        if events == 0 {
            return batch.events.truncate(header_at);
        }
        let (header, body) = batch.events[header_at..].split_at_mut(EVENTS_HEADER_BYTES);
        header.copy_from_slice(&packets::events_header(index.thread, events, body.len() as u32));
        index.last = last;
        index.closed = (starting_depth - lowest_depth) as u32;
        let open_call = |frame: &Frame| OpenCall {
            method: MethodId(frame.method.into()),
            entered: frame.entered,
            partial: frame.is_supplied(),
        };
        index.opened = stack[lowest_depth..].iter().map(open_call).collect();
        batch.event_count += u64::from(events);
        batch.call_count += (events as usize + stack.len() - starting_depth) as u64 / 2;
        if let Some(blocks) = &mut batch.blocks {
            blocks.push(index.clone());
        }
        batch.notes.push(&Note::Block(index));
        // Most threads are idle most of the time, and there may be a million of them.
        stack.shrink_to_fit();
    }
}

#[inline(always)]
fn recorded(at: Times, wall: bool, cpu: bool) -> Times {
    Times { wall_ns: if wall { at.wall_ns } else { 0 }, cpu_ns: if cpu { at.cpu_ns } else { 0 } }
}

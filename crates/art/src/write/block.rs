//! Encodes a thread's events as a block, and keeps the note that describes it.

use std::mem;

use callreel_model::note::{BlockIndex, OpenCall};
use callreel_model::{Action, Clocks, MethodId, ThreadId, Times};

use super::packets::Steps;

pub struct BlockWriter {
    clocks: Clocks,
    index: BlockIndex,
    steps: Steps,
    body: Vec<u8>,
}

impl BlockWriter {
    pub fn new(thread: ThreadId, clocks: Clocks) -> Self {
        let index = BlockIndex { thread, ..BlockIndex::default() };
        Self { clocks, index, steps: Steps::default(), body: Vec::new() }
    }

    pub fn thread(&self) -> ThreadId {
        self.index.thread
    }

    pub fn events(&self) -> u32 {
        self.index.events
    }

    /// The note can mark as supplied only entries that begin a block, and exits that end one.
    pub fn can_take(&self, action: Action, is_supplied: bool) -> bool {
        match (action, is_supplied) {
            (Action::Enter, true) => self.index.events == self.index.supplied_entries,
            (_, true) => true,
            (_, false) => self.index.supplied_exits == 0,
        }
    }

    /// Only an entry uses `method`. A clock that is not recorded must read zero.
    #[inline]
    pub fn event(&mut self, action: Action, method: MethodId, at: Times, is_supplied: bool) {
        let index = &mut self.index;
        self.steps.event(&mut self.body, self.clocks, action, method, at);
        if index.events == 0 {
            index.first = at;
        }
        index.last = at;
        index.events += 1;
        if action == Action::Enter {
            index.supplied_entries += u32::from(is_supplied);
            index.opened.push(OpenCall { method, entered: at, partial: is_supplied });
        } else {
            index.supplied_exits += u32::from(is_supplied);
            index.closed += u32::from(index.opened.pop().is_none());
        }
    }

    /// Returns the note, in which every event has read the clock, and the packet's body. The next block begins.
    pub fn finish(&mut self) -> (BlockIndex, Vec<u8>) {
        let Self { mut index, body, .. } = mem::replace(self, Self::new(self.thread(), self.clocks));
        index.stamps = index.events;
        index.opened.shrink_to_fit();
        (index, body)
    }
}

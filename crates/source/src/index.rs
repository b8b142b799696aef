//! The index of blocks. Stacks share their frames, as a tree of parent pointers, so a block costs only what it opens.

use callreel_model::note::BlockIndex;
use callreel_model::{Call, CallId, MethodIndex, ThreadId, Times};
use foldhash::HashMap;

use crate::limits::MAX_DEPTH;

/// A run of one thread's events, which can be decoded without the others.
#[derive(Clone, Debug)]
pub struct Block {
    /// Those that repair supplied included.
    pub events: u32,
    /// How many events read the clock.
    pub stamps: u32,
    pub first: Times,
    pub last: Times,
    /// This many of the outermost calls stay open throughout.
    pub floor: u32,
    /// Of its thread.
    pub(crate) events_before: u64,
    pub(crate) thread: ThreadId,
    pub(crate) place: Place,
    pub(crate) before: Stack,
    pub(crate) after: Stack,
    pub(crate) supplied_entries: u32,
    pub(crate) supplied_exits: u32,
}

impl Block {
    /// How many calls are open at the block's start.
    pub fn depth_before(&self) -> usize {
        self.before.depth as usize
    }

    pub fn depth_after(&self) -> usize {
        self.after.depth as usize
    }

    /// How many of its thread's calls began before it.
    pub(crate) fn calls_before(&self) -> u64 {
        (self.events_before + u64::from(self.before.depth)) / 2
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Place {
    pub offset: u64,
    pub bytes: u32,
    pub form: Form,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Form {
    /// The body of a packet in the user's file.
    Packet,
    /// The same encoding in the spool, with methods named by index.
    Spooled,
    /// A batch of fixed records in the user's file.
    Records,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Stack {
    /// The innermost frame. It means nothing at depth zero.
    top: u32,
    pub depth: u32,
}

/// A [`Call`] and its parent, packed because there can be millions.
#[derive(Clone, Copy)]
struct Frame {
    entered: Times,
    method_and_partial: u32,
    parent: u32,
}

#[derive(Default)]
pub(crate) struct Index {
    /// In file order while they are added, then by thread.
    pub blocks: Vec<Block>,
    frames: Vec<Frame>,
    /// Each thread's stack, time and number of events after its latest block.
    ends: HashMap<ThreadId, (Stack, Times, u64)>,
}

fn in_order(earlier: Times, later: Times) -> bool {
    earlier.wall_ns <= later.wall_ns && earlier.cpu_ns <= later.cpu_ns
}

impl Index {
    /// Adds a thread's next block, unless its note contradicts itself or the blocks before it.
    pub fn push(&mut self, place: Place, note: &BlockIndex) -> Result<(), &'static str> {
        let (before, latest, events_before) = self.ends.get(&note.thread).copied().unwrap_or_default();
        let floor = before.depth.checked_sub(note.closed).ok_or("it closes calls that are not open")?;
        let paired = u64::from(note.events).checked_sub(u64::from(note.closed) + note.opened.len() as u64);
        let supplied = u64::from(note.supplied_entries) + u64::from(note.supplied_exits);
        let times = [latest, note.first].into_iter().chain(note.opened.iter().map(|call| call.entered));
        if paired.is_none_or(|paired| paired % 2 == 1) || supplied > note.events.into() || note.events > place.bytes {
            return Err("its counts do not add up");
        } else if !times.chain([note.last]).is_sorted_by(|earlier, later| in_order(*earlier, *later)) {
            return Err("its times go backwards");
        } else if floor as usize + note.opened.len() > MAX_DEPTH || self.frames.len() > i32::MAX as usize {
            return Err("its stack is too deep");
        }
        let top = (0..note.closed).fold(before.top, |frame, _| self.frames[frame as usize].parent);
        let mut after = Stack { top, depth: floor };
        for call in &note.opened {
            let method = i32::try_from(call.method.0).map_err(|_| "it names a method that is not listed")? as u32;
            let method_and_partial = method << 1 | u32::from(call.partial);
            self.frames.push(Frame { entered: call.entered, method_and_partial, parent: after.top });
            after = Stack { top: self.frames.len() as u32 - 1, depth: after.depth + 1 };
        }
        let &BlockIndex { thread, events, stamps, first, last, supplied_entries, supplied_exits, .. } = note;
        self.ends.insert(thread, (after, last, events_before + u64::from(events)));
        let stamps = stamps.min(events);
        self.blocks.push(Block {
            events,
            stamps,
            first,
            last,
            floor,
            events_before,
            thread,
            place,
            before,
            after,
            supplied_entries,
            supplied_exits,
        });
        Ok(())
    }

    /// Replaces the file's method ids in the frames by indices. Returns false if one is unknown.
    pub fn translate(&mut self, index_of: impl Fn(u64) -> Option<MethodIndex>) -> bool {
        self.frames.iter_mut().all(|Frame { method_and_partial: word, .. }| {
            index_of((*word >> 1).into()).map(|method| *word = method.0 << 1 | *word & 1).is_some()
        })
    }

    /// Each thread that has calls open after its last block, with their number and the block's end.
    pub fn unfinished(&self) -> Vec<(ThreadId, u32, Times)> {
        let open = self.ends.iter().filter(|(_, (stack, ..))| stack.depth > 0);
        open.map(|(thread, (stack, last, _))| (*thread, stack.depth, *last)).collect()
    }

    pub fn finish(&mut self) {
        self.ends = HashMap::default();
        self.frames.shrink_to_fit();
        self.blocks.shrink_to_fit();
        self.blocks.sort_by_key(|block| block.thread);
    }

    /// Innermost first, and without ids.
    pub fn calls(&self, stack: Stack) -> impl Iterator<Item = Call> {
        (0..stack.depth).scan(stack.top, |next, _| {
            let Frame { entered, method_and_partial: word, parent } = self.frames[*next as usize];
            *next = parent;
            Some(Call { id: CallId::default(), method: MethodIndex(word >> 1), entered, partial: word & 1 == 1 })
        })
    }
}

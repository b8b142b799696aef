//! Encodes one packet of a thread's events, keeping the thread's stack so that the file is well nested.

use callreel_art::layout::EVENTS_HEADER_BYTES;
use callreel_art::write::packets::{self, Steps};
use callreel_model::note::{BlockIndex, Note, OpenCall};
use callreel_model::{Action, Clocks, MethodId, ThreadId, Times};

use super::output::Batch;
use crate::buffer::{ACTION_BITS, CAUGHT, ENTER, EVENT_BYTES};

/// Two times of ten bytes, and a step between method ids.
const MOST_EVENT_BYTES: usize = 25;
/// The most that an open call adds to the block's note and to the exits at the end.
const OPEN_CALL_BYTES: u64 = 48;

#[derive(Clone, Copy)]
pub struct Frame {
    key: u32,
    pub method: u32,
    entered: Times,
}

/// A run of events as their thread stored them.
#[derive(Clone, Copy)]
pub struct Events<'a> {
    pub words: &'a [u32],
    /// The low half of the first one's address.
    pub first_key: u32,
}

impl Events<'_> {
    pub fn slice(self, range: std::ops::Range<usize>) -> Self {
        let first_key = self.first_key.wrapping_add(range.start as u32 * EVENT_BYTES as u32);
        Self { words: &self.words[range], first_key }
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
        let (index, depth) = (BlockIndex { thread, ..BlockIndex::default() }, stack.len());
        let steps = Steps::default();
        Self { index, batch, stack, clocks, steps, header_at, starting_depth: depth, lowest_depth: depth }
    }

    /// The size of the batch if the block ended now.
    #[inline]
    pub fn size_bound(&self) -> u64 {
        self.batch.events.len() as u64 + self.stack.len() as u64 * OPEN_CALL_BYTES
    }

    pub fn running_method(&self) -> Option<u32> {
        self.stack.last().map(|frame| frame.method)
    }

    /// Appends events, asking `next_time` once for each. Times must not go back.
    #[inline(always)]
    pub fn append(&mut self, mut events: Events<'_>, mut next_time: impl FnMut() -> Times) {
        while !events.words.is_empty() {
            let taken = match self.clocks {
                _ if self.index.events == 0 => 0,
                Clocks::Wall => self.append_regular::<true, false>(events, &mut next_time),
                Clocks::Cpu => self.append_regular::<false, true>(events, &mut next_time),
                Clocks::Dual => self.append_regular::<true, true>(events, &mut next_time),
            };
            let Some(&word) = events.words.get(taken) else { return };
            events = events.slice(taken..events.words.len());
            self.append_any(word, events.first_key, next_time());
            events = events.slice(1..events.words.len());
        }
    }

    /// The writer's hot loop. Takes entries and exits of the innermost call, and returns how many it took.
    #[inline(always)]
    fn append_regular<const WALL: bool, const CPU: bool>(
        &mut self,
        events: Events<'_>,
        next_time: &mut impl FnMut() -> Times,
    ) -> usize {
        let (bytes, stack) = (&mut self.batch.events, &mut *self.stack);
        bytes.reserve(events.words.len() * MOST_EVENT_BYTES);
        stack.reserve(events.words.len());
        let Steps { mut stamp, mut cpu_ns, mut method } = self.steps;
        let (mut depth, mut lowest_depth, mut taken) = (stack.len(), self.lowest_depth, 0);
        let (frames, start) = (stack.as_mut_ptr(), bytes.as_mut_ptr());
        // SAFETY: each event writes at most `MOST_EVENT_BYTES` and one frame, for which there is room. Frames are read
        // only below `depth`, where all are initialised, and the lengths end up covering just what was written.
        unsafe {
            let mut out = start.add(bytes.len());
            for &word in events.words {
                let action = word & ACTION_BITS;
                if action != ENTER && (action == CAUGHT || depth == 0 || (*frames.add(depth - 1)).key != word - action)
                {
                    break;
                }
                let at = recorded(next_time(), WALL, CPU);
                let new_stamp = if WALL { at.wall_ns } else { at.cpu_ns } << 2 | u64::from(action);
                out = put_signed(out, new_stamp.wrapping_sub(stamp) as i64);
                stamp = new_stamp;
                if WALL && CPU {
                    out = put_unsigned(out, at.cpu_ns.wrapping_sub(cpu_ns));
                    cpu_ns = at.cpu_ns;
                }
                if action == ENTER {
                    out = put_signed(out, i64::from(word >> 2) - method as i64);
                    method = u64::from(word >> 2);
                    let key = events.first_key.wrapping_add(taken as u32 * EVENT_BYTES as u32);
                    frames.add(depth).write(Frame { key, method: word >> 2, entered: at });
                    depth += 1;
                } else {
                    depth -= 1;
                    lowest_depth = lowest_depth.min(depth);
                }
                taken += 1;
            }
            bytes.set_len(out.offset_from_unsigned(start));
            stack.set_len(depth);
        }
        (self.steps, self.lowest_depth) = (Steps { stamp, cpu_ns, method }, lowest_depth);
        self.index.events += taken as u32;
        taken
    }

    /// An exit first closes the calls above its own, whose exits went unseen. One that matches no call is dropped.
    #[cold]
    fn append_any(&mut self, word: u32, own_key: u32, at: Times) {
        let at = recorded(at, self.clocks.has_wall(), self.clocks.has_cpu());
        let action = word & ACTION_BITS;
        if action == ENTER {
            self.stack.push(Frame { key: own_key, method: word >> 2, entered: at });
            return self.write(Action::Enter, word >> 2, at);
        }
        let Some(depth) = self.stack.iter().rposition(|frame| frame.key == word - action) else { return };
        while self.stack.len() > depth + 1 {
            self.pop(Action::Unwind, at);
        }
        if action != CAUGHT {
            self.pop(Action::from_low_bits(action.into()), at);
        }
    }

    /// Ends every open call, as partial.
    pub fn supply_exits(&mut self, at: Times) {
        self.index.supplied_exits = self.stack.len() as u32;
        while !self.stack.is_empty() {
            self.pop(Action::Return, recorded(at, self.clocks.has_wall(), self.clocks.has_cpu()));
        }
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

    /// Returns the number of events written.
    pub fn end(self) -> u32 {
        let Self { mut index, batch, stack, clocks, steps, header_at, starting_depth, lowest_depth } = self;
        let events = index.events;
        if events == 0 {
            batch.events.truncate(header_at);
            return 0;
        }
        let (header, body) = batch.events[header_at..].split_at_mut(EVENTS_HEADER_BYTES);
        header.copy_from_slice(&packets::events_header(index.thread, events, body.len() as u32));
        index.last = match clocks {
            Clocks::Cpu => Times { wall_ns: 0, cpu_ns: steps.stamp >> 2 },
            Clocks::Wall | Clocks::Dual => Times { wall_ns: steps.stamp >> 2, cpu_ns: steps.cpu_ns },
        };
        index.closed = (starting_depth - lowest_depth) as u32;
        let open_call =
            |frame: &Frame| OpenCall { method: MethodId(frame.method.into()), entered: frame.entered, partial: false };
        index.opened = stack[lowest_depth..].iter().map(open_call).collect();
        batch.event_count += u64::from(events);
        batch.call_count += (events as usize + stack.len() - starting_depth) as u64 / 2;
        batch.notes.push(&Note::Block(index));
        // Most threads are idle most of the time, and there may be a million of them.
        stack.shrink_to_fit();
        events
    }
}

#[inline(always)]
fn recorded(at: Times, wall: bool, cpu: bool) -> Times {
    Times { wall_ns: if wall { at.wall_ns } else { 0 }, cpu_ns: if cpu { at.cpu_ns } else { 0 } }
}

/// Writes a signed LEB128 number and returns its end.
///
/// # Safety
/// There must be room for the number and one more byte.
#[inline(always)]
unsafe fn put_signed(mut out: *mut u8, mut value: i64) -> *mut u8 {
    // SAFETY: at most one byte past the number is written.
    unsafe {
        while !(-1 << 13..1 << 13).contains(&value) {
            out.write(value as u8 | 0x80);
            (out, value) = (out.add(1), value >> 7);
        }
        // Whether one byte or two are left is too random for a branch.
        let has_second = !(-64..64).contains(&value);
        let pair = (value & 0x7F | (value << 1) & 0x7F00) as u16 | u16::from(has_second) << 7;
        out.cast::<u16>().write_unaligned(pair.to_le());
        out.add(1 + usize::from(has_second))
    }
}

/// # Safety
/// There must be room for the number.
#[inline(always)]
unsafe fn put_unsigned(mut out: *mut u8, mut value: u64) -> *mut u8 {
    // SAFETY: only the number is written.
    unsafe {
        while value >= 0x80 {
            out.write(value as u8 | 0x80);
            (out, value) = (out.add(1), value >> 7);
        }
        out.write(value as u8);
        out.add(1)
    }
}

//! Feeds a thread's buffer into a block.
//!
//! Times come a window at a time, and windows are often short. So only the stack is followed at once. The times are
//! put by, and thousands of events are encoded together.

use std::hint::select_unpredictable;

use callreel_model::{Clocks, Times};

use super::{Block, Frame, SUPPLIED_KEY};
use crate::buffer::{ACTION_BITS, CAUGHT, ENTER, EVENT_BYTES};
use crate::learning::LONG_WINDOW_NS;
use crate::writer::encode::{Encoding, MOST_EVENT_BYTES, Run};

/// Few enough for the first-level cache.
const CAPACITY: usize = 2_048;
/// Even times are written this many at once, and so a little past their end.
const LANES: usize = 8;
const FRACTION_BITS: u32 = 16;
// So the times of a short window fit a word in fixed point.
const _: () = assert!(LONG_WINDOW_NS < 1 << (u32::BITS - FRACTION_BITS - 1));
const FURTHEST_NS: u64 = 1 << 31;

/// What all feeds use in turn.
pub struct Scratch {
    encoding: Encoding,
    first_ns: [u32; CAPACITY + LANES],
    second_ns: [u32; CAPACITY + LANES],
}

impl Scratch {
    pub fn new() -> Box<Self> {
        Box::new(Self { encoding: Encoding::fastest(), first_ns: [0; _], second_ns: [0; _] })
    }
}

pub struct Feed<'a> {
    pub block: Block<'a>,
    scratch: &'a mut Scratch,
    words: &'a [u32],
    /// The low half of the first word's address.
    first_key: u32,
    /// The scratch holds times since `base`, for the events from `origin` on.
    origin: usize,
    base: Times,
    /// The events before the first are encoded, and those before the second have changed the stack.
    encoded: usize,
    next: usize,
    /// The frames above this depth were entered by events that are not encoded, and lack their times.
    settled_depth: usize,
}

impl<'a> Feed<'a> {
    /// Starts at the event `next`.
    pub fn new(block: Block<'a>, scratch: &'a mut Scratch, words: &'a [u32], first_key: u32, next: usize) -> Self {
        let settled_depth = block.stack.len();
        Self {
            block,
            scratch,
            words,
            first_key,
            origin: next,
            base: Times::default(),
            encoded: next,
            next,
            settled_depth,
        }
    }

    /// How many of the buffer's events have been taken.
    #[inline]
    pub fn taken(&self) -> usize {
        self.next
    }

    #[inline]
    pub fn rest(&self) -> &'a [u32] {
        &self.words[self.next..]
    }

    /// Whether the batch would stay within this size if the block ended now.
    #[inline]
    pub fn fits(&mut self, most_bytes: u64) -> bool {
        self.block.size_bound() + (CAPACITY * MOST_EVENT_BYTES) as u64 <= most_bytes || {
            self.encode();
            self.block.size_bound() <= most_bytes
        }
    }

    /// Takes `count` events, asking `next_time` once for each. Times must not go back.
    #[inline(always)]
    pub fn take(&mut self, count: usize, mut next_time: impl FnMut() -> Times) {
        let (end, mut timed) = (self.next + count, self.next);
        while timed < end {
            let at = next_time();
            if timed - self.origin == CAPACITY || self.is_far(at) {
                self.follow(timed);
                self.start_again(at);
            }
            let (first_ns, second_ns) = self.since_base(at);
            (self.scratch.first_ns[timed - self.origin], self.scratch.second_ns[timed - self.origin]) =
                (first_ns, second_ns);
            timed += 1;
        }
        self.follow(end);
    }

    /// Takes `count` events, at the ends of the first of `gaps` equal gaps. The window must be short.
    #[inline]
    pub fn take_evenly(&mut self, count: usize, from: Times, to: Times, gaps: usize) {
        if self.next + count - self.origin > CAPACITY || self.is_far(to) {
            self.start_again(from);
        }
        let (start, (from_ns, to_ns)) = (self.next - self.origin, (self.since_base(from), self.since_base(to)));
        let lanes = start..start + count.next_multiple_of(LANES);
        spread(&mut self.scratch.first_ns[lanes.clone()], from_ns.0, to_ns.0, gaps);
        if self.block.clocks == Clocks::Dual {
            spread(&mut self.scratch.second_ns[lanes], from_ns.1, to_ns.1, gaps);
        }
        self.follow(self.next + count);
    }

    pub fn end(mut self) {
        self.encode();
        self.block.end();
    }

    /// CPU time never runs ahead of the wall's.
    #[inline]
    fn is_far(&self, at: Times) -> bool {
        at.wall_ns - self.base.wall_ns >= FURTHEST_NS
    }

    #[inline]
    fn since_base(&self, at: Times) -> (u32, u32) {
        let (wall_ns, cpu_ns) = ((at.wall_ns - self.base.wall_ns) as u32, (at.cpu_ns - self.base.cpu_ns) as u32);
        (if self.block.clocks == Clocks::Cpu { cpu_ns } else { wall_ns }, cpu_ns)
    }

    #[cold]
    fn start_again(&mut self, base: Times) {
        self.encode();
        (self.origin, self.base) = (self.next, base);
    }

    /// Applies the events before `end` to the stack. Their times must be in the scratch.
    #[inline]
    fn follow(&mut self, end: usize) {
        while self.follow_regular(end) < end {
            self.take_irregular();
        }
    }

    /// The writer's hottest loop. It stops at anything but an entry, or an exit of the innermost call.
    #[inline]
    fn follow_regular(&mut self, end: usize) -> usize {
        const NO_FRAME: &Frame = &Frame { key: SUPPLIED_KEY, method: 0, entered: Times { wall_ns: 0, cpu_ns: 0 } };
        let (words, stack) = (&self.words[self.next..end], &mut *self.block.stack);
        stack.reserve(words.len() + 1);
        let first_key = self.first_key.wrapping_add(self.next as u32 * EVENT_BYTES as u32);
        let (bottom, mut key) = (stack.as_mut_ptr(), first_key);
        // SAFETY: each event writes the frame at `top` and moves that by one, for which there is room. An exit passes
        // the test only if there is a frame below `top`, and all those are written.
        unsafe {
            let (mut top, mut lowest) = (bottom.add(stack.len()), bottom.add(self.settled_depth));
            for &word in words {
                let innermost =
                    select_unpredictable(top == bottom, &raw const *NO_FRAME, top.wrapping_sub(1).cast_const());
                let is_entry = word & ACTION_BITS == ENTER;
                let difference = select_unpredictable(is_entry, 0, (word & !ACTION_BITS) ^ (*innermost).key);
                if difference != 0 || word & ACTION_BITS == CAUGHT {
                    break;
                }
                top.write(Frame { key, method: word >> 2, entered: Times::default() });
                top = top.offset(select_unpredictable(is_entry, 1, -1));
                (lowest, key) = (lowest.min(top), key.wrapping_add(EVENT_BYTES as u32));
            }
            stack.set_len(top.offset_from_unsigned(bottom));
            self.settled_depth = lowest.offset_from_unsigned(bottom);
        }
        self.next += (key.wrapping_sub(first_key) / EVENT_BYTES as u32) as usize;
        self.next
    }

    #[cold]
    fn take_irregular(&mut self) {
        self.encode();
        let at = run(self.scratch, self.words, self.origin, self.base, self.block.clocks, self.next..self.next + 1)
            .time_of(0);
        self.block.append_irregular(self.words[self.next], at);
        self.next += 1;
        (self.encoded, self.settled_depth) = (self.next, self.block.stack.len());
    }

    fn encode(&mut self) {
        let Block { index, batch, stack, clocks, steps, lowest_depth, .. } = &mut self.block;
        let run = run(self.scratch, self.words, self.origin, self.base, *clocks, self.encoded..self.next);
        if run.words.is_empty() {
            return;
        }
        if index.events == 0 {
            index.first = run.time_of(0);
        }
        index.events += run.words.len() as u32;
        self.scratch.encoding.append(run, steps, &mut batch.events);
        for frame in &mut stack[self.settled_depth..] {
            frame.entered =
                run.time_of((frame.key.wrapping_sub(self.first_key) / EVENT_BYTES as u32) as usize - self.encoded);
        }
        *lowest_depth = self.settled_depth.min(*lowest_depth);
        (self.encoded, self.settled_depth) = (self.next, stack.len());
    }
}

fn run<'a>(
    scratch: &'a Scratch,
    words: &'a [u32],
    origin: usize,
    base: Times,
    clocks: Clocks,
    events: std::ops::Range<usize>,
) -> Run<'a> {
    let times = events.start - origin..events.end - origin;
    Run {
        words: &words[events],
        clocks,
        base,
        first_ns: &scratch.first_ns[times.clone()],
        second_ns: &scratch.second_ns[times],
    }
}

/// The pace is rounded up, so that the last gap ends exactly at `to_ns`.
#[inline]
fn spread(times: &mut [u32], from_ns: u32, to_ns: u32, gaps: usize) {
    let pace = ((to_ns - from_ns) << FRACTION_BITS).div_ceil(gaps as u32);
    let mut passed: [u32; LANES] = std::array::from_fn(|lane| pace.wrapping_mul(lane as u32 + 1));
    for lanes in times.as_chunks_mut::<LANES>().0 {
        *lanes = passed.map(|passed| from_ns + (passed >> FRACTION_BITS));
        passed = passed.map(|passed| passed.wrapping_add(pace.wrapping_mul(LANES as u32)));
    }
}

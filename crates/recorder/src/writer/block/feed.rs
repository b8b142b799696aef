//! Feeds a thread's buffer into a block.
//!
//! Times come a window at a time, and windows are often short. So only the stack is followed at once. The times are
//! put by, and thousands of events are encoded together.

use std::ops::Range;

use callreel_model::{Clocks, Times};

use super::open_calls::OpenCalls;
use super::{Block, Frame};
use crate::buffer::EVENT_BYTES;
use crate::learning::LONG_WINDOW_NS;
use crate::writer::encode::{Encoding, MOST_EVENT_BYTES, Run};
use crate::writer::output::Batch;

/// Few enough for the first-level cache.
const CAPACITY: usize = 2_048;
/// Even times are written this many at once, and so a little past their end.
const LANES: usize = 8;
const FRACTION_BITS: u32 = 16;
// So the times of a short window fit a word in fixed point.
const _: () = assert!(LONG_WINDOW_NS < 1 << (u32::BITS - FRACTION_BITS - 1));
/// Times are kept in words, as far as this from their base.
pub const FURTHEST_NS: u64 = 1 << 31;

/// What all feeds use in turn.
pub struct Scratch {
    open_calls: OpenCalls,
    encoding: Encoding,
    times: EventTimes,
}

/// Times since `base`, for a buffer's events from `origin` on.
struct EventTimes {
    origin: usize,
    base: Times,
    first_ns: [u32; CAPACITY + LANES],
    second_ns: [u32; CAPACITY + LANES],
}

impl EventTimes {
    /// Whether the events before `end` have a place, and `at` is near enough. CPU time never runs ahead of the wall's.
    #[inline]
    fn has_room(&self, end: usize, at: Times) -> bool {
        end - self.origin <= CAPACITY && at.wall_ns - self.base.wall_ns < FURTHEST_NS
    }

    #[inline]
    fn since_base(&self, clocks: Clocks, at: Times) -> (u32, u32) {
        let wall_ns = (at.wall_ns - self.base.wall_ns) as u32;
        let cpu_ns = (at.cpu_ns - self.base.cpu_ns) as u32;
        (if clocks == Clocks::Cpu { cpu_ns } else { wall_ns }, cpu_ns)
    }

    #[inline]
    fn set(&mut self, event: usize, clocks: Clocks, at: Times) {
        (self.first_ns[event - self.origin], self.second_ns[event - self.origin]) = self.since_base(clocks, at);
    }

    fn run<'a>(&'a self, words: &'a [u32], clocks: Clocks, events: Range<usize>) -> Run<'a> {
        let own = events.start - self.origin..events.end - self.origin;
        let first_ns = &self.first_ns[own.clone()];
        let second_ns = &self.second_ns[own];
        Run { words: &words[events], clocks, base: self.base, first_ns, second_ns }
    }
}

impl Scratch {
    pub fn new() -> Box<Self> {
        let times = EventTimes { origin: 0, base: Times::default(), first_ns: [0; _], second_ns: [0; _] };
        Box::new(Self { open_calls: OpenCalls::new(), encoding: Encoding::fastest(), times })
    }
}

pub struct Feed<'a> {
    /// Its stack stands at the last event that is encoded.
    pub block: Block<'a>,
    scratch: &'a mut Scratch,
    words: &'a [u32],
    /// The low half of the first word's address.
    first_key: u32,
    /// The events before the first are encoded, and those before the second have changed the open calls.
    encoded: usize,
    next: usize,
}

impl<'a> Feed<'a> {
    /// Starts at the event `next`.
    pub fn new(block: Block<'a>, scratch: &'a mut Scratch, words: &'a [u32], first_key: u32, next: usize) -> Self {
        scratch.open_calls.copy_from(block.stack);
        scratch.times.origin = next;
        scratch.times.base = Times::default();
        Self { block, scratch, words, first_key, encoded: next, next }
    }

    /// How many of the buffer's events have been taken.
    #[inline]
    pub fn taken(&self) -> usize {
        self.next
    }

    /// How many events the block has so far.
    pub fn block_events(&self) -> u64 {
        u64::from(self.block.index.events) + (self.next - self.encoded) as u64
    }

    #[inline]
    pub fn rest(&self) -> &'a [u32] {
        &self.words[self.next..]
    }

    /// The methods that are open after the events taken, outermost first.
    #[inline]
    pub fn open_methods(&self) -> &[u32] {
        self.scratch.open_calls.methods()
    }

    pub fn open_methods_and_batch(&mut self) -> (&[u32], &mut Batch) {
        (self.scratch.open_calls.methods(), self.block.batch)
    }

    /// Whether the batch would stay within this size if the block ended now.
    #[inline]
    pub fn fits(&mut self, most_bytes: u64) -> bool {
        self.block.size_bound_at(self.open_methods().len()) + (CAPACITY * MOST_EVENT_BYTES) as u64 <= most_bytes || {
            self.encode();
            self.block.size_bound() <= most_bytes
        }
    }

    /// Takes `count` events, asking `next_time` once for each. Times must not go back.
    #[inline(always)]
    pub fn take(&mut self, count: usize, mut next_time: impl FnMut() -> Times) {
        let end = self.next + count;
        let mut timed = self.next;
        while timed < end {
            let at = next_time();
            if !self.scratch.times.has_room(timed + 1, at) {
                self.follow(timed);
                self.start_again(at);
            }
            self.scratch.times.set(timed, self.block.clocks, at);
            timed += 1;
        }
        self.follow(end);
    }

    /// Takes `count` events, at the ends of the first of `gaps` equal gaps. The window must be short.
    #[inline]
    pub fn take_evenly(&mut self, count: usize, from: Times, to: Times, gaps: usize) {
        let start = self.make_room(count, from, to);
        let times = &mut self.scratch.times;
        let clocks = self.block.clocks;
        let from_ns = times.since_base(clocks, from);
        let to_ns = times.since_base(clocks, to);
        let lanes = start..start + count.next_multiple_of(LANES);
        spread(&mut times.first_ns[lanes.clone()], from_ns.0, to_ns.0, gaps);
        if clocks == Clocks::Dual {
            spread(&mut times.second_ns[lanes], from_ns.1, to_ns.1, gaps);
        }
        self.follow(self.next + count);
    }

    /// Takes an event for each of these times since `from`, which pass on both clocks, do not go back, and
    /// stay below [`FURTHEST_NS`].
    #[inline]
    pub fn take_after(&mut self, from: Times, passed_ns: &[u32]) {
        let Some(last_ns) = passed_ns.last().map(|ns| u64::from(*ns)) else { return };
        let start = self.make_room(passed_ns.len(), from, Times { wall_ns: from.wall_ns + last_ns, ..from });
        let times = &mut self.scratch.times;
        let from_ns = times.since_base(self.block.clocks, from);
        for (times, from_ns) in [(&mut times.first_ns, from_ns.0), (&mut times.second_ns, from_ns.1)] {
            times[start..].iter_mut().zip(passed_ns).for_each(|(time, passed_ns)| *time = from_ns + passed_ns);
        }
        self.follow(self.next + passed_ns.len());
    }

    pub fn end(mut self) {
        self.encode();
        self.block.end();
    }

    /// Returns where in the scratch the times of the next `count` events go. They lie between `from` and `to`.
    #[inline]
    fn make_room(&mut self, count: usize, from: Times, to: Times) -> usize {
        if !self.scratch.times.has_room(self.next + count, to) {
            self.start_again(from);
        }
        self.next - self.scratch.times.origin
    }

    #[cold]
    fn start_again(&mut self, base: Times) {
        self.encode();
        self.scratch.times.origin = self.next;
        self.scratch.times.base = base;
    }

    /// Applies the events before `end` to the open calls. Their times must be in the scratch.
    #[inline]
    fn follow(&mut self, end: usize) {
        while self.follow_regular(end) < end {
            self.take_irregular();
        }
    }

    #[inline(always)]
    fn follow_regular(&mut self, end: usize) -> usize {
        let key = self.first_key.wrapping_add(self.next as u32 * EVENT_BYTES as u32);
        self.next += self.scratch.open_calls.follow(&self.words[self.next..end], key);
        self.next
    }

    #[cold]
    fn take_irregular(&mut self) {
        self.encode();
        let at = self.scratch.times.run(self.words, self.block.clocks, self.next..self.next + 1).time_of(0);
        self.block.append_irregular(self.words[self.next], at);
        self.scratch.open_calls.keep(self.block.stack.len());
        self.next += 1;
        self.encoded = self.next;
    }

    fn encode(&mut self) {
        let Block { index, batch, stack, clocks, steps, lowest_depth, .. } = &mut self.block;
        let Scratch { open_calls, encoding, times } = &mut *self.scratch;
        let run = times.run(self.words, *clocks, self.encoded..self.next);
        if run.words.is_empty() {
            return;
        }
        if index.events == 0 {
            index.first = run.time_of(0);
        }
        index.events += run.words.len() as u32;
        encoding.append(run, steps, &mut batch.events);
        let frame = |key: u32, method| {
            let event = (key.wrapping_sub(self.first_key) / EVENT_BYTES as u32) as usize;
            Frame { key, method, entered: run.time_of(event - self.encoded) }
        };
        *lowest_depth = open_calls.copy_to(stack, frame).min(*lowest_depth);
        self.encoded = self.next;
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

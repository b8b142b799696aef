//! Evenly spaced times, and their encoding for a whole window at once, in loops that the compiler vectorises.

use callreel_model::{Clocks, Times};

use crate::buffer::ACTION_BITS;
use crate::learning::LONG_WINDOW_NS;
use crate::thread::LONG_STRIDE;

/// A window, rounded up to whole vectors.
pub const MOST_EVENTS: usize = (LONG_STRIDE as usize + 1).next_multiple_of(LANES);
const LANES: usize = 8;
const FRACTION_BITS: u32 = 16;

// With at least two gaps, each step of time × 4 + action then fits two bytes.
const _: () = assert!((LONG_WINDOW_NS / 2 + 1) * 4 + 3 < 1 << 13);

#[derive(Clone, Copy)]
pub struct EvenTimes {
    pub from: Times,
    /// In fixed point, rounded up so that the last gap ends exactly at the stamp.
    wall_pace: u32,
    cpu_pace: u32,
}

impl EvenTimes {
    /// The window must be short, and have at least two gaps.
    #[inline]
    pub fn new(from: Times, to: Times, gaps: usize) -> Self {
        let pace = |ns: u64| ((ns as u32) << FRACTION_BITS).div_ceil(gaps as u32);
        Self { from, wall_pace: pace(to.wall_ns - from.wall_ns), cpu_pace: pace(to.cpu_ns - from.cpu_ns) }
    }

    #[inline]
    pub fn of_event(self, index: usize) -> Times {
        let passed = |pace: u32| (u64::from(pace) * (index as u64 + 1)) >> FRACTION_BITS;
        Times { wall_ns: self.from.wall_ns + passed(self.wall_pace), cpu_ns: self.from.cpu_ns + passed(self.cpu_pace) }
    }
}

/// For each event of a window, the bytes of its time and action, lowest first, and their number.
pub struct TimeCodes {
    pub bytes: [u32; MOST_EVENTS],
    pub lengths: [u32; MOST_EVENTS],
    /// Each event's action less that of the event before it.
    action_steps: [i32; MOST_EVENTS],
}

impl Default for TimeCodes {
    fn default() -> Self {
        Self { bytes: [0; _], lengths: [0; _], action_steps: [0; _] }
    }
}

impl TimeCodes {
    /// The event before the window must have had the time `times.from`. Codes past the window's end mean nothing.
    #[inline(always)]
    pub fn fill(&mut self, words: &[u32], action_before: u32, times: EvenTimes, clocks: Clocks) {
        let (Some(first), Some(later)) = (words.first(), words.get(1..)) else { return };
        let action = |word: &u32| (word & ACTION_BITS) as i32;
        self.action_steps[0] = action(first) - action_before as i32;
        for (step, word) in self.action_steps[1..].iter_mut().zip(later) {
            *step = action(word);
        }
        // Apart from the loop above, or the compiler carries each word to the next round and does not vectorise.
        for (step, before) in self.action_steps[1..].iter_mut().zip(words) {
            *step -= action(before);
        }
        let count = words.len().next_multiple_of(LANES).min(MOST_EVENTS);
        let pace = if clocks.has_wall() { times.wall_pace } else { times.cpu_pace };
        for (index, gap_ns) in (0..count).map(|index| (index, gap_ns(index, pace))) {
            let step = gap_ns as i32 * 4 + self.action_steps[index];
            (self.bytes[index], self.lengths[index]) = two_byte_code(step, step >= 64);
        }
        if clocks == Clocks::Dual {
            for (index, gap_ns) in (0..count).map(|index| (index, gap_ns(index, times.cpu_pace))) {
                let (bytes, length) = two_byte_code(gap_ns as i32, gap_ns >= 128);
                self.bytes[index] |= if self.lengths[index] == 1 { bytes << 8 } else { bytes << 16 };
                self.lengths[index] += length;
            }
        }
    }
}

#[inline(always)]
fn gap_ns(index: usize, pace: u32) -> u32 {
    let fraction_before = (index as u32).wrapping_mul(pace) & ((1 << FRACTION_BITS) - 1);
    (fraction_before + pace) >> FRACTION_BITS
}

#[inline(always)]
fn two_byte_code(value: i32, has_second: bool) -> (u32, u32) {
    let second = if has_second { 0x80 | (value << 1) & 0x7F00 } else { 0 };
    ((value & 0x7F | second) as u32, 1 + u32::from(has_second))
}

//! The loops that encode events. They handle what is common and leave the rest to `append_any`.

use callreel_art::write::packets::Steps;
use callreel_model::{Clocks, Times};

use super::even::{EvenTimes, MOST_EVENTS, TimeCodes};
use super::put::{put_signed, put_unsigned};
use super::{Block, Events, Frame, recorded};
use crate::buffer::{ACTION_BITS, CAUGHT, ENTER, EVENT_BYTES, RETURN};

/// Two times of ten bytes, and a step between method ids.
const MOST_EVENT_BYTES: usize = 25;
/// No method has this id.
const UNFINISHED: u32 = u32::MAX;

impl Block<'_> {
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

    /// Appends events whose times are evenly spaced, as nearly all are.
    #[inline]
    pub fn append_even(&mut self, events: Events<'_>, times: EvenTimes, codes: &mut TimeCodes) {
        let follows_last_event = self.index.events > 0 && self.last_time() == self.recorded(times.from);
        let taken = if follows_last_event && events.words.len() <= MOST_EVENTS {
            super::vectors::widest(
                #[inline(always)]
                || self.append_coded(events, times, codes),
            )
        } else {
            0
        };
        let mut index = taken;
        self.append(events.slice(taken..events.words.len()), || {
            index += 1;
            times.of_event(index - 1)
        });
    }

    /// The writer's hottest loop. Takes entries and returns of the innermost call, and says how many it took.
    #[inline(always)]
    fn append_coded(&mut self, events: Events<'_>, times: EvenTimes, codes: &mut TimeCodes) -> usize {
        let Events { words, first_key } = events;
        codes.fill(words, self.steps.stamp as u32 & ACTION_BITS, times, self.clocks);
        let (bytes, stack) = (&mut self.batch.events, &mut *self.stack);
        bytes.reserve(words.len() * MOST_EVENT_BYTES);
        stack.reserve(words.len());
        let (bottom, start) = (stack.as_mut_ptr(), bytes.as_mut_ptr());
        let (mut method, mut taken) = (self.steps.method as u32, 0);
        // SAFETY: each event writes at most `MOST_EVENT_BYTES` and one frame, for which there is room. Keys are read
        // only below `top`, where all are written, and the rest of each new frame is written before the length covers it.
        unsafe {
            let (mut out, mut top) = (start.add(bytes.len()), bottom.add(stack.len()));
            for ((&word, &code), &length) in words.iter().zip(&codes.bytes).zip(&codes.lengths) {
                out.cast::<u32>().write_unaligned(code.to_le());
                if word & ACTION_BITS == ENTER {
                    out = put_signed(out.add(length as usize), i64::from(word >> 2) - i64::from(method));
                    method = word >> 2;
                    (&raw mut (*top).key).write(first_key.wrapping_add(taken as u32 * EVENT_BYTES as u32));
                    (&raw mut (*top).method).write(UNFINISHED);
                    top = top.add(1);
                } else if top != bottom && (*top.sub(1)).key + RETURN == word {
                    (out, top) = (out.add(length as usize), top.sub(1));
                } else {
                    break;
                }
                taken += 1;
            }
            // Few calls outlast their window, so only now do those get a method and a time.
            let mut lowest = top;
            while lowest != bottom && (*lowest.sub(1)).method == UNFINISHED {
                lowest = lowest.sub(1);
                let key = (*lowest).key;
                let index = (key.wrapping_sub(first_key) / EVENT_BYTES as u32) as usize;
                let entered = recorded(times.of_event(index), self.clocks.has_wall(), self.clocks.has_cpu());
                lowest.write(Frame { key, method: words[index] >> 2, entered });
            }
            self.lowest_depth = self.lowest_depth.min(lowest.offset_from_unsigned(bottom));
            bytes.set_len(out.offset_from_unsigned(start));
            stack.set_len(top.offset_from_unsigned(bottom));
        }
        if let Some(last) = words[..taken].last() {
            let Times { wall_ns, cpu_ns } = self.recorded(times.of_event(taken - 1));
            let stamp = if self.clocks.has_wall() { wall_ns } else { cpu_ns } << 2 | u64::from(last & ACTION_BITS);
            self.steps = Steps { stamp, cpu_ns, method: method.into() };
            self.index.events += taken as u32;
        }
        taken
    }

    /// Takes entries and exits of the innermost call, and says how many it took.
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
}

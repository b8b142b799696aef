//! A thread's stack while its events are fed to a block, in the form that is quickest to follow them with.

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(test)]
mod tests;

use std::hint::select_unpredictable;

use super::{Frame, SUPPLIED_KEY};
use crate::buffer::{ACTION_BITS, CAUGHT, ENTER, EVENT_BYTES};

/// Unused places below the outermost call and above the innermost, so that a vector can be read or written at the top.
const MARGIN: usize = 8;

pub struct OpenCalls {
    /// No exit matches those in the lower margin.
    keys: Vec<u32>,
    methods: Vec<u32>,
    /// The place above the innermost call.
    top: usize,
    /// The lowest that `top` has been since [`OpenCalls::copy_to`].
    lowest: usize,
    #[cfg(target_arch = "x86_64")]
    has_avx2: bool,
}

impl OpenCalls {
    pub fn new() -> Self {
        Self {
            keys: vec![SUPPLIED_KEY; MARGIN],
            methods: vec![0; MARGIN],
            top: MARGIN,
            lowest: MARGIN,
            #[cfg(target_arch = "x86_64")]
            has_avx2: is_x86_feature_detected!("avx2"),
        }
    }

    pub fn copy_from(&mut self, frames: &[Frame]) {
        self.keep(0);
        self.reserve(frames.len());
        for (place, frame) in (MARGIN..).zip(frames) {
            self.keys[place] = frame.key;
            self.methods[place] = frame.method;
        }
        self.keep(frames.len());
    }

    /// Brings the frames up to date, and returns how many of them have stayed open. `frame` makes one of a key and a method.
    pub fn copy_to(&mut self, frames: &mut Vec<Frame>, frame: impl Fn(u32, u32) -> Frame) -> usize {
        let lowest = std::mem::replace(&mut self.lowest, self.top);
        frames.truncate(lowest - MARGIN);
        frames.extend((lowest..self.top).map(|place| frame(self.keys[place], self.methods[place])));
        lowest - MARGIN
    }

    /// Forgets all but the outermost calls.
    pub fn keep(&mut self, depth: usize) {
        self.top = MARGIN + depth;
        self.lowest = MARGIN + depth;
    }

    /// Outermost first.
    #[inline]
    pub fn methods(&self) -> &[u32] {
        &self.methods[MARGIN..self.top]
    }

    /// Applies events until one is neither an entry nor an exit of the innermost call, and returns how many.
    #[inline]
    pub fn follow(&mut self, words: &[u32], first_key: u32) -> usize {
        self.reserve(words.len());
        let done = self.follow_in_groups(words, first_key);
        if done == words.len() {
            return done;
        }
        done + self.follow_one_by_one(&words[done..], first_key.wrapping_add(done as u32 * EVENT_BYTES as u32))
    }

    /// May stop earlier than it must.
    #[inline]
    #[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
    fn follow_in_groups(&mut self, words: &[u32], first_key: u32) -> usize {
        #[cfg(target_arch = "x86_64")]
        if self.has_avx2 {
            // SAFETY: the processor has AVX2.
            return unsafe { avx2::follow(self, words, first_key) };
        }
        0
    }

    /// Entries and exits follow no pattern, so both take the same steps.
    fn follow_one_by_one(&mut self, words: &[u32], mut key: u32) -> usize {
        let Self { keys, methods, top, lowest, .. } = self;
        let is_regular = |&&word: &&u32| {
            let is_entry = word & ACTION_BITS == ENTER;
            let difference = select_unpredictable(is_entry, 0, (word & !ACTION_BITS) ^ keys[*top - 1]);
            if difference != 0 || word & ACTION_BITS == CAUGHT {
                return false;
            }
            keys[*top] = key;
            methods[*top] = word >> 2;
            *top = top.wrapping_add_signed(select_unpredictable(is_entry, 1, -1));
            *lowest = (*top).min(*lowest);
            key = key.wrapping_add(EVENT_BYTES as u32);
            true
        };
        words.iter().take_while(is_regular).count()
    }

    #[inline]
    fn reserve(&mut self, entries: usize) {
        let places = self.top + entries + MARGIN;
        if places > self.keys.len() {
            self.keys.resize(places, 0);
            self.methods.resize(places, 0);
        }
    }
}

//! What a thread knows of its own stack, for learning. The whole stack is known only to the writer.

use crate::buffer::{ACTION_BITS, CAUGHT, ENTER, EVENT_BYTES};

/// Deeper calls push out the oldest, which then teach nothing.
const MOST_CALLS: usize = 256;
/// How far apart two calls of one method can be and still count as recursion.
const RECURSION_REACH: usize = 8;
const MOST_SEARCH_STEPS: usize = 512;

struct TimedCall {
    key: u32,
    method: u32,
    entered: u64,
    /// The time of recursive calls, which has been counted already.
    recursive_ticks: u64,
}

/// The open calls that read the clock at entry. Their durations leave out what stamps cost, or timing a method's
/// callees would make it seem slow.
pub struct TimedCalls {
    open: Vec<TimedCall>,
    stamp_cost_ticks: u64,
    overhead_ticks: u64,
}

impl TimedCalls {
    pub fn new(stamp_cost_ticks: u64) -> Self {
        Self { open: Vec::new(), stamp_cost_ticks, overhead_ticks: 0 }
    }

    #[inline]
    pub fn count_stamp(&mut self) {
        self.overhead_ticks += self.stamp_cost_ticks;
    }

    #[inline]
    pub fn enter(&mut self, key: u32, method: u32, now: u64) {
        if self.open.len() == MOST_CALLS {
            self.open.drain(..MOST_CALLS / 2);
        }
        self.open.push(TimedCall { key, method, entered: now.wrapping_sub(self.overhead_ticks), recursive_ticks: 0 });
    }

    /// Returns the call's method, and its time outside recursive calls.
    #[inline]
    pub fn exit(&mut self, key: u32, now: u64) -> Option<(u32, u64)> {
        self.close_above(key);
        let call = self.open.pop()?;
        let ticks = (now.wrapping_sub(self.overhead_ticks).wrapping_sub(call.entered) as i64).max(0) as u64;
        if let Some(outer) = self.open.iter_mut().rev().take(RECURSION_REACH).find(|outer| outer.method == call.method)
        {
            outer.recursive_ticks += ticks;
        }
        Some((call.method, ticks.saturating_sub(call.recursive_ticks)))
    }

    /// Gives back the memory of a stack that was once deep.
    pub fn shrink(&mut self) {
        self.open.shrink_to(32.max(self.open.len()));
    }

    #[inline]
    pub fn close_above(&mut self, key: u32) {
        while self.open.pop_if(|call| call.key != key).is_some() {}
    }
}

/// The methods that are open after `events`, innermost first, as far as their entries are in reach. The first event
/// has the key `first_key`. `ending` is the key of the innermost call, if that is known.
pub fn open_methods(events: &[u32], first_key: u32, ending: Option<u32>) -> impl Iterator<Item = u32> {
    let index_of = move |key: u32| ((key & !ACTION_BITS).wrapping_sub(first_key) / EVENT_BYTES as u32) as usize;
    let mut unseen = ending.map_or(Some(events), |key| events.get(..=index_of(key))).unwrap_or_default();
    let step = move |_| {
        let (event, earlier) = unseen.split_last()?;
        unseen = match event & ACTION_BITS {
            ENTER => earlier,
            CAUGHT => earlier.get(..=index_of(*event))?,
            // An exit leads straight to its entry, over all the calls between.
            _ => earlier.get(..index_of(*event))?,
        };
        Some((event & ACTION_BITS == ENTER).then_some(event >> 2))
    };
    (0..MOST_SEARCH_STEPS).map_while(step).flatten()
}

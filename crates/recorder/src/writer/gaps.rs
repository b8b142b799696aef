//! Shares out the time of a long window among the gaps between its events.
//!
//! Spreading it evenly would blame tiny methods for a neighbour's pause. So each gap first gets what is usual for the
//! method that was running in it, and the rest goes where the pause most likely was.

use crate::buffer::{ACTION_BITS, CAUGHT, ENTER};
use crate::limits::MAX_METHODS;

/// A method with longer gaps than this is timed, and a longer gap in another is a pause.
const MOST_USUAL_NS: u64 = 1_000;

/// Where the time goes that the usual gaps do not explain.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pause {
    /// The ticker struck during it, so the next event read the clock.
    InLastGap,
    /// Nothing is known, so it goes to the one call that certainly holds it.
    InCallOpenThroughout,
}

struct Gap {
    usual_ns: u64,
    depth: isize,
}

pub struct Gaps {
    /// By method: a running mean.
    usual_ns: Vec<u16>,
    stamp_cost_ns: u64,
    window: Vec<Gap>,
    entered: Vec<u32>,
}

impl Gaps {
    pub fn new(stamp_cost_ns: u64) -> Self {
        Self { usual_ns: Vec::new(), stamp_cost_ns, window: Vec::new(), entered: Vec::new() }
    }

    /// Learns from a window of `gaps` gaps that ended while `method` was running.
    #[inline]
    pub fn learn(&mut self, method: u32, window_ns: u64, gaps: usize) {
        let method = (method % MAX_METHODS) as usize;
        if method >= self.usual_ns.len() {
            self.usual_ns.resize(method + 1, 0);
        }
        let window_ns = window_ns.saturating_sub(self.stamp_cost_ns).min(u32::MAX.into()) as u32;
        let gap_ns = (window_ns / gaps as u32).min(MOST_USUAL_NS as u32) as u16;
        self.usual_ns[method] = (self.usual_ns[method] * 3 + gap_ns) / 4;
    }

    /// Looks at a window of `gaps` gaps, one before each of its events and perhaps one after. Returns its usual length.
    pub fn survey(&mut self, stack: &[u32], events: &[u32], gaps: usize) -> u64 {
        self.window.clear();
        self.entered.clear();
        let mut older = stack.len();
        for index in 0..gaps {
            let method = self.entered.last().or_else(|| stack[..older].last());
            let usual_ns = method.and_then(|method| self.usual_ns.get(*method as usize)).map_or(0, |ns| u64::from(*ns));
            self.window.push(Gap { usual_ns: usual_ns.max(1), depth: (older + self.entered.len()) as isize });
            match events.get(index).map(|event| (event & ACTION_BITS, event >> 2)) {
                Some((ENTER, method)) => self.entered.push(method),
                None | Some((CAUGHT, _)) => {}
                Some(_) if self.entered.pop().is_some() => {}
                Some(_) => older = older.saturating_sub(1),
            }
        }
        self.window.iter().map(|gap| gap.usual_ns).sum()
    }

    /// The end of each gap of the surveyed window, from the window's start. The last is `total_ns`.
    pub fn ends(&self, usual_ns: u64, total_ns: u64, pause: Pause) -> impl Iterator<Item = u64> {
        let lowest = self.window.iter().map(|gap| gap.depth).min().unwrap_or(0);
        let sharers = self.window.iter().filter(|gap| gap.depth == lowest).count().max(1) as u64;
        let pause_ns = total_ns.saturating_sub(usual_ns);
        let share_ns = if pause == Pause::InCallOpenThroughout { pause_ns / sharers } else { 0 };
        // In 16-bit fixed point, and below one only if the window was quicker than usual.
        let pace = (total_ns.min(usual_ns) << 16) / usual_ns.max(1);
        let mut usual_so_far = 0;
        let mut pause_so_far = 0;
        self.window.iter().enumerate().map(move |(index, gap)| {
            usual_so_far += gap.usual_ns;
            pause_so_far += if gap.depth == lowest { share_ns } else { 0 };
            if index + 1 == self.window.len() { total_ns } else { ((usual_so_far * pace) >> 16) + pause_so_far }
        })
    }
}

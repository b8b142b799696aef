//! How far the VM's one ring has moved on, as told by the samples that all isolates have given.
//!
//! An isolate holds a block of the ring until it has filled it or is polled. When the ring comes round to a block that
//! is still held, it steps over it, and from then on can reuse a block that was filled a moment ago. No reply shows
//! that loss. So every isolate is polled three times a lap, and one that was not read for a lap counts as a gap.

use super::replies::Sample;

const DEFAULT_SLOTS: u64 = 60_000;
const SLOTS_PER_BLOCK: u64 = 100;
const FRAMES_PER_SLOT: u64 = 32;

pub struct Ring {
    slots: u64,
    position: Position,
}

/// The slots that were used since the recording began.
#[derive(Clone, Copy, Default)]
pub struct Position(u64);

impl Ring {
    /// The VM makes room for `seconds` of the deepest stacks, unless that is 0.
    pub fn sized_for(seconds: u64, period_us: u64, depth: u64) -> Self {
        let wanted = seconds.saturating_mul(1_000_000 / period_us).saturating_mul(depth.div_ceil(FRAMES_PER_SLOT));
        let slots = if seconds == 0 { DEFAULT_SLOTS } else { wanted.saturating_add(SLOTS_PER_BLOCK) };
        Self { slots, position: Position::default() }
    }

    pub fn position(&self) -> Position {
        self.position
    }

    /// Takes the new samples of one reply, whose poll has also closed their last block. Returns their share of a lap.
    pub fn advance(&mut self, samples: &[Sample]) -> f64 {
        let slots = |sample: &Sample| (sample.stack.len() as u64).div_ceil(FRAMES_PER_SLOT).max(1);
        let used: u64 = samples.iter().map(slots).sum();
        self.position.0 += used.next_multiple_of(SLOTS_PER_BLOCK);
        used as f64 / self.slots as f64
    }

    pub fn calls_for_a_poll(&self, since: Position) -> bool {
        self.position.0 - since.0 >= self.slots / 3
    }

    /// With a margin for the samples that we do not ask for.
    pub fn may_have_lapped(&self, since: Position) -> bool {
        self.position.0 - since.0 >= self.slots / 6 * 5
    }
}

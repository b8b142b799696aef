//! What is kept of a block: the calls that can be seen at each of a few resolutions.
//!
//! The axis is cut into cells of `1 << shift` units, each about a pixel wide. A call is kept if it crosses from one cell
//! into another, so every call wider than a pixel is there with its exact times. Of the narrower ones, the first in each
//! cell and row is kept, so that a short burst on an idle thread does not vanish. A kept call's callers are kept too,
//! which lets focus and hide be applied to an outline afterwards.

use std::ops::RangeInclusive;

use callreel_model::MethodIndex;

use super::decode::{Calls, End, OPEN, Slice};

/// Each level's cells are eight times as wide as those of the level before.
const LEVEL_STEP: u32 = 3;
pub const MAX_SHIFT: u32 = 62;
/// A level with this few calls is not worth a coarser one.
const FEW_SLICES: usize = 48;
/// Deep recursion can put most of a block's calls across cells. Its finest level is then made coarser.
const MOST_SLICES_A_CELL: usize = 48;

#[derive(Clone, Default)]
pub struct Level {
    pub shift: u32,
    pub slices: Vec<Slice>,
    pub throws: Vec<u64>,
}

impl Level {
    /// What shows of some calls inside `range`. Those that have not ended are always kept.
    pub fn sieve(slices: &[Slice], throws: &[u64], shift: u32, range: RangeInclusive<u64>) -> Self {
        let floor = slices.iter().map(|slice| slice.depth).min().unwrap_or(0);
        // For each row, the first cell in which nothing is drawn yet.
        let mut free_cells = Vec::new();
        let mut dropped_depth = u32::MAX;
        let mut kept = Vec::new();
        for slice in slices {
            if slice.depth > dropped_depth {
                continue;
            }
            let row = (slice.depth - floor) as usize;
            let last_cell = slice.end >> shift;
            if row >= free_cells.len() {
                free_cells.resize(row + 1, 0);
            }
            let shows = slice.start >> shift != last_cell || last_cell >= free_cells[row];
            if slice.end == OPEN || (shows && slice.end >= *range.start() && slice.start <= *range.end()) {
                free_cells[row] = last_cell.saturating_add(1);
                dropped_depth = u32::MAX;
                kept.push(*slice);
            } else {
                dropped_depth = slice.depth;
            }
        }
        kept.shrink_to_fit();
        let by_cell = throws.chunk_by(|earlier, later| earlier >> shift == later >> shift);
        let throws = by_cell.filter_map(|cell| cell.iter().copied().find(|at| range.contains(at))).collect();
        Self { shift, slices: kept, throws }
    }

    fn coarser(&self, step: u32) -> Self {
        Self::sieve(&self.slices, &self.throws, (self.shift + step).min(MAX_SHIFT), 0..=OPEN)
    }
}

pub struct Outline {
    pub closes: Vec<End>,
    /// The finest first. Never empty.
    levels: Vec<Level>,
    /// A bit for each method that is entered, by its index modulo the number of bits.
    methods: Vec<u64>,
}

impl Outline {
    /// The finest level has at most `cells` cells over the `length` of the block.
    pub fn new(calls: &Calls, length: u64, cells: u64) -> Self {
        let coarsest = (u64::BITS - length.leading_zeros()).min(MAX_SHIFT);
        let mut finest = Level::sieve(&calls.slices, &calls.throws, shift_for(length, cells), 0..=OPEN);
        while finest.slices.len() > cells as usize * MOST_SLICES_A_CELL && finest.shift < coarsest {
            finest = finest.coarser(1);
        }
        let next = |level: &Level| {
            (level.slices.len() > FEW_SLICES && level.shift < coarsest).then(|| level.coarser(LEVEL_STEP))
        };
        let levels = std::iter::successors(Some(finest), next).collect();
        let mut methods = vec![0u64; (calls.slices.len() / 32).clamp(1, 512).next_power_of_two()];
        let mask = methods.len() - 1;
        calls.slices.iter().for_each(|slice| methods[(slice.method.get() / 64) & mask] |= 1 << (slice.method.0 % 64));
        Self { closes: calls.closes.clone(), levels, methods }
    }

    /// The coarsest level that is fine enough. With none, the block must be decoded.
    pub fn level(&self, shift: u32) -> Option<&Level> {
        self.levels.iter().rfind(|level| level.shift <= shift)
    }

    /// The calls that outlast the block, outermost first.
    pub fn opened(&self) -> impl DoubleEndedIterator<Item = &Slice> {
        self.levels[self.levels.len() - 1].slices.iter().filter(|slice| slice.end == OPEN)
    }

    /// False only if the block enters none of them.
    pub fn may_enter(&self, methods: &[MethodIndex]) -> bool {
        let mask = self.methods.len() - 1;
        methods.iter().any(|method| self.methods[(method.get() / 64) & mask] >> (method.0 % 64) & 1 == 1)
    }
}

fn shift_for(length: u64, cells: u64) -> u32 {
    length.div_ceil(cells).checked_next_power_of_two().map_or(MAX_SHIFT, |width| width.ilog2().min(MAX_SHIFT))
}

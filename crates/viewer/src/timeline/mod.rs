//! The zoom index: an outline of each block, from which any stretch of any thread is drawn in bounded time.
//!
//! A block's finest level has a cell for every few hundred events. A picture that needs finer cells than that decodes
//! the block, and then spans only a few hundred events for each pixel, however unevenly they are spread in time.

mod counts;
mod decode;
mod lens;
mod lookup;
mod outline;
mod picture;
#[cfg(test)]
mod tests;

use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use callreel_analysis::Selection;
use callreel_model::ThreadIndex;
use callreel_source::{Block, SourceError, Trace, default_workers, share_out};

pub use counts::BlockCounts;
pub use decode::Slice;
use decode::{Calls, Decoder, End};
pub use lookup::{CallPlace, Direction, FoundCall, Wanted};
pub use outline::MAX_SHIFT;
use outline::Outline;
pub use picture::Track;

const LEAST_EVENTS_A_CELL: u64 = 512;
/// Bounds the index's memory. In larger traces a cell has more events, and a close zoom decodes more.
const MOST_CELLS: u64 = 400_000;
/// Threads with fewer events get outlines only when they are looked at, since there may be millions of them.
const LEAST_EVENTS_INDEXED: u64 = 4096;

pub struct Timeline {
    base: Arc<Selection>,
    events_a_cell: u64,
    /// Where each thread's blocks start in the two lists below.
    first_blocks: Vec<usize>,
    outlines: Vec<OnceLock<Box<Outline>>>,
    /// In a trace without times, the axis counts each thread's events. This is where each block starts.
    first_events: Vec<u64>,
    is_indexed: AtomicBool,
}

/// One of a thread's blocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct BlockId {
    pub thread: ThreadIndex,
    pub number: usize,
}

impl Timeline {
    pub fn new(base: Arc<Selection>) -> Self {
        let trace = base.trace();
        let mut first_blocks = Vec::new();
        let mut first_events = Vec::new();
        let mut blocks = 0;
        for thread in threads(trace) {
            first_blocks.push(blocks);
            blocks += trace.blocks(thread).len();
            if !trace.facts().has_times {
                let start =
                    |next: &mut u64, block: &Block| Some(std::mem::replace(next, *next + u64::from(block.events)));
                first_events.extend(trace.blocks(thread).iter().scan(0, start));
            }
        }
        let events_a_cell = LEAST_EVENTS_A_CELL.max(2 * trace.facts().calls / MOST_CELLS);
        let outlines = (0..blocks).map(|_| OnceLock::new()).collect();
        Self { base, events_a_cell, first_blocks, outlines, first_events, is_indexed: AtomicBool::new(false) }
    }

    /// Outlines the blocks of every busy thread. Questions can be asked meanwhile.
    pub fn build_index(&self, is_wanted: impl Fn() -> bool + Sync) {
        let trace = self.trace();
        let busy = threads(trace).filter(|thread| 2 * trace.threads()[thread.get()].calls >= LEAST_EVENTS_INDEXED);
        let blocks: Vec<_> = busy
            .flat_map(|thread| (0..trace.blocks(thread).len()).map(move |number| BlockId { thread, number }))
            .collect();
        // A block that cannot be read fails again when it is asked for, and then there is someone to tell.
        let _ = share_out(blocks.len(), default_workers(), Decoder::default, |decoder, task| match is_wanted() {
            true => self.outline(blocks[task], decoder).map(drop).map_err(drop),
            false => Err(()),
        });
        self.is_indexed.store(true, Ordering::Relaxed);
    }

    pub fn is_indexed(&self) -> bool {
        self.is_indexed.load(Ordering::Relaxed)
    }

    /// From the thread's first event to its last, on the axis.
    pub fn extent(&self, thread: ThreadIndex) -> RangeInclusive<u64> {
        let last = self.trace().blocks(thread).len() - 1;
        *self.span(BlockId { thread, number: 0 }).start()..=*self.span(BlockId { thread, number: last }).end()
    }

    fn trace(&self) -> &Trace {
        self.base.trace()
    }

    fn block(&self, id: BlockId) -> &Block {
        &self.trace().blocks(id.thread)[id.number]
    }

    fn position(&self, id: BlockId) -> usize {
        self.first_blocks[id.thread.get()] + id.number
    }

    fn span(&self, id: BlockId) -> RangeInclusive<u64> {
        let block = self.block(id);
        let clocks = self.trace().facts().clocks;
        match self.first_events.get(self.position(id)) {
            Some(&first) => first..=first + u64::from(block.events) - 1,
            None => block.first.main_ns(clocks)..=block.last.main_ns(clocks),
        }
    }

    /// The number of the thread's first block that is not `is_before`.
    fn first_block(&self, thread: ThreadIndex, is_before: impl Fn(RangeInclusive<u64>) -> bool) -> usize {
        let mut low = 0;
        let mut high = self.trace().blocks(thread).len();
        while low < high {
            let number = low.midpoint(high);
            (low, high) =
                if is_before(self.span(BlockId { thread, number })) { (number + 1, high) } else { (low, number) };
        }
        low
    }

    fn decode<'a>(&self, id: BlockId, decoder: &'a mut Decoder) -> Result<&'a Calls, SourceError> {
        decoder.decode(self.trace(), self.block(id), self.first_events.get(self.position(id)).copied())
    }

    fn ready_outline(&self, id: BlockId) -> Option<&Outline> {
        self.outlines[self.position(id)].get().map(|outline| &**outline)
    }

    fn outline(&self, id: BlockId, decoder: &mut Decoder) -> Result<&Outline, SourceError> {
        if let Some(outline) = self.ready_outline(id) {
            return Ok(outline);
        }
        let span = self.span(id);
        let cells = (u64::from(self.block(id).events) / self.events_a_cell).max(4);
        let outline = Outline::new(self.decode(id, decoder)?, span.end() - span.start(), cells);
        Ok(self.outlines[self.position(id)].get_or_init(|| Box::new(outline)))
    }

    /// The outermost `depth` of the calls that are open at a block's start, each with the block that it began in.
    fn open_before(
        &self,
        id: BlockId,
        depth: u32,
        decoder: &mut Decoder,
    ) -> Result<Vec<(BlockId, Slice)>, SourceError> {
        let mut stack = Vec::new();
        let mut missing = depth;
        for earlier in (0..id.number).rev().map(|number| BlockId { number, ..id }) {
            let floor = self.block(earlier).floor;
            if missing == 0 {
                break;
            } else if floor < missing {
                let opened = self.outline(earlier, decoder)?.opened().rev();
                stack.extend(opened.filter(|slice| slice.depth < missing).map(|slice| (earlier, *slice)));
                missing = floor;
            }
        }
        stack.reverse();
        Ok(stack)
    }

    /// How the calls at these depths end, which are open at a block's start. Innermost first.
    fn ends_from(
        &self,
        id: BlockId,
        depths: std::ops::Range<u32>,
        decoder: &mut Decoder,
    ) -> Result<Vec<End>, SourceError> {
        let mut ends = Vec::new();
        let mut open = depths.end;
        for (number, block) in self.trace().blocks(id.thread).iter().enumerate().skip(id.number) {
            if open <= depths.start {
                break;
            } else if block.floor < open {
                let closes = &self.outline(BlockId { number, ..id }, decoder)?.closes;
                ends.extend(closes.iter().skip(block.depth_before() - open as usize));
                open = block.floor;
            }
        }
        ends.truncate(depths.len());
        Ok(ends)
    }
}

fn threads(trace: &Trace) -> impl Iterator<Item = ThreadIndex> + use<> {
    (0..trace.threads().len() as u32).map(ThreadIndex)
}

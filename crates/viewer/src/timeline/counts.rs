//! Counts the calls that a search finds, and tells a call's place among them.

use std::ops::RangeInclusive;

use callreel_analysis::Selection;
use callreel_source::{SourceError, default_workers, share_out};

use super::decode::{Decoder, Slice};
use super::{BlockId, CallPlace, FoundCall, Timeline};

/// The blocks that have such calls, and how many each has.
pub type BlockCounts = Vec<(BlockId, u64)>;

impl Timeline {
    /// The calls of `methods`, by the selection's indices, that begin in `range`.
    pub fn count(
        &self,
        selection: &Selection,
        methods: &[bool],
        range: &RangeInclusive<u64>,
    ) -> Result<BlockCounts, SourceError> {
        let in_trace = self.in_trace(selection, methods);
        let blocks = selection.threads().iter().filter(|_| !in_trace.is_empty()).flat_map(|&thread| {
            let first = self.first_block(thread, |span| span.end() < range.start());
            (first..self.first_block(thread, |span| span.start() <= range.end()))
                .map(move |number| BlockId { thread, number })
        });
        let may_hold = |block: &BlockId| self.ready_outline(*block).is_none_or(|outline| outline.may_enter(&in_trace));
        let blocks: Vec<_> = blocks.filter(may_hold).collect();
        let new_worker = || (Decoder::default(), Vec::new());
        let workers = share_out(blocks.len(), default_workers(), new_worker, |(decoder, counts), task| {
            let mut count = 0;
            self.each_shown(selection, blocks[task], decoder, |slice| {
                count += u64::from(is_match(&slice, methods, range))
            })?;
            counts.extend((count > 0).then_some((blocks[task], count)));
            Ok::<_, SourceError>(())
        })?;
        Ok(workers.into_iter().flat_map(|(_, counts)| counts).collect())
    }

    /// From 1, in the order of [`Timeline::search`]. `counts` are those of the same methods and range.
    pub fn position_among(
        &self,
        selection: &Selection,
        methods: &[bool],
        range: &RangeInclusive<u64>,
        counts: &BlockCounts,
        call: &FoundCall,
    ) -> Result<u64, SourceError> {
        let mut position = 0;
        let mut decoder = Decoder::default();
        for &(block, count) in counts {
            let span = self.span(block);
            if *span.end() < call.slice.start {
                position += count;
            } else if *span.start() <= call.slice.start {
                self.each_shown(selection, block, &mut decoder, |slice| {
                    let is_reached =
                        (slice.start, CallPlace { block, ordinal: slice.ordinal }) <= (call.slice.start, call.id);
                    position += u64::from(is_reached && is_match(&slice, methods, range));
                })?;
            }
        }
        Ok(position)
    }
}

fn is_match(slice: &Slice, methods: &[bool], range: &RangeInclusive<u64>) -> bool {
    methods[slice.method.get()] && range.contains(&slice.start)
}

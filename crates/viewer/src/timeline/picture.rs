//! The calls that show in a stretch of some threads.

use std::borrow::Cow;
use std::ops::RangeInclusive;

use callreel_analysis::Selection;
use callreel_model::ThreadIndex;
use callreel_source::{SourceError, default_workers, share_out};

use super::decode::{Decoder, End, OPEN, Slice};
use super::lens::Lens;
use super::outline::Level;
use super::{BlockId, Timeline};

/// While the index is being built, a picture that lacks the outlines of more events than this is a draft.
const MOST_EVENTS_AWAITED: u64 = 4_000_000;

/// What is wanted of one thread.
#[derive(Clone, Copy, Debug)]
pub struct Track {
    pub thread: ThreadIndex,
    /// Cells are `1 << shift` wide.
    pub shift: u32,
    pub first_row: u32,
    pub rows: u32,
    /// Take only every n-th row, for a thread that is drawn squeezed.
    pub stride: u32,
}

#[derive(Debug, Default)]
pub struct Strip {
    /// Each after its callers. Depths are rows, and methods are the selection's.
    pub slices: Vec<Slice>,
    pub throws: Vec<u64>,
    /// How many rows the stretch has, wanted or not.
    pub rows: u32,
    /// It has only the calls that span blocks, and their ends are rough.
    pub is_draft: bool,
}

/// One block's part in a strip.
struct Piece<'a> {
    closes: Cow<'a, [End]>,
    level: Cow<'a, Level>,
    is_draft: bool,
}

impl Timeline {
    pub fn picture(
        &self,
        selection: &Selection,
        tracks: &[Track],
        range: RangeInclusive<u64>,
    ) -> Result<Vec<Strip>, SourceError> {
        let numbers_of = |track: &Track| {
            let first = self.first_block(track.thread, |span| span.end() < range.start());
            first..self.first_block(track.thread, |span| span.start() <= range.end())
        };
        let ids = |track: &Track| {
            let &Track { thread, shift, .. } = track;
            numbers_of(track).map(move |number| (BlockId { thread, number }, shift))
        };
        let blocks: Vec<_> = tracks.iter().flat_map(ids).collect();
        let awaited = blocks.iter().filter(|(id, _)| self.ready_outline(*id).is_none());
        let may_draft = !self.is_indexed()
            && self.trace().facts().has_times
            && awaited.map(|(id, _)| u64::from(self.block(*id).events)).sum::<u64>() > MOST_EVENTS_AWAITED;

        let new_worker = || (Decoder::default(), Vec::new());
        let workers = share_out(blocks.len(), default_workers(), new_worker, |(decoder, pieces), task| {
            let (id, shift) = blocks[task];
            self.piece(id, shift, &range, may_draft, decoder).map(|piece| pieces.push((task, piece)))
        })?;
        let mut pieces: Vec<_> = workers.into_iter().flat_map(|(_, pieces)| pieces).collect();
        pieces.sort_unstable_by_key(|(task, _)| *task);

        let mut pieces = pieces.into_iter().map(|(_, piece)| piece);
        let mut decoder = Decoder::default();
        let strip = |track: &Track| {
            let numbers = numbers_of(track);
            let first = BlockId { thread: track.thread, number: numbers.start };
            let whole = self.stitch(first, pieces.by_ref().take(numbers.len()), &mut decoder)?;
            Ok(narrow(&whole, selection, track, &range))
        };
        tracks.iter().map(strip).collect()
    }

    fn piece(
        &self,
        id: BlockId,
        shift: u32,
        range: &RangeInclusive<u64>,
        may_draft: bool,
        decoder: &mut Decoder,
    ) -> Result<Piece<'_>, SourceError> {
        if may_draft && self.ready_outline(id).is_none() {
            return Ok(self.draft(id, decoder));
        }
        let outline = self.outline(id, decoder)?;
        let level = match outline.level(shift) {
            Some(level) => Cow::Borrowed(level),
            None => {
                let calls = self.decode(id, decoder)?;
                Cow::Owned(Level::sieve(&calls.slices, &calls.throws, shift, range.clone()))
            }
        };
        Ok(Piece { closes: Cow::Borrowed(&outline.closes), level, is_draft: false })
    }

    /// What the trace's own index tells of a block, with no event decoded.
    fn draft(&self, id: BlockId, decoder: &mut Decoder) -> Piece<'_> {
        let trace = self.trace();
        let block = self.block(id);
        let next = trace.blocks(id.thread).get(id.number + 1);
        let after = next.map_or(&[][..], |next| decoder.replay.seek(trace, next));
        let opened = (0..).zip(after).skip(block.floor as usize).map(|(depth, call)| {
            let start = call.entered.main_ns(trace.facts().clocks);
            let method = call.method;
            let partial = call.partial;
            Slice { start, end: OPEN, method, depth, ordinal: 0, unwind: false, partial, has_entry: !partial }
        });
        let level = Level { slices: opened.collect(), ..Level::default() };
        let at = level.slices.first().map_or(*self.span(id).end(), |slice| slice.start);
        let closes = vec![End { at, ..End::default() }; block.depth_before() - block.floor as usize];
        Piece { closes: closes.into(), level: Cow::Owned(level), is_draft: true }
    }

    /// Joins consecutive pieces, with the calls that begin before the first or end after the last.
    fn stitch<'a>(
        &self,
        first: BlockId,
        pieces: impl Iterator<Item = Piece<'a>>,
        decoder: &mut Decoder,
    ) -> Result<Strip, SourceError> {
        let depth = self.trace().blocks(first.thread).get(first.number).map_or(0, |block| block.depth_before());
        let slices = self.open_before(first, depth as u32, decoder)?.into_iter().map(|(_, slice)| slice).collect();
        let mut strip = Strip { slices, ..Strip::default() };
        let mut open = Vec::from_iter(0..depth);
        let mut next = first;
        let close = |slices: &mut [Slice], open: &mut Vec<usize>, ends: &[End]| {
            let closed = open.drain(open.len() - ends.len()..).rev();
            closed.zip(ends).for_each(|(index, end)| slices[index].close(end));
        };
        for Piece { closes, level, is_draft } in pieces {
            close(&mut strip.slices, &mut open, &closes);
            let placed = (strip.slices.len()..).zip(&level.slices);
            open.extend(placed.filter(|(_, slice)| slice.end == OPEN).map(|(index, _)| index));
            strip.slices.extend(&level.slices);
            strip.throws.extend(&level.throws);
            strip.is_draft |= is_draft;
            next.number += 1;
        }
        let ends = self.ends_from(next, 0..open.len() as u32, decoder)?;
        close(&mut strip.slices, &mut open, &ends);
        Ok(strip)
    }
}

fn narrow(whole: &Strip, selection: &Selection, track: &Track, range: &RangeInclusive<u64>) -> Strip {
    let Level { slices, throws, .. } = Level::sieve(&whole.slices, &whole.throws, track.shift, range.clone());
    let mut lens = Lens::new(selection, track.thread, &[]);
    let mut rows = 0;
    let is_wanted = |slice: &Slice| {
        rows = rows.max(slice.depth + 1);
        let offset = slice.depth.checked_sub(track.first_row);
        offset.is_some_and(|offset| offset % track.stride == 0 && offset / track.stride < track.rows)
    };
    let slices = slices.iter().filter_map(|slice| lens.apply(slice)).filter(is_wanted).collect();
    Strip { slices, throws, rows, is_draft: whole.is_draft }
}

//! Streams a selection's events in order, a block at a time.

use std::ops::{Deref, Range};
use std::vec;

use callreel_model::{Call, CallSink, Exit, MethodIndex, ThreadIndex};
use callreel_source::SourceError;

use crate::Selection;
use crate::player::Player;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    Enter(Call),
    /// Ends the innermost open call, which it repeats.
    Exit(Call, Exit),
}

/// Narrows a walk without changing any call, so that it can skip blocks.
///
/// The walk yields every call that overlaps the time range, whole and under its true callers, and may yield others.
/// Times are on the wall clock, or on the CPU clock if that is the only one.
#[derive(Clone, Debug, Default)]
pub struct Restriction {
    /// `None` keeps all of the selection's threads.
    pub threads: Option<Vec<ThreadIndex>>,
    pub from_ns: Option<u64>,
    pub until_ns: Option<u64>,
}

/// The next events of one thread. A thread's batches come together, and between them are well nested.
pub struct Batch<'a> {
    pub thread: ThreadIndex,
    /// Never empty. Times never go back within a thread.
    pub events: &'a [Event],
    /// For a progress bar whose total is [`Selection::work`].
    pub work: u64,
}

/// `S` is `&Selection`, or an `Arc` for a walk that must own what it reads.
pub struct Walk<S> {
    selection: S,
    restriction: Restriction,
    threads: vec::IntoIter<ThreadIndex>,
    thread: ThreadIndex,
    blocks: Range<usize>,
    player: Player,
    collector: Collector,
    /// Past the restriction's end: the lowest that the unfiltered stack has been since.
    floor: Option<u32>,
}

#[derive(Default)]
struct Collector {
    events: Vec<Event>,
    depth: usize,
    /// Past the restriction's end: how many of the calls that were open there still are. Only their exits are kept.
    awaited: Option<usize>,
}

impl CallSink for Collector {
    #[inline]
    fn enter(&mut self, call: &Call) {
        self.depth += 1;
        if self.awaited.is_none() {
            self.events.push(Event::Enter(*call));
        }
    }

    #[inline]
    fn exit(&mut self, call: &Call, _: Option<MethodIndex>, exit: Exit) {
        self.depth -= 1;
        if self.awaited.is_none_or(|awaited| self.depth < awaited) {
            self.awaited = self.awaited.and(Some(self.depth));
            self.events.push(Event::Exit(*call, exit));
        }
    }
}

impl Selection {
    /// Every event, thread by thread.
    pub fn walk(&self) -> Walk<&Self> {
        Walk::new(self, Restriction::default())
    }
}

impl<S: Deref<Target = Selection>> Walk<S> {
    pub fn new(selection: S, restriction: Restriction) -> Self {
        let mut threads = restriction.threads.clone().unwrap_or_else(|| selection.threads().to_vec());
        threads.retain(|thread| selection.threads().binary_search(thread).is_ok());
        threads.sort_unstable();
        threads.dedup();
        // Compensated times are not those of the index.
        let restriction = if selection.filters().compensate { Restriction::default() } else { restriction };

        Self {
            selection,
            restriction,
            threads: threads.into_iter(),
            thread: Default::default(),
            blocks: Default::default(),
            player: Default::default(),
            collector: Default::default(),
            floor: Default::default(),
        }
    }

    /// `None` at the end. After an error the walk is at its end.
    pub fn next_batch(&mut self) -> Result<Option<Batch<'_>>, SourceError> {
        self.collector.events.clear();
        let mut work = 0;
        while self.collector.events.is_empty() {
            let played = if self.blocks.is_empty() || self.collector.awaited == Some(0) {
                let Some(thread) = self.threads.next() else { return Ok(None) };
                self.start_thread(thread).map(|()| 0)
            } else {
                self.play_block()
            };
            work += played.inspect_err(|_| (self.threads, self.blocks) = Default::default())?;
        }
        Ok(Some(Batch { thread: self.thread, events: &self.collector.events, work }))
    }

    fn start_thread(&mut self, thread: ThreadIndex) -> Result<(), SourceError> {
        let selection = &*self.selection;
        let blocks = selection.trace().blocks(thread);
        let clocks = selection.trace().facts().clocks;
        let mut range = selection.block_range(thread);
        let from = self.restriction.from_ns.unwrap_or(0);
        let until = self.restriction.until_ns.unwrap_or(u64::MAX);
        let wanted = blocks.partition_point(|block| block.last.main_ns(clocks) < from);
        if wanted == blocks.len() || blocks[0].first.main_ns(clocks) > until {
            range.end = range.start;
        }
        let later_starts = range.start + 1..range.end.min(wanted + 1);
        range.start = later_starts.rev().find(|block| selection.can_resume(thread, *block)).unwrap_or(range.start);
        self.thread = thread;
        self.floor = None;
        self.collector.depth = 0;
        self.collector.awaited = None;
        if !range.is_empty() {
            self.player.start(selection, thread, range.start, true, &mut self.collector)?;
        }
        self.blocks = range;
        Ok(())
    }

    fn play_block(&mut self) -> Result<u64, SourceError> {
        let selection = &*self.selection;
        let thread = self.thread;
        let blocks = selection.trace().blocks(thread);
        let mut number = self.blocks.start;
        if let Some(floor) = self.floor {
            // No awaited call ends in a block whose stack stays above them.
            let is_idle = |block: usize| blocks[block].floor >= floor && selection.can_resume(thread, block + 1);
            number = (number..self.blocks.end - 1).find(|block| !is_idle(*block)).unwrap_or(self.blocks.end - 1);
            if number > self.blocks.start {
                self.collector.depth = 0;
                self.player.start(selection, thread, number, true, &mut self.collector)?;
            }
        }
        self.player.play(selection, thread, number, &mut self.collector)?;
        self.blocks.start = number + 1;
        let block = &blocks[number];
        let clocks = selection.trace().facts().clocks;
        if let Some(floor) = &mut self.floor {
            *floor = block.floor.min(*floor);
        } else if self.restriction.until_ns.is_some_and(|until| block.last.main_ns(clocks) > until) {
            self.floor = Some(block.depth_after() as u32);
            self.collector.awaited = Some(self.collector.depth);
        }
        Ok(block.events.into())
    }
}

//! Plays a thread's blocks into a sink, through the filters if there are any.

use callreel_model::{Call, CallSink, ThreadIndex};
use callreel_source::{Replay, SourceError};

use crate::Selection;
use crate::filter::{Filter, FilterState};

#[derive(Default)]
pub(crate) struct Player {
    replay: Replay,
    filter: FilterState,
}

impl Player {
    /// Moves to a block and enters the calls that are open there. The block must be the first of the selection's
    /// range, or one at which it can resume.
    pub fn start(
        &mut self,
        selection: &Selection,
        thread: ThreadIndex,
        block: usize,
        needs_ids: bool,
        sink: &mut impl CallSink,
    ) -> Result<(), SourceError> {
        let blocks = selection.trace().blocks(thread);
        let stack = match needs_ids {
            true => self.replay.seek_with_ids(selection.trace(), thread, block)?,
            false => self.replay.seek(selection.trace(), &blocks[block]),
        };
        if selection.is_plain() {
            stack.iter().for_each(|call| sink.enter(call));
        } else {
            let latest = block.checked_sub(1).map(|previous| blocks[previous].last).unwrap_or_default();
            self.filter.start(selection, selection.windows(selection.thread(thread).id), stack, latest, sink);
        }
        Ok(())
    }

    pub fn play(
        &mut self,
        selection: &Selection,
        thread: ThreadIndex,
        block: usize,
        sink: &mut impl CallSink,
    ) -> Result<(), SourceError> {
        let trace = selection.trace();
        let block = &selection.trace().blocks(thread)[block];
        if selection.is_plain() {
            return self.replay.play(trace, block, sink);
        }
        self.filter.enter_block(selection, block);
        let windows = selection.windows(selection.thread(thread).id);
        self.replay.play(trace, block, &mut Filter { selection, windows, state: &mut self.filter, sink })
    }

    /// The calls that the sink has seen begin and not end, outermost first.
    pub fn open_calls(&self, selection: &Selection) -> &[Call] {
        if selection.is_plain() { self.replay.stack() } else { self.filter.open_calls() }
    }
}

//! Sums a selection's calls on several cores.
//!
//! Each thread is cut into runs of blocks. A run begins by entering the calls that are open at its start, with their
//! true entry times, and ends by leaving those still open. A fold that counts a call only at its exit therefore counts
//! it once and whole, however the runs fall.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{iter, panic, thread};

use callreel_model::{Call, CallSink, ThreadIndex};
use callreel_source::{Progress, SourceError};

use crate::Selection;
use crate::player::Player;

pub trait Fold: CallSink + Send {
    /// Whether each thread must come as one run, because what happens at an exit depends on more than the stack.
    const NEEDS_WHOLE_THREADS: bool = false;

    /// A run begins.
    fn begin(&mut self, _thread: ThreadIndex) {}

    /// The run ends inside this call, whose exit is in another run. Innermost first.
    fn leave(&mut self, _call: &Call) {}
}

/// Results never depend on this.
#[derive(Clone, Copy, Debug)]
pub struct Parallelism {
    pub workers: usize,
    /// A run has at least this many events, unless its thread ends first.
    pub run_events: u64,
}

impl Default for Parallelism {
    fn default() -> Self {
        // Each worker has its own tables, so memory grows with their number.
        const MAX_WORKERS: usize = 8;
        Self { workers: thread::available_parallelism().map_or(1, usize::from).min(MAX_WORKERS), run_events: 1 << 18 }
    }
}

struct Run {
    thread: ThreadIndex,
    blocks: Range<usize>,
}

impl Selection {
    /// Returns one fold for each worker. Between them they have seen each call exit once.
    pub fn fold<F: Fold>(
        &self,
        progress: &dyn Progress,
        new_fold: impl Fn() -> F + Sync,
    ) -> Result<Vec<F>, SourceError> {
        let (runs, next_run) = (self.runs(F::NEEDS_WHOLE_THREADS), AtomicUsize::new(0));
        progress.begin("reading", self.work());
        let work = || {
            let (mut fold, mut player) = (new_fold(), Player::default());
            for number in iter::repeat_with(|| next_run.fetch_add(1, Ordering::Relaxed)).take_while(|n| *n < runs.len())
            {
                if let Err(error) = self.play_run(&runs[number], &mut player, &mut fold, progress) {
                    next_run.store(runs.len(), Ordering::Relaxed);
                    return Err((number, error));
                }
            }
            Ok(fold)
        };
        let mut outcomes: Vec<_> = thread::scope(|scope| {
            // If no thread can be started, this one does all the work.
            let spawn = |_| thread::Builder::new().spawn_scoped(scope, work).ok();
            let helpers: Vec<_> = (1..self.parallelism.workers.min(runs.len())).filter_map(spawn).collect();
            let own = work();
            let joined =
                helpers.into_iter().map(|helper| helper.join().unwrap_or_else(|cause| panic::resume_unwind(cause)));
            joined.chain([own]).collect()
        });
        // The earliest damage is the one that a serial read would report.
        outcomes.sort_by_key(|outcome| outcome.as_ref().err().map(|(number, _)| *number));
        outcomes.into_iter().map(|outcome| outcome.map_err(|(_, error)| error)).collect()
    }

    fn play_run(
        &self,
        run: &Run,
        player: &mut Player,
        fold: &mut impl Fold,
        progress: &dyn Progress,
    ) -> Result<(), SourceError> {
        fold.begin(run.thread);
        player.start(self, run.thread, run.blocks.start, fold);
        for block in run.blocks.clone() {
            player.play(self, run.thread, block, fold)?;
            progress.advance(self.trace().blocks(run.thread)[block].events.into());
        }
        player.open_calls(self).iter().rev().for_each(|call| fold.leave(call));
        Ok(())
    }

    fn runs(&self, whole_threads: bool) -> Vec<Run> {
        let mut runs = Vec::new();
        for &thread in self.threads() {
            let (blocks, range) = (self.trace().blocks(thread), self.block_range(thread));
            let (mut start, mut events) = (range.start, 0);
            for block in range.clone() {
                events += u64::from(blocks[block].events);
                // Restoring a stack must stay cheap beside the run that it serves.
                let is_long = events >= self.parallelism.run_events.max(blocks[block].depth_after() as u64);
                if block + 1 == range.end || (is_long && !whole_threads && self.can_resume(thread, block + 1)) {
                    runs.push(Run { thread, blocks: start..block + 1 });
                    (start, events) = (block + 1, 0);
                }
            }
        }
        runs
    }
}

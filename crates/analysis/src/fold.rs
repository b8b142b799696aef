//! Sums a selection's calls on several cores.
//!
//! Each thread is cut into runs of blocks. A run begins by entering the calls that are open at its start, with their
//! true entry times, and ends by leaving those still open. A fold that counts a call only at its exit therefore counts
//! it once and whole, however the runs fall.

use std::ops::Range;

use callreel_model::{Call, CallSink, MethodIndex, ThreadIndex, Times};
use callreel_source::{Progress, SourceError, Totaller, share_out};

use crate::Selection;
use crate::idle::WithoutIdle;
use crate::player::Player;

pub trait Fold: CallSink + Send {
    /// Whether each thread must come as one run, because what happens at an exit depends on more than the stack.
    const NEEDS_WHOLE_THREADS: bool = false;

    /// Whether the calls that are open at a run's start need their ids, which costs some decoding.
    const NEEDS_IDS: bool = false;

    /// Whether a call's exit is to find it begun later by the idle time inside it, if the selection leaves that out.
    const SKIPS_IDLE_TIME: bool = true;

    /// A run begins.
    fn begin(&mut self, _thread: ThreadIndex) {}

    /// The calls that are open at the run's start have been entered. The thread's previous run was suspended at `at`.
    fn resume(&mut self, _at: Times) {}

    /// The run's last event has passed. `at` is its recorded time, even if the filters dropped it.
    fn suspend(&mut self, _at: Times) {}

    /// The run ends inside this call, whose exit is in another run. Innermost first.
    fn leave(&mut self, _call: &Call) {}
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
        let runs = self.runs(|thread| F::NEEDS_WHOLE_THREADS || F::SKIPS_IDLE_TIME && self.is_ever_idle(thread));
        progress.begin("reading", self.work());
        let new_worker = || (new_fold(), Player::default());
        let workers = share_out(runs.len(), self.parallelism.workers, new_worker, |(fold, player), number| {
            self.play_run(&runs[number], player, fold, progress)
        })?;
        Ok(workers.into_iter().map(|(fold, _)| fold).collect())
    }

    /// Each worker's totals by method, and its state, if any, to which `each` has added the single calls.
    /// The selection must be plain.
    pub(crate) fn totals<S: Send>(
        &self,
        progress: &dyn Progress,
        new_state: impl Fn() -> Option<S> + Sync,
        each: fn(&mut S, &[(MethodIndex, Times)]),
    ) -> Result<Vec<(Totaller<'_>, Option<S>)>, SourceError> {
        let runs = self.runs(|_| false);
        progress.begin("reading", self.work());
        let new_worker = || (Totaller::new(self.trace()), new_state());
        share_out(runs.len(), self.parallelism.workers, new_worker, |(totaller, state), number| {
            let Run { thread, blocks } = &runs[number];
            let (before, blocks) = self.trace().blocks(*thread)[..blocks.end].split_at(blocks.start);
            progress.advance(blocks.iter().map(|block| u64::from(block.events)).sum());
            match state {
                Some(state) => totaller.add(before.last(), blocks, Some(&mut |calls| each(state, calls))),
                None => totaller.add(before.last(), blocks, None),
            }
        })
    }

    fn play_run<F: Fold>(
        &self,
        run: &Run,
        player: &mut Player,
        fold: &mut F,
        progress: &dyn Progress,
    ) -> Result<(), SourceError> {
        let blocks = self.trace().blocks(run.thread);
        let resumed_at = blocks[..run.blocks.start].last().map(|block| block.last).unwrap_or_default();
        fold.begin(run.thread);
        if F::SKIPS_IDLE_TIME && self.is_ever_idle(run.thread) {
            let mut sink = WithoutIdle::new(fold, self.waits_with_idle(self.thread(run.thread).id));
            player.start(self, run.thread, run.blocks.start, F::NEEDS_IDS, &mut sink)?;
            sink.sink.resume(resumed_at);
            self.play_blocks(run, player, &mut sink, progress)?;
            sink.failure.map_or(Ok(()), Err)?;
        } else {
            player.start(self, run.thread, run.blocks.start, F::NEEDS_IDS, fold)?;
            fold.resume(resumed_at);
            self.play_blocks(run, player, fold, progress)?;
        }
        fold.suspend(blocks[run.blocks.end - 1].last);
        player.open_calls(self).iter().rev().for_each(|call| fold.leave(call));
        Ok(())
    }

    fn play_blocks(
        &self,
        run: &Run,
        player: &mut Player,
        sink: &mut impl CallSink,
        progress: &dyn Progress,
    ) -> Result<(), SourceError> {
        for block in run.blocks.clone() {
            player.play(self, run.thread, block, sink)?;
            progress.advance(self.trace().blocks(run.thread)[block].events.into());
        }
        Ok(())
    }

    fn runs(&self, is_whole: impl Fn(ThreadIndex) -> bool) -> Vec<Run> {
        let mut runs = Vec::new();
        for &thread in self.threads() {
            let blocks = self.trace().blocks(thread);
            let range = self.block_range(thread);
            let mut start = range.start;
            let is_whole = is_whole(thread);
            let mut events = 0;
            for block in range.clone() {
                events += u64::from(blocks[block].events);
                // Restoring a stack must stay cheap beside the run that it serves.
                let is_long = events >= self.parallelism.run_events.max(blocks[block].depth_after() as u64);
                if block + 1 == range.end || (is_long && !is_whole && self.can_resume(thread, block + 1)) {
                    runs.push(Run { thread, blocks: start..block + 1 });
                    start = block + 1;
                    events = 0;
                }
            }
        }
        runs
    }
}

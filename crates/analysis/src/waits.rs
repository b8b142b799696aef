//! Time in which threads could not run, by kind and by the method that was innermost.

use callreel_model::note::{Span, Wait, WaitKind};
use callreel_model::{Call, CallSink, Exit, MethodIndex, ThreadIndex};
use callreel_source::SourceError;
use foldhash::HashMap;

use crate::Selection;
use crate::player::Player;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct WaitTotals {
    ns: [u64; WaitKind::ALL.len()],
}

impl WaitTotals {
    pub fn add(&mut self, kind: WaitKind, ns: u64) {
        self.ns[kind as usize] = self.ns[kind as usize].saturating_add(ns);
    }

    pub fn absorb(&mut self, other: &Self) {
        other.by_kind().for_each(|(kind, ns)| self.add(kind, ns));
    }

    pub fn remove(&mut self, other: &Self) {
        other.by_kind().for_each(|(kind, ns)| self.ns[kind as usize] = self.ns[kind as usize].saturating_sub(ns));
    }

    /// The kinds that took any time.
    pub fn by_kind(&self) -> impl Iterator<Item = (WaitKind, u64)> {
        WaitKind::ALL.into_iter().zip(self.ns).filter(|(_, ns)| *ns > 0)
    }

    pub fn total_ns(&self) -> u64 {
        self.ns.into_iter().fold(0, u64::saturating_add)
    }
}

impl Selection {
    /// A thread's waits in order, unfiltered.
    pub fn recorded_waits(&self, thread: ThreadIndex) -> &[Wait] {
        let (waits, id) = (&self.trace().notes().waits, self.thread(thread).id);
        &waits[waits.partition_point(|wait| wait.thread < id)..waits.partition_point(|wait| wait.thread <= id)]
    }

    /// Calls `each` with the thread, the innermost of the selection's calls, the kind and the time of each wait.
    pub(crate) fn attribute_waits(
        &self,
        mut each: impl FnMut(ThreadIndex, Option<MethodIndex>, WaitKind, u64),
    ) -> Result<(), SourceError> {
        let filters = self.filters();
        // A note names the innermost call of all, which these filters may have removed.
        let needs_stacks =
            self.trace().facts().clocks.has_wall() && !(filters.focus.is_empty() && filters.hide.is_empty());
        let mut player = Player::with_recorded_times();
        for &thread in self.threads() {
            let waits = self.recorded_waits(thread).iter().filter_map(|wait| Some((wait, self.clip(wait.span)?)));
            let mut waits = waits.peekable();
            let blocks = self.block_range(thread);
            if needs_stacks && waits.peek().is_some() && !blocks.is_empty() {
                let passed = |now_ns, innermost| {
                    while let Some((wait, span)) = waits.next_if(|(_, it)| it.start_ns + it.duration_ns / 2 < now_ns) {
                        each(thread, innermost, wait.kind, span.duration_ns);
                    }
                };
                let mut follower = Follower { innermost: None, passed };
                player.start(self, thread, blocks.start, &mut follower);
                blocks.into_iter().try_for_each(|block| player.play(self, thread, block, &mut follower))?;
            }
            for (wait, span) in waits {
                let noted = wait.method.and_then(|id| self.trace().method_index(id)).filter(|_| !needs_stacks);
                each(thread, noted.map(|method| self.translate(method)), wait.kind, span.duration_ns);
            }
        }
        Ok(())
    }

    pub(crate) fn waits_by_method(&self) -> Result<HashMap<MethodIndex, WaitTotals>, SourceError> {
        let mut totals = HashMap::<_, WaitTotals>::default();
        self.attribute_waits(|_, method, kind, ns| {
            if let Some(method) = method {
                totals.entry(method).or_default().add(kind, ns);
            }
        })?;
        Ok(totals)
    }

    /// The length of each of the collector's pauses, as far as it is inside the time range.
    pub fn gc_pause_lengths(&self) -> impl Iterator<Item = u64> {
        self.trace().notes().gc_pauses.iter().filter_map(|pause| Some(self.clip(*pause)?.duration_ns))
    }

    /// The part that is inside the time range.
    pub fn clip(&self, span: Span) -> Option<Span> {
        let start = span.start_ns.max(self.filters().from_ns.unwrap_or(0));
        let end = span.start_ns.saturating_add(span.duration_ns).min(self.filters().until_ns.unwrap_or(u64::MAX));
        (start < end).then(|| Span { start_ns: start, duration_ns: end - start })
    }
}

/// Tells `passed` of each event's wall time, and which method was innermost until then.
struct Follower<F> {
    innermost: Option<MethodIndex>,
    passed: F,
}

impl<F: FnMut(u64, Option<MethodIndex>)> CallSink for Follower<F> {
    fn enter(&mut self, call: &Call) {
        (self.passed)(call.entered.wall_ns, self.innermost.replace(call.method));
    }

    fn exit(&mut self, call: &Call, caller: Option<MethodIndex>, exit: Exit) {
        (self.passed)(exit.at.wall_ns, Some(call.method));
        self.innermost = caller;
    }
}

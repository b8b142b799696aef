//! What a method's row gains when its suspended calls count whole.

use callreel_model::note::Span;
use callreel_model::{Call, CallSink, Exit, MethodIndex, ThreadIndex, Times};
use callreel_source::{Progress, SourceError};
use foldhash::HashMap;

use crate::histogram::Histogram;
use crate::suspended::{Stretch, SuspendedCall, SuspendedCalls, resumed_methods};
use crate::{Fold, Selection};

#[derive(Default)]
pub(crate) struct SuspendedSums {
    /// To be added to the inclusive time of all its stretches. It may be negative, and then wraps.
    pub inclusive: Times,
    /// The time for which it was the innermost suspended call.
    pub waited_ns: u64,
    /// Its calls that are partial, though their first stretches are not.
    pub partial: u64,
    pub histogram: Histogram,
    /// The first and the later stretches that are open.
    open: [u32; 2],
}

struct Summer<'a> {
    selection: &'a Selection,
    calls: &'a SuspendedCalls,
    /// By method: that of the row, and whether it stands for later stretches.
    rows: &'a [Option<(MethodIndex, bool)>],
    thread: ThreadIndex,
    sums: HashMap<MethodIndex, SuspendedSums>,
}

impl Selection {
    /// For each method that stands for later stretches, the method whose they are. Grouping leaves none.
    pub(crate) fn resumed_methods(&self) -> HashMap<MethodIndex, MethodIndex> {
        let pairs = resumed_methods(self.trace())
            .into_iter()
            .map(|(later, first)| (self.translate(later), self.translate(first)));
        pairs.filter(|(later, first)| later != first).collect()
    }

    /// Each worker's, for the methods that can suspend.
    pub(crate) fn suspended_sums(
        &self,
        resumed: &HashMap<MethodIndex, MethodIndex>,
        progress: &dyn Progress,
    ) -> Result<Vec<(MethodIndex, SuspendedSums)>, SourceError> {
        if resumed.is_empty() || self.only_counts() {
            return Ok(Vec::new());
        }
        let calls = self.suspended_calls()?;
        let mut rows = vec![None; self.methods().len()];
        for method in calls.iter().map(|call| self.translate(call.first().call.method)).chain(resumed.values().copied())
        {
            rows[method.get()] = Some((method, false));
        }
        resumed.iter().for_each(|(later, first)| rows[later.get()] = Some((*first, true)));
        let new =
            || Summer { selection: self, calls, rows: &rows, thread: ThreadIndex::default(), sums: HashMap::default() };
        Ok(self.fold(progress, new)?.into_iter().flat_map(|summer| summer.sums).collect())
    }
}

impl Summer<'_> {
    /// `is_outermost` on its thread. The call that awaits a recursive one has all its time already.
    fn add_gaps(&self, call: &SuspendedCall, is_outermost: bool, sums: &mut SuspendedSums) {
        let clipped_ns = |span| self.selection.clip(span).map_or(0, |span| span.duration_ns);
        let mut more_ns = 0_u64;
        for gap in self.calls.gaps(call) {
            let own = Span::between(gap.span.end_ns() - gap.own_ns, gap.span.end_ns());
            let is_hidden = gap.callee.is_some_and(|callee| self.selection.is_hidden(callee.first().call.method));
            sums.waited_ns = sums.waited_ns.saturating_add(clipped_ns(if is_hidden { gap.span } else { own }));
            more_ns = more_ns.saturating_add(clipped_ns(gap.span));
        }
        if self.calls.is_recursive(call) || !is_outermost {
            let is_kept = |it: &&Stretch| self.selection.threads().binary_search(&it.thread).is_ok();
            more_ns =
                call.stretches[1..].iter().filter(is_kept).map(|it| clipped_ns(it.span())).fold(0, u64::wrapping_sub);
        }
        sums.inclusive.wall_ns = sums.inclusive.wall_ns.wrapping_add(more_ns);
    }
}

impl CallSink for Summer<'_> {
    fn enter(&mut self, call: &Call) {
        if let Some((row, is_later)) = self.rows[call.method.get()] {
            self.sums.entry(row).or_default().open[usize::from(is_later)] += 1;
        }
    }

    fn exit(&mut self, call: &Call, _: Option<MethodIndex>, exit: Exit) {
        let Some((row, is_later)) = self.rows[call.method.get()] else { return };
        self.leave(call);
        let mut sums = self.sums.remove(&row).unwrap_or_default();
        let took = exit.at.since(call.entered);
        if sums.open[usize::from(is_later)] == 0 && sums.open[usize::from(!is_later)] > 0 {
            sums.inclusive = sums.inclusive.since(took);
        }
        let whole = self.calls.get(self.thread, call.id);
        if let Some(whole) = whole {
            self.add_gaps(whole, sums.open == [0, 0], &mut sums);
        }
        if !is_later && !exit.partial {
            match whole.map(|whole| (whole, self.selection.end_of(whole))) {
                Some((_, end)) if end.partial => sums.partial += 1,
                Some((whole, _)) => sums.histogram.record(whole.took()),
                None => sums.histogram.record(took),
            }
        }
        self.sums.insert(row, sums);
    }
}

impl Fold for Summer<'_> {
    const NEEDS_IDS: bool = true;

    fn begin(&mut self, thread: ThreadIndex) {
        self.thread = thread;
    }

    fn leave(&mut self, call: &Call) {
        if let Some((row, is_later)) = self.rows[call.method.get()] {
            self.sums.entry(row).or_default().open[usize::from(is_later)] -= 1;
        }
    }
}

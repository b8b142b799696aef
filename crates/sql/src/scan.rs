//! Reads the calls that a query may want, and as few others as it can.

use std::ops::RangeInclusive;
use std::sync::Arc;

use callreel_analysis::{CallRow, CallRows, Event, Restriction, Selection, Walk};
use callreel_model::ThreadIndex;
use callreel_source::{Progress, SourceError};

/// What a query asks of `calls`. Times are on the trace's main clock.
pub(crate) struct Wanted {
    pub threads: Vec<ThreadIndex>,
    pub start_ns: RangeInclusive<u64>,
    pub end_ns: RangeInclusive<u64>,
    /// A call's own time takes all its callees, so nothing inside a wanted call can be skipped.
    pub needs_callees: bool,
}

impl Wanted {
    /// Reading may begin here.
    fn skip_until_ns(&self) -> u64 {
        if self.needs_callees { *self.start_ns.start() } else { *self.start_ns.start().max(self.end_ns.start()) }
    }

    /// After this, only the exits of open calls matter.
    fn skim_from_ns(&self) -> u64 {
        if self.needs_callees { *self.end_ns.end() } else { *self.start_ns.end().min(self.end_ns.end()) }
    }
}

pub(crate) struct Scan {
    selection: Arc<Selection>,
    wanted: Wanted,
    walk: Option<Walk<Arc<Selection>>>,
    calls: CallRows,
}

impl Scan {
    pub fn new(selection: Arc<Selection>, mut wanted: Wanted) -> Self {
        wanted.threads.reverse();
        Self { calls: CallRows::new(&selection), selection, wanted, walk: None }
    }

    /// Replaces `rows` with the next ones, and leaves it empty at the end.
    pub fn next_rows(&mut self, rows: &mut Vec<CallRow>, progress: &dyn Progress) -> Result<(), SourceError> {
        let clocks = self.selection.trace().facts().clocks;
        let wanted = &mut self.wanted;
        rows.clear();
        while rows.is_empty() {
            let Some(walk) = &mut self.walk else {
                let Some(thread) = wanted.threads.pop() else { return Ok(()) };
                let from_ns = Some(wanted.skip_until_ns());
                let until_ns = Some(wanted.skim_from_ns());
                let restriction = Restriction { threads: Some(vec![thread]), from_ns, until_ns };
                self.walk = Some(Walk::new(self.selection.clone(), restriction));
                self.calls.restart();
                continue;
            };
            let Some(batch) = walk.next_batch()? else {
                self.walk = None;
                continue;
            };
            progress.advance(batch.work);
            self.calls.take(&batch, rows);
            rows.retain(|row| {
                wanted.start_ns.contains(&row.entered.main_ns(clocks))
                    && wanted.end_ns.contains(&row.entered.plus(row.inclusive).main_ns(clocks))
            });
            let now = match batch.events[batch.events.len() - 1] {
                Event::Enter(call) => call.entered,
                Event::Exit(_, exit) => exit.at,
            };
            let mut open_since = self.calls.open_since().map(|entered| entered.main_ns(clocks));
            if now.main_ns(clocks) > *wanted.start_ns.end() && !open_since.any(|ns| wanted.start_ns.contains(&ns)) {
                self.walk = None;
            }
        }
        Ok(())
    }
}

//! What each thread did.

use callreel_model::{Call, CallSink, Exit, MethodIndex, ThreadId, ThreadIndex, Times};
use callreel_source::{Progress, SourceError};

use crate::{Fold, Selection, WaitTotals};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ThreadRow {
    pub id: ThreadId,
    pub name: String,
    /// The times of its first and last event, whatever the filters.
    pub first: Times,
    pub last: Times,
    pub activity: Activity,
    /// Those outside traced calls included, unless the selection has a focus.
    pub waits: WaitTotals,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Activity {
    pub calls: u64,
    pub unwinds: u64,
    pub partial: u64,
    pub max_depth: u32,
    /// The time inside traced calls.
    pub traced: Times,
}

#[derive(Default)]
struct Tally {
    finished: Vec<(ThreadIndex, Activity)>,
    thread: ThreadIndex,
    current: Activity,
    depth: u32,
}

impl CallSink for Tally {
    #[inline]
    fn enter(&mut self, _: &Call) {
        self.depth += 1;
        self.current.max_depth = self.current.max_depth.max(self.depth);
    }

    #[inline]
    fn exit(&mut self, call: &Call, caller: Option<MethodIndex>, exit: Exit) {
        self.depth -= 1;
        self.current.calls += 1;
        self.current.unwinds += u64::from(exit.unwind);
        self.current.partial += u64::from(exit.partial);
        if caller.is_none() {
            self.current.traced = self.current.traced.plus(exit.at.since(call.entered));
        }
    }
}

impl Fold for Tally {
    fn begin(&mut self, thread: ThreadIndex) {
        if self.current.max_depth > 0 {
            self.finished.push((self.thread, std::mem::take(&mut self.current)));
        }
        (self.thread, self.depth) = (thread, 0);
    }
}

impl Selection {
    /// The threads that have calls, by id.
    pub fn thread_rows(&self, progress: &dyn Progress) -> Result<Vec<ThreadRow>, SourceError> {
        let mut totals = vec![(Activity::default(), WaitTotals::default()); self.trace().threads().len()];
        for tally in self.fold(progress, Tally::default)? {
            for (thread, run) in
                tally.finished.into_iter().chain([(tally.thread, tally.current)]).filter(|(_, run)| run.max_depth > 0)
            {
                let (total, _) = &mut totals[thread.get()];
                total.calls += run.calls;
                total.unwinds += run.unwinds;
                total.partial += run.partial;
                total.max_depth = total.max_depth.max(run.max_depth);
                total.traced = total.traced.plus(run.traced);
            }
        }
        self.attribute_waits(|thread, method, kind, ns| {
            if method.is_some() || self.filters().focus.is_empty() {
                totals[thread.get()].1.add(kind, ns);
            }
        })?;
        let active = self.trace().threads().iter().zip(totals).filter(|(_, (activity, _))| activity.calls > 0);
        let rows = active.map(|(thread, (activity, waits))| ThreadRow {
            id: thread.id,
            name: thread.name.clone(),
            first: thread.first,
            last: thread.last,
            activity,
            waits,
        });
        Ok(rows.collect())
    }
}

//! What each thread did.

use std::collections::BTreeMap;

use callreel_model::{Call, CallSink, Exit, MethodIndex, ThreadId, ThreadIndex, Times};
use callreel_source::{Progress, SourceError};

use crate::{Estimate, Fold, Selection, WaitTotals};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ThreadFigures {
    pub id: ThreadId,
    pub name: String,
    /// The times of its first and last event, whatever the filters. With no events, those of its samples.
    pub first: Times,
    pub last: Times,
    pub activity: Activity,
    /// Those outside traced calls included, unless the selection has a focus.
    pub waits: WaitTotals,
    /// The time in its calls that was left out as idle, whatever the other filters.
    pub idle_ns: u64,
    /// Two standard errors of the time in counted calls that no traced call holds.
    pub error: Times,
    /// Its calls and unwinds are those on the timeline, and the trace has counted ones too.
    pub is_lower_bound: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Activity {
    pub calls: u64,
    pub unwinds: u64,
    pub partial: u64,
    pub max_depth: u32,
    /// The time inside traced or counted calls.
    pub traced: Times,
}

#[derive(Default)]
struct ActivityFold {
    finished: Vec<(ThreadIndex, Activity)>,
    thread: ThreadIndex,
    current: Activity,
    depth: u32,
}

impl CallSink for ActivityFold {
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

impl Fold for ActivityFold {
    fn begin(&mut self, thread: ThreadIndex) {
        if self.current.max_depth > 0 {
            self.finished.push((self.thread, std::mem::take(&mut self.current)));
        }
        self.thread = thread;
        self.depth = 0;
    }
}

impl Selection {
    /// The threads that have calls or samples, by id.
    pub fn thread_rows(&self, progress: &dyn Progress) -> Result<Vec<ThreadFigures>, SourceError> {
        let mut totals = vec![(Activity::default(), WaitTotals::default()); self.trace().threads().len()];
        for fold in self.fold(progress, ActivityFold::default)? {
            for (thread, run) in
                fold.finished.into_iter().chain([(fold.thread, fold.current)]).filter(|(_, run)| run.max_depth > 0)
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
        let rows = active.map(|(thread, (activity, waits))| {
            (
                thread.id,
                ThreadFigures { first: thread.first, last: thread.last, activity, waits, ..self.empty_row(thread.id) },
            )
        });
        let mut rows = rows.collect();
        self.add_counted_time(&mut rows)?;
        Ok(rows.into_values().collect())
    }

    fn empty_row(&self, id: ThreadId) -> ThreadFigures {
        let name = self.trace().thread_name(id).into_owned();
        let is_lower_bound = self.trace().facts().counted_calls > 0;
        ThreadFigures {
            id,
            name,
            first: Default::default(),
            last: Default::default(),
            activity: Default::default(),
            waits: Default::default(),
            idle_ns: self.idle().map_or(0, |idle| idle.ns(id)),
            error: Default::default(),
            is_lower_bound,
        }
    }

    /// A pool's thread may run nothing but counted methods.
    fn add_counted_time(&self, rows: &mut BTreeMap<ThreadId, ThreadFigures>) -> Result<(), SourceError> {
        let stacks = self.sampled_stacks()?;
        for samples in stacks.samples().chunk_by(|one, other| one.thread == other.thread) {
            let outside = samples.iter().filter(|sample| stacks.stack(sample).traced().next().is_none());
            let shares = stacks.shares(outside, |_, _| None, |()| Times::default());
            let Some(thread) = shares.first().map(|share| share.thread) else { continue };
            let mut last_ns = samples.iter().map(|sample| sample.at_ns).fold(0, u64::max);
            if !rows.contains_key(&thread) {
                self.sampled_waits(thread, last_ns..u64::MAX, |wait| last_ns = last_ns.max(wait.at_ns))?;
            }
            let row = rows.entry(thread).or_insert_with(|| {
                let first_ns = samples.iter().map(|sample| sample.at_ns).fold(last_ns, u64::min);
                let [first, last] = [first_ns, last_ns].map(|wall_ns| Times { wall_ns, cpu_ns: 0 });
                let mut row = ThreadFigures { first, last, ..self.empty_row(thread) };
                shares
                    .iter()
                    .for_each(|share| share.wait.into_iter().for_each(|kind| row.waits.add(kind, share.time.wall_ns)));
                row
            });
            let mut estimate = Estimate::default();
            shares.iter().for_each(|share| estimate.absorb(&Estimate::of(share)));
            row.activity.traced = row.activity.traced.plus(estimate.time);
            row.error = estimate.error();
        }
        Ok(())
    }
}

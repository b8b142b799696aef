//! How long each method's calls took, and which call was the slowest. A partial call can only be the latter.

use std::cmp::Reverse;

use callreel_model::{Call, CallSink, Clocks, Exit, MethodIndex, ThreadIndex};
use callreel_source::{Progress, SourceError};

use crate::{Fold, MethodTable, Selection};

/// Each power of two has four buckets. The viewer's `histogram.tsx` has the inverse.
#[inline]
fn bucket(ns: u64) -> usize {
    let shift = (ns | 4).ilog2() - 2;
    4 * shift as usize + (ns >> shift) as usize
}

/// Of equally slow calls the earliest is the greatest, so that the choice does not depend on the workers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct SlowestCall {
    pub took_ns: u64,
    /// Its start and end on the trace's main clock, and its thread.
    pub place: Reverse<([u64; 2], ThreadIndex)>,
    pub is_partial: bool,
}

#[derive(Clone, Default)]
pub struct CoarseHistogram {
    pub first_bucket: usize,
    /// By bucket, from that one on.
    pub counts: Vec<u64>,
    pub slowest: Option<SlowestCall>,
}

impl CoarseHistogram {
    #[inline]
    fn add(&mut self, bucket: usize, calls: u64) {
        match self.counts.get_mut(bucket.wrapping_sub(self.first_bucket)) {
            Some(count) => *count += calls,
            None => self.add_bucket(bucket, calls),
        }
    }

    #[cold]
    fn add_bucket(&mut self, bucket: usize, calls: u64) {
        if self.counts.is_empty() {
            self.first_bucket = bucket;
        }
        self.counts.splice(..0, std::iter::repeat_n(0, self.first_bucket.saturating_sub(bucket)));
        self.first_bucket = self.first_bucket.min(bucket);
        let position = bucket - self.first_bucket;
        self.counts.resize(self.counts.len().max(position + 1), 0);
        self.counts[position] = calls;
    }
}

struct HistogramFold {
    by_method: Vec<CoarseHistogram>,
    clock: Clocks,
    recorded: Clocks,
    thread: ThreadIndex,
}

impl CallSink for HistogramFold {
    #[inline]
    fn enter(&mut self, _: &Call) {}

    #[inline]
    fn exit(&mut self, call: &Call, _: Option<MethodIndex>, exit: Exit) {
        let histogram = &mut self.by_method[call.method.get()];
        let took_ns = exit.at.since(call.entered).main_ns(self.clock);
        if !exit.partial {
            histogram.add(bucket(took_ns), 1);
        }
        if histogram.slowest.is_none_or(|slowest| slowest.took_ns <= took_ns) {
            let place = Reverse(([call.entered, exit.at].map(|at| at.main_ns(self.recorded)), self.thread));
            histogram.slowest = histogram.slowest.max(Some(SlowestCall { took_ns, place, is_partial: exit.partial }));
        }
    }
}

impl Fold for HistogramFold {
    const SKIPS_IDLE_TIME: bool = false;

    fn begin(&mut self, thread: ThreadIndex) {
        self.thread = thread;
    }
}

#[derive(Default)]
pub struct CallTimes(Vec<CoarseHistogram>);

impl CallTimes {
    /// Takes the times on the main one of these clocks. `names` must have the selection's methods.
    pub fn add(
        &mut self,
        selection: &Selection,
        clock: Clocks,
        names: &MethodTable,
        progress: &dyn Progress,
    ) -> Result<(), SourceError> {
        let methods = selection.methods();
        let recorded = selection.trace().facts().clocks;
        let new_fold = || HistogramFold {
            by_method: vec![CoarseHistogram::default(); methods.len()],
            clock,
            recorded,
            thread: ThreadIndex(0),
        };
        self.0.resize(names.all().len(), CoarseHistogram::default());
        for fold in selection.fold(progress, new_fold)? {
            for (method, found) in methods.iter().zip(fold.by_method).filter(|(_, found)| found.slowest.is_some()) {
                let Some(index) = names.find(method) else { continue };
                let sum = &mut self.0[index.get()];
                (found.first_bucket..).zip(found.counts).for_each(|(bucket, calls)| sum.add(bucket, calls));
                sum.slowest = sum.slowest.max(found.slowest);
            }
        }
        Ok(())
    }

    /// By the indices of the names.
    pub fn histograms(&self) -> &[CoarseHistogram] {
        &self.0
    }
}

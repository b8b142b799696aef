//! How long each method's calls took, and which call was the slowest. A partial call can only be the latter.

use std::cmp::Reverse;

use callreel_analysis::{Fold, MethodTable, Selection};
use callreel_model::{Call, CallSink, Clocks, Exit, MethodIndex, ThreadIndex};
use callreel_source::{Progress, SourceError};
use serde_json::{Value, json};

use super::{Clock, id};

/// Each power of two has four buckets. `web/src/views/histogram.tsx` has the inverse.
#[inline]
fn bucket(ns: u64) -> usize {
    let shift = (ns | 4).ilog2() - 2;
    4 * shift as usize + (ns >> shift) as usize
}

/// Of equally slow calls the earliest is the greatest, so that the choice does not depend on the workers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Slowest {
    took_ns: u64,
    place: Reverse<([u64; 2], ThreadIndex)>,
    is_partial: bool,
}

#[derive(Clone, Default)]
struct Histogram {
    counts: Vec<u64>,
    slowest: Option<Slowest>,
}

impl Histogram {
    #[inline]
    fn add(&mut self, bucket: usize, calls: u64) {
        if bucket >= self.counts.len() {
            self.counts.resize(bucket + 1, 0);
        }
        self.counts[bucket] += calls;
    }
}

struct Tally {
    by_method: Vec<Histogram>,
    clock: Clock,
    recorded: Clocks,
    thread: ThreadIndex,
}

impl CallSink for Tally {
    #[inline]
    fn enter(&mut self, _: &Call) {}

    #[inline]
    fn exit(&mut self, call: &Call, _: Option<MethodIndex>, exit: Exit) {
        let (histogram, took_ns) = (&mut self.by_method[call.method.get()], self.clock.of(exit.at.since(call.entered)));
        if !exit.partial {
            histogram.add(bucket(took_ns), 1);
        }
        if histogram.slowest.is_none_or(|slowest| slowest.took_ns <= took_ns) {
            let place = Reverse(([call.entered, exit.at].map(|at| at.main_ns(self.recorded)), self.thread));
            histogram.slowest = histogram.slowest.max(Some(Slowest { took_ns, place, is_partial: exit.partial }));
        }
    }
}

impl Fold for Tally {
    fn begin(&mut self, thread: ThreadIndex) {
        self.thread = thread;
    }
}

/// By the indices of the page's names.
#[derive(Default)]
pub struct Histograms(Vec<Histogram>);

impl Histograms {
    pub fn add(
        &mut self,
        selection: &Selection,
        clock: Clock,
        names: &MethodTable,
        progress: &dyn Progress,
    ) -> Result<(), SourceError> {
        let (methods, recorded) = (selection.methods(), selection.trace().facts().clocks);
        let new_tally =
            || Tally { by_method: vec![Histogram::default(); methods.len()], clock, recorded, thread: ThreadIndex(0) };
        self.0.resize(names.all().len(), Histogram::default());
        for tally in selection.fold(progress, new_tally)? {
            for (method, found) in methods.iter().zip(tally.by_method).filter(|(_, found)| found.slowest.is_some()) {
                let sum = &mut self.0[id(names, method) as usize];
                found.counts.into_iter().enumerate().for_each(|(bucket, calls)| sum.add(bucket, calls));
                sum.slowest = sum.slowest.max(found.slowest);
            }
        }
        Ok(())
    }

    /// Of one method, or of all.
    pub fn json(&self, of: Option<u32>) -> Value {
        let rows = (0..).zip(&self.0).filter(|(method, _)| of.is_none_or(|of| of == *method)).filter_map(
            |(method, histogram)| {
                let Slowest { took_ns, place: Reverse(([start, end], thread)), is_partial } = histogram.slowest?;
                let first = histogram.counts.iter().position(|calls| *calls > 0)?;
                Some(json!([method, first, histogram.counts[first..], [took_ns, thread.0, start, end, is_partial]]))
            },
        );
        rows.collect()
    }
}

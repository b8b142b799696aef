//! One worker's sums for each method, for when there are filters or the times of single calls are wanted.

use std::hint::select_unpredictable;

use callreel_model::{Call, CallSink, Exit, MethodIndex, Times};
use callreel_source::MethodTotals;

use crate::histogram::Histogram;
use crate::{CountedEdge, Figures, Fold};

/// All that a call adds to.
#[derive(Clone, Copy, Default)]
pub(crate) struct Sums {
    /// One worker may see a method's callees and not its exit, so times mean something only when all are added up.
    pub figures: Figures,
    pub unwinds: u64,
    pub partial: u64,
    pub open_calls: u32,
}

impl Sums {
    pub fn absorb(&mut self, other: &Self) {
        self.figures.absorb(&other.figures);
        self.unwinds = self.unwinds.saturating_add(other.unwinds);
        self.partial = self.partial.saturating_add(other.partial);
    }
}

impl From<&MethodTotals> for Sums {
    fn from(totals: &MethodTotals) -> Self {
        let figures = Figures { calls: totals.calls(), inclusive: totals.inclusive, exclusive: totals.exclusive };
        Self { figures, unwinds: totals.unwinds, partial: totals.partial, open_calls: 0 }
    }
}

impl From<&CountedEdge> for Sums {
    fn from(&CountedEdge { calls, unwinds, partial, .. }: &CountedEdge) -> Self {
        Self { figures: Figures { calls, ..Figures::default() }, unwinds, partial, open_calls: 0 }
    }
}

/// The times of single calls.
pub(crate) struct Spreads {
    /// By method.
    pub histograms: Vec<Histogram>,
}

impl Spreads {
    pub fn new(methods: usize) -> Self {
        Self { histograms: vec![Histogram::default(); methods] }
    }

    #[inline]
    pub fn add_calls(&mut self, calls: &[(MethodIndex, Times)]) {
        for &(method, took) in calls {
            self.histograms[method.get()].record(took);
        }
    }
}

pub(crate) struct MethodFold {
    /// By the selection's method indices.
    pub sums: Vec<Sums>,
    pub spreads: Option<Spreads>,
}

impl MethodFold {
    pub fn new(methods: usize, has_spreads: bool) -> Self {
        Self { sums: vec![Sums::default(); methods], spreads: has_spreads.then(|| Spreads::new(methods)) }
    }

    pub fn of_edges(methods: usize, edges: &[CountedEdge]) -> Self {
        let mut fold = Self::new(methods, false);
        edges.iter().for_each(|edge| fold.sums[edge.callee.get()].absorb(&edge.into()));
        fold
    }
}

impl CallSink for MethodFold {
    #[inline(always)]
    fn enter(&mut self, call: &Call) {
        self.sums[call.method.get()].open_calls += 1;
    }

    #[inline(always)]
    fn exit(&mut self, call: &Call, caller: Option<MethodIndex>, exit: Exit) {
        let method = call.method.get();
        let took = exit.at.since(call.entered);
        let sums = &mut self.sums[method];
        sums.open_calls -= 1;
        let outermost = select_unpredictable(sums.open_calls == 0, u64::MAX, 0);
        let inclusive = Times { wall_ns: took.wall_ns & outermost, cpu_ns: took.cpu_ns & outermost };
        sums.figures.absorb(&Figures { calls: 1, inclusive, exclusive: took });
        sums.unwinds += u64::from(exit.unwind);
        if exit.partial {
            sums.partial += 1;
        } else if let Some(spreads) = &mut self.spreads {
            spreads.add_calls(&[(call.method, took)]);
        }
        if let Some(caller) = caller {
            let caller = &mut self.sums[caller.get()].figures;
            caller.exclusive = caller.exclusive.since(took);
        }
    }
}

impl Fold for MethodFold {
    fn leave(&mut self, call: &Call) {
        self.sums[call.method.get()].open_calls -= 1;
    }
}

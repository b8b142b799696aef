//! One worker's sums for each method, for when there are filters or the times of single calls are wanted.

use std::hint::select_unpredictable;

use callreel_model::{Call, CallSink, Clocks, Exit, MethodIndex, Times};
use callreel_source::MethodTotals;

use crate::histogram::Histograms;
use crate::{CountedEdge, Figures, Fold};

/// All that a call adds to, in one cache line.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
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

#[derive(Clone, Copy)]
pub(crate) struct Extremes {
    pub min_ns: u64,
    pub max_ns: u64,
}

impl Default for Extremes {
    fn default() -> Self {
        Self { min_ns: u64::MAX, max_ns: 0 }
    }
}

impl Extremes {
    #[inline]
    pub fn absorb(&mut self, other: Self) {
        self.min_ns = self.min_ns.min(other.min_ns);
        self.max_ns = self.max_ns.max(other.max_ns);
    }
}

/// The times of single calls, by [`spread_number`].
pub(crate) struct Spreads {
    clocks: Clocks,
    pub extremes: Vec<Extremes>,
    pub histograms: Histograms,
}

pub(crate) fn spread_number(method: usize, is_cpu: bool) -> usize {
    2 * method + usize::from(is_cpu)
}

impl Spreads {
    pub fn new(methods: usize, clocks: Clocks) -> Self {
        Self { clocks, extremes: vec![Extremes::default(); 2 * methods], histograms: Histograms::new(2 * methods) }
    }

    #[inline]
    pub fn add_calls(&mut self, calls: &[(MethodIndex, Times)]) {
        for &(method, took) in calls {
            if self.clocks.has_wall() {
                self.add(spread_number(method.get(), false), took.wall_ns);
            }
            if self.clocks.has_cpu() {
                self.add(spread_number(method.get(), true), took.cpu_ns);
            }
        }
    }

    #[inline(always)]
    fn add(&mut self, number: usize, ns: u64) {
        self.extremes[number].absorb(Extremes { min_ns: ns, max_ns: ns });
        self.histograms.record(number, ns);
    }
}

pub(crate) struct MethodFold {
    /// By the selection's method indices.
    pub sums: Vec<Sums>,
    pub spreads: Option<Spreads>,
}

impl MethodFold {
    pub fn new(methods: usize, spread_clocks: Option<Clocks>) -> Self {
        Self {
            sums: vec![Sums::default(); methods],
            spreads: spread_clocks.map(|clocks| Spreads::new(methods, clocks)),
        }
    }

    pub fn of_edges(methods: usize, edges: &[CountedEdge]) -> Self {
        let mut fold = Self::new(methods, None);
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

//! One worker's sums for each method. This runs for every call, so it is laid out for the cache.

use callreel_model::{Clocks, Times};
use callreel_source::EndedCall;

use crate::histogram::Histograms;
use crate::{Figures, Sum};

/// All that a call adds to, in one cache line.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
pub(crate) struct Sums {
    /// The exclusive time is that of the method's calls less their callees. One worker may see only the callees.
    pub figures: Figures,
    pub unwinds: u64,
    pub partial: u64,
}

impl Sums {
    pub fn absorb(&mut self, other: &Self) {
        self.figures.absorb(&other.figures);
        self.unwinds += other.unwinds;
        self.partial += other.partial;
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
        (self.min_ns, self.max_ns) = (self.min_ns.min(other.min_ns), self.max_ns.max(other.max_ns));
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

pub(crate) struct Tally {
    /// By the selection's method indices, with one more for the caller of calls that have none.
    pub sums: Vec<Sums>,
    pub spreads: Option<Spreads>,
}

impl Tally {
    pub fn new(methods: usize, spread_clocks: Option<Clocks>) -> Self {
        let spreads = |clocks| Spreads {
            clocks,
            extremes: vec![Extremes::default(); 2 * methods],
            histograms: Histograms::new(2 * methods),
        };
        Self { sums: vec![Sums::default(); methods + 1], spreads: spread_clocks.map(spreads) }
    }
}

impl Sum for Tally {
    fn add(&mut self, calls: &[EndedCall]) {
        let all = &mut self.sums[..];
        for call in calls {
            let (sums, took) = (&mut all[call.method.get()], call.took);
            // A mask, since a branch on recursion would often be mispredicted.
            let outermost = u64::from(call.open_around == 0).wrapping_neg();
            let inclusive = Times { wall_ns: took.wall_ns & outermost, cpu_ns: took.cpu_ns & outermost };
            sums.figures.absorb(&Figures { calls: 1, inclusive, exclusive: took });
            if !call.is_ordinary() {
                sums.unwinds += u64::from(call.is_unwind());
                sums.partial += u64::from(call.is_partial());
            }
            let caller = &mut all[call.caller.get()].figures;
            caller.exclusive = caller.exclusive.since(took);
        }
        if let Some(spreads) = &mut self.spreads {
            if spreads.clocks.has_wall() {
                spreads.add::<false>(calls);
            }
            if spreads.clocks.has_cpu() {
                spreads.add::<true>(calls);
            }
        }
    }
}

impl Spreads {
    fn add<const CPU: bool>(&mut self, calls: &[EndedCall]) {
        for call in calls.iter().filter(|call| !call.is_partial()) {
            let (number, ns) =
                (spread_number(call.method.get(), CPU), if CPU { call.took.cpu_ns } else { call.took.wall_ns });
            self.extremes[number].absorb(Extremes { min_ns: ns, max_ns: ns });
            self.histograms.record(number, ns);
        }
    }
}

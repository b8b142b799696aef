//! The part of a time that comes from samples.

use callreel_model::Times;

use crate::Share;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Estimate {
    /// With the waits under counted methods, which are exact.
    pub time: Times,
    /// On the wall and the CPU clock.
    variance: [f64; 2],
}

impl Estimate {
    pub fn of<G>(share: &Share<G>) -> Self {
        Self { time: share.time, variance: share.variance }
    }

    pub(crate) fn doubt(variance: [f64; 2]) -> Self {
        Self { time: Times::default(), variance }
    }

    pub fn absorb(&mut self, other: &Self) {
        self.time = self.time.plus(other.time);
        self.variance = [0, 1].map(|clock| self.variance[clock] + other.variance[clock]);
    }

    /// The same time as a part of `whole`, which is exact. The less of that it leaves, the less doubt there is of the
    /// rest, down to about one sample.
    pub(crate) fn out_of(self, whole: Times) -> Self {
        let clocks = [(self.time.wall_ns, whole.wall_ns), (self.time.cpu_ns, whole.cpu_ns)];
        let variance = std::array::from_fn(|clock| {
            let variance = self.variance[clock];
            let part = clocks[clock].0.max(1) as f64;
            let whole = clocks[clock].1.max(1) as f64;
            variance * (1.0 - part / whole).max(variance / part.powi(2)).min(1.0)
        });
        Self { variance, ..self }
    }

    /// Two standard errors.
    pub fn error(&self) -> Times {
        let [wall_ns, cpu_ns] = self.variance.map(|variance| (2.0 * variance.sqrt()) as u64);
        Times { wall_ns, cpu_ns }
    }
}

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

    /// Two standard errors.
    pub fn error(&self) -> Times {
        let [wall_ns, cpu_ns] = self.variance.map(|variance| (2.0 * variance.sqrt()) as u64);
        Times { wall_ns, cpu_ns }
    }
}

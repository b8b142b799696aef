//! Times that come from the samples of `--mode auto`.

use std::fmt;

use callreel_analysis::Share;
use callreel_analysis::units::duration;
use callreel_model::Clocks;

/// A time on the selection's main clock, of which any part may be sampled.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Sampled {
    pub ns: u64,
    pub variance: f64,
}

impl Sampled {
    pub fn of<G>(share: &Share<G>, clocks: Clocks) -> Self {
        Self { ns: share.time.main_ns(clocks), variance: main_variance(share.variance, clocks) }
    }

    pub fn absorb(&mut self, other: Self) {
        self.ns = self.ns.saturating_add(other.ns);
        self.variance += other.variance;
    }

    pub fn scaled(self, factor: f64) -> Self {
        Self { ns: (self.ns as f64 * factor) as u64, variance: self.variance * factor * factor }
    }

    /// Two standard errors.
    pub fn error_ns(self) -> u64 {
        (2.0 * self.variance.sqrt()) as u64
    }

    /// Whether it is more than a few chance samples would give.
    pub fn is_certain(self) -> bool {
        self.ns > self.error_ns()
    }
}

/// As `1.20 s ± 150 ms`, or without an error if it has none.
impl fmt::Display for Sampled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.error_ns() {
            0 => f.write_str(&duration(self.ns)),
            error_ns => write!(f, "{} ± {}", duration(self.ns), duration(error_ns)),
        }
    }
}

pub(crate) fn main_variance([wall, cpu]: [f64; 2], clocks: Clocks) -> f64 {
    if clocks.has_wall() { wall } else { cpu }
}

/// Takes from `left` its part of `weight` in `weights`, and that weight from `weights`. Nothing is lost to rounding.
pub(crate) fn take_part(left: &mut u64, weight: u64, weights: &mut u64) -> u64 {
    let weight = weight.min(*weights);
    let part = (u128::from(*left) * u128::from(weight) / u128::from(*weights).max(1)) as u64;
    *left -= part;
    *weights -= weight;
    part
}

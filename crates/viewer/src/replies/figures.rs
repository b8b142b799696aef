//! The figures of a row, with what is not exact in them.

use callreel_analysis::{Figures, MethodRow};
use callreel_model::Times;
use serde_json::{Value, json};

/// The errors of a row's times, squared, so that those of different samples add up. Wall, then CPU.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Errors {
    pub inclusive: [f64; 2],
    pub exclusive: [f64; 2],
}

impl Errors {
    pub fn new(inclusive: Times, exclusive: Times) -> Self {
        let squared = |error: Times| [error.wall_ns, error.cpu_ns].map(|ns| (ns as f64).powi(2));
        Self { inclusive: squared(inclusive), exclusive: squared(exclusive) }
    }

    pub fn of(MethodRow { wall, cpu, .. }: &MethodRow) -> Self {
        Self::new(
            Times { wall_ns: wall.error_ns, cpu_ns: cpu.error_ns },
            Times { wall_ns: wall.exclusive_error_ns, cpu_ns: cpu.exclusive_error_ns },
        )
    }

    pub fn absorb(&mut self, other: &Self) {
        for clock in 0..2 {
            self.inclusive[clock] += other.inclusive[clock];
            self.exclusive[clock] += other.exclusive[clock];
        }
    }

    /// In the order of the times. `None` if all are exact.
    fn columns(self) -> Option<[u64; 4]> {
        let squares = [self.inclusive[0], self.exclusive[0], self.inclusive[1], self.exclusive[1]];
        (self != Self::default()).then(|| squares.map(|square| square.sqrt().round() as u64))
    }
}

pub fn columns(Figures { calls, inclusive, exclusive }: Figures, is_lower_bound: bool, errors: Errors) -> Value {
    let (wall, cpu) = ([inclusive.wall_ns, exclusive.wall_ns], [inclusive.cpu_ns, exclusive.cpu_ns]);
    json!([calls, wall[0], wall[1], cpu[0], cpu[1], is_lower_bound, errors.columns()])
}

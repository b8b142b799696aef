//! The answers, on traces whose every figure is known.

mod baselines;
mod checking;
mod counted;
mod differences;
mod explaining;
mod slow_calls;
mod support;

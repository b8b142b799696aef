//! The words in the cells that several views have.

use super::row::MethodNames;
use crate::WaitTotals;
use crate::text::readable_name;
use crate::units::{count, duration};

/// How a row's times are known.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mark {
    Measured,
    Interpolated,
    Sampled,
}

impl Mark {
    pub const ALL: [Self; 3] = [Self::Measured, Self::Interpolated, Self::Sampled];

    pub fn new(is_sampled: bool, is_interpolated: bool) -> Self {
        match (is_sampled, is_interpolated) {
            (true, _) => Self::Sampled,
            (false, true) => Self::Interpolated,
            (false, false) => Self::Measured,
        }
    }

    pub fn legend(self) -> Option<(char, &'static str)> {
        match self {
            Self::Measured => None,
            Self::Interpolated => Some(('~', "marks times that are partly interpolated; counts are exact.")),
            Self::Sampled => Some(('*', "marks times from samples; ± is two standard errors.")),
        }
    }
}

/// A table's name cell.
pub fn marked_name(indent: &str, method: MethodNames, mark: Mark) -> (String, String) {
    (indent.chars().chain(mark.legend().map(|(sign, _)| sign)).collect(), readable_name(&method.to_method()))
}

pub fn error_text(ns: u64) -> String {
    if ns == 0 { String::new() } else { duration(ns) }
}

/// A bound of zero says nothing, and is left out.
pub fn calls_text(calls: Option<u64>, is_lower_bound: bool) -> String {
    match (calls, is_lower_bound) {
        (None, _) | (Some(0), true) => String::new(),
        (Some(calls), true) => format!("≥{}", count(calls)),
        (Some(calls), false) => count(calls),
    }
}

/// Empty for zero, so that a column in which nothing happens is left out.
pub fn unless_zero(number: u64) -> Option<u64> {
    (number > 0).then_some(number)
}

/// The total, and the kind that took most of it. A plus says that there were other kinds.
pub fn waits_text(waits: &WaitTotals) -> String {
    let Some((kind, ns)) = waits.by_kind().max_by_key(|(_, ns)| *ns) else { return String::new() };
    format!("{}{} {}", kind.name(), if ns < waits.total_ns() { "+" } else { "" }, duration(waits.total_ns()))
}

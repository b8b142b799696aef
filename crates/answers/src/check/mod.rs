//! Compares runs with a baseline.

mod budgets;
mod compare;
mod coverage;
mod run;
mod spending;

use serde::Serialize;

pub use budgets::{BudgetOutcome, BudgetResult};
pub use compare::SetAside;
pub use coverage::faults_of;
pub use run::Run;
use run::ranges;

use crate::{Baseline, Cause};

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Check {
    pub verdict: Verdict,
    /// Why the runs cannot be judged. If there are any, nothing else is filled in.
    pub faults: Vec<String>,
    /// The pairs of a caller and a callee that were compared.
    pub pairs: usize,
    /// The calls of those pairs.
    pub old_calls: u64,
    pub new_calls: u64,
    /// Of the regression, largest effect first.
    pub causes: Vec<Cause>,
    pub improvements: Vec<Cause>,
    /// Counts that rose because calls moved, or took the place of more.
    pub exchanges: Vec<Cause>,
    /// Changes too rare and too small to be changes of the code.
    pub drifts: Vec<Cause>,
    pub budgets: Vec<BudgetResult>,
    /// Those furthest outside their range first.
    pub set_aside: Vec<SetAside>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    #[default]
    Same,
    /// Counts changed, and none for the worse.
    Improved,
    Regression,
    /// The traces cannot say.
    Incomplete,
    /// No regression was found, but a budget checks nothing.
    UnusedBudget,
}

impl Baseline {
    /// One run cannot show that a count varies, so with one the ranges that are known are kept, and widened.
    pub fn update(&mut self, runs: &[Run]) {
        let measured = ranges(runs).into_iter().map(|(pair, range)| (pair.clone(), range)).collect();
        self.replace_counts(runs.iter().find_map(Run::coverage), measured, runs.len() == 1);
    }
}

pub fn check(baseline: &Baseline, runs: &[Run]) -> Check {
    let mut faults = faults_of(runs);
    if faults.is_empty() {
        faults.extend(runs.iter().filter_map(|run| coverage::mismatch(baseline, run)));
    }
    if !faults.is_empty() {
        return Check { verdict: Verdict::Incomplete, faults, ..Check::default() };
    }
    // A file of budgets alone says nothing about the other counts.
    let mut check = if baseline.counts.is_empty() { Check::default() } else { compare::counts(baseline, runs) };
    check.budgets = (0..baseline.budgets.len()).filter_map(|number| budgets::judge(number, baseline, runs)).collect();
    check.verdict = match check.budgets.iter().map(|budget| budget.outcome).max() {
        _ if check.verdict == Verdict::Regression => Verdict::Regression,
        Some(BudgetOutcome::Exceeded) => Verdict::Regression,
        Some(BudgetOutcome::Undecided) => Verdict::Incomplete,
        Some(BudgetOutcome::Unused) => Verdict::UnusedBudget,
        Some(BudgetOutcome::Kept) | None => check.verdict,
    };
    check
}

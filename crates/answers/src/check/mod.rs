//! Compares runs with a baseline.

mod budgets;
mod compare;
mod coverage;
mod run;
mod spending;
mod tests;

use serde::Serialize;

pub use budgets::{BudgetOutcome, BudgetResult};
pub use compare::SetAside;
pub use coverage::faults_of;
pub use run::Run;
use run::ranges;

use crate::test_changes::{self, TestFigures};
use crate::{Baseline, Cause, Presence, TestChange};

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
    /// Those that are new or gone, or whose calls or queries changed.
    pub tests: Vec<TestChange>,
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
        let counts: Vec<_> = runs.iter().map(|run| &run.counts).collect();
        let measured = ranges(&counts).into_iter().map(|(pair, range)| (pair.clone(), range)).collect();
        self.replace_counts(runs.iter().find_map(Run::coverage), measured, test_figures(runs), runs.len() == 1);
    }
}

fn test_figures(runs: &[Run]) -> TestFigures {
    let counts: Vec<_> = runs.iter().map(|run| run.tests.sums.counts()).collect();
    ranges(&counts).into_iter().map(|(pair, range)| (pair.clone(), range)).collect()
}

fn compare_tests(baseline: &Baseline, runs: &[Run], check: &mut Check) {
    let old = baseline.tests.iter().map(|(pair, count)| (pair.clone(), count.range)).collect();
    check.tests = test_changes::changes(&old, &test_figures(runs), true);
    if check.tests.iter().any(|test| test.presence != Presence::Both) {
        // The calls of a test that is gone are no saving, nor are those that a new one has taken over.
        check.improvements.clear();
    }
    if check.tests.iter().any(|test| test.has_more_queries) {
        check.verdict = Verdict::Regression;
    } else if check.verdict == Verdict::Same && check.tests.iter().any(|test| test.new_queries < test.old_queries) {
        check.verdict = Verdict::Improved;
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
    let has_only_budgets = baseline.counts.is_empty() && baseline.tests.is_empty();
    if !baseline.lacks_tests && !has_only_budgets {
        compare_tests(baseline, runs, &mut check);
    }
    check.budgets = (0..baseline.budgets.len()).filter_map(|number| budgets::judge(number, baseline, runs)).collect();
    let sums: Vec<_> = runs.iter().map(|run| &run.tests.sums).collect();
    check.budgets.extend(baseline.test_budgets.iter().enumerate().map(|(number, budget)| {
        let worst: Vec<_> = runs.iter().filter_map(|run| run.tests.spent[0].get(number)).collect();
        tests::judge(budget, &worst, &sums, baseline)
    }));
    check.budgets.sort_by_key(|budget| budget.line);
    check.verdict = match check.budgets.iter().map(|budget| budget.outcome).max() {
        _ if check.verdict == Verdict::Regression => Verdict::Regression,
        Some(BudgetOutcome::Exceeded) => Verdict::Regression,
        Some(BudgetOutcome::Undecided) => Verdict::Incomplete,
        Some(BudgetOutcome::Unused) => Verdict::UnusedBudget,
        Some(BudgetOutcome::Kept) | None => check.verdict,
    };
    check
}

//! Judges the budgets that people wrote.

use callreel_analysis::units::{count, counted};
use serde::Serialize;

use super::spending::Spending;
use super::{Run, tests};
use crate::Baseline;
use crate::baseline::Budget;

use crate::names::rate;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct BudgetResult {
    pub line: usize,
    /// Such as `at most 3 Db::query per Api::order`.
    pub budget: String,
    pub limit: u64,
    /// In the worst call, or on average if there are only counts.
    pub found: f64,
    pub outcome: BudgetOutcome,
    pub message: String,
    /// Those that exceed it, the worst first.
    pub tests: Vec<String>,
}

/// The best first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum BudgetOutcome {
    Kept,
    /// It names a method that was never called, so nothing could exceed it.
    Unused,
    /// It is likely exceeded, but counts alone cannot tell.
    Undecided,
    Exceeded,
}

/// By the worst of the runs.
pub(super) fn judge(number: usize, baseline: &Baseline, runs: &[Run]) -> Option<BudgetResult> {
    let budget = &baseline.budgets[number];
    // Calls that the baseline has and a run lacks are an improvement, not a misspelling.
    let is_known = || baseline.has_calls_of(&budget.counted);
    let in_tests: Vec<_> = runs.iter().filter_map(|run| run.tests.spent[1].get(number)).collect();
    let amount = |spent| format!("{} of {}", counted(spent, "call"), budget.counted.0);
    if let Some(result) = tests::exceeded(budget.line, budget.to_string(), budget.limit, &in_tests, amount) {
        return Some(result);
    }
    let results = runs.iter().map(|run| judge_run(budget, &run.spending[number], is_known));
    let severity = |outcome| (outcome != BudgetOutcome::Unused, outcome);
    let (outcome, found, message) =
        results.max_by(|a, b| severity(a.0).cmp(&severity(b.0)).then(a.1.total_cmp(&b.1)))?;
    Some(BudgetResult {
        line: budget.line,
        budget: budget.to_string(),
        limit: budget.limit,
        found,
        outcome,
        message,
        tests: Vec::new(),
    })
}

fn judge_run(budget: &Budget, spending: &Spending, is_known: impl Fn() -> bool) -> (BudgetOutcome, f64, String) {
    use BudgetOutcome::{Exceeded, Kept, Undecided, Unused};
    let limit = budget.limit as f64;
    let what = &budget.counted.0;
    let outcome = |found: f64| if found > limit { Exceeded } else { Kept };
    let unused = |pattern| (Unused, 0.0, format!("No call matches {pattern}: is it spelt right, and is it traced?"));
    let per = match &budget.per {
        Some(per) if spending.units == 0 => return unused(&per.0),
        _ if spending.calls == 0 && budget.limit > 0 && !is_known() => return unused(what),
        Some(per) => &per.0,
        None => {
            let found = spending.calls as f64;
            return (outcome(found), found, format!("The run made {} of {what}.", counted(spending.calls, "call")));
        }
    };
    let worst = spending.worst as f64;
    match spending.averages.filter(|[_, likely, _]| worst <= limit && *likely >= worst) {
        None => {
            let units = count(spending.units);
            let calls = counted(spending.worst, "call");
            let which = if spending.units == 1 { "The one call".into() } else { format!("The worst of {units} calls") };
            (outcome(worst), worst, format!("{which} of {per} made {calls} of {what}."))
        }
        Some([certain, _, possible]) if certain > limit || certain == possible => {
            let bound = if certain < possible { "at least " } else { "" };
            (outcome(certain), certain, format!("{per} made {bound}{} calls of {what} on average.", rate(certain)))
        }
        Some([certain, likely, possible]) => {
            let doubt = if possible > limit {
                " Counts cannot tell, as methods between the two are shared: record with --mode trace."
            } else {
                ""
            };
            let least = rate(certain);
            let most = rate(possible);
            let message = format!(
                "{per} made between {least} and {most} calls of {what} on average, likely {}.{doubt}",
                rate(likely)
            );
            (if likely > limit * (1.0 + 1e-9) { Undecided } else { Kept }, likely, message)
        }
    }
}

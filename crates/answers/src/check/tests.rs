//! What a run's tests did: which of its calls can be compared with a baseline, and what each spent of the budgets.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::BTreeMap;

use callreel_analysis::units::counted;
use callreel_analysis::{Pair, Selection, TestRun};
use callreel_model::Method;
use callreel_source::SourceError;
use foldhash::HashMap;
use indexmap::IndexSet;

use super::budgets::{BudgetOutcome, BudgetResult};
use super::spending;
use crate::Baseline;
use crate::baseline::{Budget, CALLS, PairName, TestBudget};
use crate::test_changes::{TestSums, queries};

const MOST_NAMED: usize = 10;

/// By test: the most that one of its runs has spent.
pub(super) type Worst = BTreeMap<String, u64>;

#[derive(Default)]
pub(super) struct Tests {
    pub sums: TestSums,
    pairs: IndexSet<PairName>,
    /// By test: positions among those pairs, and their calls.
    calls: BTreeMap<String, Vec<(usize, u64)>>,
    /// For each of the baseline's budgets for tests, and for each of its others.
    pub spent: [Vec<Worst>; 2],
}

impl Tests {
    pub fn add(
        &mut self,
        baseline: &Baseline,
        selection: &Selection,
        name: impl Fn(Pair) -> PairName,
    ) -> Result<(), SourceError> {
        let [for_tests, for_calls] = &mut self.spent;
        for_tests.resize(baseline.test_budgets.len(), Worst::new());
        for_calls.resize(baseline.budgets.len(), Worst::new());
        let mut positions = HashMap::default();
        for run in self.sums.add(selection)? {
            let mut position =
                |pair: Pair| *positions.entry(pair).or_insert_with(|| self.pairs.insert_full(name(pair)).0);
            self.calls
                .entry(run.test.to_string())
                .or_default()
                .extend(run.calls.iter().map(|(pair, calls)| (position(*pair), *calls)));
            let of_tests = baseline.test_budgets.iter().map(|budget| spent(budget, selection, &run));
            let of_calls = baseline.budgets.iter().map(|budget| spent_in_unit(budget, selection, &run));
            for (worst, spent) in for_tests.iter_mut().zip(of_tests).chain(for_calls.iter_mut().zip(of_calls)) {
                if let Some(spent) = spent {
                    let worst = worst.entry(run.test.to_string()).or_default();
                    *worst = spent.max(*worst);
                }
            }
        }
        Ok(())
    }

    /// A run's counts without those of its new tests. What runs outside tests grows with their number, so it may not
    /// add to a count then.
    pub fn comparable<'a>(
        &self,
        baseline: &Baseline,
        all: &'a HashMap<PairName, u64>,
    ) -> Cow<'a, HashMap<PairName, u64>> {
        let is_known = |test: &str| baseline.tests.contains_key(&(self.sums.key(test), CALLS.to_owned()));
        if self.sums.names().all(is_known) || baseline.tests.keys().all(|(_, what)| what != CALLS) {
            return Cow::Borrowed(all);
        }
        let mut in_tests = vec![[0_u64; 2]; self.pairs.len()];
        for (test, calls) in &self.calls {
            let side = usize::from(is_known(test));
            calls.iter().for_each(|(pair, calls)| in_tests[*pair][side] = in_tests[*pair][side].saturating_add(*calls));
        }
        let adjusted = all.iter().map(|(pair, calls)| {
            let [in_new, in_known] = self.pairs.get_index_of(pair).map_or([0, 0], |position| in_tests[position]);
            let before = baseline.counts.get(pair).map_or(0, |count| count.range.most);
            (pair.clone(), calls.saturating_sub(in_new).min(before.max(in_known)))
        });
        Cow::Owned(adjusted.filter(|(_, calls)| *calls > 0).collect())
    }
}

/// `None` for a test that it is not about.
fn spent(budget: &TestBudget, selection: &Selection, run: &TestRun) -> Option<u64> {
    budget.tests.as_ref().is_none_or(|tests| tests.names_test(&run.test)).then(|| match &budget.counted {
        None => run.statements.values().copied().fold(0, u64::saturating_add),
        Some(counted) => {
            let matching = run.calls.iter().filter(|((_, callee), _)| counted.names(selection.method(*callee)));
            matching.map(|(_, calls)| *calls).fold(0, u64::saturating_add)
        }
    })
}

/// What some call of the method after `per` has certainly spent in this run. A timeline knows that better.
fn spent_in_unit(budget: &Budget, selection: &Selection, run: &TestRun) -> Option<u64> {
    let per = budget.per.as_ref().filter(|_| selection.only_counts())?;
    let is_test = per.names_test(&run.test);
    let (class, name) = run.test.rsplit_once('.')?;
    // Constructors and set-up would lower the average of a test's class.
    let is_unit = |method: &Method| per.names(method) && (!is_test || method.name == name && method.class == class);
    let [certain, ..] =
        spending::in_edges(budget, selection, run.calls.iter().map(|(pair, calls)| (*pair, *calls)), is_unit)
            .averages?;
    Some(certain.ceil() as u64)
}

/// The worst first.
fn over(worst: &[&Worst], limit: u64) -> Vec<(String, u64)> {
    let mut all = Worst::new();
    for (test, spent) in worst.iter().copied().flatten() {
        let most = all.entry(test.clone()).or_default();
        *most = (*spent).max(*most);
    }
    let mut over: Vec<_> = all.into_iter().filter(|(_, spent)| *spent > limit).collect();
    over.sort_by_key(|(_, spent)| Reverse(*spent));
    over
}

/// `None` if every test is within the limit.
pub(super) fn exceeded(
    line: usize,
    budget: String,
    limit: u64,
    worst: &[&Worst],
    amount: impl Fn(u64) -> String,
) -> Option<BudgetResult> {
    let over = over(worst, limit);
    let found = over.first()?.1 as f64;
    let named: Vec<_> =
        over.iter().take(MOST_NAMED).map(|(test, spent)| format!("{test} made {}", amount(*spent))).collect();
    let more = over.len().checked_sub(MOST_NAMED).filter(|more| *more > 0);
    let more = more.map(|more| format!(", and {} too many", counted(more as u64, "other test"))).unwrap_or_default();
    let message = format!("{}{more}.", named.join(", "));
    Some(BudgetResult {
        line,
        budget,
        limit,
        found,
        outcome: BudgetOutcome::Exceeded,
        message,
        tests: over.into_iter().map(|(test, _)| test).collect(),
    })
}

pub(super) fn judge(budget: &TestBudget, worst: &[&Worst], sums: &[&TestSums], baseline: &Baseline) -> BudgetResult {
    let amount = |spent| {
        budget.counted.as_ref().map_or_else(|| queries(spent), |it| format!("{} of {}", counted(spent, "call"), it.0))
    };
    exceeded(budget.line, budget.to_string(), budget.limit, worst, amount).unwrap_or_else(|| {
        let is_about = |test: &&str| budget.tests.as_ref().is_none_or(|tests| tests.names_test(test));
        let tests = sums.iter().map(|sums| sums.names().filter(is_about).count()).max().unwrap_or(0);
        let found = worst.iter().flat_map(|worst| worst.values()).copied().max().unwrap_or(0);
        let (outcome, message) = match &budget.counted {
            _ if tests == 0 => {
                (BudgetOutcome::Unused, "No test matches it. `callreel report --view tests` lists them.".to_owned())
            }
            Some(counted) if found == 0 && budget.limit > 0 && !baseline.has_calls_of(counted) => {
                (BudgetOutcome::Unused, format!("No call matches {}: is it spelt right, and is it traced?", counted.0))
            }
            _ => {
                (BudgetOutcome::Kept, format!("The worst of {} made {}.", counted(tests as u64, "test"), amount(found)))
            }
        };
        BudgetResult {
            line: budget.line,
            budget: budget.to_string(),
            limit: budget.limit,
            found: found as f64,
            outcome,
            message,
            tests: Vec::new(),
        }
    })
}

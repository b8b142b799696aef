//! The verdicts of `check`.

use callreel_analysis::Filters;
use callreel_answers::{Baseline, BudgetOutcome, Verdict, check};
use callreel_model::Clocks;
use callreel_model::note::{Loss, LossCause, Mode, Note, ProbesRemoved, Settings, Span};
use callreel_testkit::Recording;

use crate::support::{Program, checked, counts, open, open_with, pairs, runs, updated, with_lines};

const SHOP: &str = "main>page 10, page>list 10, list>fetch 20, fetch>parse 200, page>format 100";

fn verdict(old: &str, new: &str) -> (Verdict, Vec<String>) {
    let check = checked(&updated(Baseline::fresh(), &[old]), &[new]);
    (check.verdict, pairs(&check.causes))
}

fn regression(pair: &str) -> (Verdict, Vec<String>) {
    (Verdict::Regression, vec![pair.to_owned()])
}

#[test]
fn one_more_call_is_a_regression_and_one_fewer_an_improvement() {
    assert_eq!(verdict(SHOP, SHOP), (Verdict::Same, vec![]));
    assert_eq!(verdict(SHOP, &format!("{SHOP}, page>format 1")), regression("page>format"));
    assert_eq!(verdict(SHOP, &format!("{SHOP}, list>fetch 1, fetch>parse 10")), regression("list>fetch"));
    assert_eq!(verdict(SHOP, &format!("{SHOP}, page>audit 10, audit>format 10")), regression("page>audit"));
    assert_eq!(verdict(&format!("{SHOP}, page>format 1"), SHOP), (Verdict::Improved, vec![]));
}

#[test]
fn a_saving_elsewhere_does_not_pay_for_a_regression() {
    let old = "main>a 1, main>b 1, a>leaf 1000, b>leaf 10";
    assert_eq!(verdict(old, "main>a 1, main>b 1, a>leaf 10, b>leaf 20"), regression("b>leaf"));
    assert_eq!(verdict("main>a 100, main>b 10", "main>a 10, main>b 20"), regression("main>b"));
    assert_eq!(verdict(">job 100", ">job 10, >other 20"), regression(">other"));
}

#[test]
fn calls_that_moved_or_replaced_more_are_no_regression_unless_they_are_queries() {
    let passes = (Verdict::Improved, vec![]);
    assert_eq!(verdict(SHOP, &SHOP.replace("fetch", "load")), passes);
    assert_eq!(verdict("main>a 1, main>b 1, a>init 1", "main>a 1, main>b 1, b>init 1"), passes);
    let per_row = "main>page 10, page>find 500, find>query 500";
    let joined = "main>page 10, page>join 10, join>query 10";
    assert_eq!(verdict(per_row, joined), passes);
    assert_eq!(verdict(&format!("{joined}, page>get 90000"), per_row), regression("page>find"));
}

#[test]
fn a_rare_branch_of_a_busy_method_may_drift_in_a_large_run_only() {
    let run = |work: u64, misses: u64| format!("main>work {work}, main>lookup 5000, lookup>miss {misses}");
    let check = checked(&updated(Baseline::fresh(), &[&run(9_000_000, 30)]), &[&run(9_000_000, 70)]);
    assert_eq!((check.verdict, pairs(&check.drifts)), (Verdict::Same, vec!["lookup>miss".into()]));
    assert_eq!(verdict(&run(9_000_000, 30), &run(9_000_000, 300)), regression("lookup>miss"));
    assert_eq!(verdict(&run(10, 30), &run(10, 31)), regression("lookup>miss"));
    assert_eq!(verdict(&run(9_000_000, 30), &run(9_000_001, 30)), regression("main>work"));
}

#[test]
fn counts_that_vary_are_set_aside_with_what_follows_from_them() {
    let run = |polls: u64, more: &str| format!("{SHOP}, >poll {polls}, poll>format {polls}{more}");
    let baseline = updated(Baseline::fresh(), &[&run(3, ""), &run(5, "")]);
    assert!(baseline.to_string().contains("(none) -> a.B::poll 3..5\n"));
    let check = checked(&baseline, &[&run(90, ", poll>flush 1, flush>write 4")]);
    assert_eq!((check.verdict, check.pairs, check.set_aside.len()), (Verdict::Same, 6, 4));
    assert_eq!((check.set_aside[0].old_calls, check.set_aside[0].new_calls), ([3, 5], [90, 90]));
    assert_eq!(pairs(&checked(&baseline, &[&run(90, ", page>format 1")]).causes), ["page>format"]);
    assert!(updated(baseline, &[&run(7, "")]).to_string().contains("(none) -> a.B::poll 3..7\n"));
}

#[test]
fn several_runs_fail_only_if_all_of_them_have_more() {
    let baseline = updated(Baseline::fresh(), &["main>a 10"]);
    assert_eq!(checked(&baseline, &["main>a 10", "main>a 12"]).verdict, Verdict::Same);
    assert_eq!(checked(&baseline, &["main>a 11", "main>a 12"]).causes[0].new_calls, 11);
}

#[test]
fn ignored_methods_are_neither_written_nor_compared() {
    let baseline = updated(with_lines("ignore Log"), &["main>a 10, a>x.Log.write 3"]);
    assert!(!baseline.to_string().contains("Log::write"));
    assert_eq!(checked(&baseline, &["main>a 10, a>x.Log.write 50, x.Log.write>flush 2"]).verdict, Verdict::Same);
    assert_eq!(checked(&baseline, &["main>a 11"]).verdict, Verdict::Regression);
}

#[test]
fn a_timeline_holds_each_call_to_its_budget() {
    let mut program = Program::new();
    program.leaf("x.Db.query", 1).times(20, |it, order| {
        let queries = if order == 13 { 100 } else { 1 };
        it.call("x.Api.order", |it| {
            it.call("x.Api.order(I)V", |it| it.times(queries, |it, _| it.leaf("x.Db.query", 1)))
        })
    });
    let baseline =
        with_lines("at most 99 Db::query per Api::order\nat most 100 x.Db per **::order\nat most 119 Db::query");
    let check = check(&baseline, &runs(&baseline, &[program.open()]));
    let results: Vec<_> = check.budgets.iter().map(|it| (it.line, it.outcome, it.found)).collect();
    assert_eq!(
        results,
        [(2, BudgetOutcome::Exceeded, 100.0), (3, BudgetOutcome::Kept, 100.0), (4, BudgetOutcome::Exceeded, 120.0)]
    );
    assert_eq!(check.budgets[0].message, "The worst of 20 calls of Api::order made 100 calls of Db::query.");
    assert_eq!(check.verdict, Verdict::Regression);
}

#[test]
fn counts_hold_the_average_to_a_budget_and_admit_what_they_cannot_tell() {
    let verdict = |edges: &str| checked(&with_lines("at most 3 B::query per B::order"), &[edges]).verdict;
    assert_eq!(verdict("main>order 10, order>find 30, find>query 30, main>query 900"), Verdict::Same);
    assert_eq!(verdict("main>order 10, order>find 31, find>query 31"), Verdict::Regression);
    assert_eq!(verdict("main>order 10, order>find 30, main>find 900, find>query 930"), Verdict::Same);
    assert_eq!(verdict("main>order 10, order>find 400, main>find 1, find>query 401"), Verdict::Incomplete);
}

#[test]
fn a_budget_takes_a_method_as_reports_print_it() {
    let mut program = Program::new();
    program.call("x.Api.order(I[Ljava/lang/String;)V", |it| it.times(3, |it, _| it.leaf("x.Db.query", 1)));
    program.call("x.Api.order(I)V", |it| it.times(9, |it, _| it.leaf("x.Db.query", 1)));
    let baseline = with_lines("at most 3 x.Db.query() per x.Api.order(int, String[])  # not the other");
    let check = check(&baseline, &runs(&baseline, &[program.open()]));
    assert_eq!((check.budgets[0].outcome, check.budgets[0].found), (BudgetOutcome::Kept, 3.0));
}

#[test]
fn a_budget_that_checks_nothing_is_not_passed_over() {
    let verdict = |budget: &str, old: &str, new: &str| checked(&updated(with_lines(budget), &[old]), &[new]).verdict;
    let with = "main>order 1, order>query 1";
    let without = "main>order 1";
    assert_eq!(verdict("at most 3 B::query per B::ordr", with, with), Verdict::UnusedBudget);
    assert_eq!(verdict("at most 3 B::qurey per B::order", with, with), Verdict::UnusedBudget);
    assert_eq!(verdict("at most 3 B::query per B::order", with, without), Verdict::Improved);
    assert_eq!(verdict("at most 0 B::query", without, without), Verdict::Same);
}

#[test]
fn no_verdict_rests_on_counts_that_are_not_whole() {
    let baseline = updated(Baseline::fresh(), &["main>a 10"]);
    let with_note = |note| open(counts("main>a 1").note(note));
    let in_mode = |mode| {
        open(Recording::with_settings(Clocks::Wall, Settings { mode, ..Settings::default() }).call("a.B.main", 0, 1))
    };
    let method = counts("main>a 1").method("a.B.a");
    for (selection, reason) in [
        (open_with(&counts("main>a 1").bytes_without_summary(), &Filters::default()), "cut"),
        (
            with_note(Note::Loss(Loss { cause: LossCause::MaxSize, at_ns: 0, message: "it grew too big.".into() })),
            "too big",
        ),
        (with_note(Note::Paused(Span { start_ns: 1, duration_ns: 5 })), "paused"),
        (with_note(Note::RingStart(5)), "ring"),
        (with_note(Note::ProbesRemoved(ProbesRemoved { method, at_ns: 5 })), "probes"),
        (in_mode(Mode::Sample), "sampled"),
        (in_mode(Mode::None), "--mode none"),
        (open(&mut Recording::counting()), "no calls"),
    ] {
        let check = check(&baseline, &runs(&baseline, &[open(&mut counts("main>a 10")), selection]));
        assert!(
            check.verdict == Verdict::Incomplete && check.faults[0].to_lowercase().contains(reason),
            "{reason}: {check:?}"
        );
    }
}

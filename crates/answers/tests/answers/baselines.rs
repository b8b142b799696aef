//! The baseline's format, which people edit and which every later release must read.

use callreel_answers::{Baseline, Run, Verdict, check};
use callreel_testkit::Recording;

use crate::support::{counts, open, runs, updated, with_lines};

const PINNED: &str = include_str!("version-1.calls");

fn pinned_runs(baseline: &Baseline, queries: u64) -> Vec<Run> {
    let run = |workers| {
        let (test, order, lambda) =
            ("com.acme.ApiTest.lists \"new\" orders", "com.acme.Api.order(I)V", "com.acme.Api.lambda$order$3");
        let mut it = Recording::counting();
        it.edge("", "com.acme.Main.main", 1).edge("", "com.acme.Pool$2.run", workers).edge(
            "com.acme.Main.main",
            test,
            1,
        );
        it.edge(test, order, 10).edge(order, "com.acme.Db.<clinit>", 1).edge(order, "com.acme.Metrics.count", workers);
        it.edge(order, lambda, 10).edge(lambda, "com.acme.Db.query", queries).edge(order, "com.acme.Db.query(J)V", 10);
        open(&mut it)
    };
    runs(baseline, &[run(2), run(4)])
}

#[test]
fn version_1_is_read_and_an_update_changes_only_its_version() {
    let mut baseline = Baseline::parse(PINNED).unwrap();
    let check = check(&baseline, &pinned_runs(&baseline, 10));
    assert_eq!((check.verdict, check.pairs, check.set_aside.len(), check.budgets.len()), (Verdict::Same, 7, 1, 2));
    baseline.update(&pinned_runs(&baseline, 10));
    let migrated = PINNED.replace("baseline 1", "baseline 2");
    assert_eq!(baseline.to_string(), migrated);
    baseline.update(&pinned_runs(&baseline, 5));
    assert_eq!(baseline.to_string(), migrated.replace("$* -> com.acme.Db::query 10", "$* -> com.acme.Db::query 5"));
}

#[test]
fn edits_by_hand_change_no_verdict() {
    let each_line = |edit: fn(&str) -> String| PINNED.lines().map(edit).collect::<String>();
    let mut sorted: Vec<_> = PINNED.lines().collect();
    sorted.sort_unstable();
    for text in [
        PINNED.replace('\n', "\r\n"),
        PINNED.replace('\n', "\r"),
        format!("\u{FEFF}{PINNED}"),
        PINNED.trim_end().to_owned(),
        each_line(|line| format!("\n \t\n\t{line}  \n")),
        PINNED.replace(" -> ", "->").replace("2..4", "2 .. 4").replace("  #", "\t#").replace("10\t#", "10#"),
        PINNED.replace(" -> ", " \t->\u{A0} ").replace("at most 3 Db::query per", "At  Most\t3 `Db::query` PER"),
        PINNED.lines().rev().map(|line| format!("{line}\n")).collect(),
        sorted.join("\n"),
        PINNED.repeat(2),
    ] {
        let baseline = Baseline::parse(&text).unwrap_or_else(|error| panic!("{error} in {text}"));
        let [same, better, worse] = [10, 5, 30].map(|queries| check(&baseline, &pinned_runs(&baseline, queries)));
        assert_eq!(
            [same.verdict, better.verdict, worse.verdict],
            [Verdict::Same, Verdict::Improved, Verdict::Regression],
            "{text}"
        );
        assert_eq!(
            (worse.causes.len(), worse.budgets.iter().any(|it| it.limit == 3 && it.found == 4.0)),
            (1, true),
            "{text}"
        );
    }
}

#[test]
fn a_wrong_line_gets_its_number_and_its_reason() {
    for (line, reason) in [
        ("<<<<<<< HEAD", "merge conflict"),
        ("=======", "merge conflict"),
        (">>>>>>> topic", "merge conflict"),
        ("a.B::c -> a.B::d", "count is missing"),
        ("a.B::c -> a.B::d 1.5", "\"1.5\" is not a whole number"),
        ("a.B::c -> a.B::d 1,5", "not a whole number"),
        ("a.B::c -> a.B::d -1", "not a whole number"),
        ("a.B::c -> a.B::d 1 000", "not a whole number"),
        ("a.B::c -> a.B::d 99999999999999999999", "not a whole number"),
        ("a.B::c -> a.B::d 5..3", "backwards"),
        ("a.B.c -> a.B::d 1", "not a method"),
        ("\"a.B::c -> a.B::d 1", "JSON string"),
        ("(none) -> com.acme.Main::main 2", "line 9 gives another count"),
        ("at most three Db::query", "not a whole number"),
        ("at most 3 Db#query per Api::order", "one ::"),
        ("at most 3 Db::query for Api::order", "a budget is"),
        ("at least 3 Db::query", "a line is"),
        ("callreel baseline 3", "not 3; upgrade"),
        ("at most 5 queries", "a budget is"),
        ("at most 5 queries per test of A::b", "a budget is"),
        ("test a.B.c", "count is missing"),
        ("query a.B.c select 1", "a line is"),
    ] {
        let error = Baseline::parse(&format!("{PINNED}{line}\n").replace('\n', "\r\n")).unwrap_err();
        assert!(error.line == 17 && error.problem.to_string().contains(reason), "{line}: {error}");
    }
    assert!(Baseline::parse("a.B::c -> a.B::d 1").unwrap_err().problem.to_string().contains("callreel baseline 2"));
}

#[test]
fn an_update_keeps_line_endings_and_the_comments_of_counts_that_are_gone() {
    let text = "callreel baseline 1\r\n# why\r\na.B::main -> a.B::old 3 # and how\r\nat most 9 B::new\r\n# the end";
    let expected = "callreel baseline 2\nat most 9 B::new\n# the end\n\n# why\n# and how\n\
                    # (That was on a.B::main -> a.B::old, which is gone.)\n\n(none) -> a.B::main 1\na.B::main -> a.B::new 2\n";
    assert_eq!(updated(Baseline::parse(text).unwrap(), &["main>new 2"]).to_string(), expected.replace('\n', "\r\n"));
}

#[test]
fn any_name_survives_the_file() {
    let mut recording = counts("main>a 1");
    for name in [
        "a.B.x y",
        "a.B.#",
        "#a.B",
        "a.B.p->q",
        "a.B.q-",
        ">>>>>>>.x",
        "a.B.\"\\",
        "a.B.\u{1b}[2J\u{202e}",
        "callreel.B.x",
        "a.B.é",
    ] {
        recording.edge(name, name, 2).edge("a.B.main", name, 1);
    }
    let mut baseline = with_lines("");
    baseline.update(&runs(&baseline, &[open(&mut recording)]));
    let text = baseline.to_string();
    assert!(!text.contains(['\u{1b}', '\u{202e}']));
    let read = Baseline::parse(&text).unwrap();
    assert_eq!((check(&read, &runs(&read, &[open(&mut recording)])).verdict, read.pairs()), (Verdict::Same, (22, 0)));
}

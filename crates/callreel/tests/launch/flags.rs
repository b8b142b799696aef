//! Each flag reaches the agent, and the summary says what came of it.

use std::fs;

use callreel_testkit::{Jdk, run};
use serde_json::json;

use crate::support::{Desk, assert_says, methods};

#[test]
fn every_jdk_is_recorded_with_no_flags() {
    for desk in Jdk::all().map(Desk::with) {
        let finished = desk.run("record -- java Guest steps 1000 say hello").success();
        assert_eq!(finished.stdout, "hello\n");
        assert_eq!(desk.files(), ["callreel.trace"]);
        assert_eq!(desk.steps("callreel.trace"), 1000);
        assert_says(&finished.stderr, "callreel: callreel.trace: 2,001 calls, ");
        assert_says(&finished.stderr, "(Guest, pid ");
        assert!(finished.stderr.ends_with("callreel: next: callreel report callreel.trace\n"), "{}", finished.stderr);
    }
}

#[test]
fn patterns_choose_the_methods() {
    let desk = Desk::new();
    for (flags, expected) in [
        ("--include Guest::step", &["step"][..]),
        ("--include Guest --exclude Guest::main", &["one", "step"]),
        ("--exclude Guest$Helper", &["main", "step"]),
        ("--skip-trivial", &["main", "step"]),
        ("--include Guest::step --time Guest::main", &["step"]),
        ("--include java.io.File::createNewFile", &["createNewFile"]),
    ] {
        desk.run(&format!("record {flags} -- java Guest steps 3 touch mark")).success();
        let report = desk.report("callreel.trace");
        let mut names: Vec<_> = methods(&report).iter().map(|row| row["name"].as_str().unwrap()).collect();
        names.sort();
        assert_eq!(names, expected, "{flags}");
    }
}

#[test]
fn timing_and_clocks_reach_the_trace() {
    let desk = Desk::new();
    desk.run("record --mode trace --timing exact --clock dual java Guest steps 1").success();
    let trace = &desk.report("callreel.trace")["trace"];
    assert_eq!((&trace["timing"], &trace["clocks"]), (&json!("exact"), &json!(["wall", "cpu"])));
}

#[test]
fn a_pattern_that_matches_nothing_gets_near_names() {
    let stderr = Desk::new().run("record --include Guest --include Geust -- java Guest steps 1").success().stderr;
    assert_says(&stderr, "--include Guest matched 2 classes\n");
    assert_says(&stderr, "--include Geust matched no class. Near names: Guest");
}

#[test]
fn a_program_with_no_code_of_its_own_gets_a_hint() {
    let stderr = Desk::new().run("record -- java -version").success().stderr;
    assert_says(&stderr, "0 calls, no trace");
    assert_says(&stderr, "traced only if --include names them");
}

#[test]
fn a_loss_is_in_the_summary() {
    let desk = Desk::new();
    let finished = desk.run("record --max-size 64K -- java Guest steps 1000000 say done").success();
    assert_eq!(finished.stdout, "done\n");
    assert_says(&finished.stderr, "\n  Incomplete: ");
    assert!(fs::metadata(desk.path("callreel.trace")).unwrap().len() <= 64 << 10);
}

#[test]
fn any_number_of_patterns_reaches_jdk_8() {
    let desk = Desk::with(Jdk::new(8));
    let mut record = desk.callreel("record --include Guest");
    record.args((0..200).map(|number| format!("--exclude=com.acme.Class{number}::it's \"a, b\" at 100%")));
    let stderr = run(record.args(["java", "Guest", "steps", "4"])).success().stderr;
    assert_says(&stderr, "--exclude com.acme.Class199::it's \"a, b\" at 100% matched no class");
    assert_eq!(desk.steps("callreel.trace"), 4);
}

#[test]
fn a_bad_flag_is_refused_before_the_command_runs() {
    let desk = Desk::new();
    for (flag, advice) in [
        ("--include=com/acme/*", "dots, not slashes"),
        ("--max-size=1K", "at least 64K"),
        ("--timing=fast", "adaptive or exact"),
        ("--mode=guess", "trace"),
        ("--inclde=a.B", "--include"),
    ] {
        assert_says(&desk.run(&format!("record {flag} -- touch ran")).exits_with(2).stderr, advice);
    }
    assert_says(&desk.run("record").exits_with(2).stderr, "COMMAND");
    assert!(desk.files().is_empty());
}

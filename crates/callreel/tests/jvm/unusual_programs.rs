//! Programs that do something rare run as they do untraced, and get a true trace.

use callreel_testkit::Jdk;
use serde_json::Value;

use crate::support::{Trace, java, number, on_jdks};

on_jdks!(a_constructor_ends_when_its_super_constructor_throws: jdk8 8, jdk25 25);
fn a_constructor_ends_when_its_super_constructor_throws(jdk: &Jdk) {
    for (mode, failures) in [("trace", 3), ("count", 3), ("auto", 3), ("auto", 1_100_000)] {
        let (trace, run) = Trace::record(&["--mode", mode], java(jdk).args(["Unborn", &failures.to_string()]));
        run.success();
        let report = trace.report(&[]);
        assert!(report.is_complete());
        for (class, calls) in [("Unborn$Child", failures), ("Unborn$Grandchild", failures), ("Unborn$OfJdk", 3)] {
            let row = report.method(class, "<init>");
            assert_eq!(
                ["calls", "unwinds", "partial"].map(|key| number(&row[key])),
                [calls, calls, 0],
                "{mode} {class}"
            );
        }
        let callers = trace.report(&["--view", "callers", "--focus", "Unborn::later"]);
        let callers = callers.0["callers"].as_array().unwrap();
        assert!(matches!(&callers[..], [only] if only["caller"] == "Unborn.main"), "{mode}: {callers:?}");
    }
}

on_jdks!(a_loader_with_an_allow_list_runs_its_class: jdk8 8, jdk25 25);
fn a_loader_with_an_allow_list_runs_its_class(jdk: &Jdk) {
    let (trace, run) = Trace::record(&[], java(jdk).arg("Sandbox"));
    assert_eq!(run.success().stdout, "90\n");
    let report = trace.report(&[]);
    assert!(matches!(report.notes("skipped_class")[..], [note] if note.starts_with("Sandbox$Rule was not traced")));
}

#[test]
fn a_ring_outlives_a_full_heap_and_a_crash() {
    for flag in ["-XX:+UseG1GC", "-XX:+ExitOnOutOfMemoryError", "-XX:+CrashOnOutOfMemoryError"] {
        let flags = ["-Xmx16m", "-XX:-CreateCoredumpOnCrash", flag, "Hoarder"];
        let (trace, run) = Trace::record(&["--ring", "8M"], java(&Jdk::new(21)).args(flags));
        assert!(!run.status.success());
        assert!(number(&trace.report(&[]).method("Hoarder", "keep")["calls"]) > 1000, "{flag}");
    }
}

on_jdks!(the_allocation_stalls_of_zgc_are_waits: jdk17 17, jdk25 25);
fn the_allocation_stalls_of_zgc_are_waits(jdk: &Jdk) {
    let (trace, run) = Trace::record(&[], java(jdk).args(["-XX:+UseZGC", "-Xmx32m", "-Xlog:gc", "Churn"]));
    let stall_ms = |line: &str| line.split_once("Allocation Stall (main) ")?.1.strip_suffix("ms")?.parse::<f64>().ok();
    let logged_ns = run.success().stdout.lines().filter_map(stall_ms).sum::<f64>() * 1e6;
    let noted_ns = number(&trace.report(&[]).method("Churn", "fill")["waits"]["gc"]) as f64;
    assert!((0.5..1.1).contains(&(noted_ns / logged_ns)), "{noted_ns} noted, and {logged_ns} in the JVM's log");
    let explanation: Value = serde_json::from_str(&trace.read("explain", &["--json"])).unwrap();
    assert!(explanation["findings"].as_array().unwrap().iter().any(|it| it["kind"] == "gc_stalls"), "{explanation}");
}

#[test]
fn an_include_takes_a_method_as_reports_print_it_with_its_lambdas() {
    for (pattern, expected) in [
        ("Overloads.total(int)", &["lambda$total$0 (I)I", "total (I)I"][..]),
        ("Overloads::total", &["lambda$total$0 (I)I", "total (I)I", "total (Ljava/lang/String;[I)I"]),
        ("Overloads.main(String[])", &["main ([Ljava/lang/String;)V"]),
    ] {
        let report = Trace::record(&["--include", pattern], java(&Jdk::new(17)).arg("Overloads")).0.report(&[]);
        let named = |row: &Value| ["name", "signature"].map(|key| row[key].as_str().unwrap()).join(" ");
        let mut found: Vec<_> = report.rows().iter().map(named).collect();
        found.sort();
        assert_eq!(found, expected, "{pattern}");
    }
}

//! Exceptions by class and site, waits for I/O, and deadlocks.

use callreel_testkit::{Jdk, run};
use serde_json::{Value, json};

use crate::support::{Trace, callreel, files_in, java, number, on_jdks};

fn record(jdk: &Jdk, flags: &[&str], what: &str) -> Trace {
    let (trace, finished) = Trace::record(flags, java(jdk).args(["-Xcheck:jni", "Stalled", what]));
    // JDK 8's launcher gets a warning of its own.
    assert_eq!(finished.success().stdout.lines().count(), usize::from(jdk.version == 8));
    trace
}

fn exceptions_are_counted_exactly_wherever_they_are_thrown_and_caught(jdk: &Jdk) {
    for mode in ["auto", "count"] {
        let report = record(jdk, &["--mode", mode], "throw").report(&["--view", "exceptions"]);
        let thrown = report.0["thrown"].as_array().unwrap().iter();
        let rows: Vec<_> = thrown.map(|row| json!([row["class"], row["site"], row["count"]])).collect();
        let expected = [
            json!(["java.lang.NumberFormatException", "Stalled.parse", 100_000]),
            json!(["java.lang.IllegalStateException", "Stalled.load", 25_000]),
        ];
        assert_eq!(rows, expected, "{mode}");
    }
}
on_jdks!(exceptions_are_counted_exactly_wherever_they_are_thrown_and_caught: jdk8 8, jdk25 25);

#[test]
fn a_focus_has_only_its_own_exceptions() {
    let trace = record(&Jdk::new(21), &[], "alternate");
    let count = |focus| number(&trace.report(&["--view", "exceptions", "--focus", focus]).0["thrown"][0]["count"]);
    assert_eq!(["Stalled::parseOnce", "Stalled::parseTwice", "Stalled::main"].map(count), [100, 200, 4300]);
}

fn a_socket_read_is_a_wait_and_no_work(jdk: &Jdk) {
    for mode in ["auto", "sample"] {
        let explained = record(jdk, &["--mode", mode], "read").read("explain", &["--json"]);
        let explained: Value = serde_json::from_str(&explained).unwrap();
        let io = explained["parts"].as_array().unwrap().iter().find(|part| part["kind"] == "io");
        assert!(io.is_some_and(|part| number(&part["ns"]) > 900_000_000), "{mode}: {explained}");
    }
}
on_jdks!(a_socket_read_is_a_wait_and_no_work: jdk8 8, jdk21 21);

fn a_deadlock_is_told_as_one_and_fires_a_trigger(jdk: &Jdk) {
    let trace = record(jdk, &["--when", "Stalled::lockFirst>700ms"], "deadlock");
    let saved = files_in(trace.folder.path()).into_iter().find(|file| *file != trace.path());
    let said = run(callreel().arg("explain").arg(saved.expect("the trigger saves a file"))).success().stdout;
    for part in [
        "A deadlock has stopped 2 threads",
        "one waits in Stalled.monitorFirst for java.util.concurrent.locks.ReentrantLock@",
        "two waits in Stalled.lockFirst for java.lang.Object@",
        "a call of Stalled.lockFirst took",
    ] {
        assert!(said.contains(part), "{part:?} is not in:\n{said}");
    }
}
on_jdks!(a_deadlock_is_told_as_one_and_fires_a_trigger: jdk8 8, jdk17 17, jdk25 25);

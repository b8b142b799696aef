//! Threads, virtual threads, and what they wait for.

use callreel_testkit::Jdk;

use crate::support::{Report, Trace, java, number, on_jdks};

const MS: u64 = 1_000_000;

on_jdks!(threads_keep_their_last_names_and_events);
fn threads_keep_their_last_names_and_events(jdk: &Jdk) {
    let (trace, run) = Trace::record(&[], java(jdk).arg("ManyThreads"));
    run.success();
    let stories = trace.stories();
    assert_eq!(stories.len(), 502);
    for index in 0..500 {
        assert!(stories[&format!("wörker-😀-{index}")].contains(">renameAndWork >work <work <renameAndWork <lambda"));
    }
    assert!(stories["daemon"].contains(">stay >renameAndWork >work <work <renameAndWork <stay"));
    assert_eq!(trace.report(&[]).method("ManyThreads", "stay")["partial"], 1);
}

fn assert_each_wait_is_noted(report: &Report) {
    for (method, kind) in [("sleeps", "sleep"), ("parks", "park"), ("waits", "wait"), ("blocks", "monitor")] {
        let row = report.method("Waits", method);
        let waited = number(&row["waits"][kind]);
        let own = number(&row["wall"]["exclusive_ns"]);
        assert!((45 * MS..=own).contains(&waited), "{row}");
        assert!(number(&row["cpu"]["inclusive_ns"]) < own / 2, "{row}");
    }
    for method in ["isInterrupted", "waitsWithoutTheLock"] {
        let row = report.method("Waits", method);
        let waited: u64 = row["waits"].as_object().unwrap().values().map(number).sum();
        assert!(waited <= number(&row["wall"]["exclusive_ns"]), "{row}");
    }
    assert_eq!((report.notes("gc_pause").len(), report.notes("warning").len()), (1, 0));
}

on_jdks!(waits_and_gc_pauses_are_noted);
fn waits_and_gc_pauses_are_noted(jdk: &Jdk) {
    let (trace, run) = Trace::record(&["--clock", "dual"], java(jdk).arg("Waits"));
    assert_eq!(run.success().stdout, "");
    assert_each_wait_is_noted(&trace.report(&[]));
}

on_jdks!(waits_of_a_virtual_thread_are_noted: jdk21 21, jdk25 25);
fn waits_of_a_virtual_thread_are_noted(jdk: &Jdk) {
    let (trace, run) = Trace::record(&["--clock", "dual"], java(jdk).args(["-Xcheck:jni", "VirtualWaits"]));
    assert_eq!(run.success().stdout, "");
    assert_each_wait_is_noted(&trace.report(&[]));
}

on_jdks!(ten_thousand_parked_virtual_threads_give_one_balanced_tree_each: jdk21 21, jdk25 25);
fn ten_thousand_parked_virtual_threads_give_one_balanced_tree_each(jdk: &Jdk) {
    for options in [["--clock", "wall"], ["--clock", "dual"], ["--timing", "exact"]] {
        let (trace, run) = Trace::record(&options, java(jdk).args(["VirtualThreads", "10000"]));
        run.success();
        let mut stories = trace.stories();
        stories.remove("main").unwrap();
        assert_eq!(stories.len(), 10_000);
        for story in stories.values() {
            assert_eq!(story, ">run >outer >inner >leaf <leaf >leaf <leaf <inner <outer <run ");
        }
        assert_eq!(trace.report(&[]).method("VirtualThreads", "run")["partial"], 0);
    }
}

on_jdks!(the_cpu_clock_of_a_virtual_thread_runs_only_while_it_is_mounted: jdk21 21, jdk25 25);
fn the_cpu_clock_of_a_virtual_thread_runs_only_while_it_is_mounted(jdk: &Jdk) {
    let one_carrier = "-Djdk.virtualThreadScheduler.maxPoolSize=1";
    let (trace, run) = Trace::record(&["--clock", "cpu"], java(jdk).args([one_carrier, "SharedCarrier"]));
    run.success();
    let report = trace.report(&[]);
    let [sleeps, spins] =
        ["sleeps", "spins"].map(|name| number(&report.method("SharedCarrier", name)["cpu"]["inclusive_ns"]));
    // The carrier spends part of the spinner's 200 ms between mounts.
    assert!(spins > 50 * MS && sleeps < spins / 2, "sleeps {sleeps}, spins {spins}");
}

//! `--mode auto`, which is the default: hot short methods are counted, and samples give their time.

use std::collections::BTreeMap;

use callreel_testkit::{Jdk, run};
use serde_json::Value;

use crate::puppet::{Puppet, calls, wait_until};
use crate::support::{Report, Trace, agent_option, callreel, java, number, on_jdks};

const MS: u64 = 1_000_000;

fn record(jdk: &Jdk, options: &[&str], arguments: &[&str]) -> Trace {
    let (trace, finished) = Trace::record(options, java(jdk).arg("Counted").args(arguments));
    finished.success();
    trace
}

fn calls_and_unwinds(report: &Report) -> BTreeMap<String, [u64; 2]> {
    let name = |row: &Value| format!("{} {} {}", row["class"], row["name"], row["signature"]);
    report.rows().iter().map(|row| (name(row), ["calls", "unwinds"].map(|key| number(&row[key])))).collect()
}

fn assert_counts_are_exact(jdk: &Jdk, arguments: &[&str]) {
    let trace = record(jdk, &[], arguments);
    let counts = record(jdk, &["--mode", "count"], arguments);
    let report = trace.report(&[]);
    assert_eq!(calls_and_unwinds(&report), calls_and_unwinds(&counts.report(&[])));
    assert!(report.is_complete());
    assert_eq!(report.0["trace"]["calls"], counts.report(&[]).0["trace"]["calls"]);
    for (class, name) in [("Counted", "refuse"), ("Counted$Middle", "<init>"), ("Counted$Bag", "<init>")] {
        let row = report.method(class, name);
        assert!(row["counted"] == true && number(&row["traced_calls"]) < number(&row["calls"]) / 10, "{row}");
        assert!(number(&row["unwinds"]) > 5_000, "{row}");
    }
    // A constructor that stayed open would have taken in the calls after it.
    let threads = trace.report(&["--view", "threads"]).0;
    let depths = threads["threads"].as_array().unwrap().iter().map(|thread| number(&thread["max_depth"]));
    assert!(depths.max().unwrap() <= 11, "{threads}");
}

fn counts_are_exact_on_many_threads(jdk: &Jdk) {
    assert_counts_are_exact(jdk, &["threads", "64", "platform"]);
}
on_jdks!(counts_are_exact_on_many_threads);

fn counts_are_exact_on_virtual_threads(jdk: &Jdk) {
    assert_counts_are_exact(jdk, &["threads", "10000", "virtual"]);
}
on_jdks!(counts_are_exact_on_virtual_threads: jdk21 21, jdk25 25);

fn a_small_run_has_the_events_of_a_trace(jdk: &Jdk) {
    let auto = record(jdk, &[], &["small"]);
    let traced = record(jdk, &["--mode", "trace"], &["small"]);
    assert_eq!(auto.stories(), traced.stories());
    let report = auto.report(&[]);
    assert!(number(&report.method("Counted", "fib")["calls"]) > 20_000);
    assert!(report.rows().iter().all(|row| row["counted"] == false && row["calls"] == row["traced_calls"]));
    assert_eq!((report.notes("counted").len(), report.notes("distorted").len()), (0, 0));
    assert_eq!(traced.report(&[]).notes("distorted").len(), 1);
}
on_jdks!(a_small_run_has_the_events_of_a_trace: jdk8 8, jdk25 25);

fn samples_find_the_time_that_the_timeline_lacks(jdk: &Jdk) {
    let trace = record(jdk, &[], &["hidden"]);
    let report = trace.report(&[]);
    let hide = report.method("Counted", "hide");
    let look_up = report.method("Counted", "lookUp");
    assert!(number(&look_up["waits"]["sleep"]) >= 290 * MS && hide["waits"]["sleep"].is_null(), "{look_up}");
    let [own, total, error] = ["exclusive_ns", "inclusive_ns", "error_ns"].map(|key| number(&look_up["wall"][key]));
    assert!(own > 2 * number(&hide["wall"]["exclusive_ns"]) && error > 0 && error < total, "{look_up} {hide}");
    for (caller, class) in [("compress", "java.util.zip.Deflater"), ("hash", "java.security.MessageDigest")] {
        let row = report.method("Counted", caller);
        let untraced = &row["untraced"][0];
        assert_eq!(untraced["class"], class, "{row}");
        assert!(number(&untraced["wall"]["inclusive_ns"]) > number(&row["wall"]["inclusive_ns"]) / 2, "{row}");
    }
    let tree = trace.read("report", &["--view", "tree", "--focus", "Counted::hide", "--top", "all"]);
    assert!(tree.contains("*Counted.lookUp(") && tree.contains("*java.util.zip.Deflater.deflate("), "{tree}");
    let oracle = callreel_testkit::checker("art_oracle.py");
    run(std::process::Command::new("python3").arg(oracle).arg(trace.path())).success();
}
on_jdks!(samples_find_the_time_that_the_timeline_lacks);

fn time_in_io_goes_to_the_counted_method_that_reads(jdk: &Jdk) {
    for kind in ["socket", "channel"] {
        let trace = record(jdk, &[], &["reading", kind]);
        let report = trace.report(&["--focus", "Counted::receiveFarBelow"]);
        let forward = report.method("Counted", "forward");
        assert!(
            forward["traced_calls"] == 0 && number(&forward["wall"]["inclusive_ns"]) > 200 * MS,
            "{kind}: {forward}"
        );

        let report = trace.report(&["--focus", "Counted::receive"]);
        let receive = report.method("Counted", "receive");
        let next = report.method("Counted", "next");
        let whole = number(&receive["wall"]["inclusive_ns"]);
        assert!(next["traced_calls"] == 0 && number(&next["waits"]["io"]) > whole * 4 / 5, "{kind}: {next} {receive}");
        assert!(whole > 300 * MS && number(&receive["wall"]["exclusive_ns"]) < whole / 5, "{kind}: {receive}");
    }
}
on_jdks!(time_in_io_goes_to_the_counted_method_that_reads);

/// A thread that walks its stack in a native method does not hold up a collection or a deoptimisation.
#[test]
#[ignore = "slow: stresses every JDK, and each kind of collector"]
fn stacks_of_io_waits_are_taken_amid_turmoil() {
    let collectors =
        [(8, "Parallel"), (8, "G1"), (11, "G1"), (17, "Z"), (21, "Shenandoah"), (25, "G1"), (25, "Serial"), (25, "Z")];
    for (version, collector) in collectors {
        let mut java = java(&Jdk::new(version));
        java.arg(format!("-XX:+Use{collector}GC")).args(["-Xmx128m", "Turmoil", "8000", "io"]);
        let (trace, finished) = Trace::record(&[], &java);
        assert_eq!(finished.success().stdout, "ready\nsurvived\n", "{collector} on JDK {version}");
        let report = trace.report(&[]);
        let exchange = report.method("Turmoil", "exchangeFarBelow");
        assert!(report.is_complete() && number(&exchange["waits"]["io"]) > 0, "{collector}: {exchange}");
        // Stacks are taken only once a method is counted.
        assert!(report.rows().iter().any(|row| row["counted"] == true), "{collector} on JDK {version}");
    }
}

/// Once compiled, it runs in a library of C++ that keeps no frame pointers, where the processor allows.
#[test]
fn samples_find_their_way_out_of_the_jdks_vectorised_sort() {
    let report = record(&Jdk::new(25), &[], &["sorting"]).report(&["--focus", "Counted::order"]);
    let row = report.method("Counted", "sortFor");
    let untraced = &row["untraced"][0];
    assert_eq!(untraced["class"], "java.util.Arrays", "{row}");
    assert!(number(&untraced["wall"]["inclusive_ns"]) > number(&row["wall"]["inclusive_ns"]) * 2 / 3, "{row}");
}

#[test]
fn without_samples_the_time_stays_with_the_caller_and_the_report_says_so() {
    let trace = Trace::new();
    let option = agent_option(&format!("file={}", trace.path().display()));
    run(java(&Jdk::new(17)).env("CALLREEL_SAMPLER", "safepoints").args([&option, "Counted", "hidden"])).success();
    let report = trace.report(&[]);
    assert!(number(&report.method("Counted", "hide")["wall"]["exclusive_ns"]) >= 600 * MS);
    assert!(report.notes("counted")[0].contains("stays with their traced callers"));
    assert!(report.notes("warning")[0].starts_with("No stacks were sampled, because"));
}

fn a_method_that_turns_slow_is_traced_again(jdk: &Jdk) {
    for how in ["sleeping", "working"] {
        let trace = record(jdk, &[], &["slow", how]);
        let report = trace.report(&[]);
        let row = report.method("Counted", "lookUp");
        assert_eq!((number(&row["calls"]), &row["counted"]), (123_007, &Value::Bool(true)));
        let at_last = trace.report(&["--focus", "Counted::last"]);
        assert_eq!(at_last.method("Counted", "lookUp")["traced_calls"], 7, "{how}");
    }
}
on_jdks!(a_method_that_turns_slow_is_traced_again: jdk8 8, jdk25 25);

#[test]
fn methods_that_the_user_names_are_never_counted() {
    let options = ["--time", "Counted::relay", "--include", "Counted*", "--include", "Counted::refuse"];
    let report =
        record(&Jdk::new(21), &[&options[..], &["--when", "Counted::build>1h"]].concat(), &["idle"]).report(&[]);
    let is_counted = ["relay", "refuse", "build", "fib"].map(|name| report.method("Counted", name)["counted"] == true);
    assert_eq!(is_counted, [false, false, false, true]);
    assert!(
        report.0["trace"]["options"].as_str().unwrap().starts_with("include=Counted*,include=Counted::refuse,time=")
    );
}

fn the_agents_threads_are_not_the_programs(jdk: &Jdk) {
    assert_eq!(Trace::record(&[], java(jdk).args(["Counted", "idle"])).1.success().stdout, "1\n");
}
on_jdks!(the_agents_threads_are_not_the_programs: jdk8 8, jdk25 25);

/// Returns the calls that it took.
fn make_tiny_counted(puppet: &mut Puppet, is_counted: impl Fn(&Puppet) -> bool) -> u64 {
    let mut batches = 0;
    wait_until(|| {
        puppet.tell("batch 1200000");
        batches += 1;
        is_counted(puppet)
    });
    batches * 1_200_000
}

fn has_counted_calls(trace: &Trace) -> bool {
    number(&trace.report(&[]).0["trace"]["counted_calls"]) > 0
}

fn counts_are_those_made_while_recording(jdk: &Jdk) {
    let mut puppet = Puppet::start(jdk, &["-Xcheck:jni"]);
    for _ in 0..3 {
        let trace = puppet.record(&[]);
        puppet.tell("batch 1000");
        let first_calls = make_tiny_counted(&mut puppet, |_| has_counted_calls(&trace));
        puppet.ctl(&["pause"]);
        puppet.tell("batch 77777");
        puppet.ctl(&["resume"]);
        puppet.tell("batch 20011");
        puppet.ctl(&["stop"]);
        puppet.tell("batch 5000000");
        let report = trace.report(&[]);
        assert_eq!(calls(&report, "tiny"), (1_000 + first_calls + 20_011, 0));
        // Each recording begins with every method traced.
        assert!(number(&report.method("Puppet", "tiny")["traced_calls"]) >= 999_000);
        assert!(report.is_complete());
    }
    let output = puppet.end_with("exit").stdout;
    assert!(output.lines().all(|line| line.starts_with('[') && line.len() < 6), "{output}");
}
on_jdks!(counts_are_those_made_while_recording);

#[test]
fn counts_reach_the_file_of_a_jvm_that_is_killed() {
    let mut puppet = Puppet::start(&Jdk::new(25), &[]);
    let trace = puppet.record(&[]);
    let made = make_tiny_counted(&mut puppet, |_| has_counted_calls(&trace));
    puppet.tell("batch 4321");
    wait_until(|| calls(&trace.report(&[]), "tiny").0 == made + 4_321);
    puppet.running.child.kill().unwrap();
    assert_eq!(calls(&trace.report(&[]), "tiny").0, made + 4_321);
}

#[test]
fn a_trigger_saves_the_counts_and_the_stacks_of_its_call() {
    let (trace, finished) =
        Trace::record(&["--when", "Counted::hide>1s"], java(&Jdk::new(25)).args(["Counted", "hidden"]));
    finished.success();
    let saved = run(callreel().args(["report", "--json"]).arg(trace.folder.path().join("run-1.trace"))).success();
    let report = Report(serde_json::from_str(&saved.stdout).unwrap());
    let row = report.method("Counted", "lookUp");
    assert!(row["counted"] == true && row["calls"] == 120_002 && number(&row["waits"]["sleep"]) >= 290 * MS, "{row}");
    assert_eq!(report.method("Counted", "compress")["untraced"][0]["class"], "java.util.zip.Deflater");
}

#[test]
fn a_limit_on_overhead_gives_up_counts_only_if_counting_is_too_dear() {
    for (limit, loses_probes) in [("1000%", false), ("0.1%", true)] {
        let mut puppet = Puppet::start(&Jdk::new(25), &[]);
        let trace = puppet.record(&["--max-overhead", limit]);
        puppet.tell("churn");
        wait_until(|| {
            let report = trace.report(&[]);
            !report.notes("probes_removed").is_empty()
                || !loses_probes && number(&report.0["trace"]["duration_ns"]) > 4_000 * MS
        });
        puppet.ctl(&["stop"]);
        let report = trace.report(&[]);
        let row = report.method("Puppet$Churner", "step");
        assert_eq!((&row["counted"], &row["lower_bound"]), (&Value::Bool(true), &Value::Bool(loses_probes)), "{limit}");
    }
}

fn no_argument_to_a_probe_harms_the_recording(jdk: &Jdk) {
    for options in [&[][..], &["--mode", "trace"], &["--timing", "exact"], &["--mode", "count"]] {
        let (trace, finished) = Trace::record(options, java(jdk).arg("Meddler"));
        assert_eq!(finished.success().stdout, "true\n");
        let report = trace.report(&[]);
        let step = report.method("Meddler", "step");
        assert_eq!([&step["calls"], &step["partial"]], [3_000_000, 0], "{options:?}");
        assert!(report.is_complete() && report.0["trace"]["unlisted_methods"] == 0, "{options:?}");
    }
}
on_jdks!(no_argument_to_a_probe_harms_the_recording: jdk8 8, jdk25 25);

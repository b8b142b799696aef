//! `--mode sample`.

use std::fs;
use std::process::Command;
use std::time::Duration;

use callreel_testkit::{Finished, Jdk, Running, run};
use serde_json::Value;

use crate::support::{Report, Trace, callreel, compile, java, number, on_jdks};

const PATIENCE: Duration = Duration::from_secs(120);
/// At one stack for each 4 ms tick of the kernel, this keeps a share's standard error under a point.
const SHARES_MILLISECONDS: &str = "20000";
const PARTS: [&str; 3] = ["seventy", "twenty", "ten"];

/// `sampler` is the value of `CALLREEL_SAMPLER`.
fn sample(sampler: &str, flags: &[&str], java: &Command) -> (Trace, Finished) {
    let mut command = Command::new("env");
    command.arg(format!("CALLREEL_SAMPLER={sampler}")).arg(java.get_program()).args(java.get_args());
    let (trace, finished) = Trace::record(&[&["--mode", "sample"], flags].concat(), &command);
    (trace, finished.success())
}

fn figures(report: &Report) -> &Value {
    &report.0["trace"]["sampling"]
}

fn inclusive_ns(report: &Report, class: &str, name: &str, clock: &str) -> f64 {
    report.find(class, name).map_or(0.0, |row| number(&row[clock]["inclusive_ns"]) as f64)
}

#[track_caller]
fn assert_shares(found: [f64; 3], expected: [f64; 3]) {
    let [found, expected] = [found, expected].map(|parts| parts.map(|part| part * 100.0 / parts.iter().sum::<f64>()));
    assert!(
        found.iter().zip(expected).all(|(found, expected)| (found - expected).abs() <= 3.0),
        "{found:?} {expected:?}"
    );
}

fn check_shares(jdk: &Jdk, sampler: &str, milliseconds: &str, technique: &str) -> Trace {
    // Their ticks wait for safepoints, which skews the shares at 1 ms.
    let interval = if jdk.version < 16 { "10ms" } else { "1ms" };
    let flags = ["--clock", "dual", "--interval", interval];
    let (trace, finished) = sample(sampler, &flags, java(jdk).args(["Shares", milliseconds]));
    let report = trace.report(&["--thread", "main"]);
    let shares = |clock| PARTS.map(|part| inclusive_ns(&report, "Shares", part, clock));
    let took: Vec<f64> = finished.stdout.split_whitespace().skip(1).map(|ns| ns.parse().unwrap()).collect();
    assert_shares(shares("wall"), took.try_into().unwrap());
    assert_shares(shares("cpu"), [70.0, 20.0, 10.0]);
    assert!(report.is_complete() && report.method("Shares", "ten")["calls"].is_null());
    assert!(report.notes("sampled").iter().any(|note| note.contains(technique)), "{:?}", report.notes("sampled"));
    trace
}

#[test]
fn shares_are_found_and_waiting_threads_have_wall_time_but_no_cpu_time() {
    let trace = check_shares(&Jdk::new(25), "", SHARES_MILLISECONDS, "AsyncGetCallTrace");
    let sleeper = trace.report(&["--thread", "sleeper"]);
    assert!(inclusive_ns(&sleeper, "java.lang.Thread", "sleep", "wall") > 19.5e9);
    assert!(inclusive_ns(&sleeper, "java.lang.Thread", "sleep", "cpu") < 5e7);
    let bursty = trace.report(&["--thread", "bursty"]);
    let [burst, nap] = ["burst", "nap"].map(|name| inclusive_ns(&bursty, "Shares", name, "cpu"));
    assert!(burst > 2.0 * nap, "{burst} {nap}");
    assert!(!trace.read("report", &["--view", "threads"]).contains("callreel "));
}

#[test]
fn a_thread_that_waits_for_a_processor_in_a_system_call_uses_no_cpu_time_there() {
    let (trace, _) = sample("", &["--clock", "cpu"], java(&Jdk::new(25)).arg("Crowded"));
    let report = trace.report(&["--thread", "main"]);
    let seconds = |class, name| inclusive_ns(&report, class, name, "cpu") / 1e9;
    let in_clock = seconds("sun.management.ThreadImpl", "getCurrentThreadCpuTime");
    let working = [seconds("Neighbours", "crunch"), seconds("Crowded", "compress")];
    assert!(in_clock < 0.2 && working.iter().all(|seconds| (0.8..1.2).contains(seconds)), "{in_clock} {working:?}");
}

#[test]
#[ignore = "slow: JDK 8 needs a long run at its longer interval"]
fn shares_are_found_on_jdk_8() {
    check_shares(&Jdk::new(8), "", "60000", "AsyncGetCallTrace");
}

#[test]
#[ignore = "slow: timers give few samples"]
fn shares_are_found_with_cpu_timers() {
    check_shares(&Jdk::new(17), "timers", SHARES_MILLISECONDS, "CPU timers");
}

#[test]
#[ignore = "slow: another long run"]
fn shares_are_found_at_safepoints() {
    let trace = check_shares(&Jdk::new(21), "safepoints", SHARES_MILLISECONDS, "JVMTI");
    assert!(number(&figures(&trace.report(&[]))["at_safepoints"]) > 500);
}

fn survive_turmoil(jdk: &Jdk, sampler: &str) {
    // Before JDK 16 a stack that JVMTI reads stops all threads, so a busy machine gives only a few in a second.
    let milliseconds = if jdk.version < 16 { "15000" } else { "1500" };
    let flags = ["--interval", "100us", "--clock", "dual", "--jit"];
    let (trace, finished) =
        sample(sampler, &flags, java(jdk).args(["-Xcheck:jni", "-Xmx64m", "Turmoil", milliseconds]));
    // JDK 8's launcher earns a warning of its own before that.
    assert!(finished.stdout.ends_with("ready\nsurvived\n"), "{}", finished.stdout);
    let report = trace.report(&[]);
    assert!(report.is_complete(), "JDK {}", jdk.version);
    assert!(number(&figures(&report)["cut"]) > 0, "JDK {}: {}", jdk.version, figures(&report));
    report.method("(unknown)", "(outer frames)");
    report.method("Turmoil$Fleeting", "applyAsLong");
}

fn the_jvm_survives_turmoil(jdk: &Jdk) {
    survive_turmoil(jdk, "");
}
on_jdks!(the_jvm_survives_turmoil: jdk8 8, jdk25 25);

#[test]
#[ignore = "slow: stresses every JDK with each technique"]
fn every_jdk_survives_turmoil_with_each_technique() {
    for jdk in Jdk::all() {
        for sampler in ["", "timers", "safepoints"] {
            survive_turmoil(&jdk, sampler);
        }
    }
}

#[test]
fn no_system_call_is_interrupted() {
    let mut java = Jdk::new(25).command("java");
    let classes = compile(25, "25");
    java.args(["--enable-native-access=ALL-UNNAMED", "-cp"]).arg(classes).args(["Interruptible", "5000"]);
    for sampler in ["", "timers"] {
        let (trace, finished) = sample(sampler, &["--interval", "100us", "--clock", "dual"], &java);
        assert_eq!(finished.stdout, "0\n");
        trace.report(&[]).method("Interruptible", "compute");
    }
}

fn the_program_is_seldom_stopped_where_a_stop_takes_long(jdk: &Jdk) {
    let mut java = java(jdk);
    java.args(
        ["-XX:+UseParallelGC", "-XX:+PrintGCApplicationStoppedTime"].iter().take(1 + usize::from(jdk.version == 8)),
    );
    java.args((jdk.version > 8).then_some("-Xlog:safepoint")).args(["Neighbours", "heartbeat"]);
    let (trace, finished) = sample("", &[], &java);
    // Each stop waits for the end of a loop, and there would be one for each of the 400 beats.
    let seconds = |line: &str| line.split_once("threads were stopped: ")?.1.split(' ').next()?.parse::<f64>().ok();
    let stops: Vec<_> = finished.stdout.lines().filter_map(seconds).collect();
    assert!(!stops.is_empty() && stops.iter().filter(|seconds| **seconds > 0.01).count() < 20, "{stops:?}");
    let report = trace.report(&[]);
    assert!(number(&figures(&report)["repeated"]) > 0);
    assert!(["nap", "crunch"].iter().all(|name| inclusive_ns(&report, "Neighbours", name, "wall") > 1.5e9));
}
on_jdks!(the_program_is_seldom_stopped_where_a_stop_takes_long: jdk8 8, jdk11 11);

#[test]
fn a_program_with_few_descriptors_keeps_them() {
    let java = java(&Jdk::new(25));
    let mut limited = Command::new("sh");
    limited.args(["-c", r#"ulimit -n 256 && exec "$@""#, "sh"]).arg(java.get_program()).args(java.get_args());
    let (trace, _) = sample("", &[], limited.args(["Neighbours", "files"]));
    trace.report(&[]).method("Neighbours", "crunch");
}

fn ctl(jvm: &Running, trace: &Trace, words: &[&str]) {
    run(callreel().args(["ctl", &jvm.child.id().to_string()]).args(words).current_dir(trace.folder.path())).success();
}

fn record_running(jvm: &Running, flags: &[&str]) -> Trace {
    let trace = Trace::new();
    let mut record = callreel();
    record.args(["record", "--mode", "sample", "--for", "300ms", "--pid", &jvm.child.id().to_string()]);
    run(record.args(flags).arg("-o").arg(trace.path())).success();
    trace
}

fn start(java: &mut Command, line: &str) -> Running {
    let mut jvm = Running::start(java, PATIENCE);
    jvm.wait_for_stdout(line);
    jvm
}

fn threads_that_exist_are_sampled_again_and_again_and_nothing_is_left_behind(jdk: &Jdk) {
    let jvm = start(java(jdk).args(["Shares", "1000000"]), "ready");
    for _ in 0..2 {
        let report = record_running(&jvm, &["--include", "Shares", "--exclude", "Shares::mix"]).report(&[]);
        assert!(
            report
                .rows()
                .iter()
                .all(|row| row["class"].as_str().unwrap().starts_with("Shares") && row["name"] != "mix")
        );
        assert!(inclusive_ns(&report, "Shares", "nap", "wall") > 2e8 && report.find("Shares", "seventy").is_some());
        let figures = figures(&report);
        assert!(figures["technique"].as_str().unwrap().starts_with("AsyncGetCallTrace"), "{figures}");
        assert!(number(&figures["samples"]) > 2 * number(&figures["at_safepoints"]), "{figures}");
    }
    let descriptors = fs::read_dir(format!("/proc/{}/fd", jvm.child.id())).unwrap();
    let targets: Vec<_> = descriptors.filter_map(|entry| fs::read_link(entry.unwrap().path()).ok()).collect();
    assert!(!targets.iter().any(|it| it.ends_with("mem") || it.ends_with("anon_inode:[perf_event]")), "{targets:?}");
}
on_jdks!(threads_that_exist_are_sampled_again_and_again_and_nothing_is_left_behind: jdk8 8, jdk21 21);

#[test]
fn a_sleeping_thread_is_there_before_and_after_a_pause_and_not_during_it() {
    let jvm = start(java(&Jdk::new(17)).args(["Shares", "1000000"]), "ready");
    let trace = Trace::new();
    let start = ["start", "--mode", "sample", "-o", "run.trace"];
    for words in [&start[..], &["pause"], &["resume"], &["stop"]] {
        ctl(&jvm, &trace, words);
        std::thread::sleep(Duration::from_millis(150));
    }
    let story = &trace.stories()["sleeper"];
    assert_eq!((story.matches(">nap").count(), story.matches("<nap").count()), (2, 2), "{story}");
}

#[test]
fn a_program_that_takes_the_signal_keeps_it_and_is_still_sampled() {
    let jdk = Jdk::new(17);
    let (trace, finished) = sample("", &[], java(&jdk).arg("SignalOwner"));
    // A question that was open at that moment can still ring.
    assert!(finished.stdout.starts_with("taken\nstray "));
    let report = trace.report(&[]);
    assert!(["before", "after"].iter().all(|name| inclusive_ns(&report, "SignalOwner", name, "wall") > 1e8));
    assert!(report.notes("warning").iter().any(|note| note.contains("took SIGURG")));

    let release = trace.folder.path().join("release");
    let jvm = start(java(&jdk).arg("SignalOwner").arg(&release), "taken");
    let report = record_running(&jvm, &[]).report(&[]);
    assert_eq!(figures(&report)["technique"], "JVMTI");
    assert!(inclusive_ns(&report, "SignalOwner", "after", "wall") > 1e8);
    fs::write(release, "").unwrap();
    assert_eq!(jvm.finish().success().stdout, "taken\nstray 0\n");
}

//! Recordings that begin, pause and end while the program runs.

use callreel_testkit::{Jdk, run};

use crate::puppet::{Puppet, calls};
use crate::support::{Trace, agent_option, callreel, number, on_jdks};

fn whole_calls_are_those_made_while_recording(jdk: &Jdk) {
    let mut puppet = Puppet::start(jdk, &["-Xcheck:jni"]);
    puppet.tell("batch 50000");
    for options in [&[][..], &["--timing", "exact"], &["--mode", "count"]] {
        let trace = puppet.record(options);
        puppet.tell("batch 100003");
        puppet.tell("tiny 1001");
        puppet.ctl(&["pause"]);
        puppet.tell("batch 77777");
        puppet.ctl(&["resume"]);
        puppet.tell("batch 20011");
        puppet.ctl(&["stop"]);
        puppet.tell("batch 5");
        let report = trace.report(&[]);
        assert_eq!(
            ["tiny", "batch", "main"].map(|name| calls(&report, name)),
            [(121_015, 0), (2, 0), (0, 2)],
            "{options:?}"
        );
        assert!(report.is_complete() && report.notes("paused").len() == 1, "{}", report.0["trace"]);
    }
    let output = puppet.end_with("exit").stdout;
    assert!(output.lines().all(|line| line.starts_with('[') && line.len() < 5), "{output}");
}
on_jdks!(whole_calls_are_those_made_while_recording);

fn calls_under_way_end_before_their_callers_go_on(jdk: &Jdk) {
    let mut puppet = Puppet::start(jdk, &[]);
    // The first recording finds code without probes, and the second finds the first one's.
    puppet.tell("hold");
    for _ in 0..2 {
        let trace = puppet.record(&[]);
        for line in ["tiny 1", "release", "batch 1", "hold"] {
            puppet.tell(line);
        }
        puppet.ctl(&["stop"]);
        assert_eq!(
            trace.stories()["main"],
            ">main >obey >hold >obey >tiny <tiny <obey <hold >batch >tiny <tiny <batch >hold >obey <obey <hold <obey <main "
        );
        assert_eq!(calls(&trace.report(&[]), "hold"), (0, 2));
    }
}
on_jdks!(calls_under_way_end_before_their_callers_go_on: jdk8 8, jdk25 25);

#[test]
fn a_call_under_way_ends_on_a_thread_that_makes_no_other() {
    let mut puppet = Puppet::start(&Jdk::new(17), &[&agent_option("idle")]);
    puppet.tell("nap 4000");
    let trace = puppet.record(&["--include", "Puppet$Napper"]);
    puppet.running.wait_for_stdout("awake");
    puppet.tell("requests 1");
    puppet.ctl(&["stop"]);
    let report = trace.report(&[]);
    let [nap, run] = ["nap", "run"].map(|name| number(&report.method("Puppet$Napper", name)["wall"]["inclusive_ns"]));
    assert!(nap > 0 && run > nap + 500_000_000, "nap took {nap} ns of {run}");
    let threads = trace.report(&["--view", "threads"]).0;
    assert!(threads.to_string().contains("\"sleep\""), "{threads}");
}

#[test]
fn a_recording_made_at_launch_can_be_paused_and_followed_by_another() {
    let first = Trace::new();
    let mut puppet =
        Puppet::start(&Jdk::new(25), &[&agent_option(&format!("timing=exact,file={}", first.path().display()))]);
    puppet.tell("tiny 7");
    puppet.ctl(&["pause"]);
    puppet.tell("tiny 100");
    puppet.ctl(&["resume"]);
    puppet.tell("tiny 3");
    puppet.ctl(&["stop"]);
    let second = puppet.record(&["--include", "Puppet::tiny"]);
    puppet.tell("batch 9");
    puppet.end_with("exit");
    assert_eq!(calls(&first.report(&[]), "tiny"), (10, 0));
    let second = second.report(&[]);
    assert_eq!((calls(&second, "tiny"), second.rows().len(), second.is_complete()), ((9, 0), 1, true));
}

#[test]
fn pausing_a_busy_thread_keeps_the_file_well_nested() {
    let mut puppet = Puppet::start(&Jdk::new(21), &[]);
    puppet.tell("churn");
    let trace = puppet.record(&["--clock", "dual", "--ring", "8M"]);
    for _ in 0..10 {
        puppet.ctl(&["pause"]);
        puppet.ctl(&["resume"]);
    }
    puppet.tell("requests 1");
    puppet.ctl(&["stop"]);
    let indexed = trace.report(&[]);
    let scanned = trace.report(&["--reindex"]);
    let step = |report: &crate::support::Report| number(&report.method("Puppet$Churner", "step")["calls"]);
    assert!(step(&indexed) > 0 && step(&indexed) == step(&scanned));
    // A resume may find the thread in the middle of a lap, whose end can then be seen late.
    let warnings = indexed.notes("warning");
    assert!(warnings.iter().all(|warning| format!("{warning:?}").contains("under way at the start")), "{warnings:?}");
}

#[test]
fn a_dry_run_lists_methods_and_redefines_no_class() {
    let folder = Trace::new().folder;
    let log = folder.path().join("log");
    let mut puppet = Puppet::start(&Jdk::new(17), &[&format!("-Xlog:redefine+class+load:file={}", log.display())]);
    let pid = puppet.running.child.id().to_string();
    let listed = run(callreel().args(["record", "--dry-run", "--skip-trivial", "--pid", &pid])).success().stdout;
    assert!(listed.contains("batch") && !listed.contains("tiny"), "{listed}");
    assert!(!std::fs::read_to_string(&log).unwrap().contains("redefined name=Puppet"));
    let trace = puppet.record(&[]);
    puppet.tell("tiny 2");
    puppet.ctl(&["stop"]);
    assert!(std::fs::read_to_string(&log).unwrap().contains("redefined name=Puppet"));
    assert_eq!(calls(&trace.report(&[]), "tiny"), (2, 0));
}

//! Whatever happens to the recording, the program goes on and the trace says what is missing.

use std::fs;
use std::io::Read;
use std::process::{Command, Stdio};
use std::time::Duration;

use callreel_testkit::{Jdk, Running, run};

use crate::support::{Trace, agent_option, java, number};

const TIMEOUT: Duration = Duration::from_secs(120);

fn steady(trace: &Trace, agent_options: &str, arguments: &[&str]) -> Command {
    let mut java = java(&Jdk::new(21));
    java.arg(agent_option(agent_options)).arg("Steady").args(arguments).current_dir(trace.folder.path());
    java
}

#[test]
fn after_kill_9_the_file_holds_all_but_the_last_second_and_says_that_it_is_cut() {
    let trace = Trace::new();
    let mut jvm = Running::start(&mut steady(&trace, "file=run.trace", &["1000003", "hang"]), TIMEOUT);
    jvm.wait_for_stdout("hanging");
    std::thread::sleep(Duration::from_secs(1));
    jvm.child.kill().unwrap();
    jvm.finish();
    let report = trace.report(&[]);
    assert_eq!(report.method("Steady", "tiny")["calls"], 1_000_003);
    assert_eq!(report.method("Steady", "hang")["partial"], 1);
    assert!(!report.is_complete() && report.notes("cut").len() == 1);
}

#[test]
fn a_hung_program_that_is_killed_leaves_word_of_how_long_it_hung() {
    let trace = Trace::new();
    let mut jvm = Running::start(&mut steady(&trace, "file=run.trace", &["1", "hang"]), TIMEOUT);
    jvm.wait_for_stdout("hanging");
    std::thread::sleep(Duration::from_millis(2500));
    drop(jvm);
    let report = trace.report(&[]);
    assert!(number(&report.0["trace"]["duration_ns"]) >= 1_500_000_000);
    assert!(report.notes("cut")[0].contains("after its last event"));
}

#[test]
fn at_the_size_limit_recording_stops_and_the_file_is_whole() {
    let (trace, run) = Trace::record(&["--max-size", "1M"], java(&Jdk::new(21)).args(["Steady", "20000000"]));
    let run = run.success();
    assert!(run.stdout == "made 20000000\n" && run.stderr.contains("size limit"), "{run:?}");
    assert!((900 << 10..=1 << 20).contains(&fs::metadata(trace.path()).unwrap().len()));
    let report = trace.report(&[]);
    assert!(!report.is_complete() && report.notes("cut").is_empty() && report.notes("loss")[0].contains("size limit"));
}

/// A limit on the size of files fails a write part-way, as a disk does when it fills, and needs no privilege.
#[test]
fn a_disk_that_fills_leaves_the_program_running_and_the_loss_in_the_file() {
    let trace = Trace::new();
    let jvm = steady(&trace, "file=run.trace", &["20000000"]);
    let mut limited = Command::new("bash");
    limited.args(["-c", "ulimit -f 3000; exec \"$@\"", "-"]).arg(jvm.get_program()).args(jvm.get_args());
    let run = run(limited.current_dir(trace.folder.path())).success();
    assert!(run.stdout == "made 20000000\n" && run.stderr.contains("could not be written"), "{run:?}");
    let report = trace.report(&[]);
    assert!(!report.is_complete() && report.notes("loss")[0].contains("could not be written"));
    assert!(number(&report.method("Steady", "tiny")["calls"]) > 500_000);
}

#[test]
fn a_full_disk_and_a_missing_folder_leave_the_program_running() {
    for (options, message) in [("file=/dev/full", "No space left"), ("file=missing/run.trace", "not recorded")] {
        let run = run(&mut steady(&Trace::new(), options, &["20000000"])).success();
        assert!(run.stdout == "made 20000000\n" && run.stderr.contains(message), "{run:?}");
    }
}

#[test]
fn a_stalled_pipe_leaves_the_program_running_and_lets_it_exit() {
    let trace = Trace::new();
    let (mut reader, writer) = std::io::pipe().unwrap();
    // Stdin is the simplest way to hand a child a descriptor.
    let run = run(steady(&trace, "fd=0", &["50000000"]).stdin(Stdio::from(writer))).success();
    assert!(run.stdout == "made 50000000\n" && run.stderr.contains("no bytes for 5 s"), "{run:?}");
    let mut bytes = Vec::new();
    reader.read_to_end(&mut bytes).unwrap();
    fs::write(trace.path(), bytes).unwrap();
    assert!(!trace.report(&[]).is_complete());
}

#[test]
fn the_program_exits_even_if_its_stderr_is_the_stalled_pipe() {
    let trace = Trace::new();
    let (_reader, writer) = std::io::pipe().unwrap();
    let jvm = steady(&trace, "fd=0", &["50000000"]);
    let mut merged = Command::new("bash");
    merged.args(["-c", "exec \"$@\" 2>&0", "-"]).arg(jvm.get_program()).args(jvm.get_args());
    assert_eq!(run(merged.stdin(Stdio::from(writer))).success().stdout, "made 50000000\n");
}

#[test]
fn a_slow_pipe_loses_nothing_and_the_wait_is_reported() {
    let trace = Trace::new();
    let (mut reader, writer) = std::io::pipe().unwrap();
    let mut jvm = Running::start(steady(&trace, "fd=0", &["10000000"]).stdin(Stdio::from(writer)), TIMEOUT);
    let mut bytes = Vec::new();
    // The program cannot finish while the writer is this far behind, so it has had to wait.
    while bytes.len() < 2 << 20 {
        assert!(reader.by_ref().take(32 << 10).read_to_end(&mut bytes).unwrap() > 0);
        std::thread::sleep(Duration::from_millis(30));
    }
    reader.read_to_end(&mut bytes).unwrap();
    jvm.wait_for_stdout("made 10000000");
    jvm.finish().success();
    fs::write(trace.path(), bytes).unwrap();
    let report = trace.report(&[]);
    assert!(report.is_complete() && report.method("Steady", "tiny")["calls"] == 10_000_000);
    assert!(report.notes("wait").iter().any(|note| note.contains("writer")));
}

#[test]
fn a_mistyped_option_keeps_the_jvm_from_starting_and_is_named() {
    let run = run(&mut steady(&Trace::new(), "timming=exact", &["1"])).exits_with(1);
    assert!(run.stderr.contains("timming") && !run.stdout.contains("made"), "{run:?}");
}

#[test]
fn an_agent_given_twice_records_once() {
    let trace = Trace::new();
    let copy = trace.folder.path().join("libcopy.so");
    let first = agent_option("file=run.trace");
    fs::copy(&first["-agentpath:".len()..first.len() - "=file=run.trace".len()], &copy).unwrap();
    for second in [agent_option("file=other.trace"), format!("-agentpath:{}=file=other.trace", copy.display())] {
        let run =
            run(java(&Jdk::new(21)).args([&first, &second, "Steady", "5"]).current_dir(trace.folder.path())).success();
        assert!(run.stderr.contains("twice"), "{run:?}");
        assert_eq!(trace.report(&[]).method("Steady", "tiny")["calls"], 5);
    }
}

//! A program that records itself through the jar.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use callreel_testkit::{Finished, Jdk, run};

use super::{agent_copies, report_of};
use crate::support::{Report, Trace, agent_option, callreel, number, on_jdks, programs};

static BUILT: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("jvm-programs/api");
    fs::create_dir_all(&folder).unwrap();
    run(callreel().arg("jar").current_dir(&folder)).success();
    let mut javac = Jdk::new(8).command("javac");
    javac.args(["-Xlint:all", "-Werror", "-cp", "callreel.jar", "-d", "."]).arg(programs().join("api/SelfTraced.java"));
    run(javac.current_dir(&folder)).success();
    folder
});

fn self_traced(jdk: &Jdk, flags: &[&str], way: &str) -> (Trace, Finished) {
    let trace = Trace::new();
    let folder = trace.folder.path();
    fs::copy(BUILT.join("callreel.jar"), folder.join("callreel.jar")).unwrap();
    fs::create_dir(folder.join("tmp")).unwrap();
    let mut java = jdk.command("java");
    // JDK 8's own file code fails that check.
    java.args((jdk.version > 8).then_some("-Xcheck:jni"));
    java.args(flags).args(["-Djava.io.tmpdir=tmp", "-cp", &format!("callreel.jar:{}", BUILT.display())]);
    let finished = run(java.args(["SelfTraced", way]).env_remove("CALLREEL_AGENT_DIR").current_dir(folder)).success();
    assert_eq!(agent_copies(&fs::read_to_string(folder.join("maps")).unwrap()), 1);
    assert_eq!(fs::read_dir(folder.join("tmp")).unwrap().count(), 0, "the library's file is gone");
    (trace, finished)
}

fn steps(report: &Report) -> u64 {
    number(&report.method("SelfTraced", "step")["calls"])
}

fn check_plain_use(jdk: &Jdk, flags: &[&str]) {
    let (trace, finished) = self_traced(jdk, flags, "plainly");
    assert_eq!(finished.stdout, "mode 0\nmode 1\nmode 0\n");
    let folder = trace.folder.path();
    let report = trace.report(&[]);
    assert!(finished.stderr.contains("already") && !folder.join("second.trace").exists(), "{}", finished.stderr);
    assert!(report.is_complete() && report.rows().iter().all(|row| row["class"] == "SelfTraced"), "{}", report.0);
    assert_eq!([steps(&report), steps(&report_of(folder.join("descriptor.trace")))], [1000, 7]);
}

on_jdks!(a_program_records_exactly_what_lies_between_start_and_stop);
fn a_program_records_exactly_what_lies_between_start_and_stop(jdk: &Jdk) {
    check_plain_use(jdk, &[]);
}

on_jdks!(an_agent_that_is_there_already_is_used: jdk8 8, jdk25 25);
fn an_agent_that_is_there_already_is_used(jdk: &Jdk) {
    check_plain_use(jdk, &[&agent_option("idle")]);
}

on_jdks!(copies_of_the_jar_in_many_loaders_share_one_agent: jdk8 8, jdk21 21);
fn copies_of_the_jar_in_many_loaders_share_one_agent(jdk: &Jdk) {
    assert_eq!(steps(&self_traced(jdk, &[], "loaders").0.report(&[])), 3);
}

#[test]
fn failures_throw_with_the_reason_and_a_full_buffer_is_none() {
    let (trace, finished) = self_traced(&Jdk::new(17), &[], "failing");
    let expected = [
        ("java.io.UncheckedIOException", "No such file or directory"),
        ("java.lang.IllegalArgumentException", "64K"),
        ("java.lang.IllegalArgumentException", "TRACE_COUNT_ALLOCS"),
        ("java.io.UncheckedIOException", "No space left"),
        ("no exception", ""),
    ];
    let lines: Vec<_> = finished.stdout.lines().collect();
    let fits = |(line, (class, reason)): (&&str, (&str, &str))| line.starts_with(class) && line.contains(reason);
    assert!(lines.len() == expected.len() && lines.iter().zip(expected).all(fits), "{lines:#?}");
    assert!(!trace.path().exists() && !report_of(trace.folder.path().join("a, 100%p.trace")).is_complete());
}

#[test]
fn denied_native_access_gives_the_documented_exception() {
    let trace = Trace::new();
    let mut java = Jdk::new(25).command("java");
    java.args(["--illegal-native-access=deny", "-cp", &format!("{0}/callreel.jar:{0}", BUILT.display())]);
    let stderr = run(java.args(["SelfTraced", "plainly"]).current_dir(trace.folder.path())).exits_with(1).stderr;
    assert!(
        stderr.contains("\"main\" java.lang.IllegalStateException") && stderr.contains("--enable-native-access"),
        "{stderr}"
    );
}

#[test]
fn a_program_samples_itself_and_counts_its_allocations() {
    let (trace, finished) = self_traced(&Jdk::new(21), &[], "other-modes");
    let report = trace.report(&[]);
    assert_eq!((&finished.stdout[..], report.0["trace"]["mode"].as_str()), ("mode 2\n", Some("sample")));
    assert!(report.find("SelfTraced", "work").is_some());
    fs::rename(trace.folder.path().join("allocations.trace"), trace.path()).unwrap();
    let allocations = trace.report(&["--view", "allocations"]).0;
    let own = allocations["allocations"].as_array().unwrap().iter().filter(|row| row["class"] == "SelfTraced");
    assert_eq!(own.map(|row| number(&row["count"])).sum::<u64>(), 100);
}

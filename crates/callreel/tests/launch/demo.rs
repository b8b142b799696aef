//! `demo`, with a JDK and without.

use std::fs;
use std::os::unix::fs::symlink;

use callreel_testkit::{Jdk, run};

use crate::support::{Desk, assert_says, methods};

/// The trace is of a whole compilation, and every command that the demo suggests shows some of it.
fn assert_shows_javac(desk: &Desk, stdout: &str) {
    assert_eq!(desk.files(), ["callreel-demo.trace"]);
    assert_says(stdout, "com.sun.tools.javac.");
    let report = desk.report("callreel-demo.trace");
    assert_eq!(report["trace"]["complete"], true);
    assert!(methods(&report).iter().any(|row| row["name"] == "writeClassFile"));
    let suggested: Vec<_> = stdout.lines().filter(|line| line.starts_with("  callreel ")).collect();
    assert_eq!(suggested.len(), 5);
    for command in suggested.iter().filter(|command| !command.contains(" record ")) {
        let expected = if command.contains(" info ") { "callreel-demo.trace" } else { "javac" };
        assert_says(&desk.shell(command).success().stdout, expected);
    }
}

#[test]
fn the_jdk_on_path_is_recorded() {
    let desk = Desk::with(Jdk::new(25));
    let stdout = run(desk.callreel("demo").env("JAVA_HOME", desk.path("no-such-jdk"))).success().stdout;
    assert_says(&stdout, desk.jdk.program("javac").to_str().unwrap());
    assert_shows_javac(&desk, &stdout);
}

#[test]
fn java_home_comes_before_path() {
    let desk = Desk::new();
    let home = Jdk::new(8);
    let stdout = run(desk.callreel("demo").env("JAVA_HOME", &home.home)).success().stdout;
    assert_says(&stdout, home.program("javac").to_str().unwrap());
    assert_shows_javac(&desk, &stdout);
}

#[test]
fn without_a_jdk_the_embedded_recording_is_shown_as_such() {
    let desk = Desk::new();
    let stdout = run(desk.callreel("demo").env("PATH", "")).success().stdout;
    assert_says(&stdout, "No JDK was found through JAVA_HOME or PATH, so this is an embedded recording");
    assert_shows_javac(&desk, &stdout);
}

#[test]
fn a_broken_jdk_is_named() {
    let desk = Desk::new();
    fs::create_dir(desk.path("bin")).unwrap();
    symlink("/bin/false", desk.path("bin/javac")).unwrap();
    let stderr = run(desk.callreel("demo").env("JAVA_HOME", desk.path(""))).exits_with(2).stderr;
    assert_says(&stderr, "Set JAVA_HOME to a working JDK");
}

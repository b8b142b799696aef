//! Commands that start no JVM, or many, or leave one behind.

use std::fs;

use callreel_testkit::{run, tool};

use crate::support::{Desk, assert_says, eventually, methods, names_in};

#[test]
fn a_command_without_a_jvm_gets_a_plain_message_and_destroys_nothing() {
    let desk = Desk::new();
    assert_says(
        &desk.run("record -- false").exits_with(1).stderr,
        "the command failed (exit status: 1) and started no JVM",
    );
    assert!(desk.files().is_empty());

    fs::write(desk.path("old.trace"), "SLOW and precious").unwrap();
    assert_says(&desk.run("record -o old.trace -- true").success().stderr, "old.trace is as it was");
    assert_eq!(fs::read(desk.path("old.trace")).unwrap(), b"SLOW and precious");
    assert_eq!(names_in(&desk.cache().join("callreel/agent")).len(), 2, "only the two libraries stay");
}

#[test]
fn each_jvm_of_a_script_gets_a_file() {
    let desk = Desk::new();
    let script = "java Guest steps 1; cd /; java Guest steps 2 & java Guest steps 3 fork 4 & wait";
    let stderr = run(desk.callreel("record -o app.trace -- sh -c").arg(script)).success().stderr;
    assert_eq!(desk.steps("app.trace"), 1);
    let mut steps: Vec<_> = desk.files().iter().map(|file| desk.steps(file)).collect();
    steps.sort();
    assert_eq!(steps, [1, 2, 3, 4]);
    for file in desk.files().iter().filter(|file| *file != "app.trace") {
        let pid = file.strip_prefix("app.").and_then(|rest| rest.strip_suffix(".trace")).unwrap();
        let line = stderr.lines().find(|line| line.starts_with(&format!("callreel: {file}: "))).unwrap();
        assert!(line.ends_with(&format!("(Guest, pid {pid})")), "{line}");
    }
}

#[test]
fn near_names_are_not_offered_for_a_pattern_that_another_jvm_matched() {
    let script = "java Guest; java Guest steps 1";
    let stderr = run(Desk::new().callreel("record --include Guest$Helper -- sh -c").arg(script)).success().stderr;
    assert_says(&stderr, "--include Guest$Helper matched no class\n");
    assert_says(&stderr, "--include Guest$Helper matched 1 class\n");
}

#[test]
fn a_daemon_goes_on_recording_and_its_later_children_run_unrecorded() {
    let desk = Desk::new();
    let script = "java Guest touch up await go steps 5 fork 6 >log 2>&1 & until [ -e up ]; do sleep 0.05; done";
    let stderr = run(desk.callreel("record -- sh -c").arg(script)).success().stderr;
    fs::write(desk.path("go"), "").unwrap();
    assert_says(&stderr, "callreel.trace: still being recorded");

    eventually(|| desk.run("info --json callreel.trace").stdout.replace(' ', "").contains("\"complete\":true"));
    assert_eq!(desk.steps("callreel.trace"), 5);
    assert_says(&fs::read_to_string(desk.path("log")).unwrap(), "the child gave 0");
    assert_eq!(desk.files(), ["callreel.trace", "go", "log", "up"]);
}

#[test]
fn the_innermost_record_gets_the_jvm() {
    let desk = Desk::new();
    let script = "java Guest steps 1; callreel record -o inner.trace -- java Guest steps 2";
    let stderr = run(desk.callreel("record -o outer.trace -- sh -c").arg(script)).success().stderr;
    assert_says(&stderr, "another callreel is recording already");
    assert_eq!(desk.files(), ["inner.trace", "outer.trace"]);
    assert_eq!([desk.steps("outer.trace"), desk.steps("inner.trace")], [1, 2]);
}

#[test]
fn a_jvm_that_cannot_open_its_trace_still_runs() {
    let desk = Desk::new();
    fs::create_dir(desk.path("out")).unwrap();
    let finished = run(desk.callreel("record -o out/a.trace -- sh -c").arg("rmdir out; java Guest say ran")).success();
    assert_eq!(finished.stdout, "ran\n");
    assert_says(&finished.stderr, "callreel: not recorded (Guest, pid ");
}

#[test]
fn maven_builds_as_it_does_untraced() {
    let desk = Desk::new();
    let pom = "<project><modelVersion>4.0.0</modelVersion><groupId>com.acme</groupId><artifactId>shop</artifactId>\
               <version>1</version><packaging>pom</packaging></project>";
    fs::write(desk.path("pom.xml"), pom).unwrap();
    // The only phase that needs no plug-in, and so no network.
    let mut record = desk.callreel("record -o maven.trace --");
    record.arg(tool("maven/bin/mvn")).args(["--offline", "--batch-mode", "-Dmaven.repo.local=repository", "validate"]);
    assert_says(&run(record.env("JAVA_HOME", &desk.jdk.home)).success().stdout, "BUILD SUCCESS");

    let reports: Vec<_> = desk.files().iter().filter(|it| it.ends_with(".trace")).map(|it| desk.report(it)).collect();
    assert!(reports.iter().all(|report| report["trace"]["complete"] == true));
    let mut rows = reports.iter().flat_map(methods);
    assert!(rows.any(|row| row["class"] == "org.apache.maven.DefaultMaven" && row["name"] == "execute"));

    let script =
        format!("{:?} --offline -q -Dmaven.repo.local=repository validate; java Guest steps 1", tool("maven/bin/mvn"));
    let said = run(desk.callreel("record -o both.trace -- sh -c").arg(script)).success().stderr;
    let hinted = said.split_once("next: callreel report ").unwrap().1.trim();
    assert_eq!(desk.steps(hinted), 1, "{said}");
}

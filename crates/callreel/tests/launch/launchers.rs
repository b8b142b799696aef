//! Scripts that ask for the version first, and JVMs that write archives of their classes.

use std::fs;

use callreel_testkit::Jdk;

use crate::support::{Desk, assert_says};

#[test]
fn a_script_reads_the_version_as_it_does_untraced_and_the_program_gets_the_file() {
    let desk = Desk::new();
    let script = "java -version 2>&1 | head -n 1; javac -version 2>&1; exec java Guest steps 3";
    let untraced = desk.shell(script).success().stdout;
    assert_eq!(desk.shell(&format!("callreel record -- sh -c '{script}'")).success().stdout, untraced);
    assert_eq!((desk.files().len(), desk.steps("callreel.trace")), (1, 3));
}

#[test]
fn a_jvm_that_would_write_an_archive_runs_and_is_traced() {
    let desk = Desk::with(Jdk::new(25));
    desk.shell("jar cfe app.jar Guest -C \"$CLASSPATH\" .").success();
    for flags in [
        "-XX:ArchiveClassesAtExit=a.jsa",
        "-XX:+AutoCreateSharedArchive -XX:SharedArchiveFile=a.jsa",
        "-XX:AOTCacheOutput=a.aot",
    ] {
        fs::write(desk.path("callreel.trace"), "").unwrap();
        let said = desk.run(&format!("record -- java {flags} -jar app.jar steps 4")).success().stderr;
        assert_says(&said, "cannot write an archive");
        assert_eq!(desk.steps("callreel.trace"), 4);
    }
    let hidden = |flag| desk.shell(&format!("callreel record -- sh -c 'java {flag} -jar app.jar steps 5'"));
    let said = hidden("-XX:ArchiveClassesAtExit=a.jsa").exits_with(1).stderr;
    assert!(said.contains("the command failed") && said.contains("CDS archive") && !said.contains("gradle"), "{said}");

    let said = hidden("-XX:AOTCacheOutput=a.aot").success().stderr;
    assert_says(&said, "it trains an AOT cache");
    assert!(desk.path("a.aot").exists() && !desk.files().iter().any(|name| name.starts_with("hs_err")));
    desk.run("record -- java -XX:AOTCache=a.aot -jar app.jar steps 6").success();
    assert_eq!(desk.steps("callreel.trace"), 6);
}

#[test]
fn a_restart_keeps_the_ring_of_the_run_before_it() {
    let desk = Desk::new();
    for steps in 1..=3 {
        desk.run(&format!("record --ring 1M -o run.trace -- java Guest steps {steps}")).success();
    }
    assert_eq!(desk.files(), ["run.trace", "run.trace.previous"]);
    assert_eq!([desk.steps("run.trace"), desk.steps("run.trace.previous")], [3, 2]);
}

#[test]
fn check_ignores_what_a_killed_jvm_of_an_earlier_run_left() {
    let desk = Desk::new();
    fs::create_dir(desk.path("run")).unwrap();
    let record = || desk.run("record --mode count -o run/a.trace -- java Guest steps 1").success();
    let pid = record().stderr.split_once("pid ").unwrap().1.split_once(')').unwrap().0.to_owned();
    let whole = fs::read(desk.path("run/a.trace")).unwrap();
    let summary = whole.windows(8).rposition(|bytes| bytes == b"*version").unwrap();
    fs::write(desk.path(format!("run/a.{pid}.trace")), &whole[..summary]).unwrap();
    record();
    assert_says(&desk.run("check calls.txt run --update").success().stderr, "ignoring 1 trace of an earlier run");
}

#[test]
fn check_refuses_other_patterns_and_ignores_the_files_of_an_earlier_run() {
    let desk = Desk::new();
    fs::create_dir(desk.path("run")).unwrap();
    let record = |flags: &str| {
        desk.run(&format!("record --mode count {flags}-o run/a.trace -- java Guest steps 1 fork 2")).success()
    };
    record("");
    desk.run("check calls.txt run --update").success();
    record("");
    assert_says(&desk.run("check calls.txt run").success().stderr, "ignoring 1 trace of an earlier run");

    record("--exclude Guest$Helper ");
    assert_says(&desk.run("check calls.txt run").exits_with(3).stdout, "--exclude");
    // As the first release wrote it.
    let baseline = fs::read_to_string(desk.path("calls.txt")).unwrap();
    assert_says(&baseline, "recorded with defaults\n");
    fs::write(desk.path("calls.txt"), baseline.replace("recorded with defaults\n", "")).unwrap();
    assert_says(&desk.run("check calls.txt run").exits_with(3).stdout, "Guest$Helper.one");
}

//! `--jit`.

use std::process::Command;
use std::time::Duration;

use callreel_testkit::{Jdk, Running, run};
use serde_json::Value;

use crate::support::{Trace, callreel, java, number, on_jdks};

/// Compiles in the calling thread's time, keeps `pick` a method of its own, and prints each compilation.
fn recompiled(jdk: &Jdk) -> Command {
    let mut java = java(jdk);
    java.args(["-Xbatch", "-XX:CompileCommand=quiet", "-XX:CompileCommand=dontinline,Recompiled::pick"]);
    java.args(["-XX:+PrintCompilation", "Recompiled"]);
    java
}

fn versions(trace: &Trace, method: &str) -> Vec<Value> {
    trace.report(&["--view", "jit", "--focus", method]).0["jit"][0]["versions"].as_array().expect(method).clone()
}

/// The tier of each compilation that the JVM printed, and whether it is an on-stack replacement.
fn printed(stdout: &str, method: &str) -> Vec<(u64, bool)> {
    let lines = stdout.lines().filter(|line| !line.contains("made ")).filter_map(|line| line.split_once(method));
    lines.map(|(lead, _)| (lead.split_whitespace().last().unwrap().parse().unwrap(), lead.contains('%'))).collect()
}

fn each_version_has_the_tier_that_the_jvm_printed(jdk: &Jdk) {
    let (trace, finished) = Trace::record(&["--jit"], &recompiled(jdk));
    let stdout = finished.success().stdout;
    for method in ["Recompiled::pick", "Recompiled::main"] {
        let noted = versions(&trace, method).into_iter().map(|it| (number(&it["tier"]), it["osr"] == true));
        assert_eq!(noted.collect::<Vec<_>>(), printed(&stdout, method), "{method}");
    }
    let report = trace.report(&["--view", "jit", "--focus", "Recompiled::pick"]);
    assert!(number(&report.0["jit"][0]["recompilations"]) >= 1);
    assert_eq!(report.0["trace"]["mode"], "none");
    if cfg!(target_arch = "x86_64") {
        let text = trace.read("report", &["--view", "jit", "--focus", "Recompiled::pick"]);
        assert!(text.lines().any(|line| line.contains(" imul ") && line.ends_with("0x1234567")), "{text}");
    }
}
on_jdks!(each_version_has_the_tier_that_the_jvm_printed);

fn code_from_before_an_attach_is_there_once_in_each_recording(jdk: &Jdk) {
    let mut jvm = Running::start(recompiled(jdk).arg("wait"), Duration::from_secs(120));
    jvm.wait_for_stdout("ready");
    for _ in 0..2 {
        let trace = Trace::new();
        let mut record = callreel();
        record.args(["record", "--jit", "--for", "10ms", "--pid", &jvm.child.id().to_string()]);
        run(record.arg("-o").arg(trace.path())).success();
        let versions = versions(&trace, "Recompiled::pick");
        assert!(versions.iter().all(|it| it["loaded_ns"].is_null() && it["unloaded_ns"].is_null()), "{versions:?}");
        assert!(versions.iter().any(|it| it["tier"] == 4));
    }
}
on_jdks!(code_from_before_an_attach_is_there_once_in_each_recording: jdk8 8, jdk25 25);

#[test]
fn the_code_of_unloaded_classes_goes_and_patterns_choose_the_methods() {
    let flags = ["--jit", "--mode", "none", "--include", "Turmoil$Fleeting"];
    let (trace, finished) = Trace::record(&flags, java(&Jdk::new(21)).args(["-Xbatch", "Turmoil", "500"]));
    finished.success();
    let report = trace.report(&["--view", "jit"]);
    assert!(report.0["jit"].as_array().unwrap().iter().all(|row| row["class"] == "Turmoil$Fleeting"));
    let versions = versions(&trace, "Turmoil$Fleeting::applyAsLong");
    let gone = versions.iter().filter(|it| it["unloaded_ns"].as_u64() > it["loaded_ns"].as_u64());
    assert!(gone.count() > 10);
}

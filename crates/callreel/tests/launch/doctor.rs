//! `doctor`, `completions` and `man`.

use std::process::Command;

use callreel_testkit::{Jdk, Running, run};
use serde_json::Value;

use crate::support::{Desk, TIMEOUT, assert_says, names_in};

/// The status and message of each named check, and whether recording works.
fn findings<const N: usize>(doctor: &mut Command, names: [&str; N]) -> ([String; N], bool) {
    let json: Value = serde_json::from_str(&run(doctor.arg("--json")).success().stdout).unwrap();
    let finding = |name| {
        let check = json["checks"].as_array().unwrap().iter().find(|check| check["name"] == name).unwrap();
        format!("{}: {}", check["status"].as_str().unwrap(), check["message"].as_str().unwrap())
    };
    (names.map(finding), json["can_record"] == true)
}

#[test]
fn doctor_tries_each_kind_of_recording() {
    for (version, allocations) in [(8, "limited: "), (25, "ok: ")] {
        let desk = Desk::with(Jdk::new(version));
        let (found, can_record) =
            findings(&mut desk.callreel("doctor"), ["tracing", "sampling", "JIT code", "allocations"]);
        assert!(can_record && found[..3].iter().all(|finding| finding.starts_with("ok: ")), "{found:?}");
        assert!(found[3].starts_with(allocations) && desk.files().is_empty(), "{found:?}");
    }
}

#[test]
fn doctor_says_how_to_fix_what_is_broken() {
    let desk = Desk::new();
    let ([java], can_record) = findings(desk.callreel("doctor").env("PATH", ""), ["java"]);
    assert!(!can_record && java.starts_with("broken: ") && java.contains("JAVA_HOME"), "{java}");
    let ([agent], can_record) = findings(desk.callreel("doctor").env("CALLREEL_AGENT_DIR", "/dev/null/x"), ["agent"]);
    assert!(!can_record && agent.contains("Set CALLREEL_AGENT_DIR"), "{agent}");
    assert_says(&desk.run("doctor --java /bin/false").success().stdout, "cannot record");
}

#[test]
fn doctor_tells_whether_a_running_jvm_can_be_attached_to() {
    let desk = Desk::new();
    for (flag, expected) in [("-Xss1m", "ok: "), ("-XX:+DisableAttachMechanism", "broken: it runs with -XX:+Disable")] {
        let mut jvm = Running::start(desk.command("java").args([flag, "Guest", "pid", "await", "never"]), TIMEOUT);
        jvm.wait_for_stdout("ready");
        let ([found], _) = findings(&mut desk.callreel(&format!("doctor --pid {}", jvm.child.id())), ["attaching"]);
        assert!(found.starts_with(expected), "{found}");
    }
}

#[test]
fn bash_completes_commands_and_flags() {
    let complete = |words: &str, last: &str| {
        let script = format!(
            "source <(callreel completions bash); COMP_WORDS=(callreel {words} {last}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
             _callreel callreel {last} \"${{COMP_WORDS[-2]}}\"; echo \"${{COMPREPLY[*]}}\""
        );
        Desk::new().shell(&script).success().stdout
    };
    assert_eq!([complete("", "expl"), complete("record", "--max-o")], ["explain\n", "--max-overhead\n"]);
}

#[test]
fn each_command_has_a_man_page() {
    let desk = Desk::new();
    assert_says(&desk.run("man").success().stdout, ".TH callreel 1");
    desk.run("man -o pages").success();
    assert!(names_in(&desk.path("pages")).contains(&"callreel-ctl-start.1".to_owned()));
    assert_says(&std::fs::read_to_string(desk.path("pages/callreel-record.1")).unwrap(), r"\-\-skip\-trivial");
}

//! Whatever the target is, it survives an attach.

use std::fs;
use std::process::Command;

use callreel_testkit::{Jdk, run};
use serde_json::Value;

use super::{Target, signal, wait_until};
use crate::support::{agent_option, java, on_jdks};

on_jdks!(a_jvm_that_has_just_been_started_is_recorded_again_and_again);
fn a_jvm_that_has_just_been_started_is_recorded_again_and_again(jdk: &Jdk) {
    let mut target = Target::launch(java(jdk).arg("Obedient"));
    target.check_recording(1000);
    let report = target.check_recording(7);
    assert_eq!([&report.method("Obedient", "main")["calls"], &report.method("Obedient", "main")["partial"]], [1, 1]);
    assert_eq!(target.files(), ["run.trace", "run.trace.previous"]);
    assert_eq!(target.finish().1.stdout, "", "a stray signal would have printed the threads");
}

#[test]
fn a_process_that_is_no_jvm_gets_no_signal() {
    // The second catches the signal, as a JVM does.
    for script in ["exec cat", "trap 'exit 9' QUIT; read -r line; exit 0"] {
        let target = Target::launch(Command::new("sh").args(["-c", script]));
        for words in ["record --pid PID", "ctl PID start", "ctl PID status", "ctl PID stop"] {
            target.refuses(words, "not a JVM");
        }
        assert_eq!(target.files(), [""; 0]);
        target.finish();
    }
}

on_jdks!(a_jvm_with_xrs_is_reached_without_a_signal: jdk8 8, jdk25 25);
fn a_jvm_with_xrs_is_reached_without_a_signal(jdk: &Jdk) {
    let mut target = Target::start(jdk, &["-Xrs"]);
    target.check_recording(3);
    target.finish();

    let target = Target::start(jdk, &["-Xrs"]);
    let socket = format!("/tmp/.java_pid{}", target.pid);
    wait_until(|| fs::remove_file(&socket).is_ok());
    target.refuses("record --pid PID", "does not handle SIGQUIT");
    target.finish();
}

#[test]
fn a_jvm_that_forbids_attaching_is_refused_with_the_reason() {
    let in_file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&in_file, "# No counters tell of it.\n-XX:-UsePerfData \"-XX:+DisableAttachMechanism\"").unwrap();
    let cases = [
        (8, "-XX:+DisableAttachMechanism", "DisableAttachMechanism"),
        (17, &format!("@{}", in_file.path().display()), "DisableAttachMechanism"),
        (25, "-XX:-EnableDynamicAgentLoading", "-XX:+EnableDynamicAgentLoading"),
    ];
    for (version, flag, reason) in cases {
        let target = Target::start(&Jdk::new(version), &[flag]);
        target.refuses("record --pid PID", reason);
        assert_eq!(target.files(), [""; 0]);
        assert_eq!(target.finish().1.stdout, "");
    }
}

#[test]
fn an_idle_agent_needs_no_attach() {
    let mut target = Target::start(&Jdk::new(21), &["-XX:+DisableAttachMechanism", &agent_option("idle")]);
    assert_eq!((&target.status()["agent"], target.files().len()), (&Value::Bool(true), 0));
    target.check_recording(3);
}

#[test]
#[ignore = "slow: without counters, a JVM is given three seconds to start"]
fn a_jvm_without_counters_is_recorded() {
    for jdk in Jdk::all() {
        let mut target = Target::launch(java(&jdk).args(["-XX:-UsePerfData", "Obedient"]));
        target.check_recording(3);
        let listed = run(&mut target.callreel("ps PID --json")).success().stdout;
        let has_version = listed.contains(&format!(r#""java_version":"{}.0"#, jdk.version));
        assert!(has_version == jdk.home.join("release").exists() && listed.contains("\"Obedient\""), "{listed}");
        assert_eq!(target.finish().1.stdout, "");
    }
}

#[test]
fn a_wrong_id_or_a_stopped_jvm_is_named_as_such() {
    let mut target = Target::start(&Jdk::new(17), &[]);
    let threads = fs::read_dir(format!("/proc/{}/task", target.pid)).unwrap();
    let thread = threads.map(|entry| entry.unwrap().file_name().into_string().unwrap()).nth(1).unwrap();
    target.refuses(&format!("record --pid {thread}"), &format!("a thread of process {}", target.pid));
    // No process can have these.
    target.refuses("record --pid 0", "there is no process");
    target.refuses("ctl 4294967295 start", "there is no process");

    signal(target.pid, libc::SIGSTOP);
    wait_until(|| run(&mut target.callreel("ps PID")).stdout.contains("stopped"));
    target.refuses("record --pid PID", "kill -CONT");
    signal(target.pid, libc::SIGCONT);
    target.order("step 1");
    assert_eq!(target.finish().1.stdout, "");
}

#[test]
fn a_second_copy_of_the_library_is_never_loaded() {
    let mut target = Target::start(&Jdk::new(21), &[]);
    let from = |folder: &str| {
        let mut start = target.callreel("ctl PID start -o run.trace");
        start.env("CALLREEL_AGENT_DIR", target.path(folder));
        start
    };
    let starts: Vec<_> = (0..4).map(|number| from(&format!("agent-{number}"))).collect();
    let told: Vec<_> = super::races::all_at_once(starts).into_iter().map(|it| it.success().stderr).collect();
    assert_eq!(told.iter().filter(|stderr| stderr.contains("already")).count(), 3, "{told:?}");

    // As a cleaner of /tmp would.
    let socket = super::controlling::socket_of(&target);
    fs::remove_file(&socket).unwrap();
    (0..4).for_each(|number| drop(fs::remove_dir_all(target.path(&format!("agent-{number}")))));
    assert!(target.ctl("stop").stderr.contains("run.trace: "));
    target.check_recording(3);
    assert_eq!(target.agent_copies(), 1);
}

#[test]
fn a_program_that_embeds_a_jvm_gets_no_signal_unless_it_is_a_launcher() {
    let jdk = Jdk::new(17);
    let embed = |words: &[&str]| {
        let mut python = Command::new("python3");
        python.arg(crate::support::programs().join("embedder.py")).arg(jdk.home.join("lib/server/libjvm.so"));
        let mut target = Target::launch(python.args(words).env_remove("JAVA_TOOL_OPTIONS"));
        target.process.wait_for_stdout("ready");
        target
    };
    let owner = embed(&["owns-quit"]);
    owner.refuses("ctl PID start", "embeds a JVM");
    owner.finish();

    let launcher = embed(&["leaves-quit", "-Dsun.java.command=shop.Main"]);
    launcher.ctl("start");
    launcher.finish();

    let unknown = embed(&["leaves-quit"]);
    run(jdk.command("jcmd").args([&unknown.pid.to_string(), "VM.version"])).success();
    unknown.ctl("start");
    unknown.finish();
}

//! `view --pid` without a browser.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use callreel_control::RecordOptions;
use callreel_model::note::{Mode, Timing};
use callreel_source::{OpenOptions, Trace};
use callreel_testkit::{Jdk, Running, repository};
use tempfile::tempdir;

use crate::CALLREEL;
use crate::server::Viewer;

pub fn baker(folder: &Path) -> Running {
    let jdk = Jdk::new(21);
    jdk.compile(&[repository().join("crates/callreel/tests/viewing/Baker.java")], folder);
    let mut jvm = Running::start(jdk.command("java").arg("-cp").arg(folder).arg("Baker"), Duration::from_secs(200));
    jvm.wait_for_stdout("ready");
    jvm
}

fn view(jvm: &Running, flags: [&str; 2]) -> Viewer {
    Viewer::start(Command::new(CALLREEL).args(["view", "--no-open", "--pid", &jvm.child.id().to_string()]).args(flags))
}

fn post(viewer: &Viewer, command: &str) -> (u16, String) {
    viewer.send(&format!("POST /TOKEN/api/{command}"), "Host: HOST")
}

/// The options that the JVM stored in a recording that the page made.
fn recorded(viewer: &Viewer, mode: &str) -> RecordOptions {
    for command in [&format!("start?mode={mode}"), "stop"] {
        let (status, response) = post(viewer, command);
        assert_eq!(status, 200, "{response}");
    }
    saved(viewer).notes().settings.as_ref().unwrap().options.as_ref().unwrap().parse().unwrap()
}

fn saved(viewer: &Viewer) -> Trace {
    let response = viewer.exchange("GET /TOKEN/api/saved", "Host: HOST");
    let body = response.windows(4).position(|bytes| bytes == b"\r\n\r\n").unwrap() + 4;
    Trace::from_reader("saved", &response[body..], OpenOptions::default()).unwrap()
}

#[test]
fn the_saved_trace_is_the_one_on_show_while_its_file_grows() {
    assert_the_saved_trace_is_on_show(["--buffer", "64M"], "start?mode=trace");
    assert_the_saved_trace_is_on_show(["--mode", "count"], "start?mode=count");
}

fn assert_the_saved_trace_is_on_show(flags: [&str; 2], start: &str) {
    let folder = tempdir().unwrap();
    let jvm = baker(folder.path());
    let viewer = view(&jvm, flags);
    for command in [start, "snapshot"] {
        assert_eq!(post(&viewer, command).0, 200);
    }
    let calls = |question: &str, pointer| {
        let response = viewer.send(&format!("GET /TOKEN/api/{question}"), "Host: HOST").1;
        let answer: serde_json::Value = serde_json::from_str(response.split_once("\r\n\r\n").unwrap().1).unwrap();
        answer.pointer(pointer).unwrap().as_u64().unwrap()
    };
    let shown = calls("session", "/overview/trace/calls");
    while calls("live", "/jvm/recording/calls") <= shown {
        std::thread::sleep(Duration::from_millis(100));
    }
    // The agent writes twice a second.
    std::thread::sleep(Duration::from_secs(1));
    assert_eq!(saved(&viewer).facts().calls, shown, "{start}");
}

#[test]
fn the_interval_and_the_timing_of_the_command_line_hold_for_what_the_page_starts() {
    let folder = tempdir().unwrap();
    let jvm = baker(folder.path());
    // It is the default of the first mode, and not of the second.
    let viewer = view(&jvm, ["--interval", "5ms"]);
    assert_eq!(recorded(&viewer, "sample").interval, Duration::from_millis(5));
    let viewer = view(&jvm, ["--interval", "2ms"]);
    let options = recorded(&viewer, "auto");
    assert_eq!((options.mode, options.interval), (Mode::Auto, Duration::from_millis(2)));
    assert_eq!(recorded(&viewer, "count").mode, Mode::Count);

    let viewer = view(&jvm, ["--timing", "exact"]);
    assert_eq!(recorded(&viewer, "trace").timing, Timing::Exact);
    let (status, response) = post(&viewer, "start?mode=auto");
    assert!(status == 400 && response.contains("--timing exact times every call"), "{response}");
}

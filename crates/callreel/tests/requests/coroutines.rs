//! A call of a Kotlin `suspend` function is one call, and a coroutine keeps its request.

use std::env;
use std::ffi::OsString;
use std::process::Command;
use std::sync::LazyLock;

use callreel_testkit::{Jdk, run, tool};
use serde_json::Value;
use tempfile::TempDir;

use crate::support::{Folder, TRACE, assert_has, list, number};

const MS: u64 = 1_000_000;

static CLASSES: LazyLock<(TempDir, OsString)> = LazyLock::new(|| {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let libraries = ["kotlin-stdlib", "kotlinx-coroutines-core-jvm"]
        .map(|name| tool(&format!("kotlin/libexec/kotlin/lib/{name}.jar")));
    let class_path = env::join_paths(libraries.into_iter().chain([folder.path().to_owned()])).unwrap();
    let mut kotlinc = Command::new(tool("kotlin/libexec/kotlin/bin/kotlinc"));
    kotlinc.env("JAVA_HOME", Jdk::new(21).home).args(["-J-XX:TieredStopAtLevel=1", "-nowarn", "-cp"]).arg(&class_path);
    let sources =
        ["Launching", "Suspending"].map(|name| format!("{}/tests/requests/{name}.kt", env!("CARGO_MANIFEST_DIR")));
    run(kotlinc.arg("-d").arg(folder.path()).args(sources)).success();
    (folder, class_path)
});

fn record(jdk: u32, flags: &[&str], program: &[&str]) -> Folder {
    let folder = Folder(tempfile::tempdir().unwrap());
    let mut record = folder.command(&[&["record", "-o", TRACE], flags, &["--"]].concat());
    run(record.arg(Jdk::new(jdk).program("java")).arg("-cp").arg(&CLASSES.1).args(program)).success();
    folder
}

fn row(report: &Value, name: &str) -> Value {
    let is_it = |row: &&Value| row["name"] == name && row["class"].as_str().unwrap().ends_with("ingKt");
    list(&report["methods"]).iter().find(is_it).cloned().unwrap_or_default()
}

#[test]
fn a_launched_coroutine_keeps_its_request_wherever_it_is_resumed() {
    let folder = record(21, &[], &["-Xcheck:jni", "LaunchingKt"]);
    for path in ["/few", "/somewhat-more"] {
        let report = folder.json("report", &["--label", &format!("GET {path}")]);
        for name in ["beforeDelay", "afterDelay", "elsewhere", "fetch"] {
            assert_eq!(row(&report, name)["calls"], path.len(), "{name} under {path}");
        }
    }
}

#[test]
fn a_suspended_call_is_one_call_with_its_wait() {
    for (jdk, flags) in [(25, &["--time", "SuspendingKt"][..]), (8, &["--include", "Suspending**", "--mode", "trace"])]
    {
        let folder = record(jdk, flags, &["SuspendingKt", "10"]);
        let report = folder.json("report", &[]);
        for name in ["route", "handle", "fetch"] {
            let row = row(&report, name);
            assert_eq!([&row["calls"], &row["partial"]], [40, 0], "{row}");
            assert!(number(&row["wall"]["max_ns"]) >= 600 * MS && number(&row["wall"]["min_ns"]) >= 9 * MS, "{row}");
            assert!(number(&row["wall"]["inclusive_ns"]) >= 950 * MS, "{row}");
        }
        let [descend, nap, fail, hang] = ["descend", "nap", "fail", "hang"].map(|name| row(&report, name));
        assert_eq!(
            [&descend["calls"], &nap["calls"], &fail["calls"], &fail["unwinds"], &hang["partial"]],
            [4, 4, 1, 1, 1]
        );
        assert_eq!(descend["wall"]["inclusive_ns"], descend["wall"]["max_ns"], "only the outermost call counts");
        assert!(
            number(&nap["wall"]["min_ns"]) >= 49 * MS && number(&hang["wall"]["inclusive_ns"]) >= 700 * MS,
            "{nap} {hang}"
        );
        assert_eq!(row(&report, "handle$resumed"), Value::Null);

        let explained = folder.json("explain", &["--slowest", "SuspendingKt::handle"]);
        let (call, reason) = (&explained, &explained["reasons"][0]);
        assert_eq!((&call["calls"], &reason["kind"]), (&40.into(), &"suspended".into()), "{explained}");
        assert!(number(&reason["extra_ns"]) > 400 * MS && reason["method"]["name"] == "fetch", "{reason}");
        let listed = folder.json("calls", &["SuspendingKt::handle", "--slowest", "1"]);
        assert_eq!(listed["calls"][0]["wall_ns"], call["slow"]["duration_ns"]);

        folder.run(&["convert", TRACE, "--to", "art5", "-o", "copy.trace"]);
        assert_has(
            &folder.run(&["explain", "copy.trace", "--slowest", "SuspendingKt::handle"]).stdout,
            &["of 40 calls", "suspended"],
        );
    }
}

#[test]
fn counts_and_values_leave_out_resumptions() {
    let counted = record(17, &["--mode", "count"], &["SuspendingKt", "10"]).json("report", &[]);
    assert_eq!(["handle", "descend", "drain"].map(|name| number(&row(&counted, name)["calls"])), [40, 4, 1]);
    let watched =
        record(21, &["--watch", "SuspendingKt::fetch"], &["SuspendingKt", "10"]).json("calls", &["--watched"]);
    let mut orders: Vec<_> =
        list(&watched["calls"]).iter().map(|call| number(&call["arguments"][0]["value"])).collect();
    orders.sort_unstable();
    assert_eq!(orders, Vec::from_iter(1..=40));
}

#[test]
fn a_call_that_suspends_without_end_does_not_fill_the_file() {
    let folder = record(25, &[], &["SuspendingKt", "4000000"]);
    let drain = row(&folder.json("report", &[]), "drain");
    assert_eq!((&drain["calls"], &drain["counted"]), (&1.into(), &true.into()));
    assert!(folder.path(TRACE).metadata().unwrap().len() < 40 << 20);
}

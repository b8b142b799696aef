//! Runs callreel and the independent reader, and compares what they say.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use callreel_model::Action;
use callreel_testkit::{AndroidEvent, checker, run};
use serde_json::Value;
use tempfile::TempDir;

pub fn callreel(arguments: &[&str], file: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_callreel"));
    command.args(arguments).arg(file).env_remove("COLUMNS");
    command
}

#[track_caller]
pub fn text(arguments: &[&str], file: &Path) -> String {
    run(&mut callreel(arguments, file)).success().stdout
}

#[track_caller]
pub fn json(arguments: &[&str], file: &Path) -> Value {
    serde_json::from_str(&text(&[arguments, &["--json"]].concat(), file)).expect("the output is JSON")
}

pub fn save(folder: &TempDir, name: &str, bytes: impl AsRef<[u8]>) -> PathBuf {
    let path = folder.path().join(name);
    fs::write(&path, bytes).unwrap();
    path
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// Events of thread 1 as action, method and microseconds. CPU time is half the wall time.
pub fn android_events(events: impl IntoIterator<Item = (Action, u32, u64)>) -> Vec<AndroidEvent> {
    events
        .into_iter()
        .map(|(action, method, wall_us)| AndroidEvent { thread: 1, action, method, wall_us, cpu_us: wall_us / 2 })
        .collect()
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().expect("a list")
}

/// The row of the method with this name.
#[track_caller]
pub fn row<'a>(report: &'a Value, name: &str) -> &'a Value {
    list(&report["methods"]).iter().find(|row| row["name"] == name).unwrap_or_else(|| panic!("no {name} in {report}"))
}

pub fn notes<'a>(report: &'a Value, kind: &str) -> Vec<&'a Value> {
    list(&report["trace"]["notes"]).iter().filter(|note| note["kind"] == kind).collect()
}

/// Calls, then inclusive and exclusive nanoseconds on the wall and on the CPU clock.
pub type Figures = (Option<u64>, [Option<[u64; 2]>; 2]);

/// By the names that the independent reader uses.
pub fn figures(report: &Value) -> BTreeMap<String, Figures> {
    let rows = list(&report["methods"]).iter().map(|row| {
        let [class, name, signature] = ["class", "name", "signature"].map(|key| row[key].as_str().unwrap());
        let times = |clock: &str| Some([row[clock]["inclusive_ns"].as_u64()?, row[clock]["exclusive_ns"].as_u64()?]);
        (format!("{class}.{name} {signature}"), (row["calls"].as_u64(), ["wall", "cpu"].map(times)))
    });
    rows.collect()
}

/// The name under which [`figures`] has a row of the independent reader's.
pub fn name_in_report(row: &Value) -> String {
    match (row["name"].as_str().unwrap().split_once(' '), row["id"].as_str()) {
        (Some((method, signature)), _) => format!("{} {signature}", method.replace('/', ".")),
        (None, id) => format!("(unknown).{} ", id.unwrap_or("(entered before the trace)")),
    }
}

pub fn nanoseconds(row: &Value) -> Option<[u64; 2]> {
    let ns = |key: &str| row[key].as_f64().map(|us| (us * 1000.0).round() as u64);
    Some([ns("inclusive_us")?, ns("exclusive_us")?])
}

/// Every method has the calls and times that `art_oracle.py` finds. Returns the report.
#[track_caller]
pub fn assert_matches_oracle(file: &Path) -> Value {
    let oracle = run(Command::new("python3").arg(checker("art_oracle.py")).arg(file)).success().stdout;
    let oracle: Value = serde_json::from_str(&oracle).unwrap();
    let report = json(&["report"], file);
    let is_sampled = report["trace"]["mode"] == "sample";
    let expected = list(&oracle["profile"]).iter().map(|row| {
        let calls = row["calls"].as_u64().filter(|_| !is_sampled);
        (name_in_report(row), (calls, ["wall", "thread-cpu"].map(|clock| nanoseconds(&row[clock]))))
    });
    assert_eq!(figures(&report), expected.collect(), "{}", file.display());
    assert_eq!(report["trace"]["events"], oracle["events"]);
    assert_eq!(report["trace"]["threads"], oracle["threads_with_events"]);
    assert_eq!(report["trace"]["version"], oracle["version"]);
    report
}

//! `record --dart`, against real Dart VMs and against a stand-in that misbehaves.

mod bad_replies;
mod real;

use std::path::PathBuf;
use std::process::Command;

use callreel_testkit::{Finished, run};
use serde_json::Value;
use tempfile::TempDir;

/// A trace in a folder of its own.
struct Trace(TempDir);

impl Trace {
    fn record(uri: &str, flags: &[&str]) -> (Self, Finished) {
        let trace = Self(TempDir::new().unwrap());
        let finished = run(callreel().args(["record", "--dart", uri, "-o"]).arg(trace.path()).args(flags));
        (trace, finished)
    }

    fn path(&self) -> PathBuf {
        self.0.path().join("dart.trace")
    }

    fn report(&self, flags: &[&str]) -> Value {
        let report = run(callreel().args(["report", "--json"]).arg(self.path()).args(flags)).success().stdout;
        serde_json::from_str(&report).unwrap()
    }
}

fn callreel() -> Command {
    Command::new(env!("CARGO_BIN_EXE_callreel"))
}

fn list(value: &Value) -> &[Value] {
    value.as_array().expect("a list")
}

/// Zero for a method that is not in the report.
fn inclusive_ns(report: &Value, class: &str, name: &str) -> u64 {
    let row = list(&report["methods"]).iter().find(|row| row["class"] == class && row["name"] == name);
    row.map_or(0, |row| row["wall"]["inclusive_ns"].as_u64().unwrap())
}

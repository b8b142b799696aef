//! A running JVM that makes the calls it is told to.

use std::io::Write;
use std::process::Stdio;
use std::time::{Duration, Instant};

use callreel_testkit::{Finished, Jdk, Running, run};
use serde_json::Value;

use crate::support::{Report, Trace, callreel, java, number};

const PATIENCE: Duration = Duration::from_secs(150);

pub struct Puppet {
    pub running: Running,
    lines: usize,
}

impl Puppet {
    pub fn start(jdk: &Jdk, flags: &[&str]) -> Self {
        Self::of(jdk, flags, "Puppet")
    }

    /// Any program that prints `[N]` once it has obeyed N lines.
    pub fn of(jdk: &Jdk, flags: &[&str], program: &str) -> Self {
        let mut running = Running::start(java(jdk).args(flags).arg(program).stdin(Stdio::piped()), PATIENCE);
        running.wait_for_stdout("[0]");
        Self { running, lines: 0 }
    }

    pub fn tell(&mut self, line: &str) {
        self.send(line);
        self.running.wait_for_stdout(&format!("[{}]", self.lines));
    }

    pub fn end_with(mut self, line: &str) -> Finished {
        self.send(line);
        self.running.finish().success()
    }

    fn send(&mut self, line: &str) {
        writeln!(self.running.child.stdin.as_mut().unwrap(), "{line}").unwrap();
        self.lines += 1;
    }

    pub fn ctl(&self, words: &[&str]) -> Finished {
        run(callreel().arg("ctl").arg(self.running.child.id().to_string()).args(words)).success()
    }

    pub fn record(&self, options: &[&str]) -> Trace {
        let trace = Trace::new();
        self.ctl(&[&["start", "-o", trace.path().to_str().unwrap()], options].concat());
        trace
    }

    pub fn status(&self) -> Value {
        serde_json::from_str(&self.ctl(&["status", "--json"]).stdout).unwrap()
    }
}

pub fn wait_until(mut condition: impl FnMut() -> bool) {
    let started = Instant::now();
    while !condition() {
        assert!(started.elapsed() < PATIENCE, "the condition never held");
        std::thread::sleep(Duration::from_millis(50));
    }
}

/// The whole and the partial calls of one of the puppet's methods.
pub fn calls(report: &Report, method: &str) -> (u64, u64) {
    let counts = |row: &Value| (number(&row["calls"]) - number(&row["partial"]), number(&row["partial"]));
    report.find("Puppet", method).map_or((0, 0), counts)
}

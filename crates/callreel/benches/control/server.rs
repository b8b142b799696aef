//! A JVM that stays up and works on demand.

use std::io::Write;
use std::process::Stdio;
use std::time::Duration;

use callreel_testkit::{Finished, Running, run};

use crate::lab::{Lab, Tracer, numbers};

pub struct Server<'a> {
    lab: &'a Lab,
    process: Running,
    turns: usize,
}

pub struct Turn {
    pub ms: f64,
    pub result: u64,
}

impl<'a> Server<'a> {
    pub fn start(lab: &'a Lab, flags: &[&str]) -> Self {
        let mut java = lab.java(Tracer::None);
        let process = Running::start(java.args(flags).arg("Turns").stdin(Stdio::piped()), Duration::from_secs(3600));
        Self { lab, process, turns: 0 }
    }

    /// Takes a line that `Turns.java` understands.
    pub fn turn(&mut self, order: &str) -> Turn {
        self.turns += 1;
        writeln!(self.process.child.stdin.as_ref().unwrap(), "{order}").unwrap();
        let stdout = self.process.wait_for_stdout(&format!("turn {}.", self.turns));
        let last = |key| *numbers(&stdout, key).last().unwrap();
        Turn { ms: last("round_ns") as f64 / 1e6, result: last("result") }
    }

    pub fn ctl(&self, words: &str) -> Finished {
        run(self.lab.callreel().args(["ctl", &self.process.child.id().to_string()]).args(words.split(' '))).success()
    }
}

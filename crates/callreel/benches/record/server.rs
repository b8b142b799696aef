//! A JVM that stays up and works on demand.

use std::io::Write;
use std::process::{Command, Stdio};
use std::time::Duration;

use callreel_testkit::{Finished, Running, run};

use crate::lab::{Lab, Tracer, number, numbers};

pub struct Server<'a> {
    lab: &'a Lab,
    process: Running,
    /// The JVM's, which under `record` is not the child's.
    pub pid: u64,
    pub turns: usize,
}

pub struct Turn {
    pub ms: f64,
    pub result: u64,
}

impl<'a> Server<'a> {
    pub fn start(lab: &'a Lab) -> Self {
        Self::start_as(lab, &mut lab.java(Tracer::None))
    }

    /// Returns once the JVM has started, so that this does not fall into another's turn.
    pub fn start_as(lab: &'a Lab, java: &mut Command) -> Self {
        let mut process = Running::start(java.arg("Turns").stdin(Stdio::piped()), Duration::from_secs(3600));
        let pid = number(&process.wait_for_stdout(" waits."), "pid");
        Self { lab, process, pid, turns: 0 }
    }

    /// Takes a line that `Turns.java` understands.
    pub fn turn(&mut self, order: &str) -> Turn {
        self.while_working(order, |_| ())
    }

    pub fn while_working<T>(&mut self, order: &str, meanwhile: impl FnOnce(&Self) -> T) -> Turn {
        self.turns += 1;
        writeln!(self.process.child.stdin.as_ref().unwrap(), "{order}").unwrap();
        meanwhile(self);
        let stdout = self.process.wait_for_stdout(&format!("turn {}.", self.turns));
        let last = |key| *numbers(&stdout, key).last().unwrap();
        Turn { ms: last("round_ns") as f64 / 1e6, result: last("result") }
    }

    /// Lets the JVM exit.
    pub fn finish(mut self) {
        drop(self.process.child.stdin.take());
        self.process.finish().success();
    }

    pub fn resident_bytes(&self) -> u64 {
        number(&std::fs::read_to_string(format!("/proc/{}/status", self.pid)).unwrap(), "VmRSS:") << 10
    }

    pub fn ctl(&self, words: &str) -> Finished {
        run(self.lab.callreel().args(["ctl", &self.pid.to_string()]).args(words.split(' '))).success()
    }
}

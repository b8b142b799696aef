//! A JVM that stays up and works on demand.

use std::io::Write;
use std::process::{Command, Stdio};
use std::time::Duration;

use callreel_testkit::{Finished, Running, run};

use crate::lab::{Lab, Tracer, number, numbers};

pub struct Server<'a> {
    lab: &'a Lab,
    process: Running,
    pub turns: usize,
    rounds: usize,
}

pub struct Turn {
    /// Of its last round.
    pub ms: f64,
    pub mean_ms: f64,
    pub result: u64,
}

impl<'a> Server<'a> {
    pub fn start(lab: &'a Lab) -> Self {
        Self::start_as(lab, &mut lab.java(Tracer::None))
    }

    pub fn start_as(lab: &'a Lab, java: &mut Command) -> Self {
        let process = Running::start(java.arg("Turns").stdin(Stdio::piped()), Duration::from_secs(3600));
        Self { lab, process, turns: 0, rounds: 0 }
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
        let own_ns = numbers(&stdout, "round_ns").split_off(self.rounds);
        self.rounds += own_ns.len();
        let mean_ms = own_ns.iter().sum::<u64>() as f64 / 1e6 / own_ns.len() as f64;
        Turn { ms: last("round_ns") as f64 / 1e6, mean_ms, result: last("result") }
    }

    /// Lets the JVM exit, and returns all that it printed.
    pub fn finish(mut self) -> String {
        drop(self.process.child.stdin.take());
        self.process.finish().success().stdout
    }

    pub fn resident_bytes(&self) -> u64 {
        number(&std::fs::read_to_string(format!("/proc/{}/status", self.process.child.id())).unwrap(), "VmRSS:") << 10
    }

    pub fn ctl(&self, words: &str) -> Finished {
        run(self.lab.callreel().args(["ctl", &self.process.child.id().to_string()]).args(words.split(' '))).success()
    }
}

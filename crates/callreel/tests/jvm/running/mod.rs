//! Attaches to JVMs that are running, and controls them.

mod attaching;
mod containers;
mod controlling;
mod h2_server;
mod java_api;
mod mishaps;
mod outputs;
mod races;
mod record_pid;
mod retransforming;

use std::collections::BTreeSet;
use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use callreel_testkit::{Finished, Jdk, Running, run};
use serde_json::Value;

use crate::support::{Report, Trace, callreel, java, number};

const TIMEOUT: Duration = Duration::from_secs(180);

/// A JVM that takes orders on stdin, and a folder in which to run callreel against it.
pub struct Target {
    pub process: Running,
    pub pid: u32,
    pub trace: Trace,
    orders: u32,
}

impl Target {
    /// Runs `Obedient`, and returns once that is in `main`.
    pub fn start(jdk: &Jdk, flags: &[&str]) -> Self {
        let mut target = Self::launch(java(jdk).args(flags).arg("Obedient"));
        target.order("step 0");
        target
    }

    pub fn launch(command: &mut Command) -> Self {
        Self::launch_for(command, TIMEOUT)
    }

    pub fn launch_for(command: &mut Command, timeout: Duration) -> Self {
        let trace = Trace::new();
        let process = Running::start(command.stdin(Stdio::piped()).current_dir(trace.folder.path()), timeout);
        Self { pid: process.child.id(), process, trace, orders: 0 }
    }

    /// Waits until it is carried out, and gives the result.
    pub fn order(&mut self, order: &str) -> u64 {
        self.send(order);
        let ending = format!(" done {}.\n", self.orders);
        let stderr = self.process.wait_for_stderr(&ending);
        stderr[..stderr.find(&ending).unwrap()].rsplit('\n').next().unwrap().parse().unwrap()
    }

    pub fn send(&mut self, order: &str) {
        self.orders += 1;
        writeln!(self.process.child.stdin.as_ref().unwrap(), "{order}").unwrap();
    }

    /// Ends it by closing its stdin, and checks that it ended well.
    pub fn finish(mut self) -> (Trace, Finished) {
        self.process.child.stdin.take();
        (self.trace, self.process.finish().success())
    }

    /// `PID` among the words stands for the JVM's id.
    pub fn callreel(&self, words: &str) -> Command {
        let mut command = callreel();
        command.args(words.replace("PID", &self.pid.to_string()).split(' ')).current_dir(self.trace.folder.path());
        command
    }

    #[track_caller]
    pub fn ctl(&self, words: &str) -> Finished {
        run(&mut self.callreel(&format!("ctl PID {words}"))).success()
    }

    #[track_caller]
    pub fn refuses(&self, words: &str, reason: &str) {
        let stderr = run(&mut self.callreel(words)).exits_with(2).stderr;
        assert!(stderr.contains(reason), "{words}: {stderr}");
    }

    pub fn status(&self) -> Value {
        serde_json::from_str(&self.ctl("status --json").stdout).unwrap()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.trace.folder.path().join(name)
    }

    pub fn files(&self) -> Vec<String> {
        let files = crate::support::files_in(self.trace.folder.path());
        files.iter().map(|path| path.file_name().unwrap().to_str().unwrap().to_owned()).collect()
    }

    pub fn report(&self, name: &str) -> Report {
        report_of(self.path(name))
    }

    /// Records `count` calls of `step`, and checks that exactly those are in the file.
    #[track_caller]
    pub fn check_recording(&mut self, count: u64) -> Report {
        self.ctl("start -o run.trace");
        self.order(&format!("step {count}"));
        self.ctl("stop");
        let report = self.trace.report(&[]);
        assert!(report.is_complete(), "{}", report.0["trace"]);
        assert_eq!(steps(&report), count);
        report
    }

    pub fn agent_copies(&self) -> usize {
        agent_copies(&fs::read_to_string(format!("/proc/{}/maps", self.pid)).unwrap())
    }
}

/// The folder that holds the compiled programs.
pub fn classes() -> PathBuf {
    java(&Jdk::new(8)).get_args().last().unwrap().into()
}

pub fn report_of(path: PathBuf) -> Report {
    Report(serde_json::from_str(&run(callreel().args(["report", "--json"]).arg(path)).success().stdout).unwrap())
}

#[track_caller]
pub fn steps(report: &Report) -> u64 {
    number(&report.method("Obedient", "step")["calls"])
}

/// Counts the distinct files in a memory map.
pub fn agent_copies(map: &str) -> usize {
    let lines = map.lines().filter(|line| line.contains("/libcallreel_agent"));
    lines.map(|line| line.split_whitespace().skip(3).take(2).collect::<Vec<_>>()).collect::<BTreeSet<_>>().len()
}

#[track_caller]
pub fn wait_until(mut condition: impl FnMut() -> bool) {
    let started = Instant::now();
    while !condition() {
        assert!(started.elapsed() < TIMEOUT / 3, "it never happened");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// Only for a child that has not been waited for, or a process below one.
pub fn signal(pid: u32, signal: i32) {
    // SAFETY: `kill` touches no memory.
    assert_eq!(unsafe { libc::kill(pid as i32, signal) }, 0);
}

pub fn only_child(pid: u32) -> u32 {
    fs::read_to_string(format!("/proc/{pid}/task/{pid}/children")).unwrap().trim().parse().unwrap()
}

/// `wrapper`, with `command` as its last arguments.
pub fn wrapped(mut wrapper: Command, command: &Command) -> Command {
    wrapper.arg(command.get_program()).args(command.get_args()).env_remove("JAVA_TOOL_OPTIONS");
    wrapper
}

//! A JVM that leaks when it is told to.

use std::io::Write;
use std::process::{Command, Stdio};
use std::time::Duration;

use tempfile::TempDir;

use crate::{Finished, Jdk, Running, repository};

pub struct Leaky {
    process: Running,
    orders: u32,
    _classes: TempDir,
}

impl Leaky {
    /// `java` is that program with its flags, alone or behind `callreel record`.
    pub fn start(java: &mut Command) -> Self {
        let classes = tempfile::tempdir().expect("a scratch folder can be made");
        Jdk::new(8).compile(&[repository().join("crates/testkit/programs/Leaky.java")], classes.path());
        java.arg("-cp").arg(classes.path()).arg("com.acme.Leaky").stdin(Stdio::piped());
        let mut process = Running::start(java, Duration::from_secs(600));
        process.wait_for_stdout("ready\n");
        Self { process, orders: 0, _classes: classes }
    }

    pub fn pid(&self) -> String {
        self.process.child.id().to_string()
    }

    /// Such as `list 100`. Returns once it is done.
    pub fn order(&mut self, words: &str) {
        self.orders += 1;
        let line = format!("#{} {words}\n", self.orders);
        self.process.child.stdin.as_ref().expect("it has a pipe").write_all(line.as_bytes()).expect("it reads");
        self.process.wait_for_stdout(&line);
    }

    pub fn finish(mut self) -> Finished {
        self.process.child.stdin = None;
        self.process.finish().success()
    }
}

//! The JVM that is debugged.

use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::process::Stdio;

use callreel_testkit::{Jdk, Running, repository, run};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::*;

pub const TILL: &str = "com.acme.Till";

pub struct Till {
    pub jvm: Running,
    orders: u32,
    pub folder: TempDir,
}

pub fn sources() -> PathBuf {
    repository().join("crates/callreel/tests/serving")
}

/// Of the line with this comment.
pub fn line(mark: &str) -> usize {
    let line_in = |file| {
        fs::read_to_string(sources().join(file)).unwrap().lines().position(|line| line.ends_with(&format!("// {mark}")))
    };
    line_in("Till.java").or(line_in("Receipt.java")).unwrap() + 1
}

impl Till {
    /// `debug_info` is the compiler's flag.
    pub fn start(version: u32, debug_info: &str) -> Self {
        let jdk = Jdk::new(version);
        let folder = tempfile::tempdir().unwrap();
        let mut javac = jdk.command("javac");
        javac.args(["-J-XX:TieredStopAtLevel=1", "-Xlint:all", "-Werror", debug_info, "-d"]).arg(folder.path());
        run(javac.args(["Till.java", "Receipt.java"]).current_dir(sources())).success();
        let mut java = jdk.command("java");
        java.arg(if version == 8 { "-XX:TraceRedefineClasses=1" } else { "-Xlog:redefine+class+load=info" });
        java.args(["-Xcheck:jni", "-Xverify:all", "-cp"]).arg(folder.path()).arg(TILL).stdin(Stdio::piped());
        let mut jvm = Running::start(&mut java, PATIENCE);
        jvm.wait_for_stdout("ready\n");
        Self { jvm, orders: 0, folder }
    }

    pub fn pid(&self) -> String {
        self.jvm.child.id().to_string()
    }

    /// With a client that listens to the debugger's events.
    pub fn debug(&self, flags: &[&str]) -> (Server, Client) {
        let server = Server::start(
            &[&["--pid", &self.pid(), "--debug", "--sources", sources().to_str().unwrap()], flags].concat(),
        );
        let mut client = server.connect();
        client.call("streamListen", json!({"streamId": "Debug"}));
        (server, client)
    }

    /// Returns the line that it prints once it is done.
    pub fn begin(&mut self, words: &str) -> String {
        self.orders += 1;
        let line = format!("#{} {words}\n", self.orders);
        self.jvm.child.stdin.as_ref().unwrap().write_all(line.as_bytes()).unwrap();
        line
    }

    pub fn is_done(&mut self, line: &str) -> bool {
        self.jvm.wait_for_stdout("").contains(line)
    }

    pub fn order(&mut self, words: &str) {
        let line = self.begin(words);
        self.jvm.wait_for_stdout(&line);
    }

    /// How often the JVM has been given new code for the class.
    pub fn redefinitions(&mut self) -> usize {
        self.jvm.wait_for_stdout("").matches("redefined name=com.acme.Till,").count()
    }

    pub fn finish(mut self) {
        self.jvm.child.stdin = None;
        let printed = self.jvm.finish().success().stdout;
        assert!(!printed.contains("WARNING"), "{printed}");
    }
}

impl Client {
    pub fn break_at(&mut self, file: &str, mark: &str) -> Value {
        let script = find(&self.get("getScripts")["scripts"], "uri", &format!("package:com.acme/{file}"))["id"].clone();
        self.call("addBreakpoint", json!({"scriptId": script, "line": line(mark)}))
    }

    /// Passes the events before it.
    #[track_caller]
    pub fn await_event(&mut self, kind: &str) -> Value {
        std::iter::repeat_with(|| self.event()["event"].take()).find(|event| event["kind"] == kind).unwrap()
    }

    /// In the top frame.
    pub fn evaluate(&mut self, expression: &str) -> Value {
        self.call("evaluateInFrame", json!({"frameIndex": 0, "expression": expression}))
    }
}

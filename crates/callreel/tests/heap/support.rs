use std::path::PathBuf;
use std::process::Command;

use callreel_testkit::{Finished, Jdk, Leaky, run};
use serde_json::Value;
use tempfile::TempDir;

pub const CALLREEL: &str = env!("CARGO_BIN_EXE_callreel");
pub const ITEM: &str = "com.acme.Leaky$Item";

pub struct Folder(pub TempDir);

pub fn leaky(jdk: u32, flags: &[&str]) -> Leaky {
    Leaky::start(Jdk::new(jdk).command("java").args(flags))
}

impl Folder {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn command(&self, words: &[&str]) -> Command {
        let mut command = Command::new(CALLREEL);
        command.args(words).current_dir(self.0.path()).env_remove("JAVA_TOOL_OPTIONS").env_remove("COLUMNS");
        command
    }

    #[track_caller]
    pub fn run(&self, words: &[&str]) -> Finished {
        run(&mut self.command(words)).success()
    }

    #[track_caller]
    pub fn refusal(&self, words: &[&str]) -> String {
        run(&mut self.command(words)).exits_with(2).stderr
    }

    #[track_caller]
    pub fn json(&self, words: &[&str]) -> Value {
        serde_json::from_str(&self.run(&[words, &["--json"]].concat()).stdout).unwrap()
    }

    #[track_caller]
    pub fn dump(&self, jvm: &Leaky, name: &str) -> Finished {
        self.run(&["heap", &jvm.pid(), "-o", name])
    }
}

#[track_caller]
pub fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap_or_else(|| panic!("{value} is not a list"))
}

#[track_caller]
pub fn number(value: &Value) -> u64 {
    value.as_u64().unwrap_or_else(|| panic!("{value} is not a number"))
}

#[track_caller]
pub fn class<'a>(report: &'a Value, name: &str) -> &'a Value {
    list(&report["classes"]).iter().find(|row| row["class"] == name).unwrap_or_else(|| panic!("no class is {name}"))
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}

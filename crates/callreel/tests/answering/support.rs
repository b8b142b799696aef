//! Runs callreel in a scratch folder, and records the programs that the tests ask about.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use callreel_testkit::{Finished, Jdk, h2_jar, run};
use serde_json::Value;
use tempfile::TempDir;

const JDK: u32 = 21;

pub struct Folder(TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// The arguments have spaces between them.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_callreel"));
        command.args(arguments.split_whitespace()).current_dir(self.path());
        command.env_remove("COLUMNS").env_remove("JAVA_TOOL_OPTIONS");
        command
    }

    pub fn run(&self, arguments: &str) -> Finished {
        run(&mut self.command(arguments))
    }

    #[track_caller]
    pub fn json(&self, arguments: &str, status: i32) -> Value {
        serde_json::from_str(&self.run(&format!("{arguments} --json")).exits_with(status).stdout).unwrap()
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path().join(name)).unwrap()
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path().join(name), contents).unwrap();
    }

    /// Compiles with every lint on, and returns the folder of classes.
    pub fn compile(&self, name: &str, sources: &[PathBuf], libraries: &[PathBuf]) -> PathBuf {
        let classes = self.path().join(name);
        let mut javac = Jdk::new(JDK).command("javac");
        javac
            .args(["-J-XX:TieredStopAtLevel=1", "-Xlint:all,-path", "-Werror", "-cp"])
            .arg(env::join_paths(libraries).unwrap());
        run(javac.arg("-d").arg(&classes).args(sources)).success();
        classes
    }

    /// Runs a Java program with H2 on its class path, and returns its output.
    #[track_caller]
    pub fn record(&self, options: &str, class_path: &[PathBuf], program: &str) -> String {
        let class_path = env::join_paths(class_path.iter().chain([&h2_jar()])).unwrap();
        let mut record = self.command(&format!("record {options} --"));
        record.arg(Jdk::new(JDK).program("java")).args([OsStr::new("-XX:+UseSerialGC"), "-cp".as_ref(), &class_path]);
        run(record.args(program.split(' '))).success().stdout
    }
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap_or_else(|| panic!("{value} is not a list"))
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}

//! Compiles the programs in `programs/`, records them, and reads what was recorded.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use callreel_testkit::{Finished, Jdk, run};
use serde_json::Value;
use tempfile::TempDir;

pub fn callreel() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_callreel"));
    command.env_remove("JAVA_TOOL_OPTIONS");
    command
}

/// The JVM option that loads the agent directly.
pub fn agent_option(options: &str) -> String {
    static LIBRARY: LazyLock<String> = LazyLock::new(|| run(callreel().arg("agent")).success().stdout);
    format!("-agentpath:{}={options}", LIBRARY.trim_end())
}

pub fn programs() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/jvm/programs")
}

pub fn files_in(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let mut files: Vec<_> = entries.flat_map(|path| if path.is_dir() { files_in(&path) } else { vec![path] }).collect();
    files.sort();
    files
}

pub fn compile(jdk: u32, folder: &str) -> PathBuf {
    let classes = Path::new(env!("CARGO_TARGET_TMPDIR")).join("jvm-programs").join(folder);
    Jdk::new(jdk).compile(&files_in(&programs().join(folder)), &classes);
    classes
}

/// `java` with full verification, and on its class path the programs that this JDK can run.
pub fn java(jdk: &Jdk) -> Command {
    static FOR_8: LazyLock<PathBuf> = LazyLock::new(|| compile(8, "8"));
    static FOR_21: LazyLock<PathBuf> = LazyLock::new(|| compile(21, "21"));
    let folders = std::iter::once(&FOR_8).chain((jdk.version >= 21).then_some(&FOR_21));
    let mut java = jdk.command("java");
    java.args(["-Xverify:all", "-cp"]).arg(std::env::join_paths(folders.map(|folder| &**folder)).unwrap());
    java
}

/// A trace in a folder of its own.
pub struct Trace {
    pub folder: TempDir,
}

impl Trace {
    pub fn new() -> Self {
        Self { folder: TempDir::new().unwrap() }
    }

    /// Runs `command` under `callreel record`.
    pub fn record(options: &[&str], command: &Command) -> (Self, Finished) {
        let trace = Self::new();
        let mut record = callreel();
        record.arg("record").args(options).arg("-o").arg(trace.path()).current_dir(trace.folder.path());
        let finished = run(record.arg("--").arg(command.get_program()).args(command.get_args()));
        (trace, finished)
    }

    pub fn path(&self) -> PathBuf {
        self.folder.path().join("run.trace")
    }

    pub fn read(&self, command: &str, flags: &[&str]) -> String {
        run(callreel().arg(command).arg(self.path()).args(flags)).success().stdout
    }

    pub fn report(&self, flags: &[&str]) -> Report {
        Report(serde_json::from_str(&self.read("report", &[&["--json"], flags].concat())).unwrap())
    }

    /// Each thread's events, as `>name` for an entry, `<name` for a return and `!name` for an exit by exception.
    /// A constructor goes by its class. Thread names must have no spaces.
    pub fn stories(&self) -> std::collections::BTreeMap<String, String> {
        let mut stories = std::collections::BTreeMap::<_, String>::new();
        for line in self.read("dump", &[]).lines().skip(1) {
            let fields: Vec<_> = line.trim_start_matches('.').split(' ').collect();
            let sign = [(">>", '>'), ("<<", '<'), ("<<E", '!')].iter().find(|(mark, _)| *mark == fields[0]).unwrap().1;
            let name = if fields[3] == "<init>" { fields[2].rsplit(['$', '.']).next().unwrap() } else { fields[3] };
            let story = stories.entry(fields[1].to_owned()).or_default();
            story.extend([sign].into_iter().chain(name.chars()).chain([' ']));
        }
        stories
    }
}

pub struct Report(pub Value);

impl Report {
    pub fn rows(&self) -> &[Value] {
        self.0["methods"].as_array().unwrap()
    }

    pub fn find(&self, class: &str, name: &str) -> Option<&Value> {
        self.rows().iter().find(|row| row["class"] == class && row["name"] == name)
    }

    #[track_caller]
    pub fn method(&self, class: &str, name: &str) -> &Value {
        self.find(class, name).unwrap_or_else(|| panic!("{class}.{name} is not in the report"))
    }

    pub fn notes(&self, kind: &str) -> Vec<&str> {
        let notes = self.0["trace"]["notes"].as_array().unwrap().iter().filter(|note| note["kind"] == kind);
        notes.map(|note| note["message"].as_str().unwrap()).collect()
    }

    pub fn is_complete(&self) -> bool {
        self.0["trace"]["complete"].as_bool().unwrap()
    }
}

#[track_caller]
pub fn number(value: &Value) -> u64 {
    value.as_u64().unwrap_or_else(|| panic!("{value} is not a number"))
}

/// Makes a test for each JDK out of a function that takes one.
macro_rules! on_jdks {
    ($test:ident) => {
        on_jdks!($test: jdk8 8, jdk11 11, jdk17 17, jdk21 21, jdk25 25);
    };
    ($test:ident: $($name:ident $version:literal),*) => {
        mod $test {
            $(#[test]
            fn $name() {
                super::$test(&callreel_testkit::Jdk::new($version));
            })*
        }
    };
}
pub(crate) use on_jdks;

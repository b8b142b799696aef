//! Runs the Java programs untraced, under callreel or under JFR, and checks that nothing was lost.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use callreel_testkit::{Jdk, h2_jar, repository, run};
use serde_json::Value;
use tempfile::TempDir;

pub const OUR_FILE: &str = "bench.trace";
const JFR_FILE: &str = "bench.jfr";
/// The same on every side. A heap that is resident from the start keeps the collector out of the figures for memory.
const JVM_FLAGS: [&str; 4] = ["-Xms1g", "-Xmx1g", "-XX:+UseSerialGC", "-XX:+AlwaysPreTouch"];

#[derive(Clone, Copy)]
pub enum Tracer<'a> {
    None,
    /// With these flags of `record`, separated by spaces.
    Callreel(&'a str),
    /// Without stack traces, and with this filter.
    Jfr(&'a str),
    /// With one frame of stack, and this pattern. See [`has_async_profiler`].
    AsyncProfiler(&'a str),
}

const ASYNC_PROFILER: &str = "ASYNC_PROFILER";

/// Whether the environment names its library, which must be version 4.2 or later.
pub fn has_async_profiler() -> bool {
    env::var_os(ASYNC_PROFILER).is_some()
}

pub struct Lab {
    folder: TempDir,
    pub jdk: Jdk,
}

pub struct Kept {
    pub calls: u64,
    pub bytes: u64,
}

impl Lab {
    pub fn new() -> Self {
        let lab = Self { folder: tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap(), jdk: Jdk::new(25) };
        let sources = fs::read_dir(repository().join("crates/callreel/benches/record/java")).unwrap();
        lab.jdk.compile(&sources.map(|entry| entry.unwrap().path()).collect::<Vec<_>>(), &lab.path("classes"));
        lab
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn callreel(&self) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_callreel"));
        command.current_dir(self.folder.path()).env_remove("JAVA_TOOL_OPTIONS");
        command.env("CALLREEL_AGENT_DIR", self.path("agent"));
        command
    }

    /// `java`, to which the caller adds a class and its arguments.
    pub fn java(&self, tracer: Tracer) -> Command {
        let mut command = self.plain_java(tracer);
        command.args(JVM_FLAGS);
        command
    }

    /// The same with the JVM's own choice of heap and collector.
    pub fn plain_java(&self, tracer: Tracer) -> Command {
        let mut command = self.jdk.command("java");
        match tracer {
            Tracer::None => {}
            Tracer::Callreel(flags) => {
                command = self.callreel();
                command.args(["record", "--max-size", "1T", "-o", OUR_FILE]).args(flags.split(' '));
                command.arg("--").arg(self.jdk.program("java"));
            }
            Tracer::Jfr(filter) => {
                let settings = ["enabled=true", "threshold=0ms", "stackTrace=false", &format!("filter={filter}")];
                let settings = settings.map(|setting| format!("+jdk.MethodTrace#{setting}")).join(",");
                let recording = format!("settings=none,filename={JFR_FILE},maxsize=64g,+jdk.DataLoss#enabled=true");
                command.arg(format!("-XX:StartFlightRecording:{recording},{settings}"));
                // On the same disk as our own file.
                command.arg("-XX:FlightRecorderOptions:repository=jfr-chunks");
            }
            Tracer::AsyncProfiler(pattern) => {
                let library = env::var(ASYNC_PROFILER).unwrap();
                command.arg(format!("-agentpath:{library}=start,trace={pattern},jstackdepth=1,file={JFR_FILE}"));
            }
        }
        command.current_dir(self.folder.path()).arg("-cp");
        command.arg(format!("classes:{}", h2_jar().display()));
        command
    }

    /// What a reading command says of our last recording, which must be complete.
    pub fn read(&self, command: &str) -> Value {
        let json = run(self.callreel().args(command.split(' ')).args(["--json", OUR_FILE])).success().stdout;
        let json: Value = serde_json::from_str(&json).unwrap();
        assert_eq!(json["trace"]["complete"], true, "callreel lost events: {}", json["trace"]["notes"]);
        json
    }

    /// Counts the calls in the tracer's last file, which must have lost nothing, and removes it.
    pub fn take_file(&self, tracer: Tracer) -> Option<Kept> {
        let (file, calls) = match tracer {
            Tracer::None => return None,
            Tracer::Callreel(_) => (OUR_FILE, self.read("info")["trace"]["calls"].as_u64().unwrap()),
            Tracer::Jfr(_) | Tracer::AsyncProfiler(_) => {
                let summary = run(self.jdk.command("jfr").arg("summary").arg(self.path(JFR_FILE))).success().stdout;
                assert!(numbers(&summary, "jdk.DataLoss").iter().all(|losses| *losses == 0), "JFR lost events");
                (JFR_FILE, number(&summary, "jdk.MethodTrace"))
            }
        };
        let bytes = fs::metadata(self.path(file)).unwrap().len();
        // Or the system would be writing it to the disk during the next run.
        fs::remove_file(self.path(file)).unwrap();
        Some(Kept { calls, bytes })
    }
}

/// The second word of each line whose first is `key`.
pub fn numbers(output: &str, key: &str) -> Vec<u64> {
    let lines = output.lines().map(str::split_whitespace);
    lines.filter_map(|mut words| (words.next()? == key).then(|| words.next()?.parse().ok())?).collect()
}

pub fn number(output: &str, key: &str) -> u64 {
    *numbers(output, key).first().unwrap_or_else(|| panic!("there is no {key} in:\n{output}"))
}

pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

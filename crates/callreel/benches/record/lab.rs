//! Runs the Java programs untraced, under callreel or under JFR, and checks that nothing was lost.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use callreel_testkit::{Jdk, h2_jar, repository, run, tool};
use serde_json::Value;
use tempfile::TempDir;

pub const OUR_FILE: &str = "bench.trace";
pub const DEFAULT_FLAGS: Tracer = Tracer::Callreel("");
const JFR_FILE: &str = "bench.jfr";
/// The same on every side. A heap that is resident from the start keeps the collector out of the figures for memory.
const JVM_FLAGS: [&str; 4] = ["-Xms1g", "-Xmx1g", "-XX:+UseSerialGC", "-XX:+AlwaysPreTouch"];
/// Those of the jobs, besides H2.
const LIBRARIES: [&str; 9] = [
    "jackson/usr/share/java/jackson-core.jar",
    "jackson/usr/share/java/jackson-databind.jar",
    "jackson/usr/share/java/jackson-annotations.jar",
    "jsoup/usr/share/java/jsoup.jar",
    "h2-optional/usr/share/java/lucene-core-8.7.0.jar",
    "xalan/usr/share/java/xalan2.jar",
    "xalan/usr/share/java/serializer.jar",
    "xalan/usr/share/java/xercesImpl.jar",
    "xalan/usr/share/java/xml-apis-1.4.01.jar",
];

#[derive(Clone, Copy)]
pub enum Tracer<'a> {
    None,
    /// With these flags of `record`, separated by spaces.
    Callreel(&'a str),
    /// JFR's method timing, with this filter.
    JfrTiming(&'a str),
    /// JFR's method tracing without stack traces, with this filter.
    JfrTracing(&'a str),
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
        lab.jdk.compile(&sources("java"), &lab.path("classes"));
        // The jobs run on every JDK. Debian's jars name others that they do not need, which the lint `path` would refuse.
        let mut javac = lab.jdk.command("javac");
        javac.args(["-J-XX:TieredStopAtLevel=1", "--release", "8", "-Xlint:all,-options,-path", "-Werror"]);
        javac.args(["-d", "classes", "-cp", &class_path(&lab.jdk)]).args(sources("jobs"));
        run(javac.current_dir(lab.folder.path())).success();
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
        self.java_of(&self.jdk, tracer)
    }

    /// The same from any JDK.
    pub fn java_of(&self, jdk: &Jdk, tracer: Tracer) -> Command {
        let mut command = jdk.command("java");
        match tracer {
            Tracer::None => {}
            Tracer::Callreel(flags) => {
                command = self.callreel();
                command.args(["record", "-o", OUR_FILE]).args(flags.split_whitespace());
                command.arg("--").arg(jdk.program("java"));
            }
            Tracer::JfrTiming(filter) => {
                command.args(jfr_flags("MethodTiming", filter, &["period=endChunk"]));
            }
            Tracer::JfrTracing(filter) => {
                command.args(jfr_flags("MethodTrace", filter, &["threshold=0ms", "stackTrace=false"]));
            }
        }
        command.current_dir(self.folder.path()).args(["-cp", &class_path(jdk)]);
        command
    }

    /// What a reading command says of our last recording, which must be complete.
    pub fn read(&self, command: &str) -> Value {
        let json = run(self.callreel().args(command.split(' ')).args(["--json", OUR_FILE])).success().stdout;
        let json: Value = serde_json::from_str(&json).unwrap();
        assert_eq!(json["trace"]["complete"], true, "callreel lost events: {}", json["trace"]["notes"]);
        json
    }

    /// The report on our last recording, which must be complete, and is removed.
    pub fn take_report(&self) -> Value {
        let report = self.read("report");
        self.remove(OUR_FILE);
        report
    }

    /// The size of our last recording, which must be complete, and is removed.
    pub fn take_file(&self) -> Kept {
        let calls = self.read("info")["trace"]["calls"].as_u64().unwrap();
        let bytes = fs::metadata(self.path(OUR_FILE)).unwrap().len();
        self.remove(OUR_FILE);
        Kept { calls, bytes }
    }

    /// What a command of `jfr` says of JFR's last recording, which is removed.
    pub fn take_jfr_file(&self, command: &str) -> String {
        let stdout = run(self.jdk.command("jfr").args(command.split(' ')).arg(self.path(JFR_FILE))).success().stdout;
        self.remove(JFR_FILE);
        stdout
    }

    /// Or the system would be writing it to the disk during the next run.
    fn remove(&self, file: &str) {
        fs::remove_file(self.path(file)).unwrap();
    }
}

fn sources(folder: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(repository().join("crates/callreel/benches/record").join(folder)).unwrap();
    entries.map(|entry| entry.unwrap().path()).collect()
}

fn class_path(jdk: &Jdk) -> String {
    let javac = (jdk.version == 8).then(|| jdk.home.join("lib/tools.jar"));
    let entries = ["classes".into(), h2_jar()].into_iter().chain(LIBRARIES.map(tool)).chain(javac);
    entries.map(|entry| entry.display().to_string()).collect::<Vec<_>>().join(":")
}

fn jfr_flags(event: &str, filter: &str, settings: &[&str]) -> [String; 2] {
    let settings: String = settings.iter().map(|setting| format!(",+jdk.{event}#{setting}")).collect();
    let event = format!("+jdk.{event}#enabled=true,+jdk.{event}#filter={filter}{settings}");
    [
        format!("-XX:StartFlightRecording:settings=none,filename={JFR_FILE},maxsize=64g,{event}"),
        // On the same disk as our own file.
        "-XX:FlightRecorderOptions:repository=jfr-chunks".to_owned(),
    ]
}

/// The methods of a report.
pub fn rows(report: &Value) -> impl Iterator<Item = &Value> {
    report["methods"].as_array().unwrap().iter()
}

pub fn calls(row: &Value) -> u64 {
    row["calls"].as_u64().unwrap()
}

/// Those on the timeline, which are all unless the row says otherwise.
pub fn traced_calls(row: &Value) -> u64 {
    row["traced_calls"].as_u64().unwrap_or_else(|| calls(row))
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

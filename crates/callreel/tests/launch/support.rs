//! A folder to work in, in which `java Guest` runs.

use std::ffi::OsStr;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};
use std::{env, fs};

use callreel_testkit::{Finished, Jdk, repository, run};
use serde_json::Value;
use tempfile::TempDir;

pub const CALLREEL: &str = env!("CARGO_BIN_EXE_callreel");
pub const TIMEOUT: Duration = Duration::from_secs(120);

/// Compiled by the oldest JDK, so that all can run it.
static CLASSES: LazyLock<PathBuf> = LazyLock::new(|| {
    let classes = Path::new(env!("CARGO_TARGET_TMPDIR")).join("launch-classes");
    Jdk::new(8).compile(&[repository().join("crates/callreel/tests/launch/Guest.java")], &classes);
    classes
});

pub struct Desk {
    root: TempDir,
    pub jdk: Jdk,
}

impl Desk {
    pub fn new() -> Self {
        Self::with(Jdk::new(21))
    }

    pub fn with(jdk: Jdk) -> Self {
        let root = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        fs::create_dir(root.path().join("work")).unwrap();
        Self { root, jdk }
    }

    /// A path in the working folder.
    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.root.path().join("work").join(name)
    }

    pub fn cache(&self) -> PathBuf {
        self.root.path().join("cache")
    }

    /// The names in the working folder, sorted.
    pub fn files(&self) -> Vec<String> {
        names_in(&self.path(""))
    }

    /// Runs in the working folder, with the JDK and callreel on `PATH`.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let ours = [self.jdk.home.join("bin"), Path::new(CALLREEL).parent().unwrap().to_owned()];
        let path = env::join_paths(ours.into_iter().chain(env::split_paths(&env::var_os("PATH").unwrap()))).unwrap();
        let mut command = Command::new(program);
        command.current_dir(self.path("")).stdin(Stdio::null()).env("PATH", path).env("CLASSPATH", &*CLASSES);
        command.env("XDG_CACHE_HOME", self.cache());
        for variable in ["JAVA_TOOL_OPTIONS", "JAVA_HOME", "CALLREEL_AGENT_DIR", "COLUMNS"] {
            command.env_remove(variable);
        }
        // SAFETY: `signal` is async-signal-safe. Tests started in the background inherit these as ignored.
        unsafe {
            command.pre_exec(|| {
                for signal in [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT] {
                    libc::signal(signal, libc::SIG_DFL);
                }
                Ok(())
            });
        }
        command
    }

    /// `callreel` with these arguments, which are split at spaces.
    pub fn callreel(&self, arguments: &str) -> Command {
        let mut command = self.command(CALLREEL);
        command.arg0("callreel").args(arguments.split(' '));
        command
    }

    pub fn run(&self, arguments: &str) -> Finished {
        run(&mut self.callreel(arguments))
    }

    pub fn shell(&self, script: &str) -> Finished {
        run(self.command("bash").args(["-c", script]))
    }

    #[track_caller]
    pub fn report(&self, file: impl AsRef<Path>) -> Value {
        serde_json::from_str(&run(self.callreel("report --json").arg(self.path(file))).success().stdout).unwrap()
    }

    /// How often `Guest.step` was called in a trace, which must be complete.
    #[track_caller]
    pub fn steps(&self, file: impl AsRef<Path>) -> u64 {
        let report = self.report(file);
        assert_eq!(report["trace"]["complete"], true, "{report}");
        methods(&report).iter().filter(|row| row["name"] == "step").map(|row| row["calls"].as_u64().unwrap()).sum()
    }
}

pub fn methods(report: &Value) -> &[Value] {
    report["methods"].as_array().unwrap()
}

pub fn names_in(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().file_name().to_string_lossy().into_owned());
    let mut names: Vec<_> = entries.collect();
    names.sort();
    names
}

#[track_caller]
pub fn assert_says(output: &str, expected: &str) {
    assert!(output.contains(expected), "{expected:?} is not in:\n{output}");
}

#[track_caller]
pub fn eventually(mut condition: impl FnMut() -> bool) {
    let started = Instant::now();
    while !condition() {
        assert!(started.elapsed() < TIMEOUT, "it never happened");
        std::thread::sleep(Duration::from_millis(50));
    }
}

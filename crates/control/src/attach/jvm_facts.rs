//! What can be learnt about a JVM from the outside, without disturbing it.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::counters::Counters;
use super::library::{LIBRARY_PREFIX, Loaded};
use crate::Process;

pub const LAUNCH_ADVICE: &str = "Start it with -agentpath:$(callreel agent)=idle to control it without attaching";
/// A process that is younger may be a shell or a script on its way to becoming `java`.
const LAUNCH_TIME: Duration = Duration::from_secs(1);
/// Without counters nothing says when a JVM has started, so it is given this long.
const START_TIME: Duration = Duration::from_secs(3);
const OTHER_LAUNCHERS: [&str; 2] = ["jsvc", "eclipse"];

#[derive(Debug)]
pub struct JvmFacts {
    mapped: Vec<String>,
    /// Absent with `-XX:-UsePerfData` or `-XX:+PerfDisableSharedMem`.
    counters: Option<Counters>,
    /// The temporary folder in which those lie.
    counters_folder: Option<PathBuf>,
}

/// Why a process cannot be attached to.
#[derive(Debug, thiserror::Error)]
pub enum Obstacle {
    #[error("its memory map cannot be read, so it may not be a JVM ({0}). Try as root")]
    Hidden(io::Error),
    #[error("it is {name:?}, which is not a JVM. `callreel ps` lists the JVMs")]
    NoJvm { name: String, may_become_one: bool },
    #[error("it is exiting, or has exited")]
    Exiting,
    #[error("it is OpenJ9, and callreel works only with HotSpot")]
    OpenJ9,

    #[error("it has not finished starting. Is it waiting for a debugger, or in another agent?")]
    Starting,
    #[error("it runs with -XX:+DisableAttachMechanism. {LAUNCH_ADVICE}")]
    Disabled,
}

impl Obstacle {
    pub(super) fn may_pass(&self) -> bool {
        matches!(self, Self::Starting | Self::NoJvm { may_become_one: true, .. })
    }

    pub fn in_brief(&self) -> &'static str {
        if self.may_pass() { "starting" } else { "no attach" }
    }
}

impl JvmFacts {
    /// Fails unless the process has loaded a JVM.
    pub fn of(process: &Process) -> Result<Self, Obstacle> {
        let mapped = mapped_files(process);
        if process.is_exiting() {
            return Err(Obstacle::Exiting);
        }
        let mut facts = Self { mapped: mapped.map_err(Obstacle::Hidden)?, counters: None, counters_folder: None };
        if !facts.has("libjvm.so") {
            let may_become_one = facts.has_launcher() || process.age().is_some_and(|age| age < LAUNCH_TIME);
            return Err(Obstacle::NoJvm { name: process.name(), may_become_one });
        }
        // A tool such as `jstat` also maps the counters of other JVMs.
        let own_ending = format!("/{}", process.inner_pid);
        let file = facts.mapped.iter().find(|path| path.contains("/hsperfdata_") && path.ends_with(&own_ending));
        facts.counters_folder = file.and_then(|path| Path::new(path).ancestors().nth(2)).map(PathBuf::from);
        facts.counters = file.and_then(|path| process.read_file(Path::new(path)).ok()).map(Counters);
        Ok(facts)
    }

    /// Such as `21.0.2`.
    pub fn version(&self, process: &Process) -> Option<String> {
        let from_release_file = || {
            let mut folders = Path::new(self.find("libjvm.so")?).ancestors().skip(3).take(3);
            let release = folders.find_map(|folder| process.read_file(&folder.join("release")).ok())?;
            let release = String::from_utf8_lossy(&release);
            Some(release.lines().find_map(|line| line.strip_prefix("JAVA_VERSION="))?.trim_matches('"').to_owned())
        };
        self.counters.as_ref().and_then(|it| it.text("java.property.java.version")).or_else(from_release_file)
    }

    /// The main class, jar or module, wherever it was given.
    pub fn program(&self) -> Option<String> {
        let command = self.counters.as_ref()?.text("sun.rt.javaCommand")?;
        Some(command.split(' ').next()?.rsplit('/').next()?.to_owned()).filter(|name| !name.is_empty())
    }

    /// With the garbage in it. Without counters, all the memory that the process has touched stands for it.
    pub(super) fn heap_bytes(&self, process: &Process) -> u64 {
        let used = self.counters.as_ref().map_or(0, |it| it.sum("sun.gc.generation.", ".used"));
        u64::try_from(used).ok().filter(|used| *used > 0).or_else(|| process.resident_bytes()).unwrap_or(0)
    }

    /// Where it may keep its attach socket. `-XX:AltTempDir` moves that, unless the JVM finds fault with the folder.
    pub(super) fn temporary_folders(&self, process: &Process) -> Vec<PathBuf> {
        let given =
            || self.options(process).iter().rev().find_map(|it| it.strip_prefix("-XX:AltTempDir=").map(PathBuf::from));
        let mut folders =
            Vec::from_iter(self.counters_folder.clone().or_else(given).into_iter().chain(["/tmp".into()]));
        folders.dedup();
        folders
    }

    pub(super) fn uses_musl(&self) -> bool {
        self.has("ld-musl")
    }

    pub fn has_debugger(&self) -> bool {
        self.has("libjdwp.so")
    }

    pub fn has_agent(&self) -> bool {
        self.agent().is_some()
    }

    /// The copy of our library that it has loaded.
    pub(super) fn agent(&self) -> Option<Loaded> {
        let mapped = self.find(LIBRARY_PREFIX)?;
        let deleted = mapped.strip_suffix(" (deleted)");
        Some(Loaded { is_deleted: deleted.is_some(), path: deleted.unwrap_or(mapped).into() })
    }

    pub fn check_attachable(&self, process: &Process) -> Result<(), Obstacle> {
        let is_disabled = || match self.counters.as_ref().and_then(|it| it.text("sun.rt.jvmCapabilities")) {
            Some(capabilities) => capabilities.starts_with('0'),
            None => self.is_set(process, "DisableAttachMechanism"),
        };
        if self.has("libj9vm") {
            Err(Obstacle::OpenJ9)
        } else if !self.has_started(process) {
            Err(Obstacle::Starting)
        } else if is_disabled() {
            Err(Obstacle::Disabled)
        } else {
            Ok(())
        }
    }

    /// A handler alone proves nothing: with `-Xrs` it belongs to a program that embeds the JVM, and may well end it.
    pub(super) fn will_handle_quit(&self, process: &Process) -> bool {
        process.catches(libc::SIGQUIT) && !self.is_set(process, "ReduceSignalUsage")
    }

    /// Linux tells that a signal is caught, but not by whom, and a program that embeds a JVM may have taken `SIGQUIT`
    /// back for its own shutdown. One that is there to run Java leaves it to the JVM. Such a launcher is built on the
    /// JDK's, tells the JVM its main class, or is known by name.
    pub(super) fn is_run_by_launcher(&self, process: &Process) -> bool {
        self.has_launcher() || self.program().is_some() || OTHER_LAUNCHERS.contains(&process.name().as_str())
    }

    fn has_started(&self, process: &Process) -> bool {
        match &self.counters {
            Some(counters) => counters.number("sun.rt.createVmEndTime").is_some_and(|time| time != 0),
            // JDK 8 does not name its threads. There, the launcher tells a JVM from a program that only links one.
            None => {
                process.age().is_none_or(|age| age > START_TIME)
                    && (self.has_launcher() || process.thread_names().any(|name| name == "Signal Dispatch"))
            }
        }
    }

    /// The last mention of a flag counts.
    fn is_set(&self, process: &Process, flag: &str) -> bool {
        let setting = |option: &String| match option.strip_prefix("-XX:").unwrap_or(option).split_at_checked(1) {
            _ if option == "-Xrs" => (flag == "ReduceSignalUsage").then_some(true),
            Some((sign @ ("+" | "-"), name)) if name == flag => Some(sign == "+"),
            _ => None,
        };
        self.options(process).iter().rev().find_map(setting).unwrap_or(false)
    }

    fn options(&self, process: &Process) -> Vec<String> {
        if let Some(counters) = &self.counters {
            return ["java.rt.vmFlags", "java.rt.vmArgs"]
                .iter()
                .flat_map(|name| counters.text(name))
                .flat_map(words)
                .collect();
        }
        let environment = process.read("environ").unwrap_or_default();
        let variable = |name: &str| {
            let value = environment.split('\0').find_map(|it| it.strip_prefix(name)?.strip_prefix('='));
            words(value.unwrap_or_default().to_owned())
        };
        let with_files = |option: String| {
            let file = ["@", "-XX:VMOptionsFile=", "-XX:Flags="].iter().find_map(|lead| option.strip_prefix(lead));
            match file.and_then(|path| process.read_file(Path::new(path)).ok()) {
                Some(bytes) => words(String::from_utf8_lossy(&bytes).into_owned()),
                // Tools such as `javac` pass these on to their JVM.
                None => vec![option.strip_prefix("-J").unwrap_or(&option).to_owned()],
            }
        };
        let given = [
            variable("JAVA_TOOL_OPTIONS"),
            variable("JDK_JAVA_OPTIONS"),
            process.arguments(),
            variable("_JAVA_OPTIONS"),
        ];
        given.into_iter().flatten().flat_map(with_files).collect()
    }

    fn has_launcher(&self) -> bool {
        self.has("libjli.so")
    }

    fn has(&self, name_start: &str) -> bool {
        self.find(name_start).is_some()
    }

    fn find(&self, name_start: &str) -> Option<&String> {
        self.mapped.iter().find(|path| path.rsplit('/').next().is_some_and(|name| name.starts_with(name_start)))
    }
}

/// The path of one that has been removed ends in ` (deleted)`.
fn mapped_files(process: &Process) -> io::Result<Vec<String>> {
    let map = process.read("maps")?;
    let mut paths: Vec<_> = map.lines().filter_map(|line| line.get(line.find('/')?..)).collect();
    paths.dedup();
    Ok(paths.into_iter().map(str::to_owned).collect())
}

fn words(text: String) -> Vec<String> {
    let lines = text.lines().filter(|line| !line.trim_start().starts_with('#'));
    lines.flat_map(str::split_whitespace).map(|word| word.replace(['"', '\''], "")).collect()
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    #[test]
    fn a_process_that_is_exiting_is_not_said_to_be_no_jvm() {
        let mut child = Command::new("sleep").arg("60").spawn().unwrap();
        let process = Process::find(child.id()).unwrap();
        assert!(matches!(JvmFacts::of(&process), Err(Obstacle::NoJvm { .. })));
        child.kill().unwrap();
        while process.check_reachable().is_ok() {
            std::thread::yield_now();
        }
        assert!(matches!(JvmFacts::of(&process), Err(Obstacle::Exiting)));
        child.wait().unwrap();
        assert!(matches!(JvmFacts::of(&process), Err(Obstacle::Exiting)));
    }
}

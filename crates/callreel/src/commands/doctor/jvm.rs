//! The checks of one JVM.

use std::ffi::OsString;
use std::io::{Read, Seek};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use callreel_control::{Client, Destination, JvmFacts, Process, RecordOptions};
use callreel_source::{OpenOptions, Trace};

use super::Check;
use super::Verdict::{Broken, Limited};
use crate::recording::library;

const PATIENCE: Duration = Duration::from_secs(60);
const ADVICE: &str = "callreel works with HotSpot JDKs 8 to 25";

pub fn of_program(java: Option<PathBuf>) -> Vec<Check> {
    let missing = "no java was found. Set JAVA_HOME, put a JDK's bin folder on PATH, or name it with --java";
    let Some(java) = java else { return vec![Check::of("java", Broken, Err(missing.to_owned()))] };
    let version = run_version(&java, None).map_err(|error| format!("{error:#}. {ADVICE}"));
    let describe = |output: String| format!("{}: {}", java.display(), output.lines().last().unwrap_or_default());
    let mut checks = vec![Check::of("java", Broken, version.map(describe))];
    if checks[0].verdict != Broken && library::unpack().is_ok() {
        checks.push(Check::of(
            "tracing",
            Broken,
            trial(&java, "include=java.io.PrintStream", traced_calls).map_err(|error| format!("{error}. {ADVICE}")),
        ));
        checks.push(Check::of("sampling", Limited, trial(&java, "mode=sample", technique)));
        let works = |what: &'static str| move |_: &Trace| Ok(what.to_owned());
        let only_probes = |error| format!("{error}. --alloc works for classes that are not arrays");
        checks.push(Check::of(
            "allocations",
            Limited,
            trial(&java, "mode=none,count-allocs", works("of classes and arrays, counted and sampled"))
                .map_err(only_probes),
        ));
        checks.push(Check::of("JIT code", Limited, trial(&java, "jit", works("the JVM reports what it compiles"))));
    }
    checks
}

pub fn of_process(pid: u32) -> Vec<Check> {
    let attachable = || -> anyhow::Result<String> {
        let process = Process::find(pid)?;
        process.check_reachable()?;
        let facts = JvmFacts::of(&process)?;
        let jvm =
            format!("process {pid} is Java {}", facts.version(&process).unwrap_or("of an unknown version".to_owned()));
        if let Ok(client) = Client::connect_to(&process) {
            return Ok(format!("{jvm}, and has the agent, which is {}", client.status()?.state.name()));
        }
        facts.check_attachable(&process)?;
        Ok(format!("{jvm}, and takes attach requests"))
    };
    vec![Check::of("attaching", Broken, attachable().map_err(|error| format!("{error:#}")))]
}

fn traced_calls(trace: &Trace) -> Result<String, String> {
    let calls = trace.facts().calls;
    let summary = [format!("a trial recorded {calls} calls")].into_iter().chain(trace.notes().warnings.iter().cloned());
    if calls > 0 { Ok(summary.collect::<Vec<_>>().join("; ")) } else { Err("a trial recorded no call".to_owned()) }
}

fn technique(trace: &Trace) -> Result<String, String> {
    let technique = trace.notes().sampling.as_ref().map(|sampling| sampling.technique.as_str());
    match technique.ok_or("a trial took no sample")? {
        unbiased if unbiased.starts_with("AsyncGetCallTrace") => Ok(format!("by {unbiased}")),
        other => Err(format!("by {other}, which sees only safepoints. {}", trace.notes().warnings.join(". "))),
    }
}

/// Records `java -version` with these agent options, and lets `judge` look at the trace.
fn trial(java: &Path, options: &str, judge: impl FnOnce(&Trace) -> Result<String, String>) -> Result<String, String> {
    let record = || -> anyhow::Result<Trace> {
        let folder = tempfile::tempdir().context("cannot make a temporary folder; check TMPDIR")?;
        let file = folder.path().join("trial.trace");
        let output = Destination::File(file.to_string_lossy().replace('%', "%%").into());
        let mut agent = OsString::from("-agentpath:");
        agent.push(library::unpack()?.path);
        agent.push(format!("={}", RecordOptions { output, ..options.parse()? }));
        let said = run_version(java, Some(agent))?;
        if let Some(complaint) = said.lines().find_map(|line| line.strip_prefix("callreel: ")) {
            anyhow::bail!("{}", complaint.trim_start_matches("nothing is recorded, because "));
        }
        Ok(Trace::open(&file, OpenOptions::default(), &())?)
    };
    judge(&record().map_err(|error| format!("{error:#}"))?)
}

/// Returns all that it printed.
fn run_version(java: &Path, option: Option<OsString>) -> anyhow::Result<String> {
    let mut printed = tempfile::tempfile().context("cannot make a temporary file; check TMPDIR")?;
    let mut command = Command::new(java);
    command.args(option).arg("-version").stdin(Stdio::null()).stdout(printed.try_clone()?).stderr(printed.try_clone()?);
    let mut child = command.spawn().with_context(|| format!("cannot run {java:?}"))?;
    let started = Instant::now();
    while child.try_wait()?.is_none() {
        if started.elapsed() > PATIENCE {
            child.kill()?;
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    let status = child.wait()?;
    let mut bytes = Vec::new();
    printed.rewind().and_then(|()| printed.read_to_end(&mut bytes))?;
    let text = String::from_utf8_lossy(&bytes).into_owned();
    ensure!(status.success(), "{java:?} failed ({status}): {}", text.lines().take(3).collect::<Vec<_>>().join(" "));
    Ok(text)
}

//! `record --pid`: a recording in a running JVM that lasts only as long as we do.

use std::fs::{File, Metadata};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use callreel_analysis::units::counted;
use callreel_control::{
    Client, ClientError, Effect, PlannedMethod, Previous, RecordOptions, Siblings, State, Status, Summary,
};
use callreel_source::{OpenOptions, Trace};

use super::ending::Ending;
use super::running::{self, Started};
use super::summary;

use crate::output::progress::ProgressBar;
use crate::output::shell::{shown, suggestion};
use crate::output::text::Plain;
use crate::output::{self, warn};

const STATUS_INTERVAL: Duration = Duration::from_millis(200);
/// For a JVM that is exiting, or that someone else told to stop, to finish its file.
const CLOSING_PATIENCE: Duration = Duration::from_secs(30);

enum End {
    Stopped(Summary),
    /// The recording is over without a word to us, for this reason.
    Elsewhere(&'static str),
}

const EXITED: End = End::Elsewhere("the JVM has exited");
const STOPPED_BY_ANOTHER: End = End::Elsewhere("someone else has stopped the recording");

pub fn record(pid: u32, output: &Path, options: &RecordOptions, length: Option<Duration>) -> anyhow::Result<()> {
    let (client, status, previous) = match running::start(pid, output, options, true)? {
        (client, Started::Now(status, previous)) => (client, status, previous),
        (_, Started::Already(status)) => bail!(
            "JVM {pid} is being recorded already, to {}. `callreel ctl {pid} stop` ends that",
            shown(Path::new(&status.output))
        ),
    };
    let ending = Ending::after(length);
    let name = Path::new(&status.output);
    warn(&format!("recording JVM {pid} to {} {}", shown(name), ending.describe()));
    let file = output.is_file().then(|| File::open(output).ok()).flatten();
    let mut announced = Vec::new();
    let end = match follow(&client, &status, &ending, &mut announced) {
        Err(error) if matches!(error.downcast_ref(), Some(ClientError::Gone(_))) => EXITED,
        Err(error) => {
            previous.map(Previous::keep).inspect(|notice| warn(notice));
            return Err(error);
        }
        Ok(end) => end,
    };
    let summary = match end {
        End::Stopped(mut summary) => {
            announce(&std::mem::take(&mut summary.saved), &mut announced);
            summary::print_stopped(&summary, name, pid, options.mode);
            Some(summary)
        }
        End::Elsewhere(reason) => {
            warn(reason);
            // The name may have passed to a later recording.
            match &file {
                Some(file) if is_named(file, output) => describe_file(file, output, pid, options, &mut announced),
                Some(_) => {
                    warn(&format!("the trace is gone: {} was deleted or replaced meanwhile", shown(output)));
                    None
                }
                None => None,
            }
        }
    };
    let is_whole = |summary: &Summary| summary.losses.is_empty() && file.is_some_and(|file| is_named(&file, output));
    match (previous, summary.filter(is_whole)) {
        (Some(previous), Some(summary))
            if summary.calls == 0 && options.mode.counts_calls() && options.records_only_calls() =>
        {
            previous.put_back().with_context(|| format!("cannot put the earlier trace back as {output:?}"))?;
            warn(&format!("nothing was recorded, so {} is the earlier trace again", shown(output)));
            return Ok(());
        }
        (Some(previous), Some(_)) if options.ring.is_none() => previous.remove(),
        (Some(previous), _) => warn(&previous.keep()),
        (None, _) => {}
    }
    if let Some(file) = announced.first().map(Path::new).or(output.is_file().then_some(output)) {
        warn(&format!("next: {}", suggestion("report", file, "")));
    }
    Ok(())
}

fn is_named(file: &File, path: &Path) -> bool {
    let identity = |facts: io::Result<Metadata>| facts.ok().map(|facts| (facts.dev(), facts.ino()));
    identity(file.metadata()) == identity(path.metadata())
}

fn follow(client: &Client, ours: &Status, ending: &Ending, announced: &mut Vec<String>) -> anyhow::Result<End> {
    // An exiting JVM removes its socket before it stops the recording.
    let stopped_elsewhere = || Client::connect(client.pid()).map_or(EXITED, |_| STOPPED_BY_ANOTHER);
    loop {
        let is_over = ending.wait(STATUS_INTERVAL);
        let status = client.status()?;
        if status.number != ours.number {
            return Ok(stopped_elsewhere());
        }
        announce(&status.saved, announced);
        if is_over || status.state == State::Full {
            return Ok(match client.stop()? {
                Effect::Done(summary) => End::Stopped(summary),
                Effect::Unchanged { .. } => stopped_elsewhere(),
            });
        }
    }
}

fn announce(saved: &[String], announced: &mut Vec<String>) {
    for name in saved {
        if !announced.contains(name) {
            warn(&format!("saved {}", shown(Path::new(name))));
            announced.push(name.clone());
        }
    }
}

/// With no summary from the agent, the files must tell. Returns one for a whole trace.
fn describe_file(
    file: &File,
    output: &Path,
    pid: u32,
    options: &RecordOptions,
    announced: &mut Vec<String>,
) -> Option<Summary> {
    let started = Instant::now();
    while matches!(file.try_lock_shared(), Err(std::fs::TryLockError::WouldBlock))
        && started.elapsed() < CLOSING_PATIENCE
    {
        std::thread::sleep(Duration::from_millis(10));
    }
    if let Some(siblings) = options.ring.and_then(|_| Siblings::beside(output).ok()) {
        let saved = (1..).map(|number| siblings.path(number)).take_while(|path| path.exists());
        announce(&saved.map(|path| path.to_string_lossy().into_owned()).collect::<Vec<_>>(), announced);
    }
    let bytes = file.metadata().map_or(0, |metadata| metadata.len());
    match Trace::open(output, OpenOptions::default(), &ProgressBar::default()) {
        Ok(trace) if trace.facts().is_complete() => {
            let summary = Summary { calls: trace.facts().calls, bytes, ..Summary::default() };
            summary::print_stopped(&summary, output, pid, options.mode);
            return Some(summary);
        }
        Ok(_) => warn(&format!("{}: incomplete; see {}", shown(output), suggestion("info", output, ""))),
        Err(_) => warn(&format!("{}: the JVM was killed before it wrote a trace", shown(output))),
    }
    None
}

/// Lists on stdout the methods that would get probes.
pub fn dry_run(pid: u32, options: RecordOptions) -> anyhow::Result<()> {
    let rows = super::connect_or_attach(pid)?.dry_run(options)?;
    let mut out = output::stdout();
    let mut classes = Vec::new();
    for PlannedMethod { class, method, skipped } in &rows {
        let name = method.as_ref().map_or_else(|| class.clone(), |method| format!("{class}::{method}"));
        match skipped {
            Some(reason) => writeln!(out, "{}  skipped: {}", Plain(&name), Plain(reason))?,
            None => {
                writeln!(out, "{}", Plain(&name))?;
                classes.push(class);
            }
        }
    }
    let skipped = rows.len() - classes.len();
    out.flush()?;
    let methods = counted(classes.len() as u64, "method");
    classes.dedup();
    let classes = counted(classes.len() as u64, "class");
    warn(&format!("{methods} of {classes} would be traced and {skipped} skipped, among the classes loaded so far"));
    Ok(())
}

//! `callreel ctl`: starts, stops and asks about the recording in a running JVM.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::bail;
use callreel_control::{Client, Effect, JvmFacts, Previous, Process, State, Status, Summary, connect_to_loaded};
use serde_json::{Value, json};

use crate::output::kinds::{Force, Kind};
use crate::output::shell::{shown, suggestion};
use crate::output::text::Plain;
use crate::output::{self, json, warn};
use crate::recording::running::{self, Started};
use crate::recording::{Handover, RecordArgs, print_stopped, status};

#[derive(clap::Args)]
#[command(
    subcommand_value_name = "ACTION",
    subcommand_help_heading = "Actions",
    after_help = "Examples:
  callreel ctl 4182 start --include 'com.acme.**' -o shop.trace
  callreel ctl 4182 stop
  callreel ctl 4182 start --when 'com.acme.Api::order>250ms' -o slow.trace"
)]
pub struct Args {
    /// The JVM's process id, as `callreel ps` lists it
    pid: u32,
    /// Print the answer as JSON
    #[arg(long, global = true)]
    json: bool,
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Attach if need be, and return once recording is on. It goes on until `stop`
    Start {
        /// The trace
        #[arg(short, long, value_name = "FILE", default_value = "callreel.trace")]
        output: PathBuf,
        #[command(flatten)]
        force: Force,
        #[command(flatten)]
        options: Box<RecordArgs>,
    },
    /// Restore the program's code, and return once the file is whole
    Stop,
    /// Stop, and remove the file
    Abort,
    /// Record nothing until `resume`
    Pause,
    /// Go on recording into the same file
    Resume,
    /// Save the ring, print the file's name, and go on recording
    Snapshot {
        /// Where to save it [default: the next NAME-n.trace beside the trace]
        #[arg(short, long, value_name = "FILE")]
        output: Option<PathBuf>,
        #[command(flatten)]
        force: Force,
    },
    /// Show the state, mode, output, buffer size and losses
    Status,
}

/// What came of an action, whose progress has been told on stderr.
struct Answer {
    has_changed: bool,
    /// `None` for a JVM without the agent.
    status: Option<Status>,
    /// The result for stdout, without `--json`.
    text: String,
    more_json: Value,
}

impl Answer {
    fn changed(status: Status, message: &str) -> Self {
        warn(message);
        Self { has_changed: true, status: Some(status), text: String::new(), more_json: json!({}) }
    }

    fn unchanged(status: Option<Status>, message: &str) -> Self {
        warn(message);
        Self { has_changed: false, status, text: String::new(), more_json: json!({}) }
    }
}

pub fn run(Args { pid, json, action }: Args) -> anyhow::Result<ExitCode> {
    let answer = match action {
        Action::Start { output, force, options } => {
            force.check(&output, Kind::Trace)?;
            start(pid, &output, *options)?
        }
        Action::Stop => while_recording(pid, stop)?,
        Action::Abort => while_recording(pid, abort)?,
        Action::Pause => while_recording(pid, |client, _| Ok(switched(pid, client.pause()?, "paused")))?,
        Action::Resume => while_recording(pid, |client, _| Ok(switched(pid, client.resume()?, "recording again")))?,
        Action::Snapshot { output, force } => {
            output.iter().try_for_each(|output| force.check(output, Kind::Trace))?;
            snapshot(pid, output.as_deref())?
        }
        Action::Status => {
            let status = connect(pid)?.map(|(_, status)| status);
            Answer { has_changed: false, text: status::text(status.as_ref()), status, more_json: json!({}) }
        }
    };
    let mut out = output::stdout();
    if json {
        let parts = [
            json!({"pid": pid, "changed": answer.has_changed}),
            status::json(answer.status.as_ref()),
            answer.more_json,
        ];
        json::value(&mut out, &status::merged(&parts))?;
        writeln!(out)?;
    } else {
        out.write_all(answer.text.as_bytes())?;
    }
    out.flush()?;
    Ok(ExitCode::SUCCESS)
}

/// Never attaches: `None` is a JVM without the agent.
fn connect(pid: u32) -> anyhow::Result<Option<(Client, Status)>> {
    let process = Process::find(pid)?;
    match connect_to_loaded(&process)? {
        Some(client) => Ok(Some(client.status().map(|status| (client, status))?)),
        None => match JvmFacts::of(&process) {
            Ok(facts) if facts.has_agent() => bail!(
                "JVM {pid} has callreel's agent, which takes no requests: it is starting, exiting or of an older \
                 version, or it cannot make its socket in /tmp. `callreel ctl {pid} start` tries to reach it again"
            ),
            Ok(_) => Ok(None),
            Err(obstacle) => bail!("cannot control process {pid}: {obstacle}"),
        },
    }
}

fn while_recording(pid: u32, act: impl FnOnce(&Client, Status) -> anyhow::Result<Answer>) -> anyhow::Result<Answer> {
    match connect(pid)? {
        Some((client, status)) if status.state != State::Idle => act(&client, status),
        idle => Ok(Answer::unchanged(idle.map(|(_, status)| status), &format!("JVM {pid} is not being recorded"))),
    }
}

fn nothing_to_do(pid: u32, reason: &str, status: Status) -> Answer {
    Answer::unchanged(Some(status), &format!("JVM {pid}: {reason}"))
}

fn start(pid: u32, output: &Path, options: RecordArgs) -> anyhow::Result<Answer> {
    Ok(match running::start(pid, output, &options.options()?, false)?.1 {
        Started::Now(status, previous) => {
            previous.map(Previous::keep).inspect(|notice| output::warn(notice));
            let file = shown(Path::new(&status.output));
            Answer::changed(status, &format!("recording JVM {pid} to {file} until `callreel ctl {pid} stop`"))
        }
        Started::Already(status) => {
            let file = shown(Path::new(&status.output));
            Answer::unchanged(Some(status), &format!("JVM {pid} is being recorded already, to {file}; nothing changed"))
        }
    })
}

fn stop(client: &Client, before: Status) -> anyhow::Result<Answer> {
    let summary = match client.stop()? {
        Effect::Done(summary) => summary,
        Effect::Unchanged { reason, status } => return Ok(nothing_to_do(client.pid(), &reason, status)),
    };
    let file = Path::new(&before.output);
    print_stopped(&summary, file, client.pid(), before.mode);
    if file.is_file() && summary.bytes > 0 {
        warn(&format!("next: {}", suggestion("report", file, "")));
    }
    let Summary { calls, bytes, losses, saved, .. } = summary;
    let more_json = json!({"stopped": status::recording_json(Some(&Status { calls, bytes, losses, saved, ..before }))});
    Ok(Answer { has_changed: true, status: Some(Status::default()), text: String::new(), more_json })
}

fn abort(client: &Client, before: Status) -> anyhow::Result<Answer> {
    let pid = client.pid();
    let name = Path::new(&before.output);
    let file = Process::find(pid)?.written_file(name);
    if let Effect::Unchanged { reason, status } = client.abort()? {
        return Ok(nothing_to_do(pid, &reason, status));
    }
    let fate = match file.map(|file| file.remove()) {
        Some(Ok(())) => format!("{} is removed", shown(name)),
        Some(Err(error)) => bail!("the recording is over, but {name:?} cannot be removed: {error}"),
        None => format!("what had been written to {} stays", shown(name)),
    };
    let kept = if before.saved.is_empty() { "" } else { "; the numbered files that it saved stay" };
    Ok(Answer::changed(Status::default(), &format!("the recording of JVM {pid} is aborted, and {fate}{kept}")))
}

fn switched(pid: u32, effect: Effect<Status>, now: &str) -> Answer {
    match effect {
        Effect::Done(status) => Answer::changed(status, &format!("JVM {pid}: {now}")),
        Effect::Unchanged { reason, status } => nothing_to_do(pid, &reason, status),
    }
}

fn snapshot(pid: u32, output: Option<&Path>) -> anyhow::Result<Answer> {
    let Some((mut client, status)) = connect(pid)?.filter(|(_, status)| status.is_ring) else {
        bail!("JVM {pid} keeps no ring to save. Start one with `callreel ctl {pid} start --ring 64M`");
    };
    let mut handover = output.map(Handover::prepare).transpose()?;
    handover.iter_mut().filter(|_| status.holds_values).try_for_each(Handover::make_private)?;
    let given = handover.as_mut().map(|it| it.claim().and_then(|()| it.output(false))).transpose()?;
    let (file, given_name) = given.map(|output| (output.file, output.name)).unzip();
    if file.as_ref().is_some_and(|file| file.metadata().is_ok_and(|it| !it.is_file())) {
        // The answer comes when a pipe's reader, which may be a person, has taken it all.
        client.set_patience(Duration::MAX);
    }
    let name = given_name.unwrap_or(client.insist(client.snapshot(file)?)?);
    handover.map(Handover::commit).transpose()?;
    let text = if output == Some(Path::new("-")) { String::new() } else { format!("{}\n", Plain(&name)) };
    Ok(Answer { has_changed: true, status: client.status().ok(), text, more_json: json!({"snapshot": name}) })
}

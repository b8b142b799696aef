//! `callreel ctl`: starts, stops and asks about the recording in a running JVM.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::bail;
use callreel_control::{Client, ClientError, JvmFacts, Process, Reply, Request, State, Status, Summary};
use serde_json::{Value, json};

use crate::output::text::Plain;
use crate::output::{self, json, warn};
use crate::recording::running::{self, Started, failure};
use crate::recording::{Handover, RecordArgs, print_stopped, shown, status, suggestion};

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
        Action::Start { output, options } => start(pid, &output, *options)?,
        Action::Stop => while_recording(pid, stop)?,
        Action::Abort => while_recording(pid, abort)?,
        Action::Pause => while_recording(pid, |client, _| switch(client, Request::Pause, "paused"))?,
        Action::Resume => while_recording(pid, |client, _| switch(client, Request::Resume, "recording again"))?,
        Action::Snapshot { output } => snapshot(pid, output.as_deref())?,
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
    match Client::connect_to(&process) {
        Ok(client) => running::status(&client).map(|status| Some((client, status))),
        Err(ClientError::NoAgent(_)) => match JvmFacts::of(&process) {
            Ok(facts) if facts.has_agent() => bail!(
                "JVM {pid} has callreel's agent, which takes no requests: it is starting, exiting or of an older \
                 version, or its socket in /tmp was removed. `callreel ctl {pid} start` tries to reach it again"
            ),
            Ok(_) => Ok(None),
            Err(obstacle) => bail!("cannot control process {pid}: {obstacle}"),
        },
        Err(error) => Err(error.into()),
    }
}

fn while_recording(pid: u32, act: impl FnOnce(&Client, Status) -> anyhow::Result<Answer>) -> anyhow::Result<Answer> {
    match connect(pid)? {
        Some((client, status)) if status.state != State::Idle => act(&client, status),
        idle => Ok(Answer::unchanged(idle.map(|(_, status)| status), &format!("JVM {pid} is not being recorded"))),
    }
}

/// For the replies that any action may get.
fn other(pid: u32, reply: Reply) -> anyhow::Result<Answer> {
    match reply {
        Reply::Unchanged { reason, status } => Ok(Answer::unchanged(Some(status), &format!("JVM {pid}: {reason}"))),
        reply => Err(failure(pid, reply)),
    }
}

fn start(pid: u32, output: &Path, options: RecordArgs) -> anyhow::Result<Answer> {
    Ok(match running::start(pid, output, &options.options()?, false)?.1 {
        Started::Now(status) => {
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
    let summary = match client.ask(Request::Stop)? {
        Reply::Stopped(summary) => summary,
        reply => return other(client.pid(), reply),
    };
    let file = Path::new(&before.output);
    print_stopped(&summary, file, client.pid(), before.mode);
    if file.is_file() {
        warn(&format!("next: {}", suggestion("report", file, "")));
    }
    let Summary { calls, bytes, losses, saved, .. } = summary;
    let more_json = json!({"stopped": status::recording_json(Some(&Status { calls, bytes, losses, saved, ..before }))});
    Ok(Answer { has_changed: true, status: Some(Status::default()), text: String::new(), more_json })
}

fn abort(client: &Client, before: Status) -> anyhow::Result<Answer> {
    let (pid, name) = (client.pid(), Path::new(&before.output));
    let file = Process::find(pid)?.written_file(name);
    match client.ask(Request::Abort)? {
        Reply::Done(_) | Reply::Stopped(_) => {}
        reply => return other(pid, reply),
    }
    let fate = match file.map(|file| file.remove()) {
        Some(Ok(())) => format!("{} is removed", shown(name)),
        Some(Err(error)) => bail!("the recording is over, but {name:?} cannot be removed: {error}"),
        None => format!("what had been written to {} stays", shown(name)),
    };
    let kept = if before.saved.is_empty() { "" } else { "; the numbered files that it saved stay" };
    Ok(Answer::changed(Status::default(), &format!("the recording of JVM {pid} is aborted, and {fate}{kept}")))
}

fn switch(client: &Client, request: Request, now: &str) -> anyhow::Result<Answer> {
    match client.ask(request)? {
        Reply::Done(status) => Ok(Answer::changed(status, &format!("JVM {}: {now}", client.pid()))),
        reply => other(client.pid(), reply),
    }
}

fn snapshot(pid: u32, output: Option<&Path>) -> anyhow::Result<Answer> {
    let Some((client, _)) = connect(pid)?.filter(|(_, status)| status.is_ring) else {
        bail!("JVM {pid} keeps no ring to save. Start one with `callreel ctl {pid} start --ring 64M`");
    };
    let mut handover = output.map(Handover::prepare).transpose()?;
    let given = handover.as_mut().map(|it| it.claim().and_then(|()| it.output(false))).transpose()?;
    let (file, given_name) = given.map(|output| (output.file, output.name)).unzip();
    let name = match client.ask(Request::Snapshot { file })? {
        Reply::Saved { name } => given_name.unwrap_or(name),
        reply => return Err(failure(pid, reply)),
    };
    handover.map(Handover::commit).transpose()?;
    let text = if output == Some(Path::new("-")) { String::new() } else { format!("{}\n", Plain(&name)) };
    Ok(Answer { has_changed: true, status: running::status(&client).ok(), text, more_json: json!({"snapshot": name}) })
}

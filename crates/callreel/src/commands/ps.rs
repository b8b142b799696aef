//! `callreel ps`: lists the JVMs. It signals none of them, and asks only agents that are there already.

use std::io::Write;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Context;
use callreel_analysis::table::Table;
use callreel_control::{Client, ClientError, JvmFacts, Process, ProcessError, Status};
use serde_json::{Value, json};

use crate::output::text::Plain;
use crate::output::{self, json, warn};
use crate::recording::{program_name, status};

/// One JVM that hangs must not hold up the list for long.
const PATIENCE: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
pub struct Args {
    /// List only these
    #[arg(value_name = "PID")]
    pids: Vec<u32>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

struct Row {
    pid: u32,
    user: u32,
    version: Option<String>,
    program: String,
    status: Option<Status>,
    /// Why it cannot be recorded now: in a word or two, and in full.
    obstacle: Option<(&'static str, String)>,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let rows: Vec<_> = if args.pids.is_empty() {
        Process::all().context("cannot list the processes in /proc")?.filter_map(describe).collect()
    } else {
        let chosen: Vec<_> = args.pids.iter().map(|&pid| Process::find(pid)).collect::<Result<_, _>>()?;
        chosen.into_iter().filter_map(describe).collect()
    };
    let mut out = output::stdout();
    if args.json {
        json::value(&mut out, &json!({"jvms": rows.iter().map(Row::json).collect::<Vec<_>>()}))?;
        writeln!(out)?;
    } else if rows.is_empty() {
        warn("no JVM was found");
    } else {
        let mut table = Table::new("program", rows.iter().map(|row| (String::new(), row.program.clone())));
        table.column("pid", 0, rows.iter().map(|row| row.pid.to_string()));
        table.column("user", 2, rows.iter().map(|row| user_name(row.user)));
        table.column("java", 1, rows.iter().map(|row| Plain(row.version.as_deref().unwrap_or("?")).to_string()));
        table.column("state", 0, rows.iter().map(|row| row.state().to_owned()));
        table.write(&mut out, crate::output::text::width())?;
    }
    out.flush()?;
    Ok(ExitCode::SUCCESS)
}

fn describe(process: Process) -> Option<Row> {
    let facts = JvmFacts::of(&process).ok();
    let (status, obstacle) = match (&facts, process.check_reachable()) {
        // Only its name tells what another user's process is.
        (_, Err(error @ ProcessError::OtherUser { .. })) if process.name() == "java" => {
            (None, Some(("no access", error.to_string())))
        }
        (None, _) | (_, Err(ProcessError::Exited(_))) => return None,
        (_, Err(error)) => (None, Some(("stopped", error.to_string()))),
        (Some(facts), Ok(())) => match ask(&process) {
            Ok(Some(status)) => (Some(status), None),
            Ok(None) => (None, facts.check_attachable(&process).err().map(|it| (it.in_brief(), it.to_string()))),
            Err(error) => (None, Some(("no answer", error.to_string()))),
        },
    };
    let program = facts.as_ref().and_then(JvmFacts::program);
    Some(Row {
        pid: process.pid,
        user: process.user,
        version: facts.and_then(|facts| facts.version(&process)),
        program: program.unwrap_or_else(|| program_name(&process.arguments()).to_owned()),
        status,
        obstacle,
    })
}

fn ask(process: &Process) -> anyhow::Result<Option<Status>> {
    let mut client = match Client::connect_to(process) {
        Err(ClientError::NoAgent(_)) => return Ok(None),
        client => client?,
    };
    client.set_patience(PATIENCE);
    Ok(Some(client.status()?))
}

impl Row {
    fn state(&self) -> &'static str {
        let of_agent = self.status.as_ref().map(|status| status.state.name());
        self.obstacle.as_ref().map(|(brief, _)| *brief).or(of_agent).unwrap_or("no agent")
    }

    fn json(&self) -> Value {
        json!({
            "pid": self.pid,
            "uid": self.user,
            "user": user_name(self.user),
            "java_version": self.version,
            "program": self.program,
            "state": self.state(),
            "obstacle": self.obstacle.as_ref().map(|(_, reason)| reason),
            "status": self.status.as_ref().map(|it| status::json(Some(it))),
        })
    }
}

/// The number, for a user who is not in `/etc/passwd`.
fn user_name(user: u32) -> String {
    let users = std::fs::read_to_string("/etc/passwd").unwrap_or_default();
    let number = user.to_string();
    let line = users.lines().find(|line| line.split(':').nth(2) == Some(&number));
    line.and_then(|line| line.split(':').next()).unwrap_or(&number).to_owned()
}

//! Starting a recording in a JVM that is running.

use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::{env, io};

use anyhow::{Context, ensure};
use callreel_control::{
    AgentLibrary, Client, Effect, Helper, JvmFacts, Previous, Process, RecordOptions, Saving, Siblings, State, Status,
};

use super::handover::Handover;
use super::{ending, library};
use crate::output::warn;

pub enum Started {
    /// With the trace that had the output's name.
    Now(Status, Option<Previous>),
    /// Another recording is under way, and nothing has changed.
    Already(Status),
}

/// Connects to the agent in a running JVM, and first loads the agent if there is none.
pub fn connect_or_attach(pid: u32) -> anyhow::Result<Client> {
    let unpack = || {
        let path = library::unpack().map_err(|error| format!("{error:#}"))?.path;
        Ok(AgentLibrary { path, bytes: library::bytes()? })
    };
    Ok(callreel_control::connect_or_attach(pid, unpack)?)
}

/// Returns once the JVM records. With `ends_with_connection`, it stops when the client is dropped or we are killed.
pub fn start(
    pid: u32,
    path: &Path,
    options: &RecordOptions,
    ends_with_connection: bool,
) -> anyhow::Result<(Client, Started)> {
    let mut handover = Handover::prepare(path)?;
    if options.holds_values() {
        handover.make_private()?;
    }
    let mut output = handover.output(options.ring.is_some())?;
    ensure!(options.when.is_empty() || output.saving.is_some(), "{}", super::WHEN_NEEDS_FILE);
    let client = connect_or_attach(pid)?;
    let before = client.status()?;
    if before.state != State::Idle {
        return Ok((client, Started::Already(before)));
    }
    handover.claim()?;
    let siblings = output.saving.as_ref().and_then(|_| Siblings::beside(path).ok());
    if let Some(first) = siblings.as_ref().map(|siblings| siblings.path(1))
        && !Process::find(pid)?.can_create_in(first.parent().unwrap_or(&first))
    {
        let helper = start_helper(path).context("cannot start the process that saves the ring for this JVM")?;
        output.saving = Some(Saving::Through(helper));
    }
    warn_of_debugger(pid, options);
    let earlier = siblings.as_ref().map(Siblings::existing).unwrap_or_default();

    // If we ended between these two steps, the JVM would record into a file without a name. Before its reply, the
    // agent notices that and aborts.
    ending::hold_signals();
    let status = match client.start(options.clone(), output, ends_with_connection)? {
        Effect::Done(status) => status,
        Effect::Unchanged { status, .. } => return Ok((client, Started::Already(status))),
    };
    let previous = handover.commit_keeping().inspect_err(|_| drop(client.abort()))?;
    siblings.and_then(|siblings| siblings.set_aside(&earlier)).inspect(|notice| warn(notice));
    Ok((client, Started::Now(status, previous)))
}

/// It outlives us if the recording does, and exits when the JVM closes its socket.
fn start_helper(trace: &Path) -> io::Result<Helper> {
    let (for_jvm, for_helper) = UnixStream::pair()?;
    let mut command = Command::new(env::current_exe()?);
    command.arg("save-rings").arg(std::path::absolute(trace)?).current_dir("/");
    command.stdin(OwnedFd::from(for_helper)).stdout(Stdio::null()).stderr(Stdio::null());
    // SAFETY: `setsid` is async-signal-safe and touches no memory.
    unsafe {
        command.pre_exec(|| {
            libc::setsid();
            Ok(())
        });
    }
    command.spawn().map(|_| Helper(for_jvm))
}

/// HotSpot drops the breakpoints of each class that is retransformed.
pub fn warn_of_debugger(pid: u32, options: &RecordOptions) {
    let facts = Process::find(pid).ok().and_then(|process| JvmFacts::of(&process).ok());
    if options.changes_classes() && facts.is_some_and(|facts| facts.has_debugger()) {
        warn(&format!(
            "JVM {pid} has a debugger's agent. The JVM drops the breakpoints in each class that gets or loses probes, so set \
             them again after recording starts and after it stops. --mode sample changes no class"
        ));
    }
}

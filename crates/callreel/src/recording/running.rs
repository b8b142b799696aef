//! Starting a recording in a JVM that is running.

use std::path::Path;

use anyhow::{bail, ensure};
use callreel_control::{AgentLibrary, Client, Effect, Process, RecordOptions, Siblings, State, Status};

use super::handover::Handover;
use super::{ending, library};
use crate::output::warn;

pub enum Started {
    Now(Status),
    /// Another recording is under way, and nothing has changed.
    Already(Status),
}

/// Connects to the agent in a running JVM, and first loads the agent if there is none.
pub fn connect_or_attach(pid: u32) -> anyhow::Result<Client> {
    let unpack = || {
        let path = library::unpack().map_err(|error| format!("{error:#}"))?.path;
        Ok(AgentLibrary { path, bytes: library::bytes().map_err(|error| error.to_string())? })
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
    let output = handover.output(options.ring.is_some())?;
    if !options.when.is_empty() {
        let Some(siblings) = &output.siblings else {
            bail!("--when saves its files beside the trace, so -o must name a plain file");
        };
        check_folder(pid, siblings)?;
    }
    let client = connect_or_attach(pid)?;
    let before = client.status()?;
    if before.state != State::Idle {
        return Ok((client, Started::Already(before)));
    }
    handover.claim()?;
    let siblings = output.siblings.as_ref().and_then(|_| Siblings::beside(path).ok());
    let earlier = siblings.as_ref().map(Siblings::existing).unwrap_or_default();

    // If we ended between these two steps, the JVM would record into a file without a name. Before its reply, the
    // agent notices that and aborts.
    ending::hold_signals();
    let status = match client.start(options.clone(), output, ends_with_connection)? {
        Effect::Done(status) => status,
        Effect::Unchanged { status, .. } => return Ok((client, Started::Already(status))),
    };
    handover.commit().inspect_err(|_| drop(client.abort()))?;
    siblings.and_then(|siblings| siblings.set_aside(&earlier)).inspect(|notice| warn(notice));
    Ok((client, Started::Now(status)))
}

/// It is the JVM that makes the numbered files, perhaps days from now.
fn check_folder(pid: u32, siblings: &Siblings) -> anyhow::Result<()> {
    let (process, first) = (Process::find(pid)?, siblings.path(1));
    ensure!(
        first.parent().is_some_and(|folder| process.can_create_in(folder)),
        "the JVM runs as user {}, who cannot make {first:?} for --when. Give -o a folder that this user can write",
        process.user
    );
    Ok(())
}

//! Loading the agent into a running HotSpot JVM, and having one dump its heap.
//!
//! A JVM opens its attach socket when it gets `SIGQUIT` and finds a trigger file. That signal kills most other
//! processes, and also a JVM that is still starting or runs with `-Xrs`, so most of this module is about not sending it.

mod counters;
mod failure;
mod heap_dump;
mod hotspot;
mod jvm_facts;
mod library;
mod scratch;

use std::error::Error;
use std::time::{Duration, Instant};

pub use failure::LoadError;
pub use heap_dump::{DumpError, DumpStep, HeapDump};
pub use jvm_facts::{JvmFacts, Obstacle};
pub use library::{AgentLibrary, LIBRARY_PREFIX};

use crate::socket::REBIND_INTERVAL;
use crate::{Client, ClientError, IDLE, Process};

/// For a JVM to finish starting, and then again for each of its sockets to open.
const PATIENCE: Duration = Duration::from_secs(20);

#[derive(Debug, thiserror::Error)]
pub enum AttachError {
    #[error(transparent)]
    Client(#[from] ClientError),
    #[error("cannot attach to process {pid}: {reason}")]
    Refused { pid: u32, reason: LoadError },
}

/// Connects to the agent in a JVM. If there is none, it asks for the `library` and loads that.
pub fn connect_or_attach(
    pid: u32,
    library: impl FnOnce() -> Result<AgentLibrary, Box<dyn Error + Send + Sync>>,
) -> Result<Client, AttachError> {
    let refused = |reason| AttachError::Refused { pid, reason };
    let process = Process::find(pid).map_err(ClientError::from)?;
    let waiting = Waiting::new();
    if let Some(client) = connect_to_loaded(&process)? {
        return Ok(client);
    }
    let facts = loop {
        // The facts come first: an agent that was given at launch listens by the time that the JVM has started.
        let facts = JvmFacts::of(&process).and_then(|facts| facts.check_attachable(&process).map(|()| facts));
        // Two command lines at once might each load a copy of their own.
        let is_our_turn = facts.is_ok() && process.try_claim();
        if let Some(client) = try_connect(&process)? {
            return Ok(client);
        }
        match facts {
            Ok(facts) if is_our_turn => break facts,
            Ok(_) => waiting.pause().ok_or(LoadError::Contended),
            Err(obstacle) if obstacle.may_pass() => waiting.pause().ok_or(obstacle.into()),
            Err(obstacle) => Err(obstacle.into()),
        }
        .map_err(refused)?;
    };
    load(&process, &facts, library).map_err(refused)?;
    let waiting = Waiting::new();
    loop {
        match try_connect(&process)? {
            Some(client) => return Ok(client),
            None => waiting.pause().ok_or_else(|| refused(LoadError::NotListening))?,
        }
    }
}

/// Never attaches. If the JVM has an agent whose socket was removed, this waits for that to make another.
pub fn connect_to_loaded(process: &Process) -> Result<Option<Client>, ClientError> {
    let mut client = try_connect(process)?;
    let waiting = Waiting::new();
    let is_expected = client.is_none() && JvmFacts::of(process).is_ok_and(|facts| facts.has_agent());
    while is_expected && client.is_none() && waiting.0.elapsed() < 3 * REBIND_INTERVAL {
        waiting.pause();
        client = try_connect(process)?;
    }
    Ok(client)
}

fn load(
    process: &Process,
    facts: &JvmFacts,
    library: impl FnOnce() -> Result<AgentLibrary, Box<dyn Error + Send + Sync>>,
) -> Result<(), LoadError> {
    // Two copies would each define the probe class and number the methods. Loading the same file again only calls it.
    if let Some(loaded) = facts.agent() {
        let unreachable = |cause| LoadError::SecondCopy { path: loaded.path.clone(), cause };
        if loaded.is_deleted {
            return Err(unreachable(None));
        }
        let socket = hotspot::open(process, facts)?;
        return hotspot::load(socket, &loaded.path, IDLE).map_err(|cause| unreachable(Some(Box::new(cause))));
    }
    let placed = library().map_err(LoadError::NoLibrary)?.place_for(process, facts)?;
    hotspot::load(hotspot::open(process, facts)?, &placed.path, IDLE).map_err(|error| match error {
        LoadError::NotLoaded(reason) if facts.uses_musl() => LoadError::NotForMusl(reason),
        error => error,
    })
}

fn try_connect(process: &Process) -> Result<Option<Client>, ClientError> {
    match Client::connect_to(process) {
        Err(ClientError::NoAgent(_)) => Ok(None),
        connected => connected.map(Some),
    }
}

struct Waiting(Instant);

impl Waiting {
    fn new() -> Self {
        Self(Instant::now())
    }

    /// Sleeps for a little, and longer as time goes on. `None` means that our patience is over.
    fn pause(&self) -> Option<()> {
        let waited = self.0.elapsed();
        (waited < PATIENCE).then(|| std::thread::sleep(Duration::from_millis(1) + waited.min(PATIENCE / 20) / 10))
    }
}

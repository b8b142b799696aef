//! A recording that its starter reads while it goes on, as `view --pid` and `serve --pid` do. No file has a name.

use std::fs::File;
use std::io;

use callreel_model::Clocks;
use callreel_model::note::Mode;

use crate::{Client, ClientError, Effect, Output, RecordOptions, State, Status};

/// The JVM stops recording and restores its code when the client that started this is dropped, or when we are killed.
#[derive(Debug)]
pub struct PrivateRecording {
    /// A ring rewrites it until the recording ends.
    output: File,
    name: String,
    has_ring: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum LiveError {
    #[error(transparent)]
    Client(#[from] ClientError),
    #[error("cannot use a temporary file: {0}; set TMPDIR to a folder that you can write, with room")]
    File(io::Error),
}

/// The clocks to record if the user names none. Most threads of a server wait, and a sample's CPU time costs nothing
/// more.
pub fn live_clocks(mode: Mode) -> Clocks {
    if mode == Mode::Sample { Clocks::Dual } else { Clocks::Wall }
}

impl RecordOptions {
    /// Puts a timeline into a ring unless it is bounded otherwise, so that the recording can run for days.
    pub fn bound_timeline(&mut self, ring_bytes: u64) {
        if self.has_timeline() && self.buffer.is_none() {
            self.ring.get_or_insert(ring_bytes);
        }
    }
}

impl PrivateRecording {
    /// `ctl status` shows `name` as the output. It tells this recording from those of others, so it should hold our pid.
    pub fn start(client: &Client, options: RecordOptions, name: String) -> Result<Effect<Self>, LiveError> {
        let recording = Self { output: private_file()?, name, has_ring: options.ring.is_some() };
        let output = Output { file: recording.output()?, saving: None, name: recording.name.clone() };
        Ok(yielding(client.start(options, output, true)?, recording))
    }

    /// Whether it is the recording that the JVM holds, even if paused or full.
    pub fn is_current(&self, status: &Status) -> bool {
        status.state != State::Idle && status.output == self.name
    }

    /// A file of all that happened before this call and is still kept. The recording must be current.
    pub fn catch_up(&self, client: &Client) -> Result<Effect<File>, LiveError> {
        if self.has_ring { client.private_snapshot() } else { Ok(yielding(client.flush()?, self.output()?)) }
    }

    /// The file to read once the recording has ended.
    pub fn output(&self) -> Result<File, LiveError> {
        self.output.try_clone().map_err(LiveError::File)
    }
}

impl Client {
    /// A copy of the JVM's ring, whoever started it.
    pub fn private_snapshot(&self) -> Result<Effect<File>, LiveError> {
        let file = private_file()?;
        Ok(yielding(self.snapshot(Some(file.try_clone().map_err(LiveError::File)?))?, file))
    }
}

fn yielding<T>(effect: Effect<impl Sized>, result: T) -> Effect<T> {
    match effect {
        Effect::Done(_) => Effect::Done(result),
        Effect::Unchanged { reason, status } => Effect::Unchanged { reason, status },
    }
}

fn private_file() -> Result<File, LiveError> {
    tempfile::tempfile().map_err(LiveError::File)
}

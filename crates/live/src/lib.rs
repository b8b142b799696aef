//! A recording that its starter reads while it goes on, as `view --pid` and `serve --pid` do. No file has a name.
//! Internal to callreel: the API may change in any release.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::sync::Arc;

use callreel_analysis::{Filters, Selection, SelectionError};
use callreel_control::{Client, ClientError, Effect, Output, RecordOptions, State, Status};
use callreel_model::Clocks;
use callreel_model::note::Mode;
use callreel_source::{SourceError, Trace};

/// The JVM stops recording and restores its code when the client is dropped, or when we are killed.
pub struct LiveRecording {
    client: Arc<Client>,
    options: RecordOptions,
    filters: Filters,
    name: String,
    /// A ring rewrites it until the recording ends.
    output: File,
}

#[derive(Debug, thiserror::Error)]
pub enum LiveError {
    #[error(transparent)]
    Client(#[from] ClientError),
    #[error("cannot use a temporary file: {0}; set TMPDIR to a folder that you can write, with room")]
    File(io::Error),
    #[error(transparent)]
    Source(#[from] SourceError),
    #[error(transparent)]
    Selection(#[from] SelectionError),
}

/// The clocks to record if the user names none. Most threads of a server wait, and a sample's CPU time costs nothing
/// more.
pub fn default_clocks(mode: Mode) -> Clocks {
    if mode == Mode::Sample { Clocks::Dual } else { Clocks::Wall }
}

impl LiveRecording {
    /// A timeline goes into a ring of `ring_bytes` unless `options` bound it otherwise, so that this can run for days.
    ///
    /// `ctl status` shows `name` as the output. It tells this recording from those of others, so it should hold our pid.
    pub fn start(
        client: Arc<Client>,
        mut options: RecordOptions,
        filters: Filters,
        ring_bytes: u64,
        name: String,
    ) -> Result<Effect<Self>, LiveError> {
        if options.has_timeline() && options.buffer.is_none() {
            options.ring.get_or_insert(ring_bytes);
        }
        let recording = Self { client, options, filters, name, output: private_file()? };
        let output = Output { file: recording.output()?, saving: None, name: recording.name.clone() };
        Ok(recording.client.start(recording.options.clone(), output, true)?.map(|_| recording))
    }

    pub fn client(&self) -> &Client {
        &self.client
    }

    pub fn options(&self) -> &RecordOptions {
        &self.options
    }

    pub fn filters(&self) -> &Filters {
        &self.filters
    }

    /// Whether it is the recording that the JVM holds, even if paused or full.
    pub fn is_current(&self, status: &Status) -> bool {
        status.state != State::Idle && status.output == self.name
    }

    /// Whether the JVM has exited, or someone has stopped this recording.
    pub fn has_ended(&self) -> bool {
        !self.client.status().is_ok_and(|status| self.is_current(&status))
    }

    /// Returns once the JVM is free for another recording. This one can still be read.
    pub fn stop(&self) -> Result<(), ClientError> {
        match (!self.has_ended()).then(|| self.client.stop()) {
            None | Some(Ok(_) | Err(ClientError::Gone(_))) => Ok(()),
            Some(Err(error)) => Err(error),
        }
    }

    /// A file of all that happened before this call and is still kept. The recording must be current.
    pub fn catch_up(&self) -> Result<Effect<File>, LiveError> {
        if self.options.ring.is_some() {
            return copy_ring(&self.client);
        }
        let flushed = self.client.flush()?;
        // Counts are rewritten in their place, where a timeline only grows.
        let output = if self.options.mode == Mode::Count { copy_of(&self.output)? } else { self.output()? };
        Ok(flushed.map(|_| output))
    }

    /// The file to read once the recording has ended.
    pub fn output(&self) -> Result<File, LiveError> {
        self.output.try_clone().map_err(LiveError::File)
    }

    /// All that happened before this call and is still kept, whether or not the recording has ended.
    pub fn read(&self) -> Result<Selection, LiveError> {
        let file = match (!self.has_ended()).then(|| self.catch_up()) {
            Some(Ok(Effect::Done(file))) => file,
            None | Some(Ok(Effect::Unchanged { .. }) | Err(LiveError::Client(ClientError::Gone(_)))) => {
                self.output()?
            }
            Some(Err(error)) => return Err(error),
        };
        Ok(Selection::new(open(&self.client, &file)?, &self.filters)?)
    }
}

/// A copy of the JVM's ring, whoever started it.
pub fn copy_ring(client: &Client) -> Result<Effect<File>, LiveError> {
    let file = private_file()?;
    Ok(client.snapshot(Some(file.try_clone().map_err(LiveError::File)?))?.map(|_| file))
}

/// Opens a file that `client`'s JVM has written.
pub fn open(client: &Client, file: &File) -> Result<Trace, LiveError> {
    Ok(Trace::from_file(&format!("JVM {}", client.pid()), file.try_clone().map_err(LiveError::File)?)?)
}

/// It opens the file anew, since the JVM writes at the descriptor's position.
fn copy_of(file: &File) -> Result<File, LiveError> {
    let mut copy = private_file()?;
    let original = File::open(format!("/proc/self/fd/{}", file.as_raw_fd()));
    original.and_then(|mut original| io::copy(&mut original, &mut copy)).map_err(LiveError::File)?;
    Ok(copy)
}

fn private_file() -> Result<File, LiveError> {
    tempfile::tempfile().map_err(LiveError::File)
}

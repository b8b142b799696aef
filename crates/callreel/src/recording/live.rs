//! A recording of a running JVM that is read while it goes on, and the flags that choose between that and a file.

use std::path::PathBuf;

use anyhow::{Context, bail};
use callreel_analysis::{Filters, Selection};
use callreel_control::{Client, ClientError, Effect, LiveError, PrivateRecording, RecordOptions};
use callreel_model::note::Mode;
use callreel_source::{Progress, Trace};

use super::flags::RecordArgsButClock;
use super::running::{connect_or_attach, warn_of_debugger};
use crate::reading::ReaderArgs;

/// Every reading copies the ring, so it is smaller than the viewer's, which is copied only at a click.
const RING_BYTES: u64 = 32 << 20;

#[derive(clap::Args)]
#[command(mut_group("RecordArgsButClock", |flags| flags.conflicts_with("file")))]
pub struct FileOrPid {
    /// A trace, which may be compressed; - reads stdin
    #[arg(value_name = "FILE", required_unless_present = "pid")]
    file: Option<PathBuf>,
    /// Record this running JVM for as long as the command runs
    #[arg(long, conflicts_with = "file")]
    pid: Option<u32>,
    #[command(flatten)]
    reader: ReaderArgs,
    #[command(
        flatten,
        next_help_heading = "What --pid records [default: --mode sample --jit --clock dual --ring 32M]"
    )]
    recorder: RecordArgsButClock,
}

pub enum Source {
    File(Box<Selection>),
    Live(Box<LiveRecording>),
}

impl FileOrPid {
    pub fn open(self, progress: &dyn Progress) -> anyhow::Result<Source> {
        Ok(match (self.file, self.pid) {
            (Some(file), _) => Source::File(Box::new(self.reader.open(&file, progress)?)),
            (None, pid) => {
                let filters = self.reader.filters()?;
                let options = self.recorder.live_options(Mode::Sample, filters.clocks)?;
                // A trace that only counts has no clock to choose.
                let filters = Filters { clocks: None, ..filters };
                Source::Live(Box::new(LiveRecording::start(pid.context("give a FILE or --pid")?, options, filters)?))
            }
        })
    }
}

/// The JVM stops recording and restores its code when this is dropped, or when we are killed.
pub struct LiveRecording {
    client: Client,
    options: RecordOptions,
    filters: Filters,
    recording: PrivateRecording,
}

impl LiveRecording {
    /// A timeline goes into a ring unless `options` bound it otherwise, so that this can run for days.
    pub fn start(pid: u32, mut options: RecordOptions, filters: Filters) -> anyhow::Result<Self> {
        options.bound_timeline(RING_BYTES);
        let (client, name) = (connect_or_attach(pid)?, format!("a private file of process {}", std::process::id()));
        warn_of_debugger(pid, &options);
        match PrivateRecording::start(&client, options.clone(), name)? {
            Effect::Done(recording) => Ok(Self { client, options, filters, recording }),
            Effect::Unchanged { status, .. } => {
                bail!("JVM {pid} is recording already, to {}. End that with `callreel ctl {pid} stop`", status.output)
            }
        }
    }

    pub fn client(&self) -> &Client {
        &self.client
    }

    pub fn options(&self) -> &RecordOptions {
        &self.options
    }

    /// Starts another recording of the same JVM, read through the same filters. This one must be over.
    pub fn successor(&self, options: RecordOptions) -> anyhow::Result<Self> {
        Self::start(self.client.pid(), options, self.filters.clone())
    }

    /// Returns once the JVM is free for another recording. This one can be read until a successor starts.
    pub fn stop(&self) -> anyhow::Result<()> {
        match (!self.has_ended()).then(|| self.client.stop()) {
            None | Some(Ok(_) | Err(ClientError::Gone(_))) => Ok(()),
            Some(Err(error)) => Err(error.into()),
        }
    }

    /// Whether the JVM has exited, or someone has stopped our recording.
    pub fn has_ended(&self) -> bool {
        !self.client.status().is_ok_and(|status| self.recording.is_current(&status))
    }

    /// All that happened before this call and is still kept.
    pub fn read(&self) -> anyhow::Result<Selection> {
        let file = match (!self.has_ended()).then(|| self.recording.catch_up(&self.client)) {
            Some(Ok(Effect::Done(file))) => file,
            None | Some(Ok(Effect::Unchanged { .. }) | Err(LiveError::Client(ClientError::Gone(_)))) => {
                self.recording.output()?
            }
            Some(Err(error)) => return Err(error.into()),
        };
        Ok(Selection::new(Trace::from_file(&format!("JVM {}", self.client.pid()), file)?, &self.filters)?)
    }
}

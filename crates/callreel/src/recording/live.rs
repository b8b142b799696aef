//! A recording of a running JVM that is read while it goes on, and the flags that choose between that and a file.

use std::fs::File;
use std::path::PathBuf;

use anyhow::{Context, bail, ensure};
use callreel_analysis::{Filters, Selection};
use callreel_control::{Client, ClientError, Effect, Output, RecordOptions, State};
use callreel_source::{Progress, Trace};

use super::flags::RecordArgsButClock;
use super::running::connect_or_attach;
use crate::reading::ReaderArgs;

/// Every reading copies the ring, so it is smaller than that of a recording which is saved only now and then.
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
                let options = self.recorder.live_options(filters.clocks)?;
                // A trace that only counts has no clock to choose.
                let filters = Filters { clocks: None, ..filters };
                Source::Live(Box::new(LiveRecording::start(pid.context("give a FILE or --pid")?, options, filters)?))
            }
        })
    }
}

/// The JVM stops recording and restores its code when this is dropped, or when we are killed. No file has a name.
pub struct LiveRecording {
    client: Client,
    options: RecordOptions,
    filters: Filters,
    /// With a ring, it stays empty until the recording ends.
    output: File,
}

impl LiveRecording {
    /// A timeline goes into a ring unless `options` bound it otherwise, so that this can run for days.
    pub fn start(pid: u32, mut options: RecordOptions, filters: Filters) -> anyhow::Result<Self> {
        ensure!(options.when.is_empty(), "--when saves files, which only `record` and `ctl` do");
        if options.has_timeline() && options.buffer.is_none() {
            options.ring.get_or_insert(RING_BYTES);
        }
        let (client, output) = (connect_or_attach(pid)?, private_file()?);
        let handed = Output { file: output.try_clone()?, siblings: None, name: output_name() };
        match client.start(options.clone(), handed, true)? {
            Effect::Done(_) => Ok(Self { client, options, filters, output }),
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
        self.client.status().map_or(true, |status| status.state == State::Idle || status.output != output_name())
    }

    /// All that happened before this call and is still kept.
    pub fn read(&self) -> anyhow::Result<Selection> {
        let file = match self.has_ended() {
            true => None,
            false => self.catch_up()?,
        };
        let file = file.map_or_else(|| self.output.try_clone(), Ok)?;
        Ok(Selection::new(Trace::from_file(&format!("JVM {}", self.client.pid()), file)?, &self.filters)?)
    }

    /// Returns a snapshot, or `None` if the output is the file to read.
    fn catch_up(&self) -> anyhow::Result<Option<File>> {
        let snapshot = self.options.ring.map(|_| private_file()).transpose()?;
        let is_done = match &snapshot {
            Some(file) => self.client.snapshot(Some(file.try_clone()?)).map(|it| matches!(it, Effect::Done(_))),
            None => self.client.flush().map(|it| matches!(it, Effect::Done(_))),
        };
        match is_done {
            Ok(true) => Ok(snapshot),
            Ok(false) | Err(ClientError::Gone(_)) => Ok(None),
            Err(error) => Err(error.into()),
        }
    }
}

/// What `ctl status` shows.
fn output_name() -> String {
    format!("a private file of process {}", std::process::id())
}

fn private_file() -> anyhow::Result<File> {
    tempfile::tempfile().context("cannot make a temporary file; set TMPDIR to a folder that you can write")
}

//! The flags that choose between a file and a live recording of a running JVM.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, bail};
use callreel_analysis::{Filters, Selection};
use callreel_control::{Effect, RecordOptions};
use callreel_heap::Dump;
use callreel_live::LiveRecording;
use callreel_model::note::Mode;
use callreel_source::Progress;

use super::flags::{GROUP, LiveArgs};
use super::running::{connect_or_attach, warn_of_debugger};
use crate::reading::{ReaderArgs, is_dump, open_dump};

/// Every reading copies the ring, so it is smaller than the viewer's, which is copied only at a click.
const RING_BYTES: u64 = 32 << 20;

#[derive(clap::Args)]
#[command(mut_group(GROUP, |flags| flags.conflicts_with("file")))]
pub struct FileOrPid {
    /// A trace or a heap dump, which may be compressed; - reads a trace from stdin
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
    recorder: LiveArgs,
}

pub enum Source {
    File(Box<Selection>),
    Dump(Box<Dump>),
    Live(Box<LiveRecording>),
}

impl FileOrPid {
    /// With `debug`, a breakpoint may stop a thread for that long.
    pub fn open(mut self, debug: Option<Duration>, progress: &dyn Progress) -> anyhow::Result<Source> {
        if let Some(file) = self.file.as_ref().filter(|file| is_dump(file)) {
            return Ok(Source::Dump(open_dump(file, self.reader.mapping_for_dump()?, true)?.into()));
        }
        // The protocol has samples and events, and no sums from which idle time could be taken.
        self.reader.idle = true;
        Ok(match (self.file, self.pid) {
            (Some(file), _) => Source::File(Box::new(self.reader.open(&file, progress)?)),
            (None, pid) => {
                let filters = self.reader.filters()?;
                let options = RecordOptions { debug, ..self.recorder.live_options(Mode::Sample, filters.clocks)? };
                // A trace that only counts has no clock to choose.
                let filters = Filters { clocks: None, ..filters };
                Source::Live(Box::new(start(pid.context("give a FILE or --pid")?, options, filters)?))
            }
        })
    }
}

/// With a connection of its own, so that the JVM stops recording when the result is dropped.
pub fn start(pid: u32, options: RecordOptions, filters: Filters) -> anyhow::Result<LiveRecording> {
    let client = connect_or_attach(pid)?;
    let name = format!("a private file of process {}", std::process::id());
    warn_of_debugger(pid, &options);
    match LiveRecording::start(client.into(), options, filters, RING_BYTES, name)? {
        Effect::Done(recording) => Ok(recording),
        Effect::Unchanged { status, .. } => {
            bail!("JVM {pid} is recording already, to {}. End that with `callreel ctl {pid} stop`", status.output)
        }
    }
}

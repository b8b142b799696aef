//! `callreel serve`: a trace or a running JVM behind the Dart VM's service protocol.

use std::fs;
use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{Context, anyhow};
use callreel_analysis::Selection;
use callreel_control::{ClassDetails, HeapRow, LoadedClass, Memory, RecordOptions};
use callreel_loopback::{Origins, Server};
use callreel_vmservice::server::{Jvm, Service};

use crate::output::progress::ProgressBar;
use crate::output::{warn, warn_of};
use crate::recording::android::DdmsArgs;
use crate::recording::live::{FileOrPid, LiveRecording, Source};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  callreel serve shop.trace
  callreel serve --pid 4182
  callreel serve --pid 4182 --include 'com.acme.**'
  callreel serve --pid 4182 --ddms 8700")]
pub struct Args {
    /// Listen on this port of 127.0.0.1 [default: any that is free]
    #[arg(long)]
    port: Option<u16>,
    #[command(flatten)]
    ddms: DdmsArgs,
    #[command(flatten)]
    source: FileOrPid,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    // DevTools is a page of another server on this machine.
    let server = Server::bind(args.port.unwrap_or(0), Origins::Loopback)
        .context("cannot listen on 127.0.0.1; give another --port, or none")?;
    let ddms = args.ddms.bind()?;
    let source = args.source.open(&ProgressBar::default())?;
    let service = match source {
        Source::File(selection) => {
            warn_of(&selection.caveats());
            Service::of_trace(*selection, warn)
        }
        Source::Live(recording) => match ddms {
            Some(ddms) => ddms.share(*recording, |jvm| Service::of_jvm(jvm, warn))?,
            None => Service::of_jvm(*recording, warn).map_err(|reason| anyhow!(reason))?,
        },
    };
    let url = server.url();
    warn(&format!("serving until Ctrl-C. To open DevTools, which comes with the Dart SDK: dart devtools {url}"));
    writeln!(io::stdout(), "{url}")?;
    server.run(move |request| service.handle(request));
    Ok(ExitCode::SUCCESS)
}

impl Jvm for LiveRecording {
    fn options(&self) -> &RecordOptions {
        self.options()
    }

    fn has_ended(&self) -> bool {
        self.has_ended()
    }

    fn trace(&self) -> Result<Selection, String> {
        self.read().map_err(sentence)
    }

    fn loaded_classes(&self) -> Result<Vec<LoadedClass>, String> {
        self.client().classes().map_err(sentence)
    }

    fn describe(&self, class_id: u64) -> Result<Option<ClassDetails>, String> {
        self.client().class(class_id).map_err(sentence)
    }

    fn memory(&self) -> Result<Memory, String> {
        self.client().memory().map_err(sentence)
    }

    fn resident_bytes(&self) -> Option<u64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.client().pid())).ok()?;
        let kilobytes = status.lines().find_map(|line| line.strip_prefix("VmRSS:")?.trim().strip_suffix(" kB"))?;
        Some(kilobytes.parse::<u64>().ok()? << 10)
    }

    fn heap(&self, collects_first: bool) -> Result<Vec<HeapRow>, String> {
        self.client().heap(collects_first).map_err(sentence)
    }

    fn trace_allocations(&self, class: &str, is_on: bool) -> Result<(), String> {
        self.client().trace_allocations(class, is_on).map_err(sentence)
    }
}

fn sentence(error: impl Into<anyhow::Error>) -> String {
    format!("{:#}", error.into())
}

//! `callreel serve`: a trace, a heap dump or a running JVM behind the Dart VM's service protocol.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{Context, anyhow};
use callreel_loopback::{Origins, Server};
use callreel_vmservice::server::Service;

use crate::output::progress::ProgressBar;
use crate::output::{warn, warn_of};
use crate::recording::live::{FileOrPid, Source};
use crate::serving::DdmsArgs;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  callreel serve shop.trace
  callreel serve shop.hprof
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
        Source::Dump(dump) => Service::of_dump(*dump, warn)?,
        Source::Live(recording) => match ddms {
            Some(ddms) => ddms.share(*recording, |jvm| Service::of_jvm(jvm, warn))?,
            None => Service::of_jvm(*recording, warn).map_err(|reason| anyhow!(reason))?,
        },
    };
    let url = server.url();
    warn(&format!("serving until Ctrl-C. To open DevTools, which comes with the Dart SDK: dart devtools {url}"));
    writeln!(io::stdout(), "{url}")?;
    server.run(move |request| service.handle(request))?;
    Ok(ExitCode::SUCCESS)
}

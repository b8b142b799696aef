//! `callreel serve`: a trace, a heap dump or a running JVM behind the Dart VM's service protocol.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, anyhow};
use callreel_control::{duration_text, parse_duration};
use callreel_loopback::{Origins, Server};
use callreel_vmservice::server::{Service, Sources};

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
  callreel serve --pid 4182 --debug --sources src/main/java
  callreel serve --pid 4182 --ddms 8700")]
pub struct Args {
    /// Listen on this port of 127.0.0.1 [default: any that is free]
    #[arg(long)]
    port: Option<u16>,
    /// With --pid: let clients set breakpoints, which stop one thread at a time, and read its variables
    #[arg(long, requires = "pid", conflicts_with_all = ["file", "ddms"])]
    debug: bool,
    /// A stopped thread goes on after this time
    #[arg(long, value_name = "TIME", value_parser = parse_duration, default_value = "5m", requires = "debug")]
    pause_limit: Duration,
    /// With --pid: show the source files in this folder or jar (repeatable)
    #[arg(long, value_name = "DIR|JAR", requires = "pid", conflicts_with = "file")]
    sources: Vec<PathBuf>,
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
    let sources = Sources::find(&args.sources)?;
    let source = args.source.open(args.debug.then_some(args.pause_limit), &ProgressBar::default())?;
    let service = match source {
        Source::File(selection) => {
            warn_of(&selection.caveats());
            Service::of_trace(*selection, warn)
        }
        Source::Dump(dump) => Service::of_dump(*dump, warn)?,
        Source::Live(recording) => match ddms {
            Some(ddms) => ddms.share(*recording, |jvm| Service::of_jvm(jvm, sources, warn))?,
            None => Service::of_jvm(*recording, sources, warn).map_err(|reason| anyhow!(reason))?,
        },
    };
    if args.debug {
        let limit = duration_text(args.pause_limit);
        warn(&format!("a breakpoint stops the thread that comes to it, with its locks, for up to {limit}"));
    }
    let url = server.url();
    // Other users could read the token from a command line.
    warn("serving until Ctrl-C. Run `dart devtools`, which comes with the Dart SDK, and paste this URL into its page:");
    writeln!(io::stdout(), "{url}")?;
    server.run(move |request| service.handle(request))?;
    Ok(ExitCode::SUCCESS)
}

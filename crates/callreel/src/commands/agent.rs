//! `callreel agent`: prints the path of the agent's library, for JVMs that `record` does not start.

use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::process::ExitCode;

use crate::output;
use crate::recording::library;

#[derive(clap::Args)]
#[command(after_help = "Example:
  java \"-agentpath:$(callreel agent)=include=com.acme.**,file=shop-%p.trace\" -jar shop.jar

Agent options, separated by commas:
  file=PATH | fd=NUMBER   where the trace goes; %p is the process id [default: callreel-%p.trace]
  include=PATTERN, exclude=PATTERN, time=PATTERN, skip-trivial, mode=auto|trace|sample|count|none,
  interval=TIME, timing=adaptive|exact, clock=wall|cpu|dual, max-size=SIZE, buffer=SIZE, ring=SIZE, when=RULE,
  keep=N, max-overhead=PERCENT, alloc=CLASS, count-allocs, alloc-sample=SIZE, jit   as the flags of `callreel record`
  idle                    alone: record nothing until `callreel ctl PID start`
  counter=on|off          whether the processor's counter may serve as the clock [default: on]")]
pub struct Args {}

pub fn run(Args {}: Args) -> anyhow::Result<ExitCode> {
    let mut out = output::stdout();
    out.write_all(library::unpack()?.path.as_os_str().as_bytes())?;
    writeln!(out)?;
    out.flush()?;
    Ok(ExitCode::SUCCESS)
}

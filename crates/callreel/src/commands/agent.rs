//! `callreel agent`: prints the path of the agent's library, for JVMs that `record` does not start.

use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::process::ExitCode;

use callreel_control::{OPTIONS, OptionRow};

use crate::output;
use crate::recording::library;

const OPTIONS_PER_LINE: usize = 5;

#[derive(clap::Args)]
#[command(after_help = help())]
pub struct Args {}

fn help() -> String {
    let (flags, others): (Vec<&OptionRow>, Vec<_>) = OPTIONS.iter().partition(|row| row.is_flag);
    let flags: Vec<_> = flags.into_iter().map(OptionRow::usage).collect();
    let flags: Vec<_> = flags.chunks(OPTIONS_PER_LINE).map(|line| line.join(", ")).collect();
    let others: String = others.iter().map(|row| format!("\n  {:24}{}", row.usage(), row.help)).collect();
    format!(
        "Example:
  java \"-agentpath:$(callreel agent)=include=com.acme.**,file=shop-%p.trace\" -jar shop.jar

Agent options, separated by commas:
  file=PATH | fd=NUMBER   where the trace goes; %p is the process id [default: callreel-%p.trace]
  {}   as the flags of `callreel record`
  idle                    alone: record nothing until `callreel ctl PID start`{others}",
        flags.join(",\n  ")
    )
}

pub fn run(Args {}: Args) -> anyhow::Result<ExitCode> {
    let mut out = output::stdout();
    out.write_all(library::unpack()?.path.as_os_str().as_bytes())?;
    writeln!(out)?;
    out.flush()?;
    Ok(ExitCode::SUCCESS)
}

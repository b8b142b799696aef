//! The command line: arguments in, text and JSON out. Each command is one module under `commands/`.

mod allocator;
mod commands;
mod output;
mod programs;
mod reading;
mod recording;
mod serving;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser};

const BAD_USAGE_OR_INPUT: u8 = 2;

/// Records a JVM's calls, requests and queries, and says where the time went.
#[derive(Parser)]
#[command(name = "callreel", version, max_term_width = 110)]
struct Arguments {
    #[command(subcommand)]
    command: commands::Command,
}

fn main() -> ExitCode {
    let matches = commands::groups::with_grouped_help(Arguments::command()).try_get_matches();
    match matches.and_then(|matches| Arguments::from_arg_matches(&matches)).map(|arguments| arguments.command.run()) {
        Ok(Ok(status)) => status,
        Ok(Err(error)) if is_closed_pipe(&error) => ExitCode::SUCCESS,
        Ok(Err(error)) => {
            // With stderr closed too, the status is all that is left to say it with.
            let _ = writeln!(io::stderr(), "callreel: {error:#}");
            ExitCode::from(BAD_USAGE_OR_INPUT)
        }
        Err(usage) => usage.exit(),
    }
}

/// Whoever read our output has seen enough, as `head` does. That is no failure.
fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.chain().filter_map(|cause| cause.downcast_ref::<io::Error>()).any(|io| io.kind() == io::ErrorKind::BrokenPipe)
}

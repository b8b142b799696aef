//! `callreel completions`: prints a shell's completion script.

use std::io::Write;
use std::process::ExitCode;

use clap::CommandFactory;

use crate::{Arguments, output};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  callreel completions bash > ~/.local/share/bash-completion/completions/callreel
  callreel completions zsh > ~/.zfunc/_callreel
  callreel completions fish > ~/.config/fish/completions/callreel.fish")]
pub struct Args {
    shell: clap_complete::Shell,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    // The generator panics if a write fails.
    let mut script = Vec::new();
    let mut out = output::stdout();
    clap_complete::generate(args.shell, &mut Arguments::command(), "callreel", &mut script);
    out.write_all(&script)?;
    out.flush()?;
    Ok(ExitCode::SUCCESS)
}

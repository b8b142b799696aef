//! `callreel man`: writes the help as man pages.

use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use clap::CommandFactory;

use crate::{Arguments, output};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  callreel man | man -l -
  callreel man -o ~/.local/share/man/man1")]
pub struct Args {
    /// Write callreel.1, callreel-record.1 and so on into this folder
    #[arg(short, long, value_name = "FOLDER")]
    output: Option<PathBuf>,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let command = Arguments::command().disable_help_subcommand(true);
    if let Some(folder) = args.output {
        let written = fs::create_dir_all(&folder).and_then(|()| clap_mangen::generate_to(command, &folder));
        written
            .with_context(|| format!("cannot write the man pages into {folder:?}; choose another folder with -o"))?;
    } else {
        let mut out = output::stdout();
        clap_mangen::Man::new(command).render(&mut out)?;
        out.flush()?;
    }
    Ok(ExitCode::SUCCESS)
}

//! `callreel report`: where the time went, as text or JSON.

mod methods;

use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use callreel_analysis::Profile;

use crate::output::progress::ProgressBar;
use crate::output::text::paragraph;
use crate::output::{self, json};
use crate::reading::{Overview, ReaderArgs};

const DEFAULT_TEXT_ROWS: usize = 30;

#[derive(Default, clap::Args)]
pub struct Args {
    /// Traces, which may be compressed; - reads stdin. Several are merged by method name
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Show this many rows [default: 30 as text, all as JSON]
    #[arg(long, value_name = "N")]
    top: Option<usize>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    reader: ReaderArgs,
}

/// Prints the default report of one trace.
#[allow(dead_code, reason = "for `demo`")]
pub fn print_top(path: &Path, rows: usize) -> anyhow::Result<()> {
    run(Args { files: vec![path.to_owned()], top: Some(rows), ..Args::default() }).map(drop)
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let (mut overview, mut profile, progress) = (Overview::default(), Profile::default(), ProgressBar::default());
    args.reader.open_each(&args.files, &progress, |selection| {
        overview.add(&selection)?;
        Ok(profile.add(&selection, &progress)?)
    })?;
    drop(progress);
    let (rows, mut out) = (methods::sorted(&profile, &overview), output::stdout());
    if args.json {
        let mut rows = rows.iter().take(args.top.unwrap_or(usize::MAX)).map(|row| methods::json(row, &overview));
        json::document(&mut out, &overview.json(), Some(("methods", &mut rows)))?;
    } else {
        overview.write_headline(&mut out)?;
        overview.caveats().iter().try_for_each(|caveat| paragraph(&mut out, "! ", &caveat.message))?;
        writeln!(out)?;
        methods::write_text(&mut out, &rows, args.top.unwrap_or(DEFAULT_TEXT_ROWS), &overview)?;
    }
    out.flush()?;
    if !overview.is_complete() && !io::stdout().is_terminal() {
        output::warn("the trace is incomplete; the report says why");
    }
    Ok(ExitCode::SUCCESS)
}

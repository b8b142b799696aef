//! `callreel check`: holds runs to the call counts and budgets of a baseline.

mod account;
mod files;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, ensure};
use callreel_analysis::{CaveatKind, Selection};
use callreel_answers::{Baseline, Run, Verdict};
use serde_json::{Value, json};

use crate::output::file::OutputFile;
use crate::output::progress::ProgressBar;
use crate::output::shell::{shown, suggestion};
use crate::output::{self, json};
use crate::reading::{Overview, ReaderArgs, traces_of_run};
use account::Account;

#[derive(clap::Args)]
#[command(after_help = "Exit status: 0 no regression, 1 a regression, 2 bad usage or input, 3 an incomplete trace.")]
pub struct Args {
    /// The text file of call counts and budgets
    baseline: PathBuf,
    /// One trace for each run, or a folder whose traces are the parts of one run
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Write these runs' counts into the baseline, keeping its budgets and comments
    #[arg(long)]
    update: bool,
    /// Show this many rows of each list, or "all" [default: 5; JSON has all]
    #[arg(long, value_name = "N", value_parser = super::report::parse_top, conflicts_with = "json")]
    top: Option<usize>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Print Markdown, for a comment on a pull request
    #[arg(long, conflicts_with = "json")]
    markdown: bool,
    #[command(flatten)]
    reader: ReaderArgs,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let mut baseline = files::read_baseline(&args.baseline, args.update)?;
    let (runs, traces) = read_runs(&args, &baseline)?;
    let is_updated = args.update && callreel_answers::faults_of(&runs).is_empty();
    if is_updated {
        baseline.update(&runs);
        let text = baseline.to_string();
        write_baseline(&args, &text).with_context(|| format!("cannot write {}", args.baseline.display()))?;
        // Budgets may now be on other lines.
        baseline = Baseline::parse(&text)?;
    }
    let check = callreel_answers::check(&baseline, &runs);
    let files: Vec<_> = args.files.iter().map(|file| shown(file)).collect();
    let account = Account {
        check: &check,
        baseline: &args.baseline.display().to_string(),
        written: is_updated.then(|| baseline.pairs()),
        update_command: &suggestion(
            "check",
            &args.baseline,
            &format!("{} --update {}", files.join(" "), args.reader.as_words(&[])),
        ),
        rows: args.top.unwrap_or(5),
    };
    let mut out = output::stdout();
    let printed = if args.json {
        let mut answer = serde_json::to_value(&check)?;
        answer["updated"] = is_updated.into();
        json::sections(&mut out, &json!({"complete": check.faults.is_empty(), "files": traces}), &answer)
    } else {
        account.write(&mut out, args.markdown)
    };
    // A reader that has seen enough must not turn a failed check into a pass.
    printed
        .and_then(|()| out.flush())
        .or_else(|error| if error.kind() == io::ErrorKind::BrokenPipe { Ok(()) } else { Err(error) })?;
    Ok(ExitCode::from(match check.verdict {
        Verdict::Same | Verdict::Improved => 0,
        Verdict::Regression => 1,
        Verdict::UnusedBudget => 2,
        Verdict::Incomplete => 3,
    }))
}

/// With each trace's own JSON.
fn read_runs(args: &Args, baseline: &Baseline) -> anyhow::Result<(Vec<Run>, Vec<Value>)> {
    ensure!(args.files.iter().filter(|path| path.as_os_str() == "-").count() < 2, "stdin (-) can be read only once");
    let progress = ProgressBar::default();
    let mut runs = Vec::new();
    let mut traces = Vec::new();
    for path in &args.files {
        let mut run = Run::new(&path.display().to_string(), baseline);
        args.reader.open_each(&traces_of_run(path)?, &progress, |selection| {
            progress.suspend(|| warn_of_gaps(&selection));
            traces.push(Overview::of(&selection).json());
            Ok(run.add(baseline, &selection, &progress)?)
        })?;
        runs.push(run);
    }
    Ok((runs, traces))
}

/// The other caveats are about times, or are part of the verdict.
fn warn_of_gaps(selection: &Selection) {
    for caveat in
        selection.caveats().iter().filter(|caveat| matches!(caveat.kind, CaveatKind::Skipped | CaveatKind::Warning))
    {
        output::warn(&format!("{}: {caveat}", selection.trace().name()));
    }
}

fn write_baseline(args: &Args, text: &str) -> io::Result<()> {
    let mut output = OutputFile::create(&args.baseline)?;
    output.file().write_all(text.as_bytes())?;
    if !output.is_stream() {
        // It holds people's budgets, which a crash just after the rename must not lose.
        output.file().sync_data()?;
    }
    output.commit()
}

//! `callreel diff`: what changed between two traces, and which few changes caused the rest.

mod text;

use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, ensure};
use callreel_analysis::text::qualified_name;
use callreel_analysis::{Caveat, CaveatKind};
use callreel_answers::{Diff, DiffSide, stable_method};
use callreel_export::{Differential, Format};
use serde_json::json;

use crate::output::file::OutputFile;
use crate::output::kinds::{Force, Kind};
use crate::output::progress::ProgressBar;
use crate::output::{self, json};
use crate::reading::{Overview, ReaderArgs, SideArgs};

#[derive(clap::Args)]
pub struct Args {
    /// The trace from before the change, or a folder of them; - reads stdin
    old: PathBuf,
    /// The trace from after it
    new: PathBuf,
    /// Show this many rows of each list, or "all" [default: a screenful as text, all as JSON]
    #[arg(long, value_name = "N", value_parser = super::report::parse_top)]
    top: Option<usize>,
    /// Also write a flame graph of the new trace, coloured by the change in time
    #[arg(long, value_name = "OUT")]
    svg: Option<PathBuf>,
    #[command(flatten)]
    force: Force,
    #[command(flatten)]
    sides: SideArgs,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    reader: ReaderArgs,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let [old_reader, new_reader] = args.sides.readers(&args.reader, &args.old, &args.new)?;
    let stdout = Path::new("-");
    ensure!(args.svg.as_deref() != Some(stdout), "the comparison goes to stdout, so --svg needs a file");
    let cannot_write = || format!("cannot write {}", args.svg.as_deref().unwrap_or(stdout).display());
    let svg = args.svg.as_deref().map(OutputFile::create).transpose().with_context(cannot_write)?;
    let progress = ProgressBar::default();
    let mut graph = Differential::default();
    let mut read = |path: &PathBuf, reader: &ReaderArgs| {
        let selection = reader.open(path, &progress)?;
        if let Some(svg) = &svg {
            selection
                .trace()
                .paths()
                .iter()
                .chain([path])
                .chain(&reader.mapping)
                .try_for_each(|input| svg.guard().refuse(input))?;
            graph.add(&selection, |method| qualified_name(&stable_method(method)), &progress)?;
        }
        anyhow::Ok((Overview::of(&selection), DiffSide::new(&selection, &progress)?))
    };
    let (old, old_side) = read(&args.old, &old_reader)?;
    let (new, new_side) = read(&args.new, &new_reader)?;
    drop(progress);
    let mut diff = Diff::new(&old_side, &new_side);
    let caveats = caveats(&old, &new);
    ensure!(
        !diff.is_void(),
        "these traces have nothing to compare; record both in one mode. {}",
        diff.limits.join(" ")
    );

    if let (Some(mut svg), Some(path)) = (svg, &args.svg) {
        args.force.check(path, Kind::Export(Format::Svg))?;
        let name = |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let title = format!("{} to {}", name(&args.old), name(&args.new));
        let mut out = BufWriter::new(svg.file());
        graph
            .write(&mut out, &title, &caveats, |old_ns, new_ns| diff.is_noise(old_ns, new_ns))
            .with_context(cannot_write)?;
        drop(out);
        svg.commit().with_context(cannot_write)?;
    }
    let mut out = output::stdout();
    if args.json {
        let top = args.top.unwrap_or(usize::MAX);
        diff.causes.truncate(top);
        diff.methods.truncate(top);
        diff.tests.truncate(top);
        if let Some(allocations) = &mut diff.allocations {
            allocations.truncate(top);
        }
        let traces = json!({"old": old.json(), "new": new.json(), "complete": old.is_complete() && new.is_complete()});
        json::sections(&mut out, &traces, &serde_json::to_value(&diff)?)?;
        caveats.iter().filter(|caveat| caveat.kind.is_fault()).for_each(|caveat| output::warn(&caveat.message));
    } else {
        text::write(&mut out, [&old, &new], &caveats, &diff, args.top)?;
    }
    out.flush()?;
    Ok(ExitCode::SUCCESS)
}

/// Each names its side. The routine ones differ only in their figures, so one sentence stands for both sides.
fn caveats(old: &Overview, new: &Overview) -> Vec<Caveat> {
    let mut caveats = Vec::new();
    let mut routine = Vec::<Caveat>::new();
    for (side, overview) in [("Old", old), ("New", new)] {
        for Caveat { kind, message } in overview.caveats() {
            let general = match kind {
                CaveatKind::GuessedTime => "Tiny calls' times are interpolated; counts are exact.",
                CaveatKind::Counted => {
                    "Hot short methods were counted instead of traced; that alone is not shown as a change."
                }
                CaveatKind::Distorted => "With --mode trace, code that makes many tiny calls looks larger than it is.",
                CaveatKind::Repaired => "Some calls were seen only in part, so their times are lower bounds.",
                _ => {
                    caveats.push(Caveat { kind, message: format!("{side}: {message}") });
                    continue;
                }
            };
            if routine.iter().all(|caveat| caveat.message != general) {
                routine.push(Caveat { kind, message: general.into() });
            }
        }
    }
    [caveats, routine].concat()
}

//! `callreel calls`: single calls, with their labels and the values that were captured of them.

use std::cmp::Reverse;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::ensure;
use callreel_analysis::CaveatKind;
use callreel_analysis::units::counted;
use callreel_analysis::{ListedCall, Selection};
use callreel_model::Pattern;

use super::report::parse_top;
use crate::output::calls::CallRow;
use crate::output::progress::ProgressBar;
use crate::output::text::paragraph;
use crate::output::{self, json};
use crate::reading::{Overview, ReaderArgs};

const TEXT_ROWS: usize = 30;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  callreel calls shop.trace --slowest 10
  callreel calls shop.trace 'com.acme.Api::order' --threw
  callreel calls shop.trace --watched --label 'GET /carts/*'")]
pub struct Args {
    /// A trace, which may be compressed; - reads stdin
    file: PathBuf,
    /// List the calls of these methods [default: the calls that have a label or values]
    pattern: Option<Pattern>,
    /// Only the N slowest, slowest first
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    slowest: Option<u32>,
    /// Only those that an exception ended
    #[arg(long)]
    threw: bool,
    /// Only those whose values --watch captured
    #[arg(long)]
    watched: bool,
    /// Show the first N, or "all" [default: a screenful as text, all as JSON]
    #[arg(long, value_name = "N", value_parser = parse_top, conflicts_with = "slowest")]
    top: Option<usize>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    reader: ReaderArgs,
}

pub fn run(mut args: Args) -> anyhow::Result<ExitCode> {
    ensure!(!args.reader.compensate, "labels and values do not fit compensated times; leave out --compensate");
    args.reader.idle = true;
    let progress = ProgressBar::default();
    let selection = args.reader.open(&args.file, &progress)?;
    selection.require_timeline("calls")?;
    ensure!(
        !selection.trace().facts().is_sampled(),
        "{} is sampled, so it has no single calls; record with --mode auto, the default",
        selection.trace().name()
    );
    let overview = Overview::of(&selection);
    let wanted = args
        .pattern
        .as_ref()
        .map(|pattern| selection.methods().iter().map(|it| pattern.matches(it)).collect::<Vec<_>>());
    let passes = |call: &ListedCall| (call.threw || !args.threw) && (call.capture.is_some() || !args.watched);
    let most =
        args.slowest.map(|most| most as usize).or(args.top).unwrap_or(if args.json { usize::MAX } else { TEXT_ROWS });
    let mut out = output::stdout();
    let mut found = 0;
    if args.json && most == usize::MAX {
        drop(progress);
        json::begin_rows(&mut out, &overview.json(), "calls")?;
        selection.list_calls(wanted.as_deref(), &(), |call| {
            if passes(&call) {
                json::row(&mut out, found, &CallRow::of_trace(&selection, &call))?;
                found += 1;
            }
            anyhow::Ok(())
        })?;
        json::end_rows(&mut out)?;
    } else {
        let mut kept = Vec::new();
        let trim = |kept: &mut Vec<ListedCall>| {
            kept.sort_by_key(|call| (Reverse(args.slowest.map(|_| call.span.duration_ns)), call.span.start_ns));
            kept.truncate(most);
        };
        selection.list_calls(wanted.as_deref(), &progress, |call| {
            found += u64::from(passes(&call));
            kept.extend(Some(call).filter(passes));
            if kept.len() / 2 > most.max(1_000) {
                trim(&mut kept);
            }
            anyhow::Ok(())
        })?;
        drop(progress);
        trim(&mut kept);
        let rows = kept.iter().map(|call| CallRow::of_trace(&selection, call));
        if args.json {
            json::with_rows(&mut out, &overview.json(), "calls", rows)?;
        } else {
            overview.write_headline(&mut out)?;
            writeln!(out)?;
            write_text(&mut out, rows, found - kept.len() as u64, &args)?;
        }
    }
    out.flush()?;
    overview.warn_of_faults();
    let caveats = overview.caveats().into_iter();
    caveats.filter(|it| it.kind == CaveatKind::CountedFocus).for_each(|it| output::warn(&it.message));
    counted_calls(&selection, wanted.as_deref()).inspect(|sentence| output::warn(sentence));
    Ok(ExitCode::SUCCESS)
}

fn write_text(
    out: &mut impl Write,
    mut rows: impl ExactSizeIterator<Item = CallRow>,
    more: u64,
    args: &Args,
) -> io::Result<()> {
    if rows.len() == 0 && more == 0 {
        let advice = match &args.pattern {
            _ if args.threw => "",
            _ if args.watched => " Record with --watch PATTERN to capture values.",
            Some(_) => " Patterns look like com.acme.Api::order, and `callreel report` lists the methods.",
            None => " None has a label or values; name a method, as in '**.Api::order'.",
        };
        return paragraph(out, "", &format!("No calls to show.{advice}"));
    }
    CallRow::write_titles(out)?;
    rows.try_for_each(|row| row.write(out))?;
    if more > 0 && args.slowest.is_none() {
        writeln!(out, "\nNot shown: {} (--top all, or --slowest N).", counted(more, "later call"))?;
    }
    Ok(())
}

fn counted_calls(selection: &Selection, wanted: Option<&[bool]>) -> Option<String> {
    let mut matching = selection.counters().iter().zip(wanted?).filter(|(_, is_wanted)| **is_wanted);
    matching.any(|(counter, _)| counter.is_counted).then(|| {
        "Some matching calls were only counted, and are not listed; record with --time PATTERN to keep them all."
            .to_owned()
    })
}

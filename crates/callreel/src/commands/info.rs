//! `callreel info`: what a trace holds and what it lacks, without summing its calls.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use callreel_analysis::Selection;
use callreel_analysis::units::{count, duration};
use callreel_model::note::{Mode, Sampling};
use serde_json::Value;

use crate::output::progress::ProgressBar;
use crate::output::text::{Plain, paragraph};
use crate::output::{self, json};
use crate::reading::{Overview, ReaderArgs};

/// The most that the text lists of one kind of note.
const MAX_ITEMS: usize = 50;

#[derive(clap::Args)]
pub struct Args {
    /// A trace, which may be compressed; - reads stdin
    file: PathBuf,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    reader: ReaderArgs,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let selection = args.reader.open(&args.file, &ProgressBar::default())?;
    let overview = Overview::of(&selection);
    let mut out = output::stdout();
    if args.json {
        json::sections(&mut out, &overview.json(), &serde_json::Value::Null)?;
    } else {
        write_text(&mut out, &selection, &overview)?;
    }
    out.flush()?;
    Ok(ExitCode::SUCCESS)
}

fn write_text(out: &mut impl Write, selection: &Selection, overview: &Overview) -> io::Result<()> {
    for (label, value) in figures(selection, &overview.json()) {
        paragraph(out, &format!("{:<13} ", Plain(&label).to_string()), &value)?;
    }
    let caveats = overview.caveats_and_details().into_iter().filter(|caveat| !Overview::is_itemised(caveat.kind));
    let mut caveats: Vec<_> = caveats.map(|caveat| caveat.message).collect();
    caveats.extend(overview.messages(&["pattern", "wait", "gc_pause"]));
    for (kinds, rest) in [
        (&["paused"][..], "pauses followed"),
        (&["probes_removed"], "lost their probes"),
        (&["skipped_method", "skipped_class"], "were not traced"),
    ] {
        let items = overview.messages(kinds);
        caveats.extend(items.iter().take(MAX_ITEMS).cloned());
        if items.len() > MAX_ITEMS {
            caveats.push(format!("{} more {rest}; --json lists all", count((items.len() - MAX_ITEMS) as u64)));
        }
    }
    if !caveats.is_empty() {
        writeln!(out)?;
    }
    caveats.iter().try_for_each(|caveat| paragraph(out, "- ", caveat))
}

fn figures(selection: &Selection, json: &Value) -> Vec<(String, String)> {
    let trace = selection.trace();
    let facts = selection.trace().facts();
    let word = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let clocks: Vec<_> = json["clocks"].as_array().into_iter().flatten().map(word).collect();
    let version = if facts.version > 9 { format!("{:#x}", facts.version) } else { facts.version.to_string() };
    let compression = facts.compression.map(|format| format!(", {format}")).unwrap_or_default();
    let costs = [(facts.plain_event_ps, "plain"), (facts.stamped_event_ps, "with a clock reading")];
    let costs: Vec<_> =
        costs.iter().filter_map(|(ps, what)| Some(format!("{:.1} ns {what}", (*ps)? as f64 / 1e3))).collect();
    let paths: Vec<_> = trace.paths().iter().map(|path| path.display().to_string()).collect();
    let figures = [
        ("file", if paths.is_empty() { trace.name().to_owned() } else { paths.join(" and ") }),
        ("layout", format!("{} (version {version}){compression}", facts.layout)),
        ("complete", if facts.is_complete() { "yes" } else { "no" }.to_owned()),
        ("mode", word(&json["mode"])),
        ("options", word(&json["options"])),
        ("timing", if facts.is_sampled() || !facts.has_times { String::new() } else { word(&json["timing"]) }),
        ("clocks", if clocks.is_empty() { "none".to_owned() } else { clocks.join(", ") }),
        (
            "duration",
            if facts.has_times || selection.only_counts() { duration(facts.span_ns()) } else { String::new() },
        ),
        ("begins at", if facts.start_ns > 0 { duration(facts.start_ns) } else { String::new() }),
        ("events", count(facts.events)),
        ("calls", if facts.is_sampled() { String::new() } else { count(facts.calls) }),
        ("counted calls", if facts.counted_calls == 0 { String::new() } else { count(facts.counted_calls) }),
        (
            "threads",
            format!(
                "{} with events, {} listed",
                count(trace.threads().len() as u64),
                count(facts.listed_threads as u64)
            ),
        ),
        ("methods", format!("{} listed", count(facts.listed_methods as u64))),
        (
            "samples",
            trace.notes().sampling.as_ref().filter(|_| facts.mode == Mode::Auto).map(sampling).unwrap_or_default(),
        ),
        ("probe cost", costs.join(", ")),
    ];
    // The other keys are shown above in other words.
    let told = [
        "clock",
        "num-method-calls",
        "clock-call-overhead-nsec",
        "elapsed-time-usec",
        "elapsed-time-nsec",
        "data-file-overflow",
    ];
    let keys = facts.keys.iter().filter(|(key, _)| !told.contains(&key.as_str()));
    let properties = trace.notes().settings.iter().flat_map(|settings| &settings.properties);
    let properties = properties.filter(|property| !facts.keys.contains(property));
    let figures =
        figures.into_iter().filter(|(_, value)| !value.is_empty()).map(|(label, value)| (label.to_owned(), value));
    figures.chain(keys.chain(properties).cloned()).collect()
}

fn sampling(Sampling { samples, failed, interval_ns, .. }: &Sampling) -> String {
    format!("{}, one for each {} of CPU time; {} more failed", count(*samples), duration(*interval_ns), count(*failed))
}

//! `callreel heap`: a running JVM's live objects and bytes by class.

use std::cmp::Reverse;
use std::io::{self, Write};
use std::process::ExitCode;

use callreel_analysis::table::Table;
use callreel_analysis::units::percent;
use callreel_analysis::units::{count, counted, size};
use indexmap::IndexMap;
use serde_json::json;

use super::report::parse_top;
use crate::output::text::paragraph;
use crate::output::{self, json};
use crate::recording::connect_or_attach;

const TEXT_ROWS: usize = 30;

#[derive(clap::Args)]
pub struct Args {
    /// The JVM, which is paused for one full garbage collection and for the count
    #[arg(value_name = "PID")]
    pid: u32,
    /// Show this many classes, or "all" [default: a screenful as text, all as JSON]
    #[arg(long, value_name = "N", value_parser = parse_top)]
    top: Option<usize>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, Default)]
struct Figures {
    objects: u64,
    bytes: u64,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    // As in reports, classes of one name are one row, whatever their loaders.
    let mut classes = IndexMap::<_, Figures>::new();
    let mut whole = Figures::default();
    for row in connect_or_attach(args.pid)?.heap(true)? {
        for sum in [classes.entry(row.class.name).or_default(), &mut whole] {
            sum.objects += row.objects;
            sum.bytes += row.bytes;
        }
    }
    classes.sort_by_cached_key(|name, figures| (Reverse(figures.bytes), name.clone()));
    let all_classes = classes.len();
    classes.truncate(args.top.unwrap_or(if args.json { usize::MAX } else { TEXT_ROWS }));
    let mut out = output::stdout();
    if args.json {
        let rows = classes.iter().map(|(name, it)| json!({"class": name, "count": it.objects, "bytes": it.bytes}));
        let rows: Vec<_> = rows.collect();
        json::value(
            &mut out,
            &json!({"pid": args.pid, "count": whole.objects, "bytes": whole.bytes, "classes": rows}),
        )?;
        writeln!(out)?;
    } else {
        let objects = counted(whole.objects, "live object");
        let kinds = counted(all_classes as u64, "class");
        paragraph(&mut out, "", &format!("JVM {}: {} in {objects} of {kinds}", args.pid, size(whole.bytes)))?;
        write_table(&mut out, &classes, whole, all_classes)?;
    }
    out.flush()?;
    Ok(ExitCode::SUCCESS)
}

fn write_table(out: &mut impl Write, shown: &IndexMap<String, Figures>, whole: Figures, all: usize) -> io::Result<()> {
    let mut table = Table::new("class", shown.keys().map(|name| (String::new(), name.clone())));
    table.column("bytes", 0, shown.values().map(|class| size(class.bytes)));
    table.column("%", 0, shown.values().map(|class| percent(class.bytes, whole.bytes)));
    table.column("objects", 0, shown.values().map(|class| count(class.objects)));
    writeln!(out)?;
    table.write(out, crate::output::text::width())?;
    if all > shown.len() {
        writeln!(out, "\nNot shown: {} (--top all).", counted((all - shown.len()) as u64, "more class"))?;
    }
    Ok(())
}

//! `callreel heap`: what is in a running JVM's heap or in a dump, what holds it, and what grew between two dumps.

mod dumping;
mod text;

use std::cmp::Reverse;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{bail, ensure};
use callreel_heap::{ClassRow, Dump, Growth};
use indexmap::IndexMap;
use serde_json::{Value, json};

use super::report::parse_top;
use crate::output::kinds::Force;
use crate::output::{self, json};
use crate::reading::{ensure_stdin_once, open_dump, open_heap};
use crate::recording::connect_or_attach;

const TEXT_ROWS: usize = 30;
/// Under the holders.
const SHORT_TEXT_ROWS: usize = 15;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  callreel heap 4182
  callreel heap 4182 -o shop.hprof
  callreel heap shop.hprof
  callreel heap monday.hprof tuesday.hprof")]
pub struct Args {
    /// A running JVM, which is paused for one full garbage collection and for the count; or a dump, which may be
    /// compressed
    #[arg(value_name = "PID|FILE")]
    target: PathBuf,
    /// A later dump of the same program, to show what grew since FILE
    new: Option<PathBuf>,
    /// Have the JVM write a dump to this file
    #[arg(short, long, value_name = "FILE.hprof", conflicts_with_all = ["new", "top", "mapping", "shallow"])]
    output: Option<PathBuf>,
    #[command(flatten)]
    force: Force,
    /// Restore a dump's obfuscated names from this R8 or ProGuard mapping.txt
    #[arg(long, value_name = "FILE")]
    mapping: Option<PathBuf>,
    /// Only count a dump's objects by class, which is faster and takes little memory
    #[arg(long)]
    shallow: bool,
    /// Show this many classes, or "all" [default: a screenful as text, all as JSON]
    #[arg(long, value_name = "N", value_parser = parse_top)]
    top: Option<usize>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    crate::allocator::release_large_blocks();
    // A number is a process, as it always is for this command. A file of such a name is given as ./4182.
    let pid = args.target.to_str().and_then(|text| text.parse::<u32>().ok()).filter(|_| args.new.is_none());
    let mut out = output::stdout();
    match (pid, &args.output, &args.new) {
        (Some(pid), Some(path), _) => dumping::run(&mut out, pid, path, &args)?,
        (Some(pid), None, _) => args.count(&mut out, pid)?,
        (None, Some(_), _) => bail!("-o dumps the heap of a running JVM, and {:?} is no process id", args.target),
        (None, None, None) => args.read(&mut out)?,
        (None, None, Some(new)) => args.compare(&mut out, new)?,
    }
    out.flush()?;
    Ok(ExitCode::SUCCESS)
}

fn facts(dump: &Dump) -> Value {
    let caveats = dump.caveats().into_iter().map(|(kind, message)| json!({"kind": kind, "message": message}));
    json!({
        "file": dump.name,
        "complete": dump.is_complete(),
        "exact_sizes": dump.has_exact_sizes,
        "caveats": caveats.collect::<Value>(),
        "count": dump.objects,
        "bytes": dump.census.total_bytes(),
    })
}

fn print(out: &mut impl Write, value: &Value) -> anyhow::Result<()> {
    json::value(out, value)?;
    Ok(writeln!(out)?)
}

impl Args {
    /// How many of so many classes are shown.
    fn shown(&self, all: usize, has_holders: bool) -> usize {
        let as_text = if has_holders { SHORT_TEXT_ROWS } else { TEXT_ROWS };
        all.min(self.top.unwrap_or(if self.json { all } else { as_text }))
    }

    fn count(&self, out: &mut impl Write, pid: u32) -> anyhow::Result<()> {
        ensure!(self.mapping.is_none(), "--mapping is for a dump; `callreel heap {pid} -o FILE.hprof` writes one");
        // As in reports, classes of one name are one row, whatever their loaders.
        let mut classes = IndexMap::<_, ClassRow>::new();
        for row in connect_or_attach(pid)?.heap(true)? {
            let sum = classes
                .entry(row.class.name)
                .or_insert_with_key(|class| ClassRow { class: class.clone(), ..ClassRow::default() });
            sum.count += row.objects;
            sum.bytes += row.bytes;
        }
        let mut rows: Vec<_> = classes.into_values().collect();
        rows.sort_by_cached_key(|row| (Reverse(row.bytes), row.class.clone()));
        let shown = self.shown(rows.len(), false);
        if self.json {
            let [count, bytes] = text::sums(&rows);
            return print(out, &json!({"pid": pid, "count": count, "bytes": bytes, "classes": rows[..shown]}));
        }
        text::headline(out, &format!("JVM {pid}"), "live object", &rows)?;
        Ok(text::classes(out, &rows, shown)?)
    }

    fn read(&self, out: &mut impl Write) -> anyhow::Result<()> {
        let mapping = self.mapping.as_deref();
        let (dump, rows, holders) = if self.shallow {
            let dump = open_dump(&self.target, mapping, false)?;
            let rows = dump.census.rows(None);
            (dump, rows, None)
        } else {
            let heap = open_heap(&self.target, mapping)?;
            let rows = heap.classes();
            let holders = (heap.holders()?, heap.reachable_bytes());
            (heap.dump, rows, Some(holders))
        };
        let shown = self.shown(rows.len(), holders.is_some());
        if self.json {
            let mut all = facts(&dump);
            if let Some((holders, reachable_bytes)) = holders {
                all["reachable_bytes"] = reachable_bytes.into();
                all["holders"] = json!(holders);
            }
            all["classes"] = json!(rows[..shown]);
            return print(out, &all);
        }
        text::headline(out, &dump.name, "object", &rows)?;
        if let Some((holders, reachable_bytes)) = holders {
            text::holders(out, &holders, reachable_bytes, dump.census.total_bytes())?;
        }
        Ok(text::classes(out, &rows, shown)?)
    }

    fn compare(&self, out: &mut impl Write, new: &Path) -> anyhow::Result<()> {
        ensure_stdin_once(&[self.target.as_path(), new])?;
        let mapping = self.mapping.as_deref();
        let (mut growth, [old, new]) = if self.shallow {
            let dumps = [open_dump(&self.target, mapping, false)?, open_dump(new, mapping, false)?];
            (Growth::of_classes(dumps[0].census.rows(None), dumps[1].census.rows(None)), dumps)
        } else {
            let heaps = [open_heap(&self.target, mapping)?, open_heap(new, mapping)?];
            (Growth::of(&heaps[0], &heaps[1])?, heaps.map(|heap| heap.dump))
        };
        let all = growth.classes.len();
        growth.classes.truncate(self.shown(all, !self.shallow));
        if self.json {
            return print(
                out,
                &json!({"old": facts(&old), "new": facts(&new), "holders": growth.holders, "classes": growth.classes}),
            );
        }
        text::change(out, &old, &new)?;
        if !self.shallow {
            text::grown_holders(out, &growth.holders)?;
        }
        Ok(text::changed_classes(out, &growth.classes, all)?)
    }
}

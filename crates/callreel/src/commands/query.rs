//! `callreel query`: SQL over a trace, as text, CSV or JSON.

use std::collections::HashSet;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::{Arc, Mutex};

use anyhow::anyhow;
use callreel_source::Progress;
use callreel_sql::{QueryError, Value};
use unicode_width::UnicodeWidthStr;

use crate::output::progress::ProgressBar;
use crate::output::text::Plain;
use crate::output::{self, csv, json};
use crate::reading::{Overview, ReaderArgs};

/// Columns of text are as wide as this many rows need, so that any number of rows can follow.
const MEASURED_ROWS: usize = 1000;

#[derive(clap::Args)]
#[command(after_help = tables_help())]
pub struct Args {
    /// A trace, which may be compressed; - reads stdin
    file: PathBuf,
    /// A SELECT in SQLite's dialect, which statements such as CREATE VIEW may precede
    #[arg(allow_hyphen_values = true, value_parser = parse_sql)]
    sql: String,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Print CSV
    #[arg(long, conflicts_with = "json")]
    csv: bool,
    #[command(flatten)]
    reader: ReaderArgs,
}

/// SQL may start with a `--` comment, but then has a second line. Anything else like that is a mistyped flag.
fn parse_sql(text: &str) -> Result<String, &'static str> {
    if text.starts_with('-') && !text.contains('\n') { Err("it is neither SQL nor a flag") } else { Ok(text.into()) }
}

fn tables_help() -> String {
    let noise = ["CREATE TABLE", " INTEGER PRIMARY KEY", " INTEGER", " TEXT", ";"];
    let tables = noise.iter().fold(callreel_sql::schema(), |schema, word| schema.replace(word, ""));
    format!(
        "Tables:\n{tables}\n\nExample:\n callreel query app.trace \"SELECT class, name, wall_ns FROM calls WHERE thread = \
         'main' ORDER BY wall_ns DESC LIMIT 10\""
    )
}

/// A progress bar that is taken away when the rows begin, since they may share its terminal.
struct UntilRows(Mutex<Option<ProgressBar>>);

impl UntilRows {
    fn with<T>(&self, act: impl FnOnce(&mut Option<ProgressBar>) -> T) -> T {
        act(&mut self.0.lock().expect("nothing panics while it holds the bar"))
    }
}

impl Progress for UntilRows {
    fn begin(&self, step: &'static str, total: u64) {
        self.with(|bar| bar.iter().for_each(|bar| bar.begin(step, total)));
    }

    fn advance(&self, units: u64) {
        self.with(|bar| bar.iter().for_each(|bar| bar.advance(units)));
    }
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let progress = Arc::new(UntilRows(Mutex::new(Some(ProgressBar::default()))));
    let selection = args.reader.open(&args.file, &*progress)?;
    let overview = Overview::of(&selection);
    let mut out = output::stdout();
    let has_counted_methods = selection.has_counted_methods();
    let show = |columns: &[String], rows: &mut dyn Iterator<Item = Vec<Value>>| {
        progress.with(Option::take);
        overview.warn();
        if overview.is_sampled() {
            output::warn("The rows of `calls` are frames that samples saw, so do not count them as calls.");
        }
        if has_counted_methods {
            output::warn(
                "`calls` has only the traced calls; `methods` has the totals of all, and `stacks` the samples.",
            );
        }
        if args.json {
            let keys = distinct(columns);
            let objects =
                rows.map(|row| keys.iter().cloned().zip(row.into_iter().map(as_json)).collect::<serde_json::Value>());
            json::with_rows(&mut out, &overview.json(), "rows", objects)
        } else if args.csv {
            write_csv(&mut out, columns, rows)
        } else {
            write_text(&mut out, columns, rows)
        }
    };
    let outcome = callreel_sql::query(Arc::new(selection), &args.sql, progress.clone(), show);
    out.flush()?;
    match outcome {
        Ok(()) => Ok(ExitCode::SUCCESS),
        Err(QueryError::Write(error)) => Err(error.into()),
        // SQLite may quote values from the trace.
        Err(error) => Err(anyhow!("{}", Plain(&error.to_string()))),
    }
}

/// JSON keys: a name that repeats gets `:1`, `:2` and so on.
fn distinct(columns: &[String]) -> Vec<String> {
    let mut taken = HashSet::new();
    let key = |name: &String| {
        let mut candidates = [name.clone()].into_iter().chain((1..).map(|number| format!("{name}:{number}")));
        candidates.find(|key| taken.insert(key.clone())).expect("the candidates are endless")
    };
    columns.iter().map(key).collect()
}

fn as_json(value: Value) -> serde_json::Value {
    match value {
        Value::Null => serde_json::Value::Null,
        Value::Integer(number) => number.into(),
        Value::Real(number) if number.is_finite() => number.into(),
        Value::Real(number) => number.to_string().into(),
        Value::Text(text) => text.into(),
        Value::Blob(bytes) => bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>().into(),
    }
}

fn write_csv(out: &mut impl Write, columns: &[String], rows: impl Iterator<Item = Vec<Value>>) -> io::Result<()> {
    let title = |name: &String| match name.chars().all(|c| c.is_alphanumeric() || c == '_') {
        true => name.clone(),
        false => csv::cell(&name[..].into()),
    };
    writeln!(out, "{}", columns.iter().map(title).collect::<Vec<_>>().join(","))?;
    for row in rows {
        writeln!(out, "{}", row.into_iter().map(|value| csv::cell(&as_json(value))).collect::<Vec<_>>().join(","))?;
    }
    Ok(())
}

fn write_text(out: &mut impl Write, columns: &[String], mut rows: impl Iterator<Item = Vec<Value>>) -> io::Result<()> {
    let cell = |value| match as_json(value) {
        serde_json::Value::String(text) => Plain(&text).to_string(),
        serde_json::Value::Null => "NULL".to_owned(),
        number => number.to_string(),
    };
    let measured: Vec<_> = rows.by_ref().take(MEASURED_ROWS).collect();
    let layout = columns.iter().enumerate().map(|(column, name)| {
        let width = measured.iter().map(|row| cell(row[column].clone()).width()).max().unwrap_or(0);
        let has_numbers = measured.iter().any(|row| matches!(row[column], Value::Integer(_) | Value::Real(_)));
        (width.max(Plain(name).to_string().width()), has_numbers)
    });
    let layout: Vec<_> = layout.collect();
    let titles = columns.iter().cloned().map(Value::Text).collect();
    for row in [titles].into_iter().chain(measured).chain(rows) {
        let mut line = String::new();
        for (text, (width, has_numbers)) in row.into_iter().map(cell).zip(&layout) {
            let padding = " ".repeat(width.saturating_sub(text.width()));
            line.extend(if *has_numbers { [&padding, &text, "  "] } else { [&text, &padding, "  "] });
        }
        writeln!(out, "{}", line.trim_end())?;
    }
    Ok(())
}

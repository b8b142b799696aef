//! `callreel convert`: traces in another tool's format.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, ensure};
use callreel_analysis::Caveat;
use callreel_analysis::units::counted;
use callreel_control::make_private;
use callreel_export::{Export, ExportError, Format, Options, Weight};
use callreel_viewer::Standalone;
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};

use crate::output::file::OutputFile;
use crate::output::json;
use crate::output::kinds::{Force, Kind};
use crate::output::progress::ProgressBar;
use crate::reading::{Overview, ReaderArgs};

#[derive(clap::Args)]
pub struct Args {
    /// Traces, which may be compressed; - reads stdin. Several are merged by method name
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The format to write
    #[arg(long, value_name = "FORMAT", value_parser = format_parser())]
    to: Target,
    /// The file to write, which appears only once it is whole; - writes to stdout
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    #[command(flatten)]
    force: Force,
    /// For perfetto, chrome, firefox and speedscope: one slice for each stack, not each call, so that long traces fit.
    /// For parquet: one row for each method
    #[arg(long)]
    summed: bool,
    /// For pprof, folded, svg and --summed timelines: keep threads of different names apart
    #[arg(long)]
    by_thread: bool,
    /// For folded and svg: what the widths stand for [default: time, or bytes if there are only allocations]
    #[arg(long, value_parser = weight_parser())]
    weight: Option<Weight>,
    /// For dot: draw this many methods [default: 40]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    top: Option<u32>,
    /// Once the file is whole, print JSON that describes its traces, with their warnings
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    reader: ReaderArgs,
}

#[derive(Clone, Copy)]
enum Target {
    Export(Format),
    /// The viewer's page.
    Html,
}

enum Writer<'a> {
    Export(Box<Export<'a>>),
    Html(Box<Standalone>, &'a mut File),
}

impl Writer<'_> {
    fn finish(self, title: &str, caveats: &[Caveat]) -> Result<(), ExportError> {
        match self {
            Self::Export(export) => export.finish(title, caveats),
            Self::Html(page, file) => page.write(file, title, caveats).map_err(ExportError::Write),
        }
    }
}

fn format_parser() -> impl TypedValueParser<Value = Target> {
    let exports = Format::ALL.map(|format| PossibleValue::new(format.name()).help(format.purpose()));
    let html =
        PossibleValue::new("html").help("the viewer's flame graph, trees and tables in one file, for any browser");
    let names = PossibleValuesParser::new(exports.into_iter().chain([html]));
    names.map(|name| Format::ALL.into_iter().find(|format| format.name() == name).map_or(Target::Html, Target::Export))
}

fn weight_parser() -> impl TypedValueParser<Value = Weight> {
    PossibleValuesParser::new(["time", "calls", "bytes", "objects"]).map(|name| match name.as_str() {
        "calls" => Weight::Calls,
        "bytes" => Weight::Bytes,
        "objects" => Weight::Objects,
        _ => Weight::Time,
    })
}

impl Args {
    /// A flag that would be ignored is refused. Only exports have options.
    fn options(&self) -> anyhow::Result<Option<Options>> {
        let Self { to, summed, by_thread, weight, top, .. } = *self;
        let Target::Export(format) = to else {
            let has_flags = summed || by_thread || weight.is_some() || top.is_some();
            ensure!(!has_flags, "--summed, --by-thread, --weight and --top are not for html");
            return Ok(None);
        };
        let is_flame_graph = matches!(format, Format::Folded | Format::Svg);
        ensure!(!summed || format.can_be_summed(), "--summed is for perfetto, chrome, firefox, speedscope and parquet");
        let sums_stacks = summed && format.is_timeline() || is_flame_graph || format == Format::Pprof;
        ensure!(!by_thread || sums_stacks, "--by-thread is for pprof, folded, svg and --summed timelines");
        ensure!(weight.is_none() || is_flame_graph, "--weight is for folded and svg");
        ensure!(top.is_none() || format == Format::Dot, "--top is for dot");
        let top = top.map_or(Options::new(format).top, |top| top as usize);
        Ok(Some(Options { format, summed, by_thread, weight, top, merges: self.files.len() > 1 }))
    }
}

pub fn run(mut args: Args) -> anyhow::Result<ExitCode> {
    let options = args.options()?;
    args.reader.idle |= options.is_some_and(|options| options.keeps_idle_time());
    let cannot_write = || format!("cannot write {}", args.output.display());
    let explain = |error| match error {
        ExportError::Write(error) => anyhow::Error::from(error).context(cannot_write()),
        other => other.into(),
    };
    let mut output = OutputFile::create(&args.output).with_context(cannot_write)?;
    if let Target::Export(format) = args.to {
        ensure!(!(format.is_binary() && output.is_terminal()), "{} is binary; write it to a file", format.name());
    }
    ensure!(!(args.json && output.is_stdout()), "--json needs stdout to itself; give -o a file");
    let inputs = output.guard();
    args.files.iter().chain(&args.reader.mapping).try_for_each(|input| inputs.refuse(input))?;
    let kind = if let Target::Export(format) = args.to { Kind::Export(format) } else { Kind::Html };
    let replacing = args.force.check(&args.output, kind);
    if output.appends() || replacing.is_err() {
        // The unnamed half of a split trace must not be appended to, and --force would be bad advice for it.
        for path in args.files.iter().filter(|path| path.is_file()) {
            args.reader.open(path, &())?.trace().paths().iter().try_for_each(|input| inputs.refuse(input))?;
        }
    }

    replacing?;

    let mut overview = Overview::default();
    let mut names = Vec::new();
    let progress = ProgressBar::default();
    let tell = |sentence: &str| progress.suspend(|| crate::output::warn(sentence));
    let written = output.file().try_clone()?;
    let mut writer = match options {
        Some(options) => Writer::Export(Box::new(Export::new(options, output.file(), &tell).map_err(explain)?)),
        None => Writer::Html(Box::default(), output.file()),
    };
    args.reader.open_each(&args.files, &progress, |selection| {
        // The other half of a split trace is an input that no argument names.
        selection.trace().paths().iter().try_for_each(|input| inputs.refuse(input))?;
        if selection.holds_values() {
            make_private(&written).with_context(cannot_write)?;
        }
        overview.add(&selection)?;
        names.push(selection.trace().name().to_owned());
        match &mut writer {
            Writer::Export(export) => export.add(&selection, &progress).map_err(explain),
            Writer::Html(page, _) => Ok(page.add(&selection, &progress)?),
        }
    })?;
    progress.suspend(|| overview.warn());
    let title = match &names[..] {
        [name] => Path::new(name).file_name().map_or(name.into(), |name| name.to_string_lossy()).into_owned(),
        names => counted(names.len() as u64, "trace"),
    };
    writer.finish(&title, &overview.caveats()).map_err(explain)?;
    output.commit().with_context(cannot_write)?;
    if args.json {
        let mut out = crate::output::stdout();
        json::sections(&mut out, &overview.json(), &serde_json::Value::Null)?;
        out.flush()?;
    }
    Ok(ExitCode::SUCCESS)
}

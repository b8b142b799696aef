//! `callreel report`: where the time went, in one of several views, as text, CSV or JSON.

use std::io::Write;
use std::mem;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::ensure;
use callreel_analysis::Grouping;
use callreel_analysis::views::{
    Layout, Sort, View, allocations, bottom_up, callers, exceptions, jit, labels, locks, methods, threads, tree,
};

use crate::output::progress::ProgressBar;
use crate::output::text::{paragraph, width};
use crate::output::{self, csv, json};
use crate::reading::{Overview, ReaderArgs, traces_of_run};

#[derive(Default, clap::Args)]
pub struct Args {
    /// Traces, which may be compressed, or folders of them; - reads stdin. Several are merged by method name
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    #[arg(long, value_enum, default_value_t)]
    view: ViewName,
    /// Show this many rows, or "all" [default: a screenful as text, all as CSV or JSON]
    #[arg(long, value_name = "N", value_parser = parse_top)]
    top: Option<usize>,
    /// The order of rows [default: self for methods and bottom-up, bytes for allocations, total for other views]
    #[arg(long, value_enum, value_name = "KEY")]
    sort: Option<Sort>,
    /// Give a row to each class or package instead of each method
    #[arg(long, value_enum, value_name = "BY")]
    group: Option<Group>,
    /// Add the minimum, median, p99 and maximum time of a call to the text; CSV and JSON always have them
    #[arg(long, alias = "percentiles")]
    per_call: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Print CSV
    #[arg(long, conflicts_with = "json")]
    csv: bool,
    #[command(flatten)]
    reader: ReaderArgs,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
enum ViewName {
    /// Calls and times of each method
    #[default]
    Methods,
    /// The heaviest call paths, from the top down
    Tree,
    /// The methods with the most self time, each above the paths that led to it
    BottomUp,
    /// Each method between its callers and its callees; here --focus picks the methods
    Callers,
    /// Calls, times and waits of each thread
    Threads,
    /// Count, times and queries of each HTTP route
    Requests,
    /// Count and times of each SQL statement
    Sql,
    /// Count, times and queries of each test
    Tests,
    /// The locks for which threads waited, with their holders
    Locks,
    /// Exceptions by class and site, and the time in the calls that they ended
    Exceptions,
    /// Objects and bytes by class and stack, from a recording with --alloc, --count-allocs or --alloc-sample
    Allocations,
    /// The methods that the JIT compiled most often; with --focus, their machine code
    Jit,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Group {
    Method,
    Class,
    Package,
}

pub fn parse_top(text: &str) -> Result<usize, &'static str> {
    if text == "all" { Ok(usize::MAX) } else { text.parse().map_err(|_| "give a number of rows, or all") }
}

/// Prints the default report of one trace.
pub fn print_top(path: &Path, rows: usize) -> anyhow::Result<()> {
    run(Args { files: vec![path.to_owned()], top: Some(rows), ..Args::default() }).map(drop)
}

pub fn run(mut args: Args) -> anyhow::Result<ExitCode> {
    let needs_spread = args.per_call || args.sort.is_some_and(Sort::needs_spread);
    ensure!(
        !needs_spread
            || matches!(
                (args.view, args.sort),
                (ViewName::Methods | ViewName::Requests | ViewName::Sql | ViewName::Tests, _)
                    | (ViewName::Locks, Some(Sort::Max))
            ),
        "only --view methods, requests, sql and tests have the minimum, median, p99 and maximum"
    );
    ensure!(
        !matches!(args.sort, Some(Sort::Bytes | Sort::Objects)) || args.view == ViewName::Allocations,
        "only --view allocations has bytes and objects"
    );
    ensure!(
        matches!(args.sort, None | Some(Sort::Bytes | Sort::Objects | Sort::Name))
            || args.view != ViewName::Allocations,
        "allocations can be sorted by bytes, objects or name"
    );
    args.reader.grouping = match args.group {
        None | Some(Group::Method) => Grouping::Method,
        Some(Group::Class) => Grouping::Class,
        Some(Group::Package) => Grouping::Package,
    };
    match args.view {
        ViewName::Methods => show(methods::Methods::new(needs_spread || args.json || args.csv), &args),
        ViewName::Tree => show(tree::Tree::default(), &args),
        ViewName::BottomUp => show(bottom_up::BottomUp::default(), &args),
        ViewName::Callers => show(callers::Callers::of(mem::take(&mut args.reader.focus)), &args),
        ViewName::Threads => show(threads::Threads::default(), &args),
        ViewName::Requests => show(labels::Requests::default(), &args),
        ViewName::Sql => show(labels::Statements::default(), &args),
        ViewName::Tests => show(labels::Tests::default(), &args),
        ViewName::Locks => show(locks::Contended::default(), &args),
        ViewName::Exceptions => show(exceptions::Unwinds::default(), &args),
        ViewName::Allocations => show(allocations::Allocated::new(args.reader.grouping), &args),
        ViewName::Jit => show(jit::Jit::new(!args.reader.focus.is_empty()), &args),
    }?;
    Ok(ExitCode::SUCCESS)
}

fn show<V: View>(mut view: V, args: &Args) -> anyhow::Result<()> {
    let mut overview = Overview::default();
    let progress = ProgressBar::default();
    let files = args.files.iter().map(|path| traces_of_run(path)).collect::<anyhow::Result<Vec<_>>>()?.concat();
    args.reader.open_each(&files, &progress, |selection| {
        if V::NEEDS_TIMELINE {
            selection.require_timeline(&format!("--view {}", V::NAME))?;
        }
        overview.add(&selection)?;
        Ok(view.add(&selection, &progress)?)
    })?;
    drop(progress);
    let layout = layout::<V>(&overview, args)?;
    overview.add_caveats(view.caveats(&layout));
    let mut out = output::stdout();
    if args.json {
        json::begin_rows(&mut out, &overview.json(), &V::NAME.replace('-', "_"))?;
        json::rows(&mut out, view.rows(&layout))?;
        if let Some((key, rows)) = view.more_json(&layout) {
            json::next_rows(&mut out, key)?;
            json::rows(&mut out, rows.as_array().into_iter().flatten())?;
        }
        json::end_rows(&mut out)?;
    } else if args.csv {
        csv::table(&mut out, &V::columns(&layout), view.rows(&layout))?;
    } else {
        overview.write_headline(&mut out)?;
        let mut caveats = overview.caveats();
        caveats.retain(|caveat| V::SUMS_CALLS || !caveat.kind.concerns_only_calls());
        caveats.iter().try_for_each(|caveat| paragraph(&mut out, "! ", &caveat.message))?;
        writeln!(out)?;
        view.write_text(&mut out, &layout)?;
    }
    out.flush()?;
    if args.csv {
        overview.warn();
    } else if args.json || output::is_stdout_out_of_sight() {
        overview.warn_of_faults();
    }
    // The process ends next, and freeing each method's names would take a tenth of a fast report.
    mem::forget(view);
    Ok(())
}

fn layout<V: View>(overview: &Overview, args: &Args) -> anyhow::Result<Layout> {
    let clocks = overview.clocks();
    let has_times = overview.has_times();
    let has_counts = !overview.is_sampled();
    let sort = args.sort.unwrap_or(if has_times { V::SORT } else { Sort::Calls });
    let is_by_time = !matches!(sort, Sort::Calls | Sort::Name | Sort::Bytes | Sort::Objects);
    ensure!(!(is_by_time && overview.only_counts()), "--mode count records no times to sort by; try --sort calls");
    ensure!(has_counts || !(sort == Sort::Calls || sort.needs_spread()), "a sampled trace has no calls to sort by");
    ensure!(clocks.has_cpu() || !matches!(sort, Sort::CpuSelf | Sort::CpuTotal), "there is no CPU time to sort by");
    Ok(Layout {
        sort,
        top: args.top.unwrap_or(if args.json || args.csv { usize::MAX } else { V::TEXT_ROWS }),
        noun: match args.reader.grouping {
            Grouping::Method => "method",
            Grouping::Class => "class",
            Grouping::Package => "package",
        },
        has_wall: has_times && clocks.has_wall(),
        has_cpu: has_times && clocks.has_cpu(),
        has_counts,
        has_allocations: overview.has_allocations(),
        width: width(),
    })
}

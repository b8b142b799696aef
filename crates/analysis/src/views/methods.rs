//! The view with one row for each method.

use std::cmp::Reverse;
use std::convert::Infallible;
use std::io::{self, Write};

use callreel_model::Method;
use callreel_source::{Progress, SourceError, default_workers, share_out};
use foldhash::HashMap;
use serde::Serialize;
use ts_rs::TS;

use super::cells::{Mark, calls_text, error_text, marked_name, unless_zero, waits_text};
use super::layout::wait_columns;
use super::row::{ByClock, MethodNames, RowTimes};
use super::{Layout, Sort, View};
use crate::table::Table;
use crate::text::qualified_name;
use crate::units::{duration, percent};
use crate::{MethodFigures, Profile, Selection, Spread, UntracedFigures, WaitTotals, pauses_sentence, wait_phrase};

#[derive(Serialize, TS)]
pub struct MethodRow<'a> {
    #[serde(flatten)]
    pub method: MethodNames<'a>,
    /// Null if the trace is sampled.
    pub calls: Option<u64>,
    pub unwinds: u64,
    pub partial: u64,
    #[serde(flatten)]
    pub times: ByClock<MethodRowTimes>,
    pub interpolated: bool,
    pub lower_bound: bool,
    /// Nanoseconds by kind.
    #[ts(type = "Record<string, number>")]
    pub waits: WaitTotals,
    pub traced_calls: Option<u64>,
    pub counted: bool,
    pub untraced: Vec<UntracedRow<'a>>,
}

/// The times of single calls are null unless they were asked for and are known.
#[derive(Clone, Copy, Serialize, TS)]
pub struct MethodRowTimes {
    pub inclusive_ns: u64,
    pub exclusive_ns: u64,
    pub min_ns: Option<u64>,
    pub median_ns: Option<u64>,
    pub p99_ns: Option<u64>,
    pub max_ns: Option<u64>,
    pub error_ns: u64,
    pub exclusive_error_ns: u64,
}

/// Code without probes, whose sampled time is part of its caller's exclusive time.
#[derive(Serialize, TS)]
pub struct UntracedRow<'a> {
    #[serde(flatten)]
    pub method: MethodNames<'a>,
    #[serde(flatten)]
    pub times: ByClock<UntracedTimes>,
}

#[derive(Clone, Copy, Serialize, TS)]
pub struct UntracedTimes {
    pub inclusive_ns: u64,
    pub error_ns: u64,
}

/// A time for each call: its name, the order by it, and how readily its column is dropped.
type Statistic = (&'static str, Sort, u8, fn(&MethodRowTimes) -> Option<u64>);

const STATISTICS: [Statistic; 4] = [
    ("min", Sort::Min, 2, |times| times.min_ns),
    ("median", Sort::Median, 0, |times| times.median_ns),
    ("p99", Sort::P99, 0, |times| times.p99_ns),
    ("max", Sort::Max, 1, |times| times.max_ns),
];

/// Text names this many untraced methods, if each has one part in this many of the time.
const UNTRACED_ROWS: usize = 8;
const LEAST_UNTRACED_SHARE: u64 = 100;

/// Rows get their times in batches of this many, which threads share in tasks of that many.
const BATCH_ROWS: usize = 2_048;
const TASK_ROWS: usize = 128;

impl<'a> MethodRow<'a> {
    /// The rows of some of a profile's methods, in the order given.
    pub fn of(
        profile: &'a Profile,
        methods: impl IntoIterator<Item = MethodFigures<'a>>,
        layout: &Layout,
    ) -> impl Iterator<Item = Self> {
        let mut untraced = HashMap::<_, Vec<_>>::default();
        for UntracedFigures { caller, method, estimate } in heaviest_untraced(profile, layout) {
            let times =
                layout.by_clock(|ns| UntracedTimes { inclusive_ns: ns(estimate.time), error_ns: ns(estimate.error()) });
            untraced.entry(caller).or_default().push(UntracedRow { method: method.into(), times });
        }
        let mut methods = methods.into_iter();
        let batches = std::iter::from_fn(move || {
            let batch: Vec<_> = methods.by_ref().take(BATCH_ROWS).collect();
            let times = all_times(&batch, layout);
            (!batch.is_empty()).then(|| batch.into_iter().zip(times))
        });
        batches.flatten().map(move |(sums, times)| Self {
            method: sums.method.into(),
            calls: layout.calls(sums.calls),
            unwinds: sums.unwinds,
            partial: sums.partial,
            times,
            interpolated: sums.interpolated,
            lower_bound: sums.is_lower_bound,
            waits: sums.waits,
            traced_calls: layout.calls(sums.traced_calls),
            counted: sums.is_counted,
            untraced: untraced.remove(sums.method).unwrap_or_default(),
        })
    }

    pub(super) fn marked_name(&self) -> (String, String) {
        let is_sampled = self.counted || self.traced_calls == Some(0) && self.lower_bound;
        marked_name("", self.method, Mark::new(is_sampled, self.interpolated))
    }

    pub(super) fn summed_times(&self) -> ByClock<RowTimes> {
        let summed = |times: MethodRowTimes| RowTimes {
            inclusive_ns: times.inclusive_ns,
            exclusive_ns: times.exclusive_ns,
            error_ns: Some(times.error_ns),
            exclusive_error_ns: Some(times.exclusive_error_ns),
        };
        ByClock { wall: self.times.wall.map(summed), cpu: self.times.cpu.map(summed) }
    }
}

/// On several cores, since finding the medians takes longer than writing the rows.
fn all_times(methods: &[MethodFigures], layout: &Layout) -> Vec<ByClock<MethodRowTimes>> {
    let parts: Vec<_> = methods.chunks(TASK_ROWS).collect();
    let Ok(done) = share_out(parts.len(), default_workers(), Vec::new, |done, part| {
        done.push((part, parts[part].iter().map(|sums| times(sums, layout)).collect::<Vec<_>>()));
        Ok::<_, Infallible>(())
    });
    let mut done: Vec<_> = done.into_iter().flatten().collect();
    done.sort_by_key(|(part, _)| *part);
    done.into_iter().flat_map(|(_, times)| times).collect()
}

fn times(sums: &MethodFigures, layout: &Layout) -> ByClock<MethodRowTimes> {
    let on_clock = |times: crate::MethodTimes, spread: Option<Spread>| {
        let spread = spread.filter(|_| layout.has_counts);
        MethodRowTimes {
            inclusive_ns: times.inclusive_ns,
            exclusive_ns: times.exclusive_ns,
            min_ns: spread.map(|spread| spread.min_ns),
            median_ns: spread.map(|spread| spread.median_ns),
            p99_ns: spread.map(|spread| spread.p99_ns),
            max_ns: spread.map(|spread| spread.max_ns),
            error_ns: times.error_ns,
            exclusive_error_ns: times.exclusive_error_ns,
        }
    };
    ByClock {
        wall: layout.has_wall.then(|| on_clock(sums.wall, sums.wall_spread())),
        cpu: layout.has_cpu.then(|| on_clock(sums.cpu, sums.cpu_spread())),
    }
}

fn heaviest_untraced<'a>(profile: &'a Profile, layout: &Layout) -> Vec<UntracedFigures<'a>> {
    let mut rows = profile.untraced_rows();
    rows.sort_by_key(|row| Reverse(layout.main_ns(row.estimate.time)));
    rows
}

pub struct Methods {
    profile: Profile,
    has_spreads: bool,
    gc_pauses: u64,
    gc_pause_ns: u64,
}

impl Methods {
    pub fn new(has_spreads: bool) -> Self {
        let profile = if has_spreads { Profile::with_spreads() } else { Profile::default() };
        Self { profile, has_spreads, gc_pauses: 0, gc_pause_ns: 0 }
    }

    /// The sums of the rows' waits, so that they follow the filters.
    fn write_waits(&self, out: &mut impl Write, layout: &Layout, rows: &[MethodFigures]) -> io::Result<()> {
        let mut waits = WaitTotals::default();
        rows.iter().for_each(|row| waits.absorb(&row.waits));
        for (kind, ns) in waits.by_kind() {
            layout.paragraph(
                out,
                "",
                &format!("Threads spent {} {} in these calls.", duration(ns), wait_phrase(kind)),
            )?;
        }
        if self.gc_pauses > 0 {
            layout.paragraph(out, "", &format!("{}.", pauses_sentence(self.gc_pauses, self.gc_pause_ns)))?;
        }
        Ok(())
    }

    fn sorted(&self, layout: &Layout) -> Vec<MethodFigures<'_>> {
        let mut rows = self.profile.rows_by(|figures| layout.rank(figures));
        if let Some((.., statistic)) = STATISTICS.into_iter().find(|(_, sort, ..)| *sort == layout.sort) {
            rows.sort_by_cached_key(|row| Reverse(times(row, layout).main().and_then(statistic)));
        }
        rows
    }

    fn write_untraced(&self, out: &mut impl Write, layout: &Layout, whole_ns: u64) -> io::Result<()> {
        let ns = |row: &UntracedFigures| layout.main_ns(row.estimate.time);
        let error_ns = |row: &UntracedFigures| layout.main_ns(row.estimate.error());
        let mut rows = heaviest_untraced(&self.profile, layout);
        // A few samples may be chance.
        rows.retain(|row| ns(row) >= whole_ns / LEAST_UNTRACED_SHARE && ns(row) > error_ns(row));
        rows.truncate(UNTRACED_ROWS);
        if rows.is_empty() {
            return Ok(());
        }
        let short = |method: &Method| {
            let class = method.class.rsplit('.').next().filter(|_| !method.name.is_empty()).unwrap_or(&method.class);
            qualified_name(&Method { class: class.to_owned(), ..method.clone() })
        };
        let name = |row: &UntracedFigures| (String::new(), format!("{} in {}", short(row.method), short(row.caller)));
        let mut table = Table::new("untraced code", rows.iter().map(name));
        table.column("time", 0, rows.iter().map(|row| duration(ns(row))));
        table.column("±", 0, rows.iter().map(|row| error_text(error_ns(row))));
        table.column("%", 1, rows.iter().map(|row| percent(ns(row), whole_ns)));
        writeln!(out)?;
        layout.paragraph(out, "", "Samples found this much of those self times in code without probes:")?;
        table.write(out, layout.width).map(drop)
    }
}

impl View for Methods {
    const NAME: &'static str = "methods";
    const SORT: Sort = Sort::Own;
    type Row<'a> = MethodRow<'a>;

    fn add(&mut self, selection: &Selection, progress: &dyn Progress) -> Result<(), SourceError> {
        for ns in selection.gc_pause_lengths() {
            self.gc_pauses += 1;
            self.gc_pause_ns = self.gc_pause_ns.saturating_add(ns);
        }
        self.profile.add(selection, progress)
    }

    fn rows(&self, layout: &Layout) -> impl Iterator<Item = MethodRow<'_>> {
        MethodRow::of(&self.profile, self.sorted(layout).into_iter().take(layout.top), layout)
    }

    fn columns(layout: &Layout) -> Vec<String> {
        let plain = ["class", "name", "signature", "calls", "unwinds", "partial", "interpolated"];
        let of_clock = ["inclusive_ns", "exclusive_ns", "min_ns", "median_ns", "p99_ns", "max_ns"];
        let added =
            layout.csv_columns(&["lower_bound", "traced_calls", "counted"], &["error_ns", "exclusive_error_ns"]);
        layout.csv_columns(&plain, &of_clock).into_iter().chain(wait_columns(added)).collect()
    }

    fn write_text(&self, out: &mut impl Write, layout: &Layout) -> io::Result<()> {
        let all = self.sorted(layout);
        let whole_ns = all.iter().map(|row| layout.main_ns(row.figures().exclusive)).fold(0, u64::saturating_add);
        let rows: Vec<_> = MethodRow::of(&self.profile, all.iter().copied().take(layout.top), layout).collect();
        let mut table = Table::new(layout.noun, rows.iter().map(MethodRow::marked_name));
        let times: Vec<_> = rows.iter().map(|row| Some(row.summed_times())).collect();
        layout.time_columns(&mut table, &times, Sort::Own, Some(whole_ns));
        table.column("calls", 0, rows.iter().map(|row| calls_text(row.calls, row.lower_bound)));
        layout.count_column(&mut table, "partial", 8, rows.iter().map(|row| unless_zero(row.partial)));
        for (name, sort, spare, statistic) in STATISTICS {
            let cells = rows.iter().map(|row| row.times.main().and_then(statistic).map(duration).unwrap_or_default());
            table.column(name, if sort == layout.sort { 0 } else { spare }, cells);
        }
        table.column("self waited", 2, rows.iter().map(|row| waits_text(&row.waits)));
        if !self.has_spreads && layout.has_counts && (layout.has_wall || layout.has_cpu) {
            table.mention("min, median, p99 and max (--per-call)");
        }
        layout.finish(out, table, all.len(), layout.noun)?;
        self.write_waits(out, layout, &all)?;
        self.write_untraced(out, layout, whole_ns)
    }
}

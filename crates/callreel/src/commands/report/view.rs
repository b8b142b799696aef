//! What a view of `report` provides, and the columns, keys and orders that the views share.

use std::cmp::Reverse;
use std::io::{self, Write};

use anyhow::ensure;
use callreel_analysis::units::{count, counted, duration};
use callreel_analysis::{Caveat, Figures, Grouping, MethodRow, Selection, WaitTotals};
use callreel_model::note::WaitKind;
use callreel_model::{Clocks, Method, Times};
use callreel_source::{Progress, SourceError};
use serde_json::{Map, Value, json};

use crate::output::table::Table;
use crate::output::text::{paragraph, readable_name};
use crate::reading::Overview;

pub trait View {
    /// Of the list of rows in JSON.
    const KEY: &'static str;
    const TEXT_ROWS: usize = 30;
    const SORT: Sort = Sort::Total;
    /// Whether a trace that only counts has nothing for it.
    const NEEDS_TIMELINE: bool = false;

    fn add(&mut self, selection: &Selection, progress: &dyn Progress) -> Result<(), SourceError>;
    /// As JSON objects.
    fn rows(&self, layout: &Layout) -> impl Iterator<Item = Value>;
    /// The paths in a row that make CSV's columns.
    fn columns(layout: &Layout) -> Vec<String>;
    fn write_text(&self, out: &mut impl Write, layout: &Layout) -> io::Result<()>;

    fn caveats(&self) -> Vec<Caveat> {
        Vec::new()
    }
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Sort {
    /// Exclusive time
    #[value(name = "self", alias = "exclusive")]
    Own,
    /// Inclusive time
    #[value(alias = "inclusive")]
    Total,
    /// Exclusive thread CPU time
    CpuSelf,
    /// Inclusive thread CPU time
    CpuTotal,
    Calls,
    /// For allocations
    Bytes,
    /// For allocations
    #[value(alias = "count")]
    Objects,
    Min,
    Median,
    P99,
    Max,
    Name,
}

impl Sort {
    pub fn needs_spread(self) -> bool {
        matches!(self, Self::Min | Self::Median | Self::P99 | Self::Max)
    }
}

/// What can be shown of these traces, and what the user asked for.
pub struct Layout<'a> {
    pub overview: &'a Overview,
    pub sort: Sort,
    pub top: usize,
    /// What a row stands for.
    pub noun: &'static str,
    pub has_wall: bool,
    pub has_cpu: bool,
    pub has_counts: bool,
}

impl<'a> Layout<'a> {
    pub fn new(
        overview: &'a Overview,
        sort: Option<Sort>,
        default: Sort,
        top: usize,
        grouping: Grouping,
    ) -> anyhow::Result<Self> {
        let (clocks, has_times, has_counts) = (overview.clocks(), overview.has_times(), !overview.is_sampled());
        let sort = sort.unwrap_or(if has_times { default } else { Sort::Calls });
        let is_by_time = !matches!(sort, Sort::Calls | Sort::Name | Sort::Bytes | Sort::Objects);
        ensure!(!(is_by_time && overview.only_counts()), "--mode count records no times to sort by; try --sort calls");
        ensure!(has_counts || !(sort == Sort::Calls || sort.needs_spread()), "a sampled trace has no calls to sort by");
        ensure!(clocks.has_cpu() || !matches!(sort, Sort::CpuSelf | Sort::CpuTotal), "there is no CPU time to sort by");
        let noun = match grouping {
            Grouping::Method => "method",
            Grouping::Class => "class",
            Grouping::Package => "package",
        };
        let (has_wall, has_cpu) = (has_times && clocks.has_wall(), has_times && clocks.has_cpu());
        Ok(Self { overview, sort, top, noun, has_wall, has_cpu, has_counts })
    }

    /// On the wall clock if it is shown, and on the CPU clock if not.
    pub fn main_ns(&self, times: Times) -> u64 {
        times.main_ns(if self.has_wall { Clocks::Wall } else { Clocks::Cpu })
    }

    /// Sorts in ascending order. Rows come by name, so a stable sort leaves ties that way.
    pub fn rank(&self, figures: &Figures) -> Reverse<u64> {
        Reverse(match self.sort {
            Sort::Own => self.main_ns(figures.exclusive),
            Sort::Total => self.main_ns(figures.inclusive),
            Sort::CpuSelf => figures.exclusive.cpu_ns,
            Sort::CpuTotal => figures.inclusive.cpu_ns,
            Sort::Calls => figures.calls,
            Sort::Bytes | Sort::Objects | Sort::Name | Sort::Min | Sort::Median | Sort::P99 | Sort::Max => 0,
        })
    }

    /// Null if the trace is sampled.
    pub fn calls_json(&self, calls: u64) -> Value {
        self.has_counts.then_some(calls).into()
    }

    /// Adds the keys `wall` and `cpu` to a row, with the error of the inclusive time.
    pub fn with_times_and_error(&self, row: Value, figures: &Figures, error: Times) -> Value {
        let mut row = self.with_times(row, figures);
        for (clock, error_ns) in [("wall", error.wall_ns), ("cpu", error.cpu_ns)] {
            row[clock].as_object_mut().map(|times| times.insert("error_ns".into(), error_ns.into()));
        }
        row
    }

    /// Adds the keys `wall` and `cpu` to a row.
    pub fn with_times(&self, mut row: Value, Figures { inclusive, exclusive, .. }: &Figures) -> Value {
        let times = |inclusive: u64, exclusive: u64| json!({"inclusive_ns": inclusive, "exclusive_ns": exclusive});
        row["wall"] = self.has_wall.then(|| times(inclusive.wall_ns, exclusive.wall_ns)).into();
        row["cpu"] = self.has_cpu.then(|| times(inclusive.cpu_ns, exclusive.cpu_ns)).into();
        row
    }

    /// The plain keys, then the given keys of each clock that is shown.
    pub fn csv_columns(&self, plain: &[&str], of_clock: &[&str]) -> Vec<String> {
        let clocks = [("wall", self.has_wall), ("cpu", self.has_cpu)].into_iter().filter(|(_, is_shown)| *is_shown);
        let timed = clocks.flat_map(|(clock, _)| of_clock.iter().map(move |key| format!("{clock}/{key}")));
        plain.iter().map(|key| (*key).to_owned()).chain(timed).collect()
    }

    /// Adds the columns of times. The one that `leads` comes first, with its share of `whole_ns`. `errors` has the errors
    /// of each row's times in place of the times, or is empty.
    pub fn time_columns(
        &self,
        table: &mut Table,
        rows: &[Option<Figures>],
        errors: &[Figures],
        leads: Sort,
        whole_ns: Option<u64>,
    ) {
        type Column = (&'static str, fn(&Figures) -> Times);
        let (own, total): (Column, Column) = (("self", |row| row.exclusive), ("total", |row| row.inclusive));
        let columns = if leads == Sort::Own { [own, total] } else { [total, own] };
        let cells = |cell: &dyn Fn(&Figures) -> String| {
            rows.iter().map(|row| row.as_ref().map(cell).unwrap_or_default()).collect::<Vec<_>>()
        };
        for (position, (title, times)) in columns.into_iter().enumerate().filter(|_| self.has_wall || self.has_cpu) {
            table.column(title, 0, cells(&|row| duration(self.main_ns(times(row)))));
            if !errors.is_empty() {
                table.column("±", position as u8, errors.iter().map(|error| error_text(self.main_ns(times(error)))));
            }
            if let (0, Some(whole_ns)) = (position, whole_ns) {
                table.column("%", 3, cells(&|row| percent(self.main_ns(times(row)), whole_ns)));
            }
        }
        for (position, (title, times)) in columns.into_iter().enumerate().filter(|_| self.has_wall && self.has_cpu) {
            let is_sorted = self.sort == if title == "self" { Sort::CpuSelf } else { Sort::CpuTotal };
            let spare = if is_sorted { 0 } else { 1 + 3 * position as u8 };
            table.column(&format!("cpu {title}"), spare, cells(&|row| duration(times(row).cpu_ns)));
        }
    }

    /// Adds a column of counts, unless the trace is sampled.
    pub fn count_column(&self, table: &mut Table, title: &str, spare: u8, counts: impl Iterator<Item = Option<u64>>) {
        if self.has_counts {
            table.column(title, spare, counts.map(|number| number.map(count).unwrap_or_default()));
        }
    }

    /// Writes the table, or says that it is empty, and then what was left out.
    pub fn finish(&self, out: &mut impl Write, table: Table, all_rows: usize, noun: &str) -> io::Result<()> {
        if all_rows == 0 {
            let hint = if self.overview.has_allocations() { " Try --view allocations." } else { "" };
            return writeln!(out, "No calls to show.{hint}");
        }
        let marks = Mark::ALL.into_iter().filter_map(Mark::legend);
        let legends: Vec<_> = marks.filter(|(sign, _)| table.has_lead_with(*sign)).collect();
        let mut omissions = table.write(out)?;
        if all_rows > self.top {
            omissions
                .insert(0, format!("{} (--top all)", counted((all_rows - self.top) as u64, &format!("more {noun}"))));
        }
        if !legends.is_empty() || !omissions.is_empty() {
            writeln!(out)?;
        }
        legends.into_iter().try_for_each(|(sign, legend)| paragraph(out, &format!("{sign} "), legend))?;
        if omissions.is_empty() { Ok(()) } else { paragraph(out, "", &format!("Not shown: {}.", omissions.join("; "))) }
    }
}

/// How a row's times are known.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mark {
    Measured,
    Interpolated,
    Sampled,
}

impl Mark {
    const ALL: [Self; 3] = [Self::Measured, Self::Interpolated, Self::Sampled];

    pub fn new(is_sampled: bool, is_interpolated: bool) -> Self {
        match (is_sampled, is_interpolated) {
            (true, _) => Self::Sampled,
            (false, true) => Self::Interpolated,
            (false, false) => Self::Measured,
        }
    }

    pub fn of(row: &MethodRow) -> Self {
        Self::new(row.is_counted || row.traced_calls == 0 && row.is_lower_bound, row.interpolated)
    }

    fn legend(self) -> Option<(char, &'static str)> {
        match self {
            Self::Measured => None,
            Self::Interpolated => Some(('~', "marks times that are partly interpolated; counts are exact.")),
            Self::Sampled => Some(('*', "marks times from samples; ± is two standard errors.")),
        }
    }
}

/// A table's name cell.
pub fn marked_name(indent: &str, method: &Method, mark: Mark) -> (String, String) {
    (indent.chars().chain(mark.legend().map(|(sign, _)| sign)).collect(), readable_name(method))
}

/// The errors of a row's times, in their places.
pub fn errors_of(MethodRow { wall, cpu, .. }: &MethodRow) -> Figures {
    let inclusive = Times { wall_ns: wall.error_ns, cpu_ns: cpu.error_ns };
    Figures {
        calls: 0,
        inclusive,
        exclusive: Times { wall_ns: wall.exclusive_error_ns, cpu_ns: cpu.exclusive_error_ns },
    }
}

pub fn error_text(ns: u64) -> String {
    if ns == 0 { String::new() } else { duration(ns) }
}

/// A bound of zero says nothing, and is left out.
pub fn calls_text(calls: u64, is_lower_bound: bool) -> String {
    match (calls, is_lower_bound) {
        (0, true) => String::new(),
        (_, true) => format!("≥{}", count(calls)),
        (_, false) => count(calls),
    }
}

pub fn percent(part: u64, whole: u64) -> String {
    format!("{:.1}", part as f64 * 100.0 / whole.max(1) as f64)
}

/// Empty for zero, so that a column in which nothing happens is left out.
pub fn unless_zero(number: u64) -> Option<u64> {
    (number > 0).then_some(number)
}

pub fn waits_json(waits: &WaitTotals) -> Map<String, Value> {
    waits.by_kind().map(|(kind, ns)| (kind.name().to_owned(), ns.into())).collect()
}

/// With `others` where they have always stood, for programs that read columns by position.
pub fn wait_columns(others: Vec<String>) -> impl Iterator<Item = String> {
    let column = |kind: &WaitKind| format!("waits/{}", kind.name());
    let (before, after) = WaitKind::ALL.split_at(WaitKind::Io as usize);
    before.iter().map(column).chain(others).chain(after.iter().map(column))
}

/// The total, and the kind that took most of it. A plus says that there were other kinds.
pub fn waits_text(waits: &WaitTotals) -> String {
    let Some((kind, ns)) = waits.by_kind().max_by_key(|(_, ns)| *ns) else { return String::new() };
    format!("{}{} {}", kind.name(), if ns < waits.total_ns() { "+" } else { "" }, duration(waits.total_ns()))
}

/// The calls of a counted method by one path or caller are those from before it was counted, which say little.
pub fn path_calls_text(calls: u64, is_lower_bound: bool) -> String {
    if is_lower_bound { String::new() } else { count(calls) }
}

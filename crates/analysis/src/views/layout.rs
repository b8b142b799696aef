//! What can be shown of some traces and what was asked for, with the columns and orders that follow from it.

use std::cmp::Reverse;
use std::io::{self, Write};

use callreel_model::note::WaitKind;
use callreel_model::{Clocks, Times};

use super::cells::{Mark, error_text};
use super::row::{ByClock, RowTimes};
use crate::table::Table;
use crate::text::paragraph;
use crate::units::{count, counted, duration, percent};
use crate::{Figures, Selection};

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

#[derive(Clone, Copy)]
pub struct Layout {
    pub sort: Sort,
    pub top: usize,
    /// What a row stands for.
    pub noun: &'static str,
    pub has_wall: bool,
    pub has_cpu: bool,
    pub has_counts: bool,
    pub has_allocations: bool,
    /// Of text.
    pub width: Option<usize>,
}

/// Takes one clock's part of a time.
pub(super) type OnClock = fn(Times) -> u64;

impl Layout {
    /// All the rows of one selection, by name.
    pub fn of(selection: &Selection) -> Self {
        let facts = selection.trace().facts();
        Self {
            sort: Sort::Name,
            top: usize::MAX,
            noun: "method",
            has_wall: facts.has_times && selection.clocks().has_wall(),
            has_cpu: facts.has_times && selection.clocks().has_cpu(),
            has_counts: !facts.is_sampled(),
            has_allocations: selection.has_allocations(),
            width: None,
        }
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

    /// `None` if the trace is sampled.
    pub(super) fn calls(&self, calls: u64) -> Option<u64> {
        self.has_counts.then_some(calls)
    }

    pub(super) fn by_clock<T>(&self, make: impl Fn(OnClock) -> T) -> ByClock<T> {
        ByClock { wall: self.has_wall.then(|| make(|it| it.wall_ns)), cpu: self.has_cpu.then(|| make(|it| it.cpu_ns)) }
    }

    /// The errors are those of the inclusive and of the exclusive time.
    pub(super) fn times(&self, figures: &Figures, errors: [Option<Times>; 2]) -> ByClock<RowTimes> {
        self.by_clock(|ns| RowTimes {
            inclusive_ns: ns(figures.inclusive),
            exclusive_ns: ns(figures.exclusive),
            error_ns: errors[0].map(ns),
            exclusive_error_ns: errors[1].map(ns),
        })
    }

    /// The plain keys, then the given keys of each clock that is shown.
    pub fn csv_columns(&self, plain: &[&str], of_clock: &[&str]) -> Vec<String> {
        let clocks = [("wall", self.has_wall), ("cpu", self.has_cpu)].into_iter().filter(|(_, is_shown)| *is_shown);
        let timed = clocks.flat_map(|(clock, _)| of_clock.iter().map(move |key| format!("{clock}/{key}")));
        plain.iter().map(|key| (*key).to_owned()).chain(timed).collect()
    }

    /// Adds the columns of times. The one that `leads` comes first, with its share of `whole_ns`.
    pub(super) fn time_columns(
        &self,
        table: &mut Table,
        rows: &[Option<ByClock<RowTimes>>],
        leads: Sort,
        whole_ns: Option<u64>,
    ) {
        /// A title, the order by its CPU time, and a time with its error.
        type Column = (&'static str, Sort, fn(&RowTimes) -> (u64, Option<u64>));
        let own: Column = ("self", Sort::CpuSelf, |times| (times.exclusive_ns, times.exclusive_error_ns));
        let total: Column = ("total", Sort::CpuTotal, |times| (times.inclusive_ns, times.error_ns));
        let columns = if leads == Sort::Own { [own, total] } else { [total, own] };
        for (position, (title, _, time)) in (0..).zip(columns) {
            let cells = |cell: &dyn Fn(u64, Option<u64>) -> String| {
                let times = rows.iter().map(|row| row.as_ref().and_then(ByClock::main).map(time));
                times.map(|time| time.map(|(ns, error_ns)| cell(ns, error_ns)).unwrap_or_default()).collect::<Vec<_>>()
            };
            table.column(title, 0, cells(&|ns, _| duration(ns)));
            table.column("±", position, cells(&|_, error_ns| error_text(error_ns.unwrap_or(0))));
            if let (0, Some(whole_ns)) = (position, whole_ns) {
                table.column("%", 3, cells(&|ns, _| percent(ns, whole_ns)));
            }
        }
        for (position, (title, sort, time)) in (0..).zip(columns).filter(|_| self.has_wall) {
            let spare = if self.sort == sort { 0 } else { 1 + 3 * position };
            let cell = |row: &Option<ByClock<RowTimes>>| Some(duration(time(&row.as_ref()?.cpu?).0));
            table.column(&format!("cpu {title}"), spare, rows.iter().map(|row| cell(row).unwrap_or_default()));
        }
    }

    pub(super) fn paragraph(&self, out: &mut impl Write, lead: &str, text: &str) -> io::Result<()> {
        paragraph(out, self.width, lead, text)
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
            let hint = if self.has_allocations { " Try --view allocations." } else { "" };
            return writeln!(out, "No calls to show.{hint}");
        }
        let marks = Mark::ALL.into_iter().filter_map(Mark::legend);
        let legends: Vec<_> = marks.filter(|(sign, _)| table.has_lead_with(*sign)).collect();
        let mut omissions = table.write(out, self.width)?;
        if all_rows > self.top {
            omissions
                .insert(0, format!("{} (--top all)", counted((all_rows - self.top) as u64, &format!("more {noun}"))));
        }
        if !legends.is_empty() || !omissions.is_empty() {
            writeln!(out)?;
        }
        legends.into_iter().try_for_each(|(sign, legend)| self.paragraph(out, &format!("{sign} "), legend))?;
        if omissions.is_empty() {
            Ok(())
        } else {
            self.paragraph(out, "", &format!("Not shown: {}.", omissions.join("; ")))
        }
    }
}

/// With `others` where they have always stood, for programs that read columns by position.
pub(super) fn wait_columns(others: Vec<String>) -> impl Iterator<Item = String> {
    let column = |kind: &WaitKind| format!("waits/{}", kind.name());
    let (before, after) = WaitKind::ALL.split_at(WaitKind::Io as usize);
    before.iter().map(column).chain(others).chain(after.iter().map(column))
}

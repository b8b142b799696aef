//! The methods' names, their table, and one method's callers, callees and spread of times.

use std::cmp::Reverse;

use callreel_analysis::views::Layout;
use callreel_analysis::views::callers::CallerRow;
use callreel_analysis::views::methods::MethodRow;
use callreel_analysis::{CallGraph, CallTimes, MethodFigures, MethodTable, Profile, Selection, SlowestCall};
use callreel_model::Method;
use callreel_source::SourceError;
use serde::Serialize;
use ts_rs::TS;

use super::{NameParts, OfMethod, id};

/// How a method was recorded.
#[derive(Clone, Copy, Serialize, TS)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Untraced,
    Traced,
    Counted,
}

/// A method's number and name, whether it has interpolated times, and its kind.
#[derive(Serialize, TS)]
pub struct NameRow(u32, NameParts, bool, Kind);

/// By the page's numbers: whether each method was counted, and whether a sampled stack has it.
#[derive(Default)]
pub struct Marks(Vec<(bool, bool)>);

impl Marks {
    pub fn add(&mut self, selection: &Selection, names: &MethodTable) -> Result<(), SourceError> {
        let mut is_in_stacks = vec![false; selection.methods().len()];
        for frame in selection.sampled_stacks()?.stacks().flat_map(|stack| stack.frames()) {
            is_in_stacks[frame.method.get()] = true;
        }
        self.0.resize(names.all().len(), (false, false));
        for ((method, counter), is_in_stacks) in selection.methods().iter().zip(selection.counters()).zip(is_in_stacks)
        {
            let (was_counted, was_in_stacks) = &mut self.0[id(names, method) as usize];
            *was_counted |= counter.is_counted;
            *was_in_stacks |= is_in_stacks;
        }
        Ok(())
    }
}

/// The methods that were called, the heaviest first, and then those that only sampled stacks have.
pub fn names(profile: &Profile, names: &MethodTable, Marks(marks): &Marks) -> Vec<NameRow> {
    let mut rows = profile.rows();
    rows.sort_by_key(|row| Reverse((row.wall.inclusive_ns, row.cpu.inclusive_ns, row.calls)));
    let called: Vec<_> = rows.into_iter().map(|row| (id(names, row.method), row.interpolated, Kind::Traced)).collect();
    let mut is_only_sampled: Vec<_> = marks.iter().map(|(_, is_in_stacks)| *is_in_stacks).collect();
    called.iter().for_each(|(method, ..)| is_only_sampled[*method as usize] = false);
    let others =
        (0..).zip(is_only_sampled).filter(|(_, is_it)| *is_it).map(|(method, _)| (method, false, Kind::Untraced));
    let rows = called.into_iter().chain(others).map(|(method, is_interpolated, kind)| {
        let (is_counted, _) = marks[method as usize];
        let kind = if is_counted { Kind::Counted } else { kind };
        NameRow(method, NameParts::of(&names.all()[method as usize]), is_interpolated, kind)
    });
    rows.collect()
}

/// Of one method, or of all.
pub fn table<'a>(
    profile: &'a Profile,
    names: &MethodTable,
    layout: &Layout,
    of: Option<&Method>,
) -> Vec<OfMethod<MethodRow<'a>>> {
    let mut methods = profile.rows();
    methods.retain(|sums| of.is_none_or(|of| sums.method == of));
    let ids: Vec<_> = methods.iter().map(|sums: &MethodFigures| id(names, sums.method)).collect();
    MethodRow::of(profile, methods, layout).zip(ids).map(|(row, method)| OfMethod { method, row }).collect()
}

#[derive(Serialize, TS)]
#[serde(rename_all = "camelCase")]
pub struct EdgeRow<'a> {
    caller_id: Option<u32>,
    callee_id: u32,
    #[serde(flatten)]
    row: CallerRow<'a>,
}

/// Of one method, or of all.
pub fn edges<'a>(graph: &'a CallGraph, names: &MethodTable, layout: &Layout, of: Option<&Method>) -> Vec<EdgeRow<'a>> {
    let edges =
        graph.edges().into_iter().filter(|edge| of.is_none_or(|of| edge.callee == of || edge.caller == Some(of)));
    let rows = edges.map(|edge| EdgeRow {
        caller_id: edge.caller.map(|caller| id(names, caller)),
        callee_id: id(names, edge.callee),
        row: CallerRow::new(&edge, layout),
    });
    rows.collect()
}

/// A method, its first bucket, the calls in the buckets from there on, and its slowest call.
#[derive(Serialize, TS)]
pub struct HistogramRow<'a>(u32, usize, &'a [u64], Slowest);

/// Its time, thread, start and end, and whether it is partial.
#[derive(Serialize, TS)]
pub struct Slowest(u64, u32, u64, u64, bool);

/// Of one method, or of all.
pub fn histograms(times: &CallTimes, of: Option<u32>) -> Vec<HistogramRow<'_>> {
    let wanted = (0..).zip(times.histograms()).filter(|(method, _)| of.is_none_or(|of| of == *method));
    let rows = wanted.filter_map(|(method, histogram)| {
        let SlowestCall { took_ns, place: Reverse(([start, end], thread)), is_partial } = histogram.slowest?;
        histogram.counts.first()?;
        Some(HistogramRow(
            method,
            histogram.first_bucket,
            &histogram.counts,
            Slowest(took_ns, thread.0, start, end, is_partial),
        ))
    });
    rows.collect()
}

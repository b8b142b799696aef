//! The view of who calls whom.

use std::cmp::Reverse;
use std::io::{self, Write};

use callreel_model::{Method, Pattern};
use callreel_source::{Progress, SourceError};
use foldhash::{HashMap, HashSet};
use serde::Serialize;
use ts_rs::TS;

use super::cells::{Mark, calls_text, marked_name};
use super::methods::MethodRow;
use super::row::{ByClock, RowTimes};
use super::{Layout, Sort, View};
use crate::table::Table;
use crate::text::qualified_name;
use crate::{CallGraph, Caveat, CaveatKind, Edge, Estimate, Profile, Selection};

#[derive(Serialize, TS)]
pub struct CallerRow<'a> {
    /// Null at the bottom of a stack.
    pub caller: Option<String>,
    pub caller_signature: Option<&'a str>,
    pub callee: String,
    pub callee_signature: &'a str,
    pub calls: Option<u64>,
    pub interpolated: bool,
    pub unwinds: u64,
    pub partial: u64,
    pub lower_bound: bool,
    /// The callee has no probes.
    pub untraced: bool,
    /// The calls may have come through counted methods.
    pub indirect: bool,
    #[serde(flatten)]
    pub times: ByClock<RowTimes>,
}

impl<'a> CallerRow<'a> {
    pub fn new(edge: &Edge<'a>, layout: &Layout) -> Self {
        Self {
            caller: edge.caller.map(qualified_name),
            caller_signature: edge.caller.map(|caller| &caller.signature[..]),
            callee: qualified_name(edge.callee),
            callee_signature: &edge.callee.signature,
            calls: layout.calls(edge.figures.calls),
            interpolated: edge.is_interpolated,
            unwinds: edge.unwinds,
            partial: edge.partial,
            lower_bound: edge.is_lower_bound,
            untraced: edge.is_callee_untraced,
            indirect: edge.is_indirect,
            times: layout.times(&edge.figures, [Some(edge.sampled.error()), None]),
        }
    }
}

/// Without a focus, text shows this many callers and as many callees of each method.
const NEIGHBOURS: usize = 5;
/// For callers and for callees: what stands before a direct one, and before one with counted methods in between.
const LEADS: [[&str; 2]; 2] = [["  from ", "  under "], ["  calls ", "  reaches "]];

pub struct Callers {
    /// The methods to show. Empty shows all.
    focus: Vec<Pattern>,
    profile: Profile,
    graph: CallGraph,
}

impl Callers {
    pub fn of(focus: Vec<Pattern>) -> Self {
        Self { focus, profile: Profile::default(), graph: CallGraph::default() }
    }

    fn is_wanted(&self, method: &Method) -> bool {
        self.focus.is_empty() || self.focus.iter().any(|pattern| pattern.matches(method))
    }

    fn edges(&self, layout: &Layout) -> Vec<Edge<'_>> {
        let mut edges = self.graph.edges();
        edges.retain(|edge| self.is_wanted(edge.callee) || edge.caller.is_some_and(|caller| self.is_wanted(caller)));
        edges.sort_by_key(|edge| layout.rank(&edge.figures));
        edges
    }
}

#[derive(Default)]
struct Line {
    name: (String, String),
    times: Option<ByClock<RowTimes>>,
    calls: String,
}

impl View for Callers {
    const NAME: &'static str = "callers";
    const TEXT_ROWS: usize = 10;
    const SORT: Sort = Sort::Own;
    type Row<'a> = CallerRow<'a>;

    fn add(&mut self, selection: &Selection, progress: &dyn Progress) -> Result<(), SourceError> {
        self.profile.add(selection, progress)?;
        self.graph.add(selection, progress)
    }

    fn rows(&self, layout: &Layout) -> impl Iterator<Item = CallerRow<'_>> {
        self.edges(layout).into_iter().take(layout.top).map(|edge| CallerRow::new(&edge, layout))
    }

    fn columns(layout: &Layout) -> Vec<String> {
        let plain = ["caller", "caller_signature", "callee", "callee_signature", "calls", "interpolated"];
        let added = layout.csv_columns(&["unwinds", "partial", "lower_bound", "untraced", "indirect"], &["error_ns"]);
        layout.csv_columns(&plain, &["inclusive_ns", "exclusive_ns"]).into_iter().chain(added).collect()
    }

    fn write_text(&self, out: &mut impl Write, layout: &Layout) -> io::Result<()> {
        let mut methods = self.profile.rows();
        let edges = self.edges(layout);
        let interpolated: HashSet<_> = methods.iter().filter(|row| row.interpolated).map(|row| row.method).collect();
        methods.retain(|row| self.is_wanted(row.method));
        methods.sort_by_cached_key(|row| layout.rank(&row.figures()));
        let mut neighbours = HashMap::<_, [Vec<_>; 2]>::default();
        for edge in &edges {
            neighbours.entry(edge.callee).or_default()[0].push((edge.caller, edge));
            if let Some(caller) = edge.caller {
                neighbours.entry(caller).or_default()[1].push((Some(edge.callee), edge));
            }
        }
        let limit = if self.focus.is_empty() && layout.top < usize::MAX { NEIGHBOURS } else { usize::MAX };
        let mut lines = Vec::new();
        let shown = methods.iter().copied().take(layout.top);
        for (sums, row) in shown.clone().zip(MethodRow::of(&self.profile, shown, layout)) {
            lines.extend(lines.last().map(|_| Line::default()));
            let calls = calls_text(row.calls, row.lower_bound);
            lines.push(Line { name: row.marked_name(), times: Some(row.summed_times()), calls });
            for (mut side, [lead, indirect_lead]) in neighbours.remove(sums.method).into_iter().flatten().zip(LEADS) {
                side.sort_by_key(|(_, edge)| Reverse((layout.main_ns(edge.figures.inclusive), edge.figures.calls)));
                lines.extend(side.iter().take(limit).map(|&(method, edge)| {
                    let lead = if edge.is_indirect { indirect_lead } else { lead };
                    let mark = |method| Mark::new(edge.sampled != Estimate::default(), interpolated.contains(method));
                    let nobody = || (lead.to_owned(), "(no traced caller)".to_owned());
                    let row = CallerRow::new(edge, layout);
                    Line {
                        name: method.map_or_else(nobody, |method| marked_name(lead, method.into(), mark(method))),
                        times: Some(row.times),
                        calls: calls_text(row.calls, row.lower_bound),
                    }
                }));
                if side.len() > limit {
                    let name = (lead.to_owned(), format!("{} more (--focus lists all)", side.len() - limit));
                    lines.push(Line { name, ..Line::default() });
                }
            }
        }
        let mut table = Table::new(layout.noun, lines.iter().map(|line| line.name.clone()));
        let times: Vec<_> = lines.iter().map(|line| line.times).collect();
        layout.time_columns(&mut table, &times, Sort::Total, None);
        table.column("calls", 0, lines.into_iter().map(|line| line.calls));
        if edges.iter().any(|edge| edge.is_indirect) {
            table.mention("the counted methods that \"under\" and \"reaches\" pass through");
        }
        if methods.iter().any(|row| row.is_counted) || edges.iter().any(|edge| edge.is_indirect) {
            table.mention("exact callers of counted methods and of what they call (record with --mode count)");
        }
        layout.finish(out, table, methods.len(), layout.noun)
    }

    fn caveats(&self, _: &Layout) -> Vec<Caveat> {
        let rows = if self.focus.is_empty() { Vec::new() } else { self.profile.rows() };
        let unused = self.focus.iter().filter(|pattern| !rows.iter().any(|row| pattern.matches(row.method)));
        let message = |pattern| format!("--focus {pattern} matches no method that was called.");
        unused.map(|pattern| Caveat { kind: CaveatKind::Warning, message: message(pattern) }).collect()
    }
}

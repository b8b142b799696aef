//! The view of who calls whom.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::io::{self, Write};

use callreel_analysis::{CallGraph, Caveat, CaveatKind, Edge, Estimate, Figures, MethodRow, Profile, Selection};
use callreel_model::{Method, Pattern};
use callreel_source::{Progress, SourceError};
use serde_json::{Value, json};

use super::view::{Layout, Mark, Sort, View, calls_text, errors_of, marked_name};
use crate::output::table::Table;
use crate::output::text::qualified_name;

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
    figures: Option<Figures>,
    errors: Figures,
    calls: String,
}

fn interpolated<'a>(rows: &[MethodRow<'a>]) -> HashSet<&'a Method> {
    rows.iter().filter(|row| row.interpolated).map(|row| row.method).collect()
}

impl View for Callers {
    const KEY: &'static str = "callers";
    const TEXT_ROWS: usize = 10;
    const SORT: Sort = Sort::Own;

    fn add(&mut self, selection: &Selection, progress: &dyn Progress) -> Result<(), SourceError> {
        self.profile.add(selection, progress)?;
        self.graph.add(selection, progress)
    }

    fn rows(&self, layout: &Layout) -> impl Iterator<Item = Value> {
        let interpolated = interpolated(&self.profile.rows());
        self.edges(layout).into_iter().take(layout.top).map(move |edge| {
            let Edge { caller, callee, figures, unwinds, partial, sampled, .. } = edge;
            let row = json!({
                "caller": caller.map(qualified_name), "caller_signature": caller.map(|caller| &caller.signature),
                "callee": qualified_name(callee), "callee_signature": callee.signature,
                "calls": layout.calls_json(figures.calls), "interpolated": interpolated.contains(callee),
                "unwinds": unwinds, "partial": partial,
                "lower_bound": edge.is_lower_bound, "untraced": edge.is_callee_untraced, "indirect": edge.is_indirect,
            });
            layout.with_times_and_error(row, &figures, sampled.error())
        })
    }

    fn columns(layout: &Layout) -> Vec<String> {
        let plain = ["caller", "caller_signature", "callee", "callee_signature", "calls", "interpolated"];
        let added = layout.csv_columns(&["unwinds", "partial", "lower_bound", "untraced", "indirect"], &["error_ns"]);
        layout.csv_columns(&plain, &["inclusive_ns", "exclusive_ns"]).into_iter().chain(added).collect()
    }

    fn write_text(&self, out: &mut impl Write, layout: &Layout) -> io::Result<()> {
        let (mut methods, edges) = (self.profile.rows(), self.edges(layout));
        let interpolated = interpolated(&methods);
        methods.retain(|row| self.is_wanted(row.method));
        methods.sort_by_cached_key(|row| layout.rank(&row.figures()));
        let mut neighbours = HashMap::<_, [Vec<_>; 2]>::new();
        for edge in &edges {
            neighbours.entry(edge.callee).or_default()[0].push((edge.caller, edge));
            if let Some(caller) = edge.caller {
                neighbours.entry(caller).or_default()[1].push((Some(edge.callee), edge));
            }
        }
        let limit = if self.focus.is_empty() && layout.top < usize::MAX { NEIGHBOURS } else { usize::MAX };
        let mut lines = Vec::new();
        for row in methods.iter().take(layout.top) {
            lines.extend(lines.last().map(|_| Line::default()));
            lines.push(Line {
                name: marked_name("", row.method, Mark::of(row)),
                figures: Some(row.figures()),
                errors: errors_of(row),
                calls: calls_text(row.calls, row.is_lower_bound),
            });
            for (mut side, [lead, indirect_lead]) in neighbours.remove(row.method).into_iter().flatten().zip(LEADS) {
                side.sort_by_key(|(_, edge)| Reverse((layout.main_ns(edge.figures.inclusive), edge.figures.calls)));
                lines.extend(side.iter().take(limit).map(|&(method, edge)| {
                    let lead = if edge.is_indirect { indirect_lead } else { lead };
                    let mark = |method| Mark::new(edge.sampled != Estimate::default(), interpolated.contains(method));
                    let nobody = || (lead.to_owned(), "(no traced caller)".to_owned());
                    Line {
                        name: method.map_or_else(nobody, |method| marked_name(lead, method, mark(method))),
                        figures: Some(edge.figures),
                        errors: Figures { inclusive: edge.sampled.error(), ..Figures::default() },
                        calls: calls_text(edge.figures.calls, edge.is_lower_bound),
                    }
                }));
                if side.len() > limit {
                    let name = (lead.to_owned(), format!("{} more (--focus lists all)", side.len() - limit));
                    lines.push(Line { name, ..Line::default() });
                }
            }
        }
        let mut table = Table::new(layout.noun, lines.iter().map(|line| line.name.clone()));
        let (figures, errors): (Vec<_>, Vec<_>) = lines.iter().map(|line| (line.figures, line.errors)).unzip();
        layout.time_columns(&mut table, &figures, &errors, Sort::Total, None);
        if layout.has_counts {
            table.column("calls", 0, lines.into_iter().map(|line| line.calls));
        }
        if edges.iter().any(|edge| edge.is_indirect) {
            table.mention("the counted methods that \"under\" and \"reaches\" pass through");
        }
        if methods.iter().any(|row| row.is_counted) || edges.iter().any(|edge| edge.is_indirect) {
            table.mention("exact callers of counted methods and of what they call (record with --mode count)");
        }
        layout.finish(out, table, methods.len(), layout.noun)
    }

    fn caveats(&self) -> Vec<Caveat> {
        let rows = if self.focus.is_empty() { Vec::new() } else { self.profile.rows() };
        let unused = self.focus.iter().filter(|pattern| !rows.iter().any(|row| pattern.matches(row.method)));
        let message = |pattern| format!("--focus {pattern} matches no method that was called.");
        unused.map(|pattern| Caveat { kind: CaveatKind::Warning, message: message(pattern) }).collect()
    }
}

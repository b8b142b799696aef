//! The view of who calls whom.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::io::{self, Write};

use callreel_analysis::{CallGraph, Caveat, CaveatKind, Edge, Figures, MethodRow, Profile, Selection};
use callreel_model::{Method, Pattern};
use callreel_source::{Progress, SourceError};
use serde_json::{Value, json};

use super::view::{Layout, Sort, View, marked_name};
use crate::output::table::Table;
use crate::output::text::qualified_name;

/// Without a focus, text shows this many callers and as many callees of each method.
const NEIGHBOURS: usize = 5;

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
        self.focus.is_empty() || self.focus.iter().any(|pattern| pattern.matches(&method.class, &method.name))
    }

    fn edges(&self, layout: &Layout) -> Vec<Edge<'_>> {
        let mut edges = self.graph.edges();
        edges.retain(|edge| self.is_wanted(edge.callee) || edge.caller.is_some_and(|caller| self.is_wanted(caller)));
        edges.sort_by_key(|edge| layout.rank(&edge.figures));
        edges
    }
}

fn interpolated<'a>(rows: &[MethodRow<'a>]) -> HashMap<(&'a str, &'a str, &'a str), bool> {
    rows.iter().map(|row| (key(row.method), row.interpolated)).collect()
}

fn key(method: &Method) -> (&str, &str, &str) {
    (&method.class, &method.name, &method.signature)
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
        self.edges(layout).into_iter().take(layout.top).map(
            move |Edge { caller, callee, figures, unwinds, partial, .. }| {
                let row = json!({
                    "caller": caller.map(qualified_name), "caller_signature": caller.map(|caller| &caller.signature),
                    "callee": qualified_name(callee), "callee_signature": callee.signature,
                    "calls": layout.calls_json(figures.calls), "interpolated": interpolated.get(&key(callee)),
                    "unwinds": unwinds, "partial": partial,
                });
                layout.with_times(row, &figures)
            },
        )
    }

    fn columns(layout: &Layout) -> Vec<String> {
        let plain = ["caller", "caller_signature", "callee", "callee_signature", "calls", "interpolated"];
        let columns = layout.csv_columns(&plain, &["inclusive_ns", "exclusive_ns"]);
        columns.into_iter().chain(["unwinds", "partial"].map(String::from)).collect()
    }

    fn write_text(&self, out: &mut impl Write, layout: &Layout) -> io::Result<()> {
        let (mut methods, edges) = (self.profile.rows(), self.edges(layout));
        let interpolated = interpolated(&methods);
        methods.retain(|row| self.is_wanted(row.method));
        methods.sort_by_cached_key(|row| layout.rank(&row.figures()));
        let mut neighbours = HashMap::<_, [Vec<_>; 2]>::new();
        for &Edge { caller, callee, figures, .. } in &edges {
            neighbours.entry(key(callee)).or_default()[0].push((caller, figures));
            caller
                .into_iter()
                .for_each(|caller| neighbours.entry(key(caller)).or_default()[1].push((Some(callee), figures)));
        }
        let limit = if self.focus.is_empty() && layout.top < usize::MAX { NEIGHBOURS } else { usize::MAX };
        let mut lines: Vec<((String, String), Option<Figures>)> = Vec::new();
        for row in methods.iter().take(layout.top) {
            lines.extend(lines.last().map(|_| Default::default()));
            lines.push((marked_name("", row.method, row.interpolated), Some(row.figures())));
            for (mut side, lead) in
                neighbours.remove(&key(row.method)).into_iter().flatten().zip(["  from ", "  calls "])
            {
                side.sort_by_key(|(_, figures)| Reverse((layout.main_ns(figures.inclusive), figures.calls)));
                lines.extend(side.iter().take(limit).map(|&(method, figures)| {
                    let name = match method {
                        Some(method) => marked_name(lead, method, interpolated.get(&key(method)) == Some(&true)),
                        None => (lead.to_owned(), "(no traced caller)".to_owned()),
                    };
                    (name, Some(figures))
                }));
                if side.len() > limit {
                    lines.push(((lead.to_owned(), format!("{} more (--focus lists all)", side.len() - limit)), None));
                }
            }
        }
        let (names, figures): (Vec<_>, Vec<_>) = lines.into_iter().unzip();
        let mut table = Table::new(layout.noun, names.into_iter());
        layout.time_columns(&mut table, &figures, Sort::Total, None);
        layout.count_column(&mut table, "calls", 0, figures.iter().map(|figures| figures.map(|figures| figures.calls)));
        layout.finish(out, table, methods.len(), layout.noun)
    }

    fn caveats(&self) -> Vec<Caveat> {
        let rows = if self.focus.is_empty() { Vec::new() } else { self.profile.rows() };
        let unused = self
            .focus
            .iter()
            .filter(|pattern| !rows.iter().any(|row| pattern.matches(&row.method.class, &row.method.name)));
        let message = |pattern| format!("--focus {pattern} matches no method that was called.");
        unused.map(|pattern| Caveat { kind: CaveatKind::Warning, message: message(pattern) }).collect()
    }
}

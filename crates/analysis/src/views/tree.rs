//! The view of call paths, from the top down. Rows are flat and carry their depth, so that no depth is too much.

use std::cmp::Reverse;
use std::io::{self, Write};

use callreel_source::{Progress, SourceError};
use serde::Serialize;
use ts_rs::TS;

use super::cells::{Mark, calls_text, marked_name};
use super::row::{ByClock, MethodNames, RowTimes};
use super::{Layout, Sort, View};
use crate::table::Table;
use crate::{CallTree, Caveat, Figures, Node, NodeIndex, Selection};

/// Deeper rows start again at the left, behind the number of levels that are left out.
const INDENT_LEVELS: usize = 24;

#[derive(Clone, Copy, Serialize, TS)]
pub struct TreeRow<'a> {
    /// Its position among the rows.
    pub id: usize,
    /// Always an earlier row.
    pub parent: Option<usize>,
    pub depth: usize,
    #[serde(flatten)]
    pub method: MethodNames<'a>,
    pub calls: Option<u64>,
    pub interpolated: bool,
    /// Some of its time comes from sampled stacks.
    pub sampled: bool,
    pub lower_bound: bool,
    #[serde(flatten)]
    pub times: ByClock<RowTimes>,
}

/// Each row with its depth and its parent's position, so that a parent is followed by all that is under it.
/// `sorted` has the rows by parent, and siblings in the order to show them in.
pub(super) fn depth_first<T: Copy + Ord>(
    sorted: &[T],
    parent_of: impl Fn(T) -> Option<T>,
) -> Vec<(T, usize, Option<usize>)> {
    let children = |parent: Option<T>| {
        let start = sorted.partition_point(|row| parent_of(*row) < parent);
        sorted[start..sorted.partition_point(|row| parent_of(*row) <= parent)].iter()
    };
    let mut arranged = Vec::new();
    let mut pending = vec![(None, children(None))];
    while let Some((parent, siblings)) = pending.last_mut() {
        match (siblings.next(), *parent) {
            (Some(&row), parent) => {
                arranged.push((row, pending.len() - 1, parent));
                pending.push((Some(arranged.len() - 1), children(Some(row))));
            }
            (None, _) => drop(pending.pop()),
        }
    }
    arranged
}

/// The time that `leads` comes first, with its share of `whole_ns`.
pub(super) fn table(rows: &[TreeRow], layout: &Layout, title: &'static str, leads: Sort, whole_ns: u64) -> Table {
    let step = if rows.iter().all(|row| row.depth <= INDENT_LEVELS / 2) { "  " } else { " " };
    let names = rows.iter().map(|row| {
        let skipped = row.depth - row.depth % INDENT_LEVELS;
        let indent =
            if skipped > 0 { format!("+{skipped} ") } else { String::new() } + &step.repeat(row.depth - skipped);
        marked_name(&indent, row.method, Mark::new(row.sampled, row.interpolated))
    });
    let mut table = Table::new(title, names);
    let times: Vec<_> = rows.iter().map(|row| Some(row.times)).collect();
    layout.time_columns(&mut table, &times, leads, Some(whole_ns));
    // The calls of a counted method by one path are those from before it was counted, which say little.
    table.column("calls", 2, rows.iter().map(|row| calls_text(row.calls.filter(|_| !row.lower_bound), false)));
    table
}

#[derive(Default)]
pub struct Tree(CallTree);

fn figures(&Node { calls, inclusive, exclusive, .. }: &Node) -> Figures {
    Figures { calls, inclusive, exclusive }
}

impl Tree {
    /// The heaviest nodes, each under its parent. A parent is as heavy as any child and comes before it, so it is kept too.
    fn arranged(&self, layout: &Layout) -> Vec<(NodeIndex, usize, Option<usize>)> {
        let nodes = self.0.nodes();
        let methods = self.0.methods();
        let mut kept: Vec<_> = (0..nodes.len() as u32).map(NodeIndex).collect();
        if layout.top < kept.len() {
            kept.select_nth_unstable_by_key(layout.top, |index| {
                (Reverse(layout.main_ns(nodes[index.get()].inclusive)), *index)
            });
            kept.truncate(layout.top);
        }
        kept.sort_unstable_by_key(|index| {
            let node = &nodes[index.get()];
            (node.parent(), layout.rank(&figures(node)), &methods[node.method])
        });
        depth_first(&kept, |index| nodes[index.get()].parent())
    }
}

impl View for Tree {
    const NAME: &'static str = "tree";
    const NEEDS_TIMELINE: bool = true;
    const TEXT_ROWS: usize = 60;
    type Row<'a> = TreeRow<'a>;

    fn add(&mut self, selection: &Selection, progress: &dyn Progress) -> Result<(), SourceError> {
        self.0.add(selection, progress)
    }

    fn rows(&self, layout: &Layout) -> impl Iterator<Item = TreeRow<'_>> {
        self.arranged(layout).into_iter().enumerate().map(|(id, (index, depth, parent))| {
            let node = &self.0.nodes()[index.get()];
            let sampled = self.0.sampled(index);
            TreeRow {
                id,
                parent,
                depth,
                method: (&self.0.methods()[node.method]).into(),
                calls: layout.calls(node.calls),
                interpolated: self.0.is_interpolated(node.method),
                sampled: sampled.is_some(),
                // Counters know no paths, and samples no calls.
                lower_bound: sampled.is_some() || self.0.is_counted(node.method),
                times: layout.times(&figures(node), [Some(sampled.unwrap_or_default().error()), None]),
            }
        })
    }

    fn columns(layout: &Layout) -> Vec<String> {
        let plain = ["id", "parent", "depth", "class", "name", "signature", "calls", "interpolated"];
        let added = layout.csv_columns(&["sampled", "lower_bound"], &["error_ns"]);
        layout.csv_columns(&plain, &["inclusive_ns", "exclusive_ns"]).into_iter().chain(added).collect()
    }

    fn write_text(&self, out: &mut impl Write, layout: &Layout) -> io::Result<()> {
        let rows: Vec<_> = self.rows(layout).collect();
        let roots = self.0.nodes().iter().filter(|node| node.parent().is_none());
        let whole_ns = roots.map(|root| layout.main_ns(root.inclusive)).fold(0, u64::saturating_add);
        layout.finish(out, table(&rows, layout, layout.noun, Sort::Total, whole_ns), self.0.nodes().len(), "call path")
    }

    fn caveats(&self, _: &Layout) -> Vec<Caveat> {
        self.0.caveats()
    }
}

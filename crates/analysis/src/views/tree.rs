//! The view of call paths, from the top down. Rows are flat and carry their depth, so that no depth is too much.

use std::cmp::Reverse;
use std::io::{self, Write};

use callreel_source::{Progress, SourceError};

use super::cells::{Mark, calls_text, marked_name};
use super::row::TreeRow;
use super::{Layout, Sort, View, tree_lines};
use crate::table::Table;
use crate::units::count;
use crate::{CallTree, Caveat, Figures, Node, NodeIndex, Selection};

/// Up to this depth a level is indented by two spaces, and beyond it by one.
const MOST_WIDE_LEVELS: usize = 12;
/// Deeper rows are left out of the text, whose size would grow with the square of the depth.
const MOST_LEVELS: usize = 1000;
/// How often the text takes more rows to make up for those that were folded.
const REFILLS: usize = 6;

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
    let mut lines = tree_lines::of(rows, layout, leads);
    let is_too_deep = lines.iter().any(|line| line.level >= MOST_LEVELS);
    lines.retain(|line| line.level < MOST_LEVELS);
    let step = if lines.iter().all(|line| line.level <= MOST_WIDE_LEVELS) { "  " } else { " " };
    let mark = |row: &TreeRow| Mark::new(row.sampled, row.interpolated);
    // A mark hangs in the indentation, or it would push a name as far right as those of its callees.
    let margin = if rows.iter().any(|row| mark(row) != Mark::Measured) { " " } else { "" };
    let names = lines.iter().map(|line| {
        let indent = margin.to_owned() + &step.repeat(line.level);
        match line.row() {
            Some(row) => marked_name(&indent[usize::from(mark(row) != Mark::Measured)..], row.method, mark(row)),
            None => (indent + &line.summary(), String::new()),
        }
    });
    let mut table = Table::new(title, names);
    let times: Vec<_> = lines.iter().map(|line| line.row().map(|row| row.times)).collect();
    layout.time_columns(&mut table, &times, leads, Some(whole_ns));
    // The calls of a counted method by one path are those from before it was counted, which say little.
    let calls = lines.iter().map(|line| line.row().filter(|row| !row.lower_bound).and_then(|row| row.calls));
    table.column("calls", 2, calls.map(|calls| calls_text(calls, false)));
    if lines.iter().any(|line| line.row().is_none()) {
        table.mention("the folded frames (--top all)");
    }
    if is_too_deep {
        table.mention(&format!("calls more than {} deep (--json or --csv)", count(MOST_LEVELS as u64)));
    }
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
        let mut wider = Layout { ..*layout };
        let mut rows: Vec<_> = self.rows(&wider).collect();
        for _ in 0..REFILLS {
            let room = layout.top.saturating_sub(tree_lines::of(&rows, layout, Sort::Total).len());
            if room == 0 || rows.len() == self.0.nodes().len() {
                break;
            }
            wider.top += room;
            rows = self.rows(&wider).collect();
        }
        let roots = self.0.nodes().iter().filter(|node| node.parent().is_none());
        let whole_ns = roots.map(|root| layout.main_ns(root.inclusive)).fold(0, u64::saturating_add);
        wider.finish(out, table(&rows, layout, layout.noun, Sort::Total, whole_ns), self.0.nodes().len(), "call path")
    }

    fn caveats(&self, _: &Layout) -> Vec<Caveat> {
        self.0.caveats()
    }
}

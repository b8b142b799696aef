//! The view of call paths, from the top down. Rows are flat and carry their depth, so that no depth is too much.

use std::cmp::Reverse;
use std::io::{self, Write};

use callreel_analysis::{CallTree, Caveat, Estimate, Figures, Node, NodeIndex, Selection};
use callreel_source::{Progress, SourceError};
use serde_json::{Value, json};

use super::view::{Layout, Mark, Sort, View, marked_name, path_calls_text};
use crate::output::table::Table;

/// Deeper rows start again at the left, behind the number of levels that are left out.
const INDENT_LEVELS: usize = 24;

#[derive(Default)]
pub struct Tree(CallTree);

struct Row<'a> {
    node: &'a Node,
    sampled: Option<Estimate>,
    depth: usize,
    /// The position of the parent's row.
    parent: Option<usize>,
}

fn figures(&Node { calls, inclusive, exclusive, .. }: &Node) -> Figures {
    Figures { calls, inclusive, exclusive }
}

impl Tree {
    /// The heaviest nodes, each under its parent. A parent is as heavy as any child and comes before it, so it is kept too.
    fn arranged(&self, layout: &Layout) -> Vec<Row<'_>> {
        let (nodes, methods) = (self.0.nodes(), self.0.methods());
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
        let children = |parent: Option<NodeIndex>| {
            let start = kept.partition_point(|index| nodes[index.get()].parent() < parent);
            kept[start..].iter().take_while(move |index| nodes[index.get()].parent() == parent)
        };
        let (mut rows, mut pending) = (Vec::new(), vec![(None, children(None))]);
        while let Some((parent, siblings)) = pending.last_mut() {
            match (siblings.next(), *parent) {
                (Some(&index), parent) => {
                    rows.push(Row {
                        node: &nodes[index.get()],
                        sampled: self.0.sampled(index),
                        depth: pending.len() - 1,
                        parent,
                    });
                    pending.push((Some(rows.len() - 1), children(Some(index))));
                }
                (None, _) => drop(pending.pop()),
            }
        }
        rows
    }

    /// Counters know no paths, and samples no calls.
    fn is_lower_bound(&self, row: &Row) -> bool {
        row.sampled.is_some() || self.0.is_counted(row.node.method)
    }
}

impl View for Tree {
    const KEY: &'static str = "tree";
    const NEEDS_TIMELINE: bool = true;
    const TEXT_ROWS: usize = 60;

    fn add(&mut self, selection: &Selection, progress: &dyn Progress) -> Result<(), SourceError> {
        self.0.add(selection, progress)
    }

    fn rows(&self, layout: &Layout) -> impl Iterator<Item = Value> {
        self.arranged(layout).into_iter().enumerate().map(|(id, row)| {
            let (Row { node, sampled, depth, parent }, is_lower_bound) = (&row, self.is_lower_bound(&row));
            let method = &self.0.methods()[node.method];
            let row = json!({
                "id": id, "parent": parent, "depth": depth,
                "class": method.class, "name": method.name, "signature": method.signature,
                "calls": layout.calls_json(node.calls), "interpolated": self.0.is_interpolated(node.method),
                "sampled": sampled.is_some(), "lower_bound": is_lower_bound,
            });
            layout.with_times_and_error(row, &figures(node), sampled.unwrap_or_default().error())
        })
    }

    fn columns(layout: &Layout) -> Vec<String> {
        let plain = ["id", "parent", "depth", "class", "name", "signature", "calls", "interpolated"];
        let added = layout.csv_columns(&["sampled", "lower_bound"], &["error_ns"]);
        layout.csv_columns(&plain, &["inclusive_ns", "exclusive_ns"]).into_iter().chain(added).collect()
    }

    fn write_text(&self, out: &mut impl Write, layout: &Layout) -> io::Result<()> {
        let rows = self.arranged(layout);
        let step = if rows.iter().all(|row| row.depth <= INDENT_LEVELS / 2) { "  " } else { " " };
        let names = rows.iter().map(|&Row { node, depth, sampled, .. }| {
            let skipped = depth - depth % INDENT_LEVELS;
            let indent =
                if skipped > 0 { format!("+{skipped} ") } else { String::new() } + &step.repeat(depth - skipped);
            marked_name(
                &indent,
                &self.0.methods()[node.method],
                Mark::new(sampled.is_some(), self.0.is_interpolated(node.method)),
            )
        });
        let mut table = Table::new(layout.noun, names);
        let roots = self.0.nodes().iter().filter(|node| node.parent().is_none());
        let whole_ns = roots.map(|root| layout.main_ns(root.inclusive)).fold(0, u64::saturating_add);
        let figures: Vec<_> = rows.iter().map(|row| Some(figures(row.node))).collect();
        let error = |row: &Row| Figures { inclusive: row.sampled.unwrap_or_default().error(), ..Figures::default() };
        layout.time_columns(
            &mut table,
            &figures,
            &rows.iter().map(error).collect::<Vec<_>>(),
            Sort::Total,
            Some(whole_ns),
        );
        if layout.has_counts {
            table.column("calls", 2, rows.iter().map(|row| path_calls_text(row.node.calls, self.is_lower_bound(row))));
        }
        layout.finish(out, table, self.0.nodes().len(), "call path")
    }

    fn caveats(&self) -> Vec<Caveat> {
        self.0.caveats()
    }
}

//! The view of each method with its callers under it. A caller's figures are those of the method when called that way.

use std::io::{self, Write};

use callreel_model::Clocks;
use callreel_source::{Progress, SourceError};

use super::paths::{Paths, Wanted, Weight};
use super::row::TreeRow;
use super::tree::{self, Tree, depth_first};
use super::{Layout, Sort, View};
use crate::units::count;
use crate::{Caveat, CaveatKind, Selection};

/// A whole tree has a row for each frame of each path.
const MOST_ROWS: usize = 500_000;

#[derive(Default)]
pub struct BottomUp(Paths);

impl BottomUp {
    /// The rows, and whether they are all.
    fn arranged(&self, layout: &Layout) -> (Vec<TreeRow<'_>>, bool) {
        let weight = match layout.sort {
            Sort::CpuSelf | Sort::CpuTotal => Weight::Time(Clocks::Cpu),
            _ if layout.sort == Sort::Calls || !(layout.has_wall || layout.has_cpu) => Weight::Calls,
            _ => Weight::Time(if layout.has_wall { Clocks::Wall } else { Clocks::Cpu }),
        };
        let wanted = Wanted {
            path: &[],
            is_bottom_up: true,
            weight,
            rows: layout.top.min(MOST_ROWS),
            first_children: None,
            sought: None,
        };
        let rows = self.0.heaviest(wanted, layout).rows;
        let parent_of = |id: usize| rows[id].row.parent.filter(|parent| *parent > 0);
        let mut sorted: Vec<_> = (1..rows.len()).collect();
        sorted.sort_unstable_by_key(|id| (parent_of(*id), layout.rank(&rows[*id].figures), rows[*id].method));
        let arranged = depth_first(&sorted, parent_of).into_iter().enumerate();
        let arranged = arranged.map(|(id, (old_id, depth, parent))| TreeRow { id, parent, depth, ..rows[old_id].row });
        (arranged.collect(), rows.iter().map(|row| row.children).sum::<usize>() == sorted.len())
    }

    /// The most rows that the whole tree can have.
    fn frames(&self) -> usize {
        let mut depths = Vec::with_capacity(self.0.tree().nodes().len());
        for node in self.0.tree().nodes() {
            depths.push(node.parent().map_or(1, |parent| depths[parent.get()] + 1));
        }
        depths.into_iter().sum()
    }
}

impl View for BottomUp {
    const NAME: &'static str = "bottom-up";
    const NEEDS_TIMELINE: bool = true;
    const TEXT_ROWS: usize = 60;
    const SORT: Sort = Sort::Own;
    type Row<'a> = TreeRow<'a>;

    fn add(&mut self, selection: &Selection, progress: &dyn Progress) -> Result<(), SourceError> {
        self.0.add(selection, progress)
    }

    fn rows(&self, layout: &Layout) -> impl Iterator<Item = TreeRow<'_>> {
        self.arranged(layout).0.into_iter()
    }

    fn columns(layout: &Layout) -> Vec<String> {
        [Tree::columns(layout), layout.csv_columns(&[], &["exclusive_error_ns"])].concat()
    }

    fn write_text(&self, out: &mut impl Write, layout: &Layout) -> io::Result<()> {
        let (rows, is_whole) = self.arranged(layout);
        let whole_ns =
            self.0.tree().nodes().iter().map(|node| layout.main_ns(node.exclusive)).fold(0, u64::saturating_add);
        let mut table = tree::table(&rows, layout, layout.noun, Sort::Own, whole_ns);
        if !is_whole {
            table.mention("lighter methods and further callers (--top N)");
        }
        layout.finish(out, table, rows.len(), "row")?;
        if rows.iter().all(|row| row.depth == 0) {
            return Ok(());
        }
        layout.paragraph(
            out,
            "",
            "An indented row is a caller, with the figures of the outermost row when called that way.",
        )
    }

    fn caveats(&self, layout: &Layout) -> Vec<Caveat> {
        let mut caveats = self.0.tree().caveats();
        if layout.top > MOST_ROWS && self.frames() > MOST_ROWS {
            let message = format!("The bottom-up tree is limited to its {} heaviest rows.", count(MOST_ROWS as u64));
            caveats.push(Caveat { kind: CaveatKind::Warning, message });
        }
        caveats
    }
}

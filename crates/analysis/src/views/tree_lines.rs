//! The lines of a tree as text, in which a framework's unbranched run of calls is folded into one.

use callreel_model::packages::is_framework;
use indexmap::IndexSet;

use super::row::TreeRow;
use super::{Layout, Sort};
use crate::text::Plain;
use crate::units::counted;

/// Fewer rows are not worth a line that hides them.
const LEAST_FOLDED: usize = 3;
/// A folded row hands on at least this part of its time, so that a fold hides no cost.
const LEAST_PASSED: f64 = 0.95;
const PACKAGES_NAMED: usize = 2;

pub struct Line<'a, 'b> {
    pub level: usize,
    /// One row, or the run that is folded.
    rows: &'a [TreeRow<'b>],
}

impl<'a, 'b> Line<'a, 'b> {
    pub fn row(&self) -> Option<&'a TreeRow<'b>> {
        self.rows.first().filter(|_| self.rows.len() == 1)
    }

    /// Such as `… 12 frames in org.apache.catalina`.
    pub fn summary(&self) -> String {
        let packages: IndexSet<_> = self.rows.iter().map(|row| top_package(row.method.class)).collect();
        let named = packages.iter().take(PACKAGES_NAMED).copied().collect::<Vec<_>>().join(", ");
        let more = if packages.len() > PACKAGES_NAMED { " and more" } else { "" };
        format!("… {} in {}{more}", counted(self.rows.len() as u64, "frame"), Plain(&named))
    }
}

/// At most three words of it.
fn top_package(class: &str) -> &str {
    class.match_indices('.').take(3).last().map_or(class, |(end, _)| &class[..end])
}

/// `rows` are in depth-first order. Nothing is folded if all rows are asked for.
pub fn of<'a, 'b>(rows: &'a [TreeRow<'b>], layout: &Layout, leads: Sort) -> Vec<Line<'a, 'b>> {
    let ns = |row: &TreeRow| {
        row.times.main().map_or(0, |times| if leads == Sort::Own { times.exclusive_ns } else { times.inclusive_ns })
    };
    let mut children = vec![0; rows.len()];
    rows.iter().filter_map(|row| row.parent).for_each(|parent| children[parent] += 1);
    // The first row of a branch stays, since it has the branch's figures.
    let is_only_child = |at: usize| rows[at].parent.is_some_and(|parent| children[parent] == 1);
    let may_fold = |at: usize| children[at] == 1 && is_only_child(at) && is_framework(rows[at].method.class);

    let mut levels = vec![0; rows.len()];
    let mut lines = Vec::new();
    let mut first = 0;
    while first < rows.len() {
        let passes_on = |at: usize| ns(&rows[at + 1]) as f64 >= LEAST_PASSED * ns(&rows[first]) as f64;
        let run =
            (first..rows.len()).take_while(|at| layout.top != usize::MAX && may_fold(*at) && passes_on(*at)).count();
        let end = first + if run >= LEAST_FOLDED { run } else { 1 };
        let level = rows[first].parent.map_or(0, |parent| levels[parent] + 1);
        levels[end - 1] = level;
        lines.push(Line { level, rows: &rows[first..end] });
        first = end;
    }
    lines
}

//! The part of a call tree that the page has room for.

use callreel_analysis::MethodTable;
use callreel_analysis::views::Layout;
use callreel_analysis::views::paths::{Branch, Paths, Wanted};
use callreel_analysis::views::row::TreeRow;
use serde::Serialize;
use ts_rs::TS;

use super::{PageCaveat, caveats, id};

/// How many of the first row's children the page gets, unless it asks for more.
pub const FIRST_CHILDREN: usize = 5000;

#[derive(Serialize, TS)]
pub struct Tree<'a> {
    /// How much of the path leads to the first row.
    depth: usize,
    whole: u64,
    /// The rows that a search found, with those that were not sent.
    found: usize,
    rows: Vec<NodeRow<'a>>,
    caveats: Vec<PageCaveat>,
}

#[derive(Serialize, TS)]
#[serde(rename_all = "camelCase")]
pub struct NodeRow<'a> {
    /// Zero in the row that stands for all calls.
    method: u32,
    weight: u64,
    /// With those that were not sent.
    child_count: usize,
    child_weight: u64,
    #[serde(flatten)]
    row: TreeRow<'a>,
}

pub fn tree<'a>(paths: &'a Paths, names: &MethodTable, layout: &Layout, wanted: Wanted) -> Tree<'a> {
    let Branch { depth, whole, found, rows } = paths.heaviest(wanted, layout);
    let rows = rows.into_iter().map(|it| NodeRow {
        method: it.method.map_or(0, |method| id(names, method)),
        weight: it.weight,
        child_count: it.children,
        child_weight: it.child_weight,
        row: it.row,
    });
    Tree { depth, whole, found, rows: rows.collect(), caveats: caveats(&paths.tree().caveats()) }
}

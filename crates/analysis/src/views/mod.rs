//! The views of `report`. Each has one type of row, from which come its text, its CSV, its JSON and the viewer's table.

pub mod allocations;
pub mod bottom_up;
pub mod callers;
mod cells;
pub mod exceptions;
pub mod jit;
pub mod labels;
mod layout;
pub mod locks;
pub mod methods;
pub mod paths;
pub mod row;
pub mod threads;
pub mod tree;
mod tree_lines;

use std::io::{self, Write};

use callreel_source::{Progress, SourceError};
use serde::Serialize;

pub use self::layout::{Layout, Sort};
use crate::{Caveat, Selection};

pub trait View {
    /// For `--view`. With `_` for `-` it is the key of the list of rows in JSON.
    const NAME: &'static str;
    const TEXT_ROWS: usize = 30;
    const SORT: Sort = Sort::Total;
    /// Whether a trace that only counts has nothing for it.
    const NEEDS_TIMELINE: bool = false;
    /// Whether its rows are sums of calls, to which the caveats about those apply.
    const SUMS_CALLS: bool = true;

    type Row<'a>: Serialize
    where
        Self: 'a;

    fn add(&mut self, selection: &Selection, progress: &dyn Progress) -> Result<(), SourceError>;
    /// Sorted, and no more than the layout asks for.
    fn rows(&self, layout: &Layout) -> impl Iterator<Item = Self::Row<'_>>;
    /// The paths in a row that make CSV's columns.
    fn columns(layout: &Layout) -> Vec<String>;
    fn write_text(&self, out: &mut impl Write, layout: &Layout) -> io::Result<()>;

    /// Another list for JSON, with its key.
    fn more_json(&self, _: &Layout) -> Option<(&'static str, serde_json::Value)> {
        None
    }

    fn caveats(&self, _: &Layout) -> Vec<Caveat> {
        Vec::new()
    }
}

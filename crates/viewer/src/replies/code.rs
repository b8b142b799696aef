//! What the JIT compiler made of each method.

use callreel_analysis::views::jit::{InstructionRow, Jit, JitRow};
use callreel_analysis::views::{Layout, Sort, View};
use callreel_analysis::{MethodTable, Selection};
use callreel_model::MethodIndex;
use serde::Serialize;
use ts_rs::TS;

use super::{NameParts, id};

#[derive(Serialize, TS)]
pub struct CompiledRow<'a> {
    method: u32,
    /// The page has no other name for a method that was never called.
    parts: NameParts,
    #[serde(flatten)]
    row: JitRow<'a>,
}

/// Those that were compiled most often come first.
pub fn compiled<'a>(jit: &'a Jit, names: &MethodTable, layout: &Layout) -> Vec<CompiledRow<'a>> {
    let layout = Layout { sort: Sort::Total, ..*layout };
    let rows = jit.rows(&layout).map(|row| {
        let method = row.method.to_method();
        CompiledRow { method: id(names, &method), parts: NameParts::of(&method), row }
    });
    rows.collect()
}

/// `None` if the method has no such version.
pub fn disassembly(selection: &Selection, method: MethodIndex, number: usize) -> Option<Vec<InstructionRow>> {
    let mut versions = selection.code_versions().into_iter().filter(|(other, _)| *other == method);
    versions.nth(number).map(|(_, version)| InstructionRow::all(version))
}

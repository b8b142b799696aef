//! Applies focus and hide to slices. Both depend only on a call's stack, so the zoom index serves every filter.

use callreel_analysis::Selection;
use callreel_model::MethodIndex;

use super::decode::Slice;

pub struct Lens<'a> {
    selection: &'a Selection,
    /// For each depth of the recorded stack: the row that a call there gets, and whether it is under a focus.
    depths: Vec<(u32, bool)>,
}

impl<'a> Lens<'a> {
    /// `stack` holds the methods of the open calls, outermost first.
    pub fn new(selection: &'a Selection, stack: impl IntoIterator<Item = MethodIndex>) -> Self {
        let mut lens = Self { selection, depths: vec![(0, selection.filters().focus.is_empty())] };
        for (depth, method) in stack.into_iter().enumerate() {
            lens.enter(depth, method);
        }
        lens
    }

    /// The slice with the selection's method and its row as its depth, unless it is filtered out.
    /// It must come after its callers.
    #[inline]
    pub fn apply(&mut self, slice: &Slice) -> Option<Slice> {
        let row = self.enter(slice.depth as usize, slice.method)?;
        Some(Slice { method: self.selection.translate(slice.method), depth: row, ..*slice })
    }

    #[inline]
    fn enter(&mut self, depth: usize, method: MethodIndex) -> Option<u32> {
        let (row, is_under_focus) = self.depths[depth];
        let is_focused = is_under_focus || self.selection.is_focus(method);
        let is_shown = is_focused && !self.selection.is_hidden(method);
        self.depths.truncate(depth + 1);
        self.depths.push((row + u32::from(is_shown), is_focused));
        is_shown.then_some(row)
    }
}

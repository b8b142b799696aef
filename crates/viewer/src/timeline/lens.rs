//! Applies focus, hide and labels to slices. They depend only on a call's stack and start, so the zoom index serves
//! every filter.

use callreel_analysis::Selection;
use callreel_model::{Call, MethodIndex, ThreadId, ThreadIndex};

use super::decode::Slice;

pub struct Lens<'a> {
    selection: &'a Selection,
    thread: ThreadId,
    /// For each depth of the recorded stack.
    depths: Vec<Depth>,
}

#[derive(Clone, Copy)]
struct Depth {
    /// The one that a call there gets.
    row: u32,
    is_under_focus: bool,
    is_under_label: bool,
}

impl<'a> Lens<'a> {
    /// `stack` holds the open calls, outermost first.
    pub fn new(selection: &'a Selection, thread: ThreadIndex, stack: &[Call]) -> Self {
        let filters = selection.filters();
        let top = Depth { row: 0, is_under_focus: filters.focus.is_empty(), is_under_label: filters.labels.is_empty() };
        let mut lens = Self { selection, thread: selection.thread(thread).id, depths: vec![top] };
        for (depth, call) in stack.iter().enumerate() {
            lens.enter(depth, call.method, (!call.partial).then_some(call.entered.wall_ns));
        }
        lens
    }

    /// The slice with the selection's method and its row as its depth, unless it is filtered out.
    /// It must come after its callers.
    #[inline]
    pub fn apply(&mut self, slice: &Slice) -> Option<Slice> {
        let row = self.enter(slice.depth as usize, slice.method, slice.has_entry.then_some(slice.start))?;
        Some(Slice { method: self.selection.translate(slice.method), depth: row, ..*slice })
    }

    #[inline]
    fn enter(&mut self, depth: usize, method: MethodIndex, entered_ns: Option<u64>) -> Option<u32> {
        let Depth { row, is_under_focus, is_under_label } = self.depths[depth];
        let is_under_focus = is_under_focus || self.selection.is_focus(method);
        let is_under_label =
            entered_ns.map_or(is_under_label, |ns| self.selection.keeps_call_at(self.thread, ns, is_under_label));
        let is_shown = is_under_focus && is_under_label && !self.selection.is_hidden(method);
        self.depths.truncate(depth + 1);
        self.depths.push(Depth { row: row + u32::from(is_shown), is_under_focus, is_under_label });
        is_shown.then_some(row)
    }
}

//! How each method was recorded, which decides what its figures can claim.

use callreel_analysis::{MethodTable, Selection};
use callreel_source::SourceError;

use super::id;

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Mark {
    pub is_counted: bool,
    /// Even the sum of its calls over all callers may be too low.
    pub is_lower_bound: bool,
    /// A sampled stack has it, so a tree may show it though it has no calls.
    pub is_in_stacks: bool,
}

impl Mark {
    /// Whether a path or a caller with these `calls` may have had more. With none, the page shows no count at all.
    /// The traced calls that a counted call made are under its nearest traced caller.
    pub fn bounds(self, calls: u64, has_counted_caller: bool) -> bool {
        calls > 0 && (self.is_counted || self.is_lower_bound || has_counted_caller)
    }
}

/// By the page's method ids.
#[derive(Clone, Default)]
pub struct Marks(Vec<Mark>);

impl Marks {
    pub fn new(selection: &Selection, names: &MethodTable) -> Result<Self, SourceError> {
        let mut marks = Self::default();
        marks.add(selection, names)?;
        Ok(marks)
    }

    pub fn add(&mut self, selection: &Selection, names: &MethodTable) -> Result<(), SourceError> {
        let mut is_in_stacks = vec![false; selection.methods().len()];
        for frame in selection.sampled_stacks()?.stacks().flat_map(|stack| stack.frames()) {
            is_in_stacks[frame.method.get()] = true;
        }
        let lower_bounds = selection.lower_bounds();
        self.0.resize(names.all().len(), Mark::default());
        for (index, (method, counter)) in selection.methods().iter().zip(selection.counters()).enumerate() {
            let mark = &mut self.0[id(names, method) as usize];
            mark.is_counted |= counter.is_counted;
            mark.is_lower_bound |= lower_bounds[index];
            mark.is_in_stacks |= is_in_stacks[index];
        }
        Ok(())
    }

    pub fn of(&self, method: u32) -> Mark {
        self.0[method as usize]
    }
}

//! The classes whose allocations are traced.

use callreel_model::Pattern;

/// What one `--alloc` names. Unlike a pattern for calls, it does not take in nested classes.
#[derive(Clone)]
pub struct AllocPattern {
    pub text: String,
    element: Pattern,
    brackets: usize,
}

impl AllocPattern {
    pub fn new(text: &str) -> Option<Self> {
        let element = text.trim_end_matches("[]");
        let pattern = element.parse().ok()?;
        let brackets = text.len() - element.len();
        Some(Self { text: text.to_owned(), element: pattern, brackets })
    }

    pub fn matches(&self, class: &str) -> bool {
        let element = class.trim_end_matches("[]");
        class.len() - element.len() == self.brackets && self.element.is_class(element)
    }
}

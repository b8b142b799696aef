//! The filters that the page can change.

use callreel_analysis::Filters;
use callreel_model::Pattern;
use serde_json::{Value, json};

use crate::question::{Question, Refusal};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Scope {
    threads: Vec<String>,
    focus: Vec<Pattern>,
    hide: Vec<Pattern>,
    from_ns: Option<u64>,
    until_ns: Option<u64>,
}

impl Scope {
    pub fn asked(question: Question) -> Result<Self, Refusal> {
        Ok(Self {
            threads: question.all("thread")?,
            focus: question.all("focus")?,
            hide: question.all("hide")?,
            from_ns: question.optional("from")?,
            until_ns: question.optional("until")?,
        })
    }

    pub fn of(filters: &Filters) -> Self {
        let Filters { threads, focus, hide, from_ns, until_ns, .. } = filters.clone();
        Self { threads, focus, hide, from_ns, until_ns }
    }

    /// `fixed` gives the rest, such as the mapping.
    pub fn filters(&self, fixed: &Filters) -> Filters {
        let Self { threads, focus, hide, from_ns, until_ns } = self.clone();
        Filters { threads, focus, hide, from_ns, until_ns, ..fixed.clone() }
    }

    pub fn json(&self) -> Value {
        let texts = |patterns: &[Pattern]| patterns.iter().map(Pattern::to_string).collect::<Vec<_>>();
        json!({
            "thread": self.threads,
            "focus": texts(&self.focus),
            "hide": texts(&self.hide),
            "from": self.from_ns,
            "until": self.until_ns,
        })
    }
}

//! The filters that the page can change.

use callreel_analysis::Filters;
use callreel_model::Pattern;
use callreel_source::Trace;
use serde::{Serialize, Serializer};
use ts_rs::TS;

use crate::question::{Question, Refusal};

#[derive(Clone, Debug, Default, PartialEq, Serialize, TS)]
pub struct Scope {
    #[serde(rename = "thread")]
    threads: Vec<String>,
    #[serde(serialize_with = "texts")]
    #[ts(as = "Vec<String>")]
    focus: Vec<Pattern>,
    #[serde(serialize_with = "texts")]
    #[ts(as = "Vec<String>")]
    hide: Vec<Pattern>,
    #[serde(rename = "label")]
    labels: Vec<String>,
    #[serde(rename = "from")]
    from_ns: Option<u64>,
    #[serde(rename = "until")]
    until_ns: Option<u64>,
}

impl Scope {
    pub fn asked(question: Question) -> Result<Self, Refusal> {
        Ok(Self {
            threads: question.all("thread")?,
            focus: question.all("focus")?,
            hide: question.all("hide")?,
            labels: question.all("label")?,
            from_ns: question.optional("from")?,
            until_ns: question.optional("until")?,
        })
    }

    pub fn of(filters: &Filters) -> Self {
        let Filters { threads, focus, hide, labels, from_ns, until_ns, .. } = filters.clone();
        Self { threads, focus, hide, labels, from_ns, until_ns }
    }

    /// `fixed` gives the rest, such as the mapping.
    pub fn filters(&self, fixed: &Filters) -> Filters {
        let Self { threads, focus, hide, labels, from_ns, until_ns } = self.clone();
        Filters { threads, focus, hide, labels, from_ns, until_ns, ..fixed.clone() }
    }

    /// For another trace than `trace`, since a thread's id means nothing in another run. A name that several threads
    /// have would keep more than was asked for.
    pub fn by_thread_names(&self, trace: &Trace) -> Self {
        let named = |name: &str| trace.threads().iter().filter(|thread| thread.name == name).count();
        let threads = self.threads.iter().map(|key| {
            let thread = trace.threads().iter().find(|thread| key.parse() == Ok(thread.id.0));
            thread.filter(|it| named(key) == 0 && named(&it.name) == 1).map_or(key, |thread| &thread.name).clone()
        });
        Self { threads: threads.collect(), ..self.clone() }
    }

    /// Whether it keeps all calls of the threads that it keeps.
    pub fn keeps_threads_whole(&self) -> bool {
        *self == Self { threads: self.threads.clone(), ..Self::default() }
    }
}

fn texts<S: Serializer>(patterns: &[Pattern], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(patterns.iter().map(Pattern::to_string))
}

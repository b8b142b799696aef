//! What a thread tells the writer beside its events, in order with them.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};

use callreel_model::note::{Capture, Label, LabelKind, Suspension, Task};

/// A stretch of a thread's time, which the writer gives its thread and its span.
#[derive(Clone, Debug)]
pub enum Scope {
    Label(Label),
    Capture(Capture),
    Task {
        task: Task,
        inherited: Option<Arc<Inherited>>,
        /// Its thread was under other labels.
        hides_outer: bool,
    },
}

/// A request or a run of a test, as its tasks know it.
#[derive(Debug)]
pub struct Inherited {
    pub kind: LabelKind,
    pub number: u64,
    pub first_text: Arc<str>,
    /// A request may learn its route after its first hand-off.
    pub final_text: OnceLock<Arc<str>>,
    /// The test that made the request.
    pub outer: Option<Arc<Inherited>>,
    /// The call that carries its label has ended.
    pub is_over: AtomicBool,
}

impl Inherited {
    pub fn text(&self) -> &Arc<str> {
        self.final_text.get().unwrap_or(&self.first_text)
    }

    /// Itself and those around it.
    pub fn chain(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |inner| inner.outer.as_deref())
    }
}

impl Scope {
    /// Outermost first.
    pub(crate) fn into_labels(self) -> Vec<Label> {
        let (inherited, hides_outer) = match self {
            Self::Label(label) => return vec![label],
            Self::Capture(_) => return Vec::new(),
            Self::Task { inherited, hides_outer, .. } => (inherited, hides_outer),
        };
        let continued = Label { is_continued: true, ..Label::default() };
        let label =
            |it: &Inherited| Label { kind: it.kind, number: it.number, text: it.text().clone(), ..continued.clone() };
        let mut labels: Vec<_> = inherited.iter().flat_map(|innermost| innermost.chain()).map(label).collect();
        labels.reverse();
        match labels.first_mut() {
            Some(outermost) => outermost.hides_outer = hides_outer,
            None => labels.extend(hides_outer.then_some(Label { hides_outer, ..continued })),
        }
        labels
    }
}

pub enum Attachment {
    /// With what is to be written if recording ends first.
    Begin(Option<Scope>),
    /// Replaces that for the open scope with this many around it.
    Amend(usize, Scope),
    /// Ends the innermost scope, and says what is to be written of it.
    End(Option<Scope>),
    /// Ends the innermost scope, which is written as it was last given.
    Finish,
    /// Without a method, the innermost open call is the site.
    Thrown { class: Arc<str>, counted_method: Option<u32>, message: Option<String> },
    /// The writer gives it its thread and its time.
    Suspension(Suspension),
}

impl Attachment {
    /// About how much memory it holds.
    pub(crate) fn bytes(&self) -> usize {
        let length = |text: &Option<String>| text.as_ref().map_or(0, String::len);
        size_of::<Self>()
            + match self {
                Self::End(Some(Scope::Label(label))) => label.text.len() + length(&label.raw),
                Self::End(Some(Scope::Capture(it))) => it.arguments.len() + length(&it.result) + length(&it.exception),
                Self::Thrown { class, message, .. } => class.len() + length(message),
                _ => 0,
            }
    }
}

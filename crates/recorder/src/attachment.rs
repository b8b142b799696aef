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
// Several threads change its reference count, which must not share a cache line with what they read.
#[repr(align(64))]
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

/// Outermost first.
pub(crate) fn for_each_label_of_task(inherited: Option<&Inherited>, hides_outer: bool, take: &mut impl FnMut(Label)) {
    match inherited {
        Some(it) => {
            if it.outer.is_some() {
                for_each_label_of_task(it.outer.as_deref(), hides_outer, take);
            }
            let hides_outer = hides_outer && it.outer.is_none();
            take(Label {
                number: it.number,
                is_continued: true,
                hides_outer,
                ..Label::new(it.kind, it.text().clone())
            });
        }
        None if hides_outer => take(Label { is_continued: true, hides_outer, ..Label::default() }),
        None => {}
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

//! What a thread tells the writer beside its events, in order with them.

use std::sync::Arc;

use callreel_model::note::{Capture, Label};

/// A stretch of a thread's time, which the writer gives its thread and its span.
#[derive(Clone, Debug)]
pub enum Scope {
    Label(Label),
    Capture(Capture),
}

pub enum Attachment {
    /// With what is to be written if recording ends first.
    Begin(Option<Scope>),
    /// Replaces that for the open scope with this many around it.
    Amend(usize, Scope),
    /// Ends the innermost scope, and says what is to be written of it.
    End(Option<Scope>),
    /// Without a method, the innermost open call is the site.
    Thrown { class: Arc<str>, counted_method: Option<u32>, message: Option<String> },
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

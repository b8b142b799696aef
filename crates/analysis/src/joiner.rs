//! Finds, for each call of a walk, the labels that hold for it and the values that were captured of it.
//!
//! Hooks run outside the probes, so a label's or a capture's call is the first of its method to begin within its span.

use std::iter::Peekable;

use callreel_model::note::{Capture, Label};
use callreel_model::{Call, MethodId, ThreadId};
use callreel_source::{Annotations, SourceError};

use crate::{Kept, Selection};

/// For one thread.
pub struct Joiner<'a> {
    selection: &'a Selection,
    labels: Annotations<'a, Label>,
    captures: Peekable<Kept<'a, Capture>>,
    /// Outermost first, each with whether its call has been met.
    open_labels: Vec<(Label, bool)>,
    open_captures: Vec<Capture>,
    /// Those that have ended without a call, as they do outside `--include`. `None` if no one wants them.
    left_over: Option<Vec<Joined>>,
}

/// What one call carries.
#[derive(Clone, Debug, Default)]
pub struct Joined {
    pub label: Option<Label>,
    pub capture: Option<Capture>,
    /// The labels around one that has no call.
    pub outer: Vec<Label>,
}

impl<'a> Joiner<'a> {
    /// It is asked about calls that begin at `from_ns` or later.
    pub fn new(selection: &'a Selection, thread: ThreadId, from_ns: u64) -> Result<Self, SourceError> {
        let mut labels = selection.trace().annotations(thread);
        labels.skip_to(from_ns.max(selection.filters().from_ns.unwrap_or(0)))?;
        let captures = selection.kept(thread).from(from_ns).peekable();
        Ok(Self { selection, labels, captures, open_labels: Vec::new(), open_captures: Vec::new(), left_over: None })
    }

    pub(crate) fn keeping_left_over(self) -> Self {
        Self { left_over: Some(Vec::new()), ..self }
    }

    /// For each call in turn.
    pub fn enter(&mut self, call: &Call) -> Result<Joined, SourceError> {
        self.advance(call.entered.wall_ns)?;
        let selection = self.selection;
        let is_own = |id: MethodId| selection.noted_method(id) == Some(call.method);
        let label = self.open_labels.iter_mut().find(|(label, is_met)| !is_met && label.method.is_some_and(is_own));
        let label = label.map(|(label, is_met)| {
            *is_met = true;
            label.clone()
        });
        let capture = self.open_captures.iter().position(|capture| is_own(capture.method));
        Ok(Joined { label, capture: capture.map(|position| self.open_captures.remove(position)), outer: Vec::new() })
    }

    /// Those that hold for the latest call, outermost first.
    pub fn labels(&self) -> impl Iterator<Item = &Label> {
        in_force(&self.open_labels)
    }

    pub(crate) fn is_outside_labels(&self) -> bool {
        self.open_labels.is_empty()
    }

    pub(crate) fn take_left_over(&mut self) -> Vec<Joined> {
        self.left_over.as_mut().map(std::mem::take).unwrap_or_default()
    }

    #[inline]
    pub(crate) fn advance(&mut self, now_ns: u64) -> Result<(), SourceError> {
        while let Some(next) = self.captures.next_if(|next| !next.as_ref().is_ok_and(|it| it.span.start_ns > now_ns)) {
            match next? {
                of_call @ Capture { line: None, .. } => self.open_captures.push(of_call),
                of_line if self.left_over.is_some() => {
                    self.advance_labels(of_line.span.start_ns)?;
                    let outer = self.labels().cloned().collect();
                    self.left_over.get_or_insert_default().push(Joined { label: None, capture: Some(of_line), outer });
                }
                _ => {}
            }
        }
        self.advance_labels(now_ns)?;
        for capture in self.open_captures.extract_if(.., |capture| capture.span.end_ns() <= now_ns) {
            if let Some(left_over) = &mut self.left_over {
                left_over.push(Joined { capture: Some(capture), ..Joined::default() });
            }
        }
        Ok(())
    }

    #[inline]
    fn advance_labels(&mut self, now_ns: u64) -> Result<(), SourceError> {
        while self.labels.peek()?.is_some_and(|next| next.span.start_ns <= now_ns)
            && let Some(next) = self.labels.next().transpose()?
        {
            self.end_labels(next.span.start_ns);
            self.open_labels.push((next.data, false));
        }
        self.end_labels(now_ns);
        Ok(())
    }

    #[inline]
    fn end_labels(&mut self, now_ns: u64) {
        while let Some((label, is_met)) = self.open_labels.pop_if(|(label, _)| label.span.end_ns() <= now_ns) {
            if let Some(left_over) = self.left_over.as_mut().filter(|_| !is_met && label.method.is_some()) {
                let outer = in_force(&self.open_labels).filter(|_| !label.hides_outer).cloned().collect();
                left_over.push(Joined { label: Some(label), capture: None, outer });
            }
        }
    }
}

fn in_force(open: &[(Label, bool)]) -> impl Iterator<Item = &Label> {
    let first = open.iter().rposition(|(label, _)| label.hides_outer).unwrap_or(0);
    open[first..].iter().map(|(label, _)| label).filter(|label| !label.text.is_empty())
}

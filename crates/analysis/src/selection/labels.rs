//! The times that `--label` keeps, and the annotations that pass the filters.

use callreel_model::note::{
    AnnotationKind, Capture, Contention, Label, LabelCount, LabelKind, Payload, Span, Thrown, Wait,
};
use callreel_model::{MethodId, MethodIndex, ThreadId, wildcard_matches};
use callreel_source::{Annotations, Moment, Placed, SourceError, StackCursor, Trace};
use foldhash::HashMap;

use super::Selection;

/// The time of an outermost label that matches. The calls that begin in it are kept.
#[derive(Clone, Copy)]
pub struct Window {
    pub span: Span,
    /// In the trace's table.
    pub(super) method: Option<MethodIndex>,
    /// How many calls are open around it. Only a trace with sampled stacks needs that.
    pub(super) outer_calls: usize,
}

/// Each thread's are in order, and apart.
pub(super) type Windows = HashMap<ThreadId, Vec<Window>>;

/// A statement is full of stars, so a text that some label has exactly is not taken for a pattern.
pub(super) fn windows(trace: &Trace, wanted: &[String], warnings: &mut Vec<String>) -> Result<Windows, SourceError> {
    let mut is_exact = vec![false; wanted.len()];
    let mut is_used = is_exact.clone();
    for label in trace.all_annotations::<Label>() {
        let label = label?;
        wanted.iter().zip(&mut is_exact).for_each(|(text, is_exact)| *is_exact |= **text == *label.text);
    }
    let needs_depths = !trace.notes().samples.is_empty() || !trace.notes().wait_stacks.is_empty();
    let mut windows = Windows::default();
    for thread in trace.annotated_threads(AnnotationKind::Label).flatten() {
        let mut cursor = StackCursor::new(trace, thread);
        let first_ns = trace.thread_index(thread).map_or(0, |index| trace.threads()[index.get()].first.wall_ns);
        let mut own = Vec::<Window>::new();
        for label in trace.annotations::<Label>(thread) {
            let Label { span, text, raw, method, .. } = label?.data;
            let matches = |(wanted, is_exact): (&String, &bool)| match is_exact {
                true => **wanted == *text,
                false => [Some(&*text), raw.as_deref()].into_iter().flatten().any(|it| wildcard_matches(wanted, it)),
            };
            let matching = wanted.iter().zip(&is_exact).zip(&mut is_used).filter(|(wanted, _)| matches(*wanted));
            let is_match = matching.map(|(_, is_used)| *is_used = true).count() > 0;
            if is_match && own.last().is_none_or(|outer| outer.span.end_ns() <= span.start_ns) {
                let stack = if needs_depths { cursor.at(Moment::Wall(span.start_ns.max(first_ns)))? } else { &[] };
                let outer_calls =
                    stack.iter().filter(|call| call.partial || call.entered.wall_ns < span.start_ns).count();
                own.push(Window { span, method: method.and_then(|id| trace.method_index(id)), outer_calls });
            }
        }
        windows.extend((!own.is_empty()).then_some((thread, own)));
    }
    for (text, _) in wanted.iter().zip(is_used).filter(|(_, is_used)| !is_used) {
        warnings.push(format!("No label matches \"{text}\"; `report --view requests` and `--view sql` list them."));
    }
    Ok(windows)
}

/// An annotation that a filter on methods can judge.
pub trait Attributed: Payload {
    /// The method that it is about, whose call may not be open at its start.
    fn method(&self) -> Option<MethodId>;
}

macro_rules! attributed {
    ($($kind:ident $method:expr,)*) => {
        $(impl Attributed for $kind {
            fn method(&self) -> Option<MethodId> {
                let method: fn(&Self) -> Option<MethodId> = $method;
                method(self)
            }
        })*
    };
}

attributed! {
    Label |label| label.method,
    Capture |capture| Some(capture.method),
    Thrown |thrown| thrown.site,
    Wait |wait| wait.method,
    Contention |_| None,
}

/// One thread's annotations of one kind that pass the filters, by their starts. Their spans are not clipped.
pub struct Kept<'a, T> {
    selection: &'a Selection,
    thread: Option<ThreadId>,
    annotations: Annotations<'a, T>,
    /// Only under a focus.
    cursor: Option<StackCursor<'a>>,
    from_ns: u64,
}

impl<T: Attributed> Kept<'_, T> {
    /// Leaves out those that end before `ns`.
    pub fn from(self, ns: u64) -> Self {
        Self { from_ns: self.from_ns.max(ns), ..self }
    }

    fn try_next(&mut self) -> Result<Option<T>, SourceError> {
        let selection = self.selection;
        let filters = selection.filters();
        if self.thread.is_some_and(|thread| !selection.keeps_thread(thread)) {
            return Ok(None);
        }
        self.annotations.skip_to(self.from_ns)?;
        while let Some(Placed { data, span, moment }) = self.annotations.next().transpose()? {
            if filters.until_ns.is_some_and(|until_ns| span.start_ns >= until_ns) {
                break;
            }
            // The request around a statement that matches is kept too.
            let reach = if T::KIND == AnnotationKind::Label { span } else { Span { duration_ns: 0, ..span } };
            if span.end_ns() < self.from_ns || self.thread.is_some_and(|thread| !selection.has_label_in(thread, reach))
            {
                continue;
            }
            let own = data.method().and_then(|id| selection.trace().method_index(id));
            let moment = if matches!(T::KIND, AnnotationKind::Wait | AnnotationKind::Contention) {
                moment
            } else {
                Moment::Wall(span.start_ns)
            };
            let stack = self.cursor.as_mut().map(|cursor| cursor.at(moment)).transpose()?.unwrap_or_default();
            if filters.focus.is_empty()
                || stack.iter().map(|call| call.method).chain(own).any(|it| selection.is_focus(it))
            {
                return Ok(Some(data));
            }
        }
        Ok(None)
    }
}

impl<T: Attributed> Iterator for Kept<'_, T> {
    type Item = Result<T, SourceError>;

    fn next(&mut self) -> Option<Self::Item> {
        self.try_next().transpose()
    }
}

impl Selection {
    pub fn kept<T: Attributed>(&self, thread: impl Into<Option<ThreadId>>) -> Kept<'_, T> {
        let thread = thread.into();
        let cursor =
            thread.filter(|_| !self.filters.focus.is_empty()).map(|thread| StackCursor::new(&self.trace, thread));
        let from_ns = self.filters.from_ns.unwrap_or(0);
        Kept { selection: self, thread, annotations: self.trace.annotations(thread), cursor, from_ns }
    }

    /// Thread by thread.
    pub fn all_kept<T: Attributed>(&self) -> impl Iterator<Item = Result<T, SourceError>> {
        self.trace.annotated_threads(T::KIND).flat_map(|thread| self.kept(thread))
    }

    /// Whatever the filters. One that cannot be read counts, so that a view of them tells of the damage.
    pub fn has_labels(&self, kind: LabelKind) -> bool {
        let is_of_kind = |counted: LabelCount| counted.labels.iter().any(|(own, _)| *own == kind);
        self.trace.all_annotations::<Label>().any(|label| label.map_or(true, |label| label.kind == kind))
            || self.trace.all_annotations::<LabelCount>().any(|counted| counted.map_or(true, is_of_kind))
    }

    /// `None` without `--label`.
    pub fn windows(&self, thread: ThreadId) -> Option<&[Window]> {
        Some(self.windows.as_ref()?.get(&thread).map_or(&[], Vec::as_slice))
    }

    pub(super) fn window_at(&self, thread: ThreadId, span: Span) -> Option<&Window> {
        let windows = self.windows(thread)?;
        let next = windows.get(windows.partition_point(|window| window.span.end_ns() <= span.start_ns));
        next.filter(|window| window.span.start_ns <= span.end_ns())
    }

    /// When the label began under which `--label` keeps a wait, or zero if that is not given.
    pub(crate) fn window_start(&self, thread: ThreadId, wait: Span) -> Option<u64> {
        let start_ns =
            || Some(self.window_at(thread, Span { start_ns: wait.middle_ns(), duration_ns: 0 })?.span.start_ns);
        self.windows.as_ref().map_or(Some(0), |_| start_ns())
    }

    /// Whether `--label` keeps some of that time, as it does if it is not given.
    pub fn has_label_in(&self, thread: ThreadId, span: Span) -> bool {
        self.windows.is_none() || self.window_at(thread, span).is_some()
    }

    pub fn has_label_at(&self, thread: ThreadId, at_ns: u64) -> bool {
        self.has_label_in(thread, Span { start_ns: at_ns, duration_ns: 0 })
    }
}

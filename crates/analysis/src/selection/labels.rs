//! The times that `--label` keeps, and the annotations that pass the filters.

use callreel_model::note::{
    AnnotationKind, Capture, Contention, Label, LabelCount, LabelKind, Payload, Span, Suspension, Task, Thrown, Wait,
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
    /// It goes on after a task that had other labels.
    is_resumed: bool,
    /// The labels around it have nothing to do with it.
    hides_outer: bool,
}

/// Whether `--label` keeps a call that begins at that time. `later` are the windows that have not ended by then.
pub(crate) fn keeps_call(later: &[Window], at_ns: u64, is_caller_kept: bool) -> bool {
    match later.first() {
        Some(window) if window.span.start_ns <= at_ns => true,
        next => is_caller_kept && !next.is_some_and(|window| window.is_resumed),
    }
}

/// Makes one thread's windows from its labels.
#[derive(Default)]
struct Builder {
    windows: Vec<Window>,
    /// The open labels, each with its end and with the window that holds in it.
    open: Vec<(u64, Option<Window>)>,
}

impl Builder {
    fn current(&self) -> Option<Window> {
        self.open.last()?.1
    }

    fn end_labels(&mut self, now_ns: u64) {
        while let Some((end_ns, inner)) = self.open.pop_if(|(end_ns, _)| *end_ns <= now_ns) {
            let is_same = |outer: &Window| inner.is_some_and(|inner| inner.span == outer.span);
            if let Some(outer) = self.current().filter(|outer| !is_same(outer)) {
                self.windows.push(Window {
                    span: Span::between(end_ns, outer.span.end_ns().max(end_ns)),
                    is_resumed: true,
                    ..outer
                });
            }
        }
    }

    /// `own` is its window, if it matches and none holds already.
    fn add(&mut self, label: &Label, own: Option<Window>) {
        if let Some(outer) =
            self.windows.last_mut().filter(|it| label.hides_outer && it.span.end_ns() > label.span.start_ns)
        {
            outer.span = Span::between(outer.span.start_ns, label.span.start_ns);
        }
        self.windows.extend(own);
        let inherited = self.current().filter(|_| !label.hides_outer);
        self.open.push((label.span.end_ns(), own.or(inherited)));
    }
}

/// One request, or one run of a test, is named by `#` and its number.
fn number_in(wanted: &str) -> Option<u64> {
    wanted.strip_prefix('#')?.parse().ok().filter(|number| *number != 0)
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
        let mut own = Builder::default();
        for label in trace.annotations::<Label>(thread) {
            let label = label?.data;
            let Label { span, ref text, ref raw, method, hides_outer, .. } = label;
            let matches = |(wanted, is_exact): (&String, &bool)| match is_exact {
                _ if text.is_empty() => false,
                _ if number_in(wanted).is_some() => number_in(wanted) == Some(label.number),
                true => **wanted == **text,
                false => [Some(&**text), raw.as_deref()].into_iter().flatten().any(|it| wildcard_matches(wanted, it)),
            };
            let matching = wanted.iter().zip(&is_exact).zip(&mut is_used).filter(|(wanted, _)| matches(*wanted));
            let is_match = matching.map(|(_, is_used)| *is_used = true).count() > 0;
            own.end_labels(span.start_ns);
            let mut window = None;
            if is_match && (hides_outer || own.current().is_none()) {
                let stack = if needs_depths { cursor.at(Moment::Wall(span.start_ns.max(first_ns)))? } else { &[] };
                let outer_calls =
                    stack.iter().filter(|call| call.partial || call.entered.wall_ns < span.start_ns).count();
                let method = method.and_then(|id| trace.method_index(id));
                window = Some(Window { span, method, outer_calls, is_resumed: false, hides_outer });
            }
            own.add(&label, window);
        }
        own.end_labels(u64::MAX);
        windows.extend((!own.windows.is_empty()).then_some((thread, own.windows)));
    }
    for (text, _) in wanted.iter().zip(is_used).filter(|(_, is_used)| !is_used) {
        warnings.push(format!("No label matches \"{text}\"; `report --view requests`, `sql` and `tests` list them."));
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
    Task |_| None,
    Suspension |suspension| Some(suspension.method),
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
        let is_around =
            |window: &Window| window.span.start_ns < span.end_ns() && !window.hides_outer && !window.is_resumed;
        self.windows.is_none()
            || self.window_at(thread, span).is_some_and(|it| it.span.start_ns <= span.start_ns || is_around(it))
    }

    /// Whether `--label` keeps a call that begins at that time.
    pub fn keeps_call_at(&self, thread: ThreadId, at_ns: u64, is_caller_kept: bool) -> bool {
        let later = |windows: &[Window]| windows.partition_point(|window| window.span.end_ns() <= at_ns);
        self.windows(thread).is_none_or(|windows| keeps_call(&windows[later(windows)..], at_ns, is_caller_kept))
    }

    pub fn has_label_at(&self, thread: ThreadId, at_ns: u64) -> bool {
        self.has_label_in(thread, Span { start_ns: at_ns, duration_ns: 0 })
    }
}

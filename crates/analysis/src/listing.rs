//! Single calls with their labels and values, for `calls` and for the tables of `query`.

use std::collections::BTreeSet;

use callreel_model::note::{AnnotationKind, Capture, Label, Span};
use callreel_model::{CallId, MethodIndex, ThreadId};
use callreel_source::{Progress, SourceError};

use crate::{Event, Joined, Joiner, Restriction, Selection, Walk};

#[derive(Clone, Debug)]
pub struct ListedCall {
    pub thread: ThreadId,
    /// `None` for a call that has a label and no events, as one outside `--include` has.
    pub id: Option<CallId>,
    pub method: Option<MethodIndex>,
    pub span: Span,
    pub threw: bool,
    pub partial: bool,
    /// All that hold for it, outermost first.
    pub labels: Vec<Label>,
    /// The last of those is its own.
    pub carries_label: bool,
    pub capture: Option<Capture>,
}

impl Selection {
    /// Thread by thread, in the order of their starts. `wanted` has a flag for each method; without it, the calls are
    /// those that carry a label or values.
    pub fn list_calls<E: From<SourceError>>(
        &self,
        wanted: Option<&[bool]>,
        progress: &dyn Progress,
        mut each: impl FnMut(ListedCall) -> Result<(), E>,
    ) -> Result<(), E> {
        let kinds = [AnnotationKind::Label, AnnotationKind::Capture];
        let annotated = kinds.into_iter().flat_map(|kind| self.trace().annotated_threads(kind)).flatten();
        let calling = self.threads().iter().map(|thread| self.thread(*thread).id).filter(|_| wanted.is_some());
        let threads: BTreeSet<_> = annotated.filter(|thread| self.keeps_thread(*thread)).chain(calling).collect();
        progress.begin("reading", self.work());
        threads.into_iter().try_for_each(|thread| self.list_thread(thread, wanted, progress, &mut each))
    }

    fn list_thread<E: From<SourceError>>(
        &self,
        thread: ThreadId,
        wanted: Option<&[bool]>,
        progress: &dyn Progress,
        each: &mut impl FnMut(ListedCall) -> Result<(), E>,
    ) -> Result<(), E> {
        let threads = Some(Vec::from_iter(self.trace().thread_index(thread)));
        let mut walk = Walk::new(self, Restriction { threads, ..Restriction::default() });
        let mut joiner = Joiner::new(self, thread, 0)?.keeping_left_over();
        let mut passing = self.kept::<Label>(thread).peekable();
        // A call is whole only at its exit, so the calls inside it wait here.
        let mut listed = Vec::<ListedCall>::new();
        let mut open = Vec::new();
        let mut unfinished = 0;
        let suspended = self.suspended_calls()?;
        let mut flush = |listed: &mut Vec<ListedCall>, joiner: &mut Joiner| {
            listed.extend(joiner.take_left_over().into_iter().filter_map(|joined| self.without_events(thread, joined)));
            listed.sort_by_key(|call| call.span.start_ns);
            for call in listed.drain(..) {
                let is_wanted = wanted.is_none_or(|wanted| call.method.is_some_and(|method| wanted[method.get()]));
                if call.id.is_some() || is_wanted && (!call.carries_label || passes(&mut passing, call.span)?) {
                    each(call)?;
                }
            }
            Ok::<_, E>(())
        };
        while let Some(batch) = walk.next_batch()? {
            for event in batch.events {
                match event {
                    Event::Enter(call) => {
                        let Joined { label, capture, .. } = joiner.enter(call)?;
                        let is_listed = wanted.map_or(label.is_some() || capture.is_some(), |it| it[call.method.get()]);
                        open.push(is_listed.then_some(listed.len()));
                        unfinished += usize::from(is_listed);
                        listed.extend(is_listed.then(|| ListedCall {
                            thread,
                            id: Some(call.id),
                            method: Some(call.method),
                            span: Span { start_ns: call.entered.wall_ns, duration_ns: 0 },
                            threw: false,
                            partial: false,
                            labels: joiner.labels().cloned().collect(),
                            carries_label: label.is_some(),
                            capture,
                        }));
                    }
                    Event::Exit(left, exit) => {
                        let exit = suspended.get(batch.thread, left.id).map_or(*exit, |whole| self.end_of(whole));
                        let Some(call) = open.pop().flatten().map(|position| &mut listed[position]) else { continue };
                        call.span = Span::between(call.span.start_ns, exit.at.wall_ns);
                        call.threw = exit.unwind;
                        call.partial = exit.partial;
                        unfinished -= 1;
                    }
                }
            }
            if unfinished == 0 && joiner.is_outside_labels() {
                flush(&mut listed, &mut joiner)?;
            }
            progress.advance(batch.work);
        }
        joiner.advance(u64::MAX)?;
        flush(&mut listed, &mut joiner)
    }

    /// `None` if a filter has taken its call away.
    fn without_events(&self, thread: ThreadId, Joined { label, capture, outer }: Joined) -> Option<ListedCall> {
        let (method, span, threw, partial) = match (&label, &capture) {
            (Some(label), _) => (label.method, label.span, label.threw, label.partial),
            (_, Some(capture)) => (Some(capture.method), capture.span, capture.exception.is_some(), capture.partial),
            _ => return None,
        };
        let method = method.and_then(|id| self.trace().method_index(id));
        let is_kept = !method.is_some_and(|method| self.is_hidden(method)) && self.has_label_at(thread, span.start_ns);
        is_kept.then(|| ListedCall {
            thread,
            id: None,
            method: method.map(|method| self.translate(method)),
            span,
            threw,
            partial,
            carries_label: label.is_some(),
            labels: outer.into_iter().chain(label).collect(),
            capture,
        })
    }
}

/// Whether the label with this span is among those that pass the filters. It is asked in order.
fn passes(
    labels: &mut std::iter::Peekable<impl Iterator<Item = Result<Label, SourceError>>>,
    span: Span,
) -> Result<bool, SourceError> {
    while let Some(label) = labels.next_if(|next| !next.as_ref().is_ok_and(|it| it.span.start_ns > span.start_ns)) {
        if label?.span == span {
            return Ok(true);
        }
    }
    Ok(false)
}

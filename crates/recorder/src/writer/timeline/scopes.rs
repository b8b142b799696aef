//! One thread's open labels and captures, and its latest exceptions.

use std::hash::BuildHasher;
use std::sync::Arc;

use callreel_model::note::{Capture, Label, Span, Suspension, Task, Thrown};
use callreel_model::{MethodId, ThreadId};
use foldhash::fast::FixedState;

use crate::attachment::{Attachment, Inherited, Scope, for_each_label_of_task};
use crate::writer::output::Batch;

/// Exceptions that are alike and this near each other share an annotation, or a hot loop of them would fill the file.
const THROWN_SPAN_NS: u64 = 10_000_000;
const MOST_ROWS_THROWN: usize = 256;
const MOST_ORIGINS: usize = 16;

#[derive(Clone, Default)]
pub struct Scopes {
    /// Each with its start, outermost first.
    open: Vec<(Option<Scope>, u64)>,
    /// Each with a hash of its stack, since filters judge all that it counts by the first.
    thrown: Vec<(u64, Thrown)>,
    /// The latest threads whose tasks it ran, each with its latest hand-off.
    origins: Vec<(ThreadId, u64)>,
    /// What the tasks of the present block inherited. Dropping each at once would take the reference count's cache line
    /// from the program's threads for every task.
    spent: Vec<Arc<Inherited>>,
}

impl Scopes {
    pub fn is_empty(&self) -> bool {
        self.open.is_empty()
    }

    pub fn origins(&self) -> &[(ThreadId, u64)] {
        &self.origins
    }

    /// The most that [`Scopes::close`] writes, in base64.
    pub fn closing_bytes(&self) -> u64 {
        let bytes = |scope: &Scope| match scope {
            Scope::Label(label) => label.text.len() + label.raw.as_ref().map_or(0, String::len),
            Scope::Capture(capture) => capture.arguments.len(),
            Scope::Task { inherited, .. } => {
                inherited.iter().flat_map(|it| it.chain()).map(|it| 64 + it.text().len()).sum()
            }
        };
        self.open.iter().flat_map(|(scope, _)| scope).map(|scope| 128 + 2 * bytes(scope) as u64).sum()
    }

    pub fn take(
        &mut self,
        attachment: Attachment,
        thread: ThreadId,
        now_ns: u64,
        open_methods: &[u32],
        batch: &mut Batch,
    ) {
        match attachment {
            Attachment::Begin(scope) => {
                self.flush(batch);
                if let Some(Scope::Task { task, .. }) = &scope {
                    self.origins.retain(|(origin, _)| *origin != task.origin);
                    self.origins.truncate(MOST_ORIGINS - 1);
                    self.origins.insert(0, (task.origin, task.handed_ns));
                }
                self.open.push((scope, now_ns));
            }
            Attachment::Amend(depth, scope) => {
                if let Some((known, _)) = self.open.get_mut(depth) {
                    *known = Some(scope);
                }
            }
            Attachment::End(scope) => {
                self.flush(batch);
                if let (Some((_, start_ns)), Some(scope)) = (self.open.pop(), scope) {
                    self.write(scope, thread, Span::between(start_ns, now_ns), false, batch);
                }
            }
            Attachment::Finish => {
                self.flush(batch);
                if let Some((Some(scope), start_ns)) = self.open.pop() {
                    self.write(scope, thread, Span::between(start_ns, now_ns), false, batch);
                }
            }
            Attachment::Suspension(it) => batch.notes.push(&Suspension { thread, at_ns: now_ns, ..it }.into()),
            Attachment::Thrown { class, counted_method, message } => {
                let site = counted_method.or(open_methods.last().copied()).map(|method| MethodId(method.into()));
                let stack = FixedState::default().hash_one(open_methods);
                if self.thrown.first().is_some_and(|(_, first)| now_ns > first.span.start_ns + THROWN_SPAN_NS) {
                    self.flush(batch);
                }
                let is_full = self.thrown.len() == MOST_ROWS_THROWN;
                let is_alike = |it: &Thrown| it.site == site && it.class == class;
                let same_stack = self.thrown.iter().position(|(own, it)| *own == stack && is_alike(it));
                // A recursion can throw from ever new stacks.
                let any_stack = || is_full.then(|| self.thrown.iter().rposition(|(_, it)| is_alike(it)))?;
                if let Some(row) = same_stack.or_else(any_stack) {
                    let (_, alike) = &mut self.thrown[row];
                    alike.count += 1;
                    alike.span = Span::between(alike.span.start_ns, now_ns);
                } else {
                    if is_full {
                        self.flush(batch);
                    }
                    let span = Span::between(now_ns, now_ns);
                    self.thrown.push((stack, Thrown { thread: Some(thread), span, class, site, count: 1, message }));
                }
            }
        }
    }

    pub fn end_block(&mut self, batch: &mut Batch) {
        self.flush(batch);
        self.spent = Vec::new();
    }

    /// Writes the exceptions that it holds.
    fn flush(&mut self, batch: &mut Batch) {
        for (_, thrown) in std::mem::take(&mut self.thrown) {
            batch.notes.push(&thrown.into());
        }
    }

    /// Writes the open ones as partial.
    pub fn close(&mut self, thread: ThreadId, now_ns: u64, batch: &mut Batch) {
        for (scope, start_ns) in std::mem::take(&mut self.open) {
            if let Some(scope) = scope {
                self.write(scope, thread, Span::between(start_ns, now_ns), true, batch);
            }
        }
    }

    fn write(&mut self, scope: Scope, thread: ThreadId, span: Span, partial: bool, batch: &mut Batch) {
        let notes = &mut batch.notes;
        match scope {
            Scope::Label(it) => notes.push(&Label { thread, span, partial: partial | it.partial, ..it }.into()),
            Scope::Capture(it) => notes.push(&Capture { thread, span, partial: partial | it.partial, ..it }.into()),
            Scope::Task { task, inherited, hides_outer } => {
                notes
                    .push(&Task { thread, span, partial, handed_ns: task.handed_ns.min(span.start_ns), ..task }.into());
                // Readers tell by their starts which label is inside which.
                let mut start_ns = span.start_ns;
                for_each_label_of_task(inherited.as_deref(), hides_outer, &mut |label| {
                    let span = Span::between(start_ns.min(span.end_ns()), span.end_ns());
                    notes.push(&Label { thread, span, partial, ..label }.into());
                    start_ns += 1;
                });
                self.spent.extend(inherited);
            }
        }
    }
}

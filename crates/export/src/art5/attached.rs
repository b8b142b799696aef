//! Labels, values, exceptions and locks, as far as they pass the filters.

use callreel_model::note::{Capture, Contention, Label, LabelCount, Span, Suspension, Task, TestCounts, Thrown};

use super::{Art5, Copying, clip};
use crate::error::Result;

impl Copying<'_> {
    /// The requests and tests of different traces get different numbers.
    fn number(&self, in_trace: u64) -> u64 {
        if in_trace == 0 { 0 } else { in_trace.saturating_add(self.first_number) }
    }

    /// The part inside the time range, and whether that is less than all. Compensated calls would not fit it.
    fn place(&self, span: Span) -> Option<(Span, bool)> {
        if self.selection.filters().compensate {
            self.user.tell("Labels, values, exceptions and locks are left out: they do not fit compensated times.");
            return None;
        }
        clip(self.selection, span).map(|clipped| (clipped, clipped != span))
    }
}

impl Art5<'_> {
    pub(super) fn note_labels(&mut self, copy: &mut Copying) -> Result {
        for label in copy.selection.all_kept::<Label>() {
            let label = label?;
            let Some((span, is_cut)) = copy.place(label.span) else { continue };
            let thread = self.thread_id(copy, label.thread);
            let method = label.method.and_then(|id| self.renumber(copy, id));
            self.annotate(Label {
                thread,
                span,
                method,
                number: copy.number(label.number),
                partial: label.partial || is_cut,
                ..label
            })?;
        }
        Ok(())
    }

    pub(super) fn note_label_counts(&mut self, copy: &mut Copying) -> Result {
        for count in copy.selection.trace().all_annotations::<LabelCount>() {
            let count = count?;
            let method = count.method.and_then(|id| self.renumber(copy, id));
            self.annotate(LabelCount { method, ..count })?;
        }
        Ok(())
    }

    pub(super) fn note_tasks(&mut self, copy: &mut Copying) -> Result {
        for task in copy.selection.all_kept::<Task>() {
            let task = task?;
            let Some((span, is_cut)) = copy.place(task.span) else { continue };
            let [thread, origin] = [task.thread, task.origin].map(|thread| self.thread_id(copy, thread));
            let number = copy.number(task.number);
            self.annotate(Task { thread, span, origin, number, partial: task.partial || is_cut, ..task })?;
        }
        Ok(())
    }

    pub(super) fn note_suspensions(&mut self, copy: &mut Copying) -> Result {
        for suspension in copy.selection.all_kept::<Suspension>() {
            let suspension = suspension?;
            let is_placed = copy.place(Span { start_ns: suspension.at_ns, duration_ns: 0 }).is_some();
            let Some(method) = self.renumber(copy, suspension.method).filter(|_| is_placed) else { continue };
            let thread = self.thread_id(copy, suspension.thread);
            let awaited = suspension.awaited.and_then(|id| self.renumber(copy, id));
            self.annotate(Suspension { thread, method, awaited, ..suspension })?;
        }
        Ok(())
    }

    pub(super) fn note_test_counts(&mut self, copy: &mut Copying) -> Result {
        for counts in copy.selection.trace().all_annotations::<TestCounts>() {
            let counts = counts?;
            let calls = counts.calls.iter().filter_map(|&((caller, callee), calls)| {
                Some(((caller.and_then(|id| self.renumber(copy, id)), self.renumber(copy, callee)?), calls))
            });
            let calls = calls.collect();
            self.annotate(TestCounts { number: copy.number(counts.number), calls, ..counts })?;
        }
        Ok(())
    }

    pub(super) fn note_captures(&mut self, copy: &mut Copying) -> Result {
        let selection = copy.selection;
        for capture in selection.all_kept::<Capture>() {
            let capture = capture?;
            let method = selection.trace().method_index(capture.method).filter(|method| !selection.is_hidden(*method));
            let Some((method, (span, is_cut))) = method.zip(copy.place(capture.span)) else { continue };
            let thread = self.thread_id(copy, capture.thread);
            let method = self.method_id(copy, selection.translate(method));
            self.annotate(Capture { thread, span, method, partial: capture.partial || is_cut, ..capture })?;
        }
        Ok(())
    }

    pub(super) fn note_thrown(&mut self, copy: &mut Copying) -> Result {
        for thrown in copy.selection.all_kept::<Thrown>() {
            let thrown = thrown?;
            let Some((span, _)) = copy.place(thrown.span) else { continue };
            let thread = thrown.thread.map(|thread| self.thread_id(copy, thread));
            let site = thrown.site.and_then(|id| self.renumber(copy, id));
            let class = copy.selection.restored_class(&thrown.class).into();
            self.annotate(Thrown { thread, span, class, site, ..thrown })?;
        }
        Ok(())
    }

    pub(super) fn note_contentions(&mut self, copy: &mut Copying) -> Result {
        for contention in copy.selection.all_kept::<Contention>() {
            let contention = contention?;
            let Some((span, _)) = copy.place(contention.span) else { continue };
            let thread = self.thread_id(copy, contention.thread);
            let holders =
                contention.holders.iter().map(|&(holder, at_ns)| (self.thread_id(copy, holder), at_ns)).collect();
            self.annotate(Contention { thread, span, holders, ..contention })?;
        }
        Ok(())
    }
}

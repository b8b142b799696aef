//! What becomes of each kind of note and annotation, with its methods and threads renumbered.

use callreel_analysis::{AllocationEntry, CaveatKind, CountedEdge, Selection};
use callreel_art::note::Kind;
use callreel_art::write::packets;
use callreel_model::ThreadId;
use callreel_model::note::{
    Allocation, AnnotationKind, Code, EdgeCount, Loss, LossCause, Note, ProbesRemoved, Survivor, Trigger, Wait,
};
use callreel_source::Progress;

use super::{Art5, Copying, awaited, clip};
use crate::error::Result;

impl Copying<'_> {
    /// Whether the calls keep the places and the times that waits and pauses refer to.
    fn keeps_times(&self) -> bool {
        let filters = self.selection.filters();
        filters.focus.is_empty() && filters.hide.is_empty() && !filters.compensate && self.clocks.has_wall()
    }
}

impl Art5<'_> {
    /// The match names every kind, so that a new one cannot be dropped unnoticed.
    pub(super) fn carry(&mut self, kind: Kind, copy: &mut Copying, progress: &dyn Progress) -> Result {
        let selection = copy.selection;
        let notes = selection.trace().notes();
        match kind {
            Kind::Settings => self.note_settings(selection),
            Kind::Block => self.write_events(copy, progress)?,
            Kind::Loss => self.note_losses(selection),
            Kind::Warning => self.note_warnings(selection),
            Kind::Skipped => self.copy_all(&notes.skipped, Note::Skipped),
            Kind::PatternMatches => self.copy_all(&notes.patterns, Note::PatternMatches),
            Kind::Sampling => self.copy_all(notes.sampling.as_slice(), Note::Sampling),
            Kind::Paused => self.copy_all(&notes.paused, Note::Paused),
            Kind::CodeUnloaded => self.copy_all(&notes.unloaded_codes, Note::CodeUnloaded),
            Kind::RingStart => {
                self.copy_all(notes.ring_start_ns.as_slice(), Note::RingStart);
                self.ring_start_ns = self.ring_start_ns.into_iter().chain(notes.ring_start_ns).min();
            }
            Kind::GcPause => self.keep_gc_pauses(copy),
            Kind::Edge => self.note_edges(copy),
            Kind::Trigger => self.note_trigger(copy),
            Kind::ProbesRemoved => self.note_removed_probes(copy),
            Kind::Code => self.note_code(copy),
            Kind::Counting => self.note_countings(copy),
            Kind::Counts => self.note_counts(copy),
            Kind::Samples => self.note_samples(copy)?,
            Kind::Annotations => AnnotationKind::ALL.iter().try_for_each(|kind| match kind {
                AnnotationKind::Wait => self.note_waits(copy),
                AnnotationKind::Allocation => self.note_allocations(copy),
                AnnotationKind::Label => self.note_labels(copy),
                AnnotationKind::LabelCount => self.note_label_counts(copy),
                AnnotationKind::Capture => self.note_captures(copy),
                AnnotationKind::Thrown => self.note_thrown(copy),
                AnnotationKind::Contention => self.note_contentions(copy),
                AnnotationKind::Task => self.note_tasks(copy),
                AnnotationKind::TestCounts => self.note_test_counts(copy),
                AnnotationKind::Suspension => self.note_suspensions(copy),
                // These share the ids of the allocations, and go with them.
                AnnotationKind::Survivor => Ok(()),
            })?,
            // These go with the first method or annotation that needs them.
            Kind::Interpolated | Kind::Stack | Kind::AllocatedClass | Kind::WaitStack => {}
            // The summary has this time, and the others were read as annotations.
            Kind::AliveAt | Kind::Wait | Kind::Allocation => {}
        }
        Ok(())
    }

    fn copy_all<T: Clone>(&mut self, all: &[T], note: fn(T) -> Note) {
        all.iter().for_each(|one| self.notes.push(&note(one.clone())));
    }

    pub(super) fn thread_id(&mut self, copy: &mut Copying, in_trace: ThreadId) -> ThreadId {
        *copy.threads.entry(in_trace).or_insert_with(|| {
            let id = ThreadId(self.ids.take(in_trace.0, u32::MAX));
            packets::thread(&mut self.packets, id, &copy.selection.trace().thread_name(in_trace));
            id
        })
    }

    fn note_losses(&mut self, selection: &Selection) {
        let facts = selection.trace().facts();
        let cut = facts.cut.iter().map(|cut| format!("It was converted from a file of which this was said: {cut}"));
        for message in cut.chain(facts.losses.iter().cloned()) {
            let recorded = selection.trace().notes().losses.iter().find(|loss| loss.message == message).cloned();
            let loss = recorded.unwrap_or(Loss { cause: LossCause::Other, at_ns: facts.duration_ns, message });
            self.notes.push(&Note::Loss(loss));
        }
    }

    /// The other caveats follow from the settings and the blocks.
    fn note_warnings(&mut self, selection: &Selection) {
        let repairs = selection.trace().facts().repairs;
        let has_lasting_repairs = repairs.stray_exits + repairs.backward_steps > 0;
        for caveat in selection.caveats() {
            if matches!(caveat.kind, CaveatKind::Compensated | CaveatKind::Warning) {
                self.notes.push(&Note::Warning(caveat.message));
            } else if caveat.kind == CaveatKind::Repaired && has_lasting_repairs {
                self.notes.push(&Note::Warning(format!("Before it was converted: {caveat}")));
            }
        }
    }

    fn keep_gc_pauses(&mut self, copy: &Copying) {
        let selection = copy.selection;
        let pauses = &selection.trace().notes().gc_pauses;
        if copy.keeps_times() || selection.has_sampled_stacks() && copy.clocks.has_wall() {
            self.gc_pauses.extend(pauses.iter().filter_map(|pause| clip(selection, *pause)));
        } else if selection.has_waits() || !pauses.is_empty() {
            copy.user.tell("Waits and GC pauses are left out: they do not fit calls that were filtered or timed anew.");
        }
    }

    fn note_edges(&mut self, copy: &mut Copying) {
        for &CountedEdge { caller, callee, calls, unwinds, partial } in copy.selection.counted_edges() {
            let caller = caller.map(|caller| self.method_id(copy, caller));
            let callee = self.method_id(copy, callee);
            self.notes.push(&Note::Edge(EdgeCount { caller, callee, calls, unwinds, partial }));
        }
    }

    fn note_removed_probes(&mut self, copy: &mut Copying) {
        for (method, at_ns) in copy.selection.removed_probes() {
            let method = self.method_id(copy, method);
            self.notes.push(&Note::ProbesRemoved(ProbesRemoved { method, at_ns }));
        }
    }

    fn note_trigger(&mut self, copy: &mut Copying) {
        let Some(call) = copy.selection.triggering_call() else { return };
        let method = self.method_id(copy, call.method);
        let thread = self.thread_id(copy, call.note.thread);
        self.notes.push(&Note::Trigger(Trigger { thread, method, ..call.note.clone() }));
        if std::mem::replace(&mut self.has_trigger, true) {
            copy.user.tell("A file marks one triggering call, so only that of the last trace is kept.");
        }
    }

    /// Code belongs to no thread or stack, and outlasts any time range, so all of it is kept.
    fn note_code(&mut self, copy: &mut Copying) {
        let selection = copy.selection;
        for code in &selection.trace().notes().codes {
            if let Some(method) = selection.trace().method_index(code.method) {
                let method = self.method_id(copy, selection.translate(method));
                self.notes.push(&Note::Code(Code { method, ..code.clone() }));
            }
        }
    }

    fn note_waits(&mut self, copy: &mut Copying) -> Result {
        let selection = copy.selection;
        if selection.has_sampled_stacks() {
            return self.note_waits_with_stacks(copy);
        } else if !copy.keeps_times() {
            return Ok(());
        }
        for wait in selection.all_kept::<Wait>() {
            let wait = wait?;
            if let Some((&thread, span)) = copy.threads.get(&wait.thread).zip(clip(selection, wait.span)) {
                let method = wait.method.and_then(|id| selection.trace().method_index(id));
                let method = method.and_then(|method| copy.methods[selection.translate(method).get()]);
                self.annotate(Wait {
                    thread,
                    kind: wait.kind,
                    span,
                    method,
                    stack: None,
                    awaits: awaited(selection, &wait),
                })?;
            }
        }
        Ok(())
    }

    fn note_allocations(&mut self, copy: &mut Copying) -> Result {
        let log = copy.selection.allocation_log()?;
        for caveat in log.caveats()?.into_iter().filter(|caveat| caveat.kind == CaveatKind::Warning) {
            copy.user.tell(&caveat.message);
            self.notes.push(&Note::Warning(caveat.message));
        }
        let mut classes = vec![None; log.classes().len()];
        let mut stacks = vec![None; log.stacks().len()];
        for entry in log.entries() {
            let entry = entry?;
            let class = *classes[entry.class]
                .get_or_insert_with(|| self.allocations.class(&log.classes()[entry.class], &mut self.notes));
            let stack = entry.stack.map(|index| {
                *stacks[index].get_or_insert_with(|| {
                    let stack = &log.stacks()[index];
                    let frames = stack.frames.iter().map(|frame| self.method_id(copy, *frame)).collect();
                    self.allocations.stack(stack, frames, &mut self.notes)
                })
            });
            let thread = entry.thread.map(|thread| self.thread_id(copy, thread));
            if let Some(single) = self.allocations.add(entry, (thread, class, stack)) {
                self.annotate(single)?;
            }
        }
        for entry in log.survivors() {
            let AllocationEntry { thread, at_ns, class, stack, count, bytes, exact } = entry?;
            let Some(class) = classes[class] else { continue };
            let thread = thread.map(|thread| self.thread_id(copy, thread));
            let stack = stack.and_then(|stack| stacks[stack]);
            self.annotate(Survivor { allocation: Allocation { thread, at_ns, class, stack, count, bytes, exact } })?;
        }
        let ids = |&(class, stack): &(usize, usize)| classes[class].zip(stacks[stack]);
        self.allocations.end_trace(log.unfollowed().map(|unfollowed| unfollowed.iter().filter_map(ids)));
        Ok(())
    }
}

//! The notes that stand beside the calls, with their methods and threads renumbered.

use callreel_analysis::{CaveatKind, Selection};
use callreel_art::write::packets;
use callreel_model::ThreadId;
use callreel_model::note::{Code, Note, ProbesRemoved, Trigger};
use foldhash::HashMap;

use super::{Art5, Listed};
use crate::export::User;

/// The output's id for each of the trace's threads that it has.
pub(super) type ThreadIds = HashMap<ThreadId, ThreadId>;

impl Art5<'_> {
    pub(super) fn thread_id(&mut self, selection: &Selection, threads: &mut ThreadIds, in_trace: ThreadId) -> ThreadId {
        *threads.entry(in_trace).or_insert_with(|| {
            let id = ThreadId(self.ids.take(in_trace.0, u32::MAX));
            packets::thread(&mut self.packets, id, &selection.trace().thread_name(in_trace));
            id
        })
    }

    pub(super) fn note_interruptions(
        &mut self,
        selection: &Selection,
        listed: &mut Listed,
        threads: &mut ThreadIds,
        user: &User,
    ) {
        let notes = selection.trace().notes();
        notes.paused.iter().for_each(|span| self.notes.push(&Note::Paused(*span)));
        notes.ring_start_ns.iter().for_each(|at_ns| self.notes.push(&Note::RingStart(*at_ns)));
        self.ring_start_ns = self.ring_start_ns.into_iter().chain(notes.ring_start_ns).min();
        for (method, at_ns) in selection.removed_probes() {
            let method = self.method_id(selection, listed, method);
            self.notes.push(&Note::ProbesRemoved(ProbesRemoved { method, at_ns }));
        }
        if let Some(call) = selection.triggering_call() {
            let method = self.method_id(selection, listed, call.method);
            let thread = self.thread_id(selection, threads, call.note.thread);
            self.notes.push(&Note::Trigger(Trigger { thread, method, ..call.note.clone() }));
            if std::mem::replace(&mut self.has_trigger, true) {
                user.tell("A file marks one triggering call, so only that of the last trace is kept.");
            }
        }
    }

    pub(super) fn note_allocations(
        &mut self,
        selection: &Selection,
        listed: &mut Listed,
        threads: &mut ThreadIds,
        user: &User,
    ) {
        let log = selection.allocation_log();
        for caveat in log.caveats().into_iter().filter(|caveat| caveat.kind == CaveatKind::Warning) {
            user.tell(&caveat.message);
            self.notes.push(&Note::Warning(caveat.message));
        }
        let (mut classes, mut stacks) = (vec![None; log.classes().len()], vec![None; log.stacks().len()]);
        for entry in log.entries() {
            let class = *classes[entry.class]
                .get_or_insert_with(|| self.allocations.class(&log.classes()[entry.class], &mut self.notes));
            let stack = entry.stack.map(|index| {
                *stacks[index].get_or_insert_with(|| {
                    let stack = &log.stacks()[index];
                    let frames = stack.frames.iter().map(|frame| self.method_id(selection, listed, *frame)).collect();
                    self.allocations.stack(stack, frames, &mut self.notes)
                })
            });
            let thread = entry.thread.map(|thread| self.thread_id(selection, threads, thread));
            self.allocations.add(entry, (thread, class, stack), &mut self.notes);
        }
    }

    /// Code belongs to no thread or stack, and outlasts any time range, so all of it is kept.
    pub(super) fn note_code(&mut self, selection: &Selection, listed: &mut Listed) {
        let (trace, notes) = (selection.trace(), selection.trace().notes());
        for code in &notes.codes {
            if let Some(method) = trace.method_index(code.method) {
                let method = self.method_id(selection, listed, selection.translate(method));
                self.notes.push(&Note::Code(Code { method, ..code.clone() }));
            }
        }
        notes.unloaded_codes.iter().for_each(|unloaded| self.notes.push(&Note::CodeUnloaded(*unloaded)));
    }
}

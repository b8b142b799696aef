//! What controlling a recording did to it: pauses, a ring, a trigger, and probes that were removed.

use callreel_model::note::{ProbesRemoved, Trigger};
use callreel_model::{Call, Exit, MethodId, MethodIndex, ThreadIndex};

use crate::text::readable_name;
use crate::units::{counted, duration};
use crate::{Caveat, CaveatKind, Selection};

/// The call for which a ring was saved.
#[derive(Clone, Copy, Debug)]
pub struct TriggeringCall<'a> {
    pub note: &'a Trigger,
    /// `None` if the ring kept none of its thread's events.
    pub thread: Option<ThreadIndex>,
    /// In the selection's table.
    pub method: MethodIndex,
}

impl TriggeringCall<'_> {
    pub fn end_ns(&self) -> u64 {
        self.note.span.start_ns.saturating_add(self.note.span.duration_ns)
    }
}

impl Selection {
    pub fn triggering_call(&self) -> Option<TriggeringCall<'_>> {
        let note = self.trace().notes().trigger.as_ref()?;
        let thread = self.trace().thread_index(note.thread);
        let method = self.noted_method(note.method)?;
        Some(TriggeringCall { note, thread, method })
    }

    /// Whether a call of a walk is that one, or the part of it that the ring and the time range have left.
    #[inline]
    pub fn is_triggering(&self, trigger: &TriggeringCall, thread: ThreadIndex, call: &Call, exit: &Exit) -> bool {
        if call.method != trigger.method || Some(thread) != trigger.thread {
            return false;
        }
        let clocks = self.trace().facts().clocks;
        let filters = self.filters();
        let entered = call.entered.main_ns(clocks);
        let left = exit.at.main_ns(clocks);
        let start = trigger.note.span.start_ns;
        let end = trigger.end_ns().min(filters.until_ns.unwrap_or(u64::MAX));
        left == end && (entered == start || call.partial && entered > start)
    }

    /// In the order of the file, with each method's index in the selection's table.
    pub fn removed_probes(&self) -> impl Iterator<Item = (MethodIndex, u64)> {
        let notes = self.trace().notes().probes_removed.iter();
        notes.filter_map(|&ProbesRemoved { method, at_ns }| Some((self.noted_method(method)?, at_ns)))
    }

    /// For each method, whether its count is a lower bound: it lost its probes, or counters cannot follow the filters.
    pub fn lower_bounds(&self) -> Vec<bool> {
        let mut flags: Vec<_> = self.counters().iter().map(|counter| counter.is_lower_bound).collect();
        self.removed_probes().for_each(|(method, _)| flags[method.get()] = true);
        flags
    }

    /// The selection's index of a method that a note names.
    pub fn noted_method(&self, id: MethodId) -> Option<MethodIndex> {
        self.trace().method_index(id).map(|method| self.translate(method))
    }

    pub(crate) fn interruptions(&self) -> Vec<Caveat> {
        let notes = self.trace().notes();
        let paused = (!notes.paused.is_empty()).then(|| {
            let total = duration(notes.paused.iter().map(|span| span.duration_ns).fold(0, u64::saturating_add));
            let times = counted(notes.paused.len() as u64, "time");
            format!("Recording was paused {times}, for {total} in all, and nothing of that time is in the trace.")
        });
        let ring = notes.ring_start_ns.filter(|start| *start > 0).map(|start| {
            let some =
                if self.trace().facts().start_ns < start { ", but for a few that the ring still had" } else { "" };
            format!("The trace was saved from a ring and begins at {}; earlier calls are gone{some}.", duration(start))
        });
        let removed = (!notes.probes_removed.is_empty()).then(|| {
            format!(
                "--max-overhead removed the probes of {}, whose counts are lower bounds and whose later time is their \
                 callers'; `callreel info` says which and when.",
                counted(notes.probes_removed.len() as u64, "method")
            )
        });
        let trigger = self.triggering_call().map(|TriggeringCall { note, method, .. }| {
            format!(
                "It was saved by --when '{}': {} on thread {} began at {} and {} {}.",
                note.rule,
                readable_name(self.method(method)),
                self.trace().thread_name(note.thread),
                duration(note.span.start_ns),
                match (note.is_running, note.threw) {
                    (true, _) => "was still running after",
                    (_, true) => "threw after",
                    _ => "took",
                },
                duration(note.span.duration_ns)
            )
        });
        let all = [
            (CaveatKind::Paused, paused),
            (CaveatKind::Ring, ring),
            (CaveatKind::Trigger, trigger),
            (CaveatKind::ProbesRemoved, removed),
        ];
        all.into_iter().filter_map(|(kind, message)| Some(Caveat { kind, message: message? })).collect()
    }
}

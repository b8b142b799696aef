//! The counters of `--mode auto`.

use callreel_model::MethodId;
use callreel_model::note::{Counting, Counts, MethodCount, Note};

use super::{Art5, Copying};

impl Art5<'_> {
    /// From an id in the trace to one in the output. `None` for a hidden method.
    pub(super) fn renumber(&mut self, copy: &mut Copying, id: MethodId) -> Option<MethodId> {
        let selection = copy.selection;
        let method = selection.trace().method_index(id).filter(|method| !selection.is_hidden(*method))?;
        Some(self.method_id(copy, selection.translate(method)))
    }

    pub(super) fn note_countings(&mut self, copy: &mut Copying) {
        for counting in &copy.selection.trace().notes().countings {
            if let Some(method) = self.renumber(copy, counting.method) {
                self.notes.push(&Note::Counting(Counting { method, ..*counting }));
            }
        }
    }

    /// Counts that the filters may or may not keep are left out, and the settings say so.
    pub(super) fn note_counts(&mut self, copy: &mut Copying) {
        let selection = copy.selection;
        if self.is_whole_copy(selection) {
            for counts in &selection.trace().notes().counts {
                let renumbered =
                    |count: &MethodCount| Some(MethodCount { method: self.renumber(copy, count.method)?, ..*count });
                let methods = counts.methods.iter().filter_map(renumbered).collect();
                self.notes.push(&Note::Counts(Counts { span: counts.span, methods }));
            }
            return;
        }
        for kept in selection.kept_counts().chunk_by(|one, other| one.span == other.span) {
            let span = kept[0].span;
            let mut methods = Vec::new();
            for count in kept {
                let method = self.method_id(copy, count.method);
                methods.push(MethodCount { method, calls: count.calls, unwinds: count.unwinds });
            }
            self.notes.push(&Note::Counts(Counts { span, methods }));
            self.counts_start_ns = Some(span.start_ns.min(self.counts_start_ns.unwrap_or(u64::MAX)));
        }
    }

    /// A reader drops the counts before a ring's start, and in a merge those may be another trace's.
    pub(super) fn keep_counts_before_ring(&mut self) {
        if let Some(start_ns) = self.counts_start_ns.filter(|start_ns| Some(*start_ns) < self.ring_start_ns) {
            self.notes.push(&Note::RingStart(start_ns));
            self.notes.push(&Note::Warning("Some of the merged traces were saved from rings, and begin late.".into()));
        }
    }
}

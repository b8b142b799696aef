//! Time in which threads could not run, by kind and by the method that was innermost.

use callreel_model::note::{Wait, WaitKind};
use callreel_model::{MethodIndex, ThreadIndex};
use callreel_source::SourceError;
use foldhash::HashMap;

use crate::Selection;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct WaitTotals {
    ns: [u64; WaitKind::ALL.len()],
}

impl WaitTotals {
    pub fn add(&mut self, kind: WaitKind, ns: u64) {
        self.ns[kind as usize] = self.ns[kind as usize].saturating_add(ns);
    }

    pub fn absorb(&mut self, other: &Self) {
        other.by_kind().for_each(|(kind, ns)| self.add(kind, ns));
    }

    /// The kinds that took any time.
    pub fn by_kind(&self) -> impl Iterator<Item = (WaitKind, u64)> {
        WaitKind::ALL.into_iter().zip(self.ns).filter(|(_, ns)| *ns > 0)
    }

    pub fn total_ns(&self) -> u64 {
        self.ns.into_iter().fold(0, u64::saturating_add)
    }
}

impl Selection {
    /// A thread's waits in order, unfiltered.
    pub fn recorded_waits(&self, thread: ThreadIndex) -> &[Wait] {
        let (waits, id) = (&self.trace().notes().waits, self.thread(thread).id);
        &waits[waits.partition_point(|wait| wait.thread < id)..waits.partition_point(|wait| wait.thread <= id)]
    }

    /// Calls `each` with the waits inside the selection's calls: the thread, the innermost method, the kind and the time.
    pub(crate) fn attribute_waits(
        &self,
        mut each: impl FnMut(ThreadIndex, MethodIndex, WaitKind, u64),
    ) -> Result<(), SourceError> {
        for &thread in self.threads() {
            for wait in self.recorded_waits(thread) {
                let method = wait.method.and_then(|id| self.trace().method_index(id));
                if let (Some(method), Some((_, ns))) = (method, self.clip(wait)) {
                    each(thread, self.translate(method), wait.kind, ns);
                }
            }
        }
        Ok(())
    }

    pub(crate) fn waits_by_method(&self) -> Result<HashMap<MethodIndex, WaitTotals>, SourceError> {
        let mut totals = HashMap::<_, WaitTotals>::default();
        self.attribute_waits(|_, method, kind, ns| totals.entry(method).or_default().add(kind, ns))?;
        Ok(totals)
    }

    /// The start and the length of the part of a wait that is inside the time range.
    fn clip(&self, wait: &Wait) -> Option<(u64, u64)> {
        let start = wait.span.start_ns.max(self.filters().from_ns.unwrap_or(0));
        let end =
            wait.span.start_ns.saturating_add(wait.span.duration_ns).min(self.filters().until_ns.unwrap_or(u64::MAX));
        (start < end).then(|| (start, end - start))
    }
}

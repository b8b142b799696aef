//! Writes the allocations of any number of traces as the notes of one.

use std::collections::BTreeMap;

use callreel_analysis::{AllocationEntry, AllocationStack};
use callreel_art::note::NoteWriter;
use callreel_model::note::{AllocatedClass, Allocation, Note, Stack, Survivor};
use callreel_model::{MethodId, ThreadId};
use foldhash::HashMap;

#[derive(Default)]
pub(crate) struct AllocationNotes {
    classes: HashMap<String, u32>,
    stacks: u32,
    /// By class and time. In a file they include the traced allocations, so they wait until all those are known.
    totals: BTreeMap<(u32, u64), Allocation>,
    /// In a merge, a later trace may bring the total that covers one.
    deferred: Option<Vec<Allocation>>,
    /// The classes and stacks that `--live` could not follow. `None` before the first trace with `--live`.
    unfollowed: Option<Vec<(u32, u32)>>,
    has_trace_without_live: bool,
}

impl AllocationNotes {
    pub fn new(merges: bool) -> Self {
        Self { deferred: merges.then(Vec::new), ..Self::default() }
    }

    pub fn class(&mut self, name: &str, notes: &mut NoteWriter) -> u32 {
        let id = self.classes.len() as u32;
        *self.classes.entry(name.to_owned()).or_insert_with(|| {
            notes.push(&Note::AllocatedClass(AllocatedClass { id, name: name.to_owned() }));
            id
        })
    }

    pub fn stack(&mut self, stack: &AllocationStack, frames: Vec<MethodId>, notes: &mut NoteWriter) -> u32 {
        self.stacks += 1;
        notes.push(&Note::Stack(Stack { id: self.stacks, frames, is_cut: stack.is_cut }));
        self.stacks
    }

    /// Takes a trace's totals first, and returns what can be written at once. The ids are those of the output.
    pub fn add(
        &mut self,
        AllocationEntry { at_ns, count, bytes, exact, .. }: AllocationEntry,
        (thread, class, stack): (Option<ThreadId>, u32, Option<u32>),
    ) -> Option<Allocation> {
        let allocation = Allocation { thread, at_ns, class, stack, count, bytes, exact };
        if allocation.is_total() {
            self.add_to_total(at_ns, &allocation);
            return None;
        }
        match &mut self.deferred {
            _ if !exact => {}
            Some(deferred) => deferred.push(allocation),
            None => self.add_to_covering_total(&allocation),
        }
        Some(allocation)
    }

    pub fn end_trace(&mut self, unfollowed: Option<impl Iterator<Item = (u32, u32)>>) {
        match unfollowed {
            Some(unfollowed) => self.unfollowed.get_or_insert_default().extend(unfollowed),
            None => self.has_trace_without_live = true,
        }
    }

    fn add_to_covering_total(&mut self, traced: &Allocation) {
        let covering = self.totals.range((traced.class, traced.at_ns)..=(traced.class, u64::MAX)).next();
        if let Some((&(_, at_ns), _)) = covering {
            self.add_to_total(at_ns, traced);
        }
    }

    fn add_to_total(&mut self, at_ns: u64, &Allocation { class, count, bytes, .. }: &Allocation) {
        let empty = Allocation { at_ns, class, exact: true, ..Allocation::default() };
        let total = self.totals.entry((class, at_ns)).or_insert(empty);
        total.count = total.count.saturating_add(count);
        total.bytes = total.bytes.saturating_add(bytes);
    }

    pub fn finish(mut self, notes: &mut NoteWriter) {
        for traced in self.deferred.take().unwrap_or_default() {
            self.add_to_covering_total(&traced);
        }
        self.totals.into_values().for_each(|total| notes.push(&Note::from(total)));
        if let Some(unfollowed) = self.unfollowed.filter(|_| !self.has_trace_without_live) {
            let marks = unfollowed.into_iter().map(|(class, stack)| Allocation {
                class,
                stack: Some(stack),
                ..Allocation::default()
            });
            marks
                .chain([Allocation::default()])
                .for_each(|allocation| notes.push(&Note::from(Survivor { allocation })));
        }
    }
}

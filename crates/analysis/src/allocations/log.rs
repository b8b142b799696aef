//! The single allocations of one selection.

use callreel_model::note::{Allocation, Stack};
use callreel_model::{MethodIndex, ThreadId};
use foldhash::{HashMap, HashSet};
use indexmap::IndexSet;

use super::totals::{is_total, remainders};
use crate::units::counted;
use crate::{Caveat, CaveatKind, Selection};

/// One allocation, or several of one class. No object is in two entries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AllocationEntry {
    /// `None` for a total over all threads, which covers the time since the class's previous total.
    pub thread: Option<ThreadId>,
    pub at_ns: u64,
    /// In [`AllocationLog::classes`].
    pub class: usize,
    /// In [`AllocationLog::stacks`]. `None` if no stack was recorded, as for a total.
    pub stack: Option<usize>,
    pub count: u64,
    pub bytes: u64,
    /// False if the figures are scaled up from a sample.
    pub exact: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct AllocationStack {
    /// In [`Selection::methods`], innermost first.
    pub frames: Vec<MethodIndex>,
    /// It had more frames at its outer end.
    pub is_cut: bool,
}

pub struct AllocationLog<'a> {
    selection: &'a Selection,
    classes: IndexSet<String>,
    class_of: HashMap<u32, usize>,
    stacks: Vec<AllocationStack>,
    /// `None` for a stack that `--focus` drops.
    stack_of: HashMap<u32, Option<usize>>,
    threads: HashSet<ThreadId>,
    /// The totals less the traced allocations, by time.
    remainders: Vec<Allocation>,
    /// Their estimates would repeat what the totals say.
    classes_with_totals: HashSet<usize>,
    unlisted_classes: u64,
}

impl Selection {
    pub fn has_allocations(&self) -> bool {
        !self.trace().notes().allocations.is_empty()
    }

    /// Whether it has totals by class, and so is not limited to the classes that were traced.
    pub fn counts_all_allocations(&self) -> bool {
        self.trace().notes().allocations.iter().any(is_total)
    }

    pub fn allocation_log(&self) -> AllocationLog<'_> {
        let (notes, mapping) = (self.trace().notes(), self.filters().mapping.as_ref());
        let (mut classes, mut class_of, mut unlisted_classes) = (IndexSet::new(), HashMap::default(), 0);
        for class in &notes.allocated_classes {
            let name = mapping.map_or_else(|| class.name.clone(), |mapping| mapping.restore_class(&class.name));
            class_of.insert(class.id, classes.insert_full(name).0);
        }
        let mut threads = HashSet::default();
        for note in &notes.allocations {
            class_of.entry(note.class).or_insert_with(|| {
                unlisted_classes += 1;
                classes.insert_full(format!("(unknown class {})", note.class)).0
            });
            threads.extend(note.thread);
        }
        threads.retain(|thread| self.keeps_thread(*thread));
        let mut stacks = IndexSet::<_, foldhash::fast::RandomState>::default();
        let stack_of =
            notes.stacks.iter().map(|stack| (stack.id, self.filter_stack(stack).map(|it| stacks.insert_full(it).0)));
        let stack_of = stack_of.collect();
        let totals = remainders(&notes.allocations, |id| class_of[&id]);
        let classes_with_totals = totals.keys().copied().collect();
        let mut remainders: Vec<_> = totals.into_values().flatten().collect();
        remainders.sort_by_key(|total| (total.at_ns, total.class));
        let stacks = stacks.into_iter().collect();
        AllocationLog {
            selection: self,
            classes,
            class_of,
            stacks,
            stack_of,
            threads,
            remainders,
            classes_with_totals,
            unlisted_classes,
        }
    }

    /// As with calls, `--focus` keeps its outermost match and what that calls.
    fn filter_stack(&self, stack: &Stack) -> Option<AllocationStack> {
        let mut frames: Vec<_> = stack.frames.iter().filter_map(|id| self.trace().method_index(*id)).collect();
        let is_focused = !self.filters().focus.is_empty();
        if is_focused {
            frames.truncate(frames.iter().rposition(|frame| self.is_focus(*frame))? + 1);
        }
        let frames = frames.into_iter().filter(|frame| !self.is_hidden(*frame)).map(|frame| self.translate(frame));
        Some(AllocationStack { frames: frames.collect(), is_cut: stack.is_cut && !is_focused })
    }
}

impl AllocationLog<'_> {
    /// Distinct names, as in source code. Some may have no entries.
    pub fn classes(&self) -> &IndexSet<String> {
        &self.classes
    }

    /// Distinct, and already filtered. Some may have no entries.
    pub fn stacks(&self) -> &[AllocationStack] {
        &self.stacks
    }

    /// Those that pass the filters: each thread's in order of time, and then the totals.
    /// [`Trace::thread_name`](callreel_source::Trace::thread_name) names their threads, which may have no calls.
    pub fn entries(&self) -> impl Iterator<Item = AllocationEntry> {
        let single = self.selection.trace().notes().allocations.iter().filter(|note| !is_total(note));
        single.chain(&self.remainders).filter_map(|note| self.entry(note))
    }

    fn entry(&self, note: &Allocation) -> Option<AllocationEntry> {
        let (filters, &Allocation { thread, at_ns, count, bytes, exact, .. }) = (self.selection.filters(), note);
        let class = self.class_of[&note.class];
        let stack = match note.stack.and_then(|id| self.stack_of.get(&id)) {
            Some(kept) => Some((*kept)?),
            None if filters.focus.is_empty() => None,
            None => return None,
        };
        let is_kept = thread.map_or(filters.threads.is_empty(), |thread| self.threads.contains(&thread))
            && filters.from_ns.is_none_or(|from| at_ns >= from)
            && filters.until_ns.is_none_or(|until| at_ns < until)
            && (exact || !self.classes_with_totals.contains(&class));
        is_kept.then_some(AllocationEntry { thread, at_ns, class, stack, count, bytes, exact })
    }

    /// What concerns the allocations alone. The selection has its own caveats.
    pub fn caveats(&self) -> Vec<Caveat> {
        let (filters, notes) = (self.selection.filters(), &self.selection.trace().notes().allocations);
        let mut caveats = Vec::new();
        let mut say = |kind, message: String| caveats.push(Caveat { kind, message });
        if self.entries().any(|entry| !entry.exact) {
            let which = if self.entries().any(|entry| entry.exact) { "Some" } else { "The" };
            say(CaveatKind::Estimated, format!("{which} allocation figures are estimates: not every object was seen."));
        }
        let has_totals = !self.remainders.is_empty();
        if has_totals && filters.threads.len() + filters.focus.len() > 0 {
            let message = "Totals by class have no thread and no stack, so --thread and --focus leave them out.";
            say(CaveatKind::Warning, message.into());
        } else if has_totals && filters.from_ns.or(filters.until_ns).is_some() {
            let message = "Totals by class are written at intervals, so those at the ends of the time range count \
                           whole or not at all.";
            say(CaveatKind::Warning, message.into());
        }
        if notes.iter().any(|note| !note.exact && self.classes_with_totals.contains(&self.class_of[&note.class])) {
            say(CaveatKind::Warning, "Estimates are left out for the classes that have exact totals.".into());
        }
        let unlisted_stacks = notes.iter().filter_map(|note| note.stack).filter(|id| !self.stack_of.contains_key(id));
        let unlisted_stacks = unlisted_stacks.collect::<HashSet<_>>().len() as u64;
        for (number, noun) in [(self.unlisted_classes, "class"), (unlisted_stacks, "stack")] {
            if number > 0 {
                let what = counted(number, noun);
                say(CaveatKind::Warning, format!("Allocations name {what} that the file does not list."));
            }
        }
        caveats
    }
}

//! The single allocations of one selection.

use callreel_model::note::{Allocation, AnnotationKind, Stack, Survivor};
use callreel_model::{MethodIndex, ThreadId};
use callreel_source::SourceError;
use foldhash::{HashMap, HashSet};
use indexmap::IndexSet;

use super::totals::remainders;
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
    /// The totals less the traced allocations, by time.
    remainders: Vec<Allocation>,
    /// Their estimates would repeat what the totals say.
    classes_with_totals: HashSet<usize>,
    estimated_classes: HashSet<usize>,
    unlisted_classes: u64,
    unlisted_stacks: u64,
    /// With `--live`: each class and stack whose objects it could not follow.
    unfollowed: Option<IndexSet<(usize, usize)>>,
}

impl Selection {
    pub fn has_allocations(&self) -> bool {
        self.trace().has_annotations(AnnotationKind::Allocation)
    }

    /// Whether it has totals by class, and so is not limited to the classes that were traced.
    pub fn counts_all_allocations(&self) -> bool {
        self.trace().notes().has_allocation_totals
    }

    /// The classes that the trace lists for its allocations, with their ids and their restored names.
    pub fn allocated_classes(&self) -> impl Iterator<Item = (u32, String)> {
        self.trace().notes().allocated_classes.iter().map(|class| (class.id, self.restored_class(&class.name)))
    }

    pub fn allocation_log(&self) -> Result<AllocationLog<'_>, SourceError> {
        let mut classes = IndexSet::new();
        let mut class_of: HashMap<_, _> =
            self.allocated_classes().map(|(id, name)| (id, classes.insert_full(name).0)).collect();
        let listed_classes = class_of.len();
        let mut stacks = IndexSet::<_, foldhash::fast::RandomState>::default();
        let place = |stack: &Stack| (stack.id, self.filter_stack(stack).map(|kept| stacks.insert_full(kept).0));
        let stack_of: HashMap<_, _> = self.trace().notes().stacks.iter().map(place).collect();
        let mut totals = HashMap::<_, Vec<_>>::default();
        let mut estimated_classes = HashSet::default();
        let mut unlisted_stacks = HashSet::default();
        for note in self.trace().all_annotations::<Allocation>() {
            let note = note?;
            let unknown = || classes.insert_full(format!("(unknown class {})", note.class)).0;
            let class = *class_of.entry(note.class).or_insert_with(unknown);
            if note.is_total() {
                totals.entry(class).or_default().push(note);
            } else if !note.exact {
                estimated_classes.insert(class);
            }
            if let Some(id) = note.stack.filter(|id| !stack_of.contains_key(id)) {
                unlisted_stacks.insert(id);
            }
        }
        let mut unfollowed = IndexSet::new();
        let mut has_all_survivors = false;
        for mark in self.trace().annotations::<Survivor>(None) {
            let Allocation { class, stack, .. } = mark?.data.allocation;
            has_all_survivors |= stack.is_none();
            unfollowed.extend(class_of.get(&class).copied().zip(stack.and_then(|id| *stack_of.get(&id)?)));
        }
        Ok(AllocationLog {
            selection: self,
            unfollowed: has_all_survivors.then_some(unfollowed),
            classes,
            stacks: stacks.into_iter().collect(),
            stack_of,
            classes_with_totals: totals.keys().copied().collect(),
            remainders: remainders(self.trace(), totals, &class_of)?,
            estimated_classes,
            unlisted_classes: (class_of.len() - listed_classes) as u64,
            unlisted_stacks: unlisted_stacks.len() as u64,
            class_of,
        })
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

    /// Those that pass the filters: the totals, and then each thread's in order of time.
    /// [`Trace::thread_name`](callreel_source::Trace::thread_name) names their threads, which may have no calls.
    pub fn entries(&self) -> impl Iterator<Item = Result<AllocationEntry, SourceError>> {
        let notes = self.selection.trace().all_annotations::<Allocation>();
        let single = notes.filter(|note| !note.as_ref().is_ok_and(Allocation::is_total));
        let all = self.remainders.iter().copied().map(Ok).chain(single);
        all.filter_map(|note| note.map(|note| self.entry(&note)).transpose())
    }

    /// The entries whose objects were still reachable at the end, in the same order.
    pub fn survivors(&self) -> impl Iterator<Item = Result<AllocationEntry, SourceError>> {
        let notes = self.selection.trace().all_annotations::<Survivor>().take_while(|_| self.unfollowed.is_some());
        let entry = |Survivor { allocation }| allocation.thread.and_then(|_| self.entry(&allocation));
        notes.filter_map(move |note| note.map(entry).transpose())
    }

    /// `None` without `--live`. Otherwise each class and stack of which it is not known what stays.
    pub fn unfollowed(&self) -> Option<&IndexSet<(usize, usize)>> {
        self.unfollowed.as_ref()
    }

    fn entry(&self, note: &Allocation) -> Option<AllocationEntry> {
        let filters = self.selection.filters();
        let &Allocation { thread, at_ns, count, bytes, exact, .. } = note;
        let class = *self.class_of.get(&note.class)?;
        let stack = match note.stack.and_then(|id| self.stack_of.get(&id)) {
            Some(kept) => Some((*kept)?),
            None if filters.focus.is_empty() => None,
            None => return None,
        };
        let is_kept = thread.map_or(filters.threads.is_empty() && filters.labels.is_empty(), |thread| {
            self.selection.keeps_thread(thread) && self.selection.has_label_at(thread, at_ns)
        }) && filters.from_ns.is_none_or(|from| at_ns >= from)
            && filters.until_ns.is_none_or(|until| at_ns < until)
            && (exact || !self.classes_with_totals.contains(&class));
        is_kept.then_some(AllocationEntry { thread, at_ns, class, stack, count, bytes, exact })
    }

    /// What concerns the allocations alone. The selection has its own caveats.
    pub fn caveats(&self) -> Result<Vec<Caveat>, SourceError> {
        let filters = self.selection.filters();
        let has =
            |exact: bool| self.entries().find(|entry| !entry.as_ref().is_ok_and(|it| it.exact != exact)).transpose();
        let mut caveats = Vec::new();
        let mut say = |kind, message: String| caveats.push(Caveat { kind, message });
        if !self.estimated_classes.is_empty() && has(false)?.is_some() {
            let which = if has(true)?.is_some() { "Some" } else { "The" };
            say(CaveatKind::Estimated, format!("{which} allocation figures are estimates: not every object was seen."));
        }
        let has_totals = !self.remainders.is_empty();
        if has_totals && filters.threads.len() + filters.focus.len() + filters.labels.len() > 0 {
            let message =
                "Totals by class have no thread and no stack, so --thread, --focus and --label leave them out.";
            say(CaveatKind::Warning, message.into());
        } else if has_totals && filters.from_ns.or(filters.until_ns).is_some() {
            let message = "Totals by class are written at intervals, so those at the ends of the time range count \
                           whole or not at all.";
            say(CaveatKind::Warning, message.into());
        }
        if !self.estimated_classes.is_disjoint(&self.classes_with_totals) {
            say(CaveatKind::Warning, "Estimates are left out for the classes that have exact totals.".into());
        }
        for (number, noun) in [(self.unlisted_classes, "class"), (self.unlisted_stacks, "stack")] {
            if number > 0 {
                let what = counted(number, noun);
                say(CaveatKind::Warning, format!("Allocations name {what} that the file does not list."));
            }
        }
        Ok(caveats)
    }
}

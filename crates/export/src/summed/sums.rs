//! The calls and the allocations of all traces, as stacks over one table of frames.

use std::collections::BTreeMap;
use std::sync::Arc;

use callreel_analysis::{AllocationFigures, Allocations, CallTree, Caveat, MethodTable, Selection};
use callreel_model::Method;
use callreel_source::Progress;
use foldhash::HashMap;

use super::stacks::{Stack, stacks};
use crate::error::Result;
use crate::writer::User;
use crate::{ExportError, Options, Weight};

/// Stand in for the callers of counted calls.
const COUNTED: &str = "(counted calls)";
const AT_LEAST: &str = "(counted calls, at least)";

pub(super) struct Sums {
    tree: CallTree,
    allocations: Allocations,
    /// The calls that the tree lacks, and whether there may be more.
    counted: BTreeMap<Arc<Method>, (u64, bool)>,
    /// `None` sums both calls and allocations.
    asked: Option<Weight>,
}

/// Stacks, and the methods that they index.
pub(super) struct Stacks<'a> {
    pub list: Vec<Stack<'a>>,
    pub methods: MethodTable,
}

impl Sums {
    pub fn new(Options { by_thread, weight, .. }: Options) -> Self {
        let tree = CallTree::new(by_thread);
        let allocations = Allocations::new(by_thread);
        Self { tree, allocations, counted: BTreeMap::new(), asked: weight }
    }

    pub fn add(&mut self, selection: &Selection, progress: &dyn Progress) -> Result {
        if self.asked == Some(Weight::Calls) && selection.trace().facts().is_sampled() {
            let name = selection.trace().name();
            return Err(ExportError::Limit(format!("{name} is sampled, so it has no call counts for --weight calls")));
        }
        if self.asked.is_none_or(Weight::is_of_allocations) {
            self.allocations.add(selection)?;
        }
        if !self.asked.is_some_and(Weight::is_of_allocations) {
            self.tree.add(selection, progress)?;
            let counters = selection.methods().iter().zip(selection.counters());
            for (method, counter) in counters.filter(|(_, counter)| counter.is_counted) {
                let (calls, is_lower_bound) = self.counted.entry(method.clone()).or_default();
                *calls = calls.saturating_add(counter.calls);
                *is_lower_bound |= counter.is_lower_bound;
            }
        }
        Ok(())
    }

    pub fn has_calls(&self) -> bool {
        !self.tree.nodes().is_empty() || self.counted.values().any(|(calls, _)| *calls > 0)
    }

    pub fn has_allocations(&self) -> bool {
        !self.allocations.is_empty()
    }

    /// For a format that has one figure for each stack.
    pub fn weight(&self) -> Weight {
        self.asked.unwrap_or(if self.has_allocations() && !self.has_calls() { Weight::Bytes } else { Weight::Time })
    }

    pub fn caveats(&self) -> Vec<Caveat> {
        [self.tree.caveats(), self.allocations.caveats()].concat()
    }

    /// Those that have the figure of [`Self::weight`].
    pub fn weighed(&self, user: &User) -> Stacks<'_> {
        self.stacks(&[self.weight()], user)
    }

    /// Those of the tree, and the others that have one of these figures.
    pub fn stacks(&self, weights: &[Weight], user: &User) -> Stacks<'_> {
        let mut all = Stacks { list: stacks(&self.tree, user), methods: self.tree.methods().clone() };
        if weights.contains(&Weight::Calls) {
            self.add_counted(&mut all, user);
        }
        let with_allocations = weights.iter().any(|weight| weight.is_of_allocations());
        let mut places = HashMap::default();
        for row in if with_allocations { self.allocations.rows() } else { Vec::new() } {
            let mut caller = None;
            for (depth, method) in (1..).zip(self.frames(&row)) {
                let method = all.methods.intern(&method);
                caller = Some(*places.entry((row.thread, caller, method)).or_insert_with(|| {
                    all.list.push(Stack { caller, method, thread: row.thread, depth, ..Stack::default() });
                    all.list.len() - 1
                }));
            }
            if let Some(stack) = caller.map(|class| &mut all.list[class]) {
                stack.objects = stack.objects.saturating_add(row.count);
                stack.bytes = stack.bytes.saturating_add(row.bytes);
            }
        }
        all
    }

    fn add_counted(&self, all: &mut Stacks, user: &User) {
        let mut roots = [None; 2];
        for (method, &(calls, is_lower_bound)) in self.counted.iter().filter(|(_, (calls, _))| *calls > 0) {
            let root = *roots[usize::from(is_lower_bound)].get_or_insert_with(|| {
                let method = all.methods.intern(&named(if is_lower_bound { AT_LEAST } else { COUNTED }.into()));
                all.list.push(Stack { method, depth: 1, ..Stack::default() });
                all.list.len() - 1
            });
            let method = all.methods.intern(method);
            all.list.push(Stack { caller: Some(root), method, depth: 2, calls, ..Stack::default() });
        }
        if roots != [None; 2] {
            user.tell(format!(
                "Counted calls have no stack or thread, so their numbers stand under the frame {COUNTED}, and other \
                 stacks have only their traced calls."
            ));
        }
    }

    /// Outermost first. The class is the innermost frame, so that no viewer adds an estimate to an exact figure there.
    fn frames(&self, row: &AllocationFigures) -> impl Iterator<Item = Arc<Method>> {
        let class = named(format!("{}{}", row.class, if row.exact { "" } else { " (estimate)" }));
        let methods = row.stack.iter().rev().map(|frame| self.allocations.methods()[frame.get()].clone());
        row.is_cut.then(|| named("(deeper stacks)".into())).into_iter().chain(methods).chain([class])
    }
}

/// A frame that is no method.
fn named(class: String) -> Arc<Method> {
    Arc::new(Method { class, ..Method::default() })
}

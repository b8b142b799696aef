//! Who calls whom.

use callreel_model::{Call, CallSink, Exit, Method, MethodIndex};
use callreel_source::{Progress, SourceError};
use foldhash::fast::RandomState;
use indexmap::IndexMap;

use crate::{Figures, Fold, MethodTable, Selection};

/// The calls of one method from one caller. Of those that nest, only the outermost adds inclusive time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Edge<'a> {
    /// `None` for calls at the bottom of a thread's stack.
    pub caller: Option<&'a Method>,
    pub callee: &'a Method,
    pub figures: Figures,
}

type Pair = (Option<MethodIndex>, MethodIndex);

/// Sums any number of selections by method name.
#[derive(Default)]
pub struct CallGraph {
    methods: MethodTable,
    edges: IndexMap<Pair, Figures, RandomState>,
}

#[derive(Default)]
struct Tally {
    /// With the number of open calls.
    edges: IndexMap<Pair, (Figures, u32), RandomState>,
    /// The open calls' methods and edges.
    path: Vec<(MethodIndex, usize)>,
}

impl CallSink for Tally {
    #[inline]
    fn enter(&mut self, call: &Call) {
        let entry = self.edges.entry((self.path.last().map(|(caller, _)| *caller), call.method));
        self.path.push((call.method, entry.index()));
        entry.or_default().1 += 1;
    }

    #[inline]
    fn exit(&mut self, call: &Call, _: Option<MethodIndex>, exit: Exit) {
        let (Some((_, edge)), took) = (self.path.pop(), exit.at.since(call.entered)) else { return };
        let (figures, open) = &mut self.edges[edge];
        *open -= 1;
        figures.absorb(&Figures {
            calls: 1,
            inclusive: if *open == 0 { took } else { Default::default() },
            exclusive: took,
        });
        if let Some(&(_, outer)) = self.path.last() {
            let (figures, _) = &mut self.edges[outer];
            figures.exclusive = figures.exclusive.since(took);
        }
    }
}

impl Fold for Tally {
    fn leave(&mut self, _: &Call) {
        if let Some((_, edge)) = self.path.pop() {
            self.edges[edge].1 -= 1;
        }
    }
}

impl CallGraph {
    pub fn add(&mut self, selection: &Selection, progress: &dyn Progress) -> Result<(), SourceError> {
        let mut known = vec![None; selection.methods().len()];
        let mut intern = |index: MethodIndex| {
            *known[index.get()].get_or_insert_with(|| self.methods.intern(selection.method(index)))
        };
        for ((caller, callee), (figures, _)) in
            selection.fold(progress, Tally::default)?.into_iter().flat_map(|tally| tally.edges)
        {
            self.edges.entry((caller.map(&mut intern), intern(callee))).or_default().absorb(&figures);
        }
        Ok(())
    }

    /// By callee, then by caller.
    pub fn edges(&self) -> Vec<Edge<'_>> {
        let edges = self.edges.iter().map(|(&(caller, callee), &figures)| Edge {
            caller: caller.map(|caller| &self.methods[caller]),
            callee: &self.methods[callee],
            figures,
        });
        let mut edges: Vec<_> = edges.collect();
        edges.sort_unstable_by_key(|edge| (edge.callee, edge.caller));
        edges
    }
}

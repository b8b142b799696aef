//! Who calls whom.

use callreel_model::{Call, CallSink, Exit, Method, MethodIndex};
use callreel_source::{Progress, SourceError};
use foldhash::fast::RandomState;
use indexmap::IndexMap;

use crate::tally::Sums;
use crate::{Figures, Fold, MethodTable, Selection};

/// The calls of one method from one caller. Of those that nest, only the outermost adds inclusive time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Edge<'a> {
    /// `None` for calls at the bottom of a thread's stack.
    pub caller: Option<&'a Method>,
    pub callee: &'a Method,
    pub figures: Figures,
    pub unwinds: u64,
    pub partial: u64,
}

type Pair = (Option<MethodIndex>, MethodIndex);

/// Sums any number of selections by method name.
#[derive(Default)]
pub struct CallGraph {
    methods: MethodTable,
    edges: IndexMap<Pair, Sums, RandomState>,
}

#[derive(Default)]
struct Tally {
    edges: IndexMap<Pair, Sums, RandomState>,
    /// The open calls' methods and edges.
    path: Vec<(MethodIndex, usize)>,
}

impl CallSink for Tally {
    #[inline]
    fn enter(&mut self, call: &Call) {
        let entry = self.edges.entry((self.path.last().map(|(caller, _)| *caller), call.method));
        self.path.push((call.method, entry.index()));
        entry.or_default().open_calls += 1;
    }

    #[inline]
    fn exit(&mut self, call: &Call, _: Option<MethodIndex>, exit: Exit) {
        let (Some((_, edge)), took) = (self.path.pop(), exit.at.since(call.entered)) else { return };
        let Sums { figures, unwinds, partial, open_calls: open } = &mut self.edges[edge];
        *unwinds += u64::from(exit.unwind);
        *partial += u64::from(exit.partial);
        *open -= 1;
        figures.absorb(&Figures {
            calls: 1,
            inclusive: if *open == 0 { took } else { Default::default() },
            exclusive: took,
        });
        if let Some(&(_, outer)) = self.path.last() {
            let figures = &mut self.edges[outer].figures;
            figures.exclusive = figures.exclusive.since(took);
        }
    }
}

impl Fold for Tally {
    fn leave(&mut self, _: &Call) {
        if let Some((_, edge)) = self.path.pop() {
            self.edges[edge].open_calls -= 1;
        }
    }
}

impl CallGraph {
    pub fn add(&mut self, selection: &Selection, progress: &dyn Progress) -> Result<(), SourceError> {
        let mut known = vec![None; selection.methods().len()];
        let mut intern = |index: MethodIndex| {
            *known[index.get()].get_or_insert_with(|| self.methods.intern(selection.method(index)))
        };
        let counted = selection.counted_edges().iter().map(|edge| ((edge.caller, edge.callee), Sums::from(edge)));
        let traced = selection.fold(progress, Tally::default)?.into_iter().flat_map(|tally| tally.edges);
        for ((caller, callee), sums) in traced.chain(counted) {
            self.edges.entry((caller.map(&mut intern), intern(callee))).or_default().absorb(&sums);
        }
        Ok(())
    }

    /// By callee, then by caller.
    pub fn edges(&self) -> Vec<Edge<'_>> {
        let edges = self.edges.iter().map(|(&(caller, callee), &Sums { figures, unwinds, partial, .. })| Edge {
            caller: caller.map(|caller| &self.methods[caller]),
            callee: &self.methods[callee],
            figures,
            unwinds,
            partial,
        });
        let mut edges: Vec<_> = edges.collect();
        edges.sort_unstable_by_key(|edge| (edge.callee, edge.caller));
        edges
    }
}

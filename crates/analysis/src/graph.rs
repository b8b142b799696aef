//! Who calls whom.

use callreel_model::{Call, CallSink, Exit, Method, MethodIndex, Times};
use callreel_source::{Progress, SourceError};
use foldhash::HashSet;
use foldhash::fast::RandomState;
use indexmap::IndexMap;

use crate::indirect::indirect_pairs;
use crate::method_sums::Sums;
use crate::{Attribution, EdgeTable, Estimate, Figures, Fold, FrameKind, MethodTable, Pair, Selection};

/// The calls of one method from one caller. Of those that nest, only the outermost adds inclusive time.
///
/// A traced call that a counted method made belongs to the nearest traced caller.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Edge<'a> {
    /// `None` for calls at the bottom of a thread's stack.
    pub caller: Option<&'a Method>,
    pub callee: &'a Method,
    /// Its calls are those on the timeline, or those of a trace that only counts.
    pub figures: Figures,
    pub unwinds: u64,
    pub partial: u64,
    /// The part of the inclusive time that comes from samples.
    pub sampled: Estimate,
    /// Some calls of the callee have interpolated times.
    pub is_interpolated: bool,
    /// There may be more calls than `figures` has, as when the caller or the callee is counted.
    pub is_lower_bound: bool,
    /// The calls may have come through counted methods, so the caller is only the nearest traced one.
    pub is_indirect: bool,
    /// The callee has no probes, so its calls are unknown, and its time is also in the caller's exclusive time.
    pub is_callee_untraced: bool,
}

#[derive(Clone, Copy, Default)]
struct Totals {
    sums: Sums,
    sampled: Estimate,
    is_callee_untraced: bool,
    is_indirect: bool,
    is_interpolated: bool,
}

/// Sums any number of selections by method name.
#[derive(Default)]
pub struct CallGraph {
    methods: MethodTable,
    edges: IndexMap<Pair, Totals, RandomState>,
    counted: HashSet<MethodIndex>,
    /// Even the sum of their calls over all callers may be too low.
    bounded: HashSet<MethodIndex>,
}

#[derive(Default)]
struct EdgeFold {
    /// Positions in `edges`.
    positions: EdgeTable<u32>,
    edges: Vec<Sums>,
    /// The open calls' methods and edges.
    path: Vec<(MethodIndex, usize)>,
}

impl CallSink for EdgeFold {
    #[inline]
    fn enter(&mut self, call: &Call) {
        let pair = (self.path.last().map(|(caller, _)| *caller), call.method);
        let edge = *self.positions.get_or_insert(pair, || {
            self.edges.push(Sums::default());
            self.edges.len() as u32 - 1
        }) as usize;
        self.path.push((call.method, edge));
        self.edges[edge].open_calls += 1;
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

impl Fold for EdgeFold {
    fn leave(&mut self, _: &Call) {
        if let Some((_, edge)) = self.path.pop() {
            self.edges[edge].open_calls -= 1;
        }
    }
}

impl CallGraph {
    pub fn add(&mut self, selection: &Selection, progress: &dyn Progress) -> Result<(), SourceError> {
        let counted = selection.counted_edges().iter().map(|edge| ((edge.caller, edge.callee), Sums::from(edge)));
        let traced = selection.fold(progress, EdgeFold::default)?.into_iter().flat_map(
            |EdgeFold { positions, edges, .. }| {
                positions.into_sorted().map(move |(pair, position)| (pair, edges[position as usize]))
            },
        );
        let mut edges = IndexMap::default();
        let mut own = vec![Times::default(); selection.methods().len()];
        for (pair, sums) in traced.chain(counted) {
            let totals: &mut Totals = edges.entry(pair).or_default();
            totals.sums.absorb(&sums);
            own[pair.1.get()] = own[pair.1.get()].plus(sums.figures.exclusive);
        }
        if selection.has_counted_methods() {
            for pair in indirect_pairs(selection, &edges.keys().copied().collect(), selection.sampled_stacks()?) {
                edges[&pair].is_indirect = true;
            }
        }
        add_sampled(&mut edges, &own, &selection.attribution(|method| own[method.get()])?);

        let lower_bounds = selection.lower_bounds();
        let interpolated = selection.interpolated();
        let mut known = vec![None; selection.methods().len()];
        let mut intern = |index: MethodIndex| {
            *known[index.get()].get_or_insert_with(|| self.methods.intern(selection.method(index)))
        };
        edges.shrink_to_fit();
        self.edges.reserve_exact(edges.len().saturating_sub(self.edges.len()));
        for ((caller, callee), found) in edges {
            let totals = self.edges.entry((caller.map(&mut intern), intern(callee))).or_default();
            totals.sums.absorb(&found.sums);
            totals.sampled.absorb(&found.sampled);
            totals.is_callee_untraced |= found.is_callee_untraced;
            totals.is_interpolated |= interpolated[callee.get()];
            totals.is_indirect |= found.is_indirect;
            let counted = caller.into_iter().chain([callee]).filter(|method| selection.counter(*method).is_counted);
            self.counted.extend(counted.map(&mut intern));
            self.bounded.extend(lower_bounds[callee.get()].then(|| intern(callee)));
        }
        Ok(())
    }

    /// By callee, then by caller.
    pub fn edges(&self) -> Vec<Edge<'_>> {
        let edges = self.edges.iter().map(|(&(caller, callee), totals)| Edge {
            caller: caller.map(|caller| &self.methods[caller]),
            callee: &self.methods[callee],
            figures: totals.sums.figures,
            unwinds: totals.sums.unwinds,
            partial: totals.sums.partial,
            sampled: totals.sampled,
            is_lower_bound: caller.into_iter().chain([callee]).any(|method| self.counted.contains(&method))
                || self.bounded.contains(&callee)
                || totals.sampled != Estimate::default(),
            is_interpolated: totals.is_interpolated,
            is_indirect: totals.is_indirect,
            is_callee_untraced: totals.is_callee_untraced && totals.sums.figures.calls == 0,
        });
        let mut edges: Vec<_> = edges.collect();
        edges.sort_unstable_by_key(|edge| (edge.callee, edge.caller));
        edges
    }
}

/// Makes the edges into each method add up to its row in a profile. `own` is each method's own time on the timeline.
fn add_sampled(edges: &mut IndexMap<Pair, Totals, RandomState>, own: &[Times], attribution: &Attribution) {
    for ((_, callee), totals) in edges.iter_mut() {
        let given = attribution.of(*callee).given.time;
        let own = own[callee.get()];
        let exclusive = &mut totals.sums.figures.exclusive;
        let part = |ns: u64, given_ns: u64, own_ns: u64| {
            (u128::from(ns) * u128::from(given_ns)).div_ceil(own_ns.max(1).into())
        };
        exclusive.wall_ns =
            exclusive.wall_ns.saturating_sub(part(exclusive.wall_ns, given.wall_ns, own.wall_ns) as u64);
        exclusive.cpu_ns = exclusive.cpu_ns.saturating_sub(part(exclusive.cpu_ns, given.cpu_ns, own.cpu_ns) as u64);
    }
    let mut held = HashSet::<Pair>::default();
    for share in &attribution.shares {
        let callers = [None].into_iter().chain(share.stack.traced().map(Some));
        held.clear();
        held.extend(callers.zip(share.stack.traced()));
        let mut caller = None;
        let mut innermost = None;
        for frame in share.stack.probed() {
            let pair = (caller.replace(frame.method), frame.method);
            innermost = (frame.kind == FrameKind::Counted).then_some(pair);
            if innermost.is_some() && held.insert(pair) {
                let totals = edges.entry(pair).or_default();
                totals.sums.figures.inclusive = totals.sums.figures.inclusive.plus(share.time);
                totals.sampled.absorb(&Estimate::of(share));
            }
        }
        if let Some(pair) = innermost.filter(|(_, callee)| share.group != Some(*callee)) {
            let figures = &mut edges.entry(pair).or_default().sums.figures;
            figures.exclusive = figures.exclusive.plus(share.time);
        }
    }
    for (&(caller, callee), estimate) in &attribution.untraced {
        let totals = edges.entry((Some(caller), callee)).or_default();
        totals.sums.figures.inclusive = totals.sums.figures.inclusive.plus(estimate.time);
        totals.sampled.absorb(estimate);
        totals.is_callee_untraced = true;
    }
}

//! How much is known of the calls between two methods, where `--mode auto` counted some without their callers.

use super::Evidence;
use crate::graph::Graph;
use crate::measurements::Edge;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Known {
    Exactly,
    /// The timeline has these calls, and counters may have more.
    AtLeast,
    /// The same, and counted methods may have stood between the caller and the callee.
    Indirectly,
    /// These are all the calls of a counted method, which was seen with no other caller.
    AtMost,
}

pub(super) struct Tallies<'a> {
    evidence: &'a Evidence<'a>,
    /// By callee.
    callers: Vec<u32>,
    has_counted_caller: Vec<bool>,
    /// With the queries under an average call of each method. `None` if no method was counted.
    likely: Option<(Graph, Vec<f64>)>,
}

impl<'a> Tallies<'a> {
    pub fn new(evidence: &'a Evidence<'a>) -> Self {
        let measurements = &evidence.measurements;
        let mut callers = vec![0; measurements.methods.len()];
        let mut has_counted_caller = vec![false; measurements.methods.len()];
        for edge in &measurements.edges {
            callers[edge.callee] += 1;
            has_counted_caller[edge.callee] |= edge.caller.is_some_and(|caller| measurements.is_counted(caller));
        }
        let likely = evidence.selection.has_counted_methods().then(|| {
            let edges = measurements.likely_edges().into_iter().map(|edge| (edge.caller, edge.callee, edge.sums.calls));
            let graph = Graph::new(measurements.methods.len(), edges);
            let queries = graph.per_call(|method| evidence.is_query(method).then_some(1.0), 0.0);
            (graph, queries)
        });
        Self { evidence, callers, has_counted_caller, likely }
    }

    /// `None` if nothing can be said of the calls for each call of the caller.
    pub fn calls(&self, caller: usize, edge: &Edge) -> Option<(Known, u64)> {
        let measurements = &self.evidence.measurements;
        let above = measurements.off_timeline(caller);
        let below = measurements.off_timeline(edge.callee);
        let calls_counted = || measurements.edges_from(caller).iter().any(|edge| measurements.is_counted(edge.callee));
        if above.is_lower_bound || (above.is_counted && !below.is_counted) {
            None
        } else if below.is_counted && !below.is_lower_bound && self.callers[edge.callee] == 1 {
            Some((Known::AtMost, measurements.methods[edge.callee].calls))
        } else if self.has_counted_caller[edge.callee] && calls_counted() {
            Some((Known::Indirectly, edge.sums.calls))
        } else {
            Some((if below.is_counted { Known::AtLeast } else { Known::Exactly }, edge.sums.calls))
        }
    }

    /// The queries for each call of a method, if the timeline may lack some.
    pub fn likely_queries(&self, method: usize) -> Option<f64> {
        let (graph, queries) = self.likely.as_ref()?;
        let evidence = self.evidence;
        let is_counted = |method: usize| evidence.measurements.is_counted(method);
        // Only the outermost queries count, so what a traced one calls does not matter.
        let reached = graph.reach([method].into_iter(), |method| evidence.is_query(method) && !is_counted(method));
        let lacks = |method: usize| reached[method] && evidence.is_query(method);
        (is_counted(method) || (0..reached.len()).any(lacks)).then(|| queries[method])
    }
}

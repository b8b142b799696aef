//! Adds the calls that `--mode auto` counted, which have no callers.

use callreel_analysis::{Counter, Selection};
use callreel_model::MethodIndex;

use super::{Edge, EdgeSums, Measurements};
use crate::sampled::{Sampled, take_part};

impl Measurements {
    pub(super) fn add_counters(&mut self, selection: &Selection, rename: &[MethodIndex]) {
        for (counter, method) in selection.counters().iter().zip(rename) {
            if *counter == Counter::default() {
                continue;
            }
            let sums = &mut self.methods[method.get()];
            sums.calls = sums.calls.saturating_add(counter.calls);
            let extras = self.extras.entry(method.get()).or_default();
            extras.unwinds = extras.unwinds.saturating_add(counter.unwinds);
            let off = self.off_timeline.entry(method.get()).or_default();
            off.is_counted |= counter.is_counted;
            off.is_lower_bound |= counter.is_lower_bound;
            off.unwinds = off.unwinds.saturating_add(counter.unwinds);
        }
    }

    /// The edges with a guess at who made the counted calls, from the traced calls and the samples in equal parts.
    /// Those into a method add up to its calls.
    pub fn likely_edges(&self) -> Vec<Edge> {
        const SCALE: f64 = 1e9;
        let weight = |edge: &Edge| {
            let by_calls = edge.sums.calls as f64 / self.timeline[edge.callee].calls.max(1) as f64;
            let by_time = edge.sampled.ns as f64 / self.off_timeline(edge.callee).total.ns.max(1) as f64;
            ((by_calls + by_time) * SCALE) as u64
        };
        let counted = self.methods.iter().zip(&self.timeline).map(|(all, traced)| all.calls - traced.calls);
        let mut left: Vec<_> = counted.collect();
        let mut weights = vec![0; left.len()];
        let mut edges = self.edges.clone();
        for edge in edges.iter().filter(|edge| left[edge.callee] > 0) {
            weights[edge.callee] += weight(edge);
        }
        for edge in &mut edges {
            if left[edge.callee] > 0 {
                edge.sums.calls += take_part(&mut left[edge.callee], weight(edge), &mut weights[edge.callee]);
            }
        }
        let unseen = left.into_iter().enumerate().filter(|(_, calls)| *calls > 0);
        edges.extend(unseen.map(|(callee, calls)| Edge {
            caller: None,
            callee,
            sums: EdgeSums { calls, ..EdgeSums::default() },
            sampled: Sampled::default(),
        }));
        edges
    }
}

//! What the events of a trace cost the program.

use callreel_analysis::Selection;

/// The measured cost of a probe leaves out the way into native code, and the inlining that probes prevent. Twice that
/// cost and this much more is above what either has been seen to add.
const UNMEASURED_NS: f64 = 25.0;

/// Of one event. Both are zero if the trace does not say.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ProbeCost {
    pub measured_ns: f64,
    /// The most that it may have cost.
    pub ceiling_ns: f64,
}

impl ProbeCost {
    pub fn of(selection: &Selection) -> Self {
        let trace = selection.trace();
        let facts = selection.trace().facts();
        let blocks = selection.threads().iter().flat_map(|thread| trace.blocks(*thread));
        let (events, stamps) = blocks.fold((0.0, 0.0), |(events, stamps), block| {
            (events + f64::from(block.events), stamps + f64::from(block.stamps))
        });
        let [plain, stamped] = [facts.plain_event_ps, facts.stamped_event_ps].map(|ps| ps.unwrap_or(0) as f64 / 1000.0);
        let measured_ns =
            if facts.is_sampled() || events == 0.0 { 0.0 } else { plain + (stamped - plain) * stamps / events };
        Self { measured_ns, ceiling_ns: if measured_ns > 0.0 { 2.0 * measured_ns + UNMEASURED_NS } else { 0.0 } }
    }

    /// The most that tracing these calls may have cost.
    pub fn most_ns(self, calls: u64) -> u64 {
        (2.0 * calls as f64 * self.ceiling_ns) as u64
    }
}

//! An estimate of how often each method is called, from which a runtime can tell which probes cost the most.

use callreel_model::note::MethodCount;
use foldhash::HashMap;

use crate::buffer::{ACTION_BITS, ENTER};

/// Of a long run, every n-th event is looked at. A prime does not fall in step with a loop.
const STEP: usize = 13;
const LONG_RUN_EVENTS: usize = 1_024;

#[derive(Clone, Debug, Default)]
pub struct CallRates {
    /// By method id.
    pub calls: Vec<u64>,
    /// What the probes cost the program's threads, by the figures measured at the start.
    pub probes_ns: u64,
    /// The CPU time of the writer.
    pub writer_ns: u64,
    /// What the counters have gained. A method is here once for each reading.
    pub counts: Vec<MethodCount>,
    /// What those calls cost, as `probes_ns` says of the traced ones.
    pub counters_ns: u64,
    /// How often the counters were read.
    pub readings: u32,
    /// The time of the waits that have ended, by their stacks.
    pub waited_ns: HashMap<u32, u64>,
}

impl CallRates {
    pub(crate) fn count(&mut self, events: &[u32]) {
        let step = if events.len() < LONG_RUN_EVENTS { 1 } else { STEP };
        for event in events.iter().step_by(step).filter(|event| *event & ACTION_BITS == ENTER) {
            let method = (event >> 2) as usize;
            if self.calls.len() <= method {
                self.calls.resize(method + 1, 0);
            }
            self.calls[method] += step as u64;
        }
    }
}

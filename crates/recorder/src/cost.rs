//! Measures what the probes cost on this machine, by running them on a method and a thread that no file will hold.

use std::hint::black_box;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use callreel_model::ThreadId;

use crate::shared::Shared;
use crate::{MethodKey, ThreadRecorder};

const OWN_METHOD: u32 = 0;
const BATCHES: usize = 12;
const CALLS_IN_BATCH: u64 = 200;

#[derive(Clone, Copy, Default)]
pub struct ProbeCost {
    pub plain_event_ps: u64,
    pub stamped_event_ps: u64,
}

/// Must run before any other thread records.
pub fn measure(shared: &Arc<Shared>) -> ProbeCost {
    let Ok(slot) = shared.probe_memory.claim_slot() else { return ProbeCost::default() };
    let (stamped_event_ps, plain_event_ps) = shared.queue.rehearse(|| {
        let mut thread = ThreadRecorder::join(shared, ThreadId(0), slot, Vec::new());
        shared.learning.always_time(&shared.probe_memory, OWN_METHOD);
        let stamped_event_ps = best_event_ps(shared, &mut thread);
        shared.probe_memory.untimed[OWN_METHOD as usize].store(-1, Relaxed);
        (stamped_event_ps, best_event_ps(shared, &mut thread))
    });
    // So that a probe which is given this id takes the slow path, where it is refused.
    shared.probe_memory.untimed[OWN_METHOD as usize].store(0, Relaxed);
    shared.stamp_cost_ticks.store(shared.rough_scale.ticks(stamped_event_ps / 1000), Relaxed);
    ProbeCost { plain_event_ps, stamped_event_ps }
}

fn best_event_ps(shared: &Shared, thread: &mut ThreadRecorder) -> u64 {
    let batches = (0..BATCHES).map(|_| {
        let start = shared.clock.ticks();
        for _ in 0..CALLS_IN_BATCH {
            let call = thread.enter(black_box(MethodKey(OWN_METHOD)));
            thread.exit(black_box(call));
        }
        shared.clock.ticks().saturating_sub(start)
    });
    shared.rough_scale.ns(batches.min().unwrap_or(0)) * 1000 / (2 * CALLS_IN_BATCH)
}

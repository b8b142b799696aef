//! Keeps the cost of tracing under `--max-overhead`, by taking the probes out of the methods called most.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use callreel_model::MethodId;
use callreel_model::note::{Note, ProbesRemoved};
use callreel_recorder::raw::{CallRates, clock_ns};

use crate::calls::Calls;
use crate::jvm::Jni;
use crate::retransform;

pub const SHORTEST_WINDOW: Duration = Duration::from_millis(600);
/// A program that has done less tells too little.
pub const LEAST_WINDOW_CPU_NS: u64 = 100_000_000;
/// In real code a probe costs about this much more than in the loop that measures it: it misses caches, and keeps the
/// JIT from inlining.
const REAL_PROBE_FACTOR: f64 = 4.0;
/// Aiming under the limit saves further rounds of recompiling.
const AIM: f64 = 0.5;

pub struct Governor {
    limit: f64,
    window: Option<(Instant, u64)>,
}

impl Governor {
    pub fn new(limit: f64) -> Self {
        Self { limit, window: None }
    }

    pub fn step(&mut self, calls: &Calls, jni: Jni<'_>) {
        let cpu_ns = || clock_ns(libc::CLOCK_PROCESS_CPUTIME_ID);
        match self.window {
            _ if calls.recording.is_paused() => return self.window = None,
            Some((began, began_ns))
                if began.elapsed() < SHORTEST_WINDOW || cpu_ns() - began_ns < LEAST_WINDOW_CPU_NS =>
            {
                return;
            }
            Some((_, began_ns)) => {
                let _ = calls.recording.tracer.flush();
                let spent_ns = cpu_ns() - began_ns;
                self.remove_probes(calls, jni, &calls.recording.tracer.take_call_rates(), spent_ns);
            }
            None => {}
        }
        // Calls from before the window must not count in it.
        calls.recording.tracer.flush();
        calls.recording.tracer.take_call_rates();
        self.window = Some((Instant::now(), cpu_ns()));
    }

    fn remove_probes(&self, calls: &Calls, jni: Jni<'_>, call_rates: &CallRates, spent_ns: u64) {
        let mut classes = HashSet::new();
        hottest_first(&call_rates.calls, allowed_calls(call_rates, spent_ns, self.limit), |method| {
            give_up(calls, method).map(|class| classes.insert(class)).is_some()
        });
        if !classes.is_empty() {
            retransform::now_and_later(calls.recording.agent.jvmti, jni, |class| classes.contains(class.name));
        }
    }
}

/// Notes that the method loses its probes, and names the class that must be retransformed for it. `None` if it stays.
pub fn give_up(calls: &Calls, method: u32) -> Option<Arc<str>> {
    let class = calls.classes.give_up(method)?;
    calls
        .recording
        .note(Note::ProbesRemoved(ProbesRemoved { method: MethodId(method.into()), at_ns: calls.recording.now_ns() }));
    Some(class)
}

pub fn cost_of_tracing_ns(call_rates: &CallRates) -> f64 {
    call_rates.probes_ns as f64 * REAL_PROBE_FACTOR + call_rates.writer_ns as f64
}

/// The cost to aim at, if `cost_ns` is more than `limit` of the program's own CPU time.
pub fn allowance_ns(cost_ns: f64, spent_ns: u64, limit: f64) -> Option<f64> {
    // The estimate of the cost is rough, and may exceed all that was spent.
    let own_ns = (spent_ns as f64 - cost_ns).max(spent_ns as f64 / 10.0);
    (cost_ns > own_ns * limit).then_some(own_ns * limit * AIM)
}

fn allowed_calls(call_rates: &CallRates, spent_ns: u64, limit: f64) -> f64 {
    let cost_ns = cost_of_tracing_ns(call_rates);
    let all_calls = call_rates.calls.iter().sum::<u64>() as f64;
    allowance_ns(cost_ns, spent_ns, limit).map_or(f64::INFINITY, |allowed_ns| all_calls * allowed_ns / cost_ns)
}

/// Offers methods to `remove` until the rest have no more than `allowed_calls`. `calls` is by method id.
pub fn hottest_first(calls: &[u64], allowed_calls: f64, mut remove: impl FnMut(u32) -> bool) {
    let mut methods: Vec<_> = calls.iter().copied().zip(0..).filter(|(calls, _)| *calls > 0).collect();
    methods.sort_unstable();
    let all_calls = calls.iter().sum::<u64>() as f64;
    // Calls that must stay use up at most half of the allowance, or every other method would go for their sake.
    let mut undecided_calls = all_calls;
    let mut staying_calls = 0.0_f64;
    while let Some((calls, method)) =
        methods.pop().filter(|_| undecided_calls + staying_calls.min(allowed_calls / 2.0) > allowed_calls)
    {
        undecided_calls -= calls as f64;
        if !remove(method) {
            staying_calls += calls as f64;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn removed(probes_ns: u64, pinned: u32) -> Vec<u32> {
        let call_rates = CallRates { calls: vec![0, 10, 900_000, 99_000, 990], probes_ns, ..CallRates::default() };
        let mut removed = Vec::new();
        let allowed_calls = allowed_calls(&call_rates, 1_000_000_000, 0.05);
        hottest_first(&call_rates.calls, allowed_calls, |method| {
            (method != pinned).then(|| removed.push(method)).is_some()
        });
        removed
    }

    #[test]
    fn only_as_many_methods_go_as_it_takes() {
        assert_eq!(removed(10_000_000, 0), [0; 0]);
        assert_eq!(removed(20_000_000, 0), [2]);
        assert_eq!(removed(300_000_000, 0), [2, 3]);
    }

    #[test]
    fn a_hot_method_that_must_stay_does_not_take_cold_ones_with_it() {
        assert_eq!(removed(300_000_000, 2), [3]);
    }
}

//! Scales sampled allocations up. The JVM draws the bytes between two samples from an exponential distribution.

use std::cell::Cell;
use std::hash::{BuildHasher, RandomState};

/// The objects and bytes that one event stands for. If the JVM's interval is shorter than the wanted one, the rest of
/// the sampling is done here, and most events stand for nothing.
pub fn scale(bytes: u64, wanted_interval: u64, jvm_interval: u64) -> Option<[u64; 2]> {
    let [reported, kept] = [jvm_interval, wanted_interval.max(jvm_interval)].map(|it| chance(bytes, it));
    // Rounding at random keeps sums right.
    (random() * reported < kept).then(|| [1.0, bytes as f64].map(|one| (one / kept + random()) as u64))
}

/// That an object of this size is sampled.
fn chance(bytes: u64, interval: u64) -> f64 {
    if interval == 0 { 1.0 } else { -(-(bytes as f64) / interval as f64).exp_m1() }
}

/// At least 0 and under 1.
fn random() -> f64 {
    thread_local! {
        static STATE: Cell<u64> = Cell::new(RandomState::new().hash_one(()));
    }
    STATE.set(STATE.get().wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1));
    (STATE.get() >> 11) as f64 / (1u64 << 53) as f64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn estimates_add_up_to_the_truth_for_small_and_large_objects() {
        for (bytes, jvm_interval) in [(24, 0), (24, 100), (1000, 0), (1000, 512), (1000, 4096), (100_000, 1024)] {
            let events = (0..1_000_000).filter(|_| random() < chance(bytes, jvm_interval));
            let estimates = events.filter_map(|_| scale(bytes, 1024, jvm_interval));
            let [objects, all_bytes] = estimates.fold([0; 2], |sum, one| [sum[0] + one[0], sum[1] + one[1]]);
            for found in [objects, all_bytes / bytes] {
                assert!(found.abs_diff(1_000_000) < 50_000, "{found} objects of {bytes} bytes");
            }
        }
    }
}

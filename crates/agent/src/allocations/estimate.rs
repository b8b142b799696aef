//! Scales sampled allocations up. The JVM draws the bytes between two samples from an exponential distribution.

use std::cell::Cell;
use std::hash::{BuildHasher, RandomState};

/// The objects and bytes that one event stands for. If the JVM reports every allocation, the sampling is done here, and
/// most events stand for nothing.
pub fn scale(bytes: u64, interval: u64, is_sampled_already: bool) -> Option<[u64; 2]> {
    let chance = -(-(bytes as f64) / interval as f64).exp_m1();
    // Rounding at random keeps sums right.
    (is_sampled_already || random() < chance).then(|| [1.0, bytes as f64].map(|one| (one / chance + random()) as u64))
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
        for bytes in [24, 1000, 100_000] {
            let estimates = (0..1_000_000).filter_map(|_| scale(bytes, 1024, false));
            let [objects, all_bytes] = estimates.fold([0; 2], |sum, one| [sum[0] + one[0], sum[1] + one[1]]);
            for found in [objects, all_bytes / bytes] {
                assert!(found.abs_diff(1_000_000) < 50_000, "{found} objects of {bytes} bytes");
            }
        }
    }
}

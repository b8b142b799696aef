//! Compiles a loop a second time, for the wider vectors that most x86-64 processors have.

/// `work` must be inlined, with all that it calls, to gain anything.
#[inline(never)]
pub fn widest<T>(work: impl FnOnce() -> T) -> T {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        #[target_feature(enable = "avx2")]
        fn with_avx2<T>(work: impl FnOnce() -> T) -> T {
            work()
        }
        // SAFETY: the processor has the feature.
        return unsafe { with_avx2(work) };
    }
    work()
}

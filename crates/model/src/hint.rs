//! Hints for the compiler.

/// Marks its branch as rare. `std::hint::cold_path` needs Rust 1.95, which the release for Arm cannot use.
#[cold]
#[inline]
pub fn cold_path() {}

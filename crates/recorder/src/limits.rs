//! How many methods and threads a recording holds.

use std::fmt;

/// Method ids are below this. Id 0 is the recorder's own.
pub const MAX_METHODS: u32 = 1 << 22;
/// Fewer threads than this record at one time. Slot 0 belongs to no thread and is always closed.
pub const MAX_THREADS: u32 = 1 << 20;

/// A tracer holds 4,194,303 methods, and 1,048,575 threads at a time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LimitReached {
    most: u32,
    of: &'static str,
}

impl LimitReached {
    pub(crate) const METHODS: Self = Self { most: MAX_METHODS - 1, of: "methods" };
    pub(crate) const THREADS: Self = Self { most: MAX_THREADS - 1, of: "threads at a time" };
    pub(crate) const THREAD_IDS: Self = Self { most: u32::MAX, of: "threads" };
}

impl fmt::Display for LimitReached {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a recording holds at most {} {}", self.most, self.of)
    }
}

impl std::error::Error for LimitReached {}

//! Beyond these limits a file is taken for damaged, so that none can use up the memory or the disk.

/// The deepest stack that is read.
pub const MAX_DEPTH: usize = 1_000_000;
/// The most threads, and the most methods, that events may name without the tables listing them.
pub(crate) const MAX_UNLISTED: u64 = 500_000;
/// Any input may unpack to this size.
pub(crate) const FREE_BYTES: u64 = 256 << 20;
/// Beyond that, this is the most that it may grow. Real traces grow 3 to 30 times.
pub(crate) const MAX_RATIO: u64 = 200;

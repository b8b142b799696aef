//! Constants of the layouts, shared by the readers and the writers.

pub const MAGIC: &[u8; 4] = b"SLOW";
pub const HEADER_BYTES: usize = 32;

/// Set in the version of a file that was written as it was recorded.
pub const STREAMING: u16 = 0xF0;
pub const VERSION_PACKETS_ONE_CLOCK: u16 = 4;
pub const VERSION_PACKETS_TWO_CLOCKS: u16 = 5;

pub const PACKET_THREAD: u8 = 0;
pub const PACKET_METHOD: u8 = 1;
pub const PACKET_EVENTS: u8 = 2;
pub const PACKET_SUMMARY: u8 = 3;

/// Kind, u32 thread, u24 count and u32 size, in encodings C and D.
pub const EVENTS_HEADER_BYTES: usize = 12;

/// The counter frequency that marks a file whose only clock is thread CPU time, in nanoseconds.
pub const FREQUENCY_CPU_ONLY: u64 = 1;

//! Writers. Each appends to a byte vector and leaves I/O to its caller.

pub mod packets;
pub mod records;

mod block;

pub use block::BlockWriter;

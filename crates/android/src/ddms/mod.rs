//! DDMS: chunks of a four-letter type and a body, each in one JDWP packet. All numbers are big-endian.
//!
//! `packet`, `chunk` and `records` turn bytes into values and back, `link` adds a socket's limits, and [`Client`] and
//! [`server`] are the two ends.

mod allocation_notes;
mod chunk;
mod client;
mod fields;
mod link;
mod packet;
mod records;
pub mod server;

pub use allocation_notes::{allocation_trace, latest_records};
pub use chunk::{Chunk, Failure, Features, Hello, Kind, Profiling, Request, TraceSettings};
pub use client::{Client, ClientError};
pub use fields::Malformed;
pub use packet::{Packet, Role, WireError};
pub use records::{Frame, MAX_RECORDS, Record, decode_records, encode_records};

//! Answers the protocol from a trace, a heap dump or a live JVM.
//!
//! A request passes from `transport` through `envelope` to its row in `table`, whose `params` are checked before a
//! function under `rpc/` runs. Those read the trace through `data/`, and name what they find through `objects/`.

mod data;
mod debugger;
mod envelope;
mod fault;
mod heap;
mod jvm;
mod objects;
mod params;
mod rpc;
mod sources;
mod state;
mod streams;
mod table;
mod transport;

pub use jvm::{Jvm, JvmError};
pub use sources::{Sources, SourcesError};
pub use transport::Service;

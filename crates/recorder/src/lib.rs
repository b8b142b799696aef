//! Records every call of a program, in order, into a file that `callreel report` reads. It knows nothing of the JVM.
//!
//! ```
//! use callreel_recorder::{Method, Options, Tracer};
//!
//! let tracer = Tracer::start(tempfile::tempfile()?, Options::default())?;
//! let total = tracer.add_method(&Method { class: "Order".into(), name: "total".into(), ..Method::default() })?;
//!
//! let mut thread = tracer.thread("main")?;
//! let call = thread.enter(total);
//! thread.exit(call);
//!
//! let outcome = tracer.stop();
//! assert_eq!((outcome.calls, outcome.losses.len()), (1, 0));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! What this page documents keeps working in later releases, though enums may gain variants.
//! `examples/interpreter.rs` traces a small language.

mod attachment;
mod buffer;
mod call_rates;
mod clock;
mod cost;
mod counters;
mod disk;
mod job;
mod learning;
mod limits;
mod options;
mod os;
mod plan;
mod probe_memory;
mod queue;
mod runtime;
mod shared;
mod short_methods;
mod snapshot;
#[cfg(test)]
mod tests;
mod thread;
mod ticker;
mod ticker_thread;
mod tracer;
mod writer;

pub use callreel_model::note::{Timing, WaitKind};
pub use callreel_model::{Clocks, Method};
pub use limits::LimitReached;
pub use options::Options;
pub use probe_memory::MethodKey;
pub use thread::{Call, ThreadRecorder};
pub use tracer::{Outcome, Tracer};

/// For callreel's own runtimes, whose probes run as generated code. Internal to callreel: it may change in any release.
#[doc(hidden)]
pub mod raw {
    pub use crate::attachment::{Attachment, Inherited, Scope};
    pub use crate::call_rates::CallRates;
    pub use crate::clock::counter::CLOCK_SOURCE;
    pub use crate::counters::{FIRST_COUNTER, MAX_COUNTERS, Table, new_table};
    pub use crate::disk::Reserve;
    pub use crate::job::LockSighting;
    pub use crate::limits::{MAX_METHODS, MAX_THREADS};
    pub use crate::os::{Zeroed, clock_ns, lock, spawn_without_signals};
    pub use crate::plan::{Condition, MAX_RULES, Plan, Retention, Rule, Sink, Triggers};
    pub use crate::probe_memory::{OwnedSlot, ProbeMemory, Slot};
    pub use crate::short_methods::{OnShort, ShortMethods};
    pub use crate::snapshot::Snapshot;
    pub use crate::thread::Position;
}

//! What the command line and the agent say to each other. Internal to callreel: the API may change in any release.
//!
//! This crate also runs inside the traced JVM, so nothing in it panics. The agent's side is three calls:
//!
//! ```no_run
//! use callreel_control::{RecordOptions, Summary};
//!
//! // `load`, not `parse`: a session keeps its options in its folder.
//! let options = RecordOptions::load("include=com.acme.**,file=shop.trace")?;
//! if let Some(opened) = options.open_output()? {
//!     // Record into `opened.output.file` until the JVM exits, and then:
//!     if let Some(receipt) = opened.receipt {
//!         receipt.finish(&Summary::default());
//!     }
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![cfg_attr(not(test), deny(clippy::unwrap_used, clippy::expect_used, clippy::panic, clippy::indexing_slicing))]

mod attach;
mod frame;
mod message;
mod open;
mod options;
mod output;
mod process;
mod receipt;
mod session;
mod socket;

pub use attach::{
    AgentLibrary, AttachError, DumpError, DumpStep, HeapDump, JvmFacts, LIBRARY_PREFIX, Obstacle, connect_or_attach,
    connect_to_loaded,
};
pub use message::{
    BreakAt, ClassDetails, DebugRequest, DebugStatus, ExceptionPause, HeapRow, Inspection, Instances, LoadedClass,
    Location, Malformed, Member, Memory, MethodName, NoValue, Pause, PlannedMethod, Question, Referrer, Reply, Request,
    Scope, SourceFile, State, Status, WatchedCall, WatchedCalls,
};
pub use open::{OpenError, Opened, Previous, is_trace, start_of_existing};
pub use options::{
    AllocPattern, BadValue, Comparison, Condition, Conflict, Destination, GivenOptions, IDLE, Literal, OPTIONS,
    Operator, OptionError, OptionRow, RecordOptions, Runtime, SourceLine, Takes, Trigger, TriggerKind, Watch, Watched,
    duration_text, parse_alloc, parse_clocks, parse_duration, parse_max_size, parse_mode, parse_time_ns,
    parse_watch_depth, size_text,
};
pub use output::{Helper, NumberedFile, Output, Saving, Sibling, Siblings, make_private, save_for_jvm};
pub use process::{Process, ProcessError, WrittenFile, is_mounted_noexec};
pub use receipt::{Jvm, Outcome, Receipt, Summary};
pub use session::{Claim, Session};
pub use socket::{AskError, Client, ClientError, Connection, Effect, Listener};

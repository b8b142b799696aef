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
mod combination;
mod destination;
mod helper;
#[cfg(feature = "live")]
mod live;
mod message;
mod options;
mod output;
mod percent;
mod process;
mod questions;
mod receipt;
mod session;
mod socket;
mod trigger;
mod values;
mod wire;

pub use attach::{AgentLibrary, AttachError, JvmFacts, LIBRARY_PREFIX, Obstacle, connect_or_attach, connect_to_loaded};
pub use combination::{Conflict, GivenOptions};
pub use destination::{Destination, OpenError, Opened, is_trace, start_of_existing};
pub use helper::{Helper, save_for_jvm};
#[cfg(feature = "live")]
pub use live::{LiveError, PrivateRecording, live_clocks};
pub use message::{Reply, Request, State, Status};
pub use options::{IDLE, OptionError, RecordOptions};
pub use output::{Output, Saving, Sibling, Siblings};
pub use process::{Process, ProcessError, WrittenFile, is_mounted_noexec};
pub use questions::{AskError, ClassDetails, HeapRow, LoadedClass, Member, Memory, Question};
pub use receipt::{Jvm, Outcome, Receipt, Summary};
pub use session::{Claim, Session};
pub use socket::{Client, ClientError, Connection, Effect, Listener};
pub use trigger::{Condition, Trigger};
pub use values::{
    duration_text, parse_alloc, parse_alloc_sample, parse_buffer_size, parse_clocks, parse_duration, parse_interval,
    parse_keep, parse_max_size, parse_mode, parse_overhead, parse_time_ns, parse_timing, size_text,
};
pub use wire::Malformed;

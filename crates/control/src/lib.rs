//! What the command line and the agent say to each other. Internal to callreel: the API may change in any release.
//!
//! This crate also runs inside the traced JVM, so nothing in it panics. The agent's side is three calls:
//!
//! ```no_run
//! use callreel_control::{RecordOptions, Summary};
//!
//! // `load`, not `parse`: a session keeps its options in its folder.
//! let options = RecordOptions::load("include=com.acme.**,file=shop.trace")?;
//! if let Some(opened) = options.output.open()? {
//!     // Record into `opened.file` until the JVM exits, and then:
//!     if let Some(receipt) = opened.receipt {
//!         receipt.finish(&Summary::default());
//!     }
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![cfg_attr(not(test), deny(clippy::unwrap_used, clippy::expect_used, clippy::panic, clippy::indexing_slicing))]

mod destination;
mod options;
mod percent;
mod receipt;
mod session;
mod values;

pub use destination::{Destination, OpenError, Opened};
pub use options::{OptionError, RecordOptions};
pub use receipt::{Jvm, Outcome, Receipt, Summary};
pub use session::Session;
pub use values::{parse_clocks, parse_max_size, parse_timing};

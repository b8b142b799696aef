//! Opens a trace of any layout and hands out its calls, repaired and well nested.
//! Internal to callreel: the API may change in any release.
//!
//! Reading has two passes. [`Trace::open`] makes an index of per-thread blocks, each with the stack at its start.
//! A [`Replay`] then decodes any block alone, as does a [`Totaller`] for the totals of each method.
//! Our own recordings carry that index in their notes, so opening them skips
//! the events. Fixed records in sound per-thread batches are indexed where they lie. Any other file is repaired and
//! rewritten, into a spool, as the blocks that our recorder would have written. The second pass never repairs.

mod batches;
mod counts;
mod decode;
mod error;
mod files;
mod index;
mod lane;
mod live_ring;
mod names;
mod notes;
mod open;
mod parallel;
mod progress;
mod replay;
mod sampling;
mod scan;
mod store;
mod totals;
mod trace;
mod unpack;

pub use callreel_art::read::Layout;
pub use error::{Problem, SourceError};
pub use index::{Block, MAX_DEPTH};
pub use names::UNKNOWN_CLASS;
pub use notes::Notes;
pub use parallel::{default_workers, share_out};
pub use progress::Progress;
pub use replay::Replay;
pub use totals::{MethodTotals, Totaller};
pub use trace::{Facts, OpenOptions, RawEvent, Repairs, Thread, Trace};

//! Opens a trace of any layout and hands out its calls, repaired and well nested.
//! Internal to callreel: the API may change in any release.
//!
//! Reading has two passes. [`Trace::open`] makes an index of per-thread blocks, each with the stack at its start.
//! A [`Replay`] then decodes any block alone, as does a [`Totaller`] for the totals of each method.
//! Our own recordings carry that index in their notes, so opening them skips
//! the events. Fixed records in sound per-thread batches are indexed where they lie. Any other file is repaired and
//! rewritten, into a spool, as the blocks that our recorder would have written. The second pass never repairs.
//! Annotations are indexed by thread and time in the first pass, and [`Annotations`] reads them a packet at a time.

mod annotation_index;
mod annotations;
mod batches;
mod counts;
mod decode;
mod error;
mod facts;
mod files;
mod index;
mod limits;
mod live_ring;
mod names;
mod notes;
mod open;
mod parallel;
mod progress;
mod repair;
mod replay;
mod sampling;
mod scan;
mod stack_cursor;
mod store;
mod totals;
mod trace;
mod unpack;

pub use annotations::{Annotations, Placed};
pub use callreel_art::read::Layout;
pub use error::{Problem, SourceError};
pub use facts::{Facts, Repairs};
pub use index::Block;
pub use limits::MAX_DEPTH;
pub use names::UNKNOWN_CLASS;
pub use notes::Notes;
pub use open::OpenOptions;
pub use parallel::{default_workers, share_out};
pub use progress::Progress;
pub use replay::Replay;
pub use stack_cursor::{Moment, StackCursor};
pub use totals::{MethodTotals, Totaller};
pub use trace::{RawEvent, Thread, Trace};

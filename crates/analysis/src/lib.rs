//! Answers questions from traces. Internal to callreel: the API may change in any release.
//!
//! Everything starts from a [`Selection`], which is a trace seen through the filters that all commands share. A
//! [`Walk`] streams its events in order; a [`Fold`] sums them in parallel. [`Profile`] and [`CallTree`] are folds that
//! take any number of selections and merge them by method name.

mod caveats;
mod filter;
mod fold;
mod histogram;
mod names;
mod player;
mod profile;
mod selection;
mod tree;
pub mod units;
mod waits;
mod walk;

pub use caveats::{Caveat, CaveatKind};
pub use fold::{Fold, Parallelism};
pub use names::{Grouping, MethodTable};
pub use profile::{MethodRow, MethodTimes, Profile, Spread};
pub use selection::{Filters, Selection, SelectionError};
pub use tree::{CallTree, Node, NodeIndex};
pub use waits::WaitTotals;
pub use walk::{Batch, Event, Restriction, Walk};

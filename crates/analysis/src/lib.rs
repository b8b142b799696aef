//! Answers questions from traces. Internal to callreel: the API may change in any release.
//!
//! Everything starts from a [`Selection`], which is a trace seen through the filters that all commands share. A
//! [`Walk`] streams its events in order; a [`Fold`] sums them in parallel. [`Profile`] and [`CallTree`] are folds that
//! take any number of selections and merge them by method name. In a trace of `--mode auto` they add what the
//! [`Counter`]s and the [`SampledStacks`] say; a walk yields only the traced calls.

mod allocations;
mod attribution;
mod calls;
mod caveats;
pub mod code;
mod counted;
mod counters;
mod estimate;
mod exceptions;
mod figures;
mod filter;
mod fold;
mod graph;
mod histogram;
mod indirect;
mod interruptions;
mod mapping;
mod names;
mod overlay;
mod player;
mod profile;
mod sampled;
mod selection;
mod tally;
pub mod text;
mod threads;
mod tree;
pub mod units;
mod waits;
mod walk;

pub use allocations::{AllocationEntry, AllocationLog, AllocationRow, AllocationStack, Allocations};
pub use attribution::{Attribution, MethodAttribution};
pub use calls::{CallRow, CallRows};
pub use caveats::{Caveat, CaveatKind};
pub use counted::CountedEdge;
pub use counters::{Counter, KeptCount, LowerBounds};
pub use estimate::Estimate;
pub use exceptions::{ExceptionRow, Exceptions};
pub use figures::Figures;
pub use fold::{Fold, Parallelism};
pub use graph::{CallGraph, Edge};
pub use interruptions::TriggeringCall;
pub use mapping::{Mapping, MappingError};
pub use names::{Grouping, MethodTable};
pub use overlay::{Overlay, Step, Stretch};
pub use profile::{MethodRow, MethodTimes, Profile, Spread, UntracedRow};
pub use sampled::{Frame, FrameKind, Sample, SampledStack, SampledStacks, Share};
pub use selection::{Filters, Selection, SelectionError};
pub use threads::{Activity, ThreadRow};
pub use tree::{CallTree, Node, NodeIndex, PairedNode, TreePair};
pub use waits::WaitTotals;
pub use walk::{Batch, Event, Restriction, Walk};

//! Answers questions from traces. Internal to callreel: the API may change in any release.
//!
//! Everything starts from a [`Selection`], which is a trace seen through the filters that all commands share. A
//! [`Walk`] streams its events in order; a [`Fold`] sums them in parallel. [`Profile`] and [`CallTree`] are folds that
//! take any number of selections and merge them by method name. In a trace of `--mode auto` they add what the
//! [`Counter`]s and the [`SampledStacks`] say; a walk yields only the traced calls. [`views`] shapes these sums
//! into the rows that `report` and the viewer show.

mod allocations;
mod attribution;
mod call_times;
mod calls;
mod caveats;
pub mod code;
mod edge_table;
mod estimate;
mod exceptions;
mod figures;
mod filter;
mod fold;
mod graph;
mod histogram;
mod idle;
mod indirect;
mod interruptions;
mod joiner;
mod labels;
mod listing;
mod locks;
mod mapping;
mod method_sums;
mod names;
mod overlay;
mod path_tree;
mod player;
mod profile;
mod sampled;
mod selection;
mod suspended;
mod suspended_sums;
pub mod table;
mod tasks;
mod test_runs;
pub mod text;
mod threads;
mod thrown;
mod tree;
pub mod units;
pub mod values;
pub mod views;
mod waits;
mod walk;

pub use allocations::{AllocationEntry, AllocationFigures, AllocationLog, AllocationStack, Allocations, LiveFigures};
pub use attribution::{Attribution, MethodAttribution};
pub use call_times::{CallTimes, CoarseHistogram, SlowestCall};
pub use calls::{CallRow, CallRows};
pub use caveats::{Caveat, CaveatKind};
pub use edge_table::{EdgeTable, Pair};
pub use estimate::Estimate;
pub use exceptions::{ExceptionFigures, Exceptions};
pub use figures::Figures;
pub use fold::Fold;
pub use graph::{CallGraph, Edge};
pub use histogram::Spread;
pub use idle::Waits;
pub use interruptions::TriggeringCall;
pub use joiner::{Joined, Joiner};
pub use labels::{LabelFigures, Labels, Nested, Slowest};
pub use listing::ListedCall;
pub use locks::{Doing, HolderFigures, LockFigures, Locks, StuckThread};
pub use mapping::{Mapping, MappingError};
pub use names::{Grouping, MethodTable};
pub use overlay::{Overlay, Step, Stretch};
pub use path_tree::PathTree;
pub use profile::{MethodFigures, MethodTimes, Profile, UntracedFigures};
pub use sampled::{Frame, FrameKind, Sample, SampledStack, SampledStacks, Share};
pub use selection::{
    CountedEdge, Counter, Filters, Kept, KeptCount, LowerBounds, Parallelism, Selection, SelectionError, Window,
};
pub use suspended::{SuspendedCall, SuspendedCalls};
pub use tasks::{PathStep, Tasks};
pub use test_runs::TestRun;
pub use threads::{Activity, ThreadFigures};
pub use thrown::{ThrownFigures, ThrownSums};
pub use tree::{CallTree, Node, NodeIndex, PairedNode, TreePair};
pub use waits::{WaitTotals, pauses_sentence, wait_phrase};
pub use walk::{Batch, Event, Restriction, Walk};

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
mod indirect;
mod interruptions;
mod mapping;
mod method_sums;
mod names;
mod overlay;
mod path_tree;
mod player;
mod profile;
mod sampled;
mod selection;
pub mod table;
pub mod text;
mod threads;
mod tree;
pub mod units;
pub mod views;
mod waits;
mod walk;

pub use allocations::{AllocationEntry, AllocationFigures, AllocationLog, AllocationStack, Allocations};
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
pub use interruptions::TriggeringCall;
pub use mapping::{Mapping, MappingError};
pub use names::{Grouping, MethodTable};
pub use overlay::{Overlay, Step, Stretch};
pub use path_tree::PathTree;
pub use profile::{MethodFigures, MethodTimes, Profile, Spread, UntracedFigures};
pub use sampled::{Frame, FrameKind, Sample, SampledStack, SampledStacks, Share};
pub use selection::{CountedEdge, Counter, Filters, KeptCount, LowerBounds, Parallelism, Selection, SelectionError};
pub use threads::{Activity, ThreadFigures};
pub use tree::{CallTree, Node, NodeIndex, PairedNode, TreePair};
pub use waits::{WaitTotals, pauses_sentence, wait_phrase};
pub use walk::{Batch, Event, Restriction, Walk};

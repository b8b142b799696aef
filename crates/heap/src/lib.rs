//! Reads heap dumps, and finds what holds the memory. Internal to callreel: the API may change in any release.
//!
//! A first pass over an HPROF file gives a [`Dump`], which numbers the objects and knows their sizes. A second gives
//! their [`Graph`], from which a [`Heap`] takes the dominators and the shortest paths. Fields and values stay in the
//! file, and are read again where they are shown. An [`ObjectGraph`] may also come from a walk over a live heap.

#![forbid(unsafe_code)]

mod census;
mod dominators;
mod error;
mod graph;
mod growth;
mod heap;
mod holders;
mod hprof;
mod object_graph;
mod paths;
mod tree;

pub use census::{Census, ClassRow};
pub use dominators::{Dominators, Node};
pub use error::HeapError;
pub use graph::Graph;
pub use growth::{ClassChange, Growth, HolderChange};
pub use heap::Heap;
pub use holders::Holder;
pub use hprof::{Class, Dump, Field, is_dump};
pub use object_graph::ObjectGraph;
pub use paths::Step;
pub use tree::Branch;

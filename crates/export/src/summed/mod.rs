//! Formats that add calls up. They write nothing until every trace has been read.

mod dot;
mod folded;
mod labelled;
mod pprof;
mod pprof_messages;
mod stacks;
mod sums;
mod svg;

pub(crate) use dot::Dot;
pub(crate) use folded::{Folded, frame};
pub(crate) use pprof::Pprof;
pub(crate) use svg::{Canvas, NARROWEST, Svg};

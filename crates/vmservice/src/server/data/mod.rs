//! Reads a trace into the shapes that replies have, within limits on their size.

pub(super) mod allocations;
pub(super) mod resample;
pub(super) mod samples;
pub(super) mod slices;
pub(super) mod snapshot;
pub(super) mod window;

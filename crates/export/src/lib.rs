//! Writes traces in other tools' formats. Internal to callreel: the API may change in any release.
//!
//! An [`Export`] takes selections one at a time and merges them by method name. Each format is one file, and most
//! share their work with their family: those under `timeline` keep every call in order and write as they read, and
//! those under `summed` add the calls up first.

mod about;
mod art3;
mod art5;
mod differential;
mod error;
mod export;
mod format;
mod ids;
mod names;
mod parquet;
mod spool;
mod summary;
mod summed;
mod timeline;
mod writer;

pub use art3::ArtBuffer;
pub use differential::Differential;
pub use error::ExportError;
pub use export::Export;
pub use format::{Format, Options, Weight};

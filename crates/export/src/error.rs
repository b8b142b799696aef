//! Why an export failed.

use std::io;

use callreel_source::SourceError;

#[derive(Debug, thiserror::Error)]
pub enum ExportError {
    #[error(transparent)]
    Source(#[from] SourceError),
    #[error(transparent)]
    Write(#[from] io::Error),
    #[error("cannot use a temporary file: {0}; set TMPDIR to a folder with room")]
    Spool(io::Error),
    #[error("{name} has no {missing} clock, which the first trace has; add --clock {shared} to use the one they share")]
    Clock { name: String, missing: &'static str, shared: &'static str },
    /// The format cannot hold the trace. The text says what to try.
    #[error("{0}")]
    Limit(String),
}

pub(crate) type Result<T = ()> = std::result::Result<T, ExportError>;

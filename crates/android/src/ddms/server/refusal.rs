//! Why a request is answered with a failure.

use std::io;
use std::path::PathBuf;

use callreel_export::ExportError;

use crate::ddms::chunk::Kind;

/// Numbers are shown as the tool's Java had them.
#[derive(Debug, thiserror::Error)]
pub(super) enum Refusal {
    #[error("bad chunk: {0}")]
    BadChunk(#[source] Box<dyn std::error::Error + Send>),
    #[error("bad {0} chunk: {1}")]
    BadRequest(Kind, #[source] Box<dyn std::error::Error + Send>),
    #[error("the chunk {0} is not supported")]
    Unsupported(Kind),
    #[error("the buffer must have from 1024 bytes to 1 GiB, not {0}")]
    BufferSize(i32),
    #[error("the sampling interval must be positive, not {0}")]
    Interval(i32),
    #[error("the flags ask for the packet format, and DDMS carries only version 3")]
    Packets,
    #[error("another DDMS client is profiling this JVM")]
    OtherProfiles,
    #[error("another DDMS client is tracking this JVM's allocations")]
    OtherTracks,
    #[error("the trace belongs to another DDMS client")]
    OtherOwnsTrace,
    #[error("no trace is running")]
    NoTrace,
    #[error("no folder for traces was named; give serve --ddms-dir")]
    NoFolder,
    #[error("{name:?} is not the name of a file directly inside {folder:?}")]
    OutsideFolder { name: String, folder: PathBuf },
    #[error("cannot write {0:?}: {1}")]
    Save(PathBuf, #[source] io::Error),
    #[error("cannot write the trace: {0}")]
    Convert(#[from] ExportError),
    #[error("{0:#}")]
    Profiler(#[from] anyhow::Error),
}

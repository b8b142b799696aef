//! Why a dump cannot be read.

use std::io;

#[derive(Debug, thiserror::Error)]
#[error("{name}: {problem}")]
pub struct HeapError {
    name: String,
    problem: Problem,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Problem {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("cannot unpack it into a temporary file: {0}. Set TMPDIR to a folder with room, or unpack it yourself")]
    Spool(io::Error),
    #[error("its gzip data is damaged near byte {0}: {1}. Copy the file again")]
    Gzip(u64, io::Error),
    #[error(
        "it is not a heap dump: byte 0 does not begin \"JAVA PROFILE\". `callreel heap PID -o FILE.hprof` writes one"
    )]
    NotADump,
    #[error("it is damaged at byte {0}: {1}. Copy the file again, or take another dump")]
    Damage(u64, &'static str),
    /// The first pass takes this for a cut.
    #[error("it ends at byte {0}, before its first object. Was the JVM killed, or the disk full?")]
    Ends(u64),
    #[error("it has more than four billion objects or references, which is more than callreel can number")]
    TooLarge,
}

impl Problem {
    pub fn of(self, name: &str) -> HeapError {
        HeapError { name: name.to_owned(), problem: self }
    }
}

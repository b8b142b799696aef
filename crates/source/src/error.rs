//! Why a trace could not be read.

use std::io;

use callreel_art::read::ReadError;

use crate::limits::{FREE_BYTES, MAX_DEPTH, MAX_RATIO, MAX_UNLISTED};

#[derive(Debug, thiserror::Error)]
#[error("{name}: {problem}{}", .problem.advice())]
pub struct SourceError {
    /// The file's path, or "stdin".
    pub name: String,
    pub problem: Problem,
}

#[derive(Debug, thiserror::Error)]
pub enum Problem {
    #[error("{0}")]
    Io(#[from] io::Error),
    #[error("{0}")]
    Format(#[from] ReadError),
    #[error("this is a folder; name the trace files in it")]
    Folder,
    #[error("its ring rewrites it too often for it to be read; save that with `callreel ctl PID snapshot`")]
    BusyRing,
    #[error("the file changed while it was being read; read a copy of it")]
    Changed,
    #[error("cannot write a temporary file: {0}; set TMPDIR to a folder with room")]
    Spool(io::Error),
    #[error("its {format} compression is damaged near byte {offset}: {reason}")]
    Compression { format: &'static str, offset: u64, reason: io::Error },
    #[error(
        "by byte {offset} it unpacks to over {} MiB and over {MAX_RATIO} times its size, which is the limit for \
         compressed input; if you trust it, unpack it first", FREE_BYTES >> 20
    )]
    Bomb { offset: u64 },
    #[error("damaged at byte {offset}: a stack passes the limit of {MAX_DEPTH} calls")]
    TooDeep { offset: u64 },
    #[error("damaged at byte {offset}: events name more {what} outside the table than the limit of {MAX_UNLISTED}")]
    TooManyUnlisted { offset: u64, what: &'static str },
    #[error("damaged at byte {offset}: an event's time is over 70 years")]
    Time { offset: u64 },
    #[error("damaged at byte {offset}: {what}; --reindex reads the events without the file's index")]
    Block { offset: u64, what: &'static str },
}

impl Problem {
    pub(crate) fn of(self, name: &str) -> SourceError {
        SourceError { name: name.to_owned(), problem: self }
    }

    fn advice(&self) -> &'static str {
        match self {
            Self::Format(ReadError::Damaged { .. }) => {
                ". Copy the trace again, or cut it before that byte (head -c) to read the part before"
            }
            _ => "",
        }
    }
}

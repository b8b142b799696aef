//! The ways in which a file can fail to be a readable trace.

use std::io;

use crate::note::NoteError;

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("the file is empty, so it holds no trace")]
    Empty,
    #[error("this is {0}")]
    Foreign(&'static str),
    #[error("this is not a method trace: at byte 0 it has neither \"*version\" nor \"SLOW\"")]
    Unrecognised,
    #[error("the file is cut at byte {0}, inside its header, so it holds no events")]
    CutHeader(u64),
    #[error("unknown trace version {version:#x} at byte {offset}; callreel reads 1 to 5 and 0xf2 to 0xf5")]
    Version { offset: u64, version: u16 },
    #[error("damaged at byte {offset}: {problem}")]
    Damaged { offset: u64, problem: Damage },
    #[error("at byte {offset}, {source}")]
    Note { offset: u64, source: NoteError },
    #[error(transparent)]
    Io(#[from] io::Error),
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Damage {
    #[error("\"SLOW\" should follow the text part")]
    NoMagic,
    #[error("the line after \"*version\" is not a version number")]
    NoVersion,
    #[error("the header puts the first record at {0}, inside itself")]
    DataOffset(u16),
    #[error("the header gives records {0} bytes, and they have from 10 to 64")]
    RecordSize(u16),
    #[error("a method's line does not start with a hexadecimal id")]
    MethodLine,
    #[error("a line of the text part passes the limit of 1 MiB")]
    LongLine,
    #[error("unknown streaming opcode {0}")]
    Opcode(u8),
    #[error("unknown packet kind {0}")]
    PacketKind(u8),
    #[error("a summary does not run from \"*version\" to \"*end\"")]
    Summary,
    #[error("{0} bytes follow the summary, which should end the file")]
    AfterSummary(u64),
    #[error("{what} claims {bytes} bytes, over the limit of {} MiB", .limit >> 20)]
    TooLong { what: &'static str, bytes: u64, limit: u64 },
    #[error("a packet runs past the summary that ends the file, so its size is wrong")]
    Overrun,
    #[error("the names of methods and threads pass the limit of {} MiB", super::MAX_TABLE_BYTES >> 20)]
    Tables,
    #[error("an event is malformed, or runs past the end of its packet")]
    Event,
}

impl Damage {
    pub(super) fn at(self, offset: u64) -> ReadError {
        ReadError::Damaged { offset, problem: self }
    }
}

//! A ring's contents as a whole file.

use std::io::{self, BufWriter, Write};
use std::sync::Arc;

pub type Pieces = Vec<Arc<[u8]>>;

/// Packets that share their memory with the ring.
pub struct Snapshot {
    pub(crate) pieces: Pieces,
    pub(crate) events: u64,
    pub(crate) calls: u64,
    /// It is for the call for which the previous one was saved while it still ran, and takes the place of that.
    pub replaces_last: bool,
}

impl Snapshot {
    pub fn size(&self) -> u64 {
        size_of_all(&self.pieces)
    }

    pub fn write_to(&self, file: impl Write) -> io::Result<()> {
        let mut file = BufWriter::with_capacity(256 << 10, file);
        self.pieces.iter().try_for_each(|piece| file.write_all(piece))?;
        file.flush()
    }
}

pub fn size_of_all(pieces: &Pieces) -> u64 {
    pieces.iter().map(|piece| piece.len() as u64).sum()
}

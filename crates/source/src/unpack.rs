//! Spools a pipe or a compressed file, so that it can be read at any offset.

use std::cell::Cell;
use std::io::{self, BufReader, Read};

use callreel_art::read::{self, IDENTIFY_BYTES};

use crate::limits::{FREE_BYTES, MAX_RATIO};
use crate::store::Store;
use crate::{Problem, Progress};

const CHUNK_BYTES: usize = 1 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Compression {
    Gzip,
    Zstd,
}

impl Compression {
    pub fn of(first_bytes: &[u8]) -> Option<Self> {
        match first_bytes {
            [0x1F, 0x8B, ..] => Some(Self::Gzip),
            // The second is a skippable frame, with which pzstd starts.
            [0x28, 0xB5, 0x2F, 0xFD, ..] | [0x50..=0x5F, 0x2A, 0x4D, 0x18, ..] => Some(Self::Zstd),
            _ => None,
        }
    }

    pub fn name(self) -> &'static str {
        if self == Self::Gzip { "gzip" } else { "zstd" }
    }
}

pub(crate) struct Unpacked {
    pub store: Store,
    pub compression: Option<Compression>,
    /// The compressed stream ended early.
    pub is_cut: bool,
}

struct Counted<'a, R> {
    inner: R,
    bytes: &'a Cell<u64>,
    progress: &'a dyn Progress,
}

impl<R: Read> Read for Counted<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.inner.read(buffer)?;
        self.bytes.set(self.bytes.get() + count as u64);
        self.progress.advance(count as u64);
        Ok(count)
    }
}

/// `size` is zero if it is unknown.
pub(crate) fn unpack(mut input: impl Read, size: u64, progress: &dyn Progress) -> Result<Unpacked, Problem> {
    let mut magic = Vec::new();
    input.by_ref().take(4).read_to_end(&mut magic)?;
    let compression = Compression::of(&magic);
    progress.begin(if compression.is_some() { "unpacking" } else { "receiving" }, size);
    let consumed = Cell::new(0);
    let input = BufReader::new(Counted { inner: magic.chain(input), bytes: &consumed, progress });
    let mut plain: Box<dyn Read> = match compression {
        Some(Compression::Gzip) => Box::new(flate2::bufread::MultiGzDecoder::new(input)),
        Some(Compression::Zstd) => Box::new(zstd::Decoder::with_buffer(input)?),
        None => Box::new(input),
    };
    let mut store = Store::default();
    let mut chunk = Vec::with_capacity(CHUNK_BYTES);
    loop {
        chunk.clear();
        let outcome = plain.by_ref().take(CHUNK_BYTES as u64).read_to_end(&mut chunk);
        let is_last = chunk.len() < CHUNK_BYTES;
        let start = store.append(&chunk)?;
        let offset = consumed.get();
        let end = start + chunk.len() as u64;
        match (outcome, compression) {
            (Ok(_), _) if is_last => return Ok(Unpacked { store, compression, is_cut: false }),
            (Err(error), Some(_)) if error.kind() == io::ErrorKind::UnexpectedEof && end > 0 => {
                return Ok(Unpacked { store, compression, is_cut: true });
            }
            (Err(reason), Some(format)) => return Err(Problem::Compression { format: format.name(), offset, reason }),
            (Err(error), None) => return Err(error.into()),
            (Ok(_), _) if end > FREE_BYTES && end / MAX_RATIO > offset => return Err(Problem::Bomb { offset }),
            // There is no need to take in gigabytes of something that is not a trace.
            (Ok(_), _) if start == 0 => drop(read::identify(&chunk[..IDENTIFY_BYTES])?),
            (Ok(_), _) => {}
        }
    }
}

//! The bytes of a dump, read at any offset. What is compressed or piped goes into a temporary file first.

use std::fs::File;
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;

use callreel_source::Progress;
use flate2::bufread::MultiGzDecoder;

use crate::error::Problem;

pub const MAGIC: &[u8] = b"JAVA PROFILE 1.0";
const GZIP: [u8; 2] = [0x1F, 0x8B];
pub const LONG_READ_BYTES: usize = 256 << 10;
pub const SHORT_READ_BYTES: usize = 2 << 10;

pub enum Input {
    File(File, u64),
    Memory(Vec<u8>),
}

/// Whether a file's first bytes are those of a dump, plain or compressed.
pub fn is_dump(start: &[u8]) -> bool {
    let mut magic = [0; MAGIC.len()];
    start.starts_with(MAGIC) || MultiGzDecoder::new(start).read_exact(&mut magic).is_ok() && magic == MAGIC
}

impl Input {
    /// `-` is stdin.
    pub fn open(path: &Path, progress: &dyn Progress) -> Result<Self, Problem> {
        let file = File::open(if path == Path::new("-") { Path::new("/dev/stdin") } else { path })?;
        let facts = file.metadata()?;
        let mut reader = BufReader::with_capacity(LONG_READ_BYTES, Counted { file: &file, bytes: 0, progress });
        let is_packed = reader.fill_buf()?.starts_with(&GZIP);
        if !is_packed && facts.is_file() {
            return Ok(Self::File(file, facts.len()));
        }
        progress.begin(if is_packed { "unpacking" } else { "receiving" }, facts.len());
        let spooled = if is_packed { spool(MultiGzDecoder::new(&mut reader)) } else { spool(&mut reader) };
        spooled.map_err(|problem| match problem {
            Problem::Io(error) if is_packed => {
                Problem::Gzip(reader.get_ref().bytes - reader.buffer().len() as u64, error)
            }
            problem => problem,
        })
    }

    pub fn size(&self) -> u64 {
        match self {
            Self::File(_, size) => *size,
            Self::Memory(bytes) => bytes.len() as u64,
        }
    }

    /// The range must lie within its size.
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        match self {
            Self::File(file, _) => file.read_exact_at(buffer, offset),
            Self::Memory(bytes) => (&bytes[offset as usize..]).read_exact(buffer),
        }
    }
}

struct Counted<'a> {
    file: &'a File,
    bytes: u64,
    progress: &'a dyn Progress,
}

impl Read for Counted<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.file.read(buffer)?;
        self.bytes += count as u64;
        self.progress.advance(count as u64);
        Ok(count)
    }
}

/// A compressed stream that ends early gives a dump that does.
fn spool(mut plain: impl Read) -> Result<Input, Problem> {
    let mut file = tempfile::tempfile().map_err(Problem::Spool)?;
    let mut chunk = Vec::with_capacity(LONG_READ_BYTES);
    let mut size = 0;
    loop {
        chunk.clear();
        match plain.by_ref().take(LONG_READ_BYTES as u64).read_to_end(&mut chunk) {
            Err(error) if error.kind() != ErrorKind::UnexpectedEof => return Err(error.into()),
            _ if size == 0 && !chunk.starts_with(MAGIC) => return Err(Problem::NotADump),
            _ => file.write_all(&chunk).map_err(Problem::Spool)?,
        }
        size += chunk.len() as u64;
        if chunk.len() < LONG_READ_BYTES {
            return Ok(Input::File(file, size));
        }
    }
}

pub struct Cursor<'a> {
    input: &'a Input,
    read_bytes: usize,
    buffer: Vec<u8>,
    /// The offset of the buffer's first byte.
    start: u64,
    pub offset: u64,
}

impl<'a> Cursor<'a> {
    pub fn new(input: &'a Input, offset: u64, read_bytes: usize) -> Self {
        Self { input, read_bytes, buffer: Vec::new(), start: 0, offset }
    }

    #[inline(always)]
    pub fn take(&mut self, count: usize) -> Result<&[u8], Problem> {
        if self.offset < self.start || self.offset + count as u64 > self.start + self.buffer.len() as u64 {
            self.fill(count)?;
        }
        let at = (self.offset - self.start) as usize;
        self.offset += count as u64;
        Ok(&self.buffer[at..at + count])
    }

    #[inline(always)]
    pub fn number(&mut self, bytes: usize) -> Result<u64, Problem> {
        self.take(bytes).map(number)
    }

    #[cold]
    fn fill(&mut self, count: usize) -> Result<(), Problem> {
        let left = self.input.size().saturating_sub(self.offset);
        if count as u64 > left || self.offset > self.input.size() {
            return Err(Problem::Ends(self.input.size()));
        }
        self.buffer.resize(left.min(count.max(self.read_bytes) as u64) as usize, 0);
        self.start = self.offset;
        Ok(self.input.read_at(self.offset, &mut self.buffer)?)
    }
}

/// Of 1, 2, 4 or 8 bytes, the highest first.
#[inline(always)]
pub fn number(bytes: &[u8]) -> u64 {
    match (<[u8; 8]>::try_from(bytes), <[u8; 4]>::try_from(bytes)) {
        (Ok(long), _) => u64::from_be_bytes(long),
        (_, Ok(int)) => u32::from_be_bytes(int).into(),
        _ => bytes.iter().fold(0, |sum, byte| sum << 8 | u64::from(*byte)),
    }
}

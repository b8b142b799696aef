//! Where bytes live: in the user's file, or in a spool that moves from memory to a temporary file as it grows.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;

use callreel_art::read::{self, IDENTIFY_BYTES, Input, Start};

use crate::Problem;

const SPOOL_MEMORY_BYTES: usize = 32 << 20;

pub(crate) enum Store {
    Memory(Vec<u8>),
    /// The size is fixed at opening, so a file that is still being written reads as one that is cut.
    File {
        file: File,
        size: u64,
    },
}

impl Default for Store {
    fn default() -> Self {
        Self::Memory(Vec::new())
    }
}

impl Store {
    /// Returns where the bytes went. Only for a store that began as [`Store::default`].
    pub fn append(&mut self, bytes: &[u8]) -> Result<u64, Problem> {
        let offset = self.size();
        match self {
            Self::Memory(held) if held.len() + bytes.len() <= SPOOL_MEMORY_BYTES => held.extend(bytes),
            Self::Memory(held) => {
                let mut file = tempfile::tempfile().map_err(Problem::Spool)?;
                file.write_all(held).and_then(|()| file.write_all(bytes)).map_err(Problem::Spool)?;
                *self = Self::File { file, size: offset + bytes.len() as u64 };
            }
            Self::File { file, size } => {
                file.write_all(bytes).map_err(Problem::Spool)?;
                *size += bytes.len() as u64;
            }
        }
        Ok(offset)
    }

    /// The bytes at a place, borrowed if they are in memory and read into `buffer` if not.
    pub fn bytes<'a>(&'a self, offset: u64, length: usize, buffer: &'a mut Vec<u8>) -> io::Result<&'a [u8]> {
        if let Self::Memory(held) = self {
            return Ok(held.get(offset as usize..offset as usize + length).ok_or(io::ErrorKind::UnexpectedEof)?);
        }
        buffer.resize(buffer.len().max(length), 0);
        self.read_at(offset, &mut buffer[..length])?;
        Ok(&buffer[..length])
    }

    /// The low-overhead dump inside a thread dump. Anything else is left as it is.
    pub fn without_thread_dump(self) -> Result<Self, Problem> {
        if read::identify(&self.first_bytes(IDENTIFY_BYTES)?)? != Start::ThreadDump {
            return Ok(self);
        }
        Ok(read::embedded_dump(&self.first_bytes(read::MAX_PACKET_BYTES as usize)?).map_or(self, Self::Memory))
    }

    pub fn first_bytes(&self, count: usize) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; self.size().min(count as u64) as usize];
        self.read_at(0, &mut bytes).map(|()| bytes)
    }
}

impl Input for Store {
    fn size(&self) -> u64 {
        match self {
            Self::Memory(held) => held.size(),
            Self::File { size, .. } => *size,
        }
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        match self {
            Self::Memory(held) => held.read_at(offset, buffer),
            Self::File { file, .. } => file.read_exact_at(buffer, offset).map_err(|error| match error.kind() {
                io::ErrorKind::UnexpectedEof => io::Error::other("the file shrank while it was being read"),
                _ => error,
            }),
        }
    }
}

//! A temporary file for bytes that are made before their place in the output is reached.

use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, Write};

use crate::ExportError;
use crate::error::Result;

const BUFFER_BYTES: usize = 1 << 16;

pub(crate) struct Spool(BufWriter<File>);

impl Spool {
    pub fn new() -> Result<Self> {
        Ok(Self(BufWriter::with_capacity(BUFFER_BYTES, tempfile::tempfile().map_err(ExportError::Spool)?)))
    }

    #[inline]
    pub fn write(&mut self, write: impl FnOnce(&mut BufWriter<File>) -> io::Result<()>) -> Result {
        write(&mut self.0).map_err(ExportError::Spool)
    }

    /// It stands at its start.
    pub fn into_file(mut self) -> Result<File> {
        self.0.rewind().map_err(ExportError::Spool)?;
        Ok(self.0.into_parts().0)
    }

    /// Leaves the spool empty.
    pub fn drain_into(&mut self, out: &mut impl Write) -> Result {
        self.0.rewind().map_err(ExportError::Spool)?;
        let file = self.0.get_mut();
        let mut buffer = [0; BUFFER_BYTES];
        while let length @ 1.. = file.read(&mut buffer).map_err(ExportError::Spool)? {
            out.write_all(&buffer[..length])?;
        }
        file.set_len(0).and_then(|()| file.rewind()).map_err(ExportError::Spool)
    }
}

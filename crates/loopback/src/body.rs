//! The body of a response.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::pin::Pin;
use std::task::{Context, Poll};

use hyper::body::{Bytes, Frame, SizeHint};

const CHUNK_BYTES: u64 = 256 << 10;

pub(crate) enum Body {
    Bytes(Bytes),
    /// With the part that is still to be sent. It is read as the client takes it.
    File(File, Range<u64>),
}

impl Body {
    fn bytes_left(&self) -> u64 {
        match self {
            Self::Bytes(bytes) => bytes.len() as u64,
            Self::File(_, unsent) => unsent.end - unsent.start,
        }
    }

    fn next_chunk(&mut self) -> io::Result<Bytes> {
        match self {
            Self::Bytes(bytes) => Ok(std::mem::take(bytes)),
            Self::File(file, unsent) => {
                let mut chunk = vec![0; CHUNK_BYTES.min(unsent.end - unsent.start) as usize];
                file.read_exact_at(&mut chunk, unsent.start)?;
                unsent.start += chunk.len() as u64;
                Ok(chunk.into())
            }
        }
    }
}

impl hyper::body::Body for Body {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(mut self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        Poll::Ready((self.bytes_left() > 0).then(|| self.next_chunk().map(Frame::data)))
    }

    fn size_hint(&self) -> SizeHint {
        SizeHint::with_exact(self.bytes_left())
    }
}

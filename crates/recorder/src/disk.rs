//! Leaves the program room on the disk that a trace goes to.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::mem::MaybeUninit;
use std::os::fd::AsRawFd;

const MOST_RESERVED_BYTES: u64 = 1 << 30;

/// What must stay free: half of what was free at first, or 1 GB if that is less.
#[derive(Clone, Copy)]
pub struct Reserve(u64);

impl Reserve {
    pub fn of(file: &File) -> Self {
        Self(free_bytes(file).map_or(0, |free| (free / 2).min(MOST_RESERVED_BYTES)))
    }

    /// By how much the file may grow now.
    pub fn room(self, file: &File) -> u64 {
        free_bytes(file).map_or(u64::MAX, |free| free.saturating_sub(self.0))
    }

    pub fn check(self, file: &File, more_bytes: u64) -> io::Result<()> {
        if more_bytes > self.room(file) {
            return Err(io::Error::new(ErrorKind::StorageFull, "the disk is nearly full"));
        }
        Ok(())
    }
}

/// `None` for a pipe or a device, and for a file system that does not say.
fn free_bytes(file: &File) -> Option<u64> {
    file.metadata().ok().filter(|metadata| metadata.is_file())?;
    let mut facts = MaybeUninit::uninit();
    // SAFETY: `facts` has room for the result, and is read only after success has filled it.
    let facts = unsafe { (libc::fstatvfs(file.as_raw_fd(), facts.as_mut_ptr()) == 0).then(|| facts.assume_init()) }?;
    (facts.f_blocks > 0).then(|| facts.f_bavail.saturating_mul(facts.f_frsize))
}

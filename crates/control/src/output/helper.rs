//! Saves a ring's numbered files for a JVM that cannot make them itself, as one in a container cannot.
//!
//! For each file the JVM sends its number, its size and whether it is private, with a socket, from which the helper reads the contents. The answer
//! is `+` and the file's name, or `-` and an error.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::net::Shutdown;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use super::{NumberedFile, Siblings};
use crate::frame;

/// A helper that is stopped must not keep the JVM from exiting.
const PATIENCE: Duration = Duration::from_secs(30);
const LONGEST_MESSAGE: usize = 64 << 10;

/// The JVM's end.
#[derive(Debug)]
pub struct Helper(pub UnixStream);

impl Helper {
    pub(crate) fn save(
        &self,
        NumberedFile { number, is_private, .. }: NumberedFile,
        bytes: u64,
        write: impl FnOnce(File) -> io::Result<()>,
    ) -> io::Result<String> {
        let exchange = || {
            let (ours, theirs) = UnixStream::pair()?;
            ours.set_write_timeout(Some(PATIENCE))?;
            self.0.set_read_timeout(Some(PATIENCE))?;
            frame::send(
                &self.0,
                &serde_json::to_vec(&(number, bytes, is_private))?,
                &[theirs.as_fd()],
                LONGEST_MESSAGE,
            )?;
            drop(theirs);
            // If this fails, the answer says why.
            let _ = write(OwnedFd::from(ours).into());
            frame::receive(&self.0, LONGEST_MESSAGE)?.ok_or(io::Error::from(ErrorKind::UnexpectedEof))
        };
        let answer = exchange().map_err(|error| {
            // A late answer must not pass for that to the next file.
            self.dismiss();
            io::Error::other(format!("the callreel process that saves the files is gone or stopped ({error})"))
        })?;
        let answer = String::from_utf8_lossy(&answer.bytes);
        answer.strip_prefix('+').map(str::to_owned).ok_or_else(|| io::Error::other(answer.trim_start_matches('-')))
    }

    /// Has the helper exit.
    pub fn dismiss(&self) {
        let _ = self.0.shutdown(Shutdown::Both);
    }
}

/// The helper's end, until the JVM dismisses it or dies. `check_room` says whether a new file may take so many bytes.
pub fn save_for_jvm(
    jvm: &UnixStream,
    siblings: &Siblings,
    check_room: impl Fn(&File, u64) -> io::Result<()>,
) -> io::Result<()> {
    let mut last_number = 0;
    while let Some(request) = frame::receive(jvm, LONGEST_MESSAGE)? {
        let (number, bytes, is_private): (u32, u64, bool) = serde_json::from_slice(&request.bytes)?;
        // The JVM is not trusted to choose among our files.
        let replaces_own = number == last_number && number > 0;
        let contents = request.files.into_iter().next().filter(|_| replaces_own || number == last_number + 1);
        let contents = contents.ok_or(ErrorKind::InvalidData)?;
        let saved = siblings.save(NumberedFile { number, replaces_own, is_private }, |mut file| {
            check_room(&file, bytes)?;
            let copied = io::copy(&mut contents.take(bytes), &mut file)?;
            if copied == bytes { Ok(()) } else { Err(ErrorKind::UnexpectedEof.into()) }
        });
        last_number += u32::from(saved.is_ok() && !replaces_own);
        let answer = saved.map_or_else(|error| format!("-{error}"), |name| format!("+{name}"));
        frame::send(jvm, answer.as_bytes(), &[], LONGEST_MESSAGE)?;
    }
    Ok(())
}

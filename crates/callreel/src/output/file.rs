//! An output file that is whole or absent, however the program ends.

use std::fs::{self, File, Metadata, OpenOptions, Permissions};
use std::io::{self, IsTerminal};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::ensure;
use rustix::fs::{AtFlags, CWD, OFlags};
use tempfile::{Builder, TempPath};

const PREFIX: &str = ".callreel-";

pub struct OutputFile {
    file: File,
    state: State,
    guard: InputGuard,
}

enum State {
    /// Stdout, a pipe or a device, which takes the bytes as they come.
    Stream,
    /// The file has no name yet, so even `kill -9` leaves nothing behind.
    Nameless { path: PathBuf },
    /// For file systems that cannot do that.
    Temporary { path: PathBuf, temporary: TempPath },
}

/// Knows the device and inode of what the output replaces, which links and other spellings do not change.
#[derive(Clone, Copy)]
pub struct InputGuard(Option<(u64, u64)>);

impl InputGuard {
    pub fn refuse(self, input: &Path) -> anyhow::Result<()> {
        let found = if input == Path::new("-") { metadata(io::stdin().as_fd()) } else { input.metadata() };
        let is_output = self.0.is_some() && found.ok().as_ref().map(identity) == self.0;
        ensure!(!is_output, "the output would overwrite the input {}; choose another name for it", input.display());
        Ok(())
    }
}

fn identity(metadata: &Metadata) -> (u64, u64) {
    (metadata.dev(), metadata.ino())
}

fn metadata(descriptor: BorrowedFd) -> io::Result<Metadata> {
    File::from(descriptor.try_clone_to_owned()?).metadata()
}

fn folder(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

fn link_to(file: &File) -> String {
    format!("/proc/self/fd/{}", file.as_raw_fd())
}

impl OutputFile {
    /// `-` is stdout. What is at `path` stays as it is until [`Self::commit`].
    pub fn create(path: &Path) -> io::Result<Self> {
        let stdout = metadata(io::stdout().as_fd()).ok();
        let existing = if path == Path::new("-") { stdout.clone() } else { path.metadata().ok() };
        let guard = InputGuard(existing.as_ref().filter(|existing| existing.is_file()).map(identity));
        let stream = |file| Ok(Self { file, state: State::Stream, guard });
        let path = match &existing {
            Some(existing) if Some(identity(existing)) == stdout.as_ref().map(identity) => {
                return stream(io::stdout().as_fd().try_clone_to_owned()?.into());
            }
            Some(existing) if !existing.is_file() => return stream(OpenOptions::new().write(true).open(path)?),
            Some(existing) if existing.permissions().readonly() => return Err(io::Error::other("it is read-only")),
            Some(_) => path.canonicalize()?,
            // A link to a file that does not exist yet is followed too.
            None => fs::read_link(path).map_or_else(|_| path.to_owned(), |target| folder(path).join(target)),
        };
        let nameless = OpenOptions::new().write(true).custom_flags(OFlags::TMPFILE.bits() as i32).open(folder(&path));
        let (file, state) = match nameless.ok().filter(|file| Path::new(&link_to(file)).exists()) {
            Some(file) => (file, State::Nameless { path }),
            None => {
                // This says plainly that a folder is missing, where the next error would name a file of ours.
                folder(&path).metadata()?;
                let named =
                    Builder::new().prefix(PREFIX).permissions(Permissions::from_mode(0o666)).tempfile_in(folder(&path));
                let (file, temporary) = named?.into_parts();
                (file, State::Temporary { path, temporary })
            }
        };
        if let Some(existing) = existing {
            // Some file systems have no permissions to keep.
            let _ = file.set_permissions(existing.permissions());
        }
        Ok(Self { file, state, guard })
    }

    pub fn guard(&self) -> InputGuard {
        self.guard
    }

    /// Whether it is stdout, a pipe or a device.
    pub fn is_stream(&self) -> bool {
        matches!(self.state, State::Stream)
    }

    /// Under any name.
    pub fn is_stdout(&self) -> bool {
        let of = |descriptor| metadata(descriptor).ok().as_ref().map(identity);
        of(self.file.as_fd()) == of(io::stdout().as_fd())
    }

    pub fn is_terminal(&self) -> bool {
        self.file.is_terminal()
    }

    /// Whether it is stdout, sent to a file that already has something in it.
    pub fn appends(&self) -> bool {
        self.file.metadata().is_ok_and(|metadata| metadata.is_file() && metadata.len() > 0)
    }

    pub fn file(&mut self) -> &mut File {
        &mut self.file
    }

    /// Puts the file in its place.
    pub fn commit(self) -> io::Result<()> {
        let (path, temporary) = match self.state {
            State::Stream => return Ok(()),
            State::Temporary { path, temporary } => {
                // A network file system may report a failed write only now.
                self.file.sync_data()?;
                (path, temporary)
            }
            State::Nameless { path } => return link(&self.file, &path),
        };
        temporary.persist(path).map_err(|failure| failure.error)
    }

    /// Puts another file in its place, which saves a copy. False if that is on another file system.
    pub fn replace_with(&self, other: &File) -> bool {
        match &self.state {
            State::Stream => false,
            State::Nameless { path } | State::Temporary { path, .. } => link(other, path).is_ok(),
        }
    }

    /// `None` for a stream.
    pub fn folder(&self) -> Option<&Path> {
        match &self.state {
            State::Stream => None,
            State::Nameless { path } | State::Temporary { path, .. } => Some(folder(path)),
        }
    }
}

/// A link cannot replace a file, but a rename can.
fn link(file: &File, path: &Path) -> io::Result<()> {
    let link = |name: &Path| Ok(rustix::fs::linkat(CWD, link_to(file), CWD, name, AtFlags::SYMLINK_FOLLOW)?);
    let temporary = Builder::new().prefix(PREFIX).make_in(folder(path), link)?.into_temp_path();
    temporary.persist(path).map_err(|failure| failure.error)
}

//! Opening a trace without harm to another recording.

use std::ffi::OsString;
use std::fs::{self, File, TryLockError};
use std::io::{self, Read};
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{FileTypeExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use crate::options::split_at_pid;
use crate::output::{Output, Saving, creation_mode, make_private};
use crate::receipt::Receipt;

/// How long a named pipe may be without a reader. The JVM does not start meanwhile.
const READER_PATIENCE: Duration = Duration::from_secs(5);

#[derive(Debug)]
pub struct Opened {
    pub output: Output,
    /// Keep it for as long as the JVM records: dropping it says that the JVM has ended.
    pub receipt: Option<Receipt>,
    /// Something to tell the user: which files of an earlier recording were renamed.
    pub notice: Option<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error("cannot write the trace to {path:?}: {cause}. Choose a file in a folder that exists and can be written")]
    File { path: PathBuf, cause: io::Error },
    #[error("another process is recording to {0:?}. Choose another name; in the agent's file=, %p is the process id")]
    InUse(PathBuf),
    #[error("{0:?} is not a trace, so it is not replaced. Choose another name, or add the option force")]
    NotATrace(PathBuf),
    #[error("nothing reads the pipe {0:?}. Start its reader first")]
    NoReader(PathBuf),
    #[error("cannot write the trace to descriptor {number}: {cause}. Open it for the JVM, as in {number}>app.trace")]
    Descriptor { number: i32, cause: io::Error },
    #[error("cannot join the recording in {folder:?}: {cause}. The JVM must run as the user who ran callreel record")]
    Session { folder: PathBuf, cause: io::Error },
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Opening {
    pub is_ring: bool,
    pub force: bool,
    pub is_private: bool,
}

impl Opened {
    pub(crate) fn new(output: Output) -> Self {
        let notice = match &output.saving {
            Some(Saving::Here(siblings)) => siblings.set_aside(&siblings.existing()),
            _ => None,
        };
        Self { output, receipt: None, notice }
    }
}

/// `template` is that of [`Destination::File`](crate::Destination::File).
pub(crate) fn open_file(template: &Path, opening: Opening) -> Result<Opened, OpenError> {
    let path = split_at_pid(template).join(std::process::id().to_string().as_bytes());
    let path = PathBuf::from(OsString::from_vec(path));
    open_named(&path, opening)
}

pub(crate) fn open_descriptor(number: i32, opening: Opening) -> Result<Opened, OpenError> {
    let failed = |cause| OpenError::Descriptor { number, cause };
    let file = duplicate(number).map_err(failed)?;
    if opening.is_private {
        make_private(&file).map_err(failed)?;
    }
    Ok(Opened::new(Output { file, saving: None, name: format!("descriptor {number}") }))
}

/// By a file's first bytes.
pub fn is_trace(start: &[u8]) -> bool {
    start.starts_with(b"SLOW") || start.starts_with(b"*version")
}

/// The first bytes of a plain file that is not empty. There are none if it cannot be read.
pub fn start_of_existing(path: &Path) -> Option<Vec<u8>> {
    path.metadata().ok().filter(|metadata| metadata.is_file() && metadata.len() > 0)?;
    let mut start = Vec::new();
    let _ = File::open(path).and_then(|file| file.take(4096).read_to_end(&mut start));
    Some(start)
}

/// An earlier trace that has given up its name.
#[derive(Debug)]
pub struct Previous {
    path: PathBuf,
    kept_as: PathBuf,
}

impl Previous {
    /// Gives it a name that no other process uses. `None` if there is no trace, or its folder allows no renaming.
    pub fn set_aside(path: &Path) -> Option<Self> {
        start_of_existing(path).filter(|start| is_trace(start))?;
        let path = path.canonicalize().ok()?;
        let mut names = (std::process::id()..).map(|number| path.with_added_extension(format!("previous-{number}")));
        let kept_as = names.find(|name| !name.exists())?;
        fs::rename(&path, &kept_as).ok()?;
        Some(Self { path, kept_as })
    }

    /// Renames it to `NAME.previous`, in place of an older trace, and returns a sentence that says so.
    pub fn keep(self) -> String {
        let usual = self.path.with_added_extension("previous");
        let is_free = start_of_existing(&usual).is_none_or(|start| is_trace(&start));
        let kept_as = if is_free && fs::rename(&self.kept_as, &usual).is_ok() { usual } else { self.kept_as };
        format!("the earlier trace is now {}", kept_as.file_name().unwrap_or_default().display())
    }

    pub fn put_back(self) -> io::Result<()> {
        fs::rename(self.kept_as, self.path)
    }

    pub fn remove(self) {
        let _ = fs::remove_file(self.kept_as);
    }
}

/// The same as [`replace`], but a ring keeps the earlier trace, which may tell why the program had to be restarted.
pub(crate) fn open_named(path: &Path, opening: Opening) -> Result<Opened, OpenError> {
    let earlier = (opening.is_ring && start_of_existing(path).is_some()).then(|| File::open(path).ok()).flatten();
    let earlier = earlier.filter(|file| !matches!(file.try_lock(), Err(TryLockError::WouldBlock)));
    let previous = earlier.as_ref().and_then(|_| Previous::set_aside(path)).map(Previous::keep);
    let permissions = earlier.and_then(|file| file.metadata().ok()).map(|facts| facts.permissions());
    let file = replace(path, opening)?;
    if let Some(permissions) = permissions.filter(|_| !opening.is_private) {
        let _ = file.set_permissions(permissions);
    }
    let mut opened = Opened::new(Output::named(file, path, opening.is_ring));
    opened.notice = previous.into_iter().chain(opened.notice).reduce(|one, other| one + "; " + &other);
    Ok(opened)
}

/// Opens `path` and empties it, unless another process is recording to it or it holds something else.
pub(crate) fn replace(path: &Path, Opening { force, is_private, .. }: Opening) -> Result<File, OpenError> {
    let failed = |cause| OpenError::File { path: path.to_owned(), cause };
    let is_pipe = path.metadata().is_ok_and(|metadata| metadata.file_type().is_fifo());
    if is_pipe {
        return open_pipe(path).map_err(failed)?.ok_or_else(|| OpenError::NoReader(path.to_owned()));
    }
    let file = File::options()
        .write(true)
        .create(true)
        .truncate(false)
        .mode(creation_mode(is_private))
        .open(path)
        .map_err(failed)?;
    if file.metadata().map_err(failed)?.is_file() {
        // Any other failure means a file system without locks, which is no reason not to record.
        if let Err(TryLockError::WouldBlock) = file.try_lock() {
            return Err(OpenError::InUse(path.to_owned()));
        }
        if !force && start_of_existing(path).is_some_and(|start| !is_trace(&start)) {
            return Err(OpenError::NotATrace(path.to_owned()));
        }
        if is_private {
            make_private(&file).map_err(failed)?;
        }
        file.set_len(0).map_err(failed)?;
    }
    Ok(file)
}

/// A plain `open` would wait for a reader for ever.
fn open_pipe(path: &Path) -> io::Result<Option<File>> {
    let started = Instant::now();
    while started.elapsed() < READER_PATIENCE {
        match File::options().write(true).custom_flags(libc::O_NONBLOCK).open(path) {
            Err(error) if error.raw_os_error() == Some(libc::ENXIO) => std::thread::sleep(Duration::from_millis(10)),
            Err(error) => return Err(error),
            Ok(file) => return fcntl(file.as_raw_fd(), libc::F_SETFL, 0).map(|_| Some(file)),
        }
    }
    Ok(None)
}

/// Works on a copy, so that a program which closes or reuses the number never gets the trace in a file of its own.
fn duplicate(number: i32) -> io::Result<File> {
    if fcntl(number, libc::F_GETFL, 0)? & libc::O_ACCMODE == libc::O_RDONLY {
        return Err(io::Error::other("it is open only for reading"));
    }
    let copy = fcntl(number, libc::F_DUPFD_CLOEXEC, 3)?;
    // SAFETY: the descriptor was just made, so nothing else owns it.
    Ok(unsafe { File::from_raw_fd(copy) })
}

fn fcntl(descriptor: i32, command: i32, argument: i32) -> io::Result<i32> {
    // SAFETY: the commands used in this file take an integer and touch no memory; a bad descriptor gives an error.
    let result = unsafe { libc::fcntl(descriptor, command, argument) };
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}

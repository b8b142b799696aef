//! Another process, as `/proc` shows it. Specific to Linux.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;

use crate::socket;

#[derive(Debug)]
pub struct Process {
    pub pid: u32,
    /// The id that it has in its own PID namespace.
    pub inner_pid: u32,
    pub user: u32,
    pub group: u32,
    /// Its folder in `/proc`, which never comes to stand for a later process with the same id.
    folder: File,
}

#[derive(Debug, thiserror::Error)]
pub enum ProcessError {
    #[error("there is no process {0}. `callreel ps` lists the JVMs")]
    Missing(u32),
    #[error("{thread} is a thread of process {pid}; give that id instead")]
    Thread { thread: u32, pid: u32 },
    #[error("process {pid} belongs to user {user}. Run callreel as that user or as root")]
    OtherUser { pid: u32, user: u32 },
}

impl Process {
    pub fn find(pid: u32) -> Result<Self, ProcessError> {
        let folder = File::open(format!("/proc/{pid}")).map_err(|_| ProcessError::Missing(pid))?;
        let mut process = Self { pid, inner_pid: pid, user: 0, group: 0, folder };
        let status = process.read("status").map_err(|_| ProcessError::Missing(pid))?;
        let numbers = |key| field(&status, key).split_whitespace().filter_map(|number| number.parse::<u32>().ok());
        if let Some(leader) = numbers("Tgid").next().filter(|&leader| leader != pid) {
            return Err(ProcessError::Thread { thread: pid, pid: leader });
        }
        process.inner_pid = numbers("NSpid").next_back().unwrap_or(pid);
        // The second of each is the effective one.
        (process.user, process.group) =
            numbers("Uid").nth(1).zip(numbers("Gid").nth(1)).ok_or(ProcessError::Missing(pid))?;
        Ok(process)
    }

    pub fn check_access(&self) -> Result<(), ProcessError> {
        match own_user() {
            user if user == 0 || user == self.user => Ok(()),
            _ => Err(ProcessError::OtherUser { pid: self.pid, user: self.user }),
        }
    }

    /// The path of an entry of its folder in `/proc`.
    pub fn entry(&self, name: &str) -> PathBuf {
        format!("/proc/self/fd/{}/{name}", self.folder.as_raw_fd()).into()
    }

    pub fn read(&self, name: &str) -> io::Result<String> {
        Ok(String::from_utf8_lossy(&fs::read(self.entry(name))?).into_owned())
    }

    pub(crate) fn pid_namespace(&self) -> u64 {
        fs::metadata(self.entry("ns/pid")).or_else(|_| fs::metadata("/proc/self/ns/pid")).map_or(0, |it| it.ino())
    }

    /// Its root folder. A process with file capabilities hides that even from its owner, and most likely shares ours.
    pub fn root(&self) -> PathBuf {
        Some(self.entry("root")).filter(|root| root.exists()).unwrap_or("/".into())
    }

    /// Connects to the socket at `path` below its root, if it is this very process that listens there.
    pub(crate) fn connect(&self, path: &str) -> io::Result<UnixStream> {
        let path = self.root().join(path);
        let facts = path.symlink_metadata()?;
        if !facts.file_type().is_socket() || facts.uid() != self.user {
            return Err(ErrorKind::NotFound.into());
        }
        let stream = UnixStream::connect(path)?;
        if socket::peer(&stream)?.pid as u32 == self.pid { Ok(stream) } else { Err(ErrorKind::NotFound.into()) }
    }
}

/// The value on a line of a `status` file.
pub(crate) fn field<'a>(status: &'a str, key: &str) -> &'a str {
    status.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(':')).unwrap_or_default().trim()
}

pub(crate) fn own_user() -> u32 {
    // SAFETY: `geteuid` takes nothing and cannot fail.
    unsafe { libc::geteuid() }
}

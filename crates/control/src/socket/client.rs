//! The command line's end of the socket.

use std::io::{self, ErrorKind};
use std::net::Shutdown;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::Duration;

use super::{FOLDERS, socket_name};
use crate::frame::{self, LONGEST_REPLY, LONGEST_REQUEST};
use crate::process::{Process, ProcessError};
use crate::{Reply, Request};

/// Enough for a busy JVM to retransform tens of thousands of classes.
const DEFAULT_PATIENCE: Duration = Duration::from_secs(300);

#[derive(Debug)]
pub struct Client {
    stream: UnixStream,
    pid: u32,
    patience: Duration,
}

#[derive(Debug, thiserror::Error)]
pub enum ClientError {
    #[error(transparent)]
    Process(#[from] ProcessError),
    #[error("process {0} has no callreel agent that listens")]
    NoAgent(u32),
    #[error("JVM {0} has exited")]
    Gone(u32),
    #[error("JVM {0} did not answer within {1:?}. It may be stopped, or in a long garbage collection")]
    NoAnswer(u32, Duration),
    #[error("JVM {0} has the agent of another version of callreel. Use that version, or restart the JVM")]
    OtherVersion(u32),
    #[error("cannot talk to the agent in JVM {0}: {1}")]
    Other(u32, io::Error),
    #[error("JVM {0}: {1}")]
    Refused(u32, String),
}

impl Client {
    /// Connects to an agent that is in the JVM already. The JVM gets no signal.
    pub fn connect(pid: u32) -> Result<Self, ClientError> {
        Self::connect_to(&Process::find(pid)?)
    }

    pub fn connect_to(process: &Process) -> Result<Self, ClientError> {
        process.check_reachable()?;
        let name = socket_name(process.pid_namespace(), process.inner_pid);
        let stream = FOLDERS.iter().find_map(|folder| process.connect(&Path::new(folder).join(&name)).ok());
        Ok(Self {
            stream: stream.ok_or(ClientError::NoAgent(process.pid))?,
            pid: process.pid,
            patience: DEFAULT_PATIENCE,
        })
    }

    pub fn pid(&self) -> u32 {
        self.pid
    }

    /// Sets how long [`ask`](Self::ask) waits.
    pub fn set_patience(&mut self, patience: Duration) {
        self.patience = patience;
    }

    /// After an error the connection is closed.
    pub fn ask(&self, request: Request) -> Result<Reply, ClientError> {
        let reply = self.exchange(request).map_err(|error| {
            // A late reply must not pass for that to the next request.
            let _ = self.stream.shutdown(Shutdown::Both);
            match error.kind() {
                ErrorKind::UnexpectedEof | ErrorKind::BrokenPipe | ErrorKind::ConnectionReset => {
                    ClientError::Gone(self.pid)
                }
                ErrorKind::WouldBlock | ErrorKind::TimedOut => ClientError::NoAnswer(self.pid, self.patience),
                _ => ClientError::Other(self.pid, error),
            }
        })?;
        Reply::decode(&reply).map_err(|_| ClientError::OtherVersion(self.pid))
    }

    fn exchange(&self, request: Request) -> io::Result<Vec<u8>> {
        self.stream.set_read_timeout(Some(self.patience))?;
        self.stream.set_write_timeout(Some(self.patience))?;
        let (bytes, files) = request.encode()?;
        let files: Vec<_> = files.iter().map(AsFd::as_fd).collect();
        frame::send(&self.stream, &bytes, &files, LONGEST_REQUEST)?;
        Ok(frame::receive(&self.stream, LONGEST_REPLY)?.ok_or(ErrorKind::UnexpectedEof)?.bytes)
    }
}

impl AsFd for Client {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.stream.as_fd()
    }
}

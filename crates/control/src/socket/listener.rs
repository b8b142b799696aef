//! The agent's end of the socket.

use std::fs::{self, Permissions};
use std::io::{self, ErrorKind};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::{FOLDERS, REBIND_INTERVAL, socket_name};
use crate::frame::{self, LONGEST_REPLY, LONGEST_REQUEST, peer};
use crate::process::own_user;
use crate::{Reply, Request};

/// How long a client may stall in the middle of a message.
const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Debug)]
pub struct Listener {
    socket: UnixListener,
    path: PathBuf,
}

/// Carries any number of requests, each followed by its reply.
#[derive(Debug)]
pub struct Connection(UnixStream);

impl Listener {
    /// Binds this process's one socket, and replaces any that is there.
    pub fn bind() -> io::Result<Self> {
        let namespace = fs::metadata("/proc/self/ns/pid").map_or(0, |it| it.ino());
        let name = socket_name(namespace, std::process::id());
        let mut problems = Vec::new();
        for folder in FOLDERS {
            match Self::bind_at(Path::new(folder).join(&name)) {
                Ok(listener) => return Ok(listener),
                Err(error) => problems.push(format!("{folder}: {error}")),
            }
        }
        Err(io::Error::other(format!("cannot make the control socket in {}", problems.join(", nor in "))))
    }

    fn bind_at(path: PathBuf) -> io::Result<Self> {
        // Left by a process that had this id and was killed.
        let _ = fs::remove_file(&path);
        let socket = UnixListener::bind(&path)?;
        fs::set_permissions(&path, Permissions::from_mode(0o600))?;
        Ok(Self { socket, path })
    }

    /// Waits for a client that is this user or root, until it is time to check [`Listener::is_reachable`].
    pub fn accept_briefly(&self) -> io::Result<Option<Connection>> {
        if !frame::await_input(&self.socket, Some(REBIND_INTERVAL))? {
            return Ok(None);
        }
        let (stream, _) = self.socket.accept()?;
        stream.set_read_timeout(Some(PATIENCE))?;
        stream.set_write_timeout(Some(PATIENCE))?;
        let is_admitted = peer(&stream).is_ok_and(|peer| peer.uid == own_user() || peer.uid == 0);
        Ok(is_admitted.then_some(Connection(stream)))
    }

    /// False once something, such as a cleaner of `/tmp`, has removed the socket's file. Then bind another.
    pub fn is_reachable(&self) -> bool {
        self.path.exists()
    }

    pub fn remove_socket(&self) {
        let _ = fs::remove_file(&self.path);
    }
}

impl Connection {
    /// Waits for as long as it takes. `None` means that the client has gone; after an error, drop the connection.
    pub fn receive(&self) -> io::Result<Option<Request>> {
        frame::await_input(&self.0, None)?;
        let request = frame::receive(&self.0, LONGEST_REQUEST).and_then(|frame| {
            let request = frame.map(|frame| Request::decode(&frame.bytes, frame.files)).transpose();
            request.map_err(|error| io::Error::new(ErrorKind::InvalidData, error))
        });
        match request {
            Err(error) if error.kind() == ErrorKind::ConnectionReset => Ok(None),
            Err(error) if error.kind() == ErrorKind::InvalidData => {
                self.send(&Reply::Failed(error.to_string()))?;
                Err(error)
            }
            request => request,
        }
    }

    pub fn send(&self, reply: &Reply) -> io::Result<()> {
        frame::send(&self.0, &reply.encode()?, &[], LONGEST_REPLY)
    }
}

impl AsFd for Listener {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}

impl AsFd for Connection {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

//! The private Unix socket on which an agent takes requests.
//!
//! It is a file in the JVM's own view of the file system, so `/proc/PID/root` leads to it from any namespace. Its mode
//! admits only its owner and root, and each end also asks the kernel who the other is.

mod actions;
mod client;
pub(crate) mod frame;
mod listener;

pub use actions::Effect;
pub use client::{Client, ClientError};
pub use listener::{Connection, Listener};

use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::time::Duration;

/// The first that works is used: a container's `/tmp` may be read-only, and another user's file may have the name.
const FOLDERS: [&str; 3] = ["/tmp", "/dev/shm", "/var/tmp"];
/// How often an agent looks whether its socket's file is still there.
pub(crate) const REBIND_INTERVAL: Duration = Duration::from_secs(1);

/// Containers that share a `/tmp` may each have a process 1, so the name also holds the namespace.
fn socket_name(pid_namespace: u64, pid: u32) -> String {
    format!(".callreel-{pid_namespace}-{pid}")
}

/// Who is at the other end, in terms of our own namespaces.
pub(crate) fn peer(stream: &UnixStream) -> io::Result<libc::ucred> {
    let mut peer = libc::ucred { pid: 0, uid: u32::MAX, gid: u32::MAX };
    let mut size = size_of::<libc::ucred>() as libc::socklen_t;
    // SAFETY: the pointer is to a `ucred`, and `size` is its size.
    let result = unsafe {
        libc::getsockopt(stream.as_raw_fd(), libc::SOL_SOCKET, libc::SO_PEERCRED, (&raw mut peer).cast(), &mut size)
    };
    if result == 0 { Ok(peer) } else { Err(io::Error::last_os_error()) }
}

//! The private Unix socket on which an agent takes requests.
//!
//! It is a file in the JVM's own view of the file system, so `/proc/PID/root` leads to it from any namespace. Its mode
//! admits only its owner and root, and each end also asks the kernel who the other is.

mod actions;
mod client;
mod listener;

pub use actions::{AskError, Effect};
pub use client::{Client, ClientError};
pub use listener::{Connection, Listener};

use std::time::Duration;

/// The first that works is used: a container's `/tmp` may be read-only, and another user's file may have the name.
const FOLDERS: [&str; 3] = ["/tmp", "/dev/shm", "/var/tmp"];
/// How often an agent looks whether its socket's file is still there.
pub(crate) const REBIND_INTERVAL: Duration = Duration::from_secs(1);

/// Containers that share a `/tmp` may each have a process 1, so the name also holds the namespace.
fn socket_name(pid_namespace: u64, pid: u32) -> String {
    format!(".callreel-{pid_namespace}-{pid}")
}

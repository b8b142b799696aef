//! Messages on the program's stderr.

use std::fmt::Display;
use std::io::Write;

/// Unlike `eprintln!`, it does not panic if stderr is closed, nor hang if it is a pipe that no one reads.
pub fn warn(message: impl Display) {
    const PATIENCE_MS: i32 = 200;
    let mut stderr = libc::pollfd { fd: libc::STDERR_FILENO, events: libc::POLLOUT, revents: 0 };
    // SAFETY: the pointer is to one `pollfd`, as the count says.
    if unsafe { libc::poll(&mut stderr, 1, PATIENCE_MS) } != 1 {
        return;
    }
    let _ = std::io::stderr().write_all(format!("callreel: {message}\n").as_bytes());
}

//! What one run of a program costs.

use std::process::{Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{mem, thread};

#[derive(Clone, Copy, Debug)]
pub struct Usage {
    pub elapsed: Duration,
    /// Resident memory. Linux counts the parent's own peak as a floor, so keep the caller small.
    pub peak_bytes: u64,
}

/// Runs a command that must succeed, and throws its output away.
#[allow(clippy::zombie_processes, reason = "wait4 reaps the child")]
pub fn measure(command: &mut Command, timeout: Duration) -> Usage {
    // A child's peak starts from ours, so ours must not hold what an earlier benchmark used.
    // SAFETY: it only returns free memory to the system.
    unsafe { libc::malloc_trim(0) };
    std::fs::write("/proc/self/clear_refs", "5").expect("the peak can be reset");
    let started = Instant::now();
    let pid = command.stdout(Stdio::null()).spawn().expect("the program starts").id() as i32;
    let (finished, watched) = mpsc::channel::<()>();
    let watchdog = thread::spawn(move || {
        if watched.recv_timeout(timeout) == Err(RecvTimeoutError::Timeout) {
            // SAFETY: `kill` touches no memory, and the id is the child's until it is reaped, after this thread ends.
            unsafe { libc::kill(pid, libc::SIGKILL) };
        }
    });
    // SAFETY: both are plain C structs, for which zeroes are valid.
    let (mut info, mut usage): (libc::siginfo_t, libc::rusage) = unsafe { mem::zeroed() };
    // SAFETY: `info` outlives the call. `WNOWAIT` leaves the child unreaped.
    unsafe { libc::waitid(libc::P_PID, pid as libc::id_t, &mut info, libc::WEXITED | libc::WNOWAIT) };
    let elapsed = started.elapsed();
    let mut status = -1;
    drop(finished);
    watchdog.join().expect("the watchdog ends");
    // SAFETY: `status` and `usage` outlive the call.
    unsafe { libc::wait4(pid, &mut status, 0, &mut usage) };
    assert_eq!(status, 0, "{command:?} failed after {elapsed:?}");
    Usage { elapsed, peak_bytes: usage.ru_maxrss as u64 * 1024 }
}

//! Runs a command so that its caller cannot tell that we stand between them. Specific to Linux.
//!
//! The command shares our streams and our process group, so the terminal's signals reach it directly. We block the
//! signals that would end us, and pass on those that were meant for it and reached only us.

use std::io;
use std::mem::MaybeUninit;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitCode, ExitStatus};
use std::ptr;

use libc::{SIGABRT, SIGALRM, SIGCHLD, SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGWINCH, c_int};

const PASSED_ON: [c_int; 10] =
    [SIGHUP, SIGINT, SIGQUIT, SIGABRT, SIGUSR1, SIGUSR2, SIGALRM, SIGTERM, SIGCONT, SIGWINCH];

/// Call it while this is the only thread: any other would receive the signals.
pub fn run(mut command: Command) -> io::Result<ExitStatus> {
    let awaited = signal_set(PASSED_ON.into_iter().chain([SIGCHLD]));
    let original_mask = change_mask(libc::SIG_BLOCK, &awaited);
    // SAFETY: no handler is installed. If our parent ignores SIGCHLD, so would we, and the child's status would be lost.
    let original_sigchld = unsafe { libc::signal(SIGCHLD, libc::SIG_DFL) };
    // SAFETY: between fork and exec the closure calls only `signal` and `sigprocmask`, which are async-signal-safe.
    unsafe {
        command.pre_exec(move || {
            libc::signal(SIGCHLD, original_sigchld);
            change_mask(libc::SIG_SETMASK, &original_mask);
            Ok(())
        });
    }
    let status = command.spawn().and_then(|mut child| {
        loop {
            if let Some(status) = child.try_wait()? {
                return Ok(status);
            }
            let pid = child.id() as libc::pid_t;
            if let Some(signal) = take_signal(&awaited, None).filter(|signal| is_ours_to_pass_on(signal, pid)) {
                // SAFETY: `kill` touches no memory, and the id is still the child's, as it has not been reaped.
                unsafe { libc::kill(pid, signal.si_signo) };
            }
        }
    });
    // The Ctrl-C that ended the command must not end us before the summary.
    while take_signal(&awaited, Some(&libc::timespec { tv_sec: 0, tv_nsec: 0 })).is_some() {}
    change_mask(libc::SIG_SETMASK, &original_mask);
    status
}

fn is_ours_to_pass_on(signal: &libc::siginfo_t, child: libc::pid_t) -> bool {
    match (signal.si_signo, signal.si_code) {
        (SIGCHLD, _) => false,
        // SAFETY: neither call touches memory. A terminal that hangs up tells only the leader of its session.
        (SIGHUP | SIGCONT, libc::SI_KERNEL) => unsafe { libc::getsid(0) == libc::getpid() },
        // The terminal's other signals go to the whole group.
        (_, libc::SI_KERNEL) => false,
        // SAFETY: a signal that a process sent has the sender's id. The child's own `kill 0` has reached it already.
        _ => unsafe { signal.si_pid() != child },
    }
}

/// Gives the command's exit status, or dies of the signal that it died of: a shell stops a loop only for the latter.
pub fn end_like(status: ExitStatus) -> ExitCode {
    let Some(signal) = status.signal() else { return ExitCode::from(status.code().unwrap_or(1) as u8) };
    change_mask(libc::SIG_UNBLOCK, &signal_set([signal]));
    // SAFETY: none of these touches memory or installs a handler.
    unsafe {
        // A core dump of ours would replace the command's.
        libc::prctl(libc::PR_SET_DUMPABLE, 0 as libc::c_ulong);
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
    }
    // The first process of a container cannot signal itself to death.
    ExitCode::from(128 + signal as u8)
}

fn signal_set(signals: impl IntoIterator<Item = c_int>) -> libc::sigset_t {
    let mut set = MaybeUninit::zeroed();
    // SAFETY: a set is plain integers, so zeroes are a valid one to start from.
    unsafe {
        libc::sigemptyset(set.as_mut_ptr());
        for signal in signals {
            libc::sigaddset(set.as_mut_ptr(), signal);
        }
        set.assume_init()
    }
}

/// Returns the mask as it was.
fn change_mask(how: c_int, set: &libc::sigset_t) -> libc::sigset_t {
    let mut previous = *set;
    // SAFETY: both pointers come from references.
    unsafe { libc::sigprocmask(how, set, &mut previous) };
    previous
}

/// Gives `None` at the timeout, and when the wait is interrupted because we were stopped and continued.
fn take_signal(set: &libc::sigset_t, timeout: Option<&libc::timespec>) -> Option<libc::siginfo_t> {
    let mut signal = MaybeUninit::uninit();
    // SAFETY: the pointers come from references, a null timeout means none, and success fills `signal`.
    unsafe {
        let number = libc::sigtimedwait(set, signal.as_mut_ptr(), timeout.map_or(ptr::null(), ptr::from_ref));
        (number > 0).then(|| signal.assume_init())
    }
}

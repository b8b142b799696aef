//! Acting as another process's user, which root must: HotSpot 8 admits no one else to its socket, and in a user
//! namespace the host's root is a stranger. It also keeps root's rights out of folders that the other user controls.

use std::io;

use super::Process;

const UNCHANGED: libc::uid_t = libc::uid_t::MAX;

impl Process {
    /// Runs `work` with the rights of this process's user, if we are root, and else with our own.
    pub(crate) fn as_its_user<T: Send>(&self, work: impl FnOnce() -> io::Result<T> + Send) -> io::Result<T> {
        // SAFETY: `getegid` takes nothing and cannot fail.
        if own_user() != 0 || (self.user, self.group) == (0, unsafe { libc::getegid() }) {
            return work();
        }
        std::thread::scope(|scope| {
            let thread =
                std::thread::Builder::new().spawn_scoped(scope, || self.become_its_user().and_then(|()| work()));
            thread?.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }

    /// These system calls change the calling thread alone, where the C library's would change all.
    fn become_its_user(&self) -> io::Result<()> {
        // SAFETY: the one pointer is to as many ids as the count says.
        let has_changed = unsafe {
            // A user namespace may forbid this one, and the other two are what counts.
            libc::syscall(libc::SYS_setgroups, self.other_groups.len(), self.other_groups.as_ptr());
            libc::syscall(libc::SYS_setresgid, UNCHANGED, self.group, UNCHANGED) == 0
                && libc::syscall(libc::SYS_setresuid, UNCHANGED, self.user, UNCHANGED) == 0
        };
        if has_changed { Ok(()) } else { Err(io::Error::last_os_error()) }
    }
}

pub fn own_user() -> u32 {
    // SAFETY: `geteuid` takes nothing and cannot fail.
    unsafe { libc::geteuid() }
}

//! Another process, as `/proc` shows it. Specific to Linux.

mod files;
mod identity;

use std::fs::{self, File, TryLockError};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::Duration;

pub use files::{WrittenFile, is_mounted_noexec};
pub(crate) use files::{free_bytes, is_in_memory, route};
pub(crate) use identity::own_user;

const STAT_FLAGS: usize = 9;
const STAT_START_TIME: usize = 22;

#[derive(Debug)]
pub struct Process {
    pub pid: u32,
    /// The id that it has in its own PID namespace.
    pub inner_pid: u32,
    pub user: u32,
    group: u32,
    other_groups: Vec<u32>,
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
    #[error("process {0} is stopped, by a signal or a debugger. Let it go on first, as with kill -CONT {0}")]
    Stopped(u32),
    #[error("process {0} has exited")]
    Exited(u32),
}

impl Process {
    pub fn find(pid: u32) -> Result<Self, ProcessError> {
        let folder = File::open(format!("/proc/{pid}")).map_err(|_| ProcessError::Missing(pid))?;
        let status = fs::read(route(&folder).join("status")).map_err(|_| ProcessError::Missing(pid))?;
        let status = String::from_utf8_lossy(&status);
        let numbers = |key| field(&status, key).split_whitespace().filter_map(|number| number.parse::<u32>().ok());
        if let Some(leader) = numbers("Tgid").next().filter(|&leader| leader != pid) {
            return Err(ProcessError::Thread { thread: pid, pid: leader });
        }
        // The second of each is the effective one.
        let (user, group) = numbers("Uid").nth(1).zip(numbers("Gid").nth(1)).ok_or(ProcessError::Missing(pid))?;
        let inner_pid = numbers("NSpid").next_back().unwrap_or(pid);
        Ok(Self { pid, inner_pid, user, group, other_groups: numbers("Groups").collect(), folder })
    }

    /// Every process that we can see, in the order of their ids.
    pub fn all() -> io::Result<impl Iterator<Item = Self>> {
        let names = fs::read_dir("/proc")?.flatten().map(|entry| entry.file_name());
        let mut pids: Vec<u32> = names.filter_map(|name| name.to_str()?.parse().ok()).collect();
        pids.sort_unstable();
        Ok(pids.into_iter().filter_map(|pid| Self::find(pid).ok()))
    }

    /// Fails unless it is ours to control, and able to answer.
    pub fn check_reachable(&self) -> Result<(), ProcessError> {
        let Self { pid, user, .. } = *self;
        if ![0, user].contains(&own_user()) {
            return Err(ProcessError::OtherUser { pid, user });
        }
        match self.status("State").chars().next() {
            None | Some('Z' | 'X') => Err(ProcessError::Exited(pid)),
            Some('T' | 't') => Err(ProcessError::Stopped(pid)),
            Some(_) => Ok(()),
        }
    }

    pub fn arguments(&self) -> Vec<String> {
        self.read("cmdline").unwrap_or_default().split_terminator('\0').map(str::to_owned).collect()
    }

    /// The name of its program, cut to 15 bytes.
    pub fn name(&self) -> String {
        self.status("Name")
    }

    pub fn resident_bytes(&self) -> Option<u64> {
        Some(self.status("VmRSS").strip_suffix(" kB")?.parse::<u64>().ok()? << 10)
    }

    /// Also true once it has exited. Such a process has given up its memory, and so no longer shows what it was.
    pub(crate) fn is_exiting(&self) -> bool {
        self.stat_number(STAT_FLAGS).is_none_or(|flags| flags & libc::PF_EXITING as u64 != 0)
    }

    pub(crate) fn age(&self) -> Option<Duration> {
        let started_ticks = self.stat_number(STAT_START_TIME)? as f64;
        let now: f64 = fs::read_to_string("/proc/uptime").ok()?.split(' ').next()?.parse().ok()?;
        // SAFETY: `sysconf` touches no memory.
        let ticks_per_second = unsafe { libc::sysconf(libc::_SC_CLK_TCK) } as f64;
        Duration::try_from_secs_f64((now - started_ticks / ticks_per_second).max(0.0)).ok()
    }

    pub(crate) fn thread_names(&self) -> impl Iterator<Item = String> {
        let threads = fs::read_dir(self.entry("task")).into_iter().flatten().flatten();
        threads.filter_map(|thread| Some(fs::read_to_string(thread.path().join("comm")).ok()?.trim_end().to_owned()))
    }

    pub(crate) fn catches(&self, signal: i32) -> bool {
        u64::from_str_radix(&self.status("SigCgt"), 16).is_ok_and(|caught| caught >> (signal - 1) & 1 == 1)
    }

    /// Reaches this very process or none, even if its id has been reused.
    pub(crate) fn signal(&self, signal: i32) -> io::Result<()> {
        let no_details = std::ptr::null::<libc::siginfo_t>();
        // SAFETY: the only pointer is null, which the call allows.
        if unsafe { libc::syscall(libc::SYS_pidfd_send_signal, self.folder.as_raw_fd(), signal, no_details, 0) } == 0 {
            return Ok(());
        }
        // Kernels before 5.1 lack that call, and some containers forbid it.
        self.read("stat")?;
        // SAFETY: `kill` touches no memory.
        if unsafe { libc::kill(self.pid as i32, signal) } == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
    }

    /// Takes a lock that other command lines respect, until this value is dropped. False if one of them has it.
    pub(crate) fn try_claim(&self) -> bool {
        !matches!(self.folder.try_lock(), Err(TryLockError::WouldBlock))
    }

    pub(crate) fn pid_namespace(&self) -> u64 {
        fs::metadata(self.entry("ns/pid")).or_else(|_| fs::metadata("/proc/self/ns/pid")).map_or(0, |it| it.ino())
    }

    /// The path of an entry of its folder in `/proc`.
    pub(crate) fn entry(&self, name: &str) -> PathBuf {
        route(&self.folder).join(name)
    }

    pub(crate) fn read(&self, name: &str) -> io::Result<String> {
        Ok(String::from_utf8_lossy(&fs::read(self.entry(name))?).into_owned())
    }

    /// Fields count from 1. They are found from after the second, the name, which may hold anything.
    fn stat_number(&self, field: usize) -> Option<u64> {
        self.read("stat").ok()?.rsplit_once(") ")?.1.split(' ').nth(field - 3)?.parse().ok()
    }

    fn status(&self, key: &str) -> String {
        field(&self.read("status").unwrap_or_default(), key).to_owned()
    }
}

fn field<'a>(status: &'a str, key: &str) -> &'a str {
    status.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(':')).unwrap_or_default().trim()
}

//! Has the kernel send a thread a signal, but only while that thread runs its own code.
//!
//! A signal from `tgkill` can find the thread in a system call, however recently we saw it in Java code, and then
//! `poll` or `nanosleep` fails with `EINTR`. Both kinds of alarm here count the thread's own CPU time instead.

use std::ffi::{c_int, c_long};
use std::{fs, io, mem, ptr};

/// It is ignored by default, so one that comes late, or after someone has reset its handler, does no harm. Other
/// profilers use `SIGPROF` and `SIGVTALRM`.
pub const SIGNAL: c_int = libc::SIGURG;

/// Long enough for the thread to get on between a failed walk and the next.
const PERF_PERIOD_NS: u64 = 20_000;
const PERF_TYPE_SOFTWARE: u32 = 1;
const PERF_COUNT_SW_TASK_CLOCK: u64 = 1;
/// The bits `disabled`, `exclude_kernel` and `exclude_hv`.
const PERF_FLAGS: u64 = 1 | 1 << 5 | 1 << 6;
const PERF_FLAG_FD_CLOEXEC: c_long = 8;
const PERF_EVENT_IOC_ENABLE: c_long = 0x2400;
const PERF_EVENT_IOC_DISABLE: c_long = 0x2401;
const F_SETSIG: c_int = 10;
const F_SETOWN_EX: c_int = 15;
const F_OWNER_TID: c_int = 0;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AlarmKind {
    /// Rings within microseconds.
    PerfEvent,
    /// Rings at the scheduler's next tick, 1 to 10 ms of the thread's time later. It needs no permission.
    CpuTimer,
}

/// A descriptor or a timer's id, which its holder must close.
#[derive(Clone, Copy)]
pub struct Alarm(AlarmKind, c_int);

/// The first version of `perf_event_attr`.
#[repr(C)]
#[derive(Default)]
struct PerfEventAttributes {
    kind: u32,
    size: u32,
    config: u64,
    sample_period: u64,
    sample_type: u64,
    read_format: u64,
    flags: u64,
    unused: [u64; 2],
}

/// The id by which Linux names the CPU clock of one thread of this process.
pub fn cpu_clock(system_id: i32) -> libc::clockid_t {
    !system_id << 3 | 6
}

pub fn own_system_id() -> i32 {
    // SAFETY: the call takes no arguments and cannot fail.
    unsafe { libc::syscall(libc::SYS_gettid) as i32 }
}

impl AlarmKind {
    /// Whether it can be set for the calling thread.
    pub fn works(self) -> bool {
        (self == Self::CpuTimer || is_perf_harmless() && has_descriptors_to_spare())
            && Alarm::open(self, own_system_id()).map(Alarm::close).is_ok()
    }
}

/// A seccomp filter may answer `perf_event_open` by killing the process. Some releases of Linux 6.16 and 6.17 can
/// hang when they throttle such an event.
fn is_perf_harmless() -> bool {
    let text = |path| fs::read_to_string(path).unwrap_or_default();
    let is_unfiltered = text("/proc/thread-self/status").lines().any(|line| line == "Seccomp:\t0");
    let release = text("/proc/sys/kernel/osrelease");
    is_unfiltered && !release.starts_with("6.16.") && !release.starts_with("6.17.")
}

/// Perf events take up to 128, which must be a small part of what the program may open.
fn has_descriptors_to_spare() -> bool {
    const LEAST_LIMIT: libc::rlim_t = 1 << 15;
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: the call writes one structure.
    unsafe { libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit) == 0 && limit.rlim_cur >= LEAST_LIMIT }
}

impl Alarm {
    pub fn open(kind: AlarmKind, system_id: i32) -> io::Result<Self> {
        match kind {
            AlarmKind::PerfEvent => Self::open_perf_event(system_id),
            AlarmKind::CpuTimer => Self::open_timer(system_id),
        }
    }

    fn open_perf_event(system_id: i32) -> io::Result<Self> {
        let attributes = PerfEventAttributes {
            kind: PERF_TYPE_SOFTWARE,
            size: size_of::<PerfEventAttributes>() as u32,
            config: PERF_COUNT_SW_TASK_CLOCK,
            sample_period: PERF_PERIOD_NS,
            flags: PERF_FLAGS,
            ..PerfEventAttributes::default()
        };
        let any_cpu: c_long = -1;
        let no_group: c_long = -1;
        let owner = [F_OWNER_TID, system_id];
        // SAFETY: the kernel only reads the two structures, which have its layouts, and the descriptor is ours.
        unsafe {
            let call = libc::SYS_perf_event_open;
            let thread = c_long::from(system_id);
            let event = libc::syscall(call, &raw const attributes, thread, any_cpu, no_group, PERF_FLAG_FD_CLOEXEC);
            let alarm = Self(AlarmKind::PerfEvent, checked(event)?);
            checked(libc::fcntl(alarm.1, F_SETOWN_EX, &raw const owner).into())
                .and_then(|_| checked(libc::fcntl(alarm.1, F_SETSIG, SIGNAL).into()))
                .and_then(|_| checked(libc::fcntl(alarm.1, libc::F_SETFL, libc::O_ASYNC).into()))
                .map(|_| alarm)
                .inspect_err(|_| alarm.close())
        }
    }

    fn open_timer(system_id: i32) -> io::Result<Self> {
        // SAFETY: zeroes are a valid `sigevent`, which the kernel only reads, and it writes one integer.
        unsafe {
            let (mut event, mut timer): (libc::sigevent, c_int) = mem::zeroed();
            event.sigev_notify = libc::SIGEV_THREAD_ID;
            event.sigev_signo = SIGNAL;
            event.sigev_notify_thread_id = system_id;
            let clock = c_long::from(cpu_clock(system_id));
            checked(libc::syscall(libc::SYS_timer_create, clock, &raw const event, &raw mut timer))?;
            Ok(Self(AlarmKind::CpuTimer, timer))
        }
    }

    /// Safe in a signal handler. A perf event rings again and again until it is switched off.
    pub fn switch(self, is_on: bool) {
        let id = c_long::from(self.1);
        // SAFETY: zeroes are a valid `itimerspec`, which the kernel only reads, and these requests take no pointer.
        unsafe {
            if self.0 == AlarmKind::PerfEvent {
                let request = if is_on { PERF_EVENT_IOC_ENABLE } else { PERF_EVENT_IOC_DISABLE };
                libc::syscall(libc::SYS_ioctl, id, request, 0 as c_long);
            } else {
                let mut time: libc::itimerspec = mem::zeroed();
                // A time that has passed when the call returns would ring at once, wherever the thread is.
                time.it_value.tv_nsec = if is_on { 100_000 } else { 0 };
                libc::syscall(libc::SYS_timer_settime, id, 0 as c_long, &raw const time, ptr::null_mut::<u8>());
            }
        }
    }

    pub fn close(self) {
        // A child that is being forked may hold a copy of the descriptor for a while.
        self.switch(false);
        let call = if self.0 == AlarmKind::PerfEvent { libc::SYS_close } else { libc::SYS_timer_delete };
        // SAFETY: neither call takes a pointer, and the holder uses the alarm no more.
        unsafe { libc::syscall(call, c_long::from(self.1)) };
    }
}

fn checked(result: c_long) -> io::Result<c_int> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result as c_int) }
}

//! A periodic timer on each thread's CPU clock, whose signal goes to that thread and carries its Java id.

use std::ffi::{c_int, c_long};
use std::hash::{BuildHasher, RandomState};
use std::sync::Mutex;
use std::time::Duration;
use std::{fs, io, mem, ptr};

use callreel_recorder::raw::lock;
use foldhash::HashMap;

use super::alarm::{SIGNAL, cpu_clock, own_system_id};
use crate::error::{Context, Result};

/// Set beside the Java id that a signal carries.
pub(super) const UNFOLLOWED_CARRIER: u64 = 1 << 63;

#[derive(Default)]
pub struct SampleTimers(Mutex<State>);

#[derive(Default)]
struct State {
    /// `None` while no thread is to have a timer.
    interval: Option<Duration>,
    by_tid: HashMap<u64, Timer>,
    has_been_refused: bool,
    dice: RandomState,
}

struct Timer {
    id: c_int,
    system_id: i32,
    /// The thread's time in the run queue when that was last asked for.
    queued_ns: u64,
}

impl SampleTimers {
    /// Threads that are added from now on get a timer. The signal must have its handler.
    pub fn start(&self, interval: Duration) -> Result<()> {
        Timer::create(0, own_system_id()).context("the system gives no timers for threads")?;
        lock(&self.0).interval = Some(interval);
        Ok(())
    }

    pub fn stop(&self) {
        let mut state = lock(&self.0);
        state.interval = None;
        state.by_tid = HashMap::default();
    }

    /// For the calling thread, which has just started.
    pub fn add_own(&self, tid: u64) {
        self.add(tid, tid, own_system_id(), 0);
    }

    pub fn add_running(&self, tid: u64, system_id: i32) {
        self.add(tid, tid, system_id, queued_ns(system_id).unwrap_or(0));
    }

    /// For a carrier of virtual threads whose switches nobody tells the inbox of.
    pub fn add_unfollowed_carrier(&self, tid: u64, system_id: i32) {
        self.add(tid, tid | UNFOLLOWED_CARRIER, system_id, 0);
    }

    fn add(&self, tid: u64, signal_value: u64, system_id: i32, queued_ns: u64) {
        let mut state = lock(&self.0);
        let Some(interval) = state.interval.filter(|_| !state.by_tid.contains_key(&tid)) else { return };
        match Timer::create(signal_value, system_id) {
            Ok(mut timer) => {
                // With a whole interval before the first, no thread that lives for less would ever be seen.
                timer.set(interval.mul_f64((state.dice.hash_one(tid) % 1000 + 1) as f64 / 1000.0), interval);
                timer.queued_ns = queued_ns;
                state.by_tid.insert(tid, timer);
            }
            // Any other error says that the thread has ended.
            Err(error) => state.has_been_refused |= matches!(error.raw_os_error(), Some(libc::EAGAIN | libc::ENOMEM)),
        }
    }

    pub fn remove(&self, tid: u64) {
        let _timer = lock(&self.0).by_tid.remove(&tid);
    }

    pub fn has_been_refused(&self) -> bool {
        lock(&self.0).has_been_refused
    }

    /// How long the thread has waited for a processor since the last call. Zero if the system does not say.
    pub fn take_queued_ns(&self, tid: u64) -> u64 {
        let system_id = lock(&self.0).by_tid.get(&tid).map(|timer| timer.system_id);
        let Some(now_ns) = system_id.and_then(queued_ns) else { return 0 };
        let mut state = lock(&self.0);
        state.by_tid.get_mut(&tid).map_or(0, |timer| now_ns.saturating_sub(mem::replace(&mut timer.queued_ns, now_ns)))
    }
}

fn queued_ns(system_id: i32) -> Option<u64> {
    fs::read_to_string(format!("/proc/self/task/{system_id}/schedstat")).ok()?.split(' ').nth(1)?.parse().ok()
}

impl Timer {
    fn create(signal_value: u64, system_id: i32) -> io::Result<Self> {
        // SAFETY: zeroes are a valid `sigevent`, which the kernel only reads, and it writes one integer.
        unsafe {
            let (mut event, mut id): (libc::sigevent, c_int) = mem::zeroed();
            event.sigev_notify = libc::SIGEV_THREAD_ID;
            event.sigev_signo = SIGNAL;
            event.sigev_notify_thread_id = system_id;
            event.sigev_value.sival_ptr = ptr::without_provenance_mut(signal_value as usize);
            match libc::syscall(
                libc::SYS_timer_create,
                c_long::from(cpu_clock(system_id)),
                &raw const event,
                &raw mut id,
            ) {
                0 => Ok(Self { id, system_id, queued_ns: 0 }),
                _ => Err(io::Error::last_os_error()),
            }
        }
    }

    fn set(&self, first: Duration, interval: Duration) {
        let time = |time: Duration| libc::timespec { tv_sec: time.as_secs() as _, tv_nsec: time.subsec_nanos().into() };
        // A time that has passed when the call returns would ring at once, even in a system call of an idle thread.
        let times =
            libc::itimerspec { it_interval: time(interval), it_value: time(first.max(Duration::from_micros(100))) };
        // SAFETY: the kernel only reads the structure.
        unsafe {
            libc::syscall(
                libc::SYS_timer_settime,
                c_long::from(self.id),
                0 as c_long,
                &raw const times,
                ptr::null_mut::<u8>(),
            )
        };
    }
}

impl Drop for Timer {
    fn drop(&mut self) {
        // SAFETY: the call takes no pointer, and the timer is ours.
        unsafe { libc::syscall(libc::SYS_timer_delete, c_long::from(self.id)) };
    }
}

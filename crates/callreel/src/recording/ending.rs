//! When to end the recording of a program that we did not start: after `--for`, or at Ctrl-C.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use callreel_control::duration_text;
use libc::{SIGHUP, SIGINT, SIGTERM, c_int};

static IS_INTERRUPTED: AtomicBool = AtomicBool::new(false);

pub struct Ending {
    length: Option<Duration>,
    started: Instant,
}

impl Ending {
    /// Starts the clock. From now on a first Ctrl-C, `TERM` or `HUP` only asks for the end, and a second one kills us.
    pub fn after(length: Option<Duration>) -> Self {
        hold_signals();
        Self { length, started: Instant::now() }
    }

    /// Such as "for 10s", to follow the word "recording".
    pub fn describe(&self) -> String {
        self.length.map_or("until Ctrl-C".to_owned(), |length| format!("for {}", duration_text(length)))
    }

    pub fn has_come(&self) -> bool {
        is_interrupted() || self.time_left().is_zero()
    }

    /// Sleeps for at most `longest`, and says whether the end has come.
    pub fn wait(&self, longest: Duration) -> bool {
        if !self.has_come() {
            let milliseconds = longest.min(self.time_left()).as_micros().div_ceil(1000);
            // SAFETY: with no descriptors `poll` touches no memory. Unlike `sleep`, it returns at a signal.
            unsafe { libc::poll(std::ptr::null_mut(), 0, milliseconds.try_into().unwrap_or(c_int::MAX)) };
        }
        self.has_come()
    }

    fn time_left(&self) -> Duration {
        self.length.map_or(Duration::MAX, |length| length.saturating_sub(self.started.elapsed()))
    }
}

pub fn is_interrupted() -> bool {
    IS_INTERRUPTED.load(Ordering::Relaxed)
}

/// Lets us finish a step that would leave files behind if it were cut short.
pub fn hold_signals() {
    extern "C" fn note(_: c_int) {
        IS_INTERRUPTED.store(true, Ordering::Relaxed);
    }
    if is_interrupted() {
        return;
    }
    for signal in [SIGINT, SIGTERM, SIGHUP] {
        // SAFETY: zeroes are a valid `sigaction`, the pointers come from references, and the handler only stores a flag.
        unsafe {
            let (mut action, mut before): (libc::sigaction, libc::sigaction) = std::mem::zeroed();
            action.sa_sigaction = note as extern "C" fn(c_int) as usize;
            action.sa_flags = libc::SA_RESETHAND | libc::SA_RESTART;
            libc::sigaction(signal, &action, &mut before);
            // As `nohup` asks.
            if signal == SIGHUP && before.sa_sigaction == libc::SIG_IGN {
                libc::signal(signal, libc::SIG_IGN);
            }
        }
    }
}

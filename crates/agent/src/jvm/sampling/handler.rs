//! Holds the signal with which threads are made to walk their own stacks.

use std::ffi::{c_int, c_void};
use std::{mem, ptr};

use super::alarm::SIGNAL;
use super::{inbox, signal};

/// The signal is ours for as long as this lives, unless the program takes it.
pub struct Handler(libc::sighandler_t);

impl Handler {
    pub fn install() -> Result<Self, &'static str> {
        // A function may have several addresses, and two holders must agree on one.
        static ON_SIGNAL: extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void) = on_signal;
        let handler = ON_SIGNAL as libc::sighandler_t;
        if ![libc::SIG_DFL, libc::SIG_IGN, handler].contains(&current()) {
            return Err("something else in the program handles SIGURG");
        }
        set(handler);
        Ok(Self(handler))
    }

    pub fn is_installed(&self) -> bool {
        current() == self.0
    }
}

impl Drop for Handler {
    fn drop(&mut self) {
        if self.is_installed() {
            set(libc::SIG_DFL);
        }
    }
}

/// It takes no lock, allocates nothing and cannot panic.
extern "C" fn on_signal(_: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: the kernel passed both for this signal.
    unsafe {
        inbox::leave_stack(info, context);
        signal::answer(context);
    }
}

fn current() -> libc::sighandler_t {
    // SAFETY: zeroes are a valid `sigaction`, and the call only writes it.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigaction(SIGNAL, ptr::null(), &mut action);
        action.sa_sigaction
    }
}

fn set(handler: libc::sighandler_t) {
    // SAFETY: zeroes are a valid `sigaction`, and the handler is the default or ours, whose library is never unloaded.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        action.sa_sigaction = handler;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART;
        libc::sigaction(SIGNAL, &action, ptr::null_mut());
    }
}

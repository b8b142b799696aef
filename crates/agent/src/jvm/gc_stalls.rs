//! Lets the agent see the time in which ZGC stalls a thread that allocates, for which JVMTI has no event.
//!
//! Such a thread waits on a semaphore, which Java threads otherwise hardly do. So under ZGC the JVM's calls of
//! `sem_wait` are led through a wrapper. That runs inside the JVM, where JNI cannot name a virtual thread.

use std::cell::Cell;
use std::ffi::c_void;
use std::fs;

use super::{Jvmti, hotspot, imports};

thread_local! {
    static PLATFORM_TID: Cell<Option<u64>> = const { Cell::new(None) };
}

/// Tells which platform thread runs here.
pub fn expect_gc_stalls(tid: u64) {
    PLATFORM_TID.set(Some(tid));
}

/// The id of the platform thread here, if that was told.
pub fn thread_that_may_stall() -> Option<u64> {
    PLATFORM_TID.get()
}

/// False if they happen on this JVM and cannot be noted.
pub(super) fn wrap(jvmti: Jvmti) -> bool {
    let wrapper = jvmti.callbacks.sem_wait as *mut c_void;
    // SAFETY: the wrapper has the function's signature, and our library is never unloaded.
    let redirect = |code: std::ops::Range<u64>| unsafe { imports::redirect(code.start as usize, c"sem_wait", wrapper) };
    // Before JDK 16 a handshake waits on a semaphore too, which can be in the middle of a probe.
    !has_zgc() || jvmti.java_version() >= 16 && hotspot::library_code(jvmti).is_some_and(redirect)
}

fn has_zgc() -> bool {
    let threads = fs::read_dir("/proc/self/task").into_iter().flatten().flatten();
    let mut names = threads.filter_map(|thread| fs::read(thread.path().join("comm")).ok());
    // JDK 21 to 23 have two kinds of it.
    names.any(|name| name == b"ZDirector\n" || name == b"XDirector\n")
}

//! Notes the time in which ZGC stalls a thread that allocates, for which JVMTI has no event.
//!
//! Such a thread waits on a semaphore, which Java threads otherwise hardly do. So under ZGC the JVM's calls of
//! `sem_wait` are led through a wrapper. That runs inside the JVM, where JNI cannot name a virtual thread.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::fs;

use callreel_recorder::WaitKind;

use super::{CurrentThread, Jvmti, guarded, hotspot, imports};

thread_local! {
    static PLATFORM_TID: Cell<Option<u64>> = const { Cell::new(None) };
}

/// Tells which platform thread runs here.
pub fn expect_gc_stalls(tid: u64) {
    PLATFORM_TID.set(Some(tid));
}

/// False if they happen on this JVM and cannot be noted.
pub(super) fn wrap(jvmti: Jvmti) -> bool {
    let wrapper = sem_wait as unsafe extern "C" fn(*mut libc::sem_t) -> c_int as *mut c_void;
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

unsafe extern "C" fn sem_wait(semaphore: *mut libc::sem_t) -> c_int {
    // SAFETY: the id is that of the platform thread here. If one of our calls into the JVM led here, that call has the
    // recorder, and `Threads` does not lend it twice.
    let thread = || PLATFORM_TID.get().map(|tid| unsafe { CurrentThread::new(tid as i64) });
    let has_begun = guarded(|agent| agent.threads.with_recorder_unseen(thread()?, |it| it.begin_wait(WaitKind::Gc)));
    // SAFETY: the argument is the JVM's own for this function. The error number is this thread's.
    unsafe {
        let (result, error) = (libc::sem_wait(semaphore), *libc::__errno_location());
        if has_begun == Some(true) {
            guarded(|agent| agent.threads.with_recorder_unseen(thread()?, |it| it.end_wait(WaitKind::Gc)));
        }
        *libc::__errno_location() = error;
        result
    }
}

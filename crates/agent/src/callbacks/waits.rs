//! The times in which a thread cannot run: the JVM's events for them, and our wrappers where it has none.

use std::ffi::c_int;

use callreel_recorder::WaitKind;
use jvmti_bindings::sys::jni::{JNIEnv, jboolean, jclass, jlong, jobject, jthread};
use jvmti_bindings::sys::jvmti::jvmtiEnv;

use super::threads::on_its_thread;
use super::{guarded, with_probes};
use crate::calls::{CallProbes, WaitCause};
use crate::feature::Features;
use crate::jvm::{self, CurrentThread, Jni};

fn begin_wait(cause: WaitCause<'_>) -> impl FnOnce(&CallProbes, Jni<'_>, CurrentThread) -> Option<bool> {
    move |probes, jni, thread| probes.threads.begin_wait(probes, jni, thread, cause)
}

fn end_wait(kind: WaitKind) -> impl FnOnce(&CallProbes, Jni<'_>, CurrentThread) {
    move |probes, _, thread| probes.threads.end_wait_unseen(thread, kind)
}

pub unsafe extern "system" fn monitor_contended(_: *mut jvmtiEnv, env: *mut JNIEnv, thread: jthread, monitor: jobject) {
    // SAFETY: the event runs on the thread that it names, and the JVM passed the reference to it.
    unsafe {
        let monitor = Jni::new(env).object(monitor);
        on_its_thread(env, thread, begin_wait(WaitCause { monitor, ..WaitKind::Monitor.into() }));
    }
}

pub unsafe extern "system" fn monitor_entered(_: *mut jvmtiEnv, env: *mut JNIEnv, thread: jthread, _: jobject) {
    // SAFETY: the event runs on the thread that it names.
    unsafe { on_its_thread(env, thread, end_wait(WaitKind::Monitor)) }
}

pub unsafe extern "system" fn monitor_wait(_: *mut jvmtiEnv, env: *mut JNIEnv, thread: jthread, _: jobject, _: jlong) {
    // SAFETY: the event runs on the thread that it names.
    unsafe { on_its_thread(env, thread, begin_wait(WaitKind::Wait.into())) }
}

pub unsafe extern "system" fn monitor_waited(
    _: *mut jvmtiEnv,
    env: *mut JNIEnv,
    thread: jthread,
    _: jobject,
    _: jboolean,
) {
    // SAFETY: the event runs on the thread that it names.
    unsafe { on_its_thread(env, thread, end_wait(WaitKind::Wait)) }
}

pub extern "system" fn gc_start(_: *mut jvmtiEnv) {
    guarded(|| Features::current().map(|features| features.recording.tracer.begin_gc_pause()));
}

pub extern "system" fn gc_finish(_: *mut jvmtiEnv) {
    guarded(|| Features::current().map(|features| features.recording.tracer.end_gc_pause()));
}

pub unsafe extern "system" fn sleep(env: *mut JNIEnv, class: jclass, time: jlong) {
    if let Some(real) = jvm::real_sleep() {
        // SAFETY: the arguments are the JVM's own for this method.
        unsafe { noting(env, WaitKind::Sleep, || real(env, class, time)) }
    }
}

pub unsafe extern "system" fn park(env: *mut JNIEnv, this: jobject, is_absolute: jboolean, time: jlong) {
    if let Some(real) = jvm::real_park() {
        // SAFETY: the arguments are the JVM's own for this method.
        unsafe { noting(env, WaitKind::Park, || real(env, this, is_absolute, time)) }
    }
}

/// `wait` may leave an exception pending, so no JNI function is called after it.
///
/// # Safety
/// The JVM passed `env` to the call that is running on this thread.
pub(super) unsafe fn noting(env: *mut JNIEnv, kind: WaitKind, wait: impl FnOnce()) {
    let tid = with_probes(|probes| {
        let fields = probes.agent.thread_fields.get().filter(|_| !probes.agent.probe_memory.is_stopped())?;
        // SAFETY: by the caller's promise, and JVMTI names the thread that is running here.
        let (jni, thread) =
            unsafe { (Jni::new(env), fields.current(Jni::new(env), probes.agent.jvmti.current_thread())?) };
        let tid = thread.tid();
        probes.threads.begin_wait(probes, jni, thread, kind.into())?.then_some(tid)
    });
    wait();
    // SAFETY: a thread cannot be switched while it is in a native method.
    let thread = tid.map(|tid| unsafe { CurrentThread::new(tid as i64) });
    with_probes(|probes| thread.map(|thread| probes.threads.end_wait_unseen(thread, kind)));
}

pub unsafe extern "C" fn sem_wait(semaphore: *mut libc::sem_t) -> c_int {
    // SAFETY: the id is that of the platform thread here. If one of our calls into the JVM led here, that call has the
    // recorder, and `Threads` does not lend it twice.
    let thread = || jvm::thread_that_may_stall().map(|tid| unsafe { CurrentThread::new(tid as i64) });
    let has_begun =
        with_probes(|probes| probes.threads.with_recorder_unseen(thread()?, |it| it.begin_wait(WaitKind::Gc)));
    // SAFETY: the argument is the JVM's own for this function. The error number is this thread's.
    unsafe {
        let result = libc::sem_wait(semaphore);
        let error = *libc::__errno_location();
        if has_begun == Some(true) {
            with_probes(|probes| probes.threads.with_recorder_unseen(thread()?, |it| it.end_wait(WaitKind::Gc)));
        }
        *libc::__errno_location() = error;
        result
    }
}

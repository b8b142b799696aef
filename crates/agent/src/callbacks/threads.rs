//! Threads that start and end, and virtual ones that come onto a carrier and leave it.

use callreel_recorder::ThreadRecorder;
use jvmti_bindings::sys::jni::{JNIEnv, jthread};
use jvmti_bindings::sys::jvmti::jvmtiEnv;

use super::{with_agent, with_probes};
use crate::calls::CallProbes;
use crate::feature::Features;
use crate::jvm::{self, CurrentThread, Jni, Mounted, SamplingEvents, set_mounted};

/// # Safety
/// The JVM passed `env` and `thread` to an event that runs on that thread.
pub unsafe fn on_its_thread<T>(
    env: *mut JNIEnv,
    thread: jthread,
    work: impl FnOnce(&CallProbes, Jni<'_>, CurrentThread) -> T,
) {
    // SAFETY: by the caller's promise.
    with_probes(|probes| unsafe {
        let jni = Jni::new(env);
        Some(work(probes, jni, probes.agent.thread_fields.get()?.current(jni, thread)?))
    });
}

pub unsafe extern "system" fn started(_: *mut jvmtiEnv, env: *mut JNIEnv, thread: jthread) {
    // Its system id may have been a carrier's.
    set_mounted(Mounted::Itself);
    // SAFETY: the event runs on the thread that it names.
    unsafe {
        on_its_thread(env, thread, |probes, jni, current| {
            jni.object(thread).map(|object| probes.on_thread_start(jni, current, object))
        });
    }
}

pub extern "system" fn started_while_sampling(_: *mut jvmtiEnv, _: *mut JNIEnv, _: jthread) {
    SamplingEvents::on_thread_start();
}

pub unsafe extern "system" fn ended(_: *mut jvmtiEnv, env: *mut JNIEnv, thread: jthread) {
    with_agent(|agent| {
        let fields = agent.thread_fields.get()?;
        // SAFETY: the event runs on the thread that it names.
        let (jni, current, object) =
            unsafe { (Jni::new(env), fields.current(Jni::new(env), thread)?, Jni::new(env).object(thread)?) };
        let tid = current.tid();
        if let Some(probes) = CallProbes::get() {
            probes.on_thread_end(jni, current, object);
        }
        Features::current()?.recording.end_thread(tid, || fields.name(jni, object));
        Some(())
    });
}

fn switch(is_mounted: bool) -> impl FnOnce(&CallProbes, Jni<'_>, CurrentThread) {
    move |probes, _, thread| {
        set_mounted(if is_mounted { Mounted::Virtual(thread.tid()) } else { Mounted::Nothing });
        if jvm::mounts_switch_cpu_clocks() {
            let switch_clock = if is_mounted { ThreadRecorder::mount } else { ThreadRecorder::unmount };
            probes.threads.with_recorder_unseen(thread, switch_clock);
        }
    }
}

pub unsafe extern "C" fn mounted(_: *mut jvmtiEnv, env: *mut JNIEnv, thread: jthread) {
    // SAFETY: the event runs on the virtual thread that it names.
    unsafe { on_its_thread(env, thread, switch(true)) }
}

pub unsafe extern "C" fn unmounting(_: *mut jvmtiEnv, env: *mut JNIEnv, thread: jthread) {
    // SAFETY: the event runs on the virtual thread that it names.
    unsafe { on_its_thread(env, thread, switch(false)) }
}

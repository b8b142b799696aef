//! The agent's entry point, and the JVMTI events that it takes.

use std::ffi::{CStr, c_char, c_void};
use std::sync::atomic::Ordering::Relaxed;

use callreel_control::RecordOptions;
use callreel_recorder::{ThreadRecorder, WaitKind};
use callreel_rewrite::decode_modified_utf8;
use jvmti_bindings::sys::jni::{JNIEnv, JavaVM, jboolean, jclass, jint, jlong, jobject, jthread};
use jvmti_bindings::sys::jvmti::*;

use super::jvmti::Refused;
use super::{Jni, Jvmti, guarded};
use crate::agent::Agent;
use crate::warn;

/// Mistyped options keep the JVM from starting, as its own do. Any other failure leaves the program untraced.
///
/// # Safety
/// Only the JVM calls this.
#[unsafe(no_mangle)]
pub unsafe extern "system" fn Agent_OnLoad(vm: *mut JavaVM, options: *const c_char, _: *mut c_void) -> jint {
    // SAFETY: the JVM passes itself, and terminated options or null.
    let (jvmti, options) = unsafe { (Jvmti::new(vm), if options.is_null() { c"" } else { CStr::from_ptr(options) }) };
    let load = || match RecordOptions::load(&options.to_string_lossy()) {
        Ok(options) => {
            let jvmti = jvmti.ok_or_else(|| "this JVM is not recorded: it has no JVMTI".to_owned());
            jvmti.and_then(|jvmti| Agent::load(jvmti, &options)).unwrap_or_else(|message| warn(&message));
            0
        }
        Err(error) => {
            warn(&error.to_string());
            -1
        }
    };
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(load)).unwrap_or(0)
}

pub fn listen_for_start_and_end(jvmti: Jvmti) -> Result<(), Refused> {
    let mut callbacks = jvmtiEventCallbacks::default();
    callbacks.VMInit = Some(vm_init);
    callbacks.VMDeath = Some(vm_death);
    callbacks.ClassFileLoadHook = Some(class_file_load);
    callbacks.ThreadEnd = Some(thread_end);
    callbacks.VirtualThreadEnd = Some(thread_end);
    callbacks.MonitorContendedEnter = Some(monitor_contended);
    callbacks.MonitorContendedEntered = Some(monitor_entered);
    callbacks.MonitorWait = Some(monitor_wait);
    callbacks.MonitorWaited = Some(monitor_waited);
    callbacks.GarbageCollectionStart = Some(gc_start);
    callbacks.GarbageCollectionFinish = Some(gc_finish);
    jvmti.set_callbacks(&callbacks)?;
    jvmti.enable(JVMTI_EVENT_VM_INIT).and_then(|()| jvmti.enable(JVMTI_EVENT_VM_DEATH))
}

/// The probe class must be ready.
pub fn listen_for_program(jvmti: Jvmti, needs_cpu_clock: bool) -> Result<(), Refused> {
    if jvmti.has_virtual_threads() {
        jvmti.enable(JVMTI_EVENT_VIRTUAL_THREAD_END)?;
    }
    if jvmti.has_virtual_threads() && needs_cpu_clock {
        type Switch = unsafe extern "C" fn(*mut jvmtiEnv, *mut JNIEnv, jthread);
        for (event, callback) in [("Mount", mounted as Switch), ("Unmount", unmounting)] {
            // SAFETY: extension events are declared as variadic, and these two pass three pointers, which every ABI
            // that we build for passes alike either way.
            unsafe {
                let callback = std::mem::transmute::<Switch, jvmtiExtensionEvent>(callback);
                jvmti.enable_extension(&format!("com.sun.hotspot.events.VirtualThread{event}"), callback)?;
            }
        }
    }
    [
        JVMTI_EVENT_THREAD_END,
        JVMTI_EVENT_MONITOR_CONTENDED_ENTERED,
        JVMTI_EVENT_MONITOR_CONTENDED_ENTER,
        JVMTI_EVENT_MONITOR_WAITED,
        JVMTI_EVENT_MONITOR_WAIT,
        JVMTI_EVENT_GARBAGE_COLLECTION_FINISH,
        JVMTI_EVENT_GARBAGE_COLLECTION_START,
        JVMTI_EVENT_CLASS_FILE_LOAD_HOOK,
    ]
    .into_iter()
    .try_for_each(|event| jvmti.enable(event))
}

unsafe extern "system" fn vm_init(_: *mut jvmtiEnv, env: *mut JNIEnv, _: jthread) {
    // SAFETY: the JVM passed the environment to this call.
    guarded(|agent| agent.on_vm_init(unsafe { Jni::new(env) }));
}

unsafe extern "system" fn vm_death(_: *mut jvmtiEnv, env: *mut JNIEnv) {
    // SAFETY: the JVM passed the environment to this call, and JVMTI names the thread that is running here.
    guarded(|agent| unsafe {
        let jni = Jni::new(env);
        let thread = agent.thread_fields.get().and_then(|fields| fields.current(jni, agent.jvmti.current_thread()));
        agent.on_vm_death(jni, thread);
    });
}

unsafe extern "system" fn class_file_load(
    _: *mut jvmtiEnv,
    env: *mut JNIEnv,
    _redefined: jclass,
    loader: jobject,
    name: *const c_char,
    _protection_domain: jobject,
    length: jint,
    bytes: *const u8,
    new_length: *mut jint,
    new_bytes: *mut *mut u8,
) {
    if length <= 0 {
        return;
    }
    // SAFETY: the arguments are as JVMTI specifies for this event, and the new bytes come from its allocator.
    guarded(|agent| unsafe {
        let jni = Jni::new(env);
        let name = (!name.is_null()).then(|| decode_modified_utf8(CStr::from_ptr(name).to_bytes()));
        let bytes = std::slice::from_raw_parts(bytes, length as usize);
        let changed = agent.on_class_load(jni, jni.object(loader), name, bytes)?;
        let changed_length = changed.len().try_into().ok()?;
        (*new_bytes, *new_length) = (agent.jvmti.copy_for_jvm(&changed)?, changed_length);
        Some(())
    });
}

unsafe extern "system" fn thread_end(_: *mut jvmtiEnv, env: *mut JNIEnv, thread: jthread) {
    // SAFETY: the event runs on the thread that it names.
    guarded(|agent| unsafe {
        let (jni, fields) = (Jni::new(env), agent.thread_fields.get()?);
        let (current, object) = (fields.current(jni, thread)?, jni.object(thread)?);
        agent.threads.end(&agent.tracer, current, || fields.name(jni, object));
        Some(())
    });
}

/// # Safety
/// The JVM passed `env` and `thread` to an event that runs on that thread.
unsafe fn on_own_thread<T>(env: *mut JNIEnv, thread: jthread, work: impl FnOnce(&mut ThreadRecorder) -> T) {
    guarded(|agent| {
        // SAFETY: by the caller's promise.
        let current = agent.thread_fields.get().and_then(|fields| unsafe { fields.current(Jni::new(env), thread) });
        agent.with_recorder(current, work);
    });
}

unsafe extern "system" fn monitor_contended(_: *mut jvmtiEnv, env: *mut JNIEnv, thread: jthread, _: jobject) {
    // SAFETY: the event runs on the thread that it names.
    unsafe { on_own_thread(env, thread, |recorder| recorder.begin_wait(WaitKind::Monitor)) }
}

unsafe extern "system" fn monitor_entered(_: *mut jvmtiEnv, env: *mut JNIEnv, thread: jthread, _: jobject) {
    // SAFETY: the event runs on the thread that it names.
    unsafe { on_own_thread(env, thread, |recorder| recorder.end_wait(WaitKind::Monitor)) }
}

unsafe extern "system" fn monitor_wait(_: *mut jvmtiEnv, env: *mut JNIEnv, thread: jthread, _: jobject, _: jlong) {
    // SAFETY: the event runs on the thread that it names.
    unsafe { on_own_thread(env, thread, |recorder| recorder.begin_wait(WaitKind::Wait)) }
}

unsafe extern "system" fn monitor_waited(_: *mut jvmtiEnv, env: *mut JNIEnv, thread: jthread, _: jobject, _: jboolean) {
    // SAFETY: the event runs on the thread that it names.
    unsafe { on_own_thread(env, thread, |recorder| recorder.end_wait(WaitKind::Wait)) }
}

unsafe extern "C" fn mounted(_: *mut jvmtiEnv, env: *mut JNIEnv, thread: jthread) {
    // SAFETY: the event runs on the virtual thread that it names.
    unsafe { on_own_thread(env, thread, ThreadRecorder::mount) }
}

unsafe extern "C" fn unmounting(_: *mut jvmtiEnv, env: *mut JNIEnv, thread: jthread) {
    // SAFETY: the event runs on the virtual thread that it names.
    unsafe { on_own_thread(env, thread, ThreadRecorder::unmount) }
}

extern "system" fn gc_start(_: *mut jvmtiEnv) {
    guarded(|agent| agent.gc_started_ticks.store(agent.tracer.ticks(), Relaxed));
}

extern "system" fn gc_finish(_: *mut jvmtiEnv) {
    guarded(|agent| match agent.gc_started_ticks.swap(0, Relaxed) {
        0 => {}
        started => agent.tracer.gc_pause_since(started),
    });
}

//! The JVMTI events that the agent takes.

use std::ffi::{CStr, c_char};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

use callreel_control::RecordOptions;
use callreel_model::note::Mode;
use callreel_model::utf8::decode_modified_utf8;
use callreel_recorder::raw::lock;
use callreel_recorder::{ThreadRecorder, WaitKind};
use jvmti_bindings::sys::jni::{JNIEnv, jboolean, jclass, jint, jlong, jobject, jthread};
use jvmti_bindings::sys::jvmti::*;

use super::jvmti::Refused;
use super::sampling::{Mounted, set_mounted};
use super::{CurrentThread, Jni, Jvmti, guarded};
use crate::agent::{Agent, ClassLoad};
use crate::retransform::late_classes;

/// Ends come before beginnings, so that no beginning is seen without its end.
const MONITOR_EVENTS: [jvmtiEvent; 4] = [
    JVMTI_EVENT_MONITOR_CONTENDED_ENTERED,
    JVMTI_EVENT_MONITOR_CONTENDED_ENTER,
    JVMTI_EVENT_MONITOR_WAITED,
    JVMTI_EVENT_MONITOR_WAIT,
];
const GC_EVENTS: [jvmtiEvent; 2] = [JVMTI_EVENT_GARBAGE_COLLECTION_FINISH, JVMTI_EVENT_GARBAGE_COLLECTION_START];

static PROCESS_ID: AtomicU32 = AtomicU32::new(0);
static MOUNTS_SWITCH_CPU_CLOCKS: AtomicBool = AtomicBool::new(false);

pub fn listen_for_start_and_end(jvmti: Jvmti) -> Result<(), Refused> {
    let mut callbacks = jvmtiEventCallbacks::default();
    callbacks.VMInit = Some(vm_init);
    callbacks.VMDeath = Some(vm_death);
    callbacks.ClassFileLoadHook = Some(class_file_load);
    callbacks.ClassPrepare = Some(class_linked);
    callbacks.ThreadStart = Some(thread_start);
    callbacks.ThreadEnd = Some(thread_end);
    callbacks.VirtualThreadEnd = Some(thread_end);
    callbacks.MonitorContendedEnter = Some(monitor_contended);
    callbacks.MonitorContendedEntered = Some(monitor_entered);
    callbacks.MonitorWait = Some(monitor_wait);
    callbacks.MonitorWaited = Some(monitor_waited);
    callbacks.GarbageCollectionStart = Some(gc_start);
    callbacks.GarbageCollectionFinish = Some(gc_finish);
    jvmti.set_callbacks(&callbacks)?;
    PROCESS_ID.store(std::process::id(), Relaxed);
    // SAFETY: the library is never unloaded.
    unsafe { libc::atexit(process_exit) };
    jvmti.enable(JVMTI_EVENT_VM_INIT).and_then(|()| jvmti.enable(JVMTI_EVENT_VM_DEATH))
}

/// Only of platform threads.
pub fn listen_for_thread_starts(jvmti: Jvmti) -> Result<(), Refused> {
    jvmti.enable(JVMTI_EVENT_THREAD_START)
}

pub fn listen_for_thread_ends(jvmti: Jvmti) -> Result<(), Refused> {
    if jvmti.has_virtual_threads() {
        jvmti.enable(JVMTI_EVENT_VIRTUAL_THREAD_END)?;
    }
    jvmti.enable(JVMTI_EVENT_THREAD_END)
}

pub fn listen_for_classes(jvmti: Jvmti, is_on: bool) -> Result<(), Refused> {
    switch_class_hook(jvmti, 0, is_on)
}

/// A retransformation needs the hook even if no recording does.
pub fn listen_for_retransformed(jvmti: Jvmti, is_on: bool) -> Result<(), Refused> {
    switch_class_hook(jvmti, 1, is_on)
}

fn switch_class_hook(jvmti: Jvmti, listener: usize, is_on: bool) -> Result<(), Refused> {
    static LISTENERS: Mutex<[bool; 2]> = Mutex::new([false; 2]);
    let mut listeners = lock(&LISTENERS);
    listeners[listener] = is_on;
    jvmti.switch(JVMTI_EVENT_CLASS_FILE_LOAD_HOOK, listeners.contains(&true))
}

pub fn listen_for_linking(jvmti: Jvmti, is_on: bool) -> Result<(), Refused> {
    jvmti.switch(JVMTI_EVENT_CLASS_PREPARE, is_on)
}

/// The probe class must be ready, if the options need it.
pub fn listen_for_program(jvmti: Jvmti, options: &RecordOptions) -> Result<(), Refused> {
    let is_traced = options.mode.traces_calls();
    switch_mounts(jvmti, options.mode == Mode::Auto || is_traced && options.clocks.has_cpu())?;
    MOUNTS_SWITCH_CPU_CLOCKS.store(options.clocks.has_cpu(), Relaxed);
    MONITOR_EVENTS.into_iter().try_for_each(|event| jvmti.switch(event, is_traced))?;
    GC_EVENTS.into_iter().try_for_each(|event| jvmti.switch(event, options.mode != Mode::Count))?;
    listen_for_classes(jvmti, true).and_then(|()| listen_for_linking(jvmti, true))
}

/// Classes still come through, so that they can be restored.
pub fn ignore_program(jvmti: Jvmti) {
    super::last_hook::stop();
    let _ = switch_mounts(jvmti, false);
    for event in MONITOR_EVENTS.into_iter().chain(GC_EVENTS) {
        let _ = jvmti.switch(event, false);
    }
}

fn switch_mounts(jvmti: Jvmti, is_on: bool) -> Result<(), Refused> {
    type Switch = unsafe extern "C" fn(*mut jvmtiEnv, *mut JNIEnv, jthread);
    static IS_ON: AtomicBool = AtomicBool::new(false);
    if !jvmti.has_virtual_threads() || IS_ON.swap(is_on, Relaxed) == is_on {
        return Ok(());
    }
    for (event, callback) in [("Mount", mounted as Switch), ("Unmount", unmounting)] {
        // SAFETY: extension events are declared as variadic, and these two pass three pointers, which every ABI that
        // we build for passes alike either way.
        unsafe {
            let callback = is_on.then_some(std::mem::transmute::<Switch, jvmtiExtensionEvent>(callback));
            jvmti.switch_extension(&format!("com.sun.hotspot.events.VirtualThread{event}"), callback)?;
        }
    }
    Ok(())
}

unsafe extern "system" fn vm_init(_: *mut jvmtiEnv, env: *mut JNIEnv, _: jthread) {
    // SAFETY: the JVM passed the environment to this call.
    guarded(|agent| agent.on_vm_init(unsafe { Jni::new(env) }));
}

extern "C" fn process_exit() {
    // A forked child has none of our threads.
    if std::process::id() == PROCESS_ID.load(Relaxed) {
        guarded(Agent::on_process_exit);
    }
}

unsafe extern "system" fn vm_death(_: *mut jvmtiEnv, env: *mut JNIEnv) {
    // SAFETY: the JVM passed the environment to this call, and JVMTI names the thread that is running here.
    guarded(|agent| unsafe {
        let jni = Jni::new(env);
        let thread = agent.thread_fields.get().and_then(|fields| fields.current(jni, agent.jvmti.current_thread()));
        agent.on_vm_death(jni, thread);
    });
}

pub(super) unsafe extern "system" fn class_file_load(
    _: *mut jvmtiEnv,
    env: *mut JNIEnv,
    redefined: jclass,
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
        if !redefined.is_null() && agent.jvmti.java_version() < 17 {
            // Its `-Xcheck:jni` counts the references of whoever asked for the redefinition as ours.
            jni.expect_references(4_096);
        }
        let name = (!name.is_null()).then(|| decode_modified_utf8(CStr::from_ptr(name).to_bytes()));
        let bytes = std::slice::from_raw_parts(bytes, length as usize);
        let changed = agent.on_class_load(
            jni,
            ClassLoad { loader: jni.object(loader), name, bytes, redefined: jni.object(redefined) },
        )?;
        let changed_length = changed.len().try_into().ok()?;
        (*new_bytes, *new_length) = (agent.jvmti.copy_for_jvm(&changed)?, changed_length);
        Some(())
    });
}

unsafe extern "system" fn class_linked(_: *mut jvmtiEnv, env: *mut JNIEnv, _: jthread, class: jclass) {
    // SAFETY: the JVM passed the environment and the reference to this call.
    guarded(|agent| unsafe { late_classes::on_link(agent, Jni::new(env), Jni::new(env).object(class)?) });
}

unsafe extern "system" fn thread_start(_: *mut jvmtiEnv, env: *mut JNIEnv, thread: jthread) {
    // Its system id may have been a carrier's.
    set_mounted(Mounted::Itself);
    // SAFETY: the event runs on the thread that it names.
    guarded(|agent| unsafe {
        let jni = Jni::new(env);
        agent.on_thread_start(jni, agent.thread_fields.get()?.current(jni, thread)?, jni.object(thread)?);
        Some(())
    });
}

unsafe extern "system" fn thread_end(_: *mut jvmtiEnv, env: *mut JNIEnv, thread: jthread) {
    // SAFETY: the event runs on the thread that it names.
    guarded(|agent| unsafe {
        let jni = Jni::new(env);
        agent.on_thread_end(jni, agent.thread_fields.get()?.current(jni, thread)?, jni.object(thread)?);
        Some(())
    });
}

/// # Safety
/// The JVM passed `env` and `thread` to an event that runs on that thread.
unsafe fn on_its_thread<T>(env: *mut JNIEnv, thread: jthread, work: impl FnOnce(&Agent, Jni<'_>, CurrentThread) -> T) {
    // SAFETY: by the caller's promise.
    guarded(|agent| unsafe {
        let jni = Jni::new(env);
        agent.thread_fields.get().and_then(|fields| fields.current(jni, thread)).map(|thread| work(agent, jni, thread))
    });
}

fn begin_wait(kind: WaitKind) -> impl FnOnce(&Agent, Jni<'_>, CurrentThread) -> Option<bool> {
    move |agent, jni, thread| agent.threads.begin_wait(agent, jni, thread, kind)
}

fn on_recorder(work: impl FnOnce(&mut ThreadRecorder)) -> impl FnOnce(&Agent, Jni<'_>, CurrentThread) -> Option<()> {
    move |agent, _, thread| agent.threads.with_recorder_unseen(thread, work)
}

unsafe extern "system" fn monitor_contended(_: *mut jvmtiEnv, env: *mut JNIEnv, thread: jthread, _: jobject) {
    // SAFETY: the event runs on the thread that it names.
    unsafe { on_its_thread(env, thread, begin_wait(WaitKind::Monitor)) }
}

unsafe extern "system" fn monitor_entered(_: *mut jvmtiEnv, env: *mut JNIEnv, thread: jthread, _: jobject) {
    // SAFETY: the event runs on the thread that it names.
    unsafe { on_its_thread(env, thread, on_recorder(|recorder| recorder.end_wait(WaitKind::Monitor))) }
}

unsafe extern "system" fn monitor_wait(_: *mut jvmtiEnv, env: *mut JNIEnv, thread: jthread, _: jobject, _: jlong) {
    // SAFETY: the event runs on the thread that it names.
    unsafe { on_its_thread(env, thread, begin_wait(WaitKind::Wait)) }
}

unsafe extern "system" fn monitor_waited(_: *mut jvmtiEnv, env: *mut JNIEnv, thread: jthread, _: jobject, _: jboolean) {
    // SAFETY: the event runs on the thread that it names.
    unsafe { on_its_thread(env, thread, on_recorder(|recorder| recorder.end_wait(WaitKind::Wait))) }
}

fn switch(is_mounted: bool) -> impl FnOnce(&Agent, Jni<'_>, CurrentThread) {
    move |agent, _, thread| {
        set_mounted(if is_mounted { Mounted::Virtual(thread.tid()) } else { Mounted::Nothing });
        if MOUNTS_SWITCH_CPU_CLOCKS.load(Relaxed) {
            agent
                .threads
                .with_recorder_unseen(thread, if is_mounted { ThreadRecorder::mount } else { ThreadRecorder::unmount });
        }
    }
}

unsafe extern "C" fn mounted(_: *mut jvmtiEnv, env: *mut JNIEnv, thread: jthread) {
    // SAFETY: the event runs on the virtual thread that it names.
    unsafe { on_its_thread(env, thread, switch(true)) }
}

unsafe extern "C" fn unmounting(_: *mut jvmtiEnv, env: *mut JNIEnv, thread: jthread) {
    // SAFETY: the event runs on the virtual thread that it names.
    unsafe { on_its_thread(env, thread, switch(false)) }
}

extern "system" fn gc_start(_: *mut jvmtiEnv) {
    guarded(|agent| agent.recording().map(|recording| recording.tracer.begin_gc_pause()));
}

extern "system" fn gc_finish(_: *mut jvmtiEnv) {
    guarded(|agent| agent.recording().map(|recording| recording.tracer.end_gc_pause()));
}

//! The native methods of the probe class.

use std::ffi::c_void;
use std::ptr;

use callreel_recorder::raw::Slot;
use callreel_recorder::{Call, WaitKind};
use jvmti_bindings::sys::jni::{JNIEnv, jboolean, jclass, jint, jlong, jobject, jthread};

use super::with_probes;
use crate::agent::Agent;
use crate::calls::constructors::{self, Stack};
use crate::calls::{Calls, Sighting, UNRECORDED, WaitCause};
use crate::jvm::{self, CurrentThread, Jni};
use crate::probe::FOR_JOB;

/// As in the probe class.
const UNWIND: jint = 2;

pub unsafe extern "system" fn link(env: *mut JNIEnv, class: jclass) {
    let natives = [
        (c"constant", c"(I)J", constant as *mut c_void),
        (c"findSlot", c"(Ljava/lang/Thread;)J", find_slot as *mut c_void),
        (c"stampEntry", c"(JJI)J", stamp_entry as *mut c_void),
        (c"stampExit", c"(JJ)V", stamp_exit as *mut c_void),
        (c"stampException", c"(JJILjava/lang/Object;II)V", stamp_exception as *mut c_void),
        (c"noteWait", c"(JIZ)Z", note_wait as *mut c_void),
        (c"noteSuspension", c"(JIII)V", note_suspension as *mut c_void),
        (c"watchSuper", c"(JJJ)V", watch_super as *mut c_void),
        (c"dropUnwound", c"(JJZZ)V", drop_unwound as *mut c_void),
        (c"dropAbove", c"(JJJ)V", drop_above as *mut c_void),
    ];
    with_probes(|probes| {
        // SAFETY: the JVM passed the environment to this call.
        let jni = unsafe { Jni::new(env) };
        // SAFETY: it passed the class too, and each function below matches its descriptor.
        let is_bound = unsafe { jni.object(class).is_some_and(|class| jni.bind(class, &natives)) };
        let unwrapped = if is_bound { jvm::wrap_waits(probes.agent.jvmti, jni) } else { Vec::new() };
        let sentence = |wait| format!("time in {wait} is not noted as a wait on this JVM");
        probes.shortcomings.get_or_init(|| unwrapped.into_iter().map(sentence).collect());
    });
}

extern "system" fn constant(_: *mut JNIEnv, _: jclass, index: jint) -> jlong {
    with_probes(|probes| {
        let probe_memory = &probes.agent.probe_memory;
        [
            probes.threads.cache_address(),
            probe_memory.slots.as_ptr().expose_provenance(),
            probe_memory.untimed.as_ptr().expose_provenance(),
            ptr::from_ref(&probe_memory.stopped).expose_provenance(),
            usize::from(cfg!(not(target_arch = "x86_64"))),
            stamp_as_leaf as *const () as usize,
            probe_memory.counters.shared_table.as_ptr().expose_provenance(),
            probe_memory.counters.unwinds.as_ptr().expose_provenance(),
            probes.threads.constructors_address(),
        ][index as usize] as jlong
    })
}

unsafe extern "system" fn find_slot(env: *mut JNIEnv, _: jclass, thread: jthread) -> jlong {
    // SAFETY: the probe class passes the current thread.
    let current = with_probes(|probes| unsafe { probes.agent.thread_fields.get()?.current(Jni::new(env), thread) });
    let slot_offset = with_probes(|probes| {
        let lose_thread =
            |limit: &_| drop(Calls::current().inspect(|calls| calls.recording.tracer.lose_thread(*limit)));
        probes.threads.find_or_add(&current?).inspect_err(lose_thread).ok()
    });
    slot_offset.unwrap_or(UNRECORDED) as jlong
}

unsafe extern "system" fn stamp_entry(env: *mut JNIEnv, _: jclass, tid: jlong, slot: jlong, method: jint) -> jlong {
    // SAFETY: the JVM passed the environment to this call, and the probe class the current thread's id.
    let (jni, thread) = unsafe { (Jni::new(env), CurrentThread::new(tid)) };
    with_probes(|probes| {
        probes.threads.enter(probes, jni, thread, slot as u64, method as u32).map_or(0, |call| call.bits() as jlong)
    })
}

unsafe extern "system" fn stamp_exit(_: *mut JNIEnv, _: jclass, tid: jlong, call: jlong) {
    // SAFETY: the probe class passes the current thread's id.
    let thread = unsafe { CurrentThread::new(tid) };
    let call = Call::from_bits(call as u64);
    with_probes(|probes| probes.threads.with_recorder_at(thread, call.bits(), |recorder| recorder.exit(call)));
}

unsafe extern "system" fn stamp_exception(
    env: *mut JNIEnv,
    _: jclass,
    tid: jlong,
    call: jlong,
    action: jint,
    exception: jobject,
    hash: jint,
    rethrower: jint,
) {
    // SAFETY: the JVM passed the environment and the reference to this call, and the probe class the current thread's id.
    let (jni, thread, exception) = unsafe { (Jni::new(env), CurrentThread::new(tid), Jni::new(env).object(exception)) };
    let handler = (action != UNWIND).then_some(rethrower);
    with_probes(|probes| {
        probes.threads.see_exception(probes, jni, thread, Sighting { call: call as u64, exception, hash, handler })
    });
}

/// Says whether a wait has begun that the caller must end.
unsafe extern "system" fn note_wait(env: *mut JNIEnv, _: jclass, tid: jlong, kind: jint, begins: jboolean) -> jboolean {
    // SAFETY: the JVM passed the environment to this call, and the probe class the current thread's id.
    let (jni, thread) = unsafe { (Jni::new(env), CurrentThread::new(tid)) };
    let is_for_job = kind as u32 & FOR_JOB != 0;
    let Some(&kind) = WaitKind::ALL.get((kind as u32 & !FOR_JOB) as usize) else { return 0 };
    if begins == 0 {
        with_probes(|probes| probes.threads.end_wait(probes, jni, thread, kind));
        return 0;
    }
    with_probes(|probes| probes.threads.begin_wait(probes, jni, thread, WaitCause { is_for_job, ..kind.into() }))
        .unwrap_or(false)
        .into()
}

unsafe extern "system" fn note_suspension(
    env: *mut JNIEnv,
    _: jclass,
    tid: jlong,
    hash: jint,
    method: jint,
    awaited: jint,
) {
    // SAFETY: the JVM passed the environment to this call, and the probe class the current thread's id.
    let (jni, thread) = unsafe { (Jni::new(env), CurrentThread::new(tid)) };
    with_probes(|_| Calls::current()?.note_suspension(jni, thread, hash as u32, method as u32, awaited as u32));
}

/// # Safety
/// The probe class passed the address, which is that of the current thread's stack of constructors. The result is not
/// used once that thread has ended.
unsafe fn stack_at(address: jlong) -> &'static Stack {
    // SAFETY: by the caller's promise. It stays the thread's until that ends.
    unsafe { &*ptr::with_exposed_provenance(address as usize) }
}

unsafe extern "system" fn watch_super(_: *mut JNIEnv, _: jclass, tid: jlong, stack: jlong, call: jlong) {
    // SAFETY: the probe class passes the current thread's id and stack, and a watch ends with its thread.
    let (thread, stack) = unsafe { (CurrentThread::new(tid), stack_at(stack)) };
    with_probes(|probes| probes.threads.watch_super(thread, stack, call as u64));
}

unsafe extern "system" fn drop_unwound(
    env: *mut JNIEnv,
    _: jclass,
    tid: jlong,
    stack: jlong,
    leaves_method: jboolean,
    is_counted: jboolean,
) {
    // SAFETY: the JVM passed the environment to this call, and the probe class the current thread's id and stack.
    let (jni, thread, stack) = unsafe { (Jni::new(env), CurrentThread::new(tid), stack_at(stack)) };
    with_probes(|probes| constructors::see_exception(probes, jni, thread, stack, leaves_method != 0, is_counted != 0));
}

unsafe extern "system" fn drop_above(_: *mut JNIEnv, _: jclass, tid: jlong, stack: jlong, entry: jlong) {
    // SAFETY: the probe class passes the current thread's id and stack.
    let (thread, stack) = unsafe { (CurrentThread::new(tid), stack_at(stack)) };
    with_probes(|probes| constructors::drop_above(probes, thread, stack, entry as u64));
}

/// Called without leaving Java's thread state, so it must not block. Zero sends the caller to the usual probe.
unsafe extern "C" fn stamp_as_leaf(slot: *const Slot, event: u32) -> u64 {
    let is_entry = event.is_multiple_of(4);
    if is_entry && !Agent::get().is_some_and(|agent| agent.probe_memory.has_method(event >> 2)) {
        return 0;
    }
    // SAFETY: the probe class passes the current thread's slot, or the one that is always closed.
    unsafe { (*slot).try_stamp(event) }.unwrap_or(0)
}

//! Lets the agent see a class after every other agent has.
//!
//! The JVM asks its environments in the order in which they were made. A mocking library attaches after us and wraps
//! methods in code that may skip their bodies, so it would skip our probes too.

use std::cell::Cell;
use std::ffi::c_char;
use std::sync::Mutex;

use callreel_recorder::raw::lock;
use jvmti_bindings::sys::jni::{JNIEnv, jclass, jint, jobject};
use jvmti_bindings::sys::jvmti::*;

use super::Jvmti;
use super::events::class_file_load;
use super::jvmti::{Refused, call};

static LAST: Mutex<Option<Jvmti>> = Mutex::new(None);

thread_local! {
    static IS_DEFERRED: Cell<bool> = const { Cell::new(false) };
    static IS_LAST: Cell<bool> = const { Cell::new(false) };
}

/// Has the class that this thread is redefining come to the agent again, after the others. False if it will not.
pub fn defer_class(jvmti: Jvmti) -> bool {
    let Some(last) = (!IS_LAST.get()).then(|| jvmti.new_environment()).flatten() else { return false };
    let (mut capabilities, mut callbacks) = (jvmtiCapabilities::default(), jvmtiEventCallbacks::default());
    capabilities.set_can_retransform_classes(true);
    callbacks.ClassFileLoadHook = Some(last_class_file_load);
    // SAFETY: the JVM only reads the structure.
    let listening = unsafe { call!(last, AddCapabilities, &capabilities) }
        .and_then(|()| last.set_callbacks(&callbacks))
        .and_then(|()| last.enable(JVMTI_EVENT_CLASS_FILE_LOAD_HOOK));
    let unneeded = if listening.is_ok() { lock(&LAST).replace(last) } else { Some(last) };
    dispose(unneeded);
    IS_DEFERRED.set(listening.is_ok());
    listening.is_ok()
}

pub(super) fn stop() {
    let last = lock(&LAST).take();
    dispose(last);
}

fn dispose(environment: Option<Jvmti>) {
    // SAFETY: nothing else has a copy of it, and its callback does not use it.
    let _ = environment.map(|environment| unsafe { call!(environment, DisposeEnvironment) });
}

unsafe extern "system" fn last_class_file_load(
    jvmti: *mut jvmtiEnv,
    env: *mut JNIEnv,
    redefined: jclass,
    loader: jobject,
    name: *const c_char,
    domain: jobject,
    length: jint,
    bytes: *const u8,
    new_length: *mut jint,
    new_bytes: *mut *mut u8,
) {
    if !redefined.is_null() && IS_DEFERRED.take() {
        IS_LAST.set(true);
        // SAFETY: the arguments are those of this event.
        unsafe { class_file_load(jvmti, env, redefined, loader, name, domain, length, bytes, new_length, new_bytes) };
        IS_LAST.set(false);
    }
}

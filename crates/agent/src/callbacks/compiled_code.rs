//! Code that the JIT has compiled or discarded.

use std::ffi::c_void;
use std::ptr;

use jvmti_bindings::sys::jni::{JNI_VERSION_1_8, jint, jmethodID};
use jvmti_bindings::sys::jvmti::{jvmtiAddrLocationMap, jvmtiEnv};

use super::{guarded, with_agent};
use crate::compiled_code::CompiledCode;
use crate::feature;
use crate::jvm::{Jni, JvmMethod};

pub unsafe extern "system" fn loaded(
    _: *mut jvmtiEnv,
    method: jmethodID,
    size: jint,
    start: *const c_void,
    _: jint,
    _: *const jvmtiAddrLocationMap,
    _: *const c_void,
) {
    // SAFETY: the event runs on a Java thread, which has a JNI environment, and the JVM keeps the code loaded until it
    // returns. The JVM may patch the code meanwhile, so that is copied without a reference being made to it.
    with_agent(|agent| unsafe {
        let vm = agent.jvmti.vm;
        let mut env = ptr::null_mut();
        let size = usize::try_from(size).ok()?;
        if start.is_null() || ((**vm).GetEnv)(vm, &mut env, JNI_VERSION_1_8) != 0 {
            return None;
        }
        let mut bytes = vec![0u8; size];
        ptr::copy_nonoverlapping(start.cast(), bytes.as_mut_ptr(), size);
        feature::current::<CompiledCode>()?.on_load(
            Jni::new(env.cast()),
            JvmMethod::new(method),
            start.addr() as u64,
            bytes,
        )
    });
}

pub extern "system" fn unloaded(_: *mut jvmtiEnv, _: jmethodID, start: *const c_void) {
    guarded(|| feature::current::<CompiledCode>()?.on_unload(start.addr() as u64));
}

/// While some agent takes this event, the JIT maps every instruction to its method.
pub extern "system" fn loaded_while_sampling(
    _: *mut jvmtiEnv,
    _: jmethodID,
    _: jint,
    _: *const c_void,
    _: jint,
    _: *const jvmtiAddrLocationMap,
    _: *const c_void,
) {
}

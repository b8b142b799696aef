//! The JVM's events about compiled code.

use std::ffi::c_void;
use std::ptr;
use std::sync::OnceLock;

use jvmti_bindings::sys::jni::{JNI_VERSION_1_8, jint, jmethodID};
use jvmti_bindings::sys::jvmti::*;

use super::jvmti::{Refused, call};
use super::{Jni, JvmMethod, Jvmti, guarded};
use crate::jit;

const EVENTS: [jvmtiEvent; 2] = [JVMTI_EVENT_COMPILED_METHOD_UNLOAD, JVMTI_EVENT_COMPILED_METHOD_LOAD];

#[derive(Clone, Copy)]
pub struct CodeEvents(Jvmti);

impl CodeEvents {
    pub fn get(jvmti: Jvmti) -> Result<Self, String> {
        static EVENTS: OnceLock<Result<CodeEvents, String>> = OnceLock::new();
        let create = || {
            let jvmti = jvmti.new_environment().ok_or("the JVM refused a JVMTI environment")?;
            let (mut capabilities, mut callbacks) = (jvmtiCapabilities::default(), jvmtiEventCallbacks::default());
            capabilities.set_can_generate_compiled_method_load_events(true);
            callbacks.CompiledMethodLoad = Some(loaded);
            callbacks.CompiledMethodUnload = Some(unloaded);
            // SAFETY: the JVM only reads the structure.
            let added = unsafe { call!(jvmti, AddCapabilities, &capabilities) };
            added.and_then(|()| jvmti.set_callbacks(&callbacks)).map_err(|error| error.to_string())?;
            Ok(Self(jvmti))
        };
        EVENTS.get_or_init(create).clone()
    }

    pub fn switch(self, is_on: bool) -> Result<(), String> {
        EVENTS.into_iter().try_for_each(|event| self.0.switch(event, is_on)).map_err(|error| error.to_string())
    }

    /// Reports, on this thread, all the code that there is.
    pub fn replay(self) -> Result<(), String> {
        // SAFETY: the call takes no pointer.
        unsafe { call!(self.0, GenerateEvents, JVMTI_EVENT_COMPILED_METHOD_LOAD) }.map_err(|error| error.to_string())
    }
}

unsafe extern "system" fn loaded(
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
    guarded(|agent| unsafe {
        let (vm, mut env, size) = (agent.jvmti.vm, ptr::null_mut(), usize::try_from(size).ok()?);
        if start.is_null() || ((**vm).GetEnv)(vm, &mut env, JNI_VERSION_1_8) != 0 {
            return None;
        }
        let mut bytes = vec![0u8; size];
        ptr::copy_nonoverlapping(start.cast(), bytes.as_mut_ptr(), size);
        jit::on_load(Jni::new(env.cast()), JvmMethod::new(method), start.addr() as u64, bytes)
    });
}

extern "system" fn unloaded(_: *mut jvmtiEnv, _: jmethodID, start: *const c_void) {
    guarded(|_| jit::on_unload(start.addr() as u64));
}

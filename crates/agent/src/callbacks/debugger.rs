//! The native method of the debugger's probe.

use std::ffi::c_void;

use callreel_recorder::WaitKind;
use jvmti_bindings::sys::jni::{JNIEnv, jclass, jint, jlong, jobject, jthread};

use super::{guarded, waits, with_agent};
use crate::debugger::Debugger;
use crate::feature;
use crate::jvm::{Jni, Native, Objects};
use crate::values::Arguments;

pub fn native() -> Native {
    let descriptor = c"(Ljava/lang/Thread;ILjava/lang/Object;JJJ[JLjava/lang/Object;Ljava/lang/Object;Ljava/lang/Object;[Ljava/lang/Object;)V";
    (c"reach", descriptor, reach as *mut c_void)
}

unsafe extern "system" fn reach(
    env: *mut JNIEnv,
    _: jclass,
    thread: jthread,
    site: jint,
    receiver: jobject,
    a: jlong,
    b: jlong,
    c: jlong,
    more_primitives: jobject,
    x: jobject,
    y: jobject,
    z: jobject,
    more_references: jobject,
) {
    // SAFETY: the JVM passed the environment and the references to this call, and the thread is the current one.
    let stop = with_agent(|agent| unsafe {
        let jni = Jni::new(env);
        let arguments = Arguments {
            objects: Objects { jvmti: agent.jvmti, jni },
            receiver: jni.object(receiver),
            primitives: [a, b, c],
            more_primitives: jni.object(more_primitives),
            references: [jni.object(x), jni.object(y), jni.object(z)],
            more_references: jni.object(more_references),
        };
        feature::current::<Debugger>()?.reach(site as u32, jni.object(thread)?, &arguments)
    });
    if let Some(stop) = stop {
        // SAFETY: the JVM passed the environment to this call.
        unsafe { waits::noting(env, WaitKind::Breakpoint, || guarded(|| stop.wait())) }
    }
}

//! The native methods of the hooks' class.

use std::ffi::c_void;

use jvmti_bindings::sys::jni::{JNIEnv, jclass, jint, jlong, jobject};

use super::with_probes;
use crate::hooks::{self, Ending};
use crate::jvm::{CurrentThread, Jni, Native, Objects};
use crate::values::Arguments;

/// As in the class.
const THREW: jint = 1;

pub fn natives() -> [Native; 2] {
    let begin =
        c"(JILjava/lang/Object;JJJ[JLjava/lang/Object;Ljava/lang/Object;Ljava/lang/Object;[Ljava/lang/Object;)J";
    [
        (c"beginCall", begin, begin_call as *mut c_void),
        (c"endCall", c"(JJIJLjava/lang/Object;)V", end_call as *mut c_void),
    ]
}

unsafe extern "system" fn begin_call(
    env: *mut JNIEnv,
    _: jclass,
    tid: jlong,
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
) -> jlong {
    // SAFETY: the JVM passed the environment and the references to this call, and the class the current thread's id.
    with_probes(|probes| unsafe {
        let jni = Jni::new(env);
        let arguments = Arguments {
            objects: Objects { jvmti: probes.agent.jvmti, jni },
            receiver: jni.object(receiver),
            primitives: [a, b, c],
            more_primitives: jni.object(more_primitives),
            references: [jni.object(x), jni.object(y), jni.object(z)],
            more_references: jni.object(more_references),
        };
        hooks::begin(probes, CurrentThread::new(tid), site as u32, &arguments).unwrap_or(0) as jlong
    })
}

unsafe extern "system" fn end_call(
    env: *mut JNIEnv,
    _: jclass,
    tid: jlong,
    token: jlong,
    how: jint,
    bits: jlong,
    object: jobject,
) {
    // SAFETY: the JVM passed the environment and the reference to this call, and the class the current thread's id.
    with_probes(|probes| unsafe {
        let jni = Jni::new(env);
        let objects = Objects { jvmti: probes.agent.jvmti, jni };
        let ending = Ending { objects, threw: how == THREW, bits, object: jni.object(object) };
        hooks::end(probes, CurrentThread::new(tid), token as u64, &ending);
    });
}

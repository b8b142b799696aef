//! The native methods of the Java API, whose classes are in `crates/callreel/java`.
//!
//! The JVM finds these by name in an agent. If it was Java code that loaded the library, it finds them only for that
//! code's class loader, so the API's copies in other loaders come through `DebugBridge` in the boot loader.

use std::ffi::c_void;
use std::panic::{self, AssertUnwindSafe};
use std::ptr;

use jvmti_bindings::sys::jni::{JNI_ERR, JNI_VERSION_1_8, JNIEnv, JavaVM, jclass, jint, jobject, jstring};

use super::entry::{agent_in, pin_library};
use crate::java_api::{self, Failure};
use crate::jvm::Jni;

const BRIDGE_CLASS_BYTES: &[u8] = include_bytes!("../../java/DebugBridge.class");

/// # Safety
/// Only the JVM calls this, with strings that are not null.
#[unsafe(export_name = "Java_callreel_DebugAgent_request")]
pub unsafe extern "system" fn request(env: *mut JNIEnv, _: jclass, action: jstring, options: jstring) -> jstring {
    // SAFETY: the JVM passed the environment and the strings to this call, and `GetJavaVM` writes one pointer.
    let answer = || unsafe {
        let jni = Jni::new(env);
        let mut vm = ptr::null_mut();
        ((**env).GetJavaVM)(env, &mut vm);
        let agent = agent_in(vm).map_err(|error| Failure::State(format!("this JVM cannot be recorded: {error}")))?;
        let action = text(jni, action);
        let options = text(jni, options);
        jni.with_frame(|jni| java_api::answer(agent, jni, &action, &options))
    };
    let bug = |_| Err(Failure::State("callreel's agent has a bug".to_owned()));
    let answer = java_api::encode(panic::catch_unwind(AssertUnwindSafe(answer)).unwrap_or_else(bug));
    let units: Vec<_> = answer.encode_utf16().collect();
    // SAFETY: the count is that of the units. Without memory the result is null, and the exception goes to the caller.
    unsafe { ((**env).NewString)(env, units.as_ptr(), units.len() as jint) }
}

/// # Safety
/// Only the JVM calls this, with a `FileDescriptor` that is not null.
#[unsafe(export_name = "Java_callreel_DebugAgent_number")]
pub unsafe extern "system" fn number(env: *mut JNIEnv, _: jclass, descriptor: jobject) -> jint {
    // SAFETY: the object is live, and the field is read only if its class has such an `int`.
    unsafe {
        let field = ((**env).GetFieldID)(env, ((**env).GetObjectClass)(env, descriptor), c"fd".as_ptr(), c"I".as_ptr());
        if field.is_null() { -1 } else { ((**env).GetIntField)(env, descriptor, field) }
    }
}

/// # Safety
/// Only the JVM calls this.
#[unsafe(no_mangle)]
pub unsafe extern "system" fn JNI_OnLoad(vm: *mut JavaVM, _: *mut c_void) -> jint {
    pin_library();
    let mut env = ptr::null_mut();
    // SAFETY: the JVM passes itself, on a Java thread, whose environment it gives. `bind` matches its descriptor.
    let is_bridged = unsafe {
        ((**vm).GetEnv)(vm, &mut env, JNI_VERSION_1_8) == 0 && {
            let jni = Jni::new(env.cast());
            let natives = [(c"bind", c"(Ljava/lang/Class;)V", bind as *mut c_void)];
            jni.define_boot_class(BRIDGE_CLASS_BYTES).is_some_and(|bridge| jni.bind(bridge, &natives))
        }
    };
    if is_bridged { JNI_VERSION_1_8 } else { JNI_ERR }
}

unsafe extern "system" fn bind(env: *mut JNIEnv, _: jclass, agent_class: jclass) {
    let natives = [
        (c"request", c"(Ljava/lang/String;Ljava/lang/String;)Ljava/lang/String;", request as *mut c_void),
        (c"number", c"(Ljava/io/FileDescriptor;)I", number as *mut c_void),
    ];
    // SAFETY: the JVM passed the environment and the class, and each function matches its descriptor.
    unsafe {
        let jni = Jni::new(env);
        jni.object(agent_class).map(|class| jni.bind(class, &natives));
    }
}

/// # Safety
/// `string` is a live reference to a `String`.
unsafe fn text(jni: Jni<'_>, string: jstring) -> String {
    // SAFETY: by the caller's promise; the buffer has the string's length.
    unsafe {
        let length = ((*jni.functions()).GetStringLength)(jni.env, string);
        let mut units = vec![0; length as usize];
        ((*jni.functions()).GetStringRegion)(jni.env, string, 0, length, units.as_mut_ptr());
        jni.succeeded();
        String::from_utf16_lossy(&units)
    }
}

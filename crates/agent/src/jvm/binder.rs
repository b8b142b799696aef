//! Binds the native methods of our classes in `java.lang`. The JVM finds them by name only in an agent that has
//! finished loading, and not in a library that the Java API loaded.

use std::cell::RefCell;
use std::ffi::c_void;

use jvmti_bindings::sys::jni::{JNIEnv, jclass, jobject};

use super::jni::Native;
use super::{Jni, Object, guarded};

const CLASS_BYTES: &[u8] = include_bytes!("../../java/Binder1.class");

struct Task {
    /// A global reference.
    class: jobject,
    natives: Vec<Native>,
}

thread_local! {
    /// Taken once it is done.
    static TASK: RefCell<Option<Task>> = const { RefCell::new(None) };
}

/// # Safety
/// Each function has the signature that JNI gives to its descriptor.
pub(super) unsafe fn bind_quietly(jni: Jni<'_>, class: Object<'_>, natives: &[Native]) -> bool {
    // Defining fails if it has been done before.
    let Some(binder) = jni.define_boot_class(CLASS_BYTES).or_else(|| jni.find_class(c"callreel/Binder1")) else {
        return false;
    };
    // SAFETY: `bind` matches its descriptor. The class is a live reference, and its global copy is deleted after use.
    unsafe {
        let class = ((*jni.functions()).NewGlobalRef)(jni.env, class.raw());
        TASK.set(Some(Task { class, natives: natives.to_vec() }));
        let has_run = jni.bind(binder, &[(c"bind", c"()V", bind as *mut c_void)]) && jni.call_static(binder, c"run");
        ((*jni.functions()).DeleteGlobalRef)(jni.env, class);
        TASK.take().is_none() && has_run
    }
}

unsafe extern "system" fn bind(env: *mut JNIEnv, _: jclass) {
    guarded(|_| {
        // SAFETY: the JVM passed the environment to this call, and `bind_quietly` vouches for the task.
        let is_done = |task: &mut Task| unsafe {
            let jni = Jni::new(env);
            jni.object(task.class).is_some_and(|class| jni.bind(class, &task.natives))
        };
        TASK.with_borrow_mut(|task| task.take_if(is_done).map(drop))
    });
}

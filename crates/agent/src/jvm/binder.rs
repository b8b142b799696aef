//! Binds the native methods of our classes in `java.lang`. The JVM finds them by name only in an agent that has
//! finished loading, and not in a library that the Java API loaded.

use std::cell::RefCell;
use std::ffi::c_void;
use std::panic::catch_unwind;

use jvmti_bindings::sys::jni::{JNIEnv, jclass, jobject};

use super::jni::Native;
use super::{Jni, Jvmti, Object};

const CLASS_BYTES: &[u8] = include_bytes!("../../java/Binder.class");

struct Task {
    /// A global reference.
    class: jobject,
    natives: Vec<Native>,
}

thread_local! {
    /// Taken once it is done.
    static TASK: RefCell<Option<Task>> = const { RefCell::new(None) };
}

impl Jvmti {
    /// `class` must be the probe class, whose initialiser then binds its other methods.
    pub fn bind_probe_class(self, jni: Jni<'_>, class: Object<'_>) -> bool {
        // SAFETY: the function matches its descriptor.
        unsafe { bind_quietly(jni, class, &[(c"link", c"()V", self.callbacks.link_probes as *mut c_void)]) }
    }

    /// `class` must be that of the hooks.
    pub fn bind_hooks(self, jni: Jni<'_>, class: Object<'_>) -> bool {
        // SAFETY: each function matches its descriptor.
        unsafe { bind_quietly(jni, class, &(self.callbacks.hook_natives)()) }
    }

    /// `class` must be that of the debugger's probe.
    pub fn bind_debugger(self, jni: Jni<'_>, class: Object<'_>) -> bool {
        // SAFETY: the function matches its descriptor.
        unsafe { bind_quietly(jni, class, &[(self.callbacks.debugger_native)()]) }
    }

    /// `class` must be that of the allocation probes.
    pub fn bind_allocation_probes(self, jni: Jni<'_>, class: Object<'_>) -> bool {
        let note = self.callbacks.note_allocation as *mut c_void;
        // SAFETY: the function matches its descriptor.
        unsafe { bind_quietly(jni, class, &[(c"note", c"(Ljava/lang/Object;Ljava/lang/Thread;I)V", note)]) }
    }
}

/// # Safety
/// Each function has the signature that JNI gives to its descriptor.
unsafe fn bind_quietly(jni: Jni<'_>, class: Object<'_>, natives: &[Native]) -> bool {
    // Defining fails if it has been done before.
    let Some(binder) = jni.define_boot_class(CLASS_BYTES).or_else(|| jni.find_class(c"callreel/Binder")) else {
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
    let _ = catch_unwind(|| {
        // SAFETY: the JVM passed the environment to this call, and `bind_quietly` vouches for the task.
        let is_done = |task: &mut Task| unsafe {
            let jni = Jni::new(env);
            jni.object(task.class).is_some_and(|class| jni.bind(class, &task.natives))
        };
        TASK.with_borrow_mut(|task| task.take_if(is_done).map(drop))
    });
}

//! Linking classes, and the JVMTI environment that redefines them.

use std::ffi::c_char;
use std::sync::OnceLock;

use jvmti_bindings::sys::jni::{JNIEnv, jclass, jint, jobject, jvalue};
use jvmti_bindings::sys::jvmti::*;

use super::jvmti::{Refused, call};
use super::{Jni, Jvmti, Object, guarded};
use crate::retransform::hot_patches;

/// It cannot retransform. So it sees a class that is being redefined but none that is being retransformed, and does so
/// before any agent that can retransform.
#[derive(Clone, Copy)]
pub struct Redefiner {
    pub(super) jvmti: Jvmti,
}

impl Redefiner {
    /// From the first call on, it passes every redefinition to [`hot_patches`].
    pub fn get(agents: Jvmti) -> Option<Self> {
        static REDEFINER: OnceLock<Option<Redefiner>> = OnceLock::new();
        *REDEFINER.get_or_init(|| {
            let jvmti = agents.new_environment()?;
            let (mut capabilities, mut callbacks) = (jvmtiCapabilities::default(), jvmtiEventCallbacks::default());
            capabilities.set_can_redefine_classes(true);
            capabilities.set_can_get_constant_pool(true);
            callbacks.ClassFileLoadHook = Some(class_file_load);
            // SAFETY: the JVM only reads the structure.
            unsafe { call!(jvmti, AddCapabilities, &capabilities) }.ok()?;
            jvmti.set_callbacks(&callbacks).and_then(|()| jvmti.enable(JVMTI_EVENT_CLASS_FILE_LOAD_HOOK)).ok()?;
            Some(Self { jvmti })
        })
    }

    pub fn redefine(self, class: Object<'_>, bytes: &[u8]) -> Result<(), Refused> {
        let (klass, class_byte_count, class_bytes) = (class.raw(), bytes.len() as jint, bytes.as_ptr());
        let definition = jvmtiClassDefinition { klass, class_byte_count, class_bytes };
        // SAFETY: the JVM checks that the reference is a class, and reads no more than the bytes' length.
        unsafe { call!(self.jvmti, RedefineClasses, 1, &definition) }
    }
}

unsafe extern "system" fn class_file_load(
    _: *mut jvmtiEnv,
    env: *mut JNIEnv,
    redefined: jclass,
    _loader: jobject,
    _name: *const c_char,
    _protection_domain: jobject,
    length: jint,
    bytes: *const u8,
    new_length: *mut jint,
    new_bytes: *mut *mut u8,
) {
    if redefined.is_null() || length <= 0 {
        return;
    }
    // SAFETY: the arguments are as JVMTI specifies for this event, and the new bytes come from its allocator.
    guarded(|agent| unsafe {
        let (jni, bytes) = (Jni::new(env), std::slice::from_raw_parts(bytes, length as usize));
        // Before JDK 17, `-Xcheck:jni` counts the references of whoever asked for the redefinition as ours.
        jni.expect_references(4_096);
        let changed = hot_patches::on_redefinition(agent.jvmti, jni, jni.object(redefined)?, bytes)?;
        (*new_bytes, *new_length) = (agent.jvmti.copy_for_jvm(&changed)?, changed.len() as jint);
        Some(())
    });
}

impl Jvmti {
    pub fn is_linked(self, class: Object<'_>) -> bool {
        let mut status = 0;
        // SAFETY: the JVM checks that the reference is a class, and writes one integer.
        let _ = unsafe { call!(self, GetClassStatus, class.raw(), &mut status) };
        status & JVMTI_CLASS_STATUS_PREPARED != 0
    }

    /// Does not initialise it. Returns whether it is linked now.
    pub fn link(self, jni: Jni<'_>, class: Object<'_>) -> bool {
        // Asking for its public fields links a class, and this method runs no Java code but that of class loaders.
        let (name, descriptor) = (c"getDeclaredFields0", c"(Z)[Ljava/lang/reflect/Field;");
        // SAFETY: the id is used only if it was found, on an object of its class, with its one argument.
        jni.with_frame(|jni| unsafe {
            let functions = jni.functions();
            let id =
                ((*functions).GetMethodID)(jni.env, jni.class_of(class)?.raw(), name.as_ptr(), descriptor.as_ptr());
            jni.succeeded().then(|| ((*functions).CallObjectMethodA)(jni.env, class.raw(), id, &jvalue { z: 1 }));
            Some(jni.succeeded())
        });
        self.is_linked(class)
    }
}

impl Jni<'_> {
    /// How often the class and its superclasses have been redefined or retransformed.
    pub fn redefinitions(self, class: Object<'_>) -> Option<i32> {
        // SAFETY: the id is used only if it was found, on an object of its class, and is that of an `int`.
        self.with_frame(|jni| unsafe {
            let (functions, name) = (jni.functions(), c"classRedefinedCount");
            let id = ((*functions).GetFieldID)(jni.env, jni.class_of(class)?.raw(), name.as_ptr(), c"I".as_ptr());
            jni.succeeded().then(|| ((*functions).GetIntField)(jni.env, class.raw(), id))
        })
    }
}

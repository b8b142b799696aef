//! Linking classes, and the JVMTI environment that redefines them.

use std::sync::OnceLock;

use jvmti_bindings::sys::jni::{jint, jvalue};
use jvmti_bindings::sys::jvmti::*;

use super::jvmti::call;
use super::{Environment, Jni, Jvmti, Object};
use crate::error::Refused;

/// It cannot retransform. So it sees a class that is being redefined but none that is being retransformed, and does so
/// before any agent that can retransform.
#[derive(Clone, Copy)]
pub struct Redefiner {
    pub(super) jvmti: Jvmti,
}

impl Redefiner {
    /// From the first call on, its hook sees every redefinition.
    pub fn get(agents: Jvmti) -> Option<Self> {
        static REDEFINER: OnceLock<Option<Redefiner>> = OnceLock::new();
        *REDEFINER.get_or_init(|| {
            let jvmti = agents.new_environment(Environment::Redefiner).ok()?;
            let added = jvmti.add_capabilities(|wanted| {
                wanted.set_can_redefine_classes(true);
                wanted.set_can_get_constant_pool(true);
            });
            added.and_then(|()| jvmti.enable(JVMTI_EVENT_CLASS_FILE_LOAD_HOOK)).ok()?;
            Some(Self { jvmti })
        })
    }

    pub fn redefine(self, class: Object<'_>, bytes: &[u8]) -> Result<(), Refused> {
        let klass = class.raw();
        let class_byte_count = bytes.len() as jint;
        let class_bytes = bytes.as_ptr();
        let definition = jvmtiClassDefinition { klass, class_byte_count, class_bytes };
        // SAFETY: the JVM checks that the reference is a class, and reads no more than the bytes' length.
        unsafe { call!(self.jvmti, RedefineClasses, 1, &definition) }
    }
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
        let name = c"getDeclaredFields0";
        let descriptor = c"(Z)[Ljava/lang/reflect/Field;";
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
            let functions = jni.functions();
            let name = c"classRedefinedCount";
            let id = ((*functions).GetFieldID)(jni.env, jni.class_of(class)?.raw(), name.as_ptr(), c"I".as_ptr());
            jni.succeeded().then(|| ((*functions).GetIntField)(jni.env, class.raw(), id))
        })
    }
}

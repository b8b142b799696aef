//! A class's name and supertypes. Nothing here initialises one.

use std::ptr::null_mut;

use callreel_model::descriptor::primitive_name;
use jvmti_bindings::sys::jvmti::*;

use super::jvmti::call;
use super::{Jni, Jvmti, Object};

impl Jvmti {
    /// As in source code, such as `java.util.Map$Entry[]`, and whether the class is hidden. Such a one is named without
    /// its address.
    pub fn type_name(self, class: Object<'_>) -> Option<(String, bool)> {
        if let Some(name) = self.any_class_name(class) {
            return Some(name);
        }
        let mut signature = null_mut();
        // SAFETY: the JVM checks that the reference is a class, and on success has allocated the text for us.
        let signature = unsafe {
            call!(self, GetClassSignature, class.raw(), &mut signature, null_mut()).ok()?;
            self.take_text(signature)?
        };
        let element = signature.trim_start_matches('[');
        let name = match element.strip_prefix('L') {
            Some(class) => class.split(['.', ';']).next()?.replace('/', "."),
            None => primitive_name(element).filter(|name| *name != "void")?.to_owned(),
        };
        Some((name + &"[]".repeat(signature.len() - element.len()), false))
    }

    /// From its superclass up to `Object`.
    pub fn ancestors<'a>(self, jni: Jni<'a>, class: Object<'_>) -> Vec<Object<'a>> {
        let superclass = |class: Object<'_>| {
            jni.expect_references(1);
            // SAFETY: only classes are passed here, and the result is a new local reference or null.
            self.status(class)
                .and_then(|_| unsafe { jni.object(((*jni.functions()).GetSuperclass)(jni.env, class.raw())) })
        };
        std::iter::successors(superclass(class), |class| superclass(*class)).collect()
    }

    /// `None` for an object that is no class.
    pub(super) fn status(self, class: Object<'_>) -> Option<i32> {
        let mut status = 0;
        // SAFETY: the JVM checks that the reference is a class, and writes one integer.
        unsafe { call!(self, GetClassStatus, class.raw(), &mut status) }.ok().map(|()| status)
    }

    pub fn interfaces<'a>(self, jni: Jni<'a>, class: Object<'_>) -> Vec<Object<'a>> {
        let mut count = 0;
        let mut interfaces = null_mut();
        // SAFETY: the JVM returns an array of `count` local references, or leaves it empty.
        unsafe {
            let _ = call!(self, GetImplementedInterfaces, class.raw(), &mut count, &mut interfaces);
            self.take_objects(jni, interfaces, count)
        }
    }

    /// Whether `class` is `other` or below it.
    pub fn is_subtype(self, jni: Jni<'_>, class: Object<'_>, other: Object<'_>) -> bool {
        // SAFETY: both are live references, and the JVM has just said that they are classes.
        self.status(class).and(self.status(other)).is_some()
            && unsafe { ((*jni.functions()).IsAssignableFrom)(jni.env, class.raw(), other.raw()) != 0 }
    }
}

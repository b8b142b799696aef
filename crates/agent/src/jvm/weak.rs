//! References that outlast a call from the JVM, and do not keep their objects alive.

use std::ptr;
use std::sync::Mutex;

use callreel_recorder::raw::lock;

use super::{Jni, Object};

/// Deleting one needs a Java thread, so those that are dropped wait here for the next that is made.
static DROPPED: Mutex<Vec<usize>> = Mutex::new(Vec::new());

pub struct WeakObject(usize);

impl WeakObject {
    pub fn new(jni: Jni<'_>, object: Object<'_>) -> Option<Self> {
        Self::delete_dropped(jni);
        // SAFETY: the object is a live reference.
        let made = unsafe { ((*jni.functions()).NewWeakGlobalRef)(jni.env, object.raw()) };
        if made.is_null() {
            jni.succeeded();
            return None;
        }
        Some(Self(made.expose_provenance()))
    }

    pub fn delete_dropped(jni: Jni<'_>) {
        while let Some(dropped) = next_dropped() {
            // SAFETY: each dropped one is deleted once.
            unsafe { ((*jni.functions()).DeleteWeakGlobalRef)(jni.env, ptr::with_exposed_provenance_mut(dropped)) };
        }
    }

    /// With `None`, whether its object is gone.
    pub fn is(&self, jni: Jni<'_>, object: Option<Object<'_>>) -> bool {
        let other = object.map_or(ptr::null_mut(), Object::raw);
        // SAFETY: it is not deleted before it is dropped, and the other is null or a live reference.
        unsafe { ((*jni.functions()).IsSameObject)(jni.env, ptr::with_exposed_provenance_mut(self.0), other) != 0 }
    }

    pub fn get<'a>(&self, jni: Jni<'a>) -> Option<Object<'a>> {
        // SAFETY: it is not deleted before it is dropped, and the result is null or a new local reference.
        unsafe { jni.object(((*jni.functions()).NewLocalRef)(jni.env, ptr::with_exposed_provenance_mut(self.0))) }
    }
}

fn next_dropped() -> Option<usize> {
    lock(&DROPPED).pop()
}

impl Drop for WeakObject {
    fn drop(&mut self) {
        lock(&DROPPED).push(self.0);
    }
}

//! Numbers on objects, and the walk along all references. The numbers keep no object alive.

use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::null_mut;

use jvmti_bindings::sys::jni::{jint, jlong};
use jvmti_bindings::sys::jvmti::*;

use super::jvmti::call;
use super::{Environment, Jni, Jvmti, Object};
use crate::error::Result;

/// An environment of its own, so that dropping it frees all its tags. Only a thread of the JVM can do that.
pub struct Tags(Jvmti);

/// Objects and classes are named by their tags, and zero is none.
pub struct Reference<'a> {
    pub kind: ReferenceKind,
    pub from: u64,
    pub from_class: u64,
    /// It may be changed.
    pub to: &'a mut u64,
    pub to_class: u64,
    pub to_bytes: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ReferenceKind {
    /// By its index, as JVMTI counts them.
    Field(u32),
    Element(u32),
    /// A root on a thread's stack.
    Local,
    Other,
}

type Visit<'a> = &'a mut dyn FnMut(Reference<'_>) -> bool;

impl Tags {
    pub fn new(agents: Jvmti) -> Result<Self> {
        let tags = Self(agents.new_environment(Environment::Tags)?);
        tags.0.add_capabilities(|wanted| wanted.set_can_tag_objects(true))?;
        Ok(tags)
    }

    /// Gives it the tag from `new` unless it has one.
    pub fn of(&self, object: Object<'_>, new: impl FnOnce() -> Option<u64>) -> Option<u64> {
        let mut tag = 0;
        // SAFETY: the object is a live reference, and the JVM writes one integer.
        unsafe {
            call!(self.0, GetTag, object.raw(), &mut tag).ok()?;
            if tag == 0 {
                tag = new()? as jlong;
                call!(self.0, SetTag, object.raw(), tag).ok()?;
            }
        }
        Some(tag as u64)
    }

    /// Those that still exist, each with its tag. The JVM looks at every tag that there is.
    pub fn find<'a>(&self, jni: Jni<'a>, tags: &[u64]) -> Vec<(u64, Object<'a>)> {
        let mut count = 0;
        let mut objects = null_mut();
        let mut found = null_mut();
        // SAFETY: the JVM reads as many tags as it is told, and returns two arrays of `count` or leaves them empty.
        unsafe {
            let wanted = tags.as_ptr().cast();
            let _ = call!(self.0, GetObjectsWithTags, tags.len() as jint, wanted, &mut count, &mut objects, &mut found);
            let found = self.0.take_array(found.cast::<u64>(), count);
            found.into_iter().zip(self.0.take_objects(jni, objects, count)).collect()
        }
    }

    /// Stops the program, and tells `visit` of each reference from the roots on. That says whether to go on through the
    /// target, and must not call into the JVM.
    pub fn follow_references(&self, visit: Visit<'_>) -> Result<()> {
        let mut visit = Some(visit);
        // SAFETY: all zeroes are no callbacks, and the JVM uses both pointers only during the call.
        unsafe {
            let callbacks = jvmtiHeapCallbacks { heap_reference_callback: Some(on_reference), ..std::mem::zeroed() };
            call!(self.0, FollowReferences, 0, null_mut(), null_mut(), &callbacks, (&raw mut visit).cast())?;
        }
        visit.map(drop).ok_or("the walk over the heap failed because of a bug in callreel's agent".into())
    }
}

unsafe extern "system" fn on_reference(
    kind: jvmtiHeapReferenceKind,
    info: *const jvmtiHeapReferenceInfo,
    to_class: jlong,
    from_class: jlong,
    bytes: jlong,
    to: *mut jlong,
    from: *mut jlong,
    _: jint,
    visit: *mut c_void,
) -> jint {
    // SAFETY: the JVM fills the member of `info` that the kind names. `from` is null for a root, and may equal `to`, so
    // it is read first. `follow_references` passed `visit`, and waits while the JVM makes these calls one by one.
    let (reference, visit) = unsafe {
        let kind = match kind {
            JVMTI_HEAP_REFERENCE_FIELD => ReferenceKind::Field((*info).field.index as u32),
            JVMTI_HEAP_REFERENCE_ARRAY_ELEMENT => ReferenceKind::Element((*info).array.index as u32),
            JVMTI_HEAP_REFERENCE_STACK_LOCAL | JVMTI_HEAP_REFERENCE_JNI_LOCAL => ReferenceKind::Local,
            _ => ReferenceKind::Other,
        };
        let from = from.as_ref().map_or(0, |tag| *tag as u64);
        let [from_class, to_class, to_bytes] = [from_class, to_class, bytes].map(|number| number as u64);
        let reference = Reference { kind, from, from_class, to: &mut *to.cast(), to_class, to_bytes };
        (reference, &mut *visit.cast::<Option<Visit<'_>>>())
    };
    match catch_unwind(AssertUnwindSafe(|| visit.as_mut().is_some_and(|visit| visit(reference)))) {
        Ok(true) => JVMTI_VISIT_OBJECTS,
        Ok(false) => 0,
        Err(_) => {
            *visit = None;
            JVMTI_VISIT_ABORT
        }
    }
}

impl Drop for Tags {
    fn drop(&mut self) {
        // SAFETY: nothing else has this environment. The JVM refuses a thread that is not its own.
        let _ = unsafe { call!(self.0, DisposeEnvironment) };
    }
}

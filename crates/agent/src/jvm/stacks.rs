//! Walks threads' stacks, and names the methods on them.

use std::ptr;

use callreel_model::Method;
use callreel_model::note::WaitKind;
use jvmti_bindings::sys::jni::{jint, jmethodID};
use jvmti_bindings::sys::jvmti::*;

use super::jvmti::call;
use super::{Jni, Jvmti, Object};

const USUAL_DEPTH: usize = 256;
/// The bits of a thread's state, by JVMTI's specification.
const WAITS: [(jint, WaitKind); 4] =
    [(0x400, WaitKind::Monitor), (0x40, WaitKind::Sleep), (0x200, WaitKind::Park), (0x100, WaitKind::Wait)];

/// The JVM's own id of a method. It is checked on each use, and names nothing once its class is unloaded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct JvmMethod(usize);

impl JvmMethod {
    /// # Safety
    /// The JVM gave out `id`.
    pub unsafe fn new(id: jmethodID) -> Self {
        Self(id.expose_provenance())
    }

    pub(super) fn raw(self) -> jmethodID {
        ptr::with_exposed_provenance_mut(self.0)
    }
}

impl Jvmti {
    /// The whole stack, innermost first. `None` if the thread has ended.
    pub fn stack(self, thread: Object<'_>) -> Option<Vec<JvmMethod>> {
        let mut most = USUAL_DEPTH;
        loop {
            let frames = self.top_of_stack(thread, most)?;
            if frames.len() < most {
                return Some(frames);
            }
            most *= 8;
        }
    }

    /// The same, as far as `most` frames.
    pub fn top_of_stack(self, thread: Object<'_>, most: usize) -> Option<Vec<JvmMethod>> {
        self.frames(Some(thread), most)
    }

    pub fn top_of_own_stack(self, most: usize) -> Option<Vec<JvmMethod>> {
        self.frames(None, most)
    }

    fn frames(self, thread: Option<Object<'_>>, most: usize) -> Option<Vec<JvmMethod>> {
        let thread = thread.map_or(ptr::null_mut(), Object::raw);
        let mut frames = Vec::<jvmtiFrameInfo>::with_capacity(most);
        let mut count = 0;
        let most = jint::try_from(most).ok()?;
        // SAFETY: the JVM checks that the reference is null or a thread, and writes `count` frames, for which there is room.
        unsafe {
            call!(self, GetStackTrace, thread, 0, most, frames.as_mut_ptr(), &mut count).ok()?;
            frames.set_len(count as usize);
            Some(frames.iter().map(|frame| JvmMethod::new(frame.method)).collect())
        }
    }

    pub fn wait_of(self, thread: Object<'_>) -> Option<WaitKind> {
        let mut state = 0;
        // SAFETY: the JVM checks that the reference is a thread, and writes one integer.
        unsafe { call!(self, GetThreadState, thread.raw(), &mut state) }.ok()?;
        WAITS.into_iter().find(|(bit, _)| state & bit != 0).map(|(_, kind)| kind)
    }

    pub fn is_virtual(self, jni: Jni<'_>, thread: Object<'_>) -> bool {
        // SAFETY: the function is in the table of each JVM that has virtual threads, and takes any reference.
        self.has_virtual_threads() && unsafe { ((*jni.functions()).IsVirtualThread)(jni.env, thread.raw()) != 0 }
    }

    /// `None` if its class has been unloaded. A hidden class is named without its address.
    pub fn describe(self, jni: Jni<'_>, method: JvmMethod) -> Option<Method> {
        let mut class = ptr::null_mut();
        let mut name = ptr::null_mut();
        let mut signature = ptr::null_mut();
        let mut source = ptr::null_mut();
        // SAFETY: the JVM checks the id. On success it has made a local reference, which keeps the class loaded until
        // the frame ends, or has allocated the texts for us.
        jni.with_frame(|jni| unsafe {
            call!(self, GetMethodDeclaringClass, method.raw(), &mut class).ok()?;
            let class = jni.object(class)?;
            call!(self, GetMethodName, method.raw(), &mut name, &mut signature, ptr::null_mut()).ok()?;
            let name = self.take_text(name);
            let signature = self.take_text(signature);
            let has_source = call!(self, GetSourceFileName, class.raw(), &mut source).is_ok();
            let source = has_source.then(|| self.take_text(source)).flatten().unwrap_or_default();
            Some(Method { class: self.any_class_name(class)?.0, name: name?, signature: signature?, source })
        })
    }
}

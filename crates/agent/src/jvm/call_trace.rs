//! HotSpot's `AsyncGetCallTrace`, with which a thread walks its own stack without waiting for a safepoint.

use std::ffi::c_void;
use std::mem;

use jvmti_bindings::sys::jni::{JNIEnv, jint, jmethodID};

use super::{Jvmti, hotspot};

#[derive(Clone, Copy)]
#[repr(C)]
pub struct CallFrame {
    /// In the method's code. Negative in a native method.
    pub offset: jint,
    /// Null if the JVM has no id for it.
    pub method: jmethodID,
}

#[repr(C)]
struct CallTrace {
    env: *mut JNIEnv,
    depth: jint,
    frames: *mut CallFrame,
}

type Function = unsafe extern "C" fn(*mut CallTrace, jint, *const c_void);

#[derive(Clone, Copy)]
pub struct AsyncGetCallTrace(Function);

impl AsyncGetCallTrace {
    pub fn find(jvmti: Jvmti) -> Option<Self> {
        let address = hotspot::symbol(jvmti, c"AsyncGetCallTrace")?;
        // SAFETY: HotSpot has declared the function so in every release.
        Some(Self(unsafe { mem::transmute::<*mut c_void, Function>(address.as_ptr()) }))
    }

    /// Returns how many frames it wrote, innermost first, which is 0 after a failure. A signal handler may call it.
    ///
    /// # Safety
    /// `env` is this thread's, `frames` has room for `most`, and `context` can be read as a `ucontext_t` if the thread
    /// is running Java code.
    pub unsafe fn walk(self, env: *mut JNIEnv, frames: *mut CallFrame, most: usize, context: *const c_void) -> usize {
        let mut trace = CallTrace { env, depth: 0, frames };
        // SAFETY: by the caller's promise.
        unsafe { (self.0)(&mut trace, most as jint, context) };
        trace.depth.max(0) as usize
    }
}

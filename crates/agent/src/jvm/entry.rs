//! The functions by which a JVM loads the agent.

use std::ffi::{CStr, c_char, c_void};
use std::panic::{self, AssertUnwindSafe};
use std::ptr;

use callreel_control::{IDLE, RecordOptions};
use jvmti_bindings::sys::jni::{JNI_VERSION_1_8, JavaVM, jint};

use super::{Jni, Jvmti};
use crate::agent::Agent;
use crate::warn;

const FAILED: jint = -1;

/// Mistyped options keep the JVM from starting, as its own do. Any other failure leaves the program untraced.
///
/// # Safety
/// Only the JVM calls this.
#[unsafe(no_mangle)]
pub unsafe extern "system" fn Agent_OnLoad(vm: *mut JavaVM, options: *const c_char, _: *mut c_void) -> jint {
    let load = || {
        // SAFETY: the JVM passes terminated options or null.
        let Ok(options) = unsafe { parse(options) }.inspect_err(|error| warn(error)) else { return FAILED };
        // SAFETY: the JVM passes itself.
        let agent = unsafe { agent_in(vm) }.map_err(|error| format!("this JVM is not recorded: {error}"));
        let started = agent.and_then(|agent| options.map_or(Ok(()), |options| agent.record(None, options)));
        started.unwrap_or_else(|message| warn(&message));
        0
    };
    panic::catch_unwind(AssertUnwindSafe(load)).unwrap_or(0)
}

/// # Safety
/// Only the JVM calls this.
#[unsafe(no_mangle)]
pub unsafe extern "system" fn Agent_OnAttach(vm: *mut JavaVM, options: *const c_char, _: *mut c_void) -> jint {
    // SAFETY: the JVM passes itself and terminated options or null, on a Java thread, whose environment it gives.
    let attach = || unsafe {
        let (options, agent, mut env) = (parse(options)?, agent_in(vm)?, ptr::null_mut());
        let listening = agent.listen();
        let Some(options) = options else { return listening };
        if ((**vm).GetEnv)(vm, &mut env, JNI_VERSION_1_8) != 0 {
            return Err("the JVM called the agent from no Java thread".to_owned());
        }
        Jni::new(env.cast()).with_frame(|jni| agent.record(Some(jni), options))
    };
    let attached = panic::catch_unwind(AssertUnwindSafe(|| attach().inspect_err(|message| warn(message))));
    if matches!(attached, Ok(Ok(()))) { 0 } else { FAILED }
}

/// The agent, which is made if need be.
///
/// # Safety
/// `vm` is what the JVM passed to one of the library's entry points, on this thread.
pub(super) unsafe fn agent_in(vm: *mut JavaVM) -> Result<&'static Agent, String> {
    Agent::get_or_create(|| {
        pin_library();
        // SAFETY: by the caller's promise.
        unsafe { Jvmti::new(vm) }
    })
}

/// The JVM would unload the library with the class loader of the Java API, or after a failed attach. Its threads,
/// callbacks and native methods would then crash.
pub(super) fn pin_library() {
    // SAFETY: `dladdr` fills the structure, with a terminated name if it succeeds. The handle is never closed.
    unsafe {
        let mut library = std::mem::zeroed::<libc::Dl_info>();
        if libc::dladdr(pin_library as *const c_void, &mut library) != 0 {
            libc::dlopen(library.dli_fname, libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE);
        }
    }
}

/// `None` for an agent that is only to wait for requests.
///
/// # Safety
/// `options` is terminated, or null.
unsafe fn parse(options: *const c_char) -> Result<Option<RecordOptions>, String> {
    // SAFETY: by the caller's promise.
    let text = if options.is_null() { c"" } else { unsafe { CStr::from_ptr(options) } }.to_string_lossy();
    (text != IDLE).then(|| RecordOptions::load(&text)).transpose().map_err(|error| error.to_string())
}

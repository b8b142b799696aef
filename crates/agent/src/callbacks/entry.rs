//! The JVM loads the agent, starts and ends.

use std::ffi::{CStr, c_char, c_void};
use std::panic::{self, AssertUnwindSafe};
use std::ptr;
use std::sync::OnceLock;

use callreel_control::{IDLE, RecordOptions};
use jvmti_bindings::sys::jni::{JNI_VERSION_1_8, JNIEnv, JavaVM, jint, jthread};
use jvmti_bindings::sys::jvmti::jvmtiEnv;

use super::{CALLBACKS, guarded, with_agent};
use crate::agent::Agent;
use crate::error::{Context, Error, Result};
use crate::jvm::{self, Jni, Jvmti};
use crate::server;
use crate::startup::{self, NOT_RECORDED};
use crate::stderr::warn;

const FAILED: jint = -1;

static PROCESS_ID: OnceLock<u32> = OnceLock::new();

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
        let agent = unsafe { agent_in(vm) }.context(NOT_RECORDED);
        let started =
            agent.and_then(|agent| options.map_or(Ok(()), |options| startup::record_from_launch(agent, options)));
        started.unwrap_or_else(warn);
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
        let options = parse(options)?;
        let agent = agent_in(vm)?;
        let mut env = ptr::null_mut();
        let listening = server::listen(agent);
        let Some(options) = options else { return listening };
        if ((**vm).GetEnv)(vm, &mut env, JNI_VERSION_1_8) != 0 {
            return Err(Error::Unable("the JVM called the agent from no Java thread"));
        }
        jvm::while_attaching(|| Jni::new(env.cast()).with_frame(|jni| startup::record(agent, Some(jni), options)))
    };
    let attached = panic::catch_unwind(AssertUnwindSafe(|| attach().inspect_err(|message| warn(message))));
    if matches!(attached, Ok(Ok(()))) { 0 } else { FAILED }
}

/// The agent, which is made if need be.
///
/// # Safety
/// `vm` is what the JVM passed to one of the library's entry points, on this thread.
pub(super) unsafe fn agent_in(vm: *mut JavaVM) -> Result<&'static Agent> {
    Agent::get_or_create(|| {
        pin_library();
        PROCESS_ID.get_or_init(std::process::id);
        // SAFETY: the library is never unloaded, and the caller vouches for `vm`.
        unsafe {
            libc::atexit(process_exit);
            Jvmti::new(vm, &CALLBACKS)
        }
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
unsafe fn parse(options: *const c_char) -> Result<Option<RecordOptions>> {
    // SAFETY: by the caller's promise.
    let text = if options.is_null() { c"" } else { unsafe { CStr::from_ptr(options) } }.to_string_lossy();
    (text != IDLE).then(|| RecordOptions::load(&text)).transpose().map_err(Error::from)
}

pub unsafe extern "system" fn vm_init(_: *mut jvmtiEnv, env: *mut JNIEnv, _: jthread) {
    // SAFETY: the JVM passed the environment to this call.
    with_agent(|agent| startup::on_vm_init(agent, unsafe { Jni::new(env) }));
}

pub unsafe extern "system" fn vm_death(_: *mut jvmtiEnv, env: *mut JNIEnv) {
    // SAFETY: the JVM passed the environment to this call, and JVMTI names the thread that is running here.
    with_agent(|agent| unsafe {
        let jni = Jni::new(env);
        let thread = agent.thread_fields.get().and_then(|fields| fields.current(jni, agent.jvmti.current_thread()));
        startup::on_vm_death(jni, thread);
    });
}

extern "C" fn process_exit() {
    // A forked child has none of our threads.
    if PROCESS_ID.get() == Some(&std::process::id()) {
        guarded(startup::on_process_exit);
    }
}

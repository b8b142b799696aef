//! The functions by which a JVM loads the agent.

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_void};
use std::panic::{self, AssertUnwindSafe};
use std::ptr;

use callreel_control::{Destination, IDLE, RecordOptions};
use jvmti_bindings::sys::jni::{JNI_VERSION_1_8, JavaVM, jint};

use super::{HotSpot, Jni, Jvmti};
use crate::agent::Agent;
use crate::warn;

const FAILED: jint = -1;

thread_local! {
    static IS_ATTACHING: Cell<bool> = const { Cell::new(false) };
}

/// Whether this thread is starting a recording for `jcmd` or another attach client.
pub fn is_attaching() -> bool {
    IS_ATTACHING.get()
}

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
        let started =
            agent.and_then(|agent| options.map_or(Ok(()), |options| record_unless_for_aot_cache(agent, options)));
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
        IS_ATTACHING.set(true);
        let started = Jni::new(env.cast()).with_frame(|jni| agent.record(Some(jni), options));
        IS_ATTACHING.set(false);
        started
    };
    let attached = panic::catch_unwind(AssertUnwindSafe(|| attach().inspect_err(|message| warn(message))));
    if matches!(attached, Ok(Ok(()))) { 0 } else { FAILED }
}

/// An AOT cache would lack each class that gets probes, and without some of the JDK's its assembly crashes.
fn record_unless_for_aot_cache(agent: &'static Agent, options: RecordOptions) -> Result<(), String> {
    const REASON: &str = "it trains an AOT cache, which probes would spoil. Record another run, or use --mode sample";
    let hotspot = (agent.jvmti.java_version() >= 24).then(|| HotSpot::open(agent.jvmti)).flatten();
    let aot_mode = hotspot.and_then(|hotspot| hotspot.text_flag(b"AOTMode\0"));
    match (aot_mode.as_ref(), &options.output) {
        // It runs no program.
        (Some(b"create"), _) => Ok(()),
        (Some(b"record"), Destination::Session(folder)) if options.changes_classes() => {
            let joined = options.join(folder).map_err(|error| error.to_string())?;
            joined.into_iter().for_each(|(receipt, _)| receipt.fail(REASON));
            Ok(())
        }
        (Some(b"record"), _) if options.changes_classes() => Err(format!("this JVM is not recorded: {REASON}")),
        _ => agent.record(None, options),
    }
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

//! Lets the agent see a class after every other agent has.
//!
//! The JVM asks its environments in the order in which they were made. A mocking library attaches after us and wraps
//! methods in code that may skip their bodies, so it would skip our probes too.

use std::cell::Cell;
use std::sync::Mutex;

use callreel_recorder::raw::lock;
use jvmti_bindings::sys::jvmti::*;

use super::jvmti::call;
use super::{Environment, Jvmti};

static LAST: Mutex<Option<Jvmti>> = Mutex::new(None);

thread_local! {
    static IS_DEFERRED: Cell<bool> = const { Cell::new(false) };
    /// This thread has made the last environment since it began to retransform.
    static HAS_OWN_LAST: Cell<bool> = const { Cell::new(false) };
    static IS_LAST: Cell<bool> = const { Cell::new(false) };
}

/// Has the class that this thread is redefining come to the agent again, after the others. False if it will not.
///
/// The agent's own retransformations share an environment until [`forget_last_environment`].
pub fn defer_class(jvmti: Jvmti, is_own: bool) -> bool {
    let is_deferred = !IS_LAST.get() && (is_own && HAS_OWN_LAST.get() && lock(&LAST).is_some() || listen_last(jvmti));
    HAS_OWN_LAST.set(HAS_OWN_LAST.get() || is_own && is_deferred);
    IS_DEFERRED.set(is_deferred);
    is_deferred
}

pub fn forget_last_environment() {
    HAS_OWN_LAST.set(false);
}

/// Whether the class that the agent is looking at comes for the second time.
pub fn is_deferred_class() -> bool {
    IS_LAST.get()
}

fn listen_last(jvmti: Jvmti) -> bool {
    let Ok(last) = jvmti.new_environment(Environment::LastHook) else { return false };
    let listening = last
        .add_capabilities(|wanted| wanted.set_can_retransform_classes(true))
        .and_then(|()| last.enable(JVMTI_EVENT_CLASS_FILE_LOAD_HOOK));
    let unneeded = if listening.is_ok() { lock(&LAST).replace(last) } else { Some(last) };
    dispose(unneeded);
    listening.is_ok()
}

pub(super) fn stop() {
    let last = lock(&LAST).take();
    dispose(last);
}

fn dispose(environment: Option<Jvmti>) {
    // SAFETY: nothing else has a copy of it, and its callback does not use it.
    let _ = environment.map(|environment| unsafe { call!(environment, DisposeEnvironment) });
}

/// For the last environment's hook: runs `look` if the class that is being redefined was deferred.
pub fn if_deferred(look: impl FnOnce()) {
    if IS_DEFERRED.take() {
        IS_LAST.set(true);
        look();
        IS_LAST.set(false);
    }
}

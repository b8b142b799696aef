//! Switches the events of the agent's own environment on and off.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use callreel_control::RecordOptions;
use callreel_model::note::Mode;
use callreel_recorder::raw::lock;
use jvmti_bindings::sys::jvmti::*;

use super::{Environment, Jvmti, MountEvent};
use crate::error::Refused;

/// Ends come before beginnings, so that no beginning is seen without its end.
const MONITOR_EVENTS: [jvmtiEvent; 4] = [
    JVMTI_EVENT_MONITOR_CONTENDED_ENTERED,
    JVMTI_EVENT_MONITOR_CONTENDED_ENTER,
    JVMTI_EVENT_MONITOR_WAITED,
    JVMTI_EVENT_MONITOR_WAIT,
];
const GC_EVENTS: [jvmtiEvent; 2] = [JVMTI_EVENT_GARBAGE_COLLECTION_FINISH, JVMTI_EVENT_GARBAGE_COLLECTION_START];

static MOUNTS_SWITCH_CPU_CLOCKS: AtomicBool = AtomicBool::new(false);

/// Sets the agent's own environment up.
pub fn listen_for_start_and_end(jvmti: Jvmti) -> Result<(), Refused> {
    jvmti.add_capabilities(|wanted| {
        wanted.set_can_retransform_classes(true);
        wanted.set_can_get_source_file_name(true);
        wanted.set_can_generate_monitor_events(true);
        wanted.set_can_generate_garbage_collection_events(true);
        wanted.set_can_support_virtual_threads(jvmti.has_virtual_threads());
    })?;
    jvmti.set_callbacks(Environment::Agent)?;
    jvmti.enable(JVMTI_EVENT_VM_INIT).and_then(|()| jvmti.enable(JVMTI_EVENT_VM_DEATH))
}

/// Only of platform threads.
pub fn listen_for_thread_starts(jvmti: Jvmti) -> Result<(), Refused> {
    jvmti.enable(JVMTI_EVENT_THREAD_START)
}

pub fn listen_for_thread_ends(jvmti: Jvmti) -> Result<(), Refused> {
    if jvmti.has_virtual_threads() {
        jvmti.enable(JVMTI_EVENT_VIRTUAL_THREAD_END)?;
    }
    jvmti.enable(JVMTI_EVENT_THREAD_END)
}

pub fn listen_for_classes(jvmti: Jvmti, is_on: bool) -> Result<(), Refused> {
    switch_class_hook(jvmti, 0, is_on)
}

/// A retransformation needs the hook even if no recording does.
pub fn listen_for_retransformed(jvmti: Jvmti, is_on: bool) -> Result<(), Refused> {
    switch_class_hook(jvmti, 1, is_on)
}

fn switch_class_hook(jvmti: Jvmti, listener: usize, is_on: bool) -> Result<(), Refused> {
    static LISTENERS: Mutex<[bool; 2]> = Mutex::new([false; 2]);
    let mut listeners = lock(&LISTENERS);
    listeners[listener] = is_on;
    jvmti.switch(JVMTI_EVENT_CLASS_FILE_LOAD_HOOK, listeners.contains(&true))
}

pub fn listen_for_linking(jvmti: Jvmti, is_on: bool) -> Result<(), Refused> {
    jvmti.switch(JVMTI_EVENT_CLASS_PREPARE, is_on)
}

/// The probe class must be ready, if the options need it.
pub fn listen_for_program(jvmti: Jvmti, options: &RecordOptions) -> Result<(), Refused> {
    let is_traced = options.mode.traces_calls();
    switch_mounts(jvmti, options.mode == Mode::Auto || is_traced && options.clocks.has_cpu())?;
    MOUNTS_SWITCH_CPU_CLOCKS.store(options.clocks.has_cpu(), Relaxed);
    // Its waits tell a background thread from one that works for the test which started it.
    let follows_threads = options.mode == Mode::Count && options.labels && options.hand_offs;
    let is_wait = |event| matches!(event, JVMTI_EVENT_MONITOR_WAIT | JVMTI_EVENT_MONITOR_WAITED);
    MONITOR_EVENTS
        .into_iter()
        .try_for_each(|event| jvmti.switch(event, is_traced || follows_threads && is_wait(event)))?;
    GC_EVENTS.into_iter().try_for_each(|event| jvmti.switch(event, options.mode != Mode::Count))?;
    listen_for_classes(jvmti, true).and_then(|()| listen_for_linking(jvmti, true))
}

/// Classes still come through, so that they can be restored.
pub fn ignore_program(jvmti: Jvmti) {
    super::last_hook::stop();
    let _ = switch_mounts(jvmti, false);
    for event in MONITOR_EVENTS.into_iter().chain(GC_EVENTS) {
        let _ = jvmti.switch(event, false);
    }
}

fn switch_mounts(jvmti: Jvmti, is_on: bool) -> Result<(), Refused> {
    static IS_ON: AtomicBool = AtomicBool::new(false);
    if !jvmti.has_virtual_threads() || IS_ON.swap(is_on, Relaxed) == is_on {
        return Ok(());
    }
    for (event, callback) in [("Mount", jvmti.callbacks.mounted), ("Unmount", jvmti.callbacks.unmounting)] {
        // SAFETY: extension events are declared as variadic, and these two pass three pointers, which every ABI that
        // we build for passes alike either way.
        unsafe {
            let callback = is_on.then_some(std::mem::transmute::<MountEvent, jvmtiExtensionEvent>(callback));
            jvmti.switch_extension(&format!("com.sun.hotspot.events.VirtualThread{event}"), callback)?;
        }
    }
    Ok(())
}

pub fn mounts_switch_cpu_clocks() -> bool {
    MOUNTS_SWITCH_CPU_CLOCKS.load(Relaxed)
}

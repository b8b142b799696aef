//! Every function that the JVM calls. Each makes safe values of its arguments, hands them on, and stops any panic.

mod allocations;
mod classes;
mod compiled_code;
mod debugger;
mod entry;
mod hooks;
mod java_api;
mod probes;
mod threads;
mod waits;

use std::panic::{self, AssertUnwindSafe};

use jvmti_bindings::sys::jvmti::jvmtiEventCallbacks;

use crate::agent::Agent;
use crate::calls::CallProbes;
use crate::feature::Features;
use crate::jvm::{Callbacks, Environment};

static CALLBACKS: Callbacks = Callbacks {
    of: events_of,
    mounted: threads::mounted,
    unmounting: threads::unmounting,
    link_probes: probes::link,
    note_allocation: allocations::probed,
    hook_natives: hooks::natives,
    debugger_native: debugger::native,
    sleep: waits::sleep,
    park: waits::park,
    sem_wait: waits::sem_wait,
    on_panic,
};

fn events_of(environment: Environment) -> jvmtiEventCallbacks {
    let mut events = jvmtiEventCallbacks::default();
    match environment {
        Environment::Agent => {
            events.VMInit = Some(entry::vm_init);
            events.VMDeath = Some(entry::vm_death);
            events.ClassFileLoadHook = Some(classes::class_file_load);
            events.ClassPrepare = Some(classes::linked);
            events.ThreadStart = Some(threads::started);
            events.ThreadEnd = Some(threads::ended);
            events.VirtualThreadEnd = Some(threads::ended);
            events.MonitorContendedEnter = Some(waits::monitor_contended);
            events.MonitorContendedEntered = Some(waits::monitor_entered);
            events.MonitorWait = Some(waits::monitor_wait);
            events.MonitorWaited = Some(waits::monitor_waited);
            events.GarbageCollectionStart = Some(waits::gc_start);
            events.GarbageCollectionFinish = Some(waits::gc_finish);
        }
        Environment::Heap => {
            events.SampledObjectAlloc = Some(allocations::reported);
            events.ClassLoad = Some(classes::loaded);
            events.GarbageCollectionStart = Some(allocations::gc_start);
            events.GarbageCollectionFinish = Some(allocations::gc_finish);
        }
        Environment::CompiledCode => {
            events.CompiledMethodLoad = Some(compiled_code::loaded);
            events.CompiledMethodUnload = Some(compiled_code::unloaded);
        }
        Environment::Sampling => {
            events.ThreadStart = Some(threads::started_while_sampling);
            events.ClassLoad = Some(classes::loaded);
            events.ClassPrepare = Some(classes::linked_while_sampling);
            events.CompiledMethodLoad = Some(compiled_code::loaded_while_sampling);
        }
        Environment::Tags => {}
        Environment::Redefiner => events.ClassFileLoadHook = Some(classes::redefined),
        Environment::LastHook => events.ClassFileLoadHook = Some(classes::last_class_file_load),
    }
    events
}

/// A panic ends the recording instead of the JVM.
#[inline]
fn guarded<T: Default>(work: impl FnOnce() -> T) -> T {
    panic::catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| {
        on_panic();
        T::default()
    })
}

fn with_agent<T: Default>(work: impl FnOnce(&'static Agent) -> T) -> T {
    guarded(|| Agent::get().map(work).unwrap_or_default())
}

/// Does nothing in a JVM whose calls have never been recorded.
#[inline]
fn with_probes<T: Default>(work: impl FnOnce(&'static CallProbes) -> T) -> T {
    guarded(|| CallProbes::get().map(work).unwrap_or_default())
}

#[cold]
fn on_panic() {
    let message = "recording stopped because of a bug in callreel's agent; later calls are missing";
    let _ = panic::catch_unwind(|| Features::current().map(|it| it.recording.tracer.abandon(message.to_owned())));
}

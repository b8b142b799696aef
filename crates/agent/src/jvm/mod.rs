//! Every call into the JVM, behind safe types. What the JVM calls in turn is known here only as [`Callbacks`].

mod allocations;
mod auto_probes;
mod binder;
mod blocking;
mod call_trace;
mod compiled_code;
mod events;
mod gc_stalls;
mod hotspot;
mod imports;
mod jni;
mod jvmti;
mod last_hook;
mod lock_owners;
mod objects;
mod own_threads;
mod parameters;
mod redefinition;
mod sampling;
mod stacks;
mod tags;
mod thread;
mod thread_states;
mod types;
mod weak;

use std::ffi::c_int;

use jvmti_bindings::sys::jni::{JNIEnv, jclass, jint, jobject, jthread};
use jvmti_bindings::sys::jvmti::{jvmtiEnv, jvmtiEventCallbacks};

pub use allocations::{Frame, Heap, RawStack, StackBuffer};
pub use auto_probes::AutoProbes;
pub use blocking::{Park, Sleep, real_park, real_sleep, wrap_waits};
pub use compiled_code::CodeEvents;
pub use events::{
    ignore_program, listen_for_classes, listen_for_linking, listen_for_program, listen_for_retransformed,
    listen_for_start_and_end, listen_for_thread_ends, listen_for_thread_starts, mounts_switch_cpu_clocks,
};
pub use gc_stalls::{expect_gc_stalls, thread_that_may_stall};
pub use hotspot::HotSpot;
pub use jni::{Jni, Native, Object};
pub use jvmti::Jvmti;
pub use last_hook::{defer_class, forget_last_environment, if_deferred, is_deferred_class};
pub use lock_owners::LockOwners;
pub use objects::{ClassInfo, Instance, Objects, Value};
pub use own_threads::{
    Retries, is_asked_from_outside, is_exiting, is_own_thread, join_system_group, refuse_own_threads,
    see_own_threads_out, while_attaching,
};
pub use redefinition::Redefiner;
pub use sampling::{
    AlarmKind, Answer, Interrupter, JavaThread, MOST_FRAMES, Mailbox, Mounted, RawSample, SampleInbox, SampleTimers,
    SamplingEvents, ThreadReader, WalkedStack, set_mounted, top_of_native_stack,
};
pub use stacks::JvmMethod;
pub use tags::{Reference, ReferenceKind, Tags};
pub use thread::{CurrentThread, ThreadFields};
pub use thread_states::Activity;
pub use weak::WeakObject;

/// What a JVMTI environment is for. Each has its own capabilities and events.
#[derive(Clone, Copy)]
pub enum Environment {
    Agent,
    Heap,
    CompiledCode,
    Sampling,
    Redefiner,
    LastHook,
    Tags,
}

pub type MountEvent = unsafe extern "C" fn(*mut jvmtiEnv, *mut JNIEnv, jthread);

/// The functions that the JVM is given to call.
pub struct Callbacks {
    pub of: fn(Environment) -> jvmtiEventCallbacks,
    pub mounted: MountEvent,
    pub unmounting: MountEvent,
    /// `CallreelProbe.link`
    pub link_probes: unsafe extern "system" fn(*mut JNIEnv, jclass),
    /// `CallreelProbeAlloc.note`
    pub note_allocation: unsafe extern "system" fn(*mut JNIEnv, jclass, jobject, jthread, jint),
    /// Those of `CallreelProbeHook`.
    pub hook_natives: fn() -> [Native; 2],
    /// That of `CallreelProbeDebug`.
    pub debugger_native: fn() -> Native,
    pub sleep: Sleep,
    pub park: Park,
    pub sem_wait: unsafe extern "C" fn(*mut libc::sem_t) -> c_int,
    /// After a panic on one of our threads.
    pub on_panic: fn(),
}

//! Every call to and from the JVM, behind safe types.

mod allocations;
mod auto_probes;
mod binder;
mod blocking;
mod call_trace;
mod entry;
mod events;
mod gc_stalls;
mod hotspot;
mod imports;
mod java_api;
mod jit;
mod jni;
mod jvmti;
mod last_hook;
mod natives;
mod own_threads;
mod parameters;
mod redefinition;
mod sampling;
mod stacks;
mod thread;

use std::panic::{self, AssertUnwindSafe};

use crate::agent::Agent;
pub use allocations::{Frame, Heap, RawStack, StackBuffer, bind_allocation_probes};
pub use auto_probes::AutoProbes;
pub use entry::is_attaching;
pub use events::{
    ignore_program, listen_for_classes, listen_for_linking, listen_for_program, listen_for_retransformed,
    listen_for_start_and_end, listen_for_thread_ends, listen_for_thread_starts,
};
pub use gc_stalls::expect_gc_stalls;
pub use hotspot::{Activity, HotSpot};
pub use jit::CodeEvents;
pub use jni::{Jni, Object};
pub use jvmti::Jvmti;
pub use last_hook::{defer_class, forget_last_environment, is_deferred_class};
pub use natives::bind_probe_class;
pub use own_threads::{
    Retries, as_own_thread, is_exiting, is_own_thread, join_system_group, refuse_own_threads, see_own_threads_out,
};
pub use redefinition::Redefiner;
pub use sampling::{
    AlarmKind, Answer, Interrupter, JavaThread, MOST_FRAMES, Mailbox, RawSample, SampleInbox, SampleTimers,
    SamplingEvents, ThreadReader, WalkedStack,
};
pub use stacks::JvmMethod;
pub use thread::{CurrentThread, ThreadFields};

/// Every entry from the JVM goes through here. A panic ends the recording instead of the JVM.
#[inline]
fn guarded<T: Default>(work: impl FnOnce(&'static Agent) -> T) -> T {
    let Some(agent) = Agent::get() else { return T::default() };
    panic::catch_unwind(AssertUnwindSafe(|| work(agent))).unwrap_or_else(|_| {
        let message = "recording stopped because of a bug in callreel's agent; later calls are missing";
        let _ =
            panic::catch_unwind(AssertUnwindSafe(|| agent.recording().map(|it| it.tracer.abandon(message.to_owned()))));
        T::default()
    })
}

//! The stacks that get a thread's CPU time, which a periodic timer on its CPU clock has it take.
//!
//! The sampler's own ticks cannot say where CPU time goes on a busy machine. They find a thread where it lost its
//! processor, which is mostly in a system call, however cheap that is.

use std::collections::HashMap;

use crate::error::Result;
use crate::jvm::{JavaThread, Jni, Jvmti, SampleInbox, SampleTimers, ThreadReader, WalkedStack};
use crate::recording::Recording;

/// What a thread uses between its last stack and its end goes to no stack. That would be much of a short life.
const LEAST_CPU_NS_FOR_TIMER: u64 = 20_000_000;

pub struct CpuStacks {
    jvmti: Jvmti,
    timers: SampleTimers,
    /// After the timers, which must be gone before the signal's handler is.
    inbox: SampleInbox,
}

impl CpuStacks {
    pub fn start(recording: &Recording, reader: &ThreadReader<'_>) -> Result<Self> {
        let jvmti = recording.agent.jvmti;
        let inbox = SampleInbox::open(jvmti, reader, recording.tracer.tick_reader())?;
        let timers = SampleTimers::default();
        timers.start(recording.options.interval)?;
        Ok(Self { jvmti, timers, inbox })
    }

    /// Gives the thread a timer if it has used enough CPU time, and says whether it had.
    pub fn follow(&self, jni: Jni<'_>, tid: u64, thread: &JavaThread<'_>, cpu_ns: u64) -> bool {
        let Some(system_id) = thread.system_id().filter(|_| cpu_ns >= LEAST_CPU_NS_FOR_TIMER) else { return false };
        let class = jni.with_frame(|jni| self.jvmti.class_name(jni.class_of(thread.object())?));
        match class.is_none_or(|class| class.ends_with("CarrierThread")) {
            true => self.timers.add_unfollowed_carrier(tid, system_id),
            false => self.timers.add_running(tid, system_id),
        }
        true
    }

    pub fn forget(&self, tid: u64) {
        self.timers.remove(tid);
    }

    /// The stacks since the last call, by thread.
    pub fn take(&self) -> HashMap<u64, Vec<WalkedStack>> {
        let mut stacks = HashMap::<_, Vec<_>>::new();
        for sample in self.inbox.take().0.into_iter().filter(|sample| !sample.stack.is_empty()) {
            stacks.entry(sample.platform_tid).or_default().push(sample.stack);
        }
        stacks
    }
}

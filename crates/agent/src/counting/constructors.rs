//! Finds the constructors that an exception has left through their super calls, where no probe can see it.
//!
//! The probes keep, for each thread, a stack of the constructors that are in that call. Whenever a probe meets an
//! exception while that stack is not empty, it is compared with the real one.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use callreel_recorder::Call;
use callreel_recorder::raw::{MAX_COUNTERS, MAX_METHODS};

use crate::agent::Agent;
use crate::inherited;
use crate::jvm::{CurrentThread, Jni};

/// The depth, and then the entries, outermost first. The depth also counts those that found no room.
pub type Stack = [AtomicU64; 32];

// The parts of an entry, as in the probe class. The high half is that of the call.
const COUNTED: u64 = 4;
const FLAG_BITS: u64 = 0x7F;
const METHOD_SHIFT: u32 = 7;

fn entries(stack: &Stack) -> Vec<u64> {
    stack[1..].iter().take(stack[0].load(Relaxed) as usize).map(|entry| entry.load(Relaxed)).collect()
}

fn method_of(entry: u64) -> u32 {
    (entry >> METHOD_SHIFT) as u32 % MAX_METHODS
}

/// Takes off the entries whose constructors have left the thread's real stack. The traced calls among them have been
/// ended already unless `ends_traced_calls`.
pub fn drop_unwound(agent: &Agent, jni: Jni<'_>, thread: CurrentThread, stack: &Stack, ends_traced_calls: bool) {
    let (entries, Some(recording)) = (entries(stack), agent.recording()) else { return stack[0].store(0, Relaxed) };
    let object = agent.thread_fields.get().and_then(|fields| fields.current_object(agent.jvmti, jni, thread.tid()));
    let Some(mut methods) = inherited::own_probed_stack(&recording, jni, object) else { return };
    // That one is running the probe, and so is not in its super call.
    methods.pop();
    let mut methods = methods.into_iter();
    let alive = entries.iter().take_while(|entry| methods.any(|method| method == method_of(**entry))).count();
    if alive < entries.len() {
        stack[0].store(alive as u64, Relaxed);
        unwind(agent, Some(thread).filter(|_| ends_traced_calls), &entries[alive..]);
    }
}

/// A super call has returned, so the entries above its own were unwound by an exception that untraced code caught.
pub fn drop_above(agent: &Agent, thread: CurrentThread, stack: &Stack, entry: u64) {
    let entries = entries(stack);
    if let Some(depth) = entries.iter().rposition(|other| *other == entry) {
        stack[0].store(depth as u64, Relaxed);
        unwind(agent, Some(thread), &entries[depth + 1..]);
    }
}

/// The thread has ended, so all were unwound.
pub fn drop_all(agent: &Agent, stack: &Stack) {
    let entries = entries(stack);
    if !entries.is_empty() {
        stack[0].store(0, Relaxed);
        unwind(agent, None, &entries);
    }
}

/// With no thread, traced calls are left as they are.
fn unwind(agent: &Agent, thread: Option<CurrentThread>, entries: &[u64]) {
    for entry in entries.iter().filter(|entry| *entry & COUNTED != 0) {
        agent.board.counters.unwinds[(entry >> 32) as usize % MAX_COUNTERS].fetch_add(1, Relaxed);
    }
    // The end of the outermost ends those above it.
    let outermost =
        entries.iter().find(|entry| *entry & COUNTED == 0).map(|entry| entry & (u64::MAX << 32 | FLAG_BITS));
    if let (Some(thread), Some(call @ 1..)) = (thread, outermost) {
        agent.threads.with_recorder_unseen(thread, |recorder| recorder.unwind(Call::from_bits(call)));
    }
}

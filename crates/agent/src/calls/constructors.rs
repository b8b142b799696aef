//! Finds the constructors that an exception has left through their super calls, where no handler can see it.
//!
//! The probes keep, for each thread, a stack of the constructors that are in that call. It is compared with the real
//! stack whenever a probe meets an exception. If the super constructor has no probes, no probe may ever meet it, so a
//! [`Watch`] also compares them before the thread's next call or wait.

use std::cell::Cell;
use std::collections::HashSet;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use callreel_recorder::raw::{MAX_COUNTERS, MAX_METHODS};
use callreel_recorder::{Call, ThreadRecorder};

use super::{CallProbes, Calls};
use crate::calls::inherited;
use crate::jvm::{CurrentThread, Jni};

/// The depth, and then the entries, outermost first. The depth also counts those that found no room.
pub type Stack = [AtomicU64; 32];

// The parts of an entry, as in the probe class. The high half is that of the call.
const COUNTED: u64 = 4;
const FLAG_BITS: u64 = 0x7F;
const METHOD_SHIFT: u32 = 7;

fn entries(stack: &Stack) -> impl Iterator<Item = u64> {
    stack[1..].iter().take(stack[0].load(Relaxed) as usize).map(|entry| entry.load(Relaxed))
}

fn method_of(entry: u64) -> u32 {
    (entry >> METHOD_SHIFT) as u32 % MAX_METHODS
}

/// The thread's real stack, and where its living entries are in that.
struct Comparison {
    depth: usize,
    positions: Vec<usize>,
}

impl Comparison {
    /// With `is_in_probe`, the innermost method with probes is running one, and is left out with all above it.
    fn new(probes: &CallProbes, jni: Jni<'_>, tid: u64, stack: &Stack, is_in_probe: bool) -> Option<Self> {
        let Some(calls) = Calls::current() else {
            stack[0].store(0, Relaxed);
            return None;
        };
        let thread = probes.agent.thread_fields.get()?.current_object(probes.agent.jvmti, jni, tid)?;
        let frames = inherited::can_walk_own(&calls, jni, thread).then(|| probes.agent.jvmti.stack(thread))??;
        let mut methods: Vec<_> = frames.into_iter().rev().map(|frame| calls.probed_id(jni, frame)).collect();
        if is_in_probe {
            methods.truncate(methods.iter().rposition(Option::is_some).unwrap_or(0));
        }
        let mut rest = methods.iter().enumerate();
        let position =
            |entry| rest.find(|(_, method)| **method == Some(method_of(entry))).map(|(position, _)| position);
        Some(Self { depth: methods.len(), positions: entries(stack).map_while(position).collect() })
    }
}

/// Takes off the entries from `depth` on, as unwound. Returns the outermost traced one, whose end ends those above it.
fn unwind_from(probes: &CallProbes, stack: &Stack, depth: usize) -> Option<Call> {
    let unwound: Vec<_> = entries(stack).skip(depth).collect();
    if !unwound.is_empty() {
        stack[0].store(depth as u64, Relaxed);
    }
    for entry in unwound.iter().filter(|entry| *entry & COUNTED != 0) {
        probes.agent.probe_memory.counters.unwinds[(entry >> 32) as usize % MAX_COUNTERS].fetch_add(1, Relaxed);
    }
    let outermost = unwound.iter().find(|entry| *entry & COUNTED == 0)? & (u64::MAX << 32 | FLAG_BITS);
    (outermost != 0).then(|| Call::from_bits(outermost))
}

/// A method has caught an exception, or it is leaving that method. If its call is traced, those above it have ended.
pub fn see_exception(
    probes: &CallProbes,
    jni: Jni<'_>,
    thread: CurrentThread,
    stack: &Stack,
    leaves_method: bool,
    is_counted: bool,
) {
    let Some(Comparison { depth, positions }) = Comparison::new(probes, jni, thread.tid(), stack, true) else { return };
    let passed = unwind_from(probes, stack, positions.len()).filter(|_| is_counted);
    // No constructor can catch what its own super call throws.
    let direct_callers = positions.iter().rev().zip((0..depth).rev()).take_while(|(position, next)| *position == next);
    let doomed = leaves_method.then(|| unwind_from(probes, stack, positions.len() - direct_callers.count())).flatten();
    if let Some(call) = doomed.or(passed) {
        probes.threads.with_recorder_unseen(thread, |recorder| recorder.unwind(call));
    }
}

/// A super call has returned, so the entries above its own were unwound by an exception that untraced code caught.
pub fn drop_above(probes: &CallProbes, thread: CurrentThread, stack: &Stack, entry: u64) {
    if let Some(depth) = entries(stack).collect::<Vec<_>>().iter().rposition(|other| *other == entry) {
        let unwound = unwind_from(probes, stack, depth + 1);
        stack[0].store(depth as u64, Relaxed);
        if let Some(call) = unwound {
            probes.threads.with_recorder_unseen(thread, |recorder| recorder.unwind_unseen(call));
        }
    }
}

/// The thread has ended, so all were unwound.
pub fn drop_all(probes: &CallProbes, stack: &Stack) -> Option<Call> {
    unwind_from(probes, stack, 0)
}

/// Lasts while a traced constructor may be in a super constructor that has no probes.
pub struct Watch {
    stack: &'static Stack,
    call: u64,
    /// The methods that have been entered under it. A loop may call one for ever, so each gets only one look.
    callbacks: HashSet<u32>,
}

impl Watch {
    /// Keeps an `earlier` one that is still on, since that is for a call further out.
    pub fn begin(earlier: Option<Self>, recorder: &mut ThreadRecorder, stack: &'static Stack, call: u64) -> Self {
        recorder.set_watchful(true);
        Self {
            stack,
            call: earlier.filter(Self::is_on).map_or(call, |earlier| earlier.call),
            callbacks: HashSet::new(),
        }
    }

    fn is_on(&self) -> bool {
        entries(self.stack).any(|entry| entry >> 32 == self.call >> 32)
    }

    /// Comes before an entry or a wait. Returns `None` once there is nothing left to watch.
    pub fn look(
        mut self,
        probes: &CallProbes,
        jni: Jni<'_>,
        tid: u64,
        recorder: &mut ThreadRecorder,
        entering: Option<u32>,
    ) -> Option<Self> {
        if self.is_on()
            && entering.is_none_or(|method| self.callbacks.insert(method) && !was_just_called_back(method))
            && let Some(comparison) = Comparison::new(probes, jni, tid, self.stack, entering.is_some())
        {
            match (unwind_from(probes, self.stack, comparison.positions.len()), entering) {
                (Some(call), _) => recorder.unwind_unseen(call),
                (None, Some(method)) if self.is_on() => note_callback(method),
                (None, _) => {}
            }
        }
        if !self.is_on() {
            recorder.set_watchful(false);
            return None;
        }
        Some(self)
    }
}

/// An exception that overrides `fillInStackTrace` is called back each time that one is made. A walk of the stack for each
/// would cost what the override is there to save.
fn was_just_called_back(method: u32) -> bool {
    const TRUSTED_FOR: Duration = Duration::from_millis(2);
    RECENT_CALLBACKS.get().into_iter().flatten().any(|(known, seen)| known == method && seen.elapsed() < TRUSTED_FOR)
}

fn note_callback(method: u32) {
    let [first, second, third, _] = RECENT_CALLBACKS.get();
    RECENT_CALLBACKS.set([Some((method, Instant::now())), first, second, third]);
}

thread_local! {
    /// Methods that a super constructor was seen to call, and when.
    static RECENT_CALLBACKS: Cell<[Option<(u32, Instant)>; 4]> = const { Cell::new([None; 4]) };
}

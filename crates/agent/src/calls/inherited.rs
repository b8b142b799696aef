//! Follows the calls that were under way when recording began or resumed, by walking stacks.
//!
//! A thread looks at its own stack before it puts a new call on top of such a call, which keeps the nesting right.
//! The housekeeping thread looks at them all now and then, which finds the ends on threads that make no further call.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use callreel_model::note::Awaited;
use callreel_recorder::ThreadRecorder;

use super::{CallProbes, Calls};
use crate::calls::counting::Counting;
use crate::calls::locks::LockWait;
use crate::calls::waits;
use crate::jvm::{Jni, JvmMethod, Object};

/// A thread spends at most one part in this many on looks that it could do without.
const OWN_LOOKS_SHARE: u32 = 50;
/// How far ahead of that share it may get.
const OWN_LOOKS_ADVANCE: Duration = Duration::from_millis(250);
const ROUNDS_SHARE: u32 = 200;
const SHORTEST_ROUND_GAP: Duration = Duration::from_millis(5);
const LONGEST_ROUND_GAP: Duration = Duration::from_millis(500);

const LATE_LOOK: &str = "a call that was under way at the start made too many calls to check the stack before \
                         each, so a few calls just after its end may be shown as made by it";

/// The methods on the calling thread's stack whose calls may be inherited, outermost first, without the one that it is
/// `entering`. `None` if no call can be inherited, or there is no safe way to tell.
pub fn own_stack(
    calls: &Calls,
    jni: Jni<'_>,
    thread: Option<Object<'_>>,
    counted: Counted,
    entering: Option<u32>,
) -> Option<Vec<u32>> {
    let mut methods = own_probed_stack(calls, jni, thread.filter(|_| calls.may_inherit.load(SeqCst)))?;
    methods.pop_if(|method| Some(*method) == entering);
    Some(counted.leave_out(calls, methods))
}

/// Outermost first. `None` if there is no safe way to tell.
fn own_probed_stack(calls: &Calls, jni: Jni<'_>, thread: Option<Object<'_>>) -> Option<Vec<u32>> {
    let frames = calls.recording.agent.jvmti.stack(thread.filter(|thread| can_walk_own(calls, jni, *thread))?)?;
    Some(probed_among(calls, jni, &frames))
}

/// Code of the JDK runs while a virtual thread is being switched, and a walk would then wait for itself.
pub fn can_walk_own(calls: &Calls, jni: Jni<'_>, thread: Object<'_>) -> bool {
    !(calls.recording.agent.jvmti.is_virtual(jni, thread) && calls.classes.has_probed_jdk())
}

/// The methods that were counted when a stack was first looked at. Their calls belong on no timeline, and later looks
/// must leave out the same ones to be comparable.
#[derive(Clone, Copy, Default)]
pub struct Counted(u32);

impl Counted {
    pub fn so_far(calls: &Calls) -> Self {
        Self(calls.counting.as_ref().map_or(0, Counting::methods))
    }

    fn leave_out(self, calls: &Calls, mut methods: Vec<u32>) -> Vec<u32> {
        if let Some(counting) = &calls.counting {
            methods.retain(|method| !counting.is_among(*method, self.0));
        }
        methods
    }
}

fn probed_among(calls: &Calls, jni: Jni<'_>, frames: &[JvmMethod]) -> Vec<u32> {
    frames.iter().rev().filter_map(|frame| calls.probed_id(jni, *frame)).collect()
}

/// One thread's looks at its own stack.
#[derive(Default)]
pub struct OwnStackCheck {
    counted: Counted,
    /// The methods that the innermost inherited call has been seen to call.
    callees: HashSet<u32>,
    /// When its looks so far will be within their share.
    paid_at: Option<Instant>,
    has_skipped: bool,
}

impl OwnStackCheck {
    pub fn new(counted: Counted) -> Self {
        Self { counted, ..Self::default() }
    }

    /// A loop may call one tiny method for ever, so a look before a known callee is left out when looks cost too much.
    pub fn look(
        &mut self,
        probes: &CallProbes,
        jni: Jni<'_>,
        tid: u64,
        recorder: &mut ThreadRecorder,
        entering: Option<u32>,
    ) {
        if !recorder.is_on_inherited_call() {
            return;
        }
        let started = Instant::now();
        let paid_at = self.paid_at.map_or(started, |paid_at| paid_at.max(started));
        if paid_at > started + OWN_LOOKS_ADVANCE && entering.is_some_and(|method| self.callees.contains(&method)) {
            self.has_skipped = true;
            return;
        }
        let thread =
            probes.agent.thread_fields.get().and_then(|fields| fields.current_object(probes.agent.jvmti, jni, tid));
        let Some(calls) = Calls::current() else { return };
        let was_late = std::mem::take(&mut self.has_skipped);
        if own_stack(&calls, jni, thread, self.counted, entering).is_some_and(|stack| recorder.see_stack(&stack)) {
            self.callees.clear();
            if was_late {
                calls.recording.warn_once(LATE_LOOK);
            }
        }
        if let Some(method) = entering {
            self.callees.insert(method);
            // A look in which the thread lost its processor must not blind it for long.
            let debt = (started.elapsed() * OWN_LOOKS_SHARE).min(OWN_LOOKS_ADVANCE / 4);
            self.paid_at = Some(paid_at + debt);
        }
    }
}

/// Looks at other threads' stacks.
#[derive(Default)]
pub struct StackPoller {
    /// By thread: the outermost inherited call's method.
    watched: HashMap<u64, u32>,
    /// Those of them that wait for a lock.
    lock_waits: HashMap<u64, Arc<LockWait>>,
    counted: Counted,
    began: Option<Instant>,
    next: Option<Instant>,
}

impl StackPoller {
    /// Finds the inherited calls of all threads.
    pub fn begin(&mut self, calls: &Calls, jni: Jni<'_>) {
        *self = Self { counted: Counted::so_far(calls), began: Some(Instant::now()), ..Self::default() };
        self.round(calls, jni, true);
    }

    /// When the next round is due. `None` once no inherited call is left.
    pub fn next(&self) -> Option<Instant> {
        self.next
    }

    pub fn look_again(&mut self, calls: &Calls, jni: Jni<'_>) {
        if !self.watched.is_empty() {
            self.round(calls, jni, false);
        }
    }

    pub fn end(&mut self, calls: &Calls, jni: Jni<'_>) {
        self.look_again(calls, jni);
        *self = Self::default();
    }

    fn round(&mut self, calls: &Calls, jni: Jni<'_>, is_first: bool) {
        let jvmti = calls.recording.agent.jvmti;
        let started = Instant::now();
        let earlier = std::mem::take(&mut self.watched);
        let mut lock_waits = std::mem::take(&mut self.lock_waits);
        let Some(fields) = calls.recording.agent.thread_fields.get() else { return };
        jni.with_frame(|jni| {
            for thread in jvmti.platform_threads(jni) {
                let tid = fields.tid(jni, thread);
                if !is_first && !earlier.contains_key(&tid) {
                    continue;
                }
                let Some(frames) = jvmti.stack(thread) else { continue };
                let methods = self.counted.leave_out(calls, probed_among(calls, jni, &frames));
                let outermost = methods.first().filter(|method| is_first || earlier.get(&tid) == Some(method));
                self.watched.extend(outermost.map(|method| (tid, *method)));
                // The thread that exits the JVM is said to have ended while it still has its stack.
                let id = match is_first {
                    true => outermost.and_then(|_| calls.recording.thread_id(tid, || fields.name(jni, thread))),
                    false => calls.recording.known_thread(tid),
                };
                if let Some(id) = id {
                    let wait = waits::of_other(calls, jni, thread, &frames);
                    calls.recording.tracer.sight(id, calls.recording.tracer.ticks(), methods, wait);
                    if matches!(wait, Some((_, Awaited::Progress))) && calls.recording.options.mode.traces_calls() {
                        let watch = || calls.lock_watcher.watch(&calls.recording, tid, None);
                        self.lock_waits.extend(lock_waits.remove(&tid).or_else(watch).map(|wait| (tid, wait)));
                    }
                }
            }
        });
        for id in earlier
            .keys()
            .filter(|tid| !self.watched.contains_key(tid))
            .filter_map(|tid| calls.recording.known_thread(*tid))
        {
            calls.recording.tracer.sight(id, calls.recording.tracer.ticks(), Vec::new(), None);
        }
        // So an end is found to within a twentieth of the call's recorded time, as far as the cost allows.
        let gap = self
            .began
            .map_or(Duration::ZERO, |began| began.elapsed() / 20)
            .clamp(SHORTEST_ROUND_GAP, LONGEST_ROUND_GAP);
        let gap = gap.max((started.elapsed() * ROUNDS_SHARE).min(gap * 20));
        self.next = (!self.watched.is_empty()).then(|| Instant::now() + gap);
    }
}

//! What a thread can tell of a wait that it is about to begin: its real stack, the lock, and whether it is idle.

use std::sync::{Arc, PoisonError, RwLock};

use callreel_model::note::{Awaited, WaitKind};
use callreel_model::waiting::{FrameRole, awaits_job, wait_in};
use foldhash::HashMap;

use super::locks::{self, Lock};
use super::{CallProbes, Calls, inherited};
use crate::jvm::{self, Jni, JvmMethod, Jvmti, Object, Objects};

/// Each frame costs every wait some time.
pub const FIRST_FRAMES: usize = 24;
/// A program that keeps making classes must not make the cache grow without end.
const MOST_KNOWN: usize = 1 << 16;

#[derive(Clone, Copy)]
pub struct WaitCause<'a> {
    pub kind: WaitKind,
    pub monitor: Option<Object<'a>>,
    /// It accepts a connection, or selects among several.
    pub is_for_job: bool,
    /// Zero until it has ended.
    pub waited_ns: u64,
}

impl From<WaitKind> for WaitCause<'_> {
    fn from(kind: WaitKind) -> Self {
        Self { kind, monitor: None, is_for_job: false, waited_ns: 0 }
    }
}

#[derive(Default)]
pub struct Surroundings {
    /// The id of its real stack, if that has a counted method on it.
    pub stack: Option<u32>,
    pub lock: Option<(Arc<Calls>, Lock)>,
    pub is_for_job: bool,
}

/// What a thread that is recording knows of a wait without a look at its stack.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum BeforeWait {
    /// It is under a label.
    Busy,
    /// It has inherited one, but may be a loop that serves others.
    MayBeLoop,
    /// With the id of its stack.
    Idle(Option<u32>),
    Unknown,
}

/// Without `before`, the thread has no traced call open.
pub fn look_around(
    probes: &CallProbes,
    jni: Jni<'_>,
    tid: u64,
    cause: WaitCause<'_>,
    before: Option<BeforeWait>,
) -> Option<Surroundings> {
    let is_recording = before.is_some();
    let is_of_use = (is_recording || probes.tables().is_some()) && !probes.agent.probe_memory.is_stopped();
    let calls = (is_of_use && !jvm::is_own_thread()).then(Calls::current)??;
    let counting = calls.counting.as_ref().filter(|counting| counting.methods() > 0);
    let has_waits = calls.recording.options.mode.traces_calls();
    if !has_waits && before != Some(BeforeWait::MayBeLoop) || !is_recording && counting.is_none() {
        return None;
    }
    let jvmti = probes.agent.jvmti;
    let objects = Objects { jvmti, jni };
    let thread = objects.instance(probes.agent.thread_fields.get()?.current_object(jvmti, jni, tid)?)?;
    let lock = match cause.monitor {
        Some(monitor) => locks::of_monitor(objects, monitor),
        None => (cause.kind == WaitKind::Park).then(|| locks::of_parked(&calls.recording, &thread)).flatten(),
    };
    // A virtual thread is its job. A carrier may be in the middle of a switch, in which it cannot walk its stack.
    let is_plain =
        || !["java.lang.BaseVirtualThread", "jdk.internal.misc.CarrierThread"].iter().any(|it| thread.class.is_a(it));
    let may_be_idle = before != Some(BeforeWait::Busy) && lock.is_none() && cause.kind != WaitKind::Io;
    let walks = counting.is_some() && inherited::can_walk_own(&calls, jni, thread.object) || may_be_idle && is_plain();
    // A server's thread has several such waits in each request.
    let quick_walk =
        || (cause.kind == WaitKind::Io && is_plain()).then(|| jvm::top_of_native_stack::<FIRST_FRAMES>(jni))?;
    let frames = walks.then(|| quick_walk().or_else(|| jvmti.top_of_stack(thread.object, FIRST_FRAMES))).flatten();
    let stack = counting
        .zip(frames.as_ref())
        .and_then(|(it, frames)| it.wait_stacks.own(&calls, it, jni, thread.object, frames, cause.waited_ns));
    let frames = frames.filter(|_| may_be_idle);
    let is_for_job =
        frames.is_some_and(|frames| calls.frame_roles.awaits_job(jvmti, jni, &frames, frames.len() < FIRST_FRAMES));
    Some(Surroundings { stack, lock: lock.map(|lock| (calls, lock)), is_for_job })
}

/// The wait of another thread, whose whole stack is `frames`. It awaits progress only if it waits for a lock.
pub fn of_other(calls: &Calls, jni: Jni<'_>, thread: Object<'_>, frames: &[JvmMethod]) -> Option<(WaitKind, Awaited)> {
    let jvmti = calls.recording.agent.jvmti;
    let kind = jvmti.wait_of(thread).or_else(|| calls.frame_roles.of(jvmti, jni, *frames.first()?).1)?;
    let is_parked_for_lock = || {
        jni.with_frame(|jni| {
            Objects { jvmti, jni }.instance(thread).is_some_and(|it| locks::of_parked(&calls.recording, &it).is_some())
        })
    };
    let awaits = if kind == WaitKind::Monitor || kind == WaitKind::Park && is_parked_for_lock() {
        Awaited::Progress
    } else if calls.frame_roles.awaits_job(jvmti, jni, frames, true) {
        Awaited::Job
    } else {
        Awaited::Unknown
    };
    Some((kind, awaits))
}

/// Each method's role, and the wait that a thread is in if it is the innermost.
#[derive(Default)]
pub struct FrameRoles(RwLock<HashMap<JvmMethod, (FrameRole, Option<WaitKind>)>>);

impl FrameRoles {
    fn awaits_job(&self, jvmti: Jvmti, jni: Jni<'_>, frames: &[JvmMethod], is_whole: bool) -> bool {
        let known = self.0.read().unwrap_or_else(PoisonError::into_inner);
        let roles: Option<Vec<_>> = frames.iter().map(|frame| Some(known.get(frame)?.0)).collect();
        // No call into the JVM is made under the lock.
        drop(known);
        awaits_job(
            &roles.unwrap_or_else(|| frames.iter().map(|frame| self.of(jvmti, jni, *frame).0).collect()),
            is_whole,
        )
    }

    fn of(&self, jvmti: Jvmti, jni: Jni<'_>, frame: JvmMethod) -> (FrameRole, Option<WaitKind>) {
        if let Some(known) = self.0.read().unwrap_or_else(PoisonError::into_inner).get(&frame) {
            return *known;
        }
        let method = jvmti.describe(jni, frame).unwrap_or_default();
        let found = (FrameRole::of(&method.class, &method.name), wait_in(&method.class, &method.name));
        let mut known = self.0.write().unwrap_or_else(PoisonError::into_inner);
        if known.len() == MOST_KNOWN {
            known.clear();
        }
        *known.entry(frame).or_insert(found)
    }
}

//! Retransforms the classes that one of the program's threads has found to be out of date.
//!
//! That thread may hold any lock, also one that the retransformation needs. So a thread of the agent does the work, and
//! whoever waits for it gives up after a time.

use std::collections::BTreeMap;
use std::sync::{Condvar, Mutex};
use std::time::Duration;

use callreel_recorder::raw::{lock, spawn_without_signals};

use crate::agent::Agent;
use crate::jvm::{self, Jni};
use crate::recording::Recording;
use crate::retransform::late_classes;
use crate::retransform::{self, Refusal};
use crate::selection::ClassName;

const PATIENCE: Duration = Duration::from_secs(2);
const TOO_LATE: &str = "A class got its probes late, so its first calls or clones may be missing.";
const NO_THREAD: &str = "A class lacks its probes, since the JVM had no room for a thread that would add them.";

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    LinkedLate,
    /// So classes of that name which are still being loaded are out of date too.
    NewlySelected,
}

/// The classes that wait for the thread, for as long as there is one.
static WAITING: Mutex<Option<BTreeMap<String, Cause>>> = Mutex::new(None);
static ENDED: Condvar = Condvar::new();

pub fn request(agent: &'static Agent, class: String, cause: Cause) {
    let mut waiting = lock(&WAITING);
    let is_running = waiting.is_some();
    waiting.get_or_insert_default().entry(class).and_modify(|known| *known = cause.max(*known)).or_insert(cause);
    drop(waiting);
    let run = move || {
        if jvm::as_own_thread(c"callreel classes", |jni| work(agent, jni)).is_none() {
            give_up(agent);
        }
    };
    if !is_running && spawn_without_signals("callreel classes", run).is_err() {
        give_up(agent);
    }
}

pub fn are_done() -> bool {
    lock(&WAITING).is_none()
}

/// Returns whether all are done.
pub fn wait() -> bool {
    let waited = ENDED.wait_timeout_while(lock(&WAITING), PATIENCE, |waiting| waiting.is_some());
    waited.is_ok_and(|(waiting, _)| waiting.is_none())
}

/// Holds the calling thread up if what it does next belongs in the trace. Returns whether it was.
pub fn hold_up_program(recording: &Recording) -> bool {
    let is_programs = !recording.is_paused() && !jvm::is_own_thread() && !retransform::is_retransforming();
    if is_programs && !wait() {
        recording.warn_once(TOO_LATE);
    }
    is_programs
}

fn work(agent: &Agent, jni: Jni<'_>) {
    while let Some(names) = next() {
        late_classes::outdate(|class| names.get(class.name) == Some(&Cause::NewlySelected));
        let is_wanted = |class: ClassName<'_>| names.contains_key(class.name);
        report(agent, retransform::now(agent.jvmti, jni, is_wanted));
    }
}

fn next() -> Option<BTreeMap<String, Cause>> {
    let mut waiting = lock(&WAITING);
    let names = waiting.take().filter(|names| !names.is_empty());
    match names {
        Some(_) => *waiting = Some(BTreeMap::new()),
        None => ENDED.notify_all(),
    }
    names
}

fn give_up(agent: &Agent) {
    lock(&WAITING).take();
    ENDED.notify_all();
    agent.recording().filter(|_| !jvm::is_exiting()).inspect(|recording| recording.warn_once(NO_THREAD));
}

fn report(agent: &Agent, refusals: Vec<Refusal>) {
    let Some(recording) = agent.recording() else { return };
    for Refusal { class, is_of_jdk, reason } in refusals {
        if recording.classes.wants(ClassName { name: &class, is_of_jdk }) {
            recording.classes.skip_refused(&recording.tracer, &class, &reason);
        }
        recording.allocations.warn_if_probed(&recording, &class, &reason);
    }
}

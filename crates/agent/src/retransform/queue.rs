//! Retransforms the classes that one of the program's threads has found to be out of date.
//!
//! That thread may hold any lock, also one that the retransformation needs. So a thread of the agent does the work, and
//! whoever waits for it gives up after a time.

use std::collections::BTreeMap;
use std::sync::{Condvar, Mutex};
use std::time::Duration;

use callreel_recorder::raw::{lock, spawn_without_signals};

use crate::feature::Features;
use crate::jvm::{self, Jni, Jvmti};
use crate::probe_rules::ClassName;
use crate::recording::Recording;
use crate::retransform;
use crate::retransform::late_classes;

const PATIENCE: Duration = Duration::from_secs(2);
const TOO_LATE: &str = "A class got its probes late, so its first calls or clones may be missing.";
const NO_THREAD: &str = "A class lacks its probes, since the JVM had no room for a thread that would add them.";

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    LinkedLate,
    /// A feature has come to want the name, so the classes of that name that are still being loaded are out of date too.
    NewlySelected,
}

/// The classes that wait for the thread, for as long as there is one.
static WAITING: Mutex<Option<BTreeMap<String, Cause>>> = Mutex::new(None);
static ENDED: Condvar = Condvar::new();

pub fn request(jvmti: Jvmti, class: String, cause: Cause) {
    let mut waiting = lock(&WAITING);
    let is_running = waiting.is_some();
    waiting.get_or_insert_default().entry(class).and_modify(|known| *known = cause.max(*known)).or_insert(cause);
    drop(waiting);
    let run = move || {
        if jvmti.as_own_thread(c"callreel classes", |jni| work(jvmti, jni)).is_none() {
            give_up();
        }
    };
    if !is_running && spawn_without_signals("callreel classes", run).is_err() {
        give_up();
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

fn work(jvmti: Jvmti, jni: Jni<'_>) {
    while let Some(names) = next() {
        late_classes::outdate(|class| names.get(class.name) == Some(&Cause::NewlySelected));
        let is_wanted = |class: ClassName<'_>| names.contains_key(class.name);
        let refusals = retransform::now(jvmti, jni, is_wanted);
        let Some(features) = Features::current() else { continue };
        for refusal in refusals {
            features.on_refused(refusal.class_name(), &refusal.reason.to_string());
        }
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

fn give_up() {
    lock(&WAITING).take();
    ENDED.notify_all();
    if let Some(features) = Features::current().filter(|_| !jvm::is_exiting()) {
        features.recording.warn_once(NO_THREAD);
    }
}

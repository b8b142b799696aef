//! Remembers the classes that may not have their original code, and restores it.

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};

use callreel_recorder::raw::lock;

use super::{late_classes, now_and_later};
use crate::jvm::{Jni, Jvmti};

/// How long a stop waits for the classes that are getting their probes.
const PROBING_PATIENCE: Duration = Duration::from_secs(1);

static NAMES: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
static UNDER_WAY: AtomicUsize = AtomicUsize::new(0);

/// Runs `change`, which gives the class's new bytes if it has any.
pub fn track(class: &str, change: impl FnOnce() -> Option<Vec<u8>>) -> Option<Vec<u8>> {
    UNDER_WAY.fetch_add(1, SeqCst);
    let bytes = change();
    if bytes.is_some() {
        lock(&NAMES).insert(class.to_owned());
    }
    UNDER_WAY.fetch_sub(1, SeqCst);
    bytes
}

/// The agent must have stopped changing classes. Those that are refused are kept for the next time.
pub fn restore(jvmti: Jvmti, jni: Jni<'_>) {
    let asked = Instant::now();
    while UNDER_WAY.load(SeqCst) > 0 && asked.elapsed() < PROBING_PATIENCE {
        std::thread::sleep(Duration::from_millis(1));
    }
    let names = std::mem::take(&mut *lock(&NAMES));
    if !names.is_empty() {
        let refusals = now_and_later(jvmti, jni, |class| names.contains(class.name));
        lock(&NAMES).extend(refusals.into_iter().map(|refusal| refusal.class));
    }
    late_classes::rest(jvmti);
}

//! Decides which classes get the JVM's ids for their methods, without which a sample cannot name a frame.
//!
//! JDK 8 walks all of a loader's ids to make one more, which would add minutes to the start of a large program. There
//! only the JDK's classes and the first of those with probes get them. A counted method gets its own as it is found.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::calls::Calls;
use crate::jvm::{Jni, Jvmti, Object};
use crate::retransform::Loaded;

/// These take about half a second.
const MOST_PROBED_METHODS: usize = 20_000;
/// Enough to reach from the recorder through the probes to the method.
const FRAMES_TO_METHOD: usize = 16;

#[derive(Default)]
pub struct MethodIds {
    of_probed_classes: AtomicUsize,
}

pub fn are_dear(jvmti: Jvmti) -> bool {
    jvmti.java_version() < 9
}

impl MethodIds {
    /// Calls `make` if the class is to have them. That returns how many there are.
    pub fn offer(&self, calls: &Calls, jni: Jni<'_>, class: Object<'_>, make: impl FnOnce() -> usize) {
        let jvmti = calls.recording.agent.jvmti;
        match are_dear(jvmti).then(|| Loaded::describe(jvmti, jni, class)).flatten().filter(|class| !class.is_of_jdk) {
            None => drop(make()),
            Some(class) if self.cover_all_probed() && calls.classes.wants(class.class_name()) => {
                self.of_probed_classes.fetch_add(make(), Relaxed);
            }
            Some(_) => {}
        }
    }

    pub fn cover_all_probed(&self) -> bool {
        self.of_probed_classes.load(Relaxed) < MOST_PROBED_METHODS
    }
}

/// The JVM makes ids for the frames that it reports.
pub fn make_for_running_method(jvmti: Jvmti) {
    jvmti.top_of_own_stack(FRAMES_TO_METHOD);
}

/// For a class that is linked while any sampler runs.
pub fn make_method_ids(jvmti: Jvmti, jni: Jni<'_>, class: Object<'_>) {
    let make = || jvmti.make_method_ids(class);
    let calls = Calls::current();
    match calls.as_deref().and_then(|calls| Some((calls, calls.counting.as_ref()?))) {
        Some((calls, counting)) => counting.method_ids.offer(calls, jni, class, make),
        None => _ = make(),
    }
}

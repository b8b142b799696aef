//! One kind of thing that is recorded, and all those of the current recording.

use std::any::Any;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use callreel_control::Summary;
use callreel_recorder::Outcome;
use callreel_recorder::raw::lock;
use callreel_rewrite::{Class, ClassPlan, SkipReason};

use crate::error::Result;
use crate::jvm::Jni;
use crate::probe_rules::ClassName;
use crate::recording::Recording;

/// The JVM's callbacks carry no state.
static CURRENT: Mutex<Option<Arc<Features>>> = Mutex::new(None);

/// Its methods stand in the order of a recording's life.
pub trait Feature: Any + Send + Sync {
    /// Only at launch, before the JVM runs any Java code.
    fn prepare_before_jvm(&self) {}

    /// Before any class is changed. An error refuses the recording.
    fn start(self: Arc<Self>, jni: Jni<'_>) -> Result<()>;

    /// Classes that are loaded from now on pass through it, and those that it then wants are about to.
    fn look_at_loaded(&self, _: Jni<'_>) {}

    /// Whether it may have probes for the class, so that a loaded one is worth a retransformation.
    fn wants(&self, _: ClassName<'_>) -> bool {
        false
    }

    /// Whether it would look at the bytes of a class that passes anyway.
    fn may_want(&self, class: ClassName<'_>) -> bool {
        self.wants(class)
    }

    /// Its probes for a class that it wants. One rewrite carries out the plans of all features.
    fn plan(&self, _: ClassName<'_>, _: &Class<'_>) -> Option<ClassPlan<'static>> {
        None
    }

    /// The method with this index did not get the planned probes.
    fn on_skipped(&self, _: ClassName<'_>, _: &Class<'_>, _method: usize, _: SkipReason) {}

    /// A class that it wants gets no probes at all.
    fn on_refused(&self, _: ClassName<'_>, _reason: &str) {}

    /// The classes that were loaded already have their probes.
    fn on_probes_in_place(&self, _: Jni<'_>) {}

    /// In a running program, the tracer is about to take events, or to take them again.
    fn before_resume(&self) {}

    fn after_resume(&self, _: Jni<'_>) {}

    /// When [`Feature::run_tasks`] is next due.
    fn next_task(&self) -> Option<Instant> {
        None
    }

    /// On the housekeeping thread. It may also come when nothing is due.
    fn run_tasks(&self, _: Jni<'_>) {}

    /// Hands the recording all that has happened so far.
    fn flush(&self, _: Jni<'_>) {}

    /// After a flush, just before the tracer pauses or stops.
    fn before_pause(&self, _: Jni<'_>) {}

    /// After the last flush of a recording that is to be kept.
    fn before_stop(&self, _: Jni<'_>) {}

    /// Undoes `start`, which may have failed or never come. The recording still takes notes, unless it stopped by itself.
    fn stop(&self);

    /// Adds how its patterns fared, and what it skipped. A JVM that has failed gives no `jni`.
    fn summarise(&self, _jni: Option<Jni<'_>>, _: &mut Summary) {}

    /// The last chance for a note. It must not wait for the JVM.
    fn finish(&self) {}
}

pub struct Features {
    pub recording: Arc<Recording>,
    pub all: Vec<Arc<dyn Feature>>,
    changes_classes: AtomicBool,
}

/// That feature of the current recording.
pub fn current<T: Feature>() -> Option<Arc<T>> {
    let is_it = |feature: &&Arc<dyn Feature>| (feature.as_ref() as &dyn Any).is::<T>();
    let feature: Arc<dyn Any + Send + Sync> = lock(&CURRENT).as_ref()?.all.iter().find(is_it)?.clone();
    feature.downcast().ok()
}

impl Features {
    pub fn new(recording: Arc<Recording>, all: Vec<Arc<dyn Feature>>) -> Self {
        Self { recording, all, changes_classes: AtomicBool::new(false) }
    }

    pub fn current() -> Option<Arc<Self>> {
        lock(&CURRENT).clone()
    }

    pub fn set_current(features: Option<Arc<Self>>) {
        let _earlier = std::mem::replace(&mut *lock(&CURRENT), features);
    }

    /// The current ones, while classes get their probes.
    pub fn changing_classes() -> Option<Arc<Self>> {
        Self::current().filter(|features| features.changes_classes.load(SeqCst))
    }

    pub fn set_changes_classes(&self, changes_classes: bool) {
        self.changes_classes.store(changes_classes, SeqCst);
    }

    pub fn want(&self, class: ClassName<'_>) -> bool {
        self.all.iter().any(|feature| feature.wants(class))
    }

    /// The class's new bytes, if it changes.
    pub fn transform(&self, name: ClassName<'_>, bytes: &[u8]) -> Option<Vec<u8>> {
        let wanting: Vec<_> = self.all.iter().filter(|feature| feature.may_want(name)).collect();
        if wanting.is_empty() {
            return None;
        }
        let unreadable = |error: &_| self.on_refused(name, &format!("it cannot be parsed: {error}"));
        let class = Class::parse(bytes).inspect_err(unreadable).ok()?;
        let planned = wanting.into_iter().filter_map(|feature| Some((feature, feature.plan(name, &class)?)));
        let (planners, plans): (Vec<_>, Vec<_>) = planned.unzip();
        let rewritten = class.rewrite(&plans);
        for (feature, skipped) in planners.into_iter().zip(rewritten.skipped) {
            for (method, reason) in skipped {
                feature.on_skipped(name, &class, method, reason);
            }
        }
        rewritten.bytes
    }

    pub fn on_refused(&self, class: ClassName<'_>, reason: &str) {
        for feature in self.all.iter().filter(|feature| feature.wants(class)) {
            feature.on_refused(class, reason);
        }
    }

    pub fn each(&self, step: impl Fn(&dyn Feature)) {
        for feature in &self.all {
            step(feature.as_ref());
        }
    }

    /// Takes no more events, and returns once the files are whole. This needs neither the JVM nor the lifecycle.
    pub fn finish_files(&self) -> Outcome {
        self.each(|feature| feature.finish());
        let outcome = self.recording.tracer.stop();
        self.recording.saver.finish();
        outcome
    }
}

//! Puts the probes and the JVM's events in place, and takes them away.

use std::collections::BTreeSet;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock, RwLock};
use std::time::Instant;

use callreel_control::AllocPattern;
use callreel_control::Summary;
use callreel_model::note::{Note, PatternMatches};
use callreel_recorder::raw::lock;
use callreel_rewrite::{ClassPlan, SkipReason};

use super::survivors::Survivors;
use super::targets::{PROBE_CLASS, Targets, needs_events};
use super::totals::Class;
use super::{Allocations, read, write};
use crate::error::{Error, Result};
use crate::feature::{Feature, Features};
use crate::jvm::{Heap, Jni, Jvmti, Object, WeakObject};
use crate::probe_rules::ClassName;
use crate::retransform::{self, queue};
use crate::{near_names, probe};

const LATE_EVENTS: &str = "The JVM reports every allocation of a thread that was already running only once that thread \
                           has allocated some more, 512 KB on average. So totals by class, and the counts of arrays \
                           and strings, may be short by that much for each such thread, and are marked as estimates.";
const LATE_SAMPLES: &str = "A thread that was already running is sampled only once it has used up its allocation buffer, \
                            and its first sample does not follow --alloc-sample. So the estimates may be off by that \
                            buffer and about 512 KB for each such thread.";
const SKIPPED_EVENTS: &str = "Before Java 17 the JVM leaves small objects out of its allocation events after a large \
                              one. So totals by class, and the counts of arrays and strings, are marked as estimates \
                              and can be far too low. -XX:-UseTLAB prevents that, at some cost in speed.";

impl Feature for Allocations {
    /// A thread draws its first interval when it is made, so only from here can events be had for all it allocates.
    /// `start` tries again, and tells of any failure.
    fn prepare_before_jvm(&self) {
        let _ = self.ask_for_events(&read(&self.targets));
    }

    fn start(self: Arc<Self>, jni: Jni<'_>) -> Result<()> {
        let targets = read(&self.targets).clone();
        self.provide_for(jni, &targets)?;
        // This marks where the counting of collections begins.
        if self.recording.options.count_allocs {
            self.pauses_before.store(Heap::get(self.recording.agent.jvmti)?.pauses(), Relaxed);
        }
        self.flush(jni);
        Ok(())
    }

    fn wants(&self, class: ClassName<'_>) -> bool {
        read(&self.targets).probes_for(class.name).is_some()
    }

    fn plan(
        &self,
        ClassName { name, .. }: ClassName<'_>,
        class: &callreel_rewrite::Class<'_>,
    ) -> Option<ClassPlan<'static>> {
        // Another agent may redefine a class with bytes that have been through here.
        if class.calls_into(&[PROBE_CLASS]) {
            return None;
        }
        if class.is_abstract() && self.traces(name) && self.recording.options.alloc.iter().any(|it| it == name) {
            self.recording.note(Note::Warning(format!(
                "{name} is abstract or an interface, so no object is of exactly that class; give --alloc its subclasses."
            )));
        }
        read(&self.targets).plan(name, class)
    }

    fn on_skipped(&self, name: ClassName<'_>, class: &callreel_rewrite::Class<'_>, method: usize, reason: SkipReason) {
        let method = &class.methods()[method];
        self.warn_of_missing(format!("{}.{}{}", name.name, method.name(), method.descriptor()), reason);
    }

    fn on_refused(&self, class: ClassName<'_>, reason: &str) {
        self.warn_of_missing(class.name.to_owned(), reason);
    }

    fn on_probes_in_place(&self, jni: Jni<'_>) {
        if read(&self.targets).has_probes() {
            // Only the superclasses that may clone are left.
            self.refresh(jni, |_| false);
        }
        self.is_in_place.store(true, Relaxed);
    }

    fn next_task(&self) -> Option<Instant> {
        self.survivors.as_ref().map(Survivors::next_purge)
    }

    fn run_tasks(&self, jni: Jni<'_>) {
        if let Some((survivors, heap)) = self.survivors.as_ref().zip(Heap::existing()) {
            survivors.purge(heap, jni);
        }
    }

    fn flush(&self, _: Jni<'_>) {
        self.finish();
    }

    fn before_stop(&self, jni: Jni<'_>) {
        let Some((survivors, heap)) = self.survivors.as_ref().zip(Heap::existing()) else { return };
        // What came later would be taken for garbage.
        self.is_in_place.store(false, Relaxed);
        if let Err(error) = survivors.write(&self.recording, heap, jni) {
            self.recording.note(Note::Warning(format!("--live could not tell which objects stay: {error}.")));
        }
        WeakObject::delete_dropped(jni);
    }

    fn stop(&self) {
        let Some(heap) = Heap::existing() else { return };
        heap.allow_glimpses(false);
        if lock(&self.event_interval).take().is_some() {
            let _ = heap.set_event_interval(None);
        }
    }

    fn summarise(&self, jni: Option<Jni<'_>>, summary: &mut Summary) {
        summary.patterns.extend(jni.into_iter().flat_map(|jni| self.scores(jni)));
    }

    fn finish(&self) {
        if let Some(heap) = Heap::existing().filter(|_| self.recording.options.count_allocs) {
            self.write_totals(heap);
        }
    }
}

impl Allocations {
    /// Returns whether anything has changed.
    fn ask_for_events(&self, targets: &Targets) -> Result<bool> {
        let options = &self.recording.options;
        let (interval, asker) = match (targets.first_needing_events(), options.count_allocs) {
            (_, true) => (Some(0), "--count-allocs".to_owned()),
            (Some(class), _) => (Some(0), format!("tracing {class}")),
            (None, _) => (options.alloc_sample, "--alloc-sample".to_owned()),
        };
        let mut current = lock(&self.event_interval);
        if *current == interval {
            return Ok(false);
        }
        let asked = Heap::get(self.recording.agent.jvmti)?.set_event_interval(interval);
        asked.map_err(|cause| Error::NoAllocationEvents { asker, cause: cause.into() })?;
        *current = interval;
        self.has_every_event.store(interval == Some(0), Relaxed);
        Ok(true)
    }

    /// All but the probes in the classes themselves.
    fn provide_for(&self, jni: Jni<'_>, targets: &Targets) -> Result<()> {
        let jvmti = self.recording.agent.jvmti;
        if targets.has_probes() {
            install_probe_class(jvmti, jni)?;
            Heap::get(jvmti)?.allow_glimpses(true);
        }
        let is_late = self.ask_for_events(targets)?;
        if self.has_every_event.load(Relaxed) && (is_late || Features::changing_classes().is_none()) {
            let heap = Heap::get(jvmti)?;
            heap.collect_garbage();
            self.has_late_events.fetch_or(is_late, Relaxed);
            let warning = if heap.skips_events() { Some(SKIPPED_EVENTS) } else { is_late.then_some(LATE_EVENTS) };
            if let Some(warning) = warning {
                self.recording.note(Note::Warning(warning.to_owned()));
            }
        } else if is_late && self.recording.options.alloc_sample.is_some() {
            self.recording.warn_once(LATE_SAMPLES);
        }
        Ok(())
    }

    /// Returns once it is in effect.
    pub fn switch(&self, jni: Jni<'_>, class: &str, is_on: bool) -> Result<()> {
        if class.contains('*') || AllocPattern::new(class).is_none() {
            return Err(Error::NotAClass(class.to_owned()));
        }
        let before = read(&self.targets).clone();
        let mut after = before.clone();
        after.switch(class, is_on);
        self.provide_for(jni, &after)?;
        write(&self.targets).switch(class, is_on);
        self.totals.switch(class, is_on);
        if before.traces(class) == is_on {
            return Ok(());
        }
        let refusal = self.refresh(jni, |name| before.probes_for(name) != after.probes_for(name));
        self.sites.forget();
        refusal.filter(|_| is_on).map_or(Ok(()), Err)
    }

    /// Replaces all targets, and returns once that is in effect. A class that the JVM refuses to change gets a warning.
    pub fn choose(&self, jni: Jni<'_>, classes: &[String], all_others: bool) -> Result<()> {
        let before = read(&self.targets).clone();
        let mut after = Targets::new(classes);
        after.has_all_others = all_others;
        self.provide_for(jni, &after)?;
        *write(&self.targets) = after.clone();
        self.has_all_others.store(all_others, Relaxed);
        self.totals.switch_all(|name| after.traces(name));
        self.refresh(jni, |name| before.probes_for(name) != after.probes_for(name));
        self.sites.forget();
        Ok(())
    }

    /// Retransforms the classes whose probes are out of date. Tells of one that the JVM refused.
    fn refresh(&self, jni: Jni<'_>, is_stale: impl Fn(&str) -> bool) -> Option<Error> {
        let jvmti = self.recording.agent.jvmti;
        let cloners = add_loaded_cloners(&self.targets, jvmti, jni);
        let is_stale = |class: ClassName<'_>| is_stale(class.name) || cloners.contains(class.name);
        let refusals = retransform::now_and_later(jvmti, jni, is_stale);
        let errors = refusals.into_iter().map(|refusal| self.warn_of_missing(refusal.class, refusal.reason));
        errors.collect::<Vec<_>>().pop()
    }

    /// A class file names just one superclass, so the others wait until the class is loaded and has an object.
    pub(super) fn probe_cloners(&self, heap: &Heap, jni: Jni<'_>, object: Object<'_>, class: &Class) {
        let names = cloners(heap, jni, object);
        for name in &names {
            // Under the lock, so that no other thread finds the name before there is a request to wait for.
            let mut targets = write(&self.targets);
            if targets.cloning.insert(name.clone()) {
                queue::request(self.recording.agent.jvmti, name.clone(), queue::Cause::NewlySelected);
            }
        }
        if names.is_empty() || queue::hold_up_program(&self.recording) || queue::are_done() {
            class.has_cloners_probed.store(true, Relaxed);
        }
    }

    fn warn_of_missing(&self, code: String, reason: impl ToString) -> Error {
        let error = Error::Untraced { code, reason: reason.to_string() };
        self.recording.note(Note::Warning(error.to_string()));
        error
    }

    /// How each `--alloc` fared.
    fn scores(&self, jni: Jni<'_>) -> Vec<PatternMatches> {
        let wanted = read(&self.targets).wanted.clone();
        let Some(heap) = Heap::existing().filter(|_| !wanted.is_empty()) else { return Vec::new() };
        let mut names: BTreeSet<_> = jni.with_frame(|jni| {
            let loaded = self
                .recording
                .agent
                .jvmti
                .loaded_classes(jni)
                .into_iter()
                .filter_map(|class| heap.jvmti.type_name(class));
            loaded.filter(|(_, is_hidden)| !is_hidden).map(|(name, _)| name).collect()
        });
        names.extend(self.totals.names());
        let score = |wanted: AllocPattern| {
            let classes = names.iter().filter(|name| wanted.matches(name)).count() as u64;
            let pattern = wanted.text.parse().ok().filter(|_| classes == 0);
            let near = pattern.map(|pattern| near_names::of_class(&pattern, names.iter().map(String::as_str)));
            PatternMatches { option: "alloc".to_owned(), pattern: wanted.text, classes, near: near.unwrap_or_default() }
        };
        wanted.into_iter().map(score).collect()
    }
}

/// Objects that exist already can be cloned before any probe has seen their class. Returns the superclasses that
/// need probes for that from now on.
pub fn add_loaded_cloners(targets: &RwLock<Targets>, jvmti: Jvmti, jni: Jni<'_>) -> BTreeSet<String> {
    let has_probes = read(targets).has_probes();
    let Some(heap) = has_probes.then(|| Heap::get(jvmti).ok()).flatten() else { return BTreeSet::new() };
    let mut names = jni.with_frame(|jni| {
        let traced = retransform::classes(jvmti, jni).into_iter().filter(|class| read(targets).traces(&class.name));
        traced.flat_map(|traced| cloners(heap, jni, traced.class)).collect::<BTreeSet<_>>()
    });
    names.retain(|name| write(targets).cloning.insert(name.clone()));
    names
}

/// Only a class and its superclasses may call `Object.clone` on its objects.
fn cloners(heap: &Heap, jni: Jni<'_>, class: Object<'_>) -> Vec<String> {
    jni.with_frame(|jni| {
        let has_probes = || heap.jvmti.type_name(class).is_some_and(|(name, _)| !needs_events(&name));
        let is_cloneable = heap.implements(jni, class, c"java/lang/Cloneable") && has_probes();
        let ancestors = if is_cloneable { heap.jvmti.ancestors(jni, class) } else { Vec::new() };
        let cloners = ancestors.into_iter().rev().skip(1).filter(|ancestor| heap.mentions(*ancestor, "clone"));
        cloners.filter_map(|ancestor| heap.jvmti.type_name(ancestor)).map(|(name, _)| name).collect()
    })
}

fn install_probe_class(jvmti: Jvmti, jni: Jni<'_>) -> Result<()> {
    static IS_INSTALLED: OnceLock<bool> = OnceLock::new();
    let install = || {
        let bytes = probe::adapted(include_bytes!("../../java/CallreelProbeAlloc.class"), jvmti.java_version());
        let class = jni.define_boot_class(&bytes.ok()?)?;
        Some(jvmti.bind_allocation_probes(jni, class) && jni.initialise(class, c"cloning", c"(Ljava/lang/Object;)V"))
    };
    let is_installed = *IS_INSTALLED.get_or_init(|| install() == Some(true));
    is_installed
        .then_some(())
        .ok_or("the JVM refused the class of the allocation probes; is callreel loaded twice?".into())
}

//! Puts the probes and the JVM's events in place, and takes them away.

use std::collections::BTreeSet;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use callreel_model::note::{Note, PatternMatches};
use callreel_recorder::raw::lock;
use callreel_rewrite::Instrumented;

use super::tally::Class;
use super::targets::{PROBE_CLASS, Targets, Wanted, needs_events};
use super::{Allocations, read, write};
use crate::collector::Collector;
use crate::jvm::{self, Heap, Jni, Jvmti, Object};
use crate::recording::Recording;
use crate::retransform::{self, queue};
use crate::selection::ClassName;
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

struct Following(Arc<Recording>);

/// Every recording has one, since a class can be switched on later.
pub fn start(jni: Jni<'_>, recording: &Arc<Recording>) -> Result<Box<dyn Collector>, String> {
    let (allocations, mut collector) = (&recording.allocations, Box::new(Following(recording.clone())));
    let targets = read(&allocations.targets).clone();
    match allocations.provide_for(recording, jni, &targets) {
        Ok(()) => {
            // This marks where the counting of collections begins.
            if recording.options.count_allocs {
                allocations.pauses_before.store(Heap::get(recording.agent.jvmti)?.pauses(), Relaxed);
            }
            collector.flush(jni);
            Ok(collector)
        }
        Err(reason) => {
            collector.stop(jni);
            Err(reason)
        }
    }
}

impl Collector for Following {
    fn flush(&mut self, _: Jni<'_>) {
        self.0.allocations.flush(&self.0);
    }

    fn stop(self: Box<Self>, _: Jni<'_>) {
        let Some(heap) = Heap::existing() else { return };
        heap.allow_glimpses(false);
        if lock(&self.0.allocations.event_interval).take().is_some() {
            let _ = heap.set_event_interval(None);
        }
    }
}

impl Allocations {
    /// A thread draws its first interval when it is made, so only from here can events be had for all it allocates.
    /// [`start`] tries again, and tells of any failure.
    pub fn prepare_before_jvm(&self, recording: &Recording) {
        let _ = self.ask_for_events(recording, &read(&self.targets));
    }

    /// Returns whether anything has changed.
    fn ask_for_events(&self, recording: &Recording, targets: &Targets) -> Result<bool, String> {
        let options = &recording.options;
        let (interval, asker) = match (targets.first_needing_events(), options.count_allocs) {
            (_, true) => (Some(0), "--count-allocs".to_owned()),
            (Some(class), _) => (Some(0), format!("tracing {class}")),
            (None, _) => (options.alloc_sample, "--alloc-sample".to_owned()),
        };
        let mut current = lock(&self.event_interval);
        if *current == interval {
            return Ok(false);
        }
        let asked = Heap::get(recording.agent.jvmti)?.set_event_interval(interval);
        asked.map_err(|reason| format!("{asker} needs the JVM's allocation events, but {reason}"))?;
        *current = interval;
        self.has_every_event.store(interval == Some(0), Relaxed);
        Ok(true)
    }

    /// All but the probes in the classes themselves.
    fn provide_for(&self, recording: &Recording, jni: Jni<'_>, targets: &Targets) -> Result<(), String> {
        let jvmti = recording.agent.jvmti;
        if targets.has_probes() {
            install_probe_class(recording, jni)?;
            Heap::get(jvmti)?.allow_glimpses(true);
        }
        let is_late = self.ask_for_events(recording, targets)?;
        if self.has_every_event.load(Relaxed) && (is_late || !recording.changes_classes()) {
            let heap = Heap::get(jvmti)?;
            heap.collect_garbage();
            self.has_late_events.fetch_or(is_late, Relaxed);
            let warning = if heap.skips_events() { Some(SKIPPED_EVENTS) } else { is_late.then_some(LATE_EVENTS) };
            warning.into_iter().for_each(|warning| recording.note(Note::Warning(warning.to_owned())));
        } else if is_late && recording.options.alloc_sample.is_some() {
            recording.warn_once(LATE_SAMPLES);
        }
        Ok(())
    }

    /// For the classes that were loaded before the recording began to change classes.
    pub fn probe_loaded(&self, recording: &Recording, jni: Jni<'_>) {
        if read(&self.targets).has_probes() {
            self.refresh(recording, jni, |class| self.probes(class));
        }
        self.is_in_place.store(true, Relaxed);
    }

    /// Returns once it is in effect.
    pub fn switch(&self, recording: &Recording, jni: Jni<'_>, class: &str, is_on: bool) -> Result<(), String> {
        if class.contains('*') || Wanted::new(class).is_none() {
            return Err(format!("{class:?} is not the name of a class"));
        }
        let before = read(&self.targets).clone();
        let mut after = before.clone();
        after.switch(class, is_on);
        self.provide_for(recording, jni, &after)?;
        write(&self.targets).switch(class, is_on);
        self.tally.switch(class, is_on);
        if before.traces(class) == is_on {
            return Ok(());
        }
        let refusal = self.refresh(recording, jni, |name| before.probes_for(name) != after.probes_for(name));
        self.sites.forget();
        refusal.filter(|_| is_on).map_or(Ok(()), Err)
    }

    /// Replaces all targets, and returns once that is in effect. A class that the JVM refuses to change gets a warning.
    pub fn choose(
        &self,
        recording: &Recording,
        jni: Jni<'_>,
        classes: &[String],
        all_others: bool,
    ) -> Result<(), String> {
        let (before, mut after) = (read(&self.targets).clone(), Targets::new(classes));
        after.has_all_others = all_others;
        self.provide_for(recording, jni, &after)?;
        *write(&self.targets) = after.clone();
        self.has_all_others.store(all_others, Relaxed);
        self.tally.switch_all(|name| after.traces(name));
        self.refresh(recording, jni, |name| before.probes_for(name) != after.probes_for(name));
        self.sites.forget();
        Ok(())
    }

    /// Retransforms the classes whose probes are out of date. Returns a sentence on one that the JVM refused.
    fn refresh(&self, recording: &Recording, jni: Jni<'_>, is_stale: impl Fn(&str) -> bool) -> Option<String> {
        let (jvmti, cloners) = (recording.agent.jvmti, self.add_loaded_cloners(recording.agent.jvmti, jni));
        let is_stale = |class: ClassName<'_>| is_stale(class.name) || cloners.contains(class.name);
        let refusals = retransform::now_and_later(jvmti, jni, is_stale);
        let sentences = refusals.iter().map(|refusal| warn_of_missing(recording, &refusal.class, &refusal.reason));
        sentences.collect::<Vec<_>>().pop()
    }

    /// Objects that exist already can be cloned before any probe has seen their class. Returns the superclasses that
    /// need probes for that from now on.
    pub fn add_loaded_cloners(&self, jvmti: Jvmti, jni: Jni<'_>) -> BTreeSet<String> {
        let has_probes = read(&self.targets).has_probes();
        let Some(heap) = has_probes.then(|| Heap::get(jvmti).ok()).flatten() else { return BTreeSet::new() };
        let mut names = jni.with_frame(|jni| {
            let traced = retransform::classes(jvmti, jni).into_iter().filter(|class| self.traces(&class.name));
            traced.flat_map(|traced| cloners(heap, jni, traced.class)).collect::<BTreeSet<_>>()
        });
        names.retain(|name| write(&self.targets).cloning.insert(name.clone()));
        names
    }

    /// A class file names just one superclass, so the others wait until the class is loaded and has an object.
    pub(super) fn probe_cloners(
        &self,
        recording: &Recording,
        heap: &Heap,
        jni: Jni<'_>,
        object: Object<'_>,
        class: &Class,
    ) {
        let names = cloners(heap, jni, object);
        for name in &names {
            // Under the lock, so that no other thread finds the name before there is a request to wait for.
            let mut targets = write(&self.targets);
            if targets.cloning.insert(name.clone()) {
                queue::request(recording.agent, name.clone(), queue::Cause::NewlySelected);
            }
        }
        if names.is_empty() || queue::hold_up_program(recording) || queue::are_done() {
            class.has_cloners_probed.store(true, Relaxed);
        }
    }

    /// Whether the class gets probes, if it has the methods for them.
    pub fn probes(&self, class: &str) -> bool {
        read(&self.targets).probes_for(class).is_some()
    }

    pub fn warn_if_probed(&self, recording: &Recording, class: &str, reason: &str) {
        if self.probes(class) {
            warn_of_missing(recording, class, reason);
        }
    }

    /// What [`Allocations::transform`] would make of the class.
    pub fn rehearse(&self, name: &str, class: &callreel_rewrite::Class<'_>) -> Option<Instrumented> {
        let mut probes = read(&self.targets).probes_for(name)?;
        probes.constructed.take_if(|_| class.is_abstract());
        Some(class.instrument_allocations(probes))
    }

    /// The class's new bytes, if it changes.
    pub fn transform(&self, recording: &Recording, name: &str, bytes: &[u8]) -> Option<Vec<u8>> {
        let mut probes = read(&self.targets).probes_for(name)?;
        let unreadable = |error: &_| drop(warn_of_missing(recording, name, &format!("it cannot be parsed: {error}")));
        let class = callreel_rewrite::Class::parse(bytes).inspect_err(unreadable).ok()?;
        // Another agent may redefine a class with bytes that have been through here.
        if class.calls_into(PROBE_CLASS) {
            return None;
        }
        if class.is_abstract()
            && probes.constructed.take().is_some()
            && recording.options.alloc.iter().any(|it| it == name)
        {
            recording.note(Note::Warning(format!(
                "{name} is abstract or an interface, so no object is of exactly that class; give --alloc its subclasses."
            )));
        }
        let instrumented = class.instrument_allocations(probes);
        for (index, reason) in instrumented.skipped {
            let method = &class.methods()[index];
            warn_of_missing(
                recording,
                &format!("{name}.{}{}", method.name(), method.descriptor()),
                &reason.to_string(),
            );
        }
        instrumented.bytes
    }

    /// How each `--alloc` fared.
    pub fn scores(&self, recording: &Recording, jni: Jni<'_>) -> Vec<PatternMatches> {
        let wanted = read(&self.targets).wanted.clone();
        let Some(heap) = Heap::existing().filter(|_| !wanted.is_empty()) else { return Vec::new() };
        let mut names: BTreeSet<_> = jni.with_frame(|jni| {
            let loaded =
                recording.agent.jvmti.loaded_classes(jni).into_iter().filter_map(|class| heap.type_name(class));
            loaded.filter(|(_, is_hidden)| !is_hidden).map(|(name, _)| name).collect()
        });
        names.extend(self.tally.names());
        let score = |wanted: Wanted| {
            let classes = names.iter().filter(|name| wanted.matches(name)).count() as u64;
            let pattern = wanted.text.parse().ok().filter(|_| classes == 0);
            let near = pattern.map(|pattern| near_names::of_class(&pattern, names.iter().map(String::as_str)));
            PatternMatches { option: "alloc".to_owned(), pattern: wanted.text, classes, near: near.unwrap_or_default() }
        };
        wanted.into_iter().map(score).collect()
    }
}

/// Only a class and its superclasses may call `Object.clone` on its objects.
fn cloners(heap: &Heap, jni: Jni<'_>, class: Object<'_>) -> Vec<String> {
    jni.with_frame(|jni| {
        let has_probes = || heap.type_name(class).is_some_and(|(name, _)| !needs_events(&name));
        let is_cloneable = heap.implements(jni, class, c"java/lang/Cloneable") && has_probes();
        let ancestors = if is_cloneable { heap.ancestors(jni, class) } else { Vec::new() };
        let cloners = ancestors.into_iter().rev().skip(1).filter(|ancestor| heap.mentions(*ancestor, "clone"));
        cloners.filter_map(|ancestor| heap.type_name(ancestor)).map(|(name, _)| name).collect()
    })
}

fn warn_of_missing(recording: &Recording, code: &str, reason: &str) -> String {
    let sentence = format!("Objects that {code} makes are not traced: {reason}.");
    recording.note(Note::Warning(sentence.clone()));
    sentence
}

fn install_probe_class(recording: &Recording, jni: Jni<'_>) -> Result<(), String> {
    static IS_INSTALLED: OnceLock<bool> = OnceLock::new();
    let install = || {
        let bytes = probe::adapted(
            include_bytes!("../../java/CallreelProbeAlloc1.class"),
            recording.agent.jvmti.java_version(),
        );
        let class = jni.define_boot_class(&bytes.ok()?)?;
        Some(jvm::bind_allocation_probes(jni, class) && jni.initialise(class, c"cloning", c"(Ljava/lang/Object;)V"))
    };
    let is_installed = *IS_INSTALLED.get_or_init(|| install() == Some(true));
    is_installed
        .then_some(())
        .ok_or("the JVM refused the class of the allocation probes; is callreel loaded twice?".into())
}

//! Follows allocations: through probes in the traced classes, and through the JVM's events where those are needed.
//!
//! `setup` puts both in place, for the classes that `targets` names. This file takes each object from there: `totals`
//! knows its class, and `sites` its stack.

mod estimate;
mod setup;
mod sites;
mod stack_ids;
mod survivors;
mod targets;
mod totals;

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use callreel_model::note::{Allocation, Note};

use crate::jvm::{self, Heap, Jni, Object};
use crate::recording::Recording;
use crate::retransform;
pub use setup::add_loaded_cloners;
pub use sites::AllocationKind;
use sites::Sites;
use survivors::Survivors;
pub use targets::Targets;
use totals::{Class, ClassTotals};

/// Every recording has it, since a class can be switched on later. Until something is asked for, it costs nothing.
pub struct Allocations {
    pub recording: Arc<Recording>,
    targets: RwLock<Targets>,
    totals: ClassTotals,
    sites: Sites,
    /// Only with `--live`.
    survivors: Option<Survivors>,
    /// What the JVM has been asked for.
    event_interval: Mutex<Option<u64>>,
    has_every_event: AtomicBool,
    /// Some threads were running before the JVM was asked for every event, and send none for a while.
    has_late_events: AtomicBool,
    /// As in `targets`, where each event would have to take a lock for it.
    has_all_others: AtomicBool,
    pauses_before: AtomicU64,
    /// At launch, the agent does its own setting up on the main thread.
    is_in_place: AtomicBool,
}

/// Where an object is being made.
#[derive(Clone, Copy)]
pub struct NewObject<'a> {
    pub recording: &'a Recording,
    pub heap: &'a Heap,
    pub jni: Jni<'a>,
    /// The current one.
    pub thread: Object<'a>,
    pub class: Object<'a>,
    /// For a clone, the original.
    pub object: Object<'a>,
}

impl Allocations {
    pub fn new(recording: Arc<Recording>) -> Self {
        Self {
            targets: Targets::new(&recording.options.alloc).into(),
            survivors: recording.options.live.then(Survivors::default),
            recording,
            totals: ClassTotals::default(),
            sites: Sites::default(),
            event_interval: Mutex::default(),
            has_every_event: AtomicBool::default(),
            has_late_events: AtomicBool::default(),
            has_all_others: AtomicBool::default(),
            pauses_before: AtomicU64::default(),
            is_in_place: AtomicBool::default(),
        }
    }

    pub fn traces(&self, class: &str) -> bool {
        read(&self.targets).traces(class)
    }

    pub fn on_probe(&self, new_object: &NewObject<'_>, kind: AllocationKind) -> Option<()> {
        let NewObject { heap, jni, object, .. } = *new_object;
        let class = self.class(heap, new_object.class).filter(|it| it.is_traced.load(Relaxed) && !it.needs_events)?;
        if !class.has_cloners_probed.load(Relaxed) {
            self.probe_cloners(heap, jni, new_object.class, &class);
        }
        self.is_programs().then(|| self.note(new_object, &class, kind, [1, heap.size_of(object)], true))?
    }

    /// `interval` is the JVM's, under which this object was chosen.
    pub fn on_event(&self, new_object: &NewObject<'_>, bytes: u64, interval: u64) -> Option<()> {
        let recording = new_object.recording;
        let options = &new_object.recording.options;
        let class = self.is_programs().then(|| self.class(new_object.heap, new_object.class))??;
        let is_traced = class.is_traced.load(Relaxed);
        let is_exact = self.are_events_exact(new_object.heap);
        if options.count_allocs {
            if self.totals.are_totals_due(recording.now_ns()) {
                self.write_totals(new_object.heap);
            }
            // Readers take traced objects out of exact totals only.
            if is_exact || !is_traced { class.count(bytes) } else { self.totals.count_outside_totals(bytes) }
        }
        if is_traced {
            return class
                .needs_events
                .then(|| self.note(new_object, &class, AllocationKind::Reported, [1, bytes], is_exact))?;
        }
        if self.has_all_others.load(Relaxed) {
            return self.note(new_object, &class, AllocationKind::Reported, [1, bytes], is_exact);
        }
        let figures = estimate::scale(bytes, options.alloc_sample?, interval)?;
        self.note(new_object, &class, AllocationKind::Reported, figures, false)
    }

    fn are_events_exact(&self, heap: &Heap) -> bool {
        !heap.skips_events() && !self.has_late_events.load(Relaxed)
    }

    fn class(&self, heap: &Heap, class: Object<'_>) -> Option<Arc<Class>> {
        let id = heap.class_id(class)?;
        self.totals
            .find(id)
            .or_else(|| Some(self.totals.add(id, heap.jvmti.type_name(class)?, |name| self.traces(name))))
    }

    fn note(
        &self,
        new_object: &NewObject<'_>,
        class: &Class,
        kind: AllocationKind,
        [count, bytes]: [u64; 2],
        exact: bool,
    ) -> Option<()> {
        let NewObject { recording, jni, thread, .. } = *new_object;
        let at_ns = recording.now_ns();
        let stack = self.sites.stack_id(new_object, class.id, kind)?;
        let fields = recording.agent.thread_fields.get()?;
        let thread = recording.thread_id(fields.tid(jni, thread), || fields.name(jni, thread))?;
        let thread = Some(thread);
        let stack = Some(stack);
        let allocation = Allocation { thread, at_ns, class: class.id_in(recording), stack, count, bytes, exact };
        recording.tracer.note_patiently(Note::from(allocation));
        if let Some(survivors) = &self.survivors {
            let is_clone = matches!(kind, AllocationKind::Cloning | AllocationKind::SuperCloning);
            survivors.follow(recording, jni, (!is_clone).then_some(new_object.object), allocation);
        }
        recording.options.count_allocs.then(|| class.owe_total())
    }

    /// Whether what this thread allocates now belongs in the trace.
    fn is_programs(&self) -> bool {
        let is_agents = jvm::is_own_thread() || retransform::is_retransforming();
        self.is_in_place.load(Relaxed) && !self.recording.is_paused() && !is_agents
    }

    fn write_totals(&self, heap: &Heap) {
        let recording = &self.recording;
        let [objects, bytes] = self.totals.write_totals(recording, self.are_events_exact(heap));
        recording.tracer.set_allocation_counts([objects, bytes, heap.pauses() - self.pauses_before.load(Relaxed)]);
    }
}

fn read<T>(lock: &RwLock<T>) -> RwLockReadGuard<'_, T> {
    lock.read().unwrap_or_else(PoisonError::into_inner)
}

fn write<T>(lock: &RwLock<T>) -> RwLockWriteGuard<'_, T> {
    lock.write().unwrap_or_else(PoisonError::into_inner)
}

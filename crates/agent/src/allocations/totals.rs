//! What a recording knows of each class that has had an object, and the totals by class.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Once, RwLock};

use callreel_model::note::{AllocatedClass, Allocation, Note};
use callreel_recorder::raw::lock;
use foldhash::HashMap;

use super::targets::needs_events;
use super::{read, write};
use crate::recording::Recording;

/// As much as `kill -9` costs of the calls.
const TOTALS_INTERVAL_NS: u64 = 500_000_000;

pub struct Class {
    pub id: u64,
    pub name: String,
    pub needs_events: bool,
    is_hidden: bool,
    pub is_traced: AtomicBool,
    /// The superclasses that may clone its objects have their probes.
    pub has_cloners_probed: AtomicBool,
    listed: Once,
    /// Since its last total.
    objects: AtomicU64,
    bytes: AtomicU64,
    /// Readers take a traced object out of the next total, so there must be one, even if it is zero.
    owes_total: AtomicBool,
}

impl Class {
    /// Lists it in the trace, if need be.
    pub fn id_in(&self, recording: &Recording) -> u32 {
        let id = self.id as u32;
        self.listed.call_once(|| recording.note(Note::AllocatedClass(AllocatedClass { id, name: self.name.clone() })));
        id
    }

    pub fn count(&self, bytes: u64) {
        self.bytes.fetch_add(bytes, Relaxed);
        self.objects.fetch_add(1, Relaxed);
    }

    pub fn owe_total(&self) {
        self.owes_total.store(true, Relaxed);
    }
}

#[derive(Default)]
pub struct ClassTotals {
    classes: RwLock<HashMap<u64, Arc<Class>>>,
    next_totals_ns: AtomicU64,
    /// The objects and bytes of all totals so far, and of what is in none.
    written: Mutex<[u64; 2]>,
}

impl ClassTotals {
    pub fn find(&self, id: u64) -> Option<Arc<Class>> {
        read(&self.classes).get(&id).cloned()
    }

    /// `traces` runs under the lock that [`ClassTotals::switch`] takes, so that no switch is missed.
    pub fn add(&self, id: u64, (name, is_hidden): (String, bool), traces: impl FnOnce(&str) -> bool) -> Arc<Class> {
        let class = || Class {
            id,
            needs_events: needs_events(&name),
            is_hidden,
            is_traced: (!is_hidden && traces(&name)).into(),
            name,
            has_cloners_probed: AtomicBool::default(),
            listed: Once::new(),
            objects: AtomicU64::default(),
            bytes: AtomicU64::default(),
            owes_total: AtomicBool::default(),
        };
        write(&self.classes).entry(id).or_insert_with(|| class().into()).clone()
    }

    pub fn switch(&self, name: &str, is_on: bool) {
        for class in write(&self.classes).values().filter(|class| class.name == name && !class.is_hidden) {
            class.has_cloners_probed.store(false, Relaxed);
            class.is_traced.store(is_on, Relaxed);
        }
    }

    pub fn switch_all(&self, traces: impl Fn(&str) -> bool) {
        for class in write(&self.classes).values().filter(|class| !class.is_hidden) {
            class.has_cloners_probed.store(false, Relaxed);
            class.is_traced.store(traces(&class.name), Relaxed);
        }
    }

    pub fn names(&self) -> Vec<String> {
        read(&self.classes).values().filter(|class| !class.is_hidden).map(|class| class.name.clone()).collect()
    }

    pub fn count_outside_totals(&self, bytes: u64) {
        let mut written = lock(&self.written);
        *written = [written[0] + 1, written[1] + bytes];
    }

    /// True for one caller in each interval.
    pub fn are_totals_due(&self, now_ns: u64) -> bool {
        let next = |due| (now_ns >= due).then_some(now_ns + TOTALS_INTERVAL_NS);
        self.next_totals_ns.fetch_update(Relaxed, Relaxed, next).is_ok()
    }

    /// Returns the objects and bytes of the whole recording.
    pub fn write_totals(&self, recording: &Recording, exact: bool) -> [u64; 2] {
        let mut written = lock(&self.written);
        for class in read(&self.classes).values() {
            if exact && class.owes_total.swap(false, Relaxed) || class.objects.load(Relaxed) > 0 {
                let count = class.objects.swap(0, Relaxed);
                let bytes = class.bytes.swap(0, Relaxed);
                let class = class.id_in(recording);
                let at_ns = recording.now_ns();
                let total = Allocation { at_ns, class, count, bytes, exact, ..Allocation::default() };
                recording.note(Note::from(total));
                *written = [written[0] + count, written[1] + bytes];
            }
        }
        *written
    }
}

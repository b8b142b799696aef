//! Gives each platform thread a table of counters.
//!
//! A thread gets it as it starts, so that the probes' path for threads without one is never taken and never compiled.
//! One for which there is no memory counts in the shared table, which is slower.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use callreel_recorder::raw::{ProbeMemory, Table, lock, new_table};
use foldhash::HashMap;

use crate::jvm::{AutoProbes, Jni, Object};

pub struct Tables {
    pub probes: AutoProbes,
    probe_memory: Arc<ProbeMemory>,
    /// No call into the JVM is made under this lock, since the JVM may suspend a thread in any.
    by_tid: Mutex<HashMap<u64, Entry>>,
}

struct Entry {
    table: Arc<Table>,
    is_own_thread: bool,
    /// Another thread is telling the probes of it, and must take that back if this one ends meanwhile.
    is_being_added: bool,
    has_ended: bool,
}

impl Tables {
    pub fn new(probes: AutoProbes, probe_memory: Arc<ProbeMemory>) -> Self {
        Self { probes, probe_memory, by_tid: Mutex::default() }
    }

    /// Does nothing for a thread that has one.
    pub fn add(&self, jni: Jni<'_>, thread: Object<'_>, tid: u64, is_own_thread: bool) {
        let Some(address) = self.reserve(tid, is_own_thread) else { return };
        self.probes.set_table(jni, thread, address);
        let has_ended = lock(&self.by_tid).get_mut(&tid).is_some_and(|entry| {
            entry.is_being_added = false;
            entry.has_ended
        });
        if has_ended {
            self.remove(jni, thread, tid);
        }
    }

    /// What to tell the probes, if anything. Without a table that is still needed, to replace the thread's stack size.
    fn reserve(&self, tid: u64, is_own_thread: bool) -> Option<Option<usize>> {
        let mut by_tid = lock(&self.by_tid);
        if tid == 0 || by_tid.contains_key(&tid) {
            return None;
        }
        // The calls that the agent's own threads make, as in class loaders, are not the program's doing.
        let table = if is_own_thread { new_table().map(Arc::new) } else { self.probe_memory.counters.claim_table() };
        let Ok(table) = table else { return Some(None) };
        let address = table.as_ptr().expose_provenance();
        by_tid.insert(tid, Entry { table, is_own_thread, is_being_added: true, has_ended: false });
        Some(Some(address))
    }

    /// The table of a thread that has one.
    pub fn of(&self, tid: u64) -> Option<Arc<Table>> {
        lock(&self.by_tid).get(&tid).map(|entry| entry.table.clone())
    }

    /// The thread must have ended, or be the calling one and have no Java frames left.
    pub fn remove(&self, jni: Jni<'_>, thread: Object<'_>, tid: u64) {
        let mut by_tid = lock(&self.by_tid);
        let Some(entry) = by_tid.get_mut(&tid) else { return };
        entry.has_ended = true;
        if entry.is_being_added {
            return;
        }
        let Some(Entry { table, is_own_thread, .. }) = by_tid.remove(&tid) else { return };
        drop(by_tid);
        self.probes.set_table(jni, thread, None);
        if !is_own_thread {
            // The depth of its stack of constructors.
            table[0].store(0, Relaxed);
            self.probe_memory.counters.release_table(table);
        }
    }
}

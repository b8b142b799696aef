//! Gives each platform thread a table of counters, at a place where the probes find it by the thread's id.
//!
//! A thread gets it as it starts, so that the probes' path for threads without one is never taken and never compiled.
//! It keeps its place for life. One that finds no place, or no memory, counts in the shared table, which is slower.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use callreel_recorder::raw::{Board, Table, lock, new_table};
use foldhash::{HashMap, HashSet};

use crate::jvm::{AutoProbes, Jni};

// As in the probe class.
const PLACES: u64 = 1 << 13;
const PLACE_STEP: u64 = 2_731;
const PLACE_TRIES: u64 = 4;

pub struct Tables {
    pub probes: AutoProbes,
    board: Arc<Board>,
    /// No call into the JVM is made under this lock, since the JVM may suspend a thread in any.
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    by_tid: HashMap<u64, Entry>,
    taken_places: HashSet<u64>,
}

struct Entry {
    place: u64,
    table: Arc<Table>,
    is_own_thread: bool,
    /// Another thread is telling the probes of it, and must take that back if this one ends meanwhile.
    is_being_added: bool,
    has_ended: bool,
}

impl Tables {
    pub fn new(probes: AutoProbes, board: Arc<Board>) -> Self {
        Self { probes, board, state: Mutex::default() }
    }

    /// Does nothing for a thread that has one.
    pub fn add(&self, jni: Jni<'_>, tid: u64, is_own_thread: bool) {
        let Some((place, address)) = self.reserve(tid, is_own_thread) else { return };
        self.probes.set_table(jni, place, Some((tid, address)));
        let mut state = lock(&self.state);
        let has_ended = state.by_tid.get_mut(&tid).is_some_and(|entry| {
            entry.is_being_added = false;
            entry.has_ended
        });
        drop(state);
        if has_ended {
            self.remove(jni, tid);
        }
    }

    fn reserve(&self, tid: u64, is_own_thread: bool) -> Option<(u64, usize)> {
        let mut state = lock(&self.state);
        if tid == 0 || state.by_tid.contains_key(&tid) {
            return None;
        }
        let mut places = (0..PLACE_TRIES).map(|tries| tid.wrapping_add(tries * PLACE_STEP) % PLACES);
        let place = places.find(|place| !state.taken_places.contains(place))?;
        // The calls that the agent's own threads make, as in class loaders, are not the program's doing.
        let table = if is_own_thread { new_table().map(Arc::new) } else { self.board.counters.claim_table() }.ok()?;
        let address = table.as_ptr().expose_provenance();
        state.taken_places.insert(place);
        state.by_tid.insert(tid, Entry { place, table, is_own_thread, is_being_added: true, has_ended: false });
        Some((place, address))
    }

    /// The table of a thread that has one.
    pub fn of(&self, tid: u64) -> Option<Arc<Table>> {
        lock(&self.state).by_tid.get(&tid).map(|entry| entry.table.clone())
    }

    /// The thread must have ended, or be the calling one and have no Java frames left.
    pub fn remove(&self, jni: Jni<'_>, tid: u64) {
        let mut state = lock(&self.state);
        let Some(entry) = state.by_tid.get_mut(&tid) else { return };
        entry.has_ended = true;
        if entry.is_being_added {
            return;
        }
        let Some(Entry { place, table, is_own_thread, .. }) = state.by_tid.remove(&tid) else { return };
        drop(state);
        self.probes.set_table(jni, place, None);
        lock(&self.state).taken_places.remove(&place);
        if !is_own_thread {
            // The depth of its stack of constructors.
            table[0].store(0, Relaxed);
            self.board.counters.release_table(table);
        }
    }
}

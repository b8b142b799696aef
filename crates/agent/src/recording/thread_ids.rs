//! The ids and names that one recording's threads have in its trace, by `Thread.tid`.

use std::collections::HashMap;
use std::sync::Mutex;

use callreel_model::ThreadId;
use callreel_recorder::Tracer;
use callreel_recorder::raw::lock;

use crate::labels::path;

/// Names are asked for outside the lock, since that calls into the JVM.
pub struct ThreadIds {
    state: Mutex<State>,
    keeps_raw: bool,
}

#[derive(Default)]
struct State {
    living: HashMap<u64, (ThreadId, String)>,
    /// Only while a sampler runs, whose samples may come after their threads' ends: those that have ended since it
    /// last began to gather, and in the round before.
    ended: Option<[HashMap<u64, Ended>; 2]>,
}

enum Ended {
    Listed(ThreadId),
    /// With its name.
    Unlisted(String),
}

impl ThreadIds {
    pub fn new(keeps_raw: bool) -> Self {
        Self { state: Mutex::default(), keeps_raw }
    }

    fn for_file(&self, name: String) -> String {
        if self.keeps_raw { name } else { path::in_thread_name(&name) }
    }

    pub fn known(&self, tid: u64) -> Option<ThreadId> {
        lock(&self.state).living.get(&tid).map(|(id, _)| *id)
    }

    /// Lists a living thread, if need be.
    pub fn id(&self, tracer: &Tracer, tid: u64, name: impl FnOnce() -> String) -> Option<ThreadId> {
        self.known(tid).or_else(|| {
            let name = self.for_file(name());
            let mut state = lock(&self.state);
            state.list(tracer, tid, name)
        })
    }

    /// The same for a thread that may have ended just now.
    pub fn id_for_sample(&self, tracer: &Tracer, tid: u64, name: impl FnOnce() -> String) -> Option<ThreadId> {
        self.known(tid).or_else(|| lock(&self.state).id_of_ended(tracer, tid)).or_else(|| {
            let name = self.for_file(name());
            let mut state = lock(&self.state);
            state.id_of_ended(tracer, tid).or_else(|| state.list(tracer, tid, name))
        })
    }

    pub fn rename(&self, tracer: &Tracer, tid: u64, name: impl FnOnce() -> String) {
        let Some((id, known)) = lock(&self.state).living.get(&tid).cloned() else { return };
        let name = self.for_file(name());
        if name != known {
            lock(&self.state).living.entry(tid).and_modify(|(_, known)| known.clone_from(&name));
            tracer.rename_thread(id, name);
        }
    }

    pub fn end(&self, tracer: &Tracer, tid: u64, name: impl FnOnce() -> String) {
        let state = lock(&self.state);
        if !state.living.contains_key(&tid) && state.ended.is_none() {
            return;
        }
        drop(state);
        let name = self.for_file(name());
        self.rename(tracer, tid, || name.clone());
        let mut state = lock(&self.state);
        let id = state.living.remove(&tid).map(|(id, _)| id);
        if let Some([recent, _]) = &mut state.ended {
            recent.insert(tid, id.map_or(Ended::Unlisted(name), Ended::Listed));
        }
        drop(state);
        if let Some(id) = id {
            tracer.end_thread(id);
        }
    }

    /// Begins a round of gathering, and returns the threads that are now forgotten. No sample of theirs is left.
    pub fn forget_long_ended(&self) -> Vec<u64> {
        let mut state = lock(&self.state);
        let [recent, older] = state.ended.get_or_insert_default();
        std::mem::replace(older, std::mem::take(recent)).into_keys().collect()
    }

    /// The sampler has stopped.
    pub fn forget_all_ended(&self) {
        lock(&self.state).ended = None;
    }
}

impl State {
    fn list(&mut self, tracer: &Tracer, tid: u64, name: String) -> Option<ThreadId> {
        let id = self.living.get(&tid).map(|(id, _)| *id).or_else(|| tracer.add_thread(&name).ok())?;
        Some(self.living.entry(tid).or_insert((id, name)).0)
    }

    fn id_of_ended(&mut self, tracer: &Tracer, tid: u64) -> Option<ThreadId> {
        let ended = self.ended.iter_mut().flatten().find_map(|ended| ended.get_mut(&tid))?;
        let id = match ended {
            Ended::Listed(id) => *id,
            Ended::Unlisted(name) => tracer.add_thread(name).ok().inspect(|id| tracer.end_thread(*id))?,
        };
        *ended = Ended::Listed(id);
        Some(id)
    }
}

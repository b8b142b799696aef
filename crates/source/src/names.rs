//! Gives each method an index. Ids that have the same names, as a class in two loaders does, share one.

use std::collections::HashMap;
use std::sync::Arc;

use callreel_art::write::packets::Steps;
use callreel_model::{Method, MethodId, MethodIndex};
use foldhash::fast::RandomState;
use indexmap::IndexSet;

/// The class of a method that the file's table lacks. Its name is its id.
pub const UNKNOWN_CLASS: &str = "(unknown)";
/// Ids below this are looked up in an array. Ours and those of newer Android versions all are.
const DENSE_IDS: u64 = 1 << 22;

#[derive(Default)]
pub(crate) struct Names {
    pub methods: IndexSet<Arc<Method>, RandomState>,
    dense: Vec<MethodIndex>,
    sparse: foldhash::HashMap<MethodId, MethodIndex>,
    /// Methods that are listed and have no index yet. Android lists many more than are called.
    waiting: HashMap<MethodId, Method>,
    /// Dalvik writes class names with slashes.
    has_slashes: bool,
    pub unlisted: u64,
}

impl Names {
    /// Beyond any table.
    pub const NONE: MethodIndex = MethodIndex(u32::MAX);

    pub fn new(listed: HashMap<MethodId, Method>, has_slashes: bool) -> Self {
        Self { waiting: listed, has_slashes, ..Self::default() }
    }

    #[inline]
    pub fn get(&self, id: u64) -> Option<MethodIndex> {
        Some(self.dense.get(id as usize).copied().unwrap_or_else(|| self.get_sparse(id)))
            .filter(|index| *index != Self::NONE)
    }

    /// The index of each small id, or [`Self::NONE`].
    pub fn dense(&self) -> &[MethodIndex] {
        &self.dense
    }

    /// Replaces each event's id by its index, or by one beyond any table.
    #[inline(never)]
    pub fn translate(&self, events: &mut [Steps]) {
        let dense = &self.dense[..];
        let translate = |Steps { method, .. }: &mut Steps| {
            *method =
                dense.get(*method as usize).map_or_else(|| self.get_sparse(*method).0.into(), |index| index.0.into());
        };
        // In fours, since the loop itself would cost as much as the work.
        let (fours, rest) = events.as_chunks_mut::<4>();
        fours.iter_mut().for_each(|four| four.iter_mut().for_each(translate));
        rest.iter_mut().for_each(translate);
    }

    #[cold]
    fn get_sparse(&self, id: u64) -> MethodIndex {
        self.sparse.get(&MethodId(id)).copied().unwrap_or(Self::NONE)
    }

    #[inline]
    pub fn intern(&mut self, id: MethodId) -> MethodIndex {
        self.get(id.0).unwrap_or_else(|| self.add(id))
    }

    /// Gives every listed method an index, for when the events are not going to be scanned.
    pub fn intern_all(&mut self) {
        let mut listed: Vec<_> = std::mem::take(&mut self.waiting).into_iter().collect();
        listed.sort_by_cached_key(|(id, _)| *id);
        self.methods.reserve(listed.len());
        for (id, method) in listed {
            self.add_named(id, method);
        }
    }

    /// Drops the methods that no event names, apart from those that notes do.
    pub fn forget_all_but(&mut self, noted: impl Iterator<Item = MethodId>) {
        for id in noted {
            self.intern(id);
        }
        self.waiting = HashMap::new();
    }

    /// Stands for the calls whose exit is all that the file has, in layouts where an exit names no method.
    pub fn before_trace(&mut self) -> MethodIndex {
        self.insert(Method {
            class: UNKNOWN_CLASS.into(),
            name: "(entered before the trace)".into(),
            ..Method::default()
        })
    }

    #[cold]
    fn add(&mut self, id: MethodId) -> MethodIndex {
        let method = self.waiting.remove(&id).unwrap_or_else(|| {
            self.unlisted += 1;
            Method { class: UNKNOWN_CLASS.into(), name: format!("{:#x}", id.0), ..Method::default() }
        });
        self.add_named(id, method)
    }

    fn add_named(&mut self, id: MethodId, mut method: Method) -> MethodIndex {
        if self.has_slashes && method.class.contains('/') {
            method.class = method.class.replace('/', ".");
        }
        let index = self.insert(method);
        if id.0 < DENSE_IDS {
            self.dense.resize(self.dense.len().max(id.0 as usize + 1), Self::NONE);
            self.dense[id.0 as usize] = index;
        } else {
            self.sparse.insert(id, index);
        }
        index
    }

    fn insert(&mut self, method: Method) -> MethodIndex {
        MethodIndex(self.methods.insert_full(Arc::new(method)).0 as u32)
    }
}

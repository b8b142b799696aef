//! Adds probes to a class that is being loaded, and gives its methods their ids.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, Hash, RandomState};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use callreel_control::RecordOptions;
use callreel_model::Method;
use callreel_model::note::{Note, Skipped, WaitKind};
use callreel_recorder::{LimitReached, Tracer};
use callreel_rewrite::{Class, MethodInfo, Probes};

use crate::selection::{ClassName, Selection};
use crate::{probe, untraceable};

const VIRTUAL_THREAD: &str = "java.lang.VirtualThread";
/// A virtual thread waits in Java code, where no JVMTI event tells of it.
const VIRTUAL_THREAD_WAITS: [(&str, WaitKind); 3] =
    [("park", WaitKind::Park), ("parkNanos", WaitKind::Park), ("sleepNanos", WaitKind::Sleep)];

#[derive(Default)]
struct Seen {
    /// By a hash of a class's traced methods. A class that is loaded again, in any loader, keeps its ids.
    first_ids: HashMap<u128, u32>,
    skipped: HashSet<u128>,
    skipped_counts: SkippedCounts,
}

#[derive(Clone, Copy, Default)]
pub struct SkippedCounts {
    pub classes: u64,
    pub methods: u64,
}

pub struct Classes {
    pub selection: Selection,
    /// Set if other probes than the usual ones are to be used.
    pub probes: OnceLock<Probes<'static>>,
    skip_trivial: bool,
    java_version: u32,
    seen: Mutex<Seen>,
    hashers: [RandomState; 2],
}

impl Classes {
    pub fn new(options: &RecordOptions, java_version: u32) -> Self {
        let (selection, skip_trivial) = (Selection::new(options), options.skip_trivial);
        Self {
            selection,
            probes: OnceLock::new(),
            skip_trivial,
            java_version,
            seen: Mutex::default(),
            hashers: Default::default(),
        }
    }

    /// Whether [`Classes::transform`] has anything to do with the class.
    pub fn wants(&self, class: ClassName<'_>) -> bool {
        class.name == VIRTUAL_THREAD || self.selection.includes(class)
    }

    /// The class's new bytes, if it changes.
    pub fn transform(&self, tracer: &Tracer, name: ClassName<'_>, bytes: &[u8]) -> Option<Vec<u8>> {
        if !self.wants(name) || has_probes(bytes) {
            return None;
        }
        let class = match Class::parse(bytes) {
            Ok(class) => class,
            Err(error) => {
                self.skip(tracer, name.name, None, &format!("it cannot be parsed: {error}"));
                return None;
            }
        };
        let ids =
            if self.selection.includes(name) { self.choose_methods(tracer, name, &class) } else { HashMap::new() };
        let instrumented = class.instrument(|index| {
            let wait = || wait_kind(&class.methods()[index]).map(|kind| (probe::WAITS, kind as u32));
            if name.name == VIRTUAL_THREAD {
                wait()
            } else {
                ids.get(&index).map(|id| (*self.probes.get().unwrap_or(&probe::CALLS), *id))
            }
        });
        for (index, reason) in instrumented.skipped {
            self.skip(tracer, name.name, Some(&class.methods()[index]), &reason.to_string());
        }
        instrumented.bytes
    }

    /// The id of each method to trace, by its index in the class.
    fn choose_methods(&self, tracer: &Tracer, name: ClassName<'_>, class: &Class<'_>) -> HashMap<usize, u32> {
        let names: Vec<_> = class.methods().iter().map(MethodInfo::name).collect();
        let rules = self.selection.rules_for(name.name, &names);
        let source = class.source_file().unwrap_or_default();
        let mut chosen = Vec::new();
        for (index, (method, method_name)) in class.methods().iter().zip(names).enumerate() {
            let is_dull = || self.skip_trivial && method.is_trivial() && !rules.always_times(&method_name);
            if !method.has_code() || !rules.traces(&method_name) || is_dull() {
                continue;
            }
            if let Some(reason) = untraceable::reason_for_class(name.name).filter(|_| name.is_of_jdk) {
                self.skip(tracer, name.name, None, reason);
                return HashMap::new();
            }
            let reason = || untraceable::reason_for_method(name.name, &method_name, method, self.java_version);
            if let Some(reason) = name.is_of_jdk.then(reason).flatten() {
                self.skip(tracer, name.name, Some(method), reason);
                continue;
            }
            let (class, signature) = (name.name.to_owned(), method.descriptor());
            chosen.push((Method { class, name: method_name, signature, source: source.clone() }, index));
        }
        // The JVM reorders the methods of a class that it retransforms.
        chosen.sort_unstable();
        let (methods, indexes): (Vec<_>, Vec<_>) = chosen.into_iter().unzip();
        match self.first_id(tracer, &methods, |method| rules.always_times(&method.name)) {
            Ok(first_id) => indexes.into_iter().zip(first_id..).collect(),
            Err(limit) => {
                self.skip(tracer, name.name, None, &limit.to_string());
                HashMap::new()
            }
        }
    }

    fn first_id(
        &self,
        tracer: &Tracer,
        methods: &[Method],
        is_always_timed: impl Fn(&Method) -> bool,
    ) -> Result<u32, LimitReached> {
        let hash = self.hash(methods);
        let mut seen = self.seen();
        if let Some(first_id) = seen.first_ids.get(&hash) {
            return Ok(*first_id);
        }
        let keys = tracer.add_methods(methods)?;
        for (key, _) in keys.iter().zip(methods).filter(|(_, method)| is_always_timed(method)) {
            tracer.always_time(*key);
        }
        Ok(*seen.first_ids.entry(hash).or_insert(keys.first().map_or(0, |key| key.id())))
    }

    /// Lists a method, or a whole class, that was asked for and gets no probes.
    pub fn skip(&self, tracer: &Tracer, class: &str, method: Option<&MethodInfo<'_>>, reason: &str) {
        let method = method.map(|method| method.name() + &method.descriptor());
        let hash = self.hash((class, &method));
        let mut seen = self.seen();
        if seen.skipped.insert(hash) {
            let counts = &mut seen.skipped_counts;
            *(if method.is_some() { &mut counts.methods } else { &mut counts.classes }) += 1;
            tracer.note(Note::Skipped(Skipped { class: class.to_owned(), method, reason: reason.to_owned() }));
        }
    }

    pub fn skipped_counts(&self) -> SkippedCounts {
        self.seen().skipped_counts
    }

    /// Wide enough never to collide, which would give a method another's name.
    fn hash(&self, value: impl Hash) -> u128 {
        u128::from(self.hashers[0].hash_one(&value)) << 64 | u128::from(self.hashers[1].hash_one(&value))
    }

    fn seen(&self) -> MutexGuard<'_, Seen> {
        self.seen.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Another agent may redefine a class with bytes that have been through here. Its calls must not count twice.
fn has_probes(bytes: &[u8]) -> bool {
    bytes.windows(probe::CLASS.len()).any(|window| window == probe::CLASS.as_bytes())
}

fn wait_kind(method: &MethodInfo<'_>) -> Option<WaitKind> {
    let name = method.name();
    VIRTUAL_THREAD_WAITS.into_iter().find(|(waiting, _)| *waiting == name).map(|(_, kind)| kind)
}

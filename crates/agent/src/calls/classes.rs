//! Plans one recording's probes for a class, and remembers which methods have them.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, OnceLock};

use callreel_control::RecordOptions;
use callreel_model::Method;
use callreel_model::note::{Mode, Note, Skipped, Timing};
use callreel_recorder::raw::lock;
use callreel_recorder::{LimitReached, Tracer};
use callreel_rewrite::{Class, ClassPlan, MethodInfo, Probes, Resumable};

use super::waiting_methods::WaitProbes;
use crate::labels::libraries::{self, Role};
use crate::methods::{Fingerprint, Fingerprints, Methods};
use crate::probe_rules::{ClassName, ProbeRules};
use crate::recording::Recording;
use crate::{probe, untraceable};

#[derive(Default)]
struct Seen {
    probed: HashMap<u32, Probed>,
    has_probed_jdk: bool,
    skipped: HashSet<Fingerprint>,
    skipped_counts: SkippedCounts,
}

struct Probed {
    class: Arc<str>,
    /// The user asked for its times.
    is_pinned: bool,
    is_singled_out: bool,
    is_removed: bool,
    /// The id of its stretches after a suspension, which are counted when it is.
    resumed: Option<u32>,
}

#[derive(Clone, Copy, Default)]
pub struct SkippedCounts {
    pub classes: u64,
    pub methods: u64,
}

/// What the options ask for in one class.
#[derive(Default)]
pub struct Choice {
    pub chosen: Vec<Chosen>,
    /// A method's index, or none for the whole class, and the reason.
    pub skipped: Vec<(Option<usize>, String)>,
}

pub struct Chosen {
    pub index: usize,
    pub method: Method,
    is_always_timed: bool,
    is_singled_out: bool,
    /// A bit for each trigger that names it.
    triggers: u32,
}

impl Chosen {
    fn is_pinned(&self) -> bool {
        self.is_always_timed || self.triggers != 0
    }
}

pub struct Classes {
    pub probe_rules: ProbeRules,
    /// Set if other probes than the usual ones are to be used.
    pub probes: OnceLock<Probes<'static>>,
    mode: Mode,
    is_adaptive: bool,
    skip_trivial: bool,
    has_labels: bool,
    wait_probes: WaitProbes,
    java_version: u32,
    seen: Mutex<Seen>,
    fingerprints: Fingerprints,
}

impl Classes {
    pub fn new(options: &RecordOptions, java_version: u32) -> Self {
        Self {
            probe_rules: ProbeRules::new(options),
            probes: OnceLock::new(),
            mode: options.mode,
            is_adaptive: options.timing == Timing::Adaptive,
            skip_trivial: options.skip_trivial,
            has_labels: options.labels,
            wait_probes: WaitProbes::of(options),
            java_version,
            seen: Mutex::default(),
            fingerprints: Fingerprints::default(),
        }
    }

    pub fn wants(&self, class: ClassName<'_>) -> bool {
        self.wait_probes.are_in(class.name) || self.probe_rules.includes(class)
    }

    pub(super) fn plan(
        &self,
        recording: &Recording,
        name: ClassName<'_>,
        class: &Class<'_>,
    ) -> Option<ClassPlan<'static>> {
        // Another agent may redefine a class with bytes that have been through here. Its calls must not count twice.
        if class.calls_into(probe::CALL_CLASSES) {
            return None;
        }
        let Choice { chosen, mut skipped } = self.choose(name, class);
        let ids = self.number(&recording.agent.methods, &recording.tracer, name, &chosen).unwrap_or_else(|limit| {
            skipped.push((None, limit.to_string()));
            HashMap::new()
        });
        for (index, reason) in skipped {
            self.skip(&recording.tracer, name.name, index.map(|index| &class.methods()[index]), &reason);
        }
        let has_traced_super = self.probe_rules.traces_constructors_of(&class.super_name().replace('/', "."));
        let around_super =
            if has_traced_super { probe::CALLS.around_super } else { Some(probe::AROUND_UNTRACED_SUPER) };
        let mut plan = class.plan_calls(|index| {
            let wait = self.wait_probes.id(name.name, &class.methods()[index]);
            let call =
                ids.get(&index).map(|id| (Probes { around_super, ..self.probes_for(class, index, &chosen) }, *id));
            call.or(wait.map(|id| (probe::WAITS, id)))
        });
        for chosen in &chosen {
            if let Some(resumable) = ids.get(&chosen.index).and_then(|id| self.resumable(recording, class, chosen, *id))
            {
                plan.follow_suspensions(chosen.index, resumable);
            }
        }
        Some(plan)
    }

    /// `None` unless Kotlin has compiled the method to a state machine.
    fn resumable(
        &self,
        recording: &Recording,
        class: &Class<'_>,
        chosen: &Chosen,
        id: u32,
    ) -> Option<Resumable<'static>> {
        let machine = class.state_machine(&class.methods()[chosen.index])?;
        let methods = &recording.agent.methods;
        let resumed_id = methods.id(&chosen.method.resumed()).ok()?;
        let awaited_ids = machine
            .awaited
            .iter()
            .map(|callee| callee.as_ref().and_then(|it| methods.id(it).ok()).unwrap_or(0))
            .collect();
        if chosen.is_pinned() {
            recording.tracer.watch(resumed_id, chosen.triggers);
        }
        let mut seen = lock(&self.seen);
        let first = seen.probed.get_mut(&id)?;
        first.resumed = Some(resumed_id);
        let later = Probed {
            class: first.class.clone(),
            is_pinned: true,
            is_singled_out: true,
            is_removed: false,
            resumed: None,
        };
        seen.probed.insert(resumed_id, later);
        let class = if self.mode == Mode::Auto { probe::AUTO_CALLS.class } else { probe::CLASS };
        Some(Resumable { machine, class, resumed_id, awaited_ids })
    }

    pub fn with_resumed(&self, method: u32) -> impl Iterator<Item = u32> + use<> {
        std::iter::once(method).chain(lock(&self.seen).probed.get(&method).and_then(|probed| probed.resumed))
    }

    /// Lists a method that could not take the probes that were planned.
    pub(super) fn skip_planned(&self, recording: &Recording, class: &str, method: &MethodInfo<'_>, reason: &str) {
        let names = Method {
            class: class.to_owned(),
            name: method.name(),
            signature: method.descriptor(),
            ..Method::default()
        };
        if let Some(id) = recording.agent.methods.find(&names) {
            lock(&self.seen).probed.remove(&id);
        }
        self.skip(&recording.tracer, class, Some(method), reason);
    }

    fn probes_for(&self, class: &Class<'_>, index: usize, chosen: &[Chosen]) -> Probes<'static> {
        let is_pinned = || chosen.iter().any(|chosen| chosen.index == index && chosen.is_pinned());
        match self.probes.get() {
            Some(probes) => *probes,
            None if self.mode == Mode::Auto => probe::AUTO_CALLS,
            None if self.is_adaptive && class.is_accessor(&class.methods()[index]) && !is_pinned() => probe::ACCESSORS,
            None => probe::CALLS,
        }
    }

    pub fn choose(&self, name: ClassName<'_>, class: &Class<'_>) -> Choice {
        let mut choice = Choice::default();
        if !self.probe_rules.includes(name) {
            return choice;
        }
        let members: Vec<_> = class.methods().iter().map(|method| (method.name(), method.descriptor())).collect();
        let rules = self.probe_rules.rules_for(name, &members);
        let source = class.source_file().unwrap_or_default();
        for (index, (method, member)) in class.methods().iter().zip(members).enumerate() {
            let is_always_timed = rules.always_times(&member);
            let triggers = rules.triggers(&member);
            let is_dull = || self.skip_trivial && method.is_trivial() && !is_always_timed && triggers == 0;
            if !method.has_code() || !rules.traces(&member) || is_dull() {
                continue;
            }
            if let Some(reason) = untraceable::reason_for_class(name.name).filter(|_| name.is_of_jdk) {
                return Choice { chosen: Vec::new(), skipped: vec![(None, reason.to_owned())] };
            }
            let reason = || untraceable::reason_for_method(name.name, &member.0, method, self.java_version);
            if let Some(reason) = name.is_of_jdk.then(reason).flatten() {
                choice.skipped.push((Some(index), reason.to_owned()));
                continue;
            }
            let carries_label = || {
                libraries::may_be_in(name)
                    && libraries::role_of(name.name, class, method).is_some_and(Role::carries_label)
            };
            let is_singled_out = rules.singles_out(&member) || self.has_labels && carries_label();
            let method =
                Method { class: name.name.to_owned(), name: member.0, signature: member.1, source: source.clone() };
            choice.chosen.push(Chosen { index, method, is_always_timed, is_singled_out, triggers });
        }
        choice
    }

    /// The id of each method that gets probes, by its index in the class.
    fn number(
        &self,
        methods: &Methods,
        tracer: &Tracer,
        name: ClassName<'_>,
        chosen: &[Chosen],
    ) -> Result<HashMap<usize, u32>, LimitReached> {
        let ids = chosen.iter().map(|chosen| methods.id(&chosen.method)).collect::<Result<Vec<_>, _>>();
        let ids = ids?;
        let class = Arc::<str>::from(name.name);
        let mut seen = lock(&self.seen);
        let mut by_index = HashMap::new();
        seen.has_probed_jdk |= name.is_of_jdk && !chosen.is_empty();
        for (chosen, id) in chosen.iter().zip(ids) {
            let is_pinned = chosen.is_pinned();
            let &Chosen { index, triggers, is_singled_out, .. } = chosen;
            if is_pinned {
                tracer.watch(id, triggers);
            }
            let probed = seen.probed.entry(id).or_insert_with(|| Probed {
                class: class.clone(),
                is_pinned,
                is_singled_out,
                is_removed: false,
                resumed: None,
            });
            by_index.extend((!probed.is_removed).then_some((index, id)));
        }
        Ok(by_index)
    }

    /// Whether the method has probes, or has had them in this recording.
    pub fn is_probed(&self, method: u32) -> bool {
        lock(&self.seen).probed.contains_key(&method)
    }

    /// Whether the method has probes, and the user has not asked for each of its calls.
    pub fn may_count(&self, method: u32) -> bool {
        lock(&self.seen).probed.get(&method).is_some_and(|it| !it.is_pinned && !it.is_singled_out && !it.is_removed)
    }

    pub fn class_of(&self, method: u32) -> Option<Arc<str>> {
        lock(&self.seen).probed.get(&method).map(|probed| probed.class.clone())
    }

    pub fn has_given_up(&self, method: u32) -> bool {
        lock(&self.seen).probed.get(&method).is_some_and(|probed| probed.is_removed)
    }

    /// Lists a class that cannot have the probes that it was given.
    pub fn skip_refused(&self, tracer: &Tracer, class: &str, reason: &str) {
        lock(&self.seen).probed.retain(|_, probed| *probed.class != *class);
        self.skip(tracer, class, None, reason);
    }

    pub fn has_probed_jdk(&self) -> bool {
        lock(&self.seen).has_probed_jdk
    }

    /// Leaves the method without probes from the next transforming on, and names its class. `None` if it must keep
    /// them, or has none.
    pub fn give_up(&self, method: u32) -> Option<Arc<str>> {
        let mut seen = lock(&self.seen);
        let probed = seen.probed.get_mut(&method).filter(|probed| !probed.is_pinned && !probed.is_removed)?;
        probed.is_removed = true;
        Some(probed.class.clone())
    }

    /// Lists a method, or a whole class, that was asked for and gets no probes.
    fn skip(&self, tracer: &Tracer, class: &str, method: Option<&MethodInfo<'_>>, reason: &str) {
        let method = method.map(|method| method.name() + &method.descriptor());
        let fingerprint = self.fingerprints.of((class, &method));
        let mut seen = lock(&self.seen);
        if seen.skipped.insert(fingerprint) {
            let counts = &mut seen.skipped_counts;
            *(if method.is_some() { &mut counts.methods } else { &mut counts.classes }) += 1;
            tracer.note(Note::Skipped(Skipped { class: class.to_owned(), method, reason: reason.to_owned() }));
        }
    }

    pub fn skipped_counts(&self) -> SkippedCounts {
        lock(&self.seen).skipped_counts
    }
}

//! Records calls through probes in the methods: traces them, counts them, or both.
//!
//! `classes` plans the probes, and `probes` installs the classes that they call. Their slow paths end in `threads`.

mod classes;
pub mod constructors;
mod counting;
mod exceptions;
mod inherited;
mod locks;
mod overhead;
mod probes;
mod suspensions;
mod threads;
mod waiting_methods;
mod waits;

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use callreel_control::Summary;
use callreel_model::note::Note;
use callreel_model::note::PatternMatches;
use callreel_recorder::raw::lock;
use callreel_rewrite::{Class, ClassPlan, SkipReason};

use crate::error::Result;
use crate::feature::{self, Feature};
use crate::jvm::{Jni, JvmMethod};
use crate::probe_rules::ClassName;
use crate::recording::Recording;
use crate::{probe, retransform};
pub use classes::{Choice, Classes};
pub use counting::{Counting, make_method_ids};
pub use exceptions::Sighting;
use inherited::StackPoller;
use locks::LockWatcher;
use overhead::Governor;
pub use probes::CallProbes;
pub use threads::NO_METHOD;
pub use threads::UNRECORDED;
use waits::FrameRoles;
pub use waits::WaitCause;

pub struct Calls {
    pub recording: Arc<Recording>,
    probes: &'static CallProbes,
    classes: Classes,
    /// Only in `--mode auto`.
    counting: Option<Counting>,
    stack_poller: Mutex<StackPoller>,
    governor: Option<Mutex<Governor>>,
    /// Threads may have calls under way that it has not seen begin.
    may_inherit: AtomicBool,
    probed: Mutex<HashMap<JvmMethod, Option<u32>>>,
    frame_roles: FrameRoles,
    lock_watcher: LockWatcher,
}

impl Calls {
    /// How the patterns have fared so far.
    pub fn scores(&self, jni: Option<Jni<'_>>) -> Vec<PatternMatches> {
        let names = |jni: Jni<'_>| {
            let classes = retransform::classes(self.recording.agent.jvmti, jni);
            classes.into_iter().map(|class| (class.name, class.is_of_jdk)).collect()
        };
        self.classes.probe_rules.scores(|| jni.map(|jni| jni.with_frame(names)).unwrap_or_default())
    }

    pub fn new(recording: Arc<Recording>, counting: Option<Counting>) -> Result<Self> {
        // A recording that counts keeps its limit by itself.
        let limit = recording.options.max_overhead.filter(|_| counting.is_none());
        Ok(Self {
            probes: CallProbes::get_or_create(recording.agent)?,
            classes: Classes::new(&recording.options, recording.agent.jvmti.java_version()),
            recording,
            counting,
            stack_poller: Mutex::default(),
            governor: limit.map(|limit| Governor::new(limit).into()),
            may_inherit: AtomicBool::new(false),
            probed: Mutex::default(),
            frame_roles: FrameRoles::default(),
            lock_watcher: LockWatcher::default(),
        })
    }

    pub fn current() -> Option<Arc<Self>> {
        feature::current()
    }

    /// The methods of a class that it traces.
    pub fn choose(&self, name: ClassName<'_>, class: &Class<'_>) -> Choice {
        self.classes.choose(name, class)
    }

    /// The method's id, if this recording has given it probes.
    fn probed_id(&self, jni: Jni<'_>, method: JvmMethod) -> Option<u32> {
        if let Some(known) = lock(&self.probed).get(&method) {
            return *known;
        }
        let agent = self.recording.agent;
        let id = agent.jvmti.describe(jni, method).and_then(|names| agent.methods.find(&names));
        let id = id.filter(|id| self.classes.is_probed(*id));
        *lock(&self.probed).entry(method).or_insert(id)
    }

    /// The leaf probes run code of the JDK, all of which they load as they start. So none of that may be traced.
    fn choose_probes(&self, jni: Jni<'_>) {
        let probe_rules = &self.classes.probe_rules;
        let is_traced_jdk =
            |class: &retransform::Loaded<'_>| class.is_of_jdk && probe_rules.includes(class.class_name());
        let traces_jdk = || {
            probe_rules.has_includes()
                && jni.with_frame(|jni| retransform::classes(self.recording.agent.jvmti, jni).iter().any(is_traced_jdk))
        };
        let is_exact = self.recording.tracer.is_plainly_exact();
        if is_exact && !traces_jdk() && self.probes.install_leaf_probes(jni) && !traces_jdk() {
            self.classes.probes.get_or_init(|| probe::LEAF_CALLS);
        }
    }

    fn next_round(&self) -> Option<Instant> {
        lock(&self.stack_poller).next().filter(|_| !self.recording.is_paused())
    }
}

impl Feature for Calls {
    fn start(self: Arc<Self>, jni: Jni<'_>) -> Result<()> {
        self.probes.install(jni)?;
        self.choose_probes(jni);
        let shortcomings = self.probes.shortcomings.get().filter(|_| self.recording.options.mode.traces_calls());
        for sentence in shortcomings.into_iter().flatten() {
            self.recording.note(Note::Warning(sentence.clone()));
        }
        self.counting.as_ref().map_or(Ok(()), |counting| counting.start(&self, jni))
    }

    fn wants(&self, class: ClassName<'_>) -> bool {
        self.classes.wants(class)
    }

    fn plan(&self, name: ClassName<'_>, class: &Class<'_>) -> Option<ClassPlan<'static>> {
        self.classes.plan(&self.recording, name, class)
    }

    fn on_skipped(&self, name: ClassName<'_>, class: &Class<'_>, method: usize, reason: SkipReason) {
        self.classes.skip_planned(&self.recording, name.name, &class.methods()[method], &reason.to_string());
    }

    fn on_refused(&self, class: ClassName<'_>, reason: &str) {
        self.classes.skip_refused(&self.recording.tracer, class.name, reason);
    }

    fn before_resume(&self) {
        self.may_inherit.store(true, SeqCst);
    }

    fn after_resume(&self, jni: Jni<'_>) {
        lock(&self.stack_poller).begin(self, jni);
    }

    fn next_task(&self) -> Option<Instant> {
        self.next_round().or(self.governor.as_ref().map(|_| Instant::now() + overhead::SHORTEST_WINDOW))
    }

    fn run_tasks(&self, jni: Jni<'_>) {
        if self.next_round().is_some_and(|due| due <= Instant::now()) {
            lock(&self.stack_poller).look_again(self, jni);
        }
        if let Some(governor) = &self.governor {
            lock(governor).step(self, jni);
        }
    }

    fn flush(&self, jni: Jni<'_>) {
        if let Some(counting) = &self.counting {
            counting.sampler.flush();
        }
        lock(&self.stack_poller).look_again(self, jni);
    }

    fn before_pause(&self, jni: Jni<'_>) {
        lock(&self.stack_poller).end(self, jni);
    }

    fn stop(&self) {
        self.lock_watcher.stop();
        if let Some(counting) = &self.counting {
            counting.stop();
        }
    }

    fn summarise(&self, jni: Option<Jni<'_>>, summary: &mut Summary) {
        summary.patterns.extend(self.scores(jni));
        let skipped = self.classes.skipped_counts();
        summary.skipped_classes = skipped.classes;
        summary.skipped_methods = skipped.methods;
    }
}

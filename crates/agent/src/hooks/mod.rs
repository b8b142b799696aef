//! Labels, hand-offs and `--watch`: hooks that are shown a call's arguments, and then its result.
//!
//! `sites` says what each hook is for, and `call` takes a hooked call from there to `http`, `jdbc`, `test`,
//! `tasks` and `watch`.

mod call;
mod conditions;
mod http;
mod jdbc;
mod lines;
mod loaded;
mod rules;
mod sites;
mod tasks;
mod test;
mod values_of_call;
mod watch;

use std::collections::HashSet;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use callreel_control::{RecordOptions, Summary, WatchedCalls};
use callreel_model::Method;
use callreel_model::note::Note;
use callreel_rewrite::{Class, ClassPlan, Hook, SkipReason};

use crate::calls::Calls;
use crate::error::Result;
use crate::feature::Feature;
use crate::jvm::{Jni, Jvmti};
use crate::labels::libraries::{self, JdbcStep, Role};
use crate::probe_rules::ClassName;
use crate::{hand_offs, probe};
pub use call::{begin, end};
use rules::{Rule, Watching};
use sites::{Site, SiteWatch};

pub use values_of_call::Ending;

const OUT_OF_SITES: &str = "This JVM has used all of its million hooks, so further methods get no labels or values.";

pub struct Hooks {
    calls: Arc<Calls>,
    /// Tells this recording's hooks from those that an earlier one could not take out.
    number: u64,
    watching: Arc<Watching>,

    /// The classes that were loaded at the start, and may have methods for labels.
    loaded: OnceLock<HashSet<String>>,
    /// Those that come from a file with a watched line.
    loaded_with_lines: OnceLock<HashSet<String>>,
}

impl Hooks {
    /// `None` if the recording needs no hooks.
    pub fn new(calls: Arc<Calls>) -> Option<Self> {
        let options = &calls.recording.options;
        let watching = Arc::new(Watching::new(options));
        (options.labels || follows_tasks(options) || !watching.rules.is_empty()).then(|| Self {
            number: sites::next_recording(),

            calls,
            watching,
            loaded: OnceLock::new(),
            loaded_with_lines: OnceLock::new(),
        })
    }

    pub fn take_calls(&self) -> WatchedCalls {
        self.watching.take_calls()
    }

    fn hooks_libraries(&self) -> bool {
        self.calls.recording.options.labels || follows_tasks(&self.calls.recording.options)
    }

    fn watches(&self, class: ClassName<'_>) -> bool {
        let mut patterns = self.watching.rules.iter().filter_map(|rule| rule.target.pattern());
        patterns.any(|pattern| pattern.matches_class(class.name)) && self.calls.wants(class)
    }

    fn site(&self, name: ClassName<'_>, class: &Class<'_>, index: usize, is_traced: bool) -> Option<u32> {
        let recording = &self.calls.recording;
        let info = &class.methods()[index];
        let keeps_raw = recording.options.raw_values;
        let role = libraries::may_be_in(name).then(|| libraries::role_of(name.name, class, info)).flatten();
        let role = role.filter(|role| match role {
            Role::Task(_) => follows_tasks(&recording.options),
            Role::Jdbc(JdbcStep::Bind) => recording.options.labels && keeps_raw,
            _ => recording.options.labels,
        });
        if role.is_none() && !is_traced {
            return None;
        }
        let source = class.source_file().unwrap_or_default();
        let method = Method { class: name.name.to_owned(), name: info.name(), signature: info.descriptor(), source };
        let parameters = class.parameters_of(info);
        let is_named = |rule: &&Arc<Rule>| rule.target.pattern().is_some_and(|pattern| pattern.matches(&method));
        // Each call through a bridge would count twice.
        let rules: Vec<_> =
            self.watching.rules.iter().filter(|_| is_traced && !info.is_bridge()).filter(is_named).collect();
        let watch = SiteWatch::new(&self.watching, &rules, &method, &parameters, None);
        self.watching.methods.fetch_add(watch.is_some().into(), Relaxed);
        let is_named = watch.is_some() || role?.carries_label();
        let id = if is_named { recording.agent.methods.id(&method).ok()? } else { 0 };
        let site = sites::add(self.number, &method, Site::new(&method, id, &parameters, role, keeps_raw, watch));
        if site.is_none() {
            recording.warn_once(OUT_OF_SITES);
        }
        site
    }
}

fn follows_tasks(options: &RecordOptions) -> bool {
    options.hand_offs && (options.labels || options.mode.traces_calls())
}

fn install(jvmti: Jvmti, jni: Jni<'_>) -> Result<()> {
    static INSTALLED: OnceLock<Result<()>> = OnceLock::new();
    let install = || {
        let class = jni.define_boot_class(&probe::adapted(probe::HOOK_CLASS_BYTES, jvmti.java_version())?);
        let works = class.is_some_and(|class| jvmti.bind_hooks(jni, class) && jni.initialise(class, c"bits", c"(D)J"));
        works.then_some(()).ok_or("the JVM refused the class of the hooks; try --no-labels --no-hand-offs".into())
    };
    INSTALLED.get_or_init(install).clone()
}

impl Feature for Hooks {
    fn start(self: Arc<Self>, jni: Jni<'_>) -> Result<()> {
        tasks::start(self.calls.recording.options.mode.traces_calls());
        sites::set_recording(Some(self.number));
        install(self.calls.recording.agent.jvmti, jni)
    }

    fn look_at_loaded(&self, jni: Jni<'_>) {
        self.loaded_with_lines.get_or_init(|| jni.with_frame(|jni| self.loaded_with_lines(jni)));
        if self.hooks_libraries() {
            self.loaded.get_or_init(|| jni.with_frame(|jni| loaded::for_labels(self.calls.recording.agent.jvmti, jni)));
        }
    }

    fn wants(&self, class: ClassName<'_>) -> bool {
        self.loaded.get().is_some_and(|loaded| loaded.contains(class.name) || libraries::is_named(class.name))
            || self.loaded_with_lines.get().is_some_and(|loaded| loaded.contains(class.name))
            || self.watches(class)
    }

    fn may_want(&self, class: ClassName<'_>) -> bool {
        self.hooks_libraries() && libraries::may_be_in(class) || self.watches(class) || self.may_have_line(class)
    }

    fn plan(&self, name: ClassName<'_>, class: &Class<'_>) -> Option<ClassPlan<'static>> {
        let traced = if self.watches(name) { self.calls.choose(name, class).chosen } else { Vec::new() };
        let mut is_any_hooked = false;
        let mut plan = class.plan_hooks(|index| {
            let site = self.site(name, class, index, traced.iter().any(|chosen| chosen.index == index))?;
            is_any_hooked = true;
            Some(Hook { class: probe::HOOK_CLASS, site })
        });
        is_any_hooked |= self.add_points(name, class, &mut plan);
        // Another agent may redefine a class with bytes that have been through here.
        (is_any_hooked && !class.calls_into(&[probe::HOOK_CLASS])).then_some(plan)
    }

    fn on_skipped(&self, name: ClassName<'_>, class: &Class<'_>, method: usize, reason: SkipReason) {
        let method = class.methods()[method].name();
        self.calls.recording.note(Note::Warning(format!("{}.{method} gets no labels or values: {reason}.", name.name)));
    }

    fn on_refused(&self, class: ClassName<'_>, reason: &str) {
        // A class that is traced is listed as skipped.
        if !self.calls.wants(class) {
            self.calls.recording.note(Note::Warning(format!("Calls of {} get no labels: {reason}.", class.name)));
        }
    }

    /// Tasks that have run during a pause must not leave their hand-offs to later runs of the same object.
    fn before_resume(&self) {
        hand_offs::clear();
    }

    fn stop(&self) {
        sites::set_recording(None);
        jdbc::forget_statements();
        hand_offs::clear();
    }

    fn summarise(&self, _: Option<Jni<'_>>, summary: &mut Summary) {
        summary.condition_errors = self.watching.condition_errors();
        summary.patterns.extend(self.line_scores());
        // On a server they are those of the container, which no one asks about.
        if tasks::skipped() > 0 && !tasks::has_seen_labels() {
            self.calls.recording.note(Note::Warning(format!(
                "{} hand-offs to other threads were not followed. Outside requests and tests, 50,000 are at once, and \
 then 1,000 a second. Their calls are recorded all the same.",
                tasks::skipped()
            )));
        }
        for sentence in
            summary.condition_errors.iter().map(|error| format!("Error in {error}")).chain(self.watching.finish())
        {
            self.calls.recording.note(Note::Warning(sentence));
        }
    }
}

//! Breakpoints for `serve --debug`. A probe at each stops the thread that comes there, if no other is stopped.
//!
//! `breakpoints` puts the probes in place, `stopping` is what a thread does at one, and `evaluation` reads the values
//! of a thread that is stopped.

mod activation;
mod breakpoints;
mod evaluation;
mod held;
mod stopping;

use std::collections::{BTreeSet, HashSet};
use std::sync::{Arc, Condvar, Mutex, OnceLock};
use std::time::Duration;

use callreel_control::{DebugRequest, DebugStatus, ExceptionPause, Reply};
use callreel_recorder::raw::lock;
use callreel_rewrite::{Class, ClassPlan, SkipReason};
use foldhash::HashMap;

use crate::error::Result;
use crate::feature::Feature;
use crate::jvm::{Heap, Jni, Jvmti};
use crate::probe;
use crate::probe_rules::ClassName;
use crate::recording::Recording;
use crate::values::shown::Shown;
use breakpoints::{Breakpoint, Site};
use stopping::Paused;

pub struct Debugger {
    recording: Arc<Recording>,
    heap: &'static Heap,
    longest_pause: Duration,
    /// Nothing calls into the JVM under it.
    state: Mutex<State>,
    resumed: Condvar,
}

#[derive(Default)]
struct State {
    breakpoints: Vec<Arc<Breakpoint>>,
    exceptions: ExceptionPause,
    undebuggable_packages: HashSet<String>,
    sites: HashMap<u32, Arc<Site>>,
    paused: Option<Arc<Paused>>,
    pauses: u64,
    expired_pauses: u64,
    has_ended: bool,
}

impl Debugger {
    pub fn new(recording: Arc<Recording>, longest_pause: Duration) -> Result<Self> {
        let heap = Heap::get(recording.agent.jvmti)?;
        Ok(Self { recording, heap, longest_pause, state: Mutex::default(), resumed: Condvar::new() })
    }

    /// `None` for a request that needs a Java thread. The heap may be too full for one, and a thread must go on anyway.
    pub fn answer_at_once(&self, request: &DebugRequest) -> Option<Reply> {
        let mut state = lock(&self.state);
        match *request {
            DebugRequest::Status => {
                let resolved =
                    state.breakpoints.iter().filter_map(|it| Some((it.id, it.location.get()?.clone()))).collect();
                let pause = state.paused.as_ref().map(|paused| paused.number);
                return Some(Reply::done(DebugStatus { pause, expired: state.expired_pauses, resolved }));
            }
            DebugRequest::Resume { pause } => {
                state.paused.take_if(|paused| paused.number == pause);
                self.resumed.notify_all();
            }
            DebugRequest::Debuggable { ref package, is_on: true } => _ = state.undebuggable_packages.remove(package),
            DebugRequest::Debuggable { ref package, .. } => _ = state.undebuggable_packages.insert(package.clone()),
            _ => return None,
        }
        Some(Reply::done(()))
    }

    pub fn answer(&self, jni: Jni<'_>, shown: &Shown<'_>, request: DebugRequest) -> Reply {
        match request {
            DebugRequest::Add { id, place } => Reply::of(self.add(jni, shown, id, place)),
            DebugRequest::Remove { id } => {
                self.restore(jni, self.remove(|other| other == id));
                Reply::done(())
            }
            DebugRequest::PauseOn(mode) => Reply::of(self.pause_on(jni, mode)),
            DebugRequest::Pause => Reply::done(self.paused().map(|paused| paused.describe(self.heap, jni, shown))),
            DebugRequest::Evaluate { scope, expression } => Reply::done(self.evaluate(jni, shown, scope, &expression)),
            other => self.answer_at_once(&other).unwrap_or_else(|| Reply::failed("no such request")),
        }
    }

    fn paused(&self) -> Option<Arc<Paused>> {
        lock(&self.state).paused.clone()
    }

    /// Lets the program go on at once, and returns the classes that still have probes.
    pub fn release(&self) -> BTreeSet<String> {
        let mut classes = self.remove(|_| true);
        let mut state = lock(&self.state);
        classes.extend(breakpoints::class_for(std::mem::take(&mut state.exceptions)).map(str::to_owned));
        state.undebuggable_packages.clear();
        state.sites.clear();
        state.paused = None;
        self.resumed.notify_all();
        classes
    }
}

fn install(jvmti: Jvmti, jni: Jni<'_>) -> Result<()> {
    static INSTALLED: OnceLock<Result<()>> = OnceLock::new();
    let install = || {
        let class = jni.define_boot_class(&probe::adapted(probe::DEBUG_CLASS_BYTES, jvmti.java_version())?);
        let works =
            class.is_some_and(|class| jvmti.bind_debugger(jni, class) && jni.initialise(class, c"bits", c"(D)J"));
        works.then_some(()).ok_or("the JVM refused the class of the debugger's probe".into())
    };
    INSTALLED.get_or_init(install).clone()
}

impl Feature for Debugger {
    fn start(self: Arc<Self>, jni: Jni<'_>) -> Result<()> {
        install(self.recording.agent.jvmti, jni)
    }

    fn wants(&self, class: ClassName<'_>) -> bool {
        let state = lock(&self.state);
        breakpoints::class_for(state.exceptions) == Some(class.name)
            || !class.is_of_jdk && state.breakpoints.iter().any(|breakpoint| breakpoint.may_be_in(class.name))
    }

    fn plan(&self, name: ClassName<'_>, class: &Class<'_>) -> Option<ClassPlan<'static>> {
        // Another agent may redefine a class with bytes that have been through here.
        (!class.calls_into(&[probe::DEBUG_CLASS])).then(|| self.plan_points(name.name, class))
    }

    fn on_skipped(&self, name: ClassName<'_>, _: &Class<'_>, _: usize, reason: SkipReason) {
        self.on_refused(name, &reason.to_string());
    }

    fn on_refused(&self, class: ClassName<'_>, reason: &str) {
        for breakpoint in lock(&self.state).breakpoints.iter().filter(|it| lock(&it.classes).contains(class.name)) {
            breakpoint.failure.get_or_init(|| format!("{} cannot take it: {reason}", class.name));
        }
    }

    fn stop(&self) {
        lock(&self.state).has_ended = true;
        self.release();
    }
}

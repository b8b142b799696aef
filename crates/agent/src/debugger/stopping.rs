//! What a thread does at a probe: it decides whether to stop, leaves its stack and variables, and waits.

use std::cell::Cell;
use std::sync::{Arc, PoisonError};

use callreel_control::{ExceptionPause, Location, MethodName, Pause};
use callreel_model::note::{Awaited, Note, Span, Wait, WaitKind};
use callreel_model::packages::is_platform;
use callreel_model::{Method, ThreadId, object};
use callreel_recorder::raw::lock;

use super::Debugger;
use super::breakpoints::{Purpose, Site};
use super::held::Held;
use crate::jvm::{self, Heap, Instance, Jni, Object, Objects, StackBuffer, Value};
use crate::values::shown::Shown;
use crate::values::{Arguments, is_secret_variable, places};
use crate::{retransform, untraceable};

thread_local! {
    /// Our own calls into the JVM may make exceptions.
    static IS_DECIDING: Cell<bool> = const { Cell::new(false) };
}

pub struct Paused {
    pub number: u64,
    thread: String,
    breakpoints: Vec<u64>,
    exception: Option<Held>,
    /// Innermost first, each with the id of its class.
    pub frames: Vec<(Location, u64)>,
    is_cut: bool,
    /// Of the innermost frame, with `this` first.
    pub variables: Vec<(String, Held)>,
}

/// A thread that has taken the one place for a stopped thread.
pub struct Stop {
    debugger: Arc<Debugger>,
    number: u64,
    /// Its id in a trace that has no probes to tell of waits.
    unprobed_thread: Option<ThreadId>,
}

impl Debugger {
    pub fn reach(self: Arc<Self>, site: u32, thread: Object<'_>, arguments: &Arguments<'_>) -> Option<Stop> {
        if jvm::is_own_thread() || retransform::is_retransforming() || IS_DECIDING.replace(true) {
            return None;
        }
        let paused = self.look(site, thread, arguments);
        IS_DECIDING.set(false);
        let mut paused = paused?;
        let jni = arguments.objects.jni;
        let fields = self.recording.agent.thread_fields.get()?;
        paused.thread = fields.name(jni, thread);
        let tid = (!self.recording.options.mode.traces_calls()).then(|| fields.tid(jni, thread));
        let unprobed_thread = tid.and_then(|tid| self.recording.thread_id(tid, || paused.thread.clone()));

        let mut state = lock(&self.state);
        // The client may have left, or another thread may have stopped, since the look.
        paused.breakpoints.retain(|id| state.breakpoints.iter().any(|breakpoint| breakpoint.id == *id));
        let is_wanted = if paused.exception.is_some() {
            state.exceptions != ExceptionPause::None
        } else {
            !paused.breakpoints.is_empty()
        };
        if !is_wanted || state.paused.is_some() || state.has_ended {
            return None;
        }
        state.pauses += 1;
        let number = state.pauses;
        state.paused = Some(Paused { number, ..paused }.into());
        drop(state);
        Some(Stop { debugger: self, number, unprobed_thread })
    }

    fn look(&self, site: u32, thread: Object<'_>, arguments: &Arguments<'_>) -> Option<Paused> {
        let (site, mut breakpoints) = {
            let state = lock(&self.state);
            let site = state.sites.get(&site).filter(|_| state.paused.is_none())?.clone();
            let breakpoints: Vec<_> =
                state.breakpoints.iter().filter(|breakpoint| breakpoint.is_at(&site)).cloned().collect();
            (site, breakpoints)
        };
        let jni = arguments.objects.jni;
        jni.expect_references(8 * site.variables.len() + 64);
        breakpoints.retain(|it| it.activation.as_ref().is_none_or(|only| only.is_called(self.heap, &site, arguments)));
        let exception = match site.purpose {
            Purpose::Entry | Purpose::Line => breakpoints.first().map(|_| None)?,
            Purpose::NewException => Some(arguments.this()?),
            Purpose::Uncaught => Some(arguments.at(*places(&site.variables).first()?)?.object()?.clone()),
        };
        let (mut frames, is_cut) = self.frames(jni, thread);
        if let Some(exception) = exception.as_ref().filter(|_| site.purpose == Purpose::NewException) {
            frames.drain(..frames.iter().take_while(|(at, _)| is_constructor_of(exception, at)).count());
        } else if let Some((top, _)) = frames.first_mut() {
            // The JVM forgets the names of a method once its class has been changed again.
            *top = site.location.clone();
        }
        if site.purpose != Purpose::Uncaught && !self.is_debuggable(&frames) {
            return None;
        }
        Some(Paused {
            number: 0,
            thread: String::new(),
            breakpoints: breakpoints.iter().map(|breakpoint| breakpoint.id).collect(),
            variables: if exception.is_some() { Vec::new() } else { variables(&site, arguments) },
            exception: exception.and_then(|exception| Held::of(jni, Value::Object(exception))),
            frames,
            is_cut,
        })
    }

    /// By the innermost frame of the program's own. What the JDK throws while it loads or links a class is its own affair.
    fn is_debuggable(&self, frames: &[(Location, u64)]) -> bool {
        let links =
            |at: &Location| at.method.class.contains("ClassLoader") || at.method.class.starts_with("java.lang.invoke.");
        let first = frames.iter().map(|(at, _)| at).find(|at| !is_platform(&at.method.class) || links(at));
        first.filter(|at| !is_platform(&at.method.class)).is_some_and(|at| {
            let package = at.method.class.rsplit_once('.').map_or("", |(package, _)| package);
            !lock(&self.state).undebuggable_packages.contains(package)
        })
    }

    /// Without those that Java's own stack traces hide. Also tells whether there are more.
    fn frames(&self, jni: Jni<'_>, thread: Object<'_>) -> (Vec<(Location, u64)>, bool) {
        let heap = self.heap;
        let mut buffer = StackBuffer::default();
        let stack = heap.stack(thread, &mut buffer);
        let describe = |jni: Jni<'_>, method, offset: usize| {
            let class = heap.declaring_class(jni, method)?;
            let Method { class: name, name: method_name, signature, source } = heap.jvmti.describe(jni, method)?;
            let is_adapter = name.starts_with("java.lang.invoke.") && name.ends_with("$Holder");
            (!(is_adapter || heap.jvmti.type_name(class)?.1 || untraceable::is_hidden(&name))).then_some(())?;
            let line =
                heap.lines(method).into_iter().filter(|(start, _)| *start <= offset).max().map_or(0, |(_, line)| line);
            let method = MethodName { class: name, name: method_name, descriptor: signature };
            Some((Location { method, source, line }, heap.class_id(class)?))
        };
        let frames =
            stack.methods().filter_map(|(method, frame)| jni.with_frame(|jni| describe(jni, method, frame.offset())));
        (frames.collect(), stack.is_cut())
    }
}

fn is_constructor_of(exception: &Instance<'_>, at: &Location) -> bool {
    at.method.name == "<init>" && exception.class.is_a(&at.method.class)
}

fn variables(site: &Site, arguments: &Arguments<'_>) -> Vec<(String, Held)> {
    let this = arguments.this().map(|this| ("this".to_owned(), Value::Object(this)));
    let others = site.variables.iter().zip(places(&site.variables));
    let others = others.filter_map(|(variable, place)| variable.name.clone().zip(arguments.at(place)));
    this.into_iter()
        .chain(others)
        .filter_map(|(name, value)| Some((name, Held::of(arguments.objects.jni, value)?)))
        .collect()
}

impl Stop {
    /// Returns once the thread is to go on.
    pub fn wait(self) {
        let Self { debugger, number, unprobed_thread } = self;
        let recording = &debugger.recording;
        let start_ns = recording.now_ns();
        let is_own = |paused: &Arc<Paused>| paused.number == number;
        let waited = debugger.resumed.wait_timeout_while(lock(&debugger.state), debugger.longest_pause, |state| {
            state.paused.as_ref().is_some_and(is_own)
        });
        let (mut state, _) = waited.unwrap_or_else(PoisonError::into_inner);
        if state.paused.take_if(|paused| is_own(paused)).is_some() {
            state.expired_pauses += 1;
        }
        drop(state);
        if let Some(thread) = unprobed_thread {
            let span = Span::between(start_ns, recording.now_ns());
            recording.note(Note::from(Wait {
                thread,
                kind: WaitKind::Breakpoint,
                span,
                method: None,
                stack: None,
                awaits: Awaited::Progress,
            }));
        }
    }
}

impl Paused {
    pub fn describe(&self, heap: &Heap, jni: Jni<'_>, shown: &Shown<'_>) -> Pause {
        let show = |held: &Held| shown.value(held.get(Objects { jvmti: heap.jvmti, jni })?);
        let variable = |(name, held): &(String, Held)| {
            Some((name.clone(), if self.is_secret(name) { object::Value::Redacted } else { show(held)? }))
        };
        Pause {
            number: self.number,
            thread: self.thread.clone(),
            breakpoints: self.breakpoints.clone(),
            exception: self.exception.as_ref().and_then(show),
            frames: self.frames.clone(),
            is_cut: self.is_cut,
            variables: self.variables.iter().filter_map(variable).collect(),
        }
    }

    pub fn is_secret(&self, variable: &str) -> bool {
        variable != "this" && is_secret_variable(variable, self.frames.first().map_or("", |(top, _)| &top.method.name))
    }
}

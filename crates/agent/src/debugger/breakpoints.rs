//! Where the program is to stop, and the probes there.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};

use callreel_control::{BreakAt, ExceptionPause, Location, MethodName, SourceFile};
use callreel_recorder::raw::lock;
use callreel_rewrite::{Class, ClassPlan, Hook, MethodInfo, Parameter, Where};

use super::Debugger;
use super::activation::Activation;
use crate::jvm::Jni;
use crate::probe;
use crate::retransform::{self, Loaded};
use crate::values::shown::Shown;

const MOST_BREAKPOINTS: usize = 100;
const NO_JDK: &str = "the JDK's own classes take no breakpoints, since the JVM's threads run them too";

/// For all recordings, since code with an old probe may still be running.
static LAST_SITE: AtomicU32 = AtomicU32::new(0);

pub struct Breakpoint {
    pub id: u64,
    target: Target,
    pub activation: Option<Activation>,
    /// Those that have its probe, or are to get it.
    pub classes: Mutex<BTreeSet<String>>,
    /// Of its first probe.
    pub location: OnceLock<Location>,
    pub failure: OnceLock<String>,
}

enum Target {
    Line(SourceFile, u32),
    Entries(Vec<MethodName>),
}

#[derive(PartialEq, Eq)]
pub struct Site {
    pub purpose: Purpose,
    pub location: Location,
    pub variables: Vec<Parameter>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Entry,
    Line,
    /// The end of a constructor of `Throwable`.
    NewException,
    /// Where a thread that an exception has ended calls its handler.
    Uncaught,
}

/// The one whose probe sees the exceptions.
pub fn class_for(mode: ExceptionPause) -> Option<&'static str> {
    match mode {
        ExceptionPause::None => None,
        ExceptionPause::Unhandled => Some("java.lang.Thread"),
        ExceptionPause::All => Some("java.lang.Throwable"),
    }
}

impl Breakpoint {
    pub fn may_be_in(&self, class: &str) -> bool {
        match &self.target {
            Target::Line(source, _) => source.may_hold(class),
            Target::Entries(methods) => methods.iter().any(|method| method.class == class),
        }
    }

    /// Where it stops in that method, if anywhere.
    fn place_in(&self, method: &MethodName, file: &str) -> Option<(Purpose, Where)> {
        match &self.target {
            Target::Line(source, line) => {
                (source.name == file && source.may_hold(&method.class)).then_some((Purpose::Line, Where::Line(*line)))
            }
            Target::Entries(methods) => methods.contains(method).then_some((Purpose::Entry, Where::Entry)),
        }
    }

    pub fn is_at(&self, Site { purpose, location, .. }: &Site) -> bool {
        let place = if *purpose == Purpose::Line { Where::Line(location.line) } else { Where::Entry };
        self.place_in(&location.method, &location.source) == Some((*purpose, place))
    }
}

impl Debugger {
    pub(super) fn add(&self, jni: Jni<'_>, shown: &Shown<'_>, id: u64, place: BreakAt) -> Result<(), String> {
        let (target, activation) = match place {
            BreakAt::Line(source, line) => (Target::Line(source, line), None),
            BreakAt::Entry(method) => (Target::Entries(vec![method]), None),
            BreakAt::Activation(object, method) => {
                let object = (shown.object_of)(jni, object).ok_or("the object has been collected")?;
                let (activation, methods) =
                    Activation::of(self.heap, jni, object, method).ok_or("the object cannot be read")?;
                (Target::Entries(methods), Some(activation))
            }
        };
        let (loaded, absence) = self.loaded_for(jni, &target)?;
        let (location, failure) = Default::default();
        let breakpoint =
            Arc::new(Breakpoint { id, target, activation, classes: loaded.clone().into(), location, failure });
        let mut state = lock(&self.state);
        if state.breakpoints.len() == MOST_BREAKPOINTS {
            return Err(format!("there may be {MOST_BREAKPOINTS} at most"));
        }
        state.breakpoints.push(breakpoint.clone());
        drop(state);
        let refusal = self.refresh(jni, &loaded);
        let absence = absence.filter(|_| breakpoint.location.get().is_none());
        let Some(failure) = refusal.or_else(|| breakpoint.failure.get().cloned()).or(absence) else { return Ok(()) };
        self.restore(jni, self.remove(|other| other == id));
        Err(failure)
    }

    /// The loaded classes that may have its code, and what to say if none has. A line can await the first class of its file.
    fn loaded_for(&self, jni: Jni<'_>, target: &Target) -> Result<(BTreeSet<String>, Option<String>), &'static str> {
        let heap = self.heap;
        let (classes, absence) = match target {
            Target::Entries(methods) => {
                let mut classes = retransform::classes(heap.jvmti, jni);
                classes.retain(|loaded| methods.iter().any(|method| method.class == loaded.name));
                (
                    classes,
                    Some("no class that is loaded has code for it: it may be abstract, native or inherited".to_owned()),
                )
            }
            Target::Line(source, line) => {
                let describe = |class| Loaded::describe(heap.jvmti, jni, class);
                let mut classes: Vec<_> = heap.classes_of(jni, source).into_iter().filter_map(describe).collect();
                let lines_of =
                    |loaded: &Loaded<'_>| heap.methods(loaded.class).into_iter().flat_map(|method| method.lines);
                let nearest =
                    classes.iter().flat_map(lines_of).min_by_key(|other| (other.abs_diff(*line), other < line));
                let advice = nearest.map_or(String::new(), |nearest| format!("; the nearest is {nearest}"));
                let absence = (!classes.is_empty())
                    .then(|| format!("no class that is loaded has code at {}:{line}{advice}", source.name));
                classes.retain(|loaded| !heap.is_linked(loaded.class) || lines_of(loaded).any(|other| other == *line));
                (classes, absence)
            }
        };
        if !classes.is_empty() && classes.iter().all(|loaded| loaded.is_of_jdk) {
            return Err(NO_JDK);
        }
        Ok((classes.into_iter().filter(|loaded| !loaded.is_of_jdk).map(|loaded| loaded.name).collect(), absence))
    }

    /// Returns the classes that have their probes.
    pub(super) fn remove(&self, is_it: impl Fn(u64) -> bool) -> BTreeSet<String> {
        let mut state = lock(&self.state);
        state.breakpoints.extract_if(.., |it| is_it(it.id)).flat_map(|it| lock(&it.classes).clone()).collect()
    }

    /// A probe that the JVM will not give up stops no thread, so a refusal does no harm.
    pub fn restore(&self, jni: Jni<'_>, classes: BTreeSet<String>) {
        self.refresh(jni, &classes);
    }

    pub(super) fn pause_on(&self, jni: Jni<'_>, mode: ExceptionPause) -> Result<(), String> {
        let before = std::mem::replace(&mut lock(&self.state).exceptions, mode);
        let classes = [before, mode].into_iter().filter(|_| before != mode).filter_map(class_for).map(str::to_owned);
        let refusal = self.refresh(jni, &classes.collect());
        refusal.inspect(|_| lock(&self.state).exceptions = ExceptionPause::None).map_or(Ok(()), Err)
    }

    /// Tells of a class that the JVM refused.
    fn refresh(&self, jni: Jni<'_>, classes: &BTreeSet<String>) -> Option<String> {
        classes.first()?;
        let refusal =
            retransform::now_and_later(self.recording.agent.jvmti, jni, |class| classes.contains(class.name)).pop()?;
        Some(format!("{} cannot be changed: {}", refusal.class, refusal.reason))
    }

    pub(super) fn plan_points(&self, name: &str, class: &Class<'_>) -> ClassPlan<'static> {
        let (breakpoints, exceptions) = {
            let state = lock(&self.state);
            (state.breakpoints.clone(), state.exceptions)
        };
        let source = class.source_file().unwrap_or_default();
        let mut plan = class.plan_hooks(|_| None);
        for (index, info) in class.methods().iter().enumerate() {
            let method = MethodName { class: name.to_owned(), name: info.name(), descriptor: info.descriptor() };
            let for_exceptions = exception_place(exceptions, info).filter(|_| class_for(exceptions) == Some(name));
            let mut places: Vec<_> = for_exceptions.into_iter().collect();
            for place in breakpoints.iter().filter_map(|breakpoint| breakpoint.place_in(&method, &source)) {
                // A bridge has the line of its class.
                let is_misplaced = info.is_bridge() && place.0 == Purpose::Line;
                if !places.contains(&place) && !is_misplaced {
                    places.push(place);
                }
            }
            for (purpose, point) in places
                .into_iter()
                .flat_map(|(purpose, at)| class.points(info, at).into_iter().map(move |it| (purpose, it)))
            {
                let location = Location { method: method.clone(), source: source.clone(), line: point.line };
                let site = Site { purpose, location, variables: point.variables.clone() };
                for breakpoint in breakpoints.iter().filter(|breakpoint| breakpoint.is_at(&site)) {
                    lock(&breakpoint.classes).insert(name.to_owned());
                    breakpoint.location.get_or_init(|| site.location.clone());
                }
                plan.add_point(index, point, Hook { class: probe::DEBUG_CLASS, site: self.number(site) });
            }
        }
        plan
    }

    fn number(&self, site: Site) -> u32 {
        let sites = &mut lock(&self.state).sites;
        let known = sites.iter().find(|(_, known)| ***known == site).map(|(number, _)| *number);
        let number = known.unwrap_or_else(|| LAST_SITE.fetch_add(1, Relaxed));
        sites.entry(number).or_insert_with(|| site.into());
        number
    }
}

fn exception_place(mode: ExceptionPause, method: &MethodInfo<'_>) -> Option<(Purpose, Where)> {
    match mode {
        ExceptionPause::None => None,
        ExceptionPause::Unhandled => {
            method.is_named("dispatchUncaughtException").then_some((Purpose::Uncaught, Where::Entry))
        }
        ExceptionPause::All => method.is_named("<init>").then_some((Purpose::NewException, Where::BeforeReturns)),
    }
}

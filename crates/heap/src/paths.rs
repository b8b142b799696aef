//! The shortest path from a root to an object, in the names of fields.

use std::fmt;

use crate::error::HeapError;
use crate::heap::Heap;
use crate::hprof::{Dump, Link, RootKind};

/// Of a longer path, half as many are kept at each end.
const MOST_STEPS: usize = 60;
const THREAD_LOCAL_VALUE: &str = "java.lang.ThreadLocal$ThreadLocalMap$Entry.value";

/// How a path comes to its next object.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Via {
    /// With the method of a local variable, and the thread's name.
    Root(RootKind, Option<String>, Option<String>),
    /// The root that is the class of this name.
    Class(String),
    /// With the class that declares it.
    Field(String),
    Element(u32),
    Other(&'static str),
    Omitted(usize),
}

#[derive(Clone, Debug)]
pub struct Step {
    pub(crate) via: Via,
    pub object: u32,
}

impl fmt::Display for Step {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match &self.via {
            Via::Root(kind, method, thread) => {
                let thread = thread.as_deref().unwrap_or("without a name");
                match (kind, method) {
                    (RootKind::Thread, _) => write!(out, "thread {thread}"),
                    (RootKind::Local, Some(method)) => write!(out, "a local variable of {method} on thread {thread}"),
                    (RootKind::Local | RootKind::JniLocal, _) => write!(out, "a local variable on thread {thread}"),
                    (RootKind::JniGlobal, _) => write!(out, "a global reference of native code"),
                    (RootKind::Monitor, _) => write!(out, "a lock in use"),
                    (RootKind::Class | RootKind::Runtime, _) => write!(out, "the runtime"),
                }
            }
            Via::Class(name) => write!(out, "class {name}"),
            Via::Field(name) => write!(out, "{name}"),
            Via::Element(index) => write!(out, "[{index}]"),
            Via::Other(what) => write!(out, "<{what}>"),
            Via::Omitted(count) => write!(out, "({count} more steps)"),
        }
    }
}

/// A static field names its class, so that needs no step of its own.
pub(crate) fn texts(path: &[Step]) -> Vec<String> {
    let starts_at_static = matches!(path, [Step { via: Via::Class(_), .. }, Step { via: Via::Field(_), .. }, ..]);
    path[starts_at_static.into()..].iter().map(Step::to_string).collect()
}

impl Dump {
    pub(crate) fn via(&self, link: Link) -> Via {
        let named =
            |class: u32, field: &str| Via::Field(format!("{}.{field}", self.census.class_names[class as usize]));
        match link {
            Link::Field { class, field, .. } => {
                named(class, &self.classes[class as usize].fields[usize::from(field)].name)
            }
            Link::Static { class, field } => {
                named(class, &self.classes[class as usize].statics[usize::from(field)].0.name)
            }
            Link::Element(index) => Via::Element(index),
            Link::Class => Via::Other("class"),
            Link::Superclass => Via::Other("superclass"),
            Link::Loader => Via::Other("loader"),
            Link::Constant => Via::Other("constant"),
        }
    }

    pub(crate) fn method_of(&self, frame: Option<usize>) -> Option<String> {
        frame.map(|frame| format!("{}.{}", self.frames[frame].0, self.frames[frame].1))
    }
}

impl Heap {
    /// From the root. Empty if nothing holds the object.
    pub fn path(&self, object: u32) -> Result<Vec<Step>, HeapError> {
        let upward = self.parents.path(object);
        let omitted = upward.clone().count().saturating_sub(MOST_STEPS);
        let mut with_parents = upward.clone().zip(upward.map(Some).skip(1).chain([None]));
        let mut steps = Vec::new();
        while let Some((object, parent)) = with_parents.next() {
            let via = match parent {
                Some(_) if omitted > 0 && steps.len() == MOST_STEPS / 2 => {
                    with_parents.nth(omitted - 1);
                    Via::Omitted(omitted + 1)
                }
                Some(parent) => self.link(parent, object)?,
                None => self.root(object)?,
            };
            steps.push(Step { via, object });
        }
        steps.reverse();
        Ok(steps)
    }

    /// The static field that holds the `ThreadLocal` under which the path finds its value.
    pub(crate) fn thread_local(&self, path: &[Step]) -> Option<String> {
        let value =
            path.iter().rposition(|step| matches!(&step.via, Via::Field(name) if name == THREAD_LOCAL_VALUE))?;
        let key = self.dump.field(path[value.checked_sub(1)?].object, "referent")?;
        Some(self.path(key).ok()?.last()?.to_string())
    }

    fn link(&self, from: u32, to: u32) -> Result<Via, HeapError> {
        let mut found = None;
        self.dump.each_reference(from, |link, target| {
            // Android has the class in a field too.
            if target == to && !link.is_weak() && found.is_none() {
                found = Some(link);
            }
        })?;
        Ok(found.map_or(Via::Other("unknown"), |link| self.dump.via(link)))
    }

    fn root(&self, object: u32) -> Result<Via, HeapError> {
        let dump = &self.dump;
        let root = dump.roots.iter().find(|root| root.object == object);
        Ok(match (dump.class_of_object(object), root) {
            (Some(class), _) => Via::Class(dump.census.class_names[class as usize].clone()),
            (None, Some(root)) => {
                let name = root
                    .thread
                    .and_then(|thread| dump.field(thread, "name"))
                    .map(|name| dump.reference(name))
                    .transpose()?;
                Via::Root(root.kind, dump.method_of(root.frame), name.and_then(|name| name.text))
            }
            (None, None) => Via::Root(RootKind::Runtime, None, None),
        })
    }
}

//! Lists the classes that are loaded already, and has the JVM pass them through the agent again.

pub mod changed;
pub mod hot_patches;
pub mod late_classes;
pub mod queue;
pub mod workarounds;

use std::cell::Cell;
use std::ffi::CString;
use std::sync::{Mutex, MutexGuard};

use callreel_recorder::raw::lock;
use callreel_rewrite::Class;

use self::late_classes::Identity;
use self::workarounds::Repaired;
use crate::error::{Error, Result};
use crate::jvm::{self, Jni, Jvmti, Object};
use crate::probe;
use crate::probe_rules::ClassName;

/// The JVM pauses the program once for each batch, for a time that grows with it.
const BATCH_CLASSES: usize = 100;
const UNLINKABLE: &str = "the JVM cannot link it, as when a class that it needs is absent";

thread_local! {
    static IS_RETRANSFORMING: Cell<bool> = const { Cell::new(false) };
    static IS_ASKING_LOADER: Cell<bool> = const { Cell::new(false) };
}

pub struct Loaded<'a> {
    pub class: Object<'a>,
    pub name: String,
    pub is_of_jdk: bool,
    loader: Option<Object<'a>>,
}

impl<'a> Loaded<'a> {
    pub fn describe(jvmti: Jvmti, jni: Jni<'a>, class: Object<'a>) -> Option<Self> {
        let name = jvmti.class_name(class)?;
        let loader = jvmti.loader_of(jni, class);
        Some(Self { class, name, is_of_jdk: is_jdk_loader(jvmti, jni, loader), loader })
    }

    pub fn class_name(&self) -> ClassName<'_> {
        ClassName { name: &self.name, is_of_jdk: self.is_of_jdk }
    }

    pub fn identity(&self, jvmti: Jvmti) -> Identity {
        (self.name.clone(), self.loader.map(|loader| jvmti.hash_code(loader)))
    }

    /// The JVM would link it too, but only after rebuilding its bytes. These come out corrupt if another thread links
    /// it meanwhile (JDK-8277444).
    pub fn link(&self, jvmti: Jvmti, jni: Jni<'_>) -> Result<()> {
        (jvmti.is_linked(self.class) || jvmti.link(jni, self.class)).then_some(()).ok_or(Error::Unable(UNLINKABLE))
    }

    fn refusal(&self, error: Error) -> Refusal {
        let reason = workarounds::take_objection().map_or(error, Error::Unable);
        Refusal { class: self.name.clone(), is_of_jdk: self.is_of_jdk, reason }
    }
}

/// Each class that can be changed.
pub fn classes<'a>(jvmti: Jvmti, jni: Jni<'a>) -> Vec<Loaded<'a>> {
    let describe = |class| Loaded::describe(jvmti, jni, class);
    jvmti.loaded_classes(jni).into_iter().filter(|class| jvmti.is_modifiable(*class)).filter_map(describe).collect()
}

pub fn is_jdk_loader(jvmti: Jvmti, jni: Jni<'_>, loader: Option<Object<'_>>) -> bool {
    const JDK_LOADERS: [&str; 5] = [
        "jdk.internal.loader.ClassLoaders$PlatformClassLoader",
        "jdk.internal.reflect.DelegatingClassLoader",
        "sun.misc.Launcher$ExtClassLoader",
        "sun.reflect.DelegatingClassLoader",
        "sun.reflect.misc.MethodUtil",
    ];
    let is_listed = |class| jvmti.class_name(class).is_some_and(|name| JDK_LOADERS.contains(&name.as_str()));
    loader.is_none_or(|loader| jni.class_of(loader).is_some_and(is_listed))
}

/// Whether code of the loader can call the probes that `bytes` name. One with a list of allowed classes may refuse.
pub fn can_reach_probes(jvmti: Jvmti, jni: Jni<'_>, loader: Option<Object<'_>>, bytes: &[u8]) -> bool {
    const APP_LOADERS: [&str; 2] =
        ["jdk.internal.loader.ClassLoaders$AppClassLoader", "sun.misc.Launcher$AppClassLoader"];
    let is_of_app = |class| jvmti.class_name(class).is_some_and(|name| APP_LOADERS.contains(&name.as_str()));
    let Some(loader) = loader.filter(|loader| !jni.class_of(*loader).is_some_and(is_of_app)) else { return true };
    // Asking runs the loader's code, which may define further classes.
    if IS_ASKING_LOADER.replace(true) {
        return true;
    }
    let names = Class::parse(bytes).map(|class| class.classes_named(probe::NAME_START)).unwrap_or_default();
    let is_found = |name: &String| {
        let name = CString::new(name.replace('/', ".")).unwrap_or_default();
        jni.with_frame(|jni| {
            jni.class_for_name(loader, &name).is_some_and(|class| jvmti.loader_of(jni, class).is_none())
        })
    };
    let are_found = names.iter().all(is_found);
    IS_ASKING_LOADER.set(false);
    are_found
}

/// A class that the JVM would not retransform.
pub struct Refusal {
    pub class: String,
    pub is_of_jdk: bool,
    pub reason: Error,
}

impl Refusal {
    pub fn class_name(&self) -> ClassName<'_> {
        ClassName { name: &self.class, is_of_jdk: self.is_of_jdk }
    }
}

/// Whether this thread is inside one of the agent's retransformations, where it may run loaders and other agents.
pub fn is_retransforming() -> bool {
    IS_RETRANSFORMING.get()
}

/// Every retransformation needs one. Only one thread at a time has it, and the agent sees that thread's classes.
pub struct Turn {
    jvmti: Jvmti,
    _held: MutexGuard<'static, ()>,
}

impl Turn {
    pub fn take(jvmti: Jvmti) -> Self {
        static TURN: Mutex<()> = Mutex::new(());
        let _held = lock(&TURN);
        IS_RETRANSFORMING.set(true);
        // It fails only once the JVM has ended, and then so does all else.
        let _ = jvm::listen_for_retransformed(jvmti, true);
        Self { jvmti, _held }
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        let _ = jvm::listen_for_retransformed(self.jvmti, false);
        workarounds::finish();
        jvm::forget_last_environment();
        IS_RETRANSFORMING.set(false);
    }
}

/// Brings the classes that are wanted up to date: the loaded ones now, and those being loaded before they can run.
pub fn now_and_later(jvmti: Jvmti, jni: Jni<'_>, is_wanted: impl Fn(ClassName<'_>) -> bool) -> Vec<Refusal> {
    late_classes::outdate(&is_wanted);
    let refusals = now(jvmti, jni, is_wanted);
    queue::wait();
    refusals
}

/// The same for the loaded ones alone.
pub fn now(jvmti: Jvmti, jni: Jni<'_>, is_wanted: impl Fn(ClassName<'_>) -> bool) -> Vec<Refusal> {
    let _turn = Turn::take(jvmti);
    jni.with_frame(|jni| {
        let mut classes = classes(jvmti, jni);
        let mut refusals = Vec::new();
        hot_patches::review(jvmti, jni, &classes);
        classes.retain(|class| is_wanted(class.class_name()));
        for unlinked in classes.iter().filter(|loaded| !jvmti.is_linked(loaded.class)) {
            late_classes::note_current(unlinked.identity(jvmti), unlinked.is_of_jdk);
        }
        classes.retain(|loaded| {
            if jvm::is_exiting() {
                return false;
            }
            let outcome = loaded.link(jvmti, jni).err().map(Err).or_else(|| hot_patches::replay(jvmti, loaded));
            outcome.map(|outcome| refusals.extend(outcome.err().map(|reason| loaded.refusal(reason)))).is_none()
        });
        refusals.extend(in_batches(jvmti, &classes));
        refusals
    })
}

fn in_batches(jvmti: Jvmti, classes: &[Loaded<'_>]) -> Vec<Refusal> {
    let mut refusals = Vec::new();
    let mut batches: Vec<_> = classes.chunks(BATCH_CLASSES).rev().collect();
    while let Some(batch) = batches.pop().filter(|_| !jvm::is_exiting()) {
        workarounds::take_objection();
        match (jvmti.retransform(&batch.iter().map(|loaded| loaded.class).collect::<Vec<_>>()), batch) {
            (Ok(()), _) => {}
            (Err(error), [loaded]) => refusals.push(loaded.refusal(error.into())),
            // One refused class fails its whole batch.
            (Err(_), _) => batches.extend(batch.chunks(batch.len().div_ceil(2)).rev()),
        }
    }
    refusals
}

/// The class's new bytes, if it changes. `transform` adds the probes that are wanted now.
pub fn on_class_file(
    jvmti: Jvmti,
    name: ClassName<'_>,
    loader: Option<Object<'_>>,
    redefined: Option<Object<'_>>,
    bytes: &[u8],
    transform: impl FnOnce(&[u8]) -> Option<Vec<u8>>,
) -> Option<Vec<u8>> {
    match redefined {
        None => {
            let identity = (name.name.to_owned(), loader.map(|loader| jvmti.hash_code(loader)));
            late_classes::note_current(identity, name.is_of_jdk);
            transform(bytes)
        }
        Some(_) if !is_retransforming() || jvm::is_deferred_class() => transform(bytes),
        Some(class) => match workarounds::repair(jvmti, class, bytes) {
            Repaired::Unchanged => transform(bytes),
            Repaired::Changed(repaired) => transform(&repaired).or(Some(repaired)),
            Repaired::Refused(unacceptable) => Some(unacceptable),
        },
    }
}

//! Lists the classes that are loaded already, and has the JVM pass them through the agent again.

use std::collections::HashSet;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};

use callreel_recorder::raw::lock;

use crate::jvm::{self, Jni, Jvmti, Object};
use crate::selection::ClassName;

/// The JVM pauses the program once for each batch, for a time that grows with it.
const BATCH_CLASSES: usize = 100;
/// A class is listed as loaded only some time after it has passed through the agent.
const LOADING_TIME: Duration = Duration::from_millis(50);

pub struct Loaded<'a> {
    pub class: Object<'a>,
    pub name: String,
    pub is_of_jdk: bool,
    loader: Option<Object<'a>>,
}

impl Loaded<'_> {
    pub fn class_name(&self) -> ClassName<'_> {
        ClassName { name: &self.name, is_of_jdk: self.is_of_jdk }
    }

    fn identity(&self, jvmti: Jvmti) -> (String, Option<i32>) {
        (self.name.clone(), self.loader.map(|loader| jvmti.hash_code(loader)))
    }
}

/// Each class that can be changed.
pub fn classes<'a>(jvmti: Jvmti, jni: Jni<'a>) -> Vec<Loaded<'a>> {
    let describe = |class| {
        let (name, loader) = (jvmti.class_name(class)?, jvmti.loader_of(jni, class));
        Some(Loaded { class, name, is_of_jdk: is_jdk_loader(jvmti, jni, loader), loader })
    };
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

/// A class that the JVM would not retransform.
pub struct Refusal {
    pub class: String,
    pub reason: String,
}

/// Retransforms the loaded classes that are wanted.
pub fn retransform(jvmti: Jvmti, jni: Jni<'_>, is_wanted: impl Fn(ClassName<'_>) -> bool) -> Vec<Refusal> {
    jni.with_frame(|jni| {
        let mut wanted = classes(jvmti, jni);
        wanted.retain(|class| is_wanted(class.class_name()));
        in_batches(jvmti, &wanted)
    })
}

/// The same in a running program, where a class may have slipped past the agent and not be listed yet.
pub fn retransform_with_stragglers(
    jvmti: Jvmti,
    jni: Jni<'_>,
    is_wanted: impl Fn(ClassName<'_>) -> bool,
) -> Vec<Refusal> {
    let (mut done, started) = (HashSet::new(), Instant::now());
    let mut pass = |jni: Jni<'_>| {
        let mut wanted = classes(jvmti, jni);
        wanted.retain(|class| is_wanted(class.class_name()) && !done.contains(&class.identity(jvmti)));
        done.extend(wanted.iter().map(|class| class.identity(jvmti)));
        in_batches(jvmti, &wanted)
    };
    let mut refusals = jni.with_frame(&mut pass);
    std::thread::sleep(LOADING_TIME.saturating_sub(started.elapsed()));
    refusals.extend(jni.with_frame(&mut pass));
    refusals
}

fn in_batches(jvmti: Jvmti, classes: &[Loaded<'_>]) -> Vec<Refusal> {
    let mut refusals = Vec::new();
    let mut batches: Vec<_> = classes.chunks(BATCH_CLASSES).rev().collect();
    while let Some(batch) = batches.pop().filter(|_| !jvm::is_exiting()) {
        match (jvmti.retransform(&batch.iter().map(|loaded| loaded.class).collect::<Vec<_>>()), batch) {
            (Ok(()), _) => {}
            (Err(error), [loaded]) => refusals.push(Refusal { class: loaded.name.clone(), reason: error.to_string() }),
            // One refused class fails its whole batch.
            (Err(_), _) => batches.extend(batch.chunks(batch.len().div_ceil(2)).rev()),
        }
    }
    refusals
}

/// Whether a class that the agent leaves as it is must still be handed back as if it had changed.
///
/// HotSpot merges each new constant pool into the old one, and appends every NaN, since none equals another. JDK 21 and
/// later also forget the original bytes of a class that no agent changes, and next time start from the merged pool. Its
/// NaNs would then triple with each recording, until one merge blocked the program for minutes.
pub fn must_stay_cached(bytes: &[u8]) -> bool {
    callreel_rewrite::has_nan_constant(bytes)
}

/// The names of the classes that may not have their original code.
#[derive(Default)]
pub struct Changed {
    names: Mutex<HashSet<String>>,
    under_way: AtomicUsize,
}

impl Changed {
    /// Runs `change`, which gives the class's new bytes if it has any.
    pub fn note(&self, class: &str, change: impl FnOnce() -> Option<Vec<u8>>) -> Option<Vec<u8>> {
        self.under_way.fetch_add(1, SeqCst);
        let bytes = change();
        if bytes.is_some() {
            lock(&self.names).insert(class.to_owned());
        }
        self.under_way.fetch_sub(1, SeqCst);
        bytes
    }

    /// The agent must have stopped changing classes. Those that are refused stay noted, for the next time.
    pub fn restore(&self, jvmti: Jvmti, jni: Jni<'_>) {
        let asked = Instant::now();
        while self.under_way.load(SeqCst) > 0 && asked.elapsed() < 20 * LOADING_TIME {
            std::thread::sleep(Duration::from_millis(1));
        }
        let names = std::mem::take(&mut *lock(&self.names));
        if names.is_empty() {
            return;
        }
        let refusals = retransform_with_stragglers(jvmti, jni, |class| names.contains(class.name));
        lock(&self.names).extend(refusals.into_iter().map(|refusal| refusal.class));
    }
}

//! Keeps what other agents have redefined, on the JDKs that would undo it.
//!
//! Once an agent has changed a class, the JVM keeps the bytes from before, and each retransformation starts from them.
//! Before JDK 20 a redefinition does not replace those bytes (JDK-7124710). So from the agent's first change on, also
//! between recordings, each redefinition is noted here. Such a class is then redefined again instead of retransformed.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use callreel_recorder::raw::lock;

use crate::error::{Error, Result};
use crate::jvm::{Jni, Jvmti, Object, Redefiner};
use crate::retransform::Loaded;

const FIRST_JAVA_THAT_KEEPS_THEM: u32 = 20;
/// How long a redefinition that has not taken effect may still be under way.
const REDEFINING_TIME: Duration = Duration::from_secs(1);

/// By the name and hash code of the class, which thus can be unloaded.
static PATCHES: Mutex<BTreeMap<(String, i32), Patch>> = Mutex::new(BTreeMap::new());

thread_local! {
    static REPLAYED: Cell<Option<Arc<[u8]>>> = const { Cell::new(None) };
}

#[derive(Default)]
struct Patch {
    in_effect: Option<Arc<[u8]>>,
    offer: Option<Offer>,
}

/// Agents see a redefinition before the JVM accepts or refuses it.
struct Offer {
    bytes: Arc<[u8]>,
    redefinitions_before: Option<i32>,
    made: Instant,
}

impl Patch {
    fn resolve_offer(&mut self, redefinitions: Option<i32>) {
        let accepted = self.offer.take().filter(|offer| offer.redefinitions_before != redefinitions);
        self.in_effect = accepted.map(|offer| offer.bytes).or(self.in_effect.take());
    }

    fn may_be_under_way(&self, redefinitions: Option<i32>) -> bool {
        let is_open = |offer: &Offer| offer.redefinitions_before == redefinitions;
        self.offer.as_ref().is_some_and(|offer| is_open(offer) && offer.made.elapsed() < REDEFINING_TIME)
    }
}

/// The bytes to go on with, if they are others.
pub fn on_redefinition(jvmti: Jvmti, jni: Jni<'_>, class: Object<'_>, bytes: &[u8]) -> Option<Arc<[u8]>> {
    // Agents that cannot retransform have changed these bytes already, and what they did this time must not count.
    if let Some(replayed) = REPLAYED.take() {
        return Some(replayed);
    }
    let key = (jvmti.class_name(class)?, jvmti.hash_code(class));
    let redefinitions = jni.redefinitions(class);
    let mut patches = lock(&PATCHES);
    let patch = patches.entry(key).or_default();
    patch.resolve_offer(redefinitions);
    patch.offer = Some(Offer { bytes: bytes.into(), redefinitions_before: redefinitions, made: Instant::now() });
    None
}

/// Must come before each change of classes, with all that are loaded.
pub fn review(jvmti: Jvmti, jni: Jni<'_>, classes: &[Loaded<'_>]) {
    if redefiner(jvmti).is_none() {
        return;
    }
    let mut unloaded: BTreeSet<_> = lock(&PATCHES).keys().cloned().collect();
    let names: BTreeSet<_> = unloaded.iter().map(|(name, _)| name.clone()).collect();
    for loaded in classes.iter().filter(|loaded| names.contains(&loaded.name)) {
        let key = key(jvmti, loaded);
        let may_be_under_way = |now| lock(&PATCHES).get(&key).is_some_and(|patch| patch.may_be_under_way(now));
        while may_be_under_way(jni.redefinitions(loaded.class)) {
            std::thread::sleep(Duration::from_millis(2));
        }
        let redefinitions = jni.redefinitions(loaded.class);
        if let Some(patch) = lock(&PATCHES).get_mut(&key) {
            patch.resolve_offer(redefinitions);
        }
        unloaded.remove(&key);
    }
    // A class that was patched just now may be newer than the list.
    let is_fresh = |patch: &Patch| patch.offer.as_ref().is_some_and(|offer| offer.made.elapsed() < REDEFINING_TIME);
    lock(&PATCHES).retain(|key, patch| !unloaded.contains(key) || is_fresh(patch));
}

/// Passes the class through the agents, starting from its patch. `None` if it has none.
pub fn replay(jvmti: Jvmti, loaded: &Loaded<'_>) -> Option<Result<()>> {
    let redefiner = redefiner(jvmti).filter(|_| !lock(&PATCHES).is_empty())?;
    let key = key(jvmti, loaded);
    let bytes = lock(&PATCHES).get(&key)?.in_effect.clone()?;
    REPLAYED.set(Some(bytes.clone()));
    let outcome = redefiner.redefine(loaded.class, &bytes);
    REPLAYED.take();
    Some(outcome.map_err(Error::from))
}

fn key(jvmti: Jvmti, loaded: &Loaded<'_>) -> (String, i32) {
    (loaded.name.clone(), jvmti.hash_code(loaded.class))
}

fn redefiner(jvmti: Jvmti) -> Option<Redefiner> {
    (jvmti.java_version() < FIRST_JAVA_THAT_KEEPS_THEM).then(|| Redefiner::get(jvmti))?
}

//! Catches the classes that were being loaded while the agent changed the loaded ones.
//!
//! The JVM lists a class only once its superclasses are loaded, which can be any time after agents have seen its bytes.
//! None of its code runs before it is linked, so that is when the agent looks whether it is out of date.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::Instant;

use callreel_recorder::raw::lock;

use crate::agent::Agent;
use crate::feature::Features;
use crate::jvm::{self, Jni, Jvmti};
use crate::probe_rules::ClassName;
use crate::retransform::Loaded;
use crate::retransform::queue;
use crate::untraceable;

/// A class's name, and its loader's hash code.
pub type Identity = (String, Option<i32>);

/// Some classes are never linked, and a program may go on making such ones.
const MOST_UNLINKED: usize = 1 << 15;

/// Those that the agent has seen. Any other was under way before the agent listened, or has been forgotten.
static UNLINKED: Mutex<BTreeMap<Identity, Unlinked>> = Mutex::new(BTreeMap::new());

struct Unlinked {
    is_of_jdk: bool,
    is_outdated: bool,
    seen: Instant,
}

/// The agent is about to give the class the probes that are wanted now.
pub fn note_current(identity: Identity, is_of_jdk: bool) {
    if untraceable::is_hidden(&identity.0) {
        return;
    }
    let mut unlinked = lock(&UNLINKED);
    if unlinked.len() == MOST_UNLINKED {
        let mut times: Vec<_> = unlinked.values().map(|unlinked| unlinked.seen).collect();
        let middle = *times.select_nth_unstable(MOST_UNLINKED / 2).1;
        unlinked.retain(|_, unlinked| unlinked.seen > middle);
    }
    unlinked.insert(identity, Unlinked { is_of_jdk, is_outdated: false, seen: Instant::now() });
}

/// Must come after the probes that these classes are to get have changed, and before the loaded ones are listed.
pub fn outdate(is_concerned: impl Fn(ClassName<'_>) -> bool) {
    for ((name, _), unlinked) in lock(&UNLINKED).iter_mut() {
        unlinked.is_outdated |= is_concerned(ClassName { name, is_of_jdk: unlinked.is_of_jdk });
    }
}

/// After a recording, only a class that still has its probes is worth listening for.
pub fn rest(jvmti: Jvmti) {
    let mut unlinked = lock(&UNLINKED);
    unlinked.retain(|_, unlinked| unlinked.is_outdated);
    let is_any_left = !unlinked.is_empty();
    drop(unlinked);
    let _ = jvm::listen_for_linking(jvmti, is_any_left);
}

pub fn on_link(agent: &'static Agent, jni: Jni<'_>, class: jvm::Object<'_>) -> Option<()> {
    let loaded = Loaded::describe(agent.jvmti, jni, class)?;
    let features = Features::changing_classes();
    let identity = loaded.identity(agent.jvmti);
    let seen = lock(&UNLINKED).remove(&identity);
    let is_wanted = || features.as_ref().is_some_and(|features| features.want(loaded.class_name()));
    if seen.map_or_else(is_wanted, |seen| seen.is_outdated) {
        queue::request(agent.jvmti, loaded.name, queue::Cause::LinkedLate);
        queue::hold_up_program(&features?.recording);
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_oldest_of_too_many_unlinked_classes_are_forgotten() {
        let identity = |loader: usize| ("Script".to_owned(), Some(loader as i32));
        (0..=MOST_UNLINKED).for_each(|loader| note_current(identity(loader), false));
        let unlinked = lock(&UNLINKED);
        assert!(unlinked.len() < MOST_UNLINKED && !unlinked.contains_key(&identity(0)));
        assert!(unlinked.contains_key(&identity(MOST_UNLINKED - 1)) && unlinked.contains_key(&identity(MOST_UNLINKED)));
    }
}

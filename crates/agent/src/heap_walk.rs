//! What a walk over the heap must know of the classes beforehand, since it cannot ask the JVM meanwhile.

use callreel_model::object::{is_permanent_loader, is_weak_field};
use foldhash::{HashMap, HashSet};

use crate::jvm::{Heap, Jni, Object, Reference, ReferenceKind};

/// By their tags.
pub struct WalkedClasses(HashMap<u64, WalkedClass>);

pub struct WalkedClass {
    pub id: u64,
    /// Nothing can unload it.
    pub is_permanent: bool,
    weak_fields: Vec<u32>,
}

impl WalkedClasses {
    pub fn list(heap: &Heap, jni: Jni<'_>, mut tag: impl FnMut(Object<'_>) -> Option<u64>) -> Self {
        let mut describe = |jni: Jni<'_>, class: Object<'_>| {
            let loader =
                heap.jvmti.loader_of(jni, class).and_then(|loader| heap.jvmti.type_name(jni.class_of(loader)?));
            let is_permanent = loader.is_none_or(|(name, _)| is_permanent_loader(&name));
            let weak_fields = weak_fields(heap, jni, class);
            Some((tag(class)?, WalkedClass { id: heap.class_id(class)?, is_permanent, weak_fields }))
        };
        Self(jni.with_frame(|jni| {
            let classes = heap.jvmti.loaded_classes(jni).into_iter();
            classes.filter_map(|class| jni.with_frame(|jni| describe(jni, class))).collect()
        }))
    }

    pub fn get(&self, tag: u64) -> Option<&WalkedClass> {
        self.0.get(&tag)
    }

    /// Whether it leaves its target to the collector.
    pub fn is_weak(&self, reference: &Reference<'_>) -> bool {
        let ReferenceKind::Field(index) = reference.kind else { return false };
        self.get(reference.from_class).is_some_and(|class| class.weak_fields.contains(&index))
    }
}

/// JVMTI counts the fields of all a class's interfaces first, and then those of its superclasses from the top.
fn weak_fields(heap: &Heap, jni: Jni<'_>, class: Object<'_>) -> Vec<u32> {
    let jvmti = heap.jvmti;
    let mut pending = [vec![class], jvmti.ancestors(jni, class)].concat();
    let is_reference =
        |top: &Object<'_>| jvmti.type_name(*top).is_some_and(|(name, _)| name == "java.lang.ref.Reference");
    let Some(reference) = pending.iter().copied().nth_back(1).filter(is_reference) else { return Vec::new() };
    let mut seen = HashSet::default();
    let mut before = 0;
    while let Some(class) = pending.pop() {
        for interface in jvmti.interfaces(jni, class).into_iter().filter(|it| seen.insert(heap.class_id(*it))) {
            before += heap.fields(interface).len() as u32;
            pending.push(interface);
        }
    }
    (before..)
        .zip(heap.fields(reference))
        .filter(|(_, field)| is_weak_field(&field.name))
        .map(|(index, _)| index)
        .collect()
}

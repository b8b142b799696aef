//! Turns the JVM's frames into the stack that a user would name, and decides whether a probe saw a new object.

use std::hash::BuildHasher;
use std::sync::{Mutex, RwLock};

use callreel_model::MethodId;
use callreel_recorder::raw::lock;
use foldhash::HashMap;
use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::stack_ids::StackIds;
use super::{NewObject, read, write};
use crate::jvm::{Frame, Heap, JvmMethod, Object, RawStack, StackBuffer};
use crate::untraceable;

/// The known sites are forgotten when they hold this many frames, of 16 bytes each.
const MOST_KEPT_FRAMES: usize = 1 << 20;
/// Code that makes an object for its caller, by the start of `class.method`.
const MACHINERY: [&str; 8] = [
    "jdk.internal.reflect.",
    "sun.reflect.",
    "java.lang.reflect.Constructor.newInstance",
    "java.lang.reflect.Array.",
    "java.lang.Class.newInstance",
    "java.lang.Object.clone",
    "sun.misc.Unsafe.allocateInstance",
    "jdk.internal.misc.Unsafe.allocate",
];

/// How the agent learns of an object.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum AllocationKind {
    Constructed,
    /// `clone()` is about to be called on the object that the probe has.
    Cloning,
    SuperCloning,
    Deserialised,
    Unconstructed,
    /// By the JVM's event.
    Reported,
}

impl AllocationKind {
    /// As the probe class numbers them.
    pub const PROBED: [Self; 5] =
        [Self::Constructed, Self::Cloning, Self::SuperCloning, Self::Deserialised, Self::Unconstructed];
}

struct Site {
    class: u64,
    kind: AllocationKind,
    frames: Box<[Frame]>,
    /// `None` if the object is not new, or another probe counts it.
    stack: Option<u32>,
}

#[derive(Default)]
struct Known {
    sites: HashTable<Site>,
    frames: usize,
}

#[derive(Clone, Copy)]
struct MethodFacts {
    /// `None` for a method that Java's own stack traces leave out.
    id: Option<MethodId>,
    class: u64,
    is_constructor: bool,
    is_machinery: bool,
}

#[derive(Default)]
pub struct Sites {
    known: RwLock<Known>,
    hasher: RandomState,
    methods: Mutex<HashMap<JvmMethod, MethodFacts>>,
    stack_ids: Mutex<StackIds>,
}

impl Sites {
    /// The id of the current stack in the trace, or `None` if there is nothing to count.
    pub fn stack_id(&self, new_object: &NewObject<'_>, class: u64, kind: AllocationKind) -> Option<u32> {
        let NewObject { heap, jni, thread, .. } = *new_object;
        let mut buffer = StackBuffer::default();
        let find = |frames: &[Frame]| {
            let is_it = |site: &Site| (site.class, site.kind, &site.frames[..]) == (class, kind, frames);
            read(&self.known).sites.find(self.hasher.hash_one((class, kind, frames)), is_it).map(|site| site.stack)
        };
        let fast_stack =
            (kind != AllocationKind::Reported).then(|| heap.fast_stack(jni, thread, &mut buffer)).flatten();
        if let Some(stack) = fast_stack.and_then(find) {
            return stack;
        }
        let raw = heap.stack(thread, &mut buffer);
        find(raw.frames()).unwrap_or_else(|| {
            let stack = jni.with_frame(|jni| self.resolve(&NewObject { jni, ..*new_object }, class, kind, &raw));
            self.remember(Site { class, kind, frames: raw.frames().into(), stack });
            stack
        })
    }

    /// New code has other offsets.
    pub fn forget(&self) {
        *write(&self.known) = Known::default();
    }

    fn remember(&self, site: Site) {
        let hash = |site: &Site| self.hasher.hash_one((site.class, site.kind, &site.frames[..]));
        let mut known = write(&self.known);
        if known.frames > MOST_KEPT_FRAMES {
            *known = Known::default();
        }
        known.frames += site.frames.len() + 1;
        known.sites.insert_unique(hash(&site), site, hash);
    }

    fn resolve(&self, new_object: &NewObject<'_>, class: u64, kind: AllocationKind, raw: &RawStack<'_>) -> Option<u32> {
        let NewObject { recording, heap, jni, .. } = *new_object;
        let frames = raw.methods().filter_map(|(method, frame)| Some((self.facts(new_object, method)?, method, frame)));
        let mut frames = frames.filter(|(facts, ..)| facts.id.is_some()).peekable();
        let reaches_root = |classes: Vec<Object<'_>>| {
            heap.implements(jni, new_object.class, c"java/lang/Cloneable") && !overrides_clone(heap, &classes)
        };
        let is_new = match (kind, frames.peek()) {
            (AllocationKind::Constructed, Some((facts, ..))) => facts.class == class,
            (AllocationKind::Cloning, _) => {
                reaches_root([vec![new_object.class], heap.jvmti.ancestors(jni, new_object.class)].concat())
            }
            (AllocationKind::SuperCloning, Some((_, caller, _))) => {
                reaches_root(heap.jvmti.ancestors(jni, heap.declaring_class(jni, *caller)?))
            }
            // Such a class is read through a constructor of its own.
            (AllocationKind::Deserialised, _) => !heap.implements(jni, new_object.class, c"java/io/Externalizable"),
            _ => true,
        };
        if !is_new {
            return None;
        }
        if kind == AllocationKind::Constructed {
            let delegates = |(facts, method, frame): &(MethodFacts, JvmMethod, Frame)| {
                let is_own = facts.is_constructor && facts.class == class;
                is_own && callreel_rewrite::is_delegation(&heap.code_of(*method), frame.offset())
            };
            frames.next();
            while frames.next_if(delegates).is_some() {}
        }
        let frames: Vec<_> =
            frames.skip_while(|(facts, ..)| facts.is_machinery).filter_map(|(facts, ..)| facts.id).collect();
        Some(lock(&self.stack_ids).id(&frames, raw.is_cut(), |note| recording.note(note)))
    }

    fn facts(&self, &NewObject { recording, heap, jni, .. }: &NewObject<'_>, method: JvmMethod) -> Option<MethodFacts> {
        if let Some(facts) = lock(&self.methods).get(&method) {
            return Some(*facts);
        }
        let facts = jni.with_frame(|jni| {
            let class = heap.declaring_class(jni, method)?;
            let names = recording.agent.jvmti.describe(jni, method)?;
            let is_adapter = names.class.starts_with("java.lang.invoke.") && names.class.ends_with("$Holder");
            let is_hidden = is_adapter || heap.jvmti.type_name(class)?.1 || untraceable::is_hidden(&names.class);
            let path = format!("{}.{}", names.class, names.name);
            Some(MethodFacts {
                class: heap.class_id(class)?,
                is_constructor: names.name == "<init>",
                is_machinery: MACHINERY.iter().any(|start| path.starts_with(start)),
                id: if is_hidden { None } else { recording.method_id(names) },
            })
        })?;
        Some(*lock(&self.methods).entry(method).or_insert(facts))
    }
}

/// `classes` end with `Object`. A call that an override takes makes no object itself, and the override has its own probes.
fn overrides_clone(heap: &Heap, classes: &[Object<'_>]) -> bool {
    let methods = classes.iter().rev().skip(1).flat_map(|class| heap.methods(*class));
    methods.into_iter().any(|method| method.name == "clone" && method.descriptor == "()Ljava/lang/Object;")
}

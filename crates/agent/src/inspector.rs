//! Answers one connection's questions about single objects. Their ids go with it, and with them what they cost.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use callreel_control::{Inspection, Instances, Referrer, Reply};
use callreel_model::object::WalkedReference;
use foldhash::{HashMap, HashSet};

use crate::error::{Context, Result};
use crate::heap_walk::WalkedClasses;
use crate::jvm::{Heap, Jni, Jvmti, Object, Objects, ReferenceKind, Tags, Value};
use crate::values::shown::{Shown, fields};

/// For all connections, so that a stale id never names another object.
static LAST_ID: AtomicU32 = AtomicU32::new(0);

pub struct Inspector {
    heap: &'static Heap,
    ids: Tags,
}

fn new_id() -> Option<u64> {
    LAST_ID.fetch_update(Relaxed, Relaxed, |last| last.checked_add(1)).ok().map(|last| u64::from(last) + 1)
}

impl Inspector {
    pub fn new(jvmti: Jvmti) -> Result<Self> {
        Ok(Self { heap: Heap::get(jvmti)?, ids: Tags::new(jvmti)? })
    }

    pub fn answer(&self, jni: Jni<'_>, inspection: Inspection) -> Result<Reply> {
        jni.with_frame(|jni| {
            let objects = Objects { jvmti: self.heap.jvmti, jni };
            Ok(match inspection {
                Inspection::Instances { class_id, most } => Reply::done(self.instances(objects, class_id, most)?),
                Inspection::Details { id, page } => {
                    let instance = self.object(jni, id).and_then(|object| objects.instance(object));
                    Reply::done(instance.and_then(|instance| self.show(|shown| shown.details(&instance, page))))
                }
                Inspection::Referrers(pairs) => Reply::done(self.referrers(objects, &pairs)),
            })
        })
    }

    pub fn show<T>(&self, work: impl FnOnce(&Shown<'_>) -> T) -> T {
        work(&Shown {
            heap: self.heap,
            id_of: &|object| self.ids.of(object, new_id),
            object_of: &|jni, id| self.object(jni, id),
        })
    }

    fn object<'a>(&self, jni: Jni<'a>, id: u64) -> Option<Object<'a>> {
        self.ids.find(jni, &[id]).pop().map(|(_, object)| object)
    }

    /// A walk, since an iteration over the heap would also hand out objects that are dead.
    fn instances(&self, objects: Objects<'_>, class_id: u64, most: usize) -> Result<Instances> {
        const WANTED: u64 = 1 << 40;
        const OTHER: u64 = WANTED + 1;
        let marks = Tags::new(self.heap.jvmti)?;
        let mut new_tags = 1..;
        let classes = WalkedClasses::list(self.heap, objects.jni, |class| marks.of(class, || new_tags.next()));
        let mut count = 0;
        // Objects that stand for classes need their tags.
        let mut wanted_classes = Vec::new();
        let mut seen_classes = HashSet::default();
        marks.follow_references(&mut |reference| {
            let is_strong = !classes.is_weak(&reference);
            let is_instance = is_strong && classes.get(reference.to_class).is_some_and(|class| class.id == class_id);
            match *reference.to {
                tag if !is_instance || tag >= WANTED || tag != 0 && !seen_classes.insert(tag) => return is_strong,
                0 => *reference.to = if count < most { WANTED } else { OTHER },
                tag => wanted_classes.extend((count < most).then_some(tag)),
            }
            count += 1;
            true
        })?;
        let found = marks.find(objects.jni, &[&wanted_classes[..], &[WANTED]].concat());
        let refer = |(_, object)| {
            objects
                .jni
                .with_frame(|jni| self.show(|shown| shown.reference(&Objects { jni, ..objects }.instance(object)?)))
        };
        Ok(Instances { count: count as u64, first: found.into_iter().filter_map(refer).collect() })
    }

    fn referrers(&self, objects: Objects<'_>, pairs: &[(u64, u64)]) -> Vec<Referrer> {
        let ids: Vec<_> = pairs.iter().map(|(from, _)| *from).collect();
        let found: HashMap<_, _> = self.ids.find(objects.jni, &ids).into_iter().collect();
        let describe = |jni: Jni<'_>, &(from, to): &(u64, u64)| {
            let instance = Objects { jni, ..objects }.instance(*found.get(&from)?)?;
            let holds =
                |value: &Value<'_>| value.object().is_some_and(|it| self.ids.of(it.object, || None) == Some(to));
            let field = fields(&instance).into_iter().find(|(_, value)| holds(value)).map(|(name, _)| name);
            Some((self.show(|shown| shown.reference(&instance))?, field))
        };
        pairs.iter().map(|pair| objects.jni.with_frame(|jni| describe(jni, pair))).collect()
    }

    pub fn walk(&self, jni: Jni<'_>, file: File) -> Result<()> {
        // The program would stand still for as long as a pipe's reader liked.
        file.metadata()?.is_file().then_some(()).ok_or("a walk needs a plain file")?;
        let classes = WalkedClasses::list(self.heap, jni, |class| self.ids.of(class, new_id));
        let mut out = BufWriter::with_capacity(1 << 20, file);
        let mut rooted = HashSet::default();
        let mut outcome = Ok(());
        self.ids.follow_references(&mut |reference| {
            if *reference.to == 0 && outcome.is_ok() {
                outcome = new_id().map(|id| *reference.to = id).ok_or_else(|| io::Error::other("all ids are used up"));
            }
            let is_weak = classes.is_weak(&reference);
            let mut walked = WalkedReference {
                from: reference.from as u32,
                to: *reference.to as u32,
                class_id: classes.get(reference.to_class).map_or(0, |class| class.id as u32),
                words: reference.to_bytes.div_ceil(WalkedReference::WORD_BYTES) as u32,
                place: match reference.kind {
                    _ if is_weak => WalkedReference::WEAK,
                    ReferenceKind::Element(index) => index,
                    ReferenceKind::Local => WalkedReference::LOCAL,
                    _ => WalkedReference::FIELD,
                },
            };
            // As in a dump, a class that cannot be unloaded is a root, whatever refers to it.
            if classes.get(*reference.to).is_some_and(|class| class.is_permanent) {
                if !rooted.insert(*reference.to) {
                    return outcome.is_ok();
                }
                walked = WalkedReference { from: 0, place: WalkedReference::FIELD, ..walked };
            }
            if outcome.is_ok() {
                outcome = out.write_all(&walked.to_bytes());
            }
            outcome.is_ok() && walked.place != WalkedReference::WEAK
        })?;
        outcome.and_then(|()| out.flush()).context("cannot write the heap's references")
    }
}

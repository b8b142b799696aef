//! Follows the recorded objects through weak references, and finds those that are still reachable at the end.

use std::mem::take;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use callreel_model::note::{Allocation, Note, Survivor};
use callreel_recorder::raw::lock;
use foldhash::HashSet;

use crate::error::Result;
use crate::heap_walk::WalkedClasses;
use crate::jvm::{Heap, Jni, Object, Tags, WeakObject};
use crate::recording::Recording;

/// Of about 80 bytes each.
const MOST_FOLLOWED: usize = 4_000_000;
const PURGE_INTERVAL: Duration = Duration::from_millis(250);
const TOO_MANY: &str = "--live follows at most 4,000,000 objects at a time, and left some out, so its figures are lower \
                        bounds. Use --alloc-sample, or record for a shorter time.";

type Followed = Vec<(WeakObject, Allocation)>;

#[derive(Default)]
pub struct Survivors {
    /// The program's threads take only this lock, under which nothing calls into the JVM.
    fresh: Mutex<Followed>,
    older: Mutex<Older>,
    count: AtomicUsize,
    /// Each with its class and its stack.
    unfollowed: Mutex<HashSet<(u32, Option<u32>)>>,
}

#[derive(Default)]
struct Older {
    followed: Followed,
    /// The collector's count at the last purge.
    pauses: u64,
    next_purge: Option<Instant>,
}

impl Survivors {
    /// A clone is recorded before it exists, and so has no `object`.
    pub fn follow(&self, recording: &Recording, jni: Jni<'_>, object: Option<Object<'_>>, allocation: Allocation) {
        let Some(object) = object else {
            lock(&self.unfollowed).insert((allocation.class, allocation.stack));
            return;
        };
        match (self.count.load(Relaxed) < MOST_FOLLOWED).then(|| WeakObject::new(jni, object)).flatten() {
            Some(weak) => {
                self.count.fetch_add(1, Relaxed);
                lock(&self.fresh).push((weak, allocation));
            }
            None => recording.warn_once(TOO_MANY),
        }
    }

    pub fn next_purge(&self) -> Instant {
        *lock(&self.older).next_purge.get_or_insert_with(|| Instant::now() + PURGE_INTERVAL)
    }

    /// Forgets the objects that have been collected.
    pub fn purge(&self, heap: &Heap, jni: Jni<'_>) {
        let mut older = lock(&self.older);
        let is_due = older.next_purge.take_if(|due| *due <= Instant::now()).is_some();
        if !is_due || std::mem::replace(&mut older.pauses, heap.pauses()) == older.pauses {
            return;
        }
        older.followed.extend(take(&mut *lock(&self.fresh)));
        let gone = older.followed.extract_if(.., |(weak, _)| weak.is(jni, None)).count();
        self.count.fetch_sub(gone, Relaxed);
        WeakObject::delete_dropped(jni);
    }

    /// A walk, since a forced collection would spare what soft references hold, and may hang while the JVM exits.
    pub fn write(&self, recording: &Recording, heap: &Heap, jni: Jni<'_>) -> Result<()> {
        let mut followed = take(&mut lock(&self.older).followed);
        followed.extend(take(&mut *lock(&self.fresh)));
        let tags = Tags::new(heap.jvmti)?;
        let mut new_tags = 1..;
        let mut tag = |object: Object<'_>| tags.of(object, || new_tags.next());
        let classes = WalkedClasses::list(heap, jni, &mut tag);
        let tagged =
            |(weak, allocation): (WeakObject, _)| Some((jni.with_frame(|jni| tag(weak.get(jni)?))?, allocation));
        let mut candidates: Vec<(u64, Allocation)> = followed.into_iter().filter_map(tagged).collect();
        let mut is_reached = vec![false; new_tags.start as usize];
        if !candidates.is_empty() {
            tags.follow_references(&mut |reference| {
                let is_strong = !classes.is_weak(&reference);
                is_reached[*reference.to as usize] |= is_strong;
                is_strong
            })?;
        }
        candidates.retain(|(tag, _)| is_reached[*tag as usize]);
        candidates.sort_by_key(|(_, allocation)| (allocation.thread, allocation.at_ns));
        let end = Allocation { at_ns: recording.now_ns(), ..Allocation::default() };
        let unfollowed =
            take(&mut *lock(&self.unfollowed)).into_iter().map(|(class, stack)| Allocation { class, stack, ..end });
        for allocation in candidates.into_iter().map(|(_, allocation)| allocation).chain(unfollowed).chain([end]) {
            recording.tracer.note_patiently(Note::from(Survivor { allocation }));
        }
        Ok(())
    }
}

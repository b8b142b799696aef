//! Finds the recorder of a Java thread, virtual or not, by its `Thread.tid`.
//!
//! Probes look up the offset of a slot in a cache, and check that the slot is their thread's. Threads can push each
//! other out of the cache, so a map has them all.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{io, ptr};

use callreel_model::ThreadId;
use callreel_recorder::raw::{MAX_THREADS, Slot, Zeroed};
use callreel_recorder::{ThreadRecorder, Tracer};

use crate::jvm::CurrentThread;

const CACHE_ENTRIES: usize = 1 << 16;
const SLOT_BYTES: u64 = size_of::<Slot>() as u64;
/// The offset of the slot that takes no events.
const UNRECORDED: u64 = 0;
/// The owner of a slot that was given up. Zero would match a thread that has no id yet.
const NOBODY: u64 = u64::MAX;

struct Known {
    slot_offset: u64,
    id: ThreadId,
    name: String,
}

pub struct Threads {
    cache: Zeroed<AtomicU32>,
    /// Recent threads that have ended or got no slot. If JDK classes are traced, an ended thread may still make calls.
    refused: Zeroed<AtomicU64>,
    by_tid: Mutex<HashMap<u64, Known>>,
}

impl Threads {
    pub fn new() -> io::Result<Self> {
        // SAFETY: zero is a valid integer.
        let (cache, refused) = unsafe { (Zeroed::new(CACHE_ENTRIES)?, Zeroed::new(CACHE_ENTRIES)?) };
        Ok(Self { cache, refused, by_tid: Mutex::default() })
    }

    pub fn cache_address(&self) -> usize {
        self.cache.as_ptr().expose_provenance()
    }

    /// The offset of the thread's slot. A thread gets one with its first traced call.
    pub fn find_or_add(&self, tracer: &Tracer, thread: &CurrentThread, name: impl FnOnce() -> String) -> u64 {
        // A native thread that is attaching runs its own constructor before it has an id.
        if thread.tid() == 0 || self.refused[cache_index(thread)].load(Relaxed) == thread.tid() {
            return UNRECORDED;
        }
        self.find(tracer, thread).unwrap_or_else(|| self.add(tracer, thread, name()))
    }

    fn add(&self, tracer: &Tracer, thread: &CurrentThread, name: String) -> u64 {
        let Ok(recorder) = tracer.thread(&name) else {
            self.refused[cache_index(thread)].store(thread.tid(), Relaxed);
            return UNRECORDED;
        };
        let (slot_offset, id) = (u64::from(recorder.slot_index()) * SLOT_BYTES, recorder.id());
        let slot = slot_at(tracer, slot_offset);
        slot.host.store(Box::into_raw(Box::new(recorder)).cast(), Relaxed);
        slot.owner.store(thread.tid(), Relaxed);
        self.map().insert(thread.tid(), Known { slot_offset, id, name });
        self.cache[cache_index(thread)].store(slot_offset as u32, Relaxed);
        slot_offset
    }

    /// Runs `work` if the thread has made a traced call.
    pub fn with_recorder<T>(
        &self,
        tracer: &Tracer,
        thread: CurrentThread,
        work: impl FnOnce(&mut ThreadRecorder) -> T,
    ) -> Option<T> {
        let slot_offset = self.find(tracer, &thread)?;
        with_recorder_at(tracer, thread, slot_offset, work)
    }

    pub fn end(&self, tracer: &Tracer, thread: CurrentThread, name: impl FnOnce() -> String) {
        self.refused[cache_index(&thread)].store(thread.tid(), Relaxed);
        let Some(known) = self.map().remove(&thread.tid()) else { return };
        let slot = slot_at(tracer, known.slot_offset);
        slot.owner.store(NOBODY, Relaxed);
        // SAFETY: `add` put a box here, only its thread gets this far, and the map no longer leads to it.
        let recorder = unsafe { Box::from_raw(slot.host.swap(ptr::null_mut(), Relaxed).cast::<ThreadRecorder>()) };
        let name = name();
        if name != known.name {
            recorder.rename(&name);
        }
    }

    /// Brings the name of any thread up to date.
    pub fn rename(&self, tracer: &Tracer, tid: u64, name: String) {
        let renamed = self.map().get(&tid).filter(|known| known.name != name).map(|known| known.id);
        if let Some(id) = renamed {
            tracer.rename_thread(id, name);
        }
    }

    fn find(&self, tracer: &Tracer, thread: &CurrentThread) -> Option<u64> {
        let entry = &self.cache[cache_index(thread)];
        let cached = entry.load(Relaxed).into();
        if slot_at(tracer, cached).owner.load(Relaxed) == thread.tid() {
            return Some(cached);
        }
        let slot_offset = self.map().get(&thread.tid())?.slot_offset;
        entry.store(slot_offset as u32, Relaxed);
        Some(slot_offset)
    }

    /// No call into the JVM is made under this lock, since the JVM may suspend a thread in any of them.
    fn map(&self) -> MutexGuard<'_, HashMap<u64, Known>> {
        self.by_tid.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Runs `work` if the slot that holds `offset` is this thread's. Bits above the slots' range are ignored.
#[inline]
pub fn with_recorder_at<T>(
    tracer: &Tracer,
    thread: CurrentThread,
    offset: u64,
    work: impl FnOnce(&mut ThreadRecorder) -> T,
) -> Option<T> {
    let slot = slot_at(tracer, offset);
    if slot.owner.load(Relaxed) != thread.tid() {
        return None;
    }
    // SAFETY: a slot holds its owner's recorder, or null. Only that thread passes the test above, and it
    // gave up its one `CurrentThread` to get here, so this is the only reference.
    unsafe { slot.host.load(Relaxed).cast::<ThreadRecorder>().as_mut() }.map(work)
}

fn cache_index(thread: &CurrentThread) -> usize {
    thread.tid() as usize % CACHE_ENTRIES
}

#[inline]
fn slot_at(tracer: &Tracer, offset: u64) -> &Slot {
    &tracer.board().slots[(offset / SLOT_BYTES % u64::from(MAX_THREADS)) as usize]
}

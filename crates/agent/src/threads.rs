//! Finds the recorder of a Java thread, virtual or not, by its `Thread.tid`.
//!
//! Probes look in a cache whose entry for a thread is `tid << 28 | the offset of its slot`. Threads can push each
//! other out of it, so a map has them all.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{io, ptr};

use callreel_model::ThreadId;
use callreel_recorder::raw::{MAX_THREADS, Slot, Zeroed};
use callreel_recorder::{ThreadRecorder, Tracer};

use crate::jvm::CurrentThread;

const CACHE_ENTRIES: usize = 1 << 16;
const CACHE_TID_SHIFT: u32 = 28;
const SLOT_BYTES: u64 = size_of::<Slot>() as u64;
/// The offset of the slot that takes no events.
const UNRECORDED: u64 = 0;

struct Known {
    slot_offset: u64,
    id: ThreadId,
    name: String,
}

pub struct Threads {
    cache: Zeroed<AtomicU64>,
    by_tid: Mutex<HashMap<u64, Known>>,
}

impl Threads {
    pub fn new() -> io::Result<Self> {
        // SAFETY: zero is a valid integer.
        Ok(Self { cache: unsafe { Zeroed::new(CACHE_ENTRIES)? }, by_tid: Mutex::default() })
    }

    pub fn cache_address(&self) -> usize {
        self.cache.as_ptr().expose_provenance()
    }

    /// The offset of the thread's slot. A thread gets one with its first traced call.
    pub fn find_or_add(&self, tracer: &Tracer, thread: &CurrentThread, name: impl FnOnce() -> String) -> u64 {
        // A native thread that is attaching runs its own constructor before it has an id.
        if thread.tid() == 0 {
            return UNRECORDED;
        }
        self.find(thread).unwrap_or_else(|| {
            let name = name();
            let slot_offset = tracer.thread(&name).map_or(UNRECORDED, |recorder| {
                let (index, id) = (recorder.slot_index(), recorder.id());
                let slot = &tracer.board().slots[index as usize];
                slot.host.store(Box::into_raw(Box::new(recorder)).cast(), Relaxed);
                slot.owner.store(thread.tid(), Relaxed);
                let slot_offset = u64::from(index) * SLOT_BYTES;
                self.map().insert(thread.tid(), Known { slot_offset, id, name });
                slot_offset
            });
            self.remember(thread, slot_offset);
            slot_offset
        })
    }

    /// Runs `work` if the thread has made a traced call.
    pub fn with_recorder(&self, tracer: &Tracer, thread: CurrentThread, work: impl FnOnce(&mut ThreadRecorder)) {
        if let Some(slot_offset) = self.find(&thread) {
            with_recorder_at(tracer, thread, slot_offset, work);
        }
    }

    pub fn end(&self, tracer: &Tracer, thread: CurrentThread, name: impl FnOnce() -> String) {
        // If JDK classes are traced, a little traced code may still run. It must not bring the thread back.
        self.remember(&thread, UNRECORDED);
        let Some(known) = self.map().remove(&thread.tid()) else { return };
        let slot = slot_at(tracer, known.slot_offset);
        slot.owner.store(0, Relaxed);
        // SAFETY: `find_or_add` put a box here, only its thread gets this far, and the map no longer leads to it.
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

    fn find(&self, thread: &CurrentThread) -> Option<u64> {
        let cached = self.entry(thread).load(Relaxed) ^ thread.tid() << CACHE_TID_SHIFT;
        if cached >> CACHE_TID_SHIFT == 0 {
            return Some(cached);
        }
        let slot_offset = self.map().get(&thread.tid())?.slot_offset;
        self.remember(thread, slot_offset);
        Some(slot_offset)
    }

    fn remember(&self, thread: &CurrentThread, slot_offset: u64) {
        self.entry(thread).store(thread.tid() << CACHE_TID_SHIFT | slot_offset, Relaxed);
    }

    fn entry(&self, thread: &CurrentThread) -> &AtomicU64 {
        &self.cache[thread.tid() as usize % CACHE_ENTRIES]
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
    if thread.tid() == 0 || slot.owner.load(Relaxed) != thread.tid() {
        return None;
    }
    // SAFETY: a slot that has an owner holds that thread's recorder. Only that thread passes the test above, and it
    // gave up its one `CurrentThread` to get here, so this is the only reference.
    unsafe { slot.host.load(Relaxed).cast::<ThreadRecorder>().as_mut() }.map(work)
}

#[inline]
fn slot_at(tracer: &Tracer, offset: u64) -> &Slot {
    &tracer.board().slots[(offset / SLOT_BYTES % u64::from(MAX_THREADS)) as usize]
}

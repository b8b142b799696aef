//! The memory that a probe's fast path reads. The JVM's probe is Java code that depends on these exact layouts.
//!
//! An event is four bytes, stored at its thread's `pos` while `pos < limit`:
//! - an entry is `method << 2`, and needs `pos < limit & untimed[method]`;
//! - an exit is `key | action`, where the key is the low half of the address at which its entry was stored.
//!
//! Anything else takes the slow path, which reads the clock.

use std::mem::offset_of;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicI8, AtomicPtr, AtomicU32, AtomicU64};
use std::sync::{Arc, Mutex};
use std::{io, ptr};

use callreel_art::write::packets;
use callreel_model::{Method, MethodId};

use crate::buffer::{EVENT_BYTES, STAMP_BYTES, Stamp, StampKind, Tick, is_nearly_full};
use crate::clock::counter;
use crate::counters::Counters;
use crate::limits::{LimitReached, MAX_METHODS, MAX_THREADS};
use crate::os::{Zeroed, lock};

/// A method that was added to a tracer. It means nothing to another tracer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MethodKey(pub(crate) u32);

/// One thread's cursor. Processors fetch cache lines in pairs, so it fills two.
#[repr(C, align(128))]
pub struct Slot {
    /// The address of the next event.
    pub(crate) pos: AtomicU64,
    /// Zero sends the next event to the slow path.
    pub(crate) limit: AtomicU64,
    /// The address of the buffer's newest stamp, or of its end.
    pub(crate) stamps_start: AtomicU64,
    /// For the runtime: its id of the thread.
    pub owner: AtomicU64,
    /// A second `pos` and `limit` that stay zero. A timed call's exit is pointed here, so it needs no test of its own.
    closed: [u64; 2],
    /// The key of the buffer's first event.
    pub(crate) first_key: AtomicU32,
    /// The ticker has this slot on its list.
    pub(crate) armed: AtomicBool,
    /// Each event gets a reading of the processor's counter and nothing else.
    pub(crate) is_plainly_exact: AtomicBool,
    /// For the runtime: its state of the thread.
    pub host: AtomicPtr<()>,
}

impl Slot {
    pub(crate) const CLOSED_OFFSET: u64 = offset_of!(Self, closed) as u64;

    /// Records an event if that takes nothing but reading the counter, and returns its address. Never blocks or panics.
    ///
    /// # Safety
    /// Only the slot's own thread may call this, and not from within a method of its recorder.
    #[inline]
    pub unsafe fn try_stamp(&self, event: u32) -> Option<u64> {
        let pos = self.pos.load(Relaxed);
        let stamps_start = self.stamps_start.load(Relaxed);
        if !self.is_plainly_exact.load(Relaxed) || is_nearly_full(pos, stamps_start) {
            return None;
        }
        let events = (pos as u32).wrapping_sub(self.first_key.load(Relaxed)) / EVENT_BYTES as u32 + 1;
        let stamp = Stamp { reading: counter::read(), events, kind: StampKind::Event, tick: Tick::No };
        // SAFETY: both addresses are in the free part of the thread's buffer, which no one else reads.
        unsafe {
            ptr::with_exposed_provenance_mut::<u32>(pos as usize).write(event);
            ptr::with_exposed_provenance_mut::<Stamp>((stamps_start - STAMP_BYTES) as usize).write(stamp);
        }
        self.stamps_start.store(stamps_start - STAMP_BYTES, Release);
        self.pos.store(pos + EVENT_BYTES, Release);
        Some(pos)
    }
}

// The numbers in the Java probes.
const _: () = assert!(size_of::<Slot>() == 128 && Slot::CLOSED_OFFSET == 32);
const _: () = assert!(offset_of!(Slot, pos) == 0 && offset_of!(Slot, limit) == 8 && offset_of!(Slot, owner) == 24);

/// The sole right to record through a slot. Dropping it gives the slot back.
pub struct OwnedSlot {
    probe_memory: Arc<ProbeMemory>,
    index: u32,
}

impl OwnedSlot {
    pub fn index(&self) -> u32 {
        self.index
    }

    pub(crate) fn is_on(&self, probe_memory: &Arc<ProbeMemory>) -> bool {
        Arc::ptr_eq(&self.probe_memory, probe_memory)
    }
}

impl Drop for OwnedSlot {
    fn drop(&mut self) {
        lock(&self.probe_memory.free_slots).released.push(self.index);
    }
}

/// It can serve one tracer after another, because code with probes outlives a recording. So it also hands out the
/// slots and the methods' ids.
pub struct ProbeMemory {
    pub slots: Zeroed<Slot>,
    /// For each method, 0 while its calls read the clock and -1 while they do not.
    pub untimed: Zeroed<AtomicI8>,
    /// No tracer takes events just now.
    pub stopped: AtomicBool,
    pub counters: Counters,
    /// Changes only under the lock of `method_packets`.
    last_method: AtomicU32,
    method_packets: Mutex<Vec<u8>>,
    free_slots: Mutex<FreeSlots>,
}

#[derive(Default)]
struct FreeSlots {
    released: Vec<u32>,
    last_claimed: u32,
}

impl ProbeMemory {
    pub fn new() -> io::Result<Self> {
        // SAFETY: both item types are made of integers and pointers, for which zero is valid.
        let (slots, untimed) = unsafe { (Zeroed::new(MAX_THREADS as usize)?, Zeroed::new(MAX_METHODS as usize)?) };
        let stopped = AtomicBool::new(true);
        let counters = Counters::new()?;

        Ok(Self {
            slots,
            untimed,
            stopped,
            counters,
            last_method: Default::default(),
            method_packets: Default::default(),
            free_slots: Default::default(),
        })
    }

    /// Returns the first one's id. The others' follow it.
    pub fn add_methods(&self, added: &[Method]) -> Result<u32, LimitReached> {
        let mut method_packets = lock(&self.method_packets);
        let first = self.last_method.load(Relaxed) + 1;
        if added.len() > (MAX_METHODS - first) as usize {
            return Err(LimitReached::METHODS);
        }
        for (method, id) in added.iter().zip(first..) {
            packets::method(&mut method_packets, MethodId(id.into()), method);
        }
        self.last_method.fetch_add(added.len() as u32, Relaxed);
        Ok(first)
    }

    /// An event of any other id would make the trace unreadable.
    #[inline]
    pub fn has_method(&self, id: u32) -> bool {
        (1..=self.last_method.load(Relaxed)).contains(&id)
    }

    /// Appends the methods' packets from the byte `from` on, and returns how many bytes there are in all.
    pub(crate) fn copy_methods(&self, from: usize, out: &mut Vec<u8>) -> usize {
        let method_packets = lock(&self.method_packets);
        out.extend(&method_packets[from..]);
        method_packets.len()
    }

    /// Every method starts a recording timed.
    pub(crate) fn time_all_methods(&self) {
        let last_id = self.last_method.load(Relaxed);
        self.untimed[..=last_id as usize].iter().for_each(|untimed| untimed.store(0, Relaxed));
    }

    pub fn claim_slot(self: &Arc<Self>) -> Result<OwnedSlot, LimitReached> {
        let mut free = lock(&self.free_slots);
        if let Some(index) = free.released.pop() {
            return Ok(OwnedSlot { probe_memory: self.clone(), index });
        } else if free.last_claimed + 1 == MAX_THREADS {
            return Err(LimitReached::THREADS);
        }
        free.last_claimed += 1;
        Ok(OwnedSlot { probe_memory: self.clone(), index: free.last_claimed })
    }

    #[inline]
    pub fn is_stopped(&self) -> bool {
        self.stopped.load(Relaxed)
    }
}

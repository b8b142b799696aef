//! The memory that a probe's fast path reads. The JVM's probe is Java code that depends on these exact layouts.
//!
//! An event is four bytes, stored at its thread's `pos` while `pos < limit`:
//! - an entry is `method << 2`, and needs `pos < limit & untimed[method]`;
//! - an exit is `key | action`, where the key is the low half of the address at which its entry was stored.
//!
//! Anything else takes the slow path, which reads the clock.

use std::io;
use std::sync::atomic::{AtomicBool, AtomicI8, AtomicPtr, AtomicU32, AtomicU64, Ordering::Relaxed};

use crate::os::Zeroed;

/// Method ids are below this. Id 0 is the recorder's own.
pub const MAX_METHODS: u32 = 1 << 22;
/// Fewer threads than this record at one time. Slot 0 belongs to no thread and is always closed.
pub const MAX_THREADS: u32 = 1 << 20;

/// One thread's cursor. Processors fetch cache lines in pairs, so it fills two.
#[repr(C, align(128))]
pub struct Slot {
    /// The address of the next event.
    pub(crate) pos: AtomicU64,
    /// Zero sends the next event to the slow path.
    pub(crate) limit: AtomicU64,
    /// How many stamps the thread's buffer holds.
    pub(crate) stamps: AtomicU32,
    /// The ticker has this slot on its list.
    pub(crate) armed: AtomicBool,
    /// For the runtime: its id of the thread.
    pub owner: AtomicU64,
    /// A second `pos` and `limit` that stay zero. A timed call's exit is pointed here, so it needs no test of its own.
    closed: [u64; 2],
    /// For the runtime: its state of the thread.
    pub host: AtomicPtr<()>,
}

impl Slot {
    pub(crate) const CLOSED_OFFSET: u64 = std::mem::offset_of!(Self, closed) as u64;
}

const _: () = assert!(size_of::<Slot>() == 128 && Slot::CLOSED_OFFSET == 32);

pub struct Board {
    pub slots: Zeroed<Slot>,
    /// For each method, 0 while its calls read the clock and -1 while they do not.
    pub untimed: Zeroed<AtomicI8>,
    pub stopped: AtomicBool,
}

impl Board {
    pub(crate) fn new() -> io::Result<Self> {
        // SAFETY: both item types are made of integers and pointers, for which zero is valid.
        let (slots, untimed) = unsafe { (Zeroed::new(MAX_THREADS as usize)?, Zeroed::new(MAX_METHODS as usize)?) };
        Ok(Self { slots, untimed, stopped: AtomicBool::new(false) })
    }

    #[inline]
    pub fn is_stopped(&self) -> bool {
        self.stopped.load(Relaxed)
    }
}

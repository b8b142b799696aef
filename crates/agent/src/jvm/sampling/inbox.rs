//! The handler of the timers' signal, in which a thread walks its own stack and leaves it for the sampler.

use std::cell::UnsafeCell;
use std::ffi::{c_int, c_void};
use std::mem::MaybeUninit;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicPtr, AtomicU8, AtomicU16, AtomicU64};

use callreel_recorder::raw::Zeroed;

use super::alarm::own_system_id;
use super::handler::Handler;
use super::timers::UNFOLLOWED_CARRIER;
use super::walker::Walker;
use super::{MOST_FRAMES, ThreadReader, WalkedStack};
use crate::error::Result;
use crate::jvm::call_trace::CallFrame;
use crate::jvm::{Jni, JvmMethod, Jvmti};

/// Enough for 128 busy processors between two gatherings. Only those that are used take memory.
const SLOTS: usize = 1_024;
/// Linux gives no thread a higher id.
const MOST_SYSTEM_IDS: usize = 1 << 22;

const TID_BITS: u32 = 48;
const BETWEEN_THREADS: u64 = (1 << TID_BITS) - 1;

// The states of a slot. A handler owns it in the second, and the sampler in the third.
const FREE: u8 = 0;
const WALKING: u8 = 1;
const FULL: u8 = 2;

/// A handler may run at any time, so this is never dropped.
static SHARED: OnceLock<Shared> = OnceLock::new();

struct Shared {
    walker: Walker,
    states: [AtomicU8; SLOTS],
    slots: Zeroed<Slot>,
    /// By a carrier's system id: the id of the virtual thread that it runs, or `BETWEEN_THREADS`, under the number of
    /// the inbox at that time. Switches are not followed between two recordings.
    mounted: Zeroed<AtomicU64>,
    inbox_number: AtomicU16,
    /// A `fn() -> u64`.
    read_ticks: AtomicPtr<()>,
    /// Samples that found no free slot.
    missed: AtomicU64,
}

struct Slot(UnsafeCell<MaybeUninit<Walk>>);

// SAFETY: its state gives a slot to one thread at a time, and the method ids in it are valid on every thread.
unsafe impl Sync for Slot {}
// SAFETY: as above.
unsafe impl Send for Slot {}

#[repr(C)]
struct Walk {
    ticks: u64,
    platform_tid: u64,
    tid: u64,
    intervals: u32,
    depth: usize,
    frames: [CallFrame; MOST_FRAMES],
}

/// The start of a timer's `siginfo_t` on 64-bit Linux.
#[repr(C)]
struct TimerInfo {
    signal: c_int,
    error: c_int,
    code: c_int,
    padding: c_int,
    timer: c_int,
    overrun: c_int,
    value: u64,
}

pub struct RawSample {
    pub ticks: u64,
    /// The Java id of the thread that has the timer, and of the one that it was running, which may be virtual.
    pub platform_tid: u64,
    pub tid: u64,
    /// How many of the timer's intervals it stands for.
    pub intervals: u32,
    /// Empty if the walk failed.
    pub stack: WalkedStack,
}

pub struct SampleInbox {
    shared: &'static Shared,
    handler: Handler,
}

impl SampleInbox {
    /// Must be called on the reader's thread. The error says why this JVM cannot be sampled.
    pub fn open(jvmti: Jvmti, reader: &ThreadReader<'_>, read_ticks: fn() -> u64) -> Result<Self> {
        let shared = match SHARED.get() {
            Some(shared) => shared,
            None => {
                let walker = Walker::new(jvmti, reader)?;
                // SAFETY: any bytes are a valid `MaybeUninit`, and zero is a valid integer.
                let memory = unsafe { Zeroed::new(SLOTS).and_then(|slots| Ok((slots, Zeroed::new(MOST_SYSTEM_IDS)?))) };
                let (slots, mounted) = memory?;
                let states = [const { AtomicU8::new(FREE) }; SLOTS];
                let read_ticks = AtomicPtr::default();
                let missed = 0.into();
                SHARED.get_or_init(|| Shared {
                    walker,
                    states,
                    slots,
                    mounted,
                    inbox_number: AtomicU16::new(0),
                    read_ticks,
                    missed,
                })
            }
        };
        shared.inbox_number.fetch_add(1, SeqCst);
        shared.read_ticks.store(read_ticks as *mut (), SeqCst);
        let inbox = Self { shared, handler: Handler::install()? };
        // What an earlier recording left.
        inbox.take();
        Ok(inbox)
    }

    pub fn has_signal(&self) -> bool {
        self.handler.is_installed()
    }

    /// The samples since the last call, in order, and how many more found no room.
    pub fn take(&self) -> (Vec<RawSample>, u64) {
        let full =
            self.shared.states.iter().zip(self.shared.slots.iter()).filter(|(state, _)| state.load(SeqCst) == FULL);
        let samples = full.map(|(state, slot)| {
            // SAFETY: the slot is ours in this state, as there is one inbox at a time, and zeroes are a valid walk.
            let walk = unsafe { (*slot.0.get()).assume_init_ref() };
            // SAFETY: the JVM gave out the ids that are not null.
            let method = |frame: &CallFrame| (!frame.method.is_null()).then(|| unsafe { JvmMethod::new(frame.method) });
            let Walk { ticks, platform_tid, tid, intervals, depth, ref frames } = *walk;
            let stack = frames.iter().take(depth).map(method).collect();
            state.store(FREE, SeqCst);
            RawSample { ticks, platform_tid, tid, intervals, stack }
        });
        let mut samples: Vec<_> = samples.collect();
        samples.sort_by_key(|sample| sample.ticks);
        (samples, self.shared.missed.swap(0, SeqCst))
    }
}

/// Several times cheaper than JVMTI's walk. `None` unless this JVM is sampled and [`Walker::top_of_native_stack`] has them.
pub fn top_of_native_stack<const N: usize>(jni: Jni<'_>) -> Option<Vec<JvmMethod>> {
    SHARED.get()?.walker.top_of_native_stack::<N>(jni)
}

/// What the calling system thread runs from now on.
pub enum Mounted {
    Itself,
    Virtual(u64),
    /// A carrier's own code, in which it moves stacks about. None of that is sampled.
    Nothing,
}

pub fn set_mounted(mounted: Mounted) {
    thread_local! {
        static SYSTEM_ID: usize = own_system_id() as usize;
    }
    let tid = match mounted {
        Mounted::Itself => 0,
        Mounted::Virtual(tid) => tid & BETWEEN_THREADS,
        Mounted::Nothing => BETWEEN_THREADS,
    };
    let Some(shared) = SHARED.get() else { return };
    // Most threads are no carriers, and their part of the table is never written.
    if let Some(entry) =
        shared.mounted.get(SYSTEM_ID.with(|id| *id)).filter(|entry| tid != 0 || entry.load(Relaxed) != 0)
    {
        entry.store(u64::from(shared.inbox_number.load(Relaxed)) << TID_BITS | tid, Relaxed);
    }
}

impl Shared {
    /// Zero for a thread that runs itself.
    fn mounted_here(&self) -> u64 {
        let entry = self.mounted.get(own_system_id() as usize).map_or(0, |entry| entry.load(Relaxed));
        if entry >> TID_BITS == u64::from(self.inbox_number.load(Relaxed)) { entry & BETWEEN_THREADS } else { 0 }
    }
}

/// Does nothing unless the signal comes from a periodic timer.
///
/// # Safety
/// `info` and `context` are those of the signal which is being handled.
pub(super) unsafe fn leave_stack(info: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: the kernel passed the information, which is at least as large.
    let (Some(shared), Some(info)) = (SHARED.get(), unsafe { info.cast::<TimerInfo>().as_ref() }) else { return };
    let mounted = shared.mounted_here();
    if info.code != libc::SI_TIMER || info.value == 0 || mounted == BETWEEN_THREADS {
        return;
    }
    let may_be_switching = info.value & UNFOLLOWED_CARRIER != 0;
    let is_claimed = |(state, _): &(&AtomicU8, &Slot)| {
        state.load(SeqCst) == FREE && state.compare_exchange(FREE, WALKING, SeqCst, SeqCst).is_ok()
    };
    let Some((state, slot)) = shared.states.iter().zip(shared.slots.iter()).find(is_claimed) else {
        shared.missed.fetch_add(1, SeqCst);
        return;
    };
    // SAFETY: the slot is ours in this state, and zeroes are a valid walk. `open` stored such a function before it
    // installed this handler. `errno` is this thread's, and the kernel passed the context.
    unsafe {
        let walk = (*slot.0.get()).assume_init_mut();
        let errno = *libc::__errno_location();
        walk.ticks = std::mem::transmute::<*mut (), fn() -> u64>(shared.read_ticks.load(SeqCst))();
        walk.platform_tid = info.value & !UNFOLLOWED_CARRIER;
        walk.tid = if mounted == 0 { walk.platform_tid } else { mounted };
        walk.intervals = (info.overrun as u32).saturating_add(1);
        walk.depth = shared.walker.walk_own_stack(&mut walk.frames, context.cast(), may_be_switching);
        *libc::__errno_location() = errno;
    }
    state.store(FULL, SeqCst);
}

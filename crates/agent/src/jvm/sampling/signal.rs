//! Has a running thread walk its own stack, in a signal handler, wherever it happens to be.
//!
//! The sampler asks through a mailbox and sets an alarm. The handler answers in that mailbox, and the sampler collects
//! the answer at its next tick. Neither ever waits for the other.

use std::cell::UnsafeCell;
use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicI32, AtomicU8, Ordering::SeqCst};
use std::time::{Duration, Instant};

use jvmti_bindings::sys::jni::JNI_VERSION_1_8;

use super::alarm::{Alarm, AlarmKind, own_system_id};
use super::callers::Registers;
use super::handler::Handler;
use super::{MOST_FRAMES, WalkedStack};
use crate::jvm::call_trace::{AsyncGetCallTrace, CallFrame};
use crate::jvm::hotspot::HotSpot;
use crate::jvm::{JvmMethod, Jvmti};

const MAILBOXES: usize = 128;
/// The JVM cannot walk from a stub or from the first instructions of a method, which a thread soon leaves.
const MOST_TRIES: u8 = 6;
const HANDLER_PATIENCE: Duration = Duration::from_secs(1);

// The states of a mailbox. The sampler owns its request in the first and the last, and the handler in `WALKING`.
const IDLE: u8 = 0;
const ASKED: u8 = 1;
const WALKING: u8 = 2;
const ANSWERED: u8 = 3;

/// The system's id of the thread that each mailbox is for, or 0.
static OWNERS: [AtomicI32; MAILBOXES] = [const { AtomicI32::new(0) }; MAILBOXES];
static SLOTS: [Slot; MAILBOXES] =
    [const { Slot { state: AtomicU8::new(IDLE), request: UnsafeCell::new(MaybeUninit::zeroed()) } }; MAILBOXES];
static WALKER: OnceLock<Walker> = OnceLock::new();

struct Slot {
    state: AtomicU8,
    /// Zeroes are a valid request, and cost no memory until they are touched.
    request: UnsafeCell<MaybeUninit<SampleRequest>>,
}

// SAFETY: `state` gives the request to one thread at a time.
unsafe impl Sync for Slot {}

struct SampleRequest {
    alarm: Alarm,
    tries: u8,
    /// 0 after a failure.
    depth: usize,
    frames: [CallFrame; MOST_FRAMES],
}

struct Walker {
    jvmti: Jvmti,
    call_trace: AsyncGetCallTrace,
    code_cache: Range<u64>,
}

pub struct Interrupter {
    pub alarms: AlarmKind,
    handler: Handler,
}

/// The way to one thread.
pub struct Mailbox {
    index: usize,
    alarm: Alarm,
}

pub enum Answer {
    NotYet,
    Stack(WalkedStack),
    Failed,
}

impl Interrupter {
    /// The error completes the sentence "AsyncGetCallTrace is not used because ...".
    pub fn install(jvmti: Jvmti, hotspot: &HotSpot, alarms: &[AlarmKind]) -> Result<Self, &'static str> {
        if !cfg!(any(target_arch = "x86_64", target_arch = "aarch64")) {
            return Err("callreel does not support it on this processor");
        }
        let call_trace = AsyncGetCallTrace::find(jvmti).ok_or("this JVM lacks it")?;
        let code_cache = hotspot.code_cache().ok_or("this JVM does not say where its code is")?;
        WALKER.get_or_init(|| Walker { jvmti, call_trace, code_cache });
        let alarms = *alarms.iter().find(|kind| kind.works()).ok_or("the system gives no timers for threads")?;
        Ok(Self { alarms, handler: Handler::install()? })
    }

    pub fn has_signal(&self) -> bool {
        self.handler.is_installed()
    }

    /// `None` if all mailboxes are taken, or the system has no alarm to spare.
    pub fn mailbox(&self, system_id: i32) -> Option<Mailbox> {
        let index = OWNERS.iter().position(|owner| owner.compare_exchange(0, system_id, SeqCst, SeqCst).is_ok())?;
        let alarm = Alarm::open(self.alarms, system_id).inspect_err(|_| OWNERS[index].store(0, SeqCst)).ok()?;
        Some(Mailbox { index, alarm })
    }

    pub fn has_spare_mailbox(&self) -> bool {
        OWNERS.iter().any(|owner| owner.load(SeqCst) == 0)
    }
}

impl Mailbox {
    /// Does nothing while an earlier question is open.
    pub fn ask(&mut self) {
        let slot = &SLOTS[self.index];
        if slot.state.load(SeqCst) == IDLE {
            // SAFETY: the request is ours in this state, and only the holder of the mailbox leaves it.
            let request = unsafe { (*slot.request.get()).assume_init_mut() };
            request.alarm = self.alarm;
            request.tries = 0;
            slot.state.store(ASKED, SeqCst);
            self.alarm.switch(true);
        }
    }

    /// With `withdraws`, a question that the thread has not begun to answer fails.
    pub fn collect(&mut self, withdraws: bool) -> Answer {
        let slot = &SLOTS[self.index];
        let answer = if withdraws && slot.state.compare_exchange(ASKED, IDLE, SeqCst, SeqCst).is_ok() {
            Answer::Failed
        } else if slot.state.load(SeqCst) == ANSWERED {
            // SAFETY: the request is ours in this state.
            let SampleRequest { depth, frames, .. } = unsafe { (*slot.request.get()).assume_init_ref() };
            // SAFETY: the JVM gave out the ids that are not null.
            let method = |frame: &CallFrame| (!frame.method.is_null()).then(|| unsafe { JvmMethod::new(frame.method) });
            let stack: WalkedStack = frames.iter().take(*depth).map(method).collect();
            slot.state.store(IDLE, SeqCst);
            if stack.is_empty() { Answer::Failed } else { Answer::Stack(stack) }
        } else {
            return Answer::NotYet;
        };
        // A stray signal may have been answered before the alarm was even set.
        self.alarm.switch(false);
        answer
    }
}

impl Drop for Mailbox {
    fn drop(&mut self) {
        let state = &SLOTS[self.index].state;
        let asked = Instant::now();
        while state.fetch_update(SeqCst, SeqCst, |state| (state != WALKING).then_some(IDLE)).is_err() {
            // The handler still uses the alarm, so if it never returns, both are left as they are.
            if asked.elapsed() > HANDLER_PATIENCE {
                return;
            }
            std::thread::sleep(Duration::from_micros(100));
        }
        self.alarm.close();
        OWNERS[self.index].store(0, SeqCst);
    }
}

/// Answers this thread's open question, if it has one.
///
/// # Safety
/// `context` is that of the signal which is being handled.
pub(super) unsafe fn answer(context: *mut c_void) {
    let Some(walker) = WALKER.get() else { return };
    let own_id = own_system_id();
    let is_asked = |(owner, slot): &(&AtomicI32, &Slot)| {
        owner.load(SeqCst) == own_id && slot.state.compare_exchange(ASKED, WALKING, SeqCst, SeqCst).is_ok()
    };
    let Some((owner, slot)) = OWNERS.iter().zip(&SLOTS).find(is_asked) else { return };
    // The mailbox may have passed to another thread between the two steps above.
    if owner.load(SeqCst) != own_id {
        return slot.state.store(ASKED, SeqCst);
    }
    // SAFETY: the request is ours in this state, its alarm stays open until we leave the state, `errno` is this
    // thread's, and the kernel passed the context.
    unsafe {
        let request = (*slot.request.get()).assume_init_mut();
        let errno = *libc::__errno_location();
        request.alarm.switch(false);
        request.depth = walker.walk_own_stack(&mut request.frames, context);
        request.tries = request.tries.saturating_add(1);
        let tries_again = request.depth == 0 && request.tries < MOST_TRIES;
        if tries_again {
            request.alarm.switch(true);
        }
        slot.state.store(if tries_again { ASKED } else { ANSWERED }, SeqCst);
        *libc::__errno_location() = errno;
    }
}

impl Walker {
    /// Walks only from code that the JVM generated. There the thread holds no lock of the C library, and the JVM need
    /// not guess its way through frames of C.
    ///
    /// # Safety
    /// `context` is null or that of the signal which is being handled.
    unsafe fn walk_own_stack(&self, frames: &mut [CallFrame; MOST_FRAMES], context: *mut c_void) -> usize {
        let vm = self.jvmti.vm;
        let mut env = ptr::null_mut();
        // SAFETY: by the caller's promise. The JVM gets this thread's own environment, and room for the frames.
        unsafe {
            let counter = context.cast::<libc::ucontext_t>().as_ref().map(|context| Registers::of(context).pc);
            let can_walk = counter.is_some_and(|counter| self.code_cache.contains(&counter))
                && ((**vm).GetEnv)(vm, &mut env, JNI_VERSION_1_8) == 0;
            if can_walk { self.call_trace.walk(env.cast(), frames.as_mut_ptr(), MOST_FRAMES, context) } else { 0 }
        }
    }
}

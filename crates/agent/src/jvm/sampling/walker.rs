//! Walks the stack of a thread that a signal has interrupted anywhere, with one try and no second chance.
//!
//! `AsyncGetCallTrace` knows its way from compiled or interpreted code, and from a thread that has properly left Java.
//! It fails in the JVM's stubs and in the C functions that Java code calls directly, where a method may spend all its
//! time: in copying an array, say, or in a hash. From those the walk starts at the caller.

use std::ops::Range;
use std::ptr;

use jvmti_bindings::sys::jni::{JNI_VERSION_1_8, JNIEnv};

use super::callers::{Interrupted, Registers};
use super::{MOST_FRAMES, ThreadReader};
use crate::jvm::call_trace::{AsyncGetCallTrace, CallFrame};
use crate::jvm::hotspot::{CodeMap, library_code};
use crate::jvm::thread_states::{Activity, ThreadStates};
use crate::jvm::{Jni, JvmMethod, Jvmti};

pub struct Walker {
    jvmti: Jvmti,
    call_trace: AsyncGetCallTrace,
    code: CodeMap,
    jvm_code: Range<u64>,
    states: ThreadStates,
    /// From a thread's JNI environment, which is part of HotSpot's record of it, to two fields of that record.
    to_state: isize,
    to_stack_base: isize,
}

impl Walker {
    /// Must be called on the reader's thread.
    pub fn new(jvmti: Jvmti, reader: &ThreadReader<'_>) -> Result<Self, &'static str> {
        if !cfg!(any(target_arch = "x86_64", target_arch = "aarch64")) {
            return Err("callreel cannot walk stacks on this processor");
        }
        let call_trace = AsyncGetCallTrace::find(jvmti).ok_or("this JVM lacks AsyncGetCallTrace")?;
        let hotspot = reader.hotspot().ok_or("this JVM is not HotSpot, or /proc/self/mem cannot be read")?;
        let code = hotspot.code_map().ok_or("this JVM does not say where its code is")?;
        let field = |name| Some(hotspot.offset_of(name)? as isize - reader.offset_of_environment()? as isize);
        let fields =
            field("JavaThread::_thread_state").zip(field("Thread::_stack_base").or(field("JavaThread::_stack_base")));
        let (to_state, to_stack_base) = fields.ok_or("this JVM does not say how it keeps its threads")?;
        let jvm_code = library_code(jvmti).ok_or("this JVM does not say where its library is")?;
        let states = Some(hotspot.states)
            .filter(ThreadStates::is_complete)
            .ok_or("this JVM does not name its threads' states")?;
        Ok(Self { jvmti, call_trace, code, jvm_code, states, to_state, to_stack_base })
    }

    /// The `N` innermost frames of a platform thread that is in a native method, if it has as many. A shorter result is
    /// of no use, since the JVM also stops without a word at a frame that it doubts.
    pub fn top_of_native_stack<const N: usize>(&self, jni: Jni<'_>) -> Option<Vec<JvmMethod>> {
        let mut frames = [CallFrame { offset: 0, method: ptr::null_mut() }; N];
        // SAFETY: the environment is this thread's, and lies in its record. In native code the JVM starts from the last
        // Java frame and reads no context. It gets room for the frames, and gave out the ids that are not null.
        unsafe {
            let state = jni.env.byte_offset(self.to_state).cast::<i32>().read_volatile();
            let is_whole = self.states.activity(state) == Some(Activity::Native)
                && self.call_trace.walk(jni.env, frames.as_mut_ptr(), N, ptr::null()) == N
                && frames.iter().all(|frame| !frame.method.is_null());
            is_whole.then(|| frames.iter().map(|frame| JvmMethod::new(frame.method)).collect())
        }
    }

    /// Returns how many frames it wrote, which is 0 after a failure. A carrier that `may_be_switching` between virtual
    /// threads is not walked in the JVM's own code, which moves stacks about.
    ///
    /// # Safety
    /// `context` is that of the signal which is being handled.
    pub unsafe fn walk_own_stack(
        &self,
        frames: &mut [CallFrame; MOST_FRAMES],
        context: *const libc::ucontext_t,
        may_be_switching: bool,
    ) -> usize {
        let vm = self.jvmti.vm;
        let mut env = ptr::null_mut();
        // SAFETY: by the caller's promise. An environment that the JVM gives is this thread's and lies in its record,
        // as it does for the thread on which the offsets were taken. The JVM gets room for the frames.
        unsafe {
            if ((**vm).GetEnv)(vm, &mut env, JNI_VERSION_1_8) != 0 {
                return 0;
            }
            let mut walk = |context: *const libc::ucontext_t| {
                self.call_trace.walk(env.cast::<JNIEnv>(), frames.as_mut_ptr(), MOST_FRAMES, context.cast())
            };
            let at = Registers::of(&*context);
            match self.states.activity(env.byte_offset(self.to_state).cast::<i32>().read_volatile()) {
                Some(Activity::Java) if may_be_switching && self.code.contains(at.pc) => walk(context),
                Some(Activity::Java | Activity::Runtime | Activity::Blocked) if may_be_switching => 0,
                // The JVM starts from the last Java frame, which the thread has recorded, and guesses nothing.
                Some(Activity::Native | Activity::Runtime | Activity::Blocked) => walk(context),
                Some(Activity::Java) => {
                    let depth = if self.code.contains(at.pc) { walk(context) } else { 0 };
                    let thread =
                        Interrupted::new(&self.code, at, env.byte_offset(self.to_stack_base).cast::<u64>().read());
                    match (depth == 0).then(|| thread.java_caller(&self.jvm_code)).flatten() {
                        Some(caller) => walk(&caller.put_in(&*context)),
                        None => depth,
                    }
                }
                None => 0,
            }
        }
    }
}

impl Registers {
    #[cfg(target_arch = "x86_64")]
    pub(super) fn of(context: &libc::ucontext_t) -> Self {
        let register = |number: libc::c_int| context.uc_mcontext.gregs[number as usize] as u64;
        Self { pc: register(libc::REG_RIP), sp: register(libc::REG_RSP), fp: register(libc::REG_RBP) }
    }

    #[cfg(target_arch = "aarch64")]
    pub(super) fn of(context: &libc::ucontext_t) -> Self {
        let machine = &context.uc_mcontext;
        Self { pc: machine.pc, sp: machine.sp, fp: machine.regs[29] }
    }

    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    pub(super) fn of(_: &libc::ucontext_t) -> Self {
        Self { pc: 0, sp: 0, fp: 0 }
    }

    /// The JVM reads no other part of a context.
    fn put_in(self, context: &libc::ucontext_t) -> libc::ucontext_t {
        // SAFETY: zeroes are a valid context.
        let mut changed: libc::ucontext_t = unsafe { std::mem::zeroed() };
        changed.uc_mcontext = context.uc_mcontext;
        #[cfg(target_arch = "x86_64")]
        for (register, value) in [(libc::REG_RIP, self.pc), (libc::REG_RSP, self.sp), (libc::REG_RBP, self.fp)] {
            changed.uc_mcontext.gregs[register as usize] = value as i64;
        }
        changed
    }
}

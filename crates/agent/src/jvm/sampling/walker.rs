//! Walks the stack of a thread that a signal has interrupted anywhere, with one try and no second chance.
//!
//! `AsyncGetCallTrace` knows its way from compiled or interpreted code, and from a thread that has properly left Java.
//! It fails in the JVM's stubs and in the C functions that Java code calls directly, where a method may spend all its
//! time: in copying an array, say, or in a hash. From those the walk starts at the caller.

use std::ops::Range;
use std::ptr;

use jvmti_bindings::sys::jni::{JNI_VERSION_1_8, JNIEnv};

use super::{MOST_FRAMES, ThreadReader};
use crate::jvm::Jvmti;
use crate::jvm::call_trace::{AsyncGetCallTrace, CallFrame};
use crate::jvm::hotspot::{Activity, CodeMap};

const WORD: u64 = 8;
/// Of C functions, between the interrupted one and Java code.
const MOST_FOREIGN_FRAMES: usize = 6;

pub struct Walker {
    jvmti: Jvmti,
    call_trace: AsyncGetCallTrace,
    code: CodeMap,
    /// From a thread's JNI environment, which is part of HotSpot's record of it, to two fields of that record.
    to_state: isize,
    to_stack_base: isize,
}

#[derive(Clone, Copy)]
struct Registers {
    pc: u64,
    sp: u64,
    fp: u64,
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
        Ok(Self { jvmti, call_trace, code, to_state, to_stack_base })
    }

    /// Returns how many frames it wrote, which is 0 after a failure.
    ///
    /// # Safety
    /// `context` is that of the signal which is being handled.
    pub unsafe fn walk_own_stack(
        &self,
        frames: &mut [CallFrame; MOST_FRAMES],
        context: *const libc::ucontext_t,
    ) -> usize {
        let (vm, mut env) = (self.jvmti.vm, ptr::null_mut());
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
            match Activity::of_state(env.byte_offset(self.to_state).cast::<i32>().read_volatile()) {
                // The JVM starts from the last Java frame, which the thread has recorded, and guesses nothing.
                Some(Activity::Native | Activity::Runtime | Activity::Blocked) => walk(context),
                Some(Activity::Java) => {
                    let depth = if self.code.contains(at.pc) { walk(context) } else { 0 };
                    let stack = at.sp..env.byte_offset(self.to_stack_base).cast::<u64>().read();
                    match (depth == 0).then(|| self.caller(at, &stack)).flatten() {
                        Some(caller) => walk(&caller.put_in(&*context)),
                        None => depth,
                    }
                }
                None => 0,
            }
        }
    }

    /// Where Java code called the stub or the C function at `at`, if the frames leave no doubt.
    ///
    /// # Safety
    /// The thread was interrupted at `at`, and `stack` is the part of its stack that was in use.
    unsafe fn caller(&self, at: Registers, stack: &Range<u64>) -> Option<Registers> {
        if !cfg!(target_arch = "x86_64") {
            return None;
        }
        let word = |address: u64| {
            let is_on_stack = address.is_multiple_of(WORD) && stack.contains(&address);
            // SAFETY: it is an aligned word in the used part of this thread's stack.
            is_on_stack.then(|| unsafe { ptr::with_exposed_provenance::<u64>(address as usize).read_volatile() })
        };
        if self.code.contains(at.pc) {
            // SAFETY: the thread is running that code, so it cannot be freed.
            let name = unsafe { self.code.blob_name(at.pc) }?;
            if name.starts_with(b"vtable") {
                // These only jump, and make no frame.
                return Some(Registers { pc: word(at.sp)?, sp: at.sp + WORD, ..at })
                    .filter(|it| self.code.contains(it.pc));
            } else if !name.starts_with(b"StubRoutines") {
                return None;
            }
        }
        let mut frame = at;
        for _ in 0..MOST_FOREIGN_FRAMES {
            let link = Some(frame.fp).filter(|fp| *fp >= frame.sp)?;
            frame = Registers { pc: word(link.checked_add(WORD)?)?, sp: link + 2 * WORD, fp: word(link)? };
            if self.code.contains(frame.pc) {
                return Some(frame);
            }
        }
        None
    }
}

impl Registers {
    fn of(context: &libc::ucontext_t) -> Self {
        let machine = &context.uc_mcontext;
        let [pc, sp, fp] = std::cfg_select! {
            target_arch = "x86_64" => [libc::REG_RIP, libc::REG_RSP, libc::REG_RBP].map(|it| machine.gregs[it as usize] as u64),
            target_arch = "aarch64" => [machine.pc, machine.sp, machine.regs[29]],
            _ => [0; 3],
        };
        Self { pc, sp, fp }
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

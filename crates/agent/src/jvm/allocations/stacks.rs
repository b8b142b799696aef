//! Two ways to the current thread's stack: one that is right, and one that is three times as fast.

use std::mem::MaybeUninit;

use jvmti_bindings::sys::jni::jint;
use jvmti_bindings::sys::jvmti::*;

use super::Heap;
use crate::jvm::call_trace::CallFrame;
use crate::jvm::jvmti::call;
use crate::jvm::{Jni, JvmMethod, Object};

const MOST_FRAMES: usize = 512;
/// The position in a native method.
const NO_OFFSET: i64 = -1;

/// Laid out as `jvmtiFrameInfo`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(C)]
pub struct Frame {
    method: usize,
    offset: i64,
}

impl Frame {
    /// Of the instruction that is running, in the method's code.
    pub fn offset(self) -> usize {
        self.offset as usize
    }
}

/// Room for a stack, which costs nothing to make.
pub struct StackBuffer([MaybeUninit<Frame>; MOST_FRAMES]);

/// Innermost first.
pub struct RawStack<'a>(&'a [Frame]);

impl RawStack<'_> {
    pub fn frames(&self) -> &[Frame] {
        self.0
    }

    pub fn methods(&self) -> impl Iterator<Item = (JvmMethod, Frame)> {
        // SAFETY: only `Heap::stack` makes a stack, from ids that JVMTI gave.
        self.0
            .iter()
            .map(|frame| (unsafe { JvmMethod::new(std::ptr::with_exposed_provenance_mut(frame.method)) }, *frame))
    }

    pub fn is_cut(&self) -> bool {
        self.0.len() == MOST_FRAMES
    }
}

impl Default for StackBuffer {
    fn default() -> Self {
        Self([MaybeUninit::uninit(); MOST_FRAMES])
    }
}

/// Stands for a signal's context, whose registers mean nothing for a thread that has left Java code by a call.
static NO_CONTEXT: [u128; size_of::<libc::ucontext_t>().div_ceil(16)] = [0; size_of::<libc::ucontext_t>().div_ceil(16)];

impl Heap {
    pub fn allow_glimpses(&self, is_on: bool) {
        let _ = self.jvmti.switch(JVMTI_EVENT_CLASS_LOAD, is_on);
    }

    /// `thread` is the current one. Empty if the JVM cannot tell.
    pub fn stack<'b>(&self, thread: Object<'_>, buffer: &'b mut StackBuffer) -> RawStack<'b> {
        const { assert!(size_of::<Frame>() == size_of::<jvmtiFrameInfo>()) };
        let start = buffer.0.as_mut_ptr().cast::<Frame>();
        let mut count = 0;
        // SAFETY: the JVM checks that the reference is a thread, and writes `count` frames, at most as many as fit.
        unsafe {
            let outcome =
                call!(self.jvmti, GetStackTrace, thread.raw(), 0, MOST_FRAMES as jint, start.cast(), &mut count);
            RawStack(std::slice::from_raw_parts(start, outcome.map_or(0, |()| count as usize)))
        }
    }

    /// The frames that [`Heap::stack`] would give, or some that lack methods or end early. So they are good only for
    /// recognising a stack that is known. The caller must be a native method, since the innermost frame under any other
    /// way out of Java code is a guess.
    pub fn fast_stack<'b>(&self, jni: Jni<'_>, thread: Object<'_>, buffer: &'b mut StackBuffer) -> Option<&'b [Frame]> {
        const { assert!(size_of::<Frame>() == size_of::<CallFrame>()) };
        // Part of a virtual thread's stack may be on the heap.
        let call_trace = self.call_trace.filter(|_| !self.jvmti.is_virtual(jni, thread))?;
        let start = buffer.0.as_mut_ptr().cast::<Frame>();
        // SAFETY: the environment is this thread's, and the JVM writes `count` frames, at most as many as fit. Each is
        // then replaced where it lies by a `Frame`, which has the same size.
        unsafe {
            let count = call_trace.walk(jni.env, start.cast(), MOST_FRAMES, NO_CONTEXT.as_ptr().cast());
            for frame in (0..count).map(|position| start.add(position)) {
                let CallFrame { offset, method } = frame.cast::<CallFrame>().read();
                frame.write(Frame { method: method.addr(), offset: i64::from(offset).max(NO_OFFSET) });
            }
            (count > 0).then(|| std::slice::from_raw_parts(start, count))
        }
    }

    /// As it was given to the JVM. Empty if it has none.
    pub fn code_of(&self, method: JvmMethod) -> Vec<u8> {
        let mut length = 0;
        let mut code = std::ptr::null_mut();
        // SAFETY: the JVM checks the id, and returns an array of `length` bytes or leaves it empty.
        unsafe {
            let _ = call!(self.jvmti, GetBytecodes, method.raw(), &mut length, &mut code);
            self.jvmti.take_array(code, length)
        }
    }
}

//! Looks at other threads without disturbing them: their CPU time, what they execute, and their stacks by JVMTI.

use std::{fs, ptr, slice};

use jvmti_bindings::sys::jni::{jfieldID, jint, jobject};
use jvmti_bindings::sys::jvmti::*;

use super::alarm::cpu_clock;
use super::{MOST_FRAMES, SamplingEvents, WalkedStack};
use crate::jvm::hotspot::HotSpot;
use crate::jvm::jvmti::call;
use crate::jvm::thread_states::Activity;
use crate::jvm::{Jni, JvmMethod, Jvmti, Object};

// Bits of a thread's state, by JVMTI's specification.
const ALIVE: jint = 0x1;
const RUNNABLE: jint = 0x4;
const IN_NATIVE: jint = 0x40_0000;
/// From this release on, the JVM can walk one thread's stack without stopping all the others.
const FIRST_WITH_HANDSHAKES: u32 = 16;

/// For one of the agent's own threads, while that is attached.
pub struct ThreadReader<'a> {
    jvmti: Jvmti,
    jni: Jni<'a>,
    /// With the field `Thread.eetop`, which holds the address of HotSpot's record of a living thread.
    hotspot: Option<(HotSpot, jfieldID)>,
}

/// A platform thread.
pub struct JavaThread<'a> {
    jni: Jni<'a>,
    global: Object<'a>,
    /// The address of HotSpot's record, and the system's id.
    native: Option<(u64, i32)>,
}

impl<'a> JavaThread<'a> {
    pub fn object(&self) -> Object<'_> {
        self.global
    }

    pub fn system_id(&self) -> Option<i32> {
        self.native.map(|(_, system_id)| system_id)
    }

    /// Tells native code that computes from native code that waits. `None` if the system does not say.
    pub fn is_runnable(&self) -> Option<bool> {
        let status = fs::read(format!("/proc/self/task/{}/stat", self.system_id()?)).ok()?;
        // The state follows the name, which may hold anything.
        Some(*status.get(status.iter().rposition(|byte| *byte == b')')? + 2)? == b'R')
    }
}

impl Drop for JavaThread<'_> {
    fn drop(&mut self) {
        // SAFETY: the reference is global and ours alone.
        unsafe { ((*self.jni.functions()).DeleteGlobalRef)(self.jni.env, self.global.raw()) };
    }
}

impl<'a> ThreadReader<'a> {
    pub fn new(SamplingEvents(jvmti): SamplingEvents, jni: Jni<'a>) -> Self {
        let field = jni.find_class(c"java/lang/Thread").and_then(|class| {
            // SAFETY: the class is a live reference, and the texts are terminated.
            let id = unsafe { ((*jni.functions()).GetFieldID)(jni.env, class.raw(), c"eetop".as_ptr(), c"J".as_ptr()) };
            jni.succeeded().then_some(id)
        });
        Self { jvmti, jni, hotspot: HotSpot::open(jvmti).zip(field) }
    }

    pub fn hotspot(&self) -> Option<&HotSpot> {
        self.hotspot.as_ref().map(|(hotspot, _)| hotspot)
    }

    /// Where a thread's JNI environment lies in HotSpot's record of that thread.
    pub(super) fn offset_of_environment(&self) -> Option<u64> {
        // SAFETY: JVMTI gives a new local reference, or null.
        let record = self.record_of(unsafe { self.jni.object(self.jvmti.current_thread()) }?)?;
        let size = self.hotspot()?.offset_of("JavaThread")?;
        (self.jni.env.addr() as u64).checked_sub(record).filter(|offset| *offset < size)
    }

    /// `thread` must be a `Thread`.
    pub fn keep(&self, thread: Object<'_>) -> Option<JavaThread<'a>> {
        let jni = self.jni;
        // SAFETY: the object is a live reference, and the global one lasts until the result is dropped.
        let global = unsafe { jni.object(((*jni.functions()).NewGlobalRef)(jni.env, thread.raw())) }?;
        let native = self.record_of(global).and_then(|record| {
            let system_id = self.hotspot()?.system_id(record)?;
            (self.record_of(global) == Some(record)).then_some((record, system_id))
        });
        Some(JavaThread { jni, global, native })
    }

    /// `None` if the JVM does not tell, or the thread has ended.
    pub fn cpu_ns(&self, thread: &JavaThread) -> Option<u64> {
        let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        let mut ns = 0;
        // SAFETY: each call writes one value, and the JVM checks that the reference is a thread.
        unsafe {
            match thread.system_id() {
                Some(id) => (libc::clock_gettime(cpu_clock(id), &mut time) == 0)
                    .then_some(time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64),
                None => call!(self.jvmti, GetThreadCpuTime, thread.global.raw(), &mut ns).ok().map(|()| ns as u64),
            }
        }
    }

    /// `None` if the thread has ended.
    pub fn activity(&self, thread: &JavaThread) -> Option<Activity> {
        if let Some((record, _)) = thread.native
            && let Some(activity) = self.hotspot()?.activity(record)
        {
            return (self.record_of(thread.global) == Some(record)).then_some(activity);
        }
        let mut state = 0;
        // SAFETY: the JVM checks that the reference is a thread, and writes one integer.
        unsafe { call!(self.jvmti, GetThreadState, thread.global.raw(), &mut state) }.ok()?;
        (state & ALIVE != 0).then_some(match (state & RUNNABLE != 0, state & IN_NATIVE != 0) {
            (false, _) => Activity::Blocked,
            (true, true) => Activity::Native,
            (true, false) => Activity::Java,
        })
    }

    pub fn stops_all_threads(&self) -> bool {
        self.jvmti.java_version() < FIRST_WITH_HANDSHAKES
    }

    /// A thread in Java code first runs on to a safepoint. The stack of one that has ended is empty or `None`.
    pub fn stacks(&self, threads: &[&JavaThread]) -> Vec<Option<WalkedStack>> {
        let at_once = (self.stops_all_threads() && threads.len() > 1)
            .then(|| self.jni.with_frame(|jni| self.stacks_in_one_pause(jni, threads)));
        at_once.flatten().unwrap_or_else(|| threads.iter().map(|thread| self.stack(thread)).collect())
    }

    fn stack(&self, thread: &JavaThread) -> Option<WalkedStack> {
        let mut frames = Vec::with_capacity(MOST_FRAMES);
        let mut depth = 0;
        let most = MOST_FRAMES as jint;
        // SAFETY: the JVM checks that the reference is a thread, and writes `depth` frames, for which there is room.
        unsafe {
            call!(self.jvmti, GetStackTrace, thread.global.raw(), 0, most, frames.as_mut_ptr(), &mut depth).ok()?;
            Some(walked_stack(frames.as_ptr(), depth))
        }
    }

    fn stacks_in_one_pause(&self, jni: Jni<'_>, threads: &[&JavaThread]) -> Option<Vec<Option<WalkedStack>>> {
        let list: Vec<jobject> = threads.iter().map(|thread| thread.global.raw()).collect();
        let count = list.len() as jint;
        let most = MOST_FRAMES as jint;
        let mut found = ptr::null_mut();
        jni.expect_references(list.len());
        // SAFETY: the list holds `count` live threads. On success the JVM has allocated one block for us, with a record
        // for each of them and the frames that those point to.
        unsafe {
            call!(self.jvmti, GetThreadListStackTraces, count, list.as_ptr(), most, &mut found).ok()?;
            let records = slice::from_raw_parts(found, list.len()).iter();
            let stacks = records.map(|record| Some(walked_stack(record.frame_buffer, record.frame_count))).collect();
            self.jvmti.free(found);
            Some(stacks)
        }
    }

    fn record_of(&self, thread: Object<'_>) -> Option<u64> {
        let jni = self.jni;
        let field = self.hotspot.as_ref()?.1;
        // SAFETY: the object is a live thread, and the field is a `long` of that class.
        Some(unsafe { ((*jni.functions()).GetLongField)(jni.env, thread.raw(), field) } as u64).filter(|it| *it != 0)
    }
}

/// # Safety
/// The JVM wrote `depth` frames there.
unsafe fn walked_stack(frames: *const jvmtiFrameInfo, depth: jint) -> WalkedStack {
    // SAFETY: by the caller's promise.
    let method =
        |index| unsafe { Some((*frames.add(index)).method).filter(|id| !id.is_null()).map(|id| JvmMethod::new(id)) };
    (0..depth.max(0) as usize).map(method).collect()
}

//! What the samplers need of the JVM and of the kernel.

mod alarm;
mod callers;
mod handler;
mod inbox;
mod signal;
mod threads;
mod timers;
mod walker;

use std::ffi::c_void;
use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use jvmti_bindings::sys::jni::{JNIEnv, jclass, jint, jmethodID, jthread};
use jvmti_bindings::sys::jvmti::*;

use super::jvmti::{Refused, call};
use super::{Jni, JvmMethod, Jvmti, Object, guarded};
use crate::agent::Agent;
pub use alarm::AlarmKind;
pub use inbox::{Mounted, RawSample, SampleInbox, set_mounted};
pub use signal::{Answer, Interrupter, Mailbox};
pub use threads::{JavaThread, ThreadReader};
pub use timers::SampleTimers;

/// Deeper stacks lose their outermost frames.
pub const MOST_FRAMES: usize = 2048;

/// `AsyncGetCallTrace` refuses to work unless someone takes class loads, and names only the methods that have an id
/// already. While someone takes compiled methods, the JIT maps every instruction to its method, and not only the
/// safepoints.
const FOR_ASYNC_WALKS: [jvmtiEvent; 3] =
    [JVMTI_EVENT_CLASS_LOAD, JVMTI_EVENT_CLASS_PREPARE, JVMTI_EVENT_COMPILED_METHOD_LOAD];

static HAS_NEW_THREADS: AtomicBool = AtomicBool::new(false);

/// Innermost first. A frame is `None` if the JVM has no id for its method.
pub type WalkedStack = Vec<Option<JvmMethod>>;

/// The sampler's own JVMTI environment.
#[derive(Clone, Copy)]
pub struct SamplingEvents(Jvmti);

impl SamplingEvents {
    pub fn get(jvmti: Jvmti) -> Result<Self, String> {
        static EVENTS: OnceLock<Result<SamplingEvents, String>> = OnceLock::new();
        let create = || {
            let jvmti = jvmti.new_environment().ok_or("the JVM refused a JVMTI environment")?;
            let mut wishes = [jvmtiCapabilities::default(); 2];
            wishes[0].set_can_get_thread_cpu_time(true);
            wishes[1].set_can_generate_compiled_method_load_events(true);
            for wish in wishes {
                // SAFETY: the JVM only reads the structure. Sampling does without what is refused.
                let _ = unsafe { call!(jvmti, AddCapabilities, &wish) };
            }
            let mut callbacks = jvmtiEventCallbacks::default();
            callbacks.ThreadStart = Some(thread_started);
            callbacks.ClassLoad = Some(class_loaded);
            callbacks.ClassPrepare = Some(class_prepared);
            callbacks.CompiledMethodLoad = Some(method_compiled);
            jvmti.set_callbacks(&callbacks).map_err(|error| error.to_string())?;
            Ok(Self(jvmti))
        };
        EVENTS.get_or_init(create).clone()
    }

    pub fn follow_threads(self) -> Result<(), Refused> {
        HAS_NEW_THREADS.store(true, SeqCst);
        self.0.enable(JVMTI_EVENT_THREAD_START)
    }

    /// Whether a thread has started since the last call.
    pub fn take_news_of_threads(self) -> bool {
        HAS_NEW_THREADS.swap(false, SeqCst)
    }

    pub fn prepare_async_walks(self, agent: &Agent, jni: Jni<'_>) -> Result<(), Refused> {
        FOR_ASYNC_WALKS.into_iter().try_for_each(|event| self.0.enable(event))?;
        jni.with_frame(|jni| self.0.loaded_classes(jni).into_iter().for_each(|class| make_ids(agent, jni, class)));
        Ok(())
    }

    pub fn ignore_all(self) {
        for event in FOR_ASYNC_WALKS.into_iter().chain([JVMTI_EVENT_THREAD_START]) {
            let _ = self.0.switch(event, false);
        }
    }
}

fn make_ids(agent: &Agent, jni: Jni<'_>, class: Object<'_>) {
    let make = || {
        let (jvmti, mut count, mut methods) = (agent.jvmti, 0, ptr::null_mut());
        // SAFETY: the JVM refuses a class that is not prepared, and otherwise allocates the array for us.
        unsafe {
            if call!(jvmti, GetClassMethods, class.raw(), &mut count, &mut methods).is_ok() {
                jvmti.free(methods);
            }
        }
        count as usize
    };
    let recording = agent.recording();
    match recording.as_ref().and_then(|recording| Some((recording, recording.counting.as_ref()?))) {
        Some((recording, counting)) => counting.method_ids.offer(recording, jni, class, make),
        None => drop(make()),
    }
}

extern "system" fn thread_started(_: *mut jvmtiEnv, _: *mut JNIEnv, _: jthread) {
    HAS_NEW_THREADS.store(true, SeqCst);
}

unsafe extern "system" fn class_prepared(_: *mut jvmtiEnv, env: *mut JNIEnv, _: jthread, class: jclass) {
    // SAFETY: the JVM passed the environment and the class to this call.
    guarded(|agent| unsafe { Jni::new(env).object(class).map(|class| make_ids(agent, Jni::new(env), class)) });
}

extern "system" fn class_loaded(_: *mut jvmtiEnv, _: *mut JNIEnv, _: jthread, _: jclass) {}

extern "system" fn method_compiled(
    _: *mut jvmtiEnv,
    _: jmethodID,
    _: jint,
    _: *const c_void,
    _: jint,
    _: *const jvmtiAddrLocationMap,
    _: *const c_void,
) {
}

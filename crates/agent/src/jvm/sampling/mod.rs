//! What the samplers need of the JVM and of the kernel.

mod alarm;
mod callers;
mod handler;
mod inbox;
mod signal;
mod threads;
mod timers;
mod walker;

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use jvmti_bindings::sys::jvmti::*;

use super::{Environment, Jni, JvmMethod, Jvmti, Object};
use crate::error::{Refused, Result};
pub use alarm::AlarmKind;
pub use inbox::{Mounted, RawSample, SampleInbox, set_mounted, top_of_native_stack};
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
    pub fn get(jvmti: Jvmti) -> Result<Self> {
        static EVENTS: OnceLock<Result<SamplingEvents>> = OnceLock::new();
        let create = || {
            let jvmti = jvmti.new_environment(Environment::Sampling)?;
            // Sampling does without what is refused.
            let _ = jvmti.add_capabilities(|wanted| wanted.set_can_get_thread_cpu_time(true));
            let _ = jvmti.add_capabilities(|wanted| wanted.set_can_generate_compiled_method_load_events(true));
            Ok(Self(jvmti))
        };
        EVENTS.get_or_init(create).clone()
    }

    pub fn follow_threads(self) -> Result<(), Refused> {
        Self::on_thread_start();
        self.0.enable(JVMTI_EVENT_THREAD_START)
    }

    pub fn on_thread_start() {
        HAS_NEW_THREADS.store(true, SeqCst);
    }

    /// Whether a thread has started since the last call.
    pub fn take_news_of_threads(self) -> bool {
        HAS_NEW_THREADS.swap(false, SeqCst)
    }

    /// `make_ids` gets each class that is loaded already.
    pub fn prepare_async_walks(self, jni: Jni<'_>, make_ids: impl Fn(Jni<'_>, Object<'_>)) -> Result<(), Refused> {
        FOR_ASYNC_WALKS.into_iter().try_for_each(|event| self.0.enable(event))?;
        jni.with_frame(|jni| self.0.loaded_classes(jni).into_iter().for_each(|class| make_ids(jni, class)));
        Ok(())
    }

    pub fn ignore_all(self) {
        for event in FOR_ASYNC_WALKS.into_iter().chain([JVMTI_EVENT_THREAD_START]) {
            let _ = self.0.switch(event, false);
        }
    }
}

//! The thread on which a sampler runs, and the way to flush and stop it.

use std::sync::Mutex;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;

use callreel_recorder::raw::{lock, spawn_without_signals};

use crate::error::Result;
use crate::jvm::{Jni, Jvmti};

/// In the JVM's environment: `timers` keeps the sampler from using perf events, and `safepoints` from using signals.
pub const CHOICE_VARIABLE: &str = "CALLREEL_SAMPLER";
/// How the names of the agent's threads begin.
pub const OWN_THREADS: &str = "callreel ";
/// The sampler can be held up by a pause of the JVM, or by a thread that does not reach a safepoint.
const PATIENCE: Duration = Duration::from_secs(5);
/// It gives ids to the methods of all loaded classes, which is slow on JDK 8.
const START_PATIENCE: Duration = Duration::from_secs(60);

/// Each is answered when all that came before is in the recording. The sampler ends once they are disconnected.
pub type Flushes = Receiver<Sender<()>>;

#[derive(Default)]
pub struct SamplerThread(Mutex<Option<Running>>);

struct Running {
    flushes: Sender<Sender<()>>,
    /// Gets one message when the sampler is ready or has failed, and is disconnected when it has gone.
    life: Receiver<Result<()>>,
}

impl SamplerThread {
    /// Returns once `work` has called its last argument to say that it is ready, or has failed.
    pub fn start(
        &self,
        jvmti: Jvmti,
        work: impl FnOnce(Jni<'_>, &Flushes, &dyn Fn()) -> Result<()> + Send + 'static,
    ) -> Result<()> {
        let (flushes, asked) = mpsc::channel();
        let (alive, life) = mpsc::channel();
        spawn_without_signals("callreel sampler", move || {
            let say_ready = || drop(alive.send(Ok(())));
            if let Some(Err(reason)) = jvmti.as_own_thread(c"callreel sampler", |jni| work(jni, &asked, &say_ready)) {
                let _ = alive.send(Err(reason));
            }
        })?;
        life.recv_timeout(START_PATIENCE).map_err(|_| "its thread did not start")??;
        *lock(&self.0) = Some(Running { flushes, life });
        Ok(())
    }

    pub fn flush(&self) {
        let (request, flushed) = mpsc::channel();
        if lock(&self.0).as_ref().is_some_and(|running| running.flushes.send(request).is_ok()) {
            let _ = flushed.recv_timeout(PATIENCE);
        }
    }

    pub fn stop(&self) {
        if let Some(Running { flushes, life }) = lock(&self.0).take() {
            drop(flushes);
            let _ = life.recv_timeout(PATIENCE);
        }
    }
}

//! The thread on which a sampler runs, and the way to flush and stop it.

use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;

use callreel_recorder::raw::spawn_without_signals;

use crate::collector::Collector;
use crate::jvm::{self, Jni};

/// The sampler can be held up by a pause of the JVM, or by a thread that does not reach a safepoint.
const PATIENCE: Duration = Duration::from_secs(5);
/// It gives ids to the methods of all loaded classes, which is slow on JDK 8.
const START_PATIENCE: Duration = Duration::from_secs(60);

/// Each is answered when all that came before is in the recording. The sampler ends once they are disconnected.
pub type Flushes = Receiver<Sender<()>>;

struct SamplerThread {
    flushes: Sender<Sender<()>>,
    /// Gets one message when the sampler is ready or has failed, and is disconnected when it has gone.
    life: Receiver<Result<(), String>>,
}

/// Returns once `work` has called its last argument to say that it is ready, or has failed.
pub fn spawn(
    work: impl FnOnce(Jni<'_>, &Flushes, &dyn Fn()) -> Result<(), String> + Send + 'static,
) -> Result<Box<dyn Collector>, String> {
    let ((flushes, asked), (alive, life)) = (mpsc::channel(), mpsc::channel());
    let run = move || {
        let outcome = jvm::as_own_thread(c"callreel sampler", |jni| work(jni, &asked, &|| drop(alive.send(Ok(())))));
        if let Some(Err(reason)) = outcome {
            let _ = alive.send(Err(reason));
        }
    };
    spawn_without_signals("callreel sampler", run).map_err(|error| error.to_string())?;
    life.recv_timeout(START_PATIENCE).unwrap_or_else(|_| Err("its thread did not start".into()))?;
    Ok(Box::new(SamplerThread { flushes, life }))
}

impl Collector for SamplerThread {
    fn flush(&mut self, _: Jni<'_>) {
        let (request, flushed) = mpsc::channel();
        let _ = self.flushes.send(request);
        let _ = flushed.recv_timeout(PATIENCE);
    }

    fn stop(self: Box<Self>, _: Jni<'_>) {
        drop(self.flushes);
        let _ = self.life.recv_timeout(PATIENCE);
    }
}

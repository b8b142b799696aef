//! `--mode sample`: a thread of ours looks at every Java thread at each tick, and no class is changed.
//!
//! A thread whose CPU clock has not moved has the stack that it had. One that runs Java code is asked by a signal to
//! walk its own stack, so it is seen where it is and not at its next safepoint. Any other thread's Java frames stand
//! still, so JVMTI can read them without bias, and no signal breaks into its system calls.

mod frames;
mod lane;
mod pace;
mod sampler;

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::Duration;

use callreel_recorder::raw::spawn_without_signals;

use crate::agent::Agent;
use crate::collector::Collector;
use crate::jvm::{self, Jni, SamplingEvents};
use crate::recording::Recording;
use pace::Pace;
use sampler::Sampler;

/// In the JVM's environment: `timers` keeps the sampler from using perf events, and `safepoints` from using signals.
pub const CHOICE_VARIABLE: &str = "CALLREEL_SAMPLER";
/// How the names of the agent's threads begin.
pub const OWN_THREADS: &str = "callreel ";
/// The sampler can be held up by a pause of the JVM, or by a thread that does not reach a safepoint.
const PATIENCE: Duration = Duration::from_secs(5);
/// It gives ids to the methods of all loaded classes, which is slow on JDK 8.
const START_PATIENCE: Duration = Duration::from_secs(60);
const NAP_WHILE_PAUSED: Duration = Duration::from_millis(5);

/// Each is answered when all that came before is in the recording.
type FlushRequest = Sender<()>;

struct Sampling {
    /// Dropping it ends the sampler.
    requests: Sender<FlushRequest>,
    /// Gets one message when the sampler is ready, and is disconnected when it has gone.
    life: Receiver<Result<(), String>>,
}

pub fn start(agent: &Agent, _: Jni<'_>, recording: &Arc<Recording>) -> Result<Box<dyn Collector>, String> {
    let refusal = |reason: String| format!("this JVM cannot be sampled: {reason}");
    let (events, recording) = (SamplingEvents::get(agent.jvmti).map_err(refusal)?, recording.clone());
    let ((requests, asked), (alive, life)) = (mpsc::channel(), mpsc::channel());
    let work = move || {
        jvm::as_own_thread(c"callreel sampler", |jni| match Sampler::new(&recording, events, jni) {
            Ok(sampler) if alive.send(Ok(())).is_ok() => run(sampler, &recording, &asked),
            outcome => drop(alive.send(outcome.map(drop))),
        });
    };
    spawn_without_signals("callreel sampler", work).map_err(|error| refusal(error.to_string()))?;
    life.recv_timeout(START_PATIENCE).unwrap_or_else(|_| Err("its thread did not start".into())).map_err(refusal)?;
    Ok(Box::new(Sampling { requests, life }))
}

fn run(mut sampler: Sampler<'_>, recording: &Recording, requests: &Receiver<FlushRequest>) {
    let (mut pace, mut wait) = (Pace::new(recording.options.interval), Duration::ZERO);
    while !recording.tracer.has_stopped() {
        match requests.recv_timeout(wait) {
            Err(RecvTimeoutError::Disconnected) => return,
            Ok(flushed) => {
                sampler.flush(pace.mean_interval());
                let _ = flushed.send(());
                // A pause may follow, whose end must not wait for a long interval.
                wait = pace.time_to_next().min(NAP_WHILE_PAUSED);
            }
            Err(RecvTimeoutError::Timeout) if recording.is_paused() => {
                sampler.forget_stacks();
                pace.interrupt();
                wait = NAP_WHILE_PAUSED;
            }
            Err(RecvTimeoutError::Timeout) => {
                pace.tick_if_due(|| sampler.tick());
                sampler.note_figures_if_due(pace.mean_interval());
                wait = pace.time_to_next();
            }
        }
    }
}

impl Collector for Sampling {
    fn flush(&mut self, _: Jni<'_>) {
        let (request, flushed) = mpsc::channel();
        let _ = self.requests.send(request);
        let _ = flushed.recv_timeout(PATIENCE);
    }

    fn stop(self: Box<Self>, _: Jni<'_>) {
        drop(self.requests);
        let _ = self.life.recv_timeout(PATIENCE);
    }
}

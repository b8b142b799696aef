//! `--mode sample`: a thread of ours looks at every Java thread at each tick, and no class is changed.
//!
//! A thread whose CPU clock has not moved has the stack that it had. One that runs Java code is asked by a signal to
//! walk its own stack, so it is seen where it is and not at its next safepoint. Any other thread's Java frames stand
//! still, so JVMTI can read them without bias, and no signal breaks into its system calls.

mod frames;
mod lane;
mod pace;
mod pauses;
mod sampler;
pub mod thread;

use std::sync::Arc;
use std::sync::mpsc::RecvTimeoutError;
use std::time::Duration;

use crate::agent::Agent;
use crate::collector::Collector;
use crate::jvm::{Jni, SamplingEvents};
use crate::recording::Recording;
use pace::Pace;
use sampler::Sampler;
use thread::Flushes;

/// In the JVM's environment: `timers` keeps the sampler from using perf events, and `safepoints` from using signals.
pub const CHOICE_VARIABLE: &str = "CALLREEL_SAMPLER";
/// How the names of the agent's threads begin.
pub const OWN_THREADS: &str = "callreel ";
const NAP_WHILE_PAUSED: Duration = Duration::from_millis(5);

pub fn start(agent: &Agent, _: Jni<'_>, recording: &Arc<Recording>) -> Result<Box<dyn Collector>, String> {
    let refusal = |reason: String| format!("this JVM cannot be sampled: {reason}");
    let (events, recording) = (SamplingEvents::get(agent.jvmti).map_err(refusal)?, recording.clone());
    let spawned = thread::spawn(move |jni, flushes, say_ready| {
        let sampler = Sampler::new(&recording, events, jni)?;
        say_ready();
        run(sampler, &recording, flushes);
        Ok(())
    });
    spawned.map_err(refusal)
}

fn run(mut sampler: Sampler<'_>, recording: &Recording, requests: &Flushes) {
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

//! `--mode sample`: a thread of ours looks at every Java thread at each tick, and no class is changed.
//!
//! A thread whose CPU clock has not moved has the stack that it had. One that runs Java code is asked by a signal to
//! walk its own stack, so it is seen where it is and not at its next safepoint. Any other thread's Java frames stand
//! still, so JVMTI can read them without bias, and no signal breaks into its system calls. CPU time goes to stacks
//! of its own, which `cpu_stacks` explains.

mod cpu_stacks;
mod frames;
mod pace;
mod pauses;
mod sampler;
mod thread;

use std::sync::Arc;
use std::sync::mpsc::RecvTimeoutError;
use std::time::Duration;

use crate::error::{Context, Result};
use crate::feature::Feature;
use crate::jvm::{Jni, SamplingEvents};
use crate::recording::Recording;
use crate::sampler_thread::{Flushes, SamplerThread};
use pace::Pace;
use sampler::Sampler;

const NAP_WHILE_PAUSED: Duration = Duration::from_millis(5);

pub struct Samples {
    recording: Arc<Recording>,
    thread: SamplerThread,
}

impl Samples {
    pub fn new(recording: Arc<Recording>) -> Self {
        Self { recording, thread: SamplerThread::default() }
    }
}

impl Feature for Samples {
    fn start(self: Arc<Self>, _: Jni<'_>) -> Result<()> {
        let recording = self.recording.clone();
        let started = self.thread.start(recording.agent.jvmti, move |jni, flushes, say_ready| {
            let sampler = Sampler::new(&recording, SamplingEvents::get(recording.agent.jvmti)?, jni)?;
            say_ready();
            run(sampler, &recording, flushes);
            Ok(())
        });
        started.context("this JVM cannot be sampled")
    }

    fn flush(&self, _: Jni<'_>) {
        self.thread.flush();
    }

    fn stop(&self) {
        self.thread.stop();
    }
}

fn run(mut sampler: Sampler<'_>, recording: &Recording, requests: &Flushes) {
    let mut pace = Pace::new(recording.options.interval);
    let mut wait = Duration::ZERO;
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

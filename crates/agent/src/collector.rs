//! The parts of a recording that gather something other than traced calls.

use std::sync::Arc;

use callreel_model::note::Mode;

use crate::agent::Agent;
use crate::jvm::Jni;
use crate::recording::Recording;

pub trait Collector: Send {
    /// Hands the recording all that has happened so far.
    fn flush(&mut self, jni: Jni<'_>);
    /// The recording still takes notes, unless it stopped by itself.
    fn stop(self: Box<Self>, jni: Jni<'_>);
}

/// Starts those that the options ask for, before loaded classes are retransformed. After an error, which refuses the
/// recording, the caller stops those in `started`.
pub fn start_all(
    agent: &'static Agent,
    jni: Jni<'_>,
    recording: &Arc<Recording>,
    started: &mut Vec<Box<dyn Collector>>,
) -> Result<(), String> {
    let options = &recording.options;

    if options.mode == Mode::Sample {
        started.push(crate::sampling::start(agent, jni, recording)?);
    } else if options.mode == Mode::Auto {
        crate::counting::start(agent, jni, recording, started)?;
    }

    started.push(crate::allocations::start(jni, recording)?);

    if options.jit {
        started.push(crate::jit::start(agent, jni, recording)?);
    }
    Ok(())
}

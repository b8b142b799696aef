//! Starts and stops recordings, one at a time.

mod active;
mod housekeeping;

use std::sync::{Mutex, MutexGuard, TryLockError};

use callreel_control::{Receipt, RecordOptions, State, Status, Summary};
use callreel_recorder::raw::lock;

use crate::agent::Agent;
use crate::error::Result;
use crate::feature::Features;
use crate::jvm::Jni;
use crate::recording::{Recording, Target};
pub use active::Active;

/// Held for the length of each request. Of the program's threads, only one that exits, starts or stops takes it.
static LIFECYCLE: Mutex<Lifecycle> = Mutex::new(Lifecycle { active: None, receipt: None, ended_recordings: 0 });

pub struct Lifecycle {
    active: Option<Active>,
    /// That of the recording which began at launch.
    receipt: Option<Receipt>,
    ended_recordings: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    Stop,
    Abort,
    /// There is no point in restoring classes.
    JvmExits,
}

impl Lifecycle {
    pub fn lock() -> MutexGuard<'static, Self> {
        lock(&LIFECYCLE)
    }

    pub fn try_lock() -> Option<MutexGuard<'static, Self>> {
        match LIFECYCLE.try_lock() {
            Ok(lifecycle) => Some(lifecycle),
            Err(TryLockError::Poisoned(poisoned)) => Some(poisoned.into_inner()),
            Err(TryLockError::WouldBlock) => None,
        }
    }

    pub fn is_active(&self) -> bool {
        self.active.is_some()
    }

    pub fn active(&mut self) -> Option<&mut Active> {
        self.active.as_mut()
    }

    /// Returns once recording is on. None may be active.
    pub fn start(&mut self, agent: &'static Agent, jni: Jni<'_>, options: RecordOptions, output: Target) -> Result<()> {
        let active = self.active.insert(Active::new(agent, options, output)?);
        if let Err(error) = active.engage(jni) {
            self.stop(jni, Ending::Abort);
            return Err(error);
        }
        active.resume(jni);
        Ok(())
    }

    /// Begins the trace before the JVM runs any Java code. [`Lifecycle::follow_jvm_start`] does the rest.
    pub fn start_before_jvm(
        &mut self,
        agent: &'static Agent,
        options: RecordOptions,
        output: Target,
        receipt: Option<Receipt>,
    ) -> Result<()> {
        self.receipt = receipt;
        let active = Active::new(agent, options, output).inspect_err(|error| self.fail(&error.to_string()))?;
        active.features.each(|feature| feature.prepare_before_jvm());
        active.features.recording.tracer.resume();
        self.active = Some(active);
        Ok(())
    }

    pub fn follow_jvm_start(&mut self, jni: Jni<'_>) {
        if let Some(active) = &mut self.active
            && let Err(error) = active.engage(jni)
        {
            active.features.recording.tracer.abandon(format!("nothing is recorded, because {error}"));
            active.disengage(jni);
            self.fail(&error.to_string());
        }
    }

    /// Returns once the file is whole and the program has its own code again. `None` if nothing was being recorded.
    pub fn stop(&mut self, jni: Jni<'_>, ending: Ending) -> Option<Summary> {
        let mut active = self.active.take()?;
        self.ended_recordings += 1;
        let summary = active.finish_trace(jni, ending == Ending::Abort);
        if ending == Ending::Abort {
            self.fail("its recording was aborted");
        } else if let Some(receipt) = self.receipt.take() {
            receipt.finish(&summary);
        }
        if ending != Ending::JvmExits {
            active.end_housekeeping();
            active.disengage(jni);
        }
        active.features.recording.outlet.close();
        Features::set_current(None);
        Some(summary)
    }

    /// Finishes the files of a JVM that takes no more calls.
    pub fn finish_without_jvm(&mut self) {
        let Some(active) = &self.active else { return };
        let summary = active.finish_files(active.summarise(None));
        if let Some(receipt) = self.receipt.take() {
            receipt.finish(&summary);
        }
    }

    fn fail(&mut self, reason: &str) {
        if let Some(receipt) = self.receipt.take() {
            receipt.fail(reason);
        }
    }

    pub fn status(&self) -> Status {
        let Some(active) = &self.active else { return Status::default() };
        let recording = &*active.features.recording;
        let Recording { options, saver, outlet, .. } = recording;
        let outcome = recording.tracer.outcome_so_far();
        Status {
            state: match (recording.tracer.has_stopped(), recording.is_paused()) {
                (true, _) => State::Full,
                (false, true) => State::Paused,
                (false, false) => State::Recording,
            },
            mode: options.mode,
            output: outlet.name(),
            buffer_bytes: options.ring.or(options.buffer),
            is_ring: options.ring.is_some(),
            holds_values: options.holds_values(),
            calls: outcome.calls,
            bytes: outcome.bytes,
            losses: [outcome.losses, saver.failures()].concat(),
            saved: saver.saved(),
            number: self.ended_recordings + 1,
        }
    }
}

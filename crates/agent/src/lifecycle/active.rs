//! The steps of one recording's life, which only the holder of the lifecycle takes.

use std::sync::Arc;

use callreel_control::{RecordOptions, Summary};
use callreel_model::note::{Mode, Note};

use super::housekeeping::Housekeeping;
use crate::agent::Agent;
use crate::allocations::Allocations;
use crate::calls::{Calls, Counting};
use crate::compiled_code::CompiledCode;
use crate::debugger::Debugger;
use crate::error::Result;
use crate::feature::{Feature, Features};
use crate::hooks::Hooks;
use crate::jvm::{self, Jni};
use crate::recording::{Recording, Target};
use crate::retransform::{self, changed};
use crate::samples::Samples;

pub struct Active {
    pub features: Arc<Features>,
    housekeeping: Option<Housekeeping>,
}

/// A recording with the features that its options ask for.
fn create(agent: &'static Agent, options: RecordOptions, target: Target) -> Result<Features> {
    let counting = (options.mode == Mode::Auto).then(Counting::new).transpose()?;
    let on_short = counting.as_ref().map(|counting| counting.on_short(agent.jvmti));
    let recording = Arc::new(Recording::new(agent, options, target, on_short)?);
    let mut all: Vec<Arc<dyn Feature>> = Vec::new();
    if recording.options.mode.counts_calls() {
        let calls = Arc::new(Calls::new(recording.clone(), counting)?);
        all.push(calls.clone());
        if let Some(hooks) = Hooks::new(calls) {
            all.push(Arc::new(hooks));
        }
    }
    if recording.options.mode == Mode::Sample {
        all.push(Arc::new(Samples::new(recording.clone())));
    }
    all.push(Arc::new(Allocations::new(recording.clone())));
    if let Some(longest_pause) = recording.options.debug {
        all.push(Arc::new(Debugger::new(recording.clone(), longest_pause)?));
    }
    if recording.options.jit {
        all.push(Arc::new(CompiledCode::new(recording.clone())));
    }
    Ok(Features::new(recording, all))
}

impl Active {
    pub(super) fn new(agent: &'static Agent, options: RecordOptions, target: Target) -> Result<Self> {
        let features = Arc::new(create(agent, options, target)?);
        Features::set_current(Some(features.clone()));
        Ok(Self { features, housekeeping: None })
    }

    /// Puts the probes and the JVM's events in place.
    pub(super) fn engage(&mut self, jni: Jni<'_>) -> Result<()> {
        let features = &self.features;
        let Recording { agent, options, tracer, .. } = &*features.recording;
        agent.find_thread_fields(jni)?;
        features.all.iter().try_for_each(|feature| feature.clone().start(jni))?;
        features.set_changes_classes(true);
        jvm::listen_for_program(agent.jvmti, options)?;
        features.each(|feature| feature.look_at_loaded(jni));
        if options.changes_classes() {
            for refusal in retransform::now_and_later(agent.jvmti, jni, |class| features.want(class)) {
                features.on_refused(refusal.class_name(), &format!("it was loaded already, and {}", refusal.reason));
            }
        }
        features.each(|feature| feature.on_probes_in_place(jni));
        if !options.records_only_calls() {
            // It needs its file even if no thread makes a call.
            tracer.hurry();
        }
        self.housekeeping = Some(Housekeeping::start(features.clone())?);
        Ok(())
    }

    /// Gives the program its own code and speed back.
    pub(super) fn disengage(&self, jni: Jni<'_>) {
        let jvmti = self.features.recording.agent.jvmti;
        self.features.each(|feature| feature.stop());
        self.features.set_changes_classes(false);
        jvm::ignore_program(jvmti);
        changed::restore(jvmti, jni);
        let _ = jvm::listen_for_classes(jvmti, false);
    }

    pub(super) fn end_housekeeping(&mut self) {
        if let Some(housekeeping) = self.housekeeping.take() {
            housekeeping.join();
        }
    }

    pub fn flush(&self, jni: Jni<'_>) {
        self.features.each(|feature| feature.flush(jni));
    }

    pub fn pause(&self, jni: Jni<'_>) {
        self.flush(jni);
        self.features.each(|feature| feature.before_pause(jni));
        self.features.recording.tracer.pause();
    }

    /// Begins or resumes in a running program.
    pub fn resume(&self, jni: Jni<'_>) {
        self.features.each(|feature| feature.before_resume());
        self.features.recording.tracer.resume();
        self.features.each(|feature| feature.after_resume(jni));
        if let Some(housekeeping) = &self.housekeeping {
            housekeeping.wake();
        }
    }

    /// Brings the names of the living threads up to date.
    pub fn rename_threads(&self, jni: Jni<'_>) {
        let recording = &self.features.recording;
        let Some(fields) = recording.agent.thread_fields.get() else { return };
        jni.with_frame(|jni| {
            for thread in recording.agent.jvmti.platform_threads(jni) {
                recording.rename_thread(fields.tid(jni, thread), || fields.name(jni, thread));
            }
        });
    }

    pub(super) fn finish_trace(&self, jni: Jni<'_>, discards: bool) -> Summary {
        self.flush(jni);
        if !discards {
            self.features.each(|feature| feature.before_stop(jni));
        }
        self.features.each(|feature| feature.stop());
        self.rename_threads(jni);
        let summary = self.summarise(Some(jni));
        self.features.each(|feature| feature.before_pause(jni));
        if discards {
            self.features.recording.tracer.discard();
        }
        self.finish_files(summary)
    }

    /// The features' part of the summary.
    pub(super) fn summarise(&self, jni: Option<Jni<'_>>) -> Summary {
        let mut summary = Summary::default();
        for feature in &self.features.all {
            feature.summarise(jni, &mut summary);
        }
        summary
    }

    pub(super) fn finish_files(&self, summary: Summary) -> Summary {
        let Recording { tracer, saver, outlet, .. } = &*self.features.recording;
        for pattern in &summary.patterns {
            tracer.note(Note::PatternMatches(pattern.clone()));
        }
        let mut outcome = self.features.finish_files();
        if outlet.is_deleted() {
            outcome.calls = 0;
            outcome.bytes = 0;
            let loss = "something else deleted the file while it was being written, so all calls are lost";
            outcome.losses.push(loss.to_owned());
        }
        let [waited_ns, longest_wait_ns] = tracer.waits_for_writer().map(|time| time.as_nanos() as u64);
        Summary {
            calls: outcome.calls,
            bytes: outcome.bytes,
            losses: [outcome.losses, saver.failures()].concat(),
            saved: saver.saved(),
            waited_ns,
            longest_wait_ns,
            ..summary
        }
    }
}

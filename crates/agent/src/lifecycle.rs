//! Starts and stops recordings, one at a time.

use std::sync::{Arc, MutexGuard, TryLockError};

use callreel_control::{Receipt, RecordOptions, State, Status, Summary};
use callreel_model::note::{Note, PatternMatches};
use callreel_recorder::raw::lock;

use crate::agent::Agent;
use crate::collector::{self, Collector};
use crate::housekeeping::Housekeeping;
use crate::jvm::{self, Jni};
use crate::outlet::{Outlet, Target};
use crate::recording::Recording;
use crate::saver::Saver;
use crate::selection::ClassName;
use crate::{probe, retransform};

#[derive(Default)]
pub struct Lifecycle {
    active: Option<Active>,
    ended_recordings: u64,
}

/// A recording, and what only the holder of the lifecycle touches.
pub struct Active {
    pub recording: Arc<Recording>,
    pub collectors: Vec<Box<dyn Collector>>,
    outlet: Arc<Outlet>,
    receipt: Option<Receipt>,
    housekeeping: Option<Housekeeping>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    Stop,
    Abort,
    /// There is no point in restoring classes.
    JvmExits,
}

impl Lifecycle {
    pub fn try_lock(agent: &Agent) -> Option<MutexGuard<'_, Self>> {
        match agent.lifecycle.try_lock() {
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
    pub fn start(
        &mut self,
        agent: &'static Agent,
        jni: Jni<'_>,
        options: RecordOptions,
        output: Target,
    ) -> Result<(), String> {
        let active = self.active.insert(Active::new(agent, options, output)?);
        match active.engage(agent, jni) {
            Ok(()) => {
                active.recording.resume(jni);
                active.wake_housekeeping();
                Ok(())
            }
            Err(error) => {
                self.stop(agent, jni, Ending::Abort);
                Err(error)
            }
        }
    }

    /// Begins the trace before the JVM runs any Java code. [`Lifecycle::follow_jvm_start`] does the rest.
    pub fn start_before_jvm(
        &mut self,
        agent: &'static Agent,
        options: RecordOptions,
        output: Target,
        receipt: Option<Receipt>,
    ) -> Result<(), String> {
        match Active::new(agent, options, output) {
            Ok(active) => {
                active.recording.allocations.prepare_before_jvm(&active.recording);
                active.recording.tracer.resume();
                self.active = Some(Active { receipt, ..active });
                Ok(())
            }
            Err(error) => {
                receipt.into_iter().for_each(|receipt| receipt.fail(&error));
                Err(error)
            }
        }
    }

    pub fn follow_jvm_start(&mut self, agent: &'static Agent, jni: Jni<'_>) {
        if let Some(active) = &mut self.active
            && let Err(error) = active.engage(agent, jni)
        {
            active.recording.tracer.abandon(format!("nothing is recorded, because {error}"));
            active.receipt.take().into_iter().for_each(|receipt| receipt.fail(&error));
            active.disengage(agent, jni);
        }
    }

    /// Returns once the file is whole and the program has its own code again. `None` if nothing was being recorded.
    pub fn stop(&mut self, agent: &'static Agent, jni: Jni<'_>, ending: Ending) -> Option<Summary> {
        let mut active = self.active.take()?;
        self.ended_recordings += 1;
        let summary = active.finish_trace(agent, jni, ending);
        match (active.receipt.take(), ending) {
            (Some(receipt), Ending::Abort) => receipt.fail("its recording was aborted"),
            (Some(receipt), _) => receipt.finish(&summary),
            (None, _) => {}
        }
        if ending != Ending::JvmExits {
            active.housekeeping.take().into_iter().for_each(Housekeeping::join);
            active.disengage(agent, jni);
        }
        active.outlet.close();
        agent.set_recording(None);
        Some(summary)
    }

    /// Finishes the files of a JVM that takes no more calls.
    pub fn finish_without_jvm(&mut self) {
        if let Some(active) = &mut self.active {
            let classes = &active.recording.classes;
            let patterns = if classes.probes_calls() { classes.selection.scores(Vec::new) } else { Vec::new() };
            let summary = active.finish_files(patterns);
            active.receipt.take().into_iter().for_each(|receipt| receipt.finish(&summary));
        }
    }

    pub fn status(&self) -> Status {
        let Some(Active { recording, outlet, .. }) = &self.active else { return Status::default() };
        let (options, saver, outcome) = (&recording.options, &recording.saver, recording.tracer.outcome_so_far());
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
            calls: outcome.calls,
            bytes: outcome.bytes,
            losses: [outcome.losses, saver.failures()].concat(),
            saved: saver.saved(),
            number: self.ended_recordings + 1,
        }
    }
}

impl Active {
    fn new(agent: &'static Agent, options: RecordOptions, (outlet, sink): Target) -> Result<Self, String> {
        let saver = Saver::new(outlet.clone(), !options.when.is_empty()).map_err(|error| error.to_string())?;
        let recording = Arc::new(Recording::new(agent, options, sink, saver)?);
        agent.set_recording(Some(recording.clone()));
        Ok(Self { recording, collectors: Vec::new(), outlet, receipt: None, housekeeping: None })
    }

    /// Puts the probes, the JVM's events and the collectors in place.
    fn engage(&mut self, agent: &'static Agent, jni: Jni<'_>) -> Result<(), String> {
        let (recording, jvmti) = (&self.recording, agent.jvmti);
        agent.find_thread_fields(jni)?;
        if recording.classes.probes_calls() {
            agent.install_probe_class(jni)?;
            self.choose_probes(agent, jni);
        }
        let shortcomings = agent.shortcomings.get().filter(|_| recording.options.mode.traces_calls());
        shortcomings.into_iter().flatten().for_each(|sentence| recording.note(Note::Warning(sentence.clone())));
        collector::start_all(agent, jni, recording, &mut self.collectors)?;
        recording.set_changes_classes(true);
        jvm::listen_for_program(jvmti, &recording.options).map_err(|error| error.to_string())?;
        let is_wanted = |class: ClassName<'_>| recording.classes.wants(class);
        let refusals = recording.classes.probes_calls().then(|| retransform::now_and_later(jvmti, jni, is_wanted));
        for retransform::Refusal { class, reason, .. } in refusals.into_iter().flatten() {
            recording.classes.skip_refused(&recording.tracer, &class, &format!("it was loaded already, and {reason}"));
        }
        recording.allocations.probe_loaded(recording, jni);
        if !recording.options.records_only_calls() {
            // It needs its file even if no thread makes a call.
            recording.tracer.hurry();
        }
        self.housekeeping = Some(Housekeeping::start(recording.clone()).map_err(|error| error.to_string())?);
        Ok(())
    }

    /// The leaf probes run code of the JDK, all of which they load as they start. So none of that may be traced.
    fn choose_probes(&self, agent: &Agent, jni: Jni<'_>) {
        let (classes, tracer) = (&self.recording.classes, &self.recording.tracer);
        let is_traced_jdk =
            |class: &retransform::Loaded<'_>| class.is_of_jdk && classes.selection.includes(class.class_name());
        let traces_jdk = || {
            classes.selection.has_includes()
                && jni.with_frame(|jni| retransform::classes(agent.jvmti, jni).iter().any(is_traced_jdk))
        };
        if tracer.is_plainly_exact() && !traces_jdk() && agent.install_leaf_probes(jni) && !traces_jdk() {
            classes.probes.get_or_init(|| probe::LEAF_CALLS);
        }
    }

    /// Gives the program its own code and speed back.
    pub fn disengage(&mut self, agent: &Agent, jni: Jni<'_>) {
        self.collectors.drain(..).for_each(|collector| collector.stop(jni));
        self.recording.set_changes_classes(false);
        jvm::ignore_program(agent.jvmti);
        agent.changed.restore(agent.jvmti, jni);
        let _ = jvm::listen_for_classes(agent.jvmti, false);
    }

    pub fn flush_collectors(&mut self, jni: Jni<'_>) {
        self.collectors.iter_mut().for_each(|collector| collector.flush(jni));
    }

    pub fn pause(&mut self, jni: Jni<'_>) {
        self.flush_collectors(jni);
        lock(&self.recording.rounds).end(&self.recording, jni);
        self.recording.tracer.pause();
    }

    pub fn resume(&mut self, jni: Jni<'_>) {
        self.recording.resume(jni);
        self.wake_housekeeping();
    }

    fn wake_housekeeping(&self) {
        self.housekeeping.iter().for_each(Housekeeping::wake);
    }

    /// Brings the names of the living threads up to date.
    pub fn rename_threads(&self, agent: &Agent, jni: Jni<'_>) {
        let Some(fields) = agent.thread_fields.get() else { return };
        jni.with_frame(|jni| {
            for thread in agent.jvmti.platform_threads(jni) {
                self.recording.rename_thread(fields.tid(jni, thread), || fields.name(jni, thread));
            }
        });
    }

    fn finish_trace(&mut self, agent: &Agent, jni: Jni<'_>, ending: Ending) -> Summary {
        self.flush_collectors(jni);
        self.collectors.drain(..).for_each(|collector| collector.stop(jni));
        self.rename_threads(agent, jni);
        let Recording { tracer, classes, rounds, .. } = &*self.recording;
        let names = |jni: Jni<'_>| {
            retransform::classes(agent.jvmti, jni).into_iter().map(|it| (it.name, it.is_of_jdk)).collect()
        };
        let mut patterns =
            if classes.probes_calls() { classes.selection.scores(|| jni.with_frame(names)) } else { Vec::new() };
        patterns.extend(self.recording.allocations.scores(&self.recording, jni));
        lock(rounds).end(&self.recording, jni);
        if ending == Ending::Abort {
            tracer.discard();
        }
        self.finish_files(patterns)
    }

    fn finish_files(&self, patterns: Vec<PatternMatches>) -> Summary {
        let Recording { tracer, saver, classes, .. } = &*self.recording;
        patterns.iter().for_each(|pattern| tracer.note(Note::PatternMatches(pattern.clone())));
        let (mut outcome, skipped) = (self.recording.finish_files(), classes.skipped_counts());
        if self.outlet.is_deleted() {
            (outcome.calls, outcome.bytes) = (0, 0);
            outcome
                .losses
                .push("something else deleted the file while it was being written, so all calls are lost".into());
        }
        let [waited_ns, longest_wait_ns] = tracer.waits_for_writer().map(|time| time.as_nanos() as u64);
        Summary {
            calls: outcome.calls,
            bytes: outcome.bytes,
            losses: [outcome.losses, saver.failures()].concat(),
            skipped_methods: skipped.methods,
            skipped_classes: skipped.classes,
            patterns,
            saved: saver.saved(),
            waited_ns,
            longest_wait_ns,
        }
    }
}

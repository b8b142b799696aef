//! Notes the stacks in which threads run, beside the timeline.
//!
//! Each thread has a timer on its own CPU clock, at which it walks its own stack. So no thread waits for another, an
//! idle one costs nothing, and no descriptor stays open. A thread of ours gathers the stacks and names their frames.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::mpsc::RecvTimeoutError;
use std::time::{Duration, Instant};

use callreel_model::note::{Note, Samples, Sampling, StackSample};
use callreel_model::{MethodId, ThreadId};
use callreel_recorder::raw::lock;
use foldhash::HashMap;

use super::frames::{FrameCache, Stack};
use super::{Counting, make_method_ids};
use crate::calls::Calls;
use crate::error::Result;
use crate::jvm::{Jni, MOST_FRAMES, RawSample, SampleInbox, SamplingEvents, ThreadReader};
use crate::recording::Recording;
use crate::sampler_thread::{CHOICE_VARIABLE, Flushes, OWN_THREADS};

const GATHERING_INTERVAL: Duration = Duration::from_millis(40);
/// So that the trace of a JVM that was killed has the figures too.
const FIRST_FIGURES_AFTER: Duration = Duration::from_millis(200);
const LONGEST_TIME_BETWEEN_FIGURES: Duration = Duration::from_secs(60);
/// A stack also stands for this many failed walks just before it. After more, it tells too little of them.
const MOST_FAILURES_CARRIED: u32 = 3;

/// If this JVM cannot be sampled, the trace says so.
pub fn start(calls: &Arc<Calls>, counting: &Counting) {
    let for_thread = calls.clone();
    let started = counting.sampler.start(calls.recording.agent.jvmti, move |jni, flushes, say_ready| {
        let sampler = Sampler::new(&for_thread, jni)?;
        say_ready();
        sampler.run(flushes);
        Ok(())
    });
    if let Err(reason) = started {
        warn(calls, "No stacks were sampled", &reason.to_string());
    }
}

fn warn(calls: &Calls, what: &str, reason: &str) {
    let effect = "The time of counted methods and untraced code stays with their traced callers.";
    calls.recording.note(Note::Warning(format!("{what}, because {reason}. {effect}")));
}

struct Sampler<'a> {
    calls: &'a Calls,
    counting: &'a Counting,
    jni: Jni<'a>,
    events: SamplingEvents,
    inbox: SampleInbox,
    frames: FrameCache,
    /// By the platform thread's id: the walks that have failed since its last stack, and their time.
    failures: HashMap<u64, (u32, u64)>,
    figures: Sampling,
}

impl<'a> Sampler<'a> {
    fn new(calls: &'a Calls, jni: Jni<'a>) -> Result<Self> {
        if std::env::var(CHOICE_VARIABLE).is_ok_and(|choice| choice == "safepoints") {
            return Err("CALLREEL_SAMPLER forbids signals".into());
        }
        let agent = calls.recording.agent;
        let interval = calls.recording.options.interval;
        let (counting, fields) = calls.counting.as_ref().zip(agent.thread_fields.get()).ok_or("it has no threads")?;
        let events = SamplingEvents::get(agent.jvmti)?;
        let reader = ThreadReader::new(events, jni);
        let inbox = SampleInbox::open(agent.jvmti, &reader, calls.recording.tracer.tick_reader())?;
        let technique = "AsyncGetCallTrace with CPU timers".to_owned();
        let figures = Sampling { technique, interval_ns: interval.as_nanos() as u64, ..Sampling::default() };
        // First, so that its drop undoes the rest.
        let sampler = Self {
            calls,
            counting,
            jni,
            events,
            inbox,
            frames: FrameCache::default(),
            failures: HashMap::default(),
            figures,
        };
        events.prepare_async_walks(jni, |jni, class| make_method_ids(agent.jvmti, jni, class))?;
        calls.recording.threads.forget_long_ended();
        counting.timers.start(interval)?;
        jni.with_frame(|jni| {
            for thread in agent.jvmti.platform_threads(jni) {
                let system_id = reader.keep(thread).and_then(|thread| thread.system_id());
                if let Some(system_id) = system_id.filter(|_| !fields.name(jni, thread).starts_with(OWN_THREADS)) {
                    counting.timers.add_running(fields.tid(jni, thread), system_id);
                }
            }
        });
        sampler.note_figures();
        Ok(sampler)
    }

    fn run(mut self, flushes: &Flushes) {
        let started = Instant::now();
        let mut figures_due = FIRST_FIGURES_AFTER;
        while !self.calls.recording.tracer.has_stopped() {
            let flush = flushes.recv_timeout(GATHERING_INTERVAL);
            if matches!(flush, Err(RecvTimeoutError::Disconnected)) {
                return;
            } else if !self.inbox.has_signal() {
                return warn(self.calls, "Sampling was given up", "something else in the program took SIGURG");
            }
            self.gather();
            if self.counting.timers.has_been_refused() {
                self.calls.recording.warn_once(
                    "The system refused a timer for some threads, so the time of their counted methods stays with the \
                     traced callers. Raise `ulimit -i`.",
                );
            }
            if flush.is_ok() || started.elapsed() >= figures_due {
                figures_due = started.elapsed() + started.elapsed().min(LONGEST_TIME_BETWEEN_FIGURES);
                self.note_figures();
            }
            let _ = flush.map(|flushed| flushed.send(()));
        }
    }

    fn gather(&mut self) {
        for tid in self.calls.recording.threads.forget_long_ended() {
            self.failures.remove(&tid);
        }
        let (raw, missed) = self.inbox.take();
        let queued_ns = self.queued_ns_of_each(&raw);
        if self.calls.recording.is_paused() {
            return;
        }
        self.figures.failed += missed;
        let mut threads = BTreeMap::<ThreadId, (Vec<StackSample>, Vec<MethodId>)>::new();
        for sample in &raw {
            let cpu_ns = u64::from(sample.intervals) * self.figures.interval_ns;
            let Some((stack, stands_for_ns)) = self.stack_of(sample, cpu_ns) else { continue };
            // A stack without probes matters only if a call on the timeline may lie in the part that it lacks.
            let thread = match stack.probed().next() {
                Some(_) => self.thread_id(sample),
                None => self.calls.recording.known_thread(sample.tid).filter(|_| stack.is_cut),
            };
            let Some((samples, previous)) = thread.map(|thread| threads.entry(thread).or_default()) else { continue };
            self.see_counted(&stack, stands_for_ns);
            let frames = stack.ids(self.counting);
            let shared = frames.iter().zip(&*previous).take_while(|(frame, other)| frame == other).count();
            samples.push(StackSample {
                at_ns: self.calls.recording.tracer.time_ns(sample.ticks),
                cpu_ns: stands_for_ns,
                queued_ns: (queued_ns[&sample.platform_tid] * stands_for_ns as f64) as u64,
                shared: shared as u32,
                frames: frames[shared..].to_vec(),
                is_cut: stack.is_cut,
            });
            *previous = frames;
        }
        for (thread, (samples, _)) in threads {
            self.calls.recording.note(Note::Samples(Samples { thread, samples }));
        }
    }

    fn thread_id(&self, sample: &RawSample) -> Option<ThreadId> {
        let tid = sample.tid;
        let is_platform = sample.tid == sample.platform_tid;
        let Recording { agent, tracer, threads, .. } = &*self.calls.recording;
        let find_name = |jni: Jni<'_>| {
            let fields = agent.thread_fields.get()?;
            let thread =
                agent.jvmti.platform_threads(jni).into_iter().find(|thread| fields.tid(jni, *thread) == tid)?;
            Some(fields.name(jni, thread))
        };
        // A virtual thread gets its name as it ends.
        threads.id_for_sample(tracer, tid, || {
            is_platform.then(|| self.jni.with_frame(find_name)).flatten().unwrap_or_else(|| format!("#{tid}"))
        })
    }

    /// For each platform thread, how long it has waited for a processor for each nanosecond that it had one.
    fn queued_ns_of_each(&self, raw: &[RawSample]) -> HashMap<u64, f64> {
        let mut intervals = HashMap::<u64, u64>::default();
        raw.iter().for_each(|sample| *intervals.entry(sample.platform_tid).or_default() += u64::from(sample.intervals));
        let ratio = |(tid, intervals): (u64, u64)| {
            (tid, self.counting.timers.take_queued_ns(tid) as f64 / (intervals * self.figures.interval_ns) as f64)
        };
        intervals.into_iter().map(ratio).collect()
    }

    /// With the CPU time that it stands for. `None` if the walk failed.
    fn stack_of(&mut self, sample: &RawSample, cpu_ns: u64) -> Option<(Stack, u64)> {
        if sample.stack.is_empty() {
            let (failures, failed_ns) = self.failures.entry(sample.platform_tid).or_default();
            *failures += 1;
            *failed_ns += cpu_ns;
            self.figures.failed += 1;
            return None;
        }
        let carried =
            self.failures.remove(&sample.platform_tid).filter(|(failures, _)| *failures <= MOST_FAILURES_CARRIED);
        let is_cut = sample.stack.len() >= MOST_FRAMES;
        self.figures.samples += 1;
        self.figures.cut += u64::from(is_cut);
        let frames = sample.stack.iter().map(|method| self.frames.get(self.calls, self.jni, *method));
        Some((Stack::new(frames, is_cut), cpu_ns + carried.map_or(0, |(_, failed_ns)| failed_ns)))
    }

    fn see_counted(&self, stack: &Stack, cpu_ns: u64) {
        let mut methods: Vec<_> = stack.probed().filter(|method| self.counting.was_counted(*method)).collect();
        methods.sort_unstable();
        methods.dedup();
        let mut seen = lock(&self.counting.seen);
        for method in methods {
            let seen = seen.entry(method).or_default();
            seen.samples += 1;
            seen.ns += cpu_ns;
        }
    }

    fn note_figures(&self) {
        self.calls.recording.note(Note::Sampling(self.figures.clone()));
    }
}

impl Drop for Sampler<'_> {
    fn drop(&mut self) {
        self.counting.timers.stop();
        self.calls.recording.threads.forget_all_ended();
        self.events.ignore_all();
    }
}

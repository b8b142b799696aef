//! One tick: which threads need a new stack, and how each is got.

use std::collections::HashSet;
use std::env;
use std::time::{Duration, Instant};

use callreel_model::Times;
use callreel_model::note::{Note, Sampling};

use super::cpu_stacks::CpuStacks;
use super::frames::{self, Frames};
use super::pauses::Pauses;
use super::thread::SampledThread;
use crate::error::{Error, Result};
use crate::jvm::{
    Activity, AlarmKind, Answer, Interrupter, Jni, SamplingEvents, ThreadFields, ThreadReader, WalkedStack,
};
use crate::recording::Recording;
use crate::sampler_thread::{CHOICE_VARIABLE, OWN_THREADS};

/// A thread that has run for this long without answering has blocked the signal.
const MOST_CPU_NS_TO_ANSWER: u64 = 100_000_000;
/// A thread that has not run for this long gives its mailbox back.
const MAILBOX_IDLE_NS: u64 = 500_000_000;
/// So that the trace of a JVM that was killed has the figures too.
const FIRST_FIGURES_AFTER: Duration = Duration::from_millis(200);
const LONGEST_TIME_BETWEEN_FIGURES: Duration = Duration::from_secs(60);

pub struct Sampler<'a> {
    recording: &'a Recording,
    events: SamplingEvents,
    jni: Jni<'a>,
    fields: &'a ThreadFields,
    reader: ThreadReader<'a>,
    frames: Frames<'a>,
    threads: Vec<SampledThread<'a>>,
    cpu_stacks: Option<CpuStacks>,
    /// After the threads, whose alarms must be gone before the signal's handler is.
    interrupter: Option<Interrupter>,
    pauses: Pauses,
    figures: Sampling,
    started: Instant,
    figures_due: Duration,
}

/// A thread whose stack JVMTI is to read.
struct Walk {
    sampled: usize,
    at: Times,
    activity: Activity,
}

impl<'a> Sampler<'a> {
    pub fn new(recording: &'a Recording, events: SamplingEvents, jni: Jni<'a>) -> Result<Self> {
        let mut sampler = Self {
            recording,
            events,
            jni,
            fields: recording.agent.thread_fields.get().ok_or("its threads cannot be read")?,
            reader: ThreadReader::new(events, jni),
            frames: Frames::new(recording, jni),
            threads: Vec::new(),
            cpu_stacks: None,
            interrupter: None,
            pauses: Pauses::default(),
            figures: Sampling { technique: "JVMTI".into(), ..Sampling::default() },
            started: Instant::now(),
            figures_due: FIRST_FIGURES_AFTER,
        };
        events.follow_threads()?;
        match sampler.install_interrupter() {
            Ok(interrupter) => {
                let is_coarse = interrupter.alarms == AlarmKind::CpuTimer;
                let alarms = if is_coarse { "CPU timers" } else { "perf events" };
                sampler.figures.technique = format!("AsyncGetCallTrace with {alarms}");
                sampler.interrupter = Some(interrupter);
                if recording.options.clocks.has_cpu() {
                    sampler.start_cpu_stacks();
                }
                if is_coarse && recording.options.interval < Duration::from_millis(10) {
                    sampler.warn("Without perf events, a running thread gives at most one stack for each tick of the kernel, which is 1 to 10 ms.".into());
                }
            }
            Err(reason) => sampler.warn(format!("AsyncGetCallTrace is not used, because {reason}.")),
        }
        Ok(sampler)
    }

    fn install_interrupter(&self) -> Result<Interrupter> {
        let alarms = match env::var(CHOICE_VARIABLE).unwrap_or_default().as_str() {
            "" => &[AlarmKind::PerfEvent, AlarmKind::CpuTimer][..],
            "timers" => &[AlarmKind::CpuTimer],
            "safepoints" => return Err("CALLREEL_SAMPLER says so".into()),
            other => return Err(Error::UnknownSampler { variable: CHOICE_VARIABLE, value: other.to_owned() }),
        };
        let hotspot = self.reader.hotspot().ok_or("this JVM is not HotSpot, or /proc/self/mem cannot be read")?;
        let jvmti = self.recording.agent.jvmti;
        let interrupter = Interrupter::install(jvmti, hotspot, alarms)?;
        self.events.prepare_async_walks(self.jni, |_, class| _ = jvmti.make_method_ids(class))?;
        Ok(interrupter)
    }

    fn start_cpu_stacks(&mut self) {
        match CpuStacks::start(self.recording, &self.reader) {
            Ok(cpu_stacks) => self.cpu_stacks = Some(cpu_stacks),
            Err(reason) => {
                self.warn(format!("On a busy machine system calls get too much CPU time, because {reason}."))
            }
        }
    }

    pub fn tick(&mut self) {
        if self.events.take_news_of_threads() {
            self.add_new_threads();
        }
        if self.interrupter.as_ref().is_some_and(|interrupter| !interrupter.has_signal()) {
            for sampled in &mut self.threads {
                sampled.mailbox = None;
                sampled.is_asked = false;
                sampled.looked_at = None;
                sampled.has_cpu_stack = false;
            }
            self.cpu_stacks = None;
            self.interrupter = None;
            self.warn("AsyncGetCallTrace was given up, because something else in the program took SIGURG.".into());
        }
        self.write_cpu_stacks();
        let wall_ns = self.recording.now_ns();
        let walks: Vec<_> = (0..self.threads.len()).filter_map(|sampled| self.look_at(sampled, wall_ns)).collect();
        let walked: Vec<_> = walks.iter().map(|walk| &self.threads[walk.sampled].thread).collect();
        let read = || self.reader.stacks(&walked);
        let is_pause = self.reader.stops_all_threads() && !walked.is_empty();
        let mut stacks = if is_pause { self.pauses.if_affordable(read) } else { Some(read()) }.map(Vec::into_iter);
        for Walk { sampled, at, activity } in walks {
            let is_running = match activity {
                Activity::Native if self.recording.options.clocks.has_cpu() && !self.threads[sampled].has_cpu_stack => {
                    self.threads[sampled].thread.is_runnable().unwrap_or(true)
                }
                _ => activity != Activity::Blocked,
            };
            match stacks.as_mut().map(|stacks| stacks.next().flatten()) {
                Some(Some(stack)) => {
                    self.figures.at_safepoints += u64::from(activity == Activity::Java);
                    self.write(sampled, at, &stack, activity, is_running);
                }
                // The thread has just ended, which the next tick finds out.
                Some(None) => {}
                None => self.write_unread(sampled, at, activity, is_running),
            }
        }
        for SampledThread { tid, thread, .. } in self.threads.extract_if(.., |sampled| sampled.has_ended) {
            self.cpu_stacks.iter().for_each(|cpu_stacks| cpu_stacks.forget(tid));
            // The JVM's own event has done this, unless the thread's first sample came after that.
            self.recording.end_thread(tid, || self.fields.name(self.jni, thread.object()));
        }
    }

    fn write_cpu_stacks(&mut self) {
        let Some(mut taken) = self.cpu_stacks.as_ref().map(CpuStacks::take) else { return };
        for sampled in self.threads.iter_mut().filter(|sampled| sampled.has_cpu_timer) {
            let Some(stacks) = taken.remove(&sampled.tid) else { continue };
            let Some(cpu_ns) = self.reader.cpu_ns(&sampled.thread) else { continue };
            sampled.write_cpu(self.recording, cpu_ns, stacks.iter().map(|stack| self.frames.of(stack)).collect());
        }
    }

    /// Returns the walk that the thread needs, if it needs one.
    fn look_at(&mut self, index: usize, wall_ns: u64) -> Option<Walk> {
        let sampled = &mut self.threads[index];
        let cpu_ns = self.reader.cpu_ns(&sampled.thread);
        let is_owed = sampled.is_stack_owed && !sampled.is_asked;
        if let Some(before) = sampled.looked_at.filter(|before| Some(before.cpu_ns) == cpu_ns && !is_owed) {
            // If it was asked, it has not had a processor since.
            if !sampled.is_asked {
                sampled.mailbox.take_if(|_| wall_ns.saturating_sub(before.wall_ns) > MAILBOX_IDLE_NS);
                sampled.repeat(self.recording, wall_ns);
            }
            return None;
        }
        let Some(activity) = self.reader.activity(&sampled.thread) else {
            sampled.has_ended = true;
            return None;
        };
        let now = Times { wall_ns, cpu_ns: cpu_ns.unwrap_or(0) };
        // A thread that has not run since the first look needs no timer.
        if let Some(cpu_stacks) =
            self.cpu_stacks.as_ref().filter(|_| !sampled.has_cpu_timer && sampled.looked_at.is_some())
        {
            sampled.has_cpu_timer = cpu_stacks.follow(self.jni, sampled.tid, &sampled.thread, now.cpu_ns);
        }
        let is_in_java = activity == Activity::Java;
        let was_in_java = std::mem::replace(&mut sampled.was_in_java, is_in_java);
        let asked_at = sampled.looked_at.unwrap_or(now);
        let is_hopeless = !is_in_java || now.cpu_ns.saturating_sub(asked_at.cpu_ns) > MOST_CPU_NS_TO_ANSWER;
        let answer = self.collect(index, is_hopeless);
        if answer == Some(Collected::NotYet) {
            return None;
        }
        self.threads[index].looked_at = Some(now).filter(|_| cpu_ns.is_some());
        if answer == Some(Collected::Failed) && is_in_java {
            // The nearest thing to the stack that could not be had.
            return Some(Walk { sampled: index, at: asked_at, activity });
        }
        (!is_in_java || !self.ask(index, was_in_java)).then_some(Walk { sampled: index, at: now, activity })
    }

    /// Whether the thread will walk its own stack.
    fn ask(&mut self, index: usize, was_in_java: bool) -> bool {
        let (Some(interrupter), Some(system_id)) = (&self.interrupter, self.threads[index].thread.system_id()) else {
            return false;
        };
        // A short burst would be over before a timer rang, and its time would go to the wait around it.
        if interrupter.alarms == AlarmKind::CpuTimer && !was_in_java {
            return false;
        }
        if self.threads[index].mailbox.is_none() {
            if !interrupter.has_spare_mailbox() {
                self.threads.iter_mut().filter(|sampled| !sampled.is_asked).find_map(|sampled| sampled.mailbox.take());
            }
            self.threads[index].mailbox = interrupter.mailbox(system_id);
        }
        let sampled = &mut self.threads[index];
        sampled.is_asked = sampled.mailbox.as_mut().map(|mailbox| mailbox.ask()).is_some();
        sampled.is_asked
    }

    /// Writes the stack that the thread was asked for, if it has come. `None` if it was not asked.
    fn collect(&mut self, index: usize, withdraws: bool) -> Option<Collected> {
        let sampled = &mut self.threads[index];
        let (asked_at, mailbox) = sampled.looked_at.zip(sampled.mailbox.as_mut()).filter(|_| sampled.is_asked)?;
        let collected = match mailbox.collect(withdraws) {
            Answer::NotYet => return Some(Collected::NotYet),
            Answer::Failed => {
                self.figures.failed += 1;
                Collected::Failed
            }
            Answer::Stack(stack) => {
                self.write(index, asked_at, &stack, Activity::Java, true);
                Collected::Written
            }
        };
        self.threads[index].is_asked = false;
        Some(collected)
    }

    fn write(&mut self, index: usize, at: Times, stack: &WalkedStack, activity: Activity, is_running: bool) {
        self.figures.samples += u64::from(!stack.is_empty());
        self.figures.cut += u64::from(frames::is_cut(stack));
        let sampled = &mut self.threads[index];
        let stack = self.frames.of(stack);
        sampled.is_stack_owed = false;
        if self.reader.stops_all_threads() {
            sampled.last_stacks[activity as usize] = Some(stack.clone());
        }
        sampled.write(self.recording, at, stack, is_running, |sampled| {
            self.fields.name(self.jni, sampled.thread.object())
        });
    }

    /// The thread is most likely where it was last seen doing the same, until its stack can be read.
    fn write_unread(&mut self, index: usize, at: Times, activity: Activity, is_running: bool) {
        let sampled = &mut self.threads[index];
        let stack = sampled.last_stacks[activity as usize].clone().unwrap_or_else(|| self.frames.unread());
        self.figures.repeated += 1;
        sampled.is_stack_owed = true;
        sampled.write(self.recording, at, stack, is_running, |sampled| {
            self.fields.name(self.jni, sampled.thread.object())
        });
    }

    fn add_new_threads(&mut self) {
        let known: HashSet<_> = self.threads.iter().map(|sampled| sampled.tid).collect();
        self.jni.with_frame(|jni| {
            for thread in self.recording.agent.jvmti.platform_threads(jni) {
                // A thread that is attaching has no id yet, and its start is still to be announced.
                let tid = self.fields.tid(jni, thread);
                if tid != 0 && !known.contains(&tid) && !self.fields.name(jni, thread).starts_with(OWN_THREADS) {
                    self.threads.extend(self.reader.keep(thread).map(|thread| SampledThread::new(tid, thread)));
                }
            }
        });
    }

    pub fn flush(&mut self, interval: Duration) {
        if !self.recording.is_paused() {
            self.write_cpu_stacks();
            let wall_ns = self.recording.now_ns();
            for index in 0..self.threads.len() {
                if self.collect(index, false) == Some(Collected::Failed) {
                    self.threads[index].looked_at = None;
                }
                let sampled = &mut self.threads[index];
                sampled.must_repeat = true;
                if self.recording.options.clocks.has_cpu()
                    && let Some(cpu_ns) = self.reader.cpu_ns(&sampled.thread)
                {
                    sampled.add_remaining_cpu(self.recording, Times { wall_ns, cpu_ns });
                }
            }
        }
        self.note_figures(interval);
    }

    pub fn forget_stacks(&mut self) {
        self.threads.iter_mut().for_each(SampledThread::forget);
        self.cpu_stacks.as_ref().map(CpuStacks::take);
    }

    pub fn note_figures_if_due(&mut self, interval: Duration) {
        let elapsed = self.started.elapsed();
        if elapsed >= self.figures_due {
            self.figures_due = elapsed + elapsed.min(LONGEST_TIME_BETWEEN_FIGURES);
            self.note_figures(interval);
        }
    }

    fn note_figures(&self, interval: Duration) {
        self.recording
            .note(Note::Sampling(Sampling { interval_ns: interval.as_nanos() as u64, ..self.figures.clone() }));
    }

    fn warn(&self, sentence: String) {
        self.recording.note(Note::Warning(sentence));
    }
}

impl Drop for Sampler<'_> {
    fn drop(&mut self) {
        self.events.ignore_all();
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Collected {
    NotYet,
    Written,
    Failed,
}

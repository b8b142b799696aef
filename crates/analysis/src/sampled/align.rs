//! Finds, in the stack of each sample and wait, the calls that were open on the timeline at that moment.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use callreel_model::note::{AnnotationKind, Samples, Span, Wait};
use callreel_model::{MethodId, MethodIndex, ThreadId, Times};
use callreel_source::{Moment, Placed, SourceError, StackCursor, Trace, share_out};
use foldhash::HashMap;

use super::frames::Kinds;
use super::{Frame, Sample, SampledStack, SampledStacks, WaitSums};
use crate::idle::Idle;

/// A trace's stacks, with its own method indices.
pub(crate) struct Aligned {
    stacks: SampledStacks,
    kinds: Kinds,
    idle: Arc<Idle>,
    /// From the id of a wait's stack to its position in the notes.
    wait_stacks: HashMap<u32, usize>,
}

impl Aligned {
    pub fn new(trace: &Trace, idle: Arc<Idle>, workers: usize) -> Result<Self, SourceError> {
        let notes = trace.notes();
        let wait_stacks = notes.wait_stacks.iter().zip(0..).map(|(stack, position)| (stack.id, position)).collect();
        let mut aligned =
            Self { stacks: SampledStacks::default(), kinds: Kinds::new(trace, workers)?, idle, wait_stacks };
        let waiting = trace.annotated_threads(AnnotationKind::Wait).flatten();
        let mut threads: BTreeMap<_, _> = waiting.map(|thread| (thread, Vec::new())).collect();
        for note in &notes.samples {
            threads.entry(note.thread).or_default().push(note);
        }
        let threads = Vec::from_iter(threads);
        let gc_pauses = GcPauses::new(&notes.gc_pauses);
        let done = share_out(threads.len(), workers, Vec::new, |done, number| {
            let (thread, notes) = &threads[number];
            aligned.of_thread(trace, *thread, notes, &gc_pauses).map(|stacks| done.push((number, stacks)))
        })?;
        let mut done: Vec<_> = done.into_iter().flatten().collect();
        done.sort_unstable_by_key(|(number, _)| *number);
        let all = &mut aligned.stacks;
        for (_, SampledStacks { stacks, samples }) in done {
            let places: Vec<_> = stacks.into_iter().map(|stack| all.stacks.insert_full(stack).0 as u32).collect();
            all.samples.extend(samples.into_iter().map(|it| Sample { stack: places[it.stack as usize], ..it }));
        }
        Ok(aligned)
    }

    pub fn stacks(&self) -> &SampledStacks {
        &self.stacks
    }

    /// A thread's single waits that overlap `within`, in order.
    pub fn waits(
        &self,
        trace: &Trace,
        thread: ThreadId,
        within: Range<u64>,
        mut each: impl FnMut(Sample),
    ) -> Result<(), SourceError> {
        let find = |frames| Some(self.stacks.stacks.get_index_of(&SampledStack(frames))? as u32);
        self.each_wait(trace, thread, within, find, |wait, stack| {
            if let Some(stack) = stack {
                each(self.sample_of(wait, stack));
            }
        })
    }

    fn of_thread(
        &self,
        trace: &Trace,
        thread: ThreadId,
        notes: &[&Samples],
        gc_pauses: &GcPauses,
    ) -> Result<SampledStacks, SourceError> {
        let mut own = self.running(trace, thread, notes, gc_pauses)?;
        let mut samples = std::mem::take(&mut own.samples);
        samples.sort_by_key(|sample| sample.at_ns);
        let mut is_in_wait = vec![false; samples.len()];
        let mut sums = WaitSums::default();
        let mut next = 0;
        let take = |wait: &Wait, stack: Option<u32>| {
            while let Some(sample) = samples.get(next).filter(|sample| sample.at_ns < wait.span.end_ns()) {
                is_in_wait[next] = sample.at_ns > wait.span.start_ns;
                next += 1;
            }
            if let Some(stack) = stack {
                sums.add(self.sample_of(wait, stack));
            }
        };
        self.each_wait(trace, thread, 0..u64::MAX, |frames| own.intern(frames), take)?;
        // A thread may run for part of a wait, as it does in I/O. The wait has that wall time already.
        let beside_waits = samples.into_iter().zip(is_in_wait).filter_map(|(sample, is_in_wait)| {
            let only_cpu = Sample { weight: Times { wall_ns: 0, ..sample.weight }, gc_ns: 0, ..sample };
            if is_in_wait { (sample.weight.cpu_ns > 0).then_some(only_cpu) } else { Some(sample) }
        });
        own.samples = beside_waits.chain(sums.into_samples()).collect();
        Ok(own)
    }

    fn running(
        &self,
        trace: &Trace,
        thread: ThreadId,
        notes: &[&Samples],
        gc_pauses: &GcPauses,
    ) -> Result<SampledStacks, SourceError> {
        let clocks = trace.facts().clocks;
        let mut own = SampledStacks::default();
        let mut cursor = StackCursor::new(trace, thread);
        let mut previous_ns = None;
        for note in notes {
            let mut stack = Vec::new();
            for sample in &note.samples {
                let at_ns = sample.at_ns;
                stack.truncate(sample.shared as usize);
                stack.extend(indices(trace, sample.frames.iter()));
                let frames = if clocks.has_wall() {
                    let path: Vec<_> = cursor.at(Moment::Wall(at_ns))?.iter().map(|call| call.method).collect();
                    self.kinds.frames(&path, &stack, sample.is_cut, at_ns)
                } else {
                    self.kinds.frames(&self.kinds.guess_path(&stack, at_ns), &stack, false, at_ns)
                };
                let ready_ns = sample.cpu_ns.saturating_add(sample.queued_ns);
                let gc_ns = previous_ns.replace(at_ns).map_or(0, |from| gc_pauses.while_busy(from, at_ns, ready_ns));
                let weight = Times {
                    wall_ns: if clocks.has_wall() { ready_ns.saturating_add(gc_ns) } else { 0 },
                    cpu_ns: if clocks.has_cpu() { sample.cpu_ns } else { 0 },
                };
                if let Some(stack) = own.intern(frames) {
                    let gc_ns = gc_ns.min(weight.wall_ns);
                    own.samples.push(Sample { thread, at_ns, weight, gc_ns, wait: None, is_idle: false, stack });
                }
            }
        }
        Ok(own)
    }

    /// Calls `each` with the waits that overlap `within`, and with the numbers that `number` gives their stacks.
    fn each_wait(
        &self,
        trace: &Trace,
        thread: ThreadId,
        within: Range<u64>,
        mut number: impl FnMut(Vec<Frame>) -> Option<u32>,
        mut each: impl FnMut(&Wait, Option<u32>),
    ) -> Result<(), SourceError> {
        if !trace.facts().clocks.has_wall() {
            return Ok(());
        }
        let mut cursor = StackCursor::new(trace, thread);
        let mut known = HashMap::default();
        let mut key = (Vec::new(), None, 0);
        let mut waits = trace.annotations::<Wait>(thread);
        waits.skip_to(within.start)?;
        for wait in waits {
            let Placed { data: wait, span, moment } = wait?;
            if span.start_ns >= within.end {
                break;
            } else if span.duration_ns == 0 {
                continue;
            }
            key.0.clear();
            key.0.extend(cursor.at(moment)?.iter().map(|call| call.method));
            key.1 = wait.stack;
            key.2 = self.kinds.period(span.start_ns);
            let stack = known.get(&key).copied().unwrap_or_else(|| {
                *known.entry(key.clone()).or_insert(number(self.frames_of_wait(trace, &key.0, &wait)))
            });
            each(&wait, stack);
        }
        Ok(())
    }

    fn frames_of_wait(&self, trace: &Trace, path: &[MethodIndex], wait: &Wait) -> Vec<Frame> {
        let stack = wait.stack.and_then(|id| self.wait_stacks.get(&id)).map(|at| &trace.notes().wait_stacks[*at]);
        let methods = stack.map(|stack| indices(trace, stack.frames.iter().rev())).unwrap_or_default();
        self.kinds.frames(path, &methods, stack.is_none_or(|stack| stack.is_cut), wait.span.start_ns)
    }

    fn sample_of(&self, wait: &Wait, stack: u32) -> Sample {
        let weight = Times { wall_ns: wait.span.duration_ns, cpu_ns: 0 };
        let is_idle = self.idle.holds(wait);
        Sample {
            thread: wait.thread,
            at_ns: wait.span.start_ns,
            weight,
            gc_ns: 0,
            wait: Some(wait.kind),
            is_idle,
            stack,
        }
    }
}

fn indices<'a>(trace: &Trace, ids: impl Iterator<Item = &'a MethodId>) -> Vec<MethodIndex> {
    ids.filter_map(|id| trace.method_index(*id)).collect()
}

/// The start of each pause, in order, and the time of all pauses before it.
struct GcPauses(Vec<(u64, u64)>, u64);

impl GcPauses {
    fn new(pauses: &[Span]) -> Self {
        let mut pauses = pauses.to_vec();
        let mut total_ns = 0_u64;
        pauses.sort_unstable_by_key(|pause| pause.start_ns);
        let mut starts = Vec::with_capacity(pauses.len());
        for pause in pauses {
            starts.push((pause.start_ns, total_ns));
            total_ns = total_ns.saturating_add(pause.duration_ns);
        }
        Self(starts, total_ns)
    }

    fn before(&self, at_ns: u64) -> u64 {
        self.0.get(self.0.partition_point(|(start_ns, _)| *start_ns < at_ns)).map_or(self.1, |(_, total_ns)| *total_ns)
    }

    /// The pauses between two samples, unless the thread was mostly idle then: they fell into its waits.
    fn while_busy(&self, from_ns: u64, until_ns: u64, ready_ns: u64) -> u64 {
        let paused_ns = self.before(until_ns).saturating_sub(self.before(from_ns));
        let is_busy = until_ns.saturating_sub(from_ns).saturating_sub(paused_ns) / 3 <= ready_ns;
        if is_busy { paused_ns } else { 0 }
    }
}

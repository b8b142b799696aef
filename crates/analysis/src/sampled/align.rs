//! Finds, in each noted stack, the calls that were open on the timeline at that moment.

use std::collections::BTreeMap;

use callreel_model::note::{Span, Stack, WaitKind};
use callreel_model::{Call, CallSink, Exit, MethodId, MethodIndex, ThreadId, Times};
use callreel_source::{Replay, SourceError, Trace, share_out};
use foldhash::HashMap;

use super::{Frame, FrameKind, Sample, SampledStacks};

/// A sample or a wait as its note has it.
struct Noted<'a> {
    sample: Sample,
    frames: NotedFrames<'a>,
}

enum NotedFrames<'a> {
    Sampled { frames: Vec<MethodIndex>, is_cut: bool },
    OfWait(Option<&'a Stack>),
}

impl Noted<'_> {
    /// The ends of a wait may share their times with events.
    fn moment_ns(&self) -> u64 {
        let Sample { at_ns, wait, weight, .. } = self.sample;
        if wait.is_some() { at_ns.saturating_add(weight.wall_ns / 2) } else { at_ns }
    }
}

/// One worker's threads.
struct Followed {
    /// Paths on the timeline, each with its number.
    paths: HashMap<Vec<MethodIndex>, u32>,
    /// A thread's number, and the path at each of its moments.
    threads: Vec<(usize, Vec<u32>)>,
    has_events: Vec<bool>,
}

/// With the trace's own method indices.
pub(super) fn align(trace: &Trace, workers: usize) -> Result<SampledStacks, SourceError> {
    let threads: Vec<_> = noted_by_thread(trace).into_iter().collect();
    let methods = trace.methods().len();
    let new_worker = || Followed { paths: HashMap::default(), threads: Vec::new(), has_events: vec![false; methods] };
    let followed = share_out(threads.len(), workers, new_worker, |worker, number| {
        let (thread, noted) = &threads[number];
        let paths = follow(trace, *thread, noted, worker)?;
        worker.threads.push((number, paths));
        Ok::<_, SourceError>(())
    })?;

    let kinds = Kinds::new(trace, |method| followed.iter().any(|worker| worker.has_events[method]));
    let mut paths_by_thread = vec![Vec::new(); threads.len()];
    for worker in &followed {
        let mut paths = vec![&[][..]; worker.paths.len()];
        worker.paths.iter().for_each(|(path, number)| paths[*number as usize] = path);
        for (thread, numbers) in &worker.threads {
            paths_by_thread[*thread] = numbers.iter().map(|number| paths[*number as usize]).collect();
        }
    }
    let mut all = SampledStacks::default();
    for (noted, path) in threads.iter().flat_map(|(_, noted)| noted).zip(paths_by_thread.into_iter().flatten()) {
        let at_ns = noted.sample.at_ns;
        let frames = match &noted.frames {
            NotedFrames::Sampled { frames, .. } if !trace.facts().clocks.has_wall() => {
                kinds.frames(&kinds.guess_path(frames, at_ns), frames, false, at_ns)
            }
            NotedFrames::Sampled { frames, is_cut } => kinds.frames(path, frames, *is_cut, at_ns),
            NotedFrames::OfWait(Some(stack)) => {
                kinds.frames(path, &indices(trace, stack.frames.iter().rev()), stack.is_cut, at_ns)
            }
            NotedFrames::OfWait(None) => kinds.frames(path, &[], true, at_ns),
        };
        if let Some(stack) = all.intern(frames) {
            all.samples.push(Sample { stack, ..noted.sample });
        }
    }
    Ok(all)
}

fn indices<'a>(trace: &Trace, ids: impl Iterator<Item = &'a MethodId>) -> Vec<MethodIndex> {
    ids.filter_map(|id| trace.method_index(*id)).collect()
}

/// Each thread's in the order of their moments.
fn noted_by_thread(trace: &Trace) -> BTreeMap<ThreadId, Vec<Noted<'_>>> {
    let (notes, clocks, gc_pauses) = (trace.notes(), trace.facts().clocks, GcPauses::new(&trace.notes().gc_pauses));
    let mut threads = BTreeMap::<_, Vec<_>>::new();
    for note in &notes.samples {
        let (noted, mut frames) = (threads.entry(note.thread).or_default(), Vec::new());
        for sample in &note.samples {
            frames.truncate(sample.shared as usize);
            frames.extend(indices(trace, sample.frames.iter()));
            let ready_ns = sample.cpu_ns.saturating_add(sample.queued_ns);
            let previous_ns = noted.last().map(|previous: &Noted| previous.sample.at_ns);
            let gc_ns = previous_ns.map_or(0, |from_ns| gc_pauses.while_busy(from_ns, sample.at_ns, ready_ns));
            let weight = Times {
                wall_ns: if clocks.has_wall() { ready_ns.saturating_add(gc_ns) } else { 0 },
                cpu_ns: if clocks.has_cpu() { sample.cpu_ns } else { 0 },
            };
            let gc_ns = gc_ns.min(weight.wall_ns);
            noted.push(Noted {
                sample: Sample { thread: note.thread, at_ns: sample.at_ns, weight, gc_ns, wait: None, stack: 0 },
                frames: NotedFrames::Sampled { frames: frames.clone(), is_cut: sample.is_cut },
            });
        }
    }
    let stacks: HashMap<_, _> = notes.wait_stacks.iter().map(|stack| (stack.id, stack)).collect();
    for wait in notes.waits.iter().filter(|wait| clocks.has_wall() && wait.span.duration_ns > 0) {
        let (weight, kind): (_, WaitKind) = (Times { wall_ns: wait.span.duration_ns, cpu_ns: 0 }, wait.kind);
        threads.entry(wait.thread).or_default().push(Noted {
            sample: Sample {
                thread: wait.thread,
                at_ns: wait.span.start_ns,
                weight,
                gc_ns: 0,
                wait: Some(kind),
                stack: 0,
            },
            frames: NotedFrames::OfWait(wait.stack.and_then(|id| stacks.get(&id).copied())),
        });
    }
    for noted in threads.values_mut() {
        leave_waits_their_time(noted);
        noted.sort_by_key(Noted::moment_ns);
    }
    threads
}

/// A thread may run for part of a wait, as it does in I/O. The wait has that wall time already.
fn leave_waits_their_time(noted: &mut Vec<Noted>) {
    noted.sort_by_key(|noted| noted.sample.at_ns);
    let mut waits_until_ns = 0;
    noted.retain_mut(|Noted { sample, .. }| {
        if sample.wait.is_some() {
            waits_until_ns = sample.at_ns.saturating_add(sample.weight.wall_ns);
        } else if sample.at_ns < waits_until_ns {
            (sample.weight.wall_ns, sample.gc_ns) = (0, 0);
            return sample.weight.cpu_ns > 0;
        }
        true
    });
}

/// The start of each pause, in order, and the time of all pauses before it.
struct GcPauses(Vec<(u64, u64)>, u64);

impl GcPauses {
    fn new(pauses: &[Span]) -> Self {
        let (mut pauses, mut total_ns) = (pauses.to_vec(), 0_u64);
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

/// The number of the path at each moment.
fn follow(trace: &Trace, thread: ThreadId, noted: &[Noted], worker: &mut Followed) -> Result<Vec<u32>, SourceError> {
    let mut follower = Follower { noted, worker, open: Vec::new(), paths: Vec::with_capacity(noted.len()) };
    let mut replay = Replay::default();
    for block in trace.thread_index(thread).map_or(&[][..], |thread| trace.blocks(thread)) {
        replay.play(trace, block, &mut follower)?;
    }
    while follower.paths.len() < noted.len() {
        follower.take_path();
    }
    Ok(follower.paths)
}

struct Follower<'a> {
    noted: &'a [Noted<'a>],
    worker: &'a mut Followed,
    open: Vec<MethodIndex>,
    paths: Vec<u32>,
}

impl Follower<'_> {
    #[inline]
    fn advance(&mut self, wall_ns: u64) {
        while self.noted.get(self.paths.len()).is_some_and(|noted| noted.moment_ns() < wall_ns) {
            self.take_path();
        }
    }

    #[cold]
    fn take_path(&mut self) {
        let known = &mut self.worker.paths;
        let (found, next) = (known.get(&self.open).copied(), known.len() as u32);
        self.paths.push(found.unwrap_or_else(|| *known.entry(self.open.clone()).or_insert(next)));
    }
}

impl CallSink for Follower<'_> {
    #[inline]
    fn enter(&mut self, call: &Call) {
        self.advance(call.entered.wall_ns);
        self.worker.has_events[call.method.get()] = true;
        self.open.push(call.method);
    }

    #[inline]
    fn exit(&mut self, _: &Call, _: Option<MethodIndex>, exit: Exit) {
        self.advance(exit.at.wall_ns);
        self.open.pop();
    }
}

/// What became of each method's calls, and when.
struct Kinds(Vec<Probes>);

#[derive(Clone, Copy)]
struct Probes {
    has_events: bool,
    counted_from_ns: u64,
    removed_from_ns: u64,
}

impl Kinds {
    fn new(trace: &Trace, has_events: impl Fn(usize) -> bool) -> Self {
        let probes =
            |method| Probes { has_events: has_events(method), counted_from_ns: u64::MAX, removed_from_ns: u64::MAX };
        let (mut methods, notes): (Vec<_>, _) = ((0..trace.methods().len()).map(probes).collect(), trace.notes());
        for counting in &notes.countings {
            if let Some(method) = trace.method_index(counting.method) {
                let from_ns = &mut methods[method.get()].counted_from_ns;
                *from_ns = counting.at_ns.min(*from_ns);
            }
        }
        for removed in &notes.probes_removed {
            trace.method_index(removed.method).inspect(|method| methods[method.get()].removed_from_ns = removed.at_ns);
        }
        Self(methods)
    }

    /// Of a frame that is not known to be on the timeline.
    fn at(&self, method: MethodIndex, at_ns: u64) -> FrameKind {
        match self.0[method.get()] {
            Probes { removed_from_ns, .. } if removed_from_ns <= at_ns => FrameKind::Untraced,
            Probes { counted_from_ns, .. } if counted_from_ns <= at_ns => FrameKind::Counted,
            Probes { has_events: true, .. } => FrameKind::Traced,
            _ => FrameKind::Untraced,
        }
    }

    /// For events that have no wall time to look them up by.
    fn guess_path(&self, frames: &[MethodIndex], at_ns: u64) -> Vec<MethodIndex> {
        frames.iter().copied().filter(|method| self.at(*method, at_ns) == FrameKind::Traced).collect()
    }

    /// Joins the `path` on the timeline and the real `stack`, both outermost first.
    fn frames(&self, path: &[MethodIndex], stack: &[MethodIndex], is_cut: bool, at_ns: u64) -> Vec<Frame> {
        let is_in_stack = |start: &usize| positions(&path[*start..], stack).count() == path.len() - start;
        let missing = if is_cut { (0..path.len()).find(is_in_stack).unwrap_or(path.len()) } else { 0 };
        let mut frames: Vec<_> =
            path[..missing].iter().map(|&method| Frame { method, kind: FrameKind::Traced }).collect();
        let off_timeline = |method: &MethodIndex| Frame { method: *method, kind: self.at(*method, at_ns) };
        let mut next = 0;
        for position in positions(&path[missing..], stack) {
            frames.extend(stack[next..position].iter().map(off_timeline).filter(|it| it.kind == FrameKind::Counted));
            frames.push(Frame { method: stack[position], kind: FrameKind::Traced });
            next = position + 1;
        }
        // A traced method here was in its probe, or has interpolated times. The timeline gives that time to its caller.
        let tail = stack[next..].iter().map(off_timeline).take_while(|frame| frame.kind != FrameKind::Traced);
        let is_root = frames.is_empty();
        frames.extend(tail.skip_while(|frame| is_root && frame.kind == FrameKind::Untraced));
        frames
    }
}

/// Where the calls of the path are in the stack, as far as they are. Of a recursion, the outer calls are the traced.
fn positions<'a>(path: &'a [MethodIndex], stack: &'a [MethodIndex]) -> impl Iterator<Item = usize> + 'a {
    let mut frames = stack.iter().enumerate();
    path.iter().map_while(move |method| frames.find(|(_, frame)| *frame == method).map(|(position, _)| position))
}

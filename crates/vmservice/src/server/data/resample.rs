//! Takes samples of a trace's stacks, one for each period that a thread spent in them.
//!
//! The protocol's samples have no weight, so all in one reply must stand for the same time. Each thread's clock is
//! sampled at the multiples of the period. If the samples outgrow their limit, the period doubles and those at its odd
//! multiples go, which leaves just what the longer period would have taken from the start. In a trace of
//! `--mode auto`, the sampled stacks lie over the traced calls' own time and are sampled in its place.

use std::ops::Range;
use std::time::Duration;

use callreel_analysis::units::{count, duration};
use callreel_analysis::{Event, FrameKind, Overlay, SampledStack, Selection, Step, Stretch};
use callreel_model::note::{Wait, WaitKind};
use callreel_model::{Call, Clocks, Exit, MethodIndex, ThreadId, Times};
use callreel_source::SourceError;

use super::samples::{MAX_SAMPLES, Sample, Samples, Stack};
use super::window::Window;

const USUAL_PERIOD_NS: u64 = 1_000_000;
/// A short trace of every call gets a period that gives its longest thread at least this many samples.
const ENOUGH_SAMPLES: u64 = 5_000;
const LONGEST_PERIOD_NS: u64 = 1 << 60;

/// Thread CPU time if the selection has it, as befits a CPU profiler.
fn sampled_clock(selection: &Selection) -> Clocks {
    if selection.clocks().has_cpu() { Clocks::Cpu } else { Clocks::Wall }
}

/// In whole microseconds, as the protocol has it. A recording that is under way gives its interval.
pub fn period_ns(selection: &Selection, live_interval: Option<Duration>) -> u64 {
    // Traced calls are worth a finer period than that of the samples beside them.
    let noted = selection.trace().notes().sampling.as_ref().filter(|_| !selection.trace().facts().mode.traces_calls());
    let noted_ns = noted.map(|sampling| sampling.interval_ns);
    let interval_ns = live_interval.map(|interval| interval.as_nanos() as u64).or(noted_ns).filter(|ns| *ns > 0);
    if interval_ns.is_some() || selection.trace().facts().is_sampled() {
        return interval_ns.map_or(USUAL_PERIOD_NS, |ns| (ns / 1000).max(1) * 1000);
    }
    let filters = selection.filters();
    let clock = sampled_clock(selection);
    let lives = selection.threads().iter().map(|thread| selection.thread(*thread));
    let longest_ns = lives.map(|thread| thread.last.since(thread.first).main_ns(clock)).max().unwrap_or(0);
    // A thread may run on in counted methods after its last event.
    let longest_ns = if selection.has_counted_methods() { selection.trace().facts().span_ns() } else { longest_ns };
    let chosen_ns = filters.until_ns.unwrap_or(u64::MAX).saturating_sub(filters.from_ns.unwrap_or(0));
    let is_enough = |period_ns: &u64| longest_ns.min(chosen_ns) / period_ns >= ENOUGH_SAMPLES;
    [USUAL_PERIOD_NS, 100_000, 10_000].into_iter().find(is_enough).unwrap_or(1_000)
}

pub fn resample(
    selection: &Selection,
    window: &Window,
    period_ns: u64,
    max_frames: usize,
) -> Result<Samples, SourceError> {
    let axis = selection.trace().facts().clocks;
    let clock = sampled_clock(selection);
    let taken = Samples { period_ns, ..Samples::default() };
    let mut sampler = Sampler { axis, clock, max_frames, taken, ticks: Vec::new(), frames: 0 };
    let mut cursor = ThreadCursor::default();
    Overlay::new(selection, clock)?.play(selection, window.restriction(), &(), |step| {
        match step {
            Step::Thread(thread) => cursor = ThreadCursor::new(selection, thread, clock),
            Step::Event(Event::Enter(Call { method, entered, .. })) => {
                sampler.move_to(&mut cursor, *entered, &window.ns);
                cursor.stack.push(*method);
            }
            Step::Event(Event::Exit(_, Exit { at, .. })) => {
                sampler.move_to(&mut cursor, *at, &window.ns);
                cursor.stack.pop();
            }
            Step::Stretch(stretch) => sampler.cross(&mut cursor, &stretch, &window.ns),
        }
        Ok::<_, SourceError>(())
    })?;
    let mut taken = sampler.taken;
    // A thread's CPU clock stands still while it waits.
    if clock.has_wall() {
        for of_thread in taken.samples.chunk_by_mut(|one, other| one.thread == other.thread) {
            tag_waits(selection, of_thread)?;
        }
    }
    taken.samples.sort_by_key(|sample| sample.at_ns);
    if taken.period_ns > period_ns {
        taken.caveats.push(format!(
            "A reply holds at most {} samples and {} frames, so these are {} apart, not {}. A shorter time range or \
             fewer threads give more detail.",
            count(MAX_SAMPLES as u64),
            count(max_frames as u64),
            duration(taken.period_ns),
            duration(period_ns)
        ));
    }
    if selection.only_counts() || !selection.trace().facts().has_times {
        taken.caveats.push("The trace has no times, so there are no CPU samples.".into());
    }
    Ok(taken)
}

#[derive(Default)]
struct ThreadCursor {
    thread: ThreadId,
    /// Outermost first.
    stack: Vec<MethodIndex>,
    latest: Times,
    /// No tick before this is left to take.
    next_tick_ns: u64,
    /// Every thread's CPU clock starts at zero, so with no shift each would be sampled at once, however short.
    shift_ns: u64,
}

impl ThreadCursor {
    fn new(selection: &Selection, thread: ThreadId, clock: Clocks) -> Self {
        const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
        let number = selection.trace().thread_index(thread).map_or(thread.0, |index| index.0);
        let shift_ns = if clock.has_wall() { 0 } else { (u64::from(number) + 1).wrapping_mul(GOLDEN_RATIO) >> 16 };
        Self { thread, stack: Vec::new(), latest: Times::default(), next_tick_ns: 0, shift_ns }
    }

    fn first_tick_from(&self, ns: u64, period_ns: u64) -> u64 {
        let tick = ns.checked_add(self.shift_ns).and_then(|shifted| shifted.checked_next_multiple_of(period_ns));
        tick.map_or(u64::MAX, |tick| tick - self.shift_ns)
    }
}

struct Sampler {
    /// The clock of windows and timestamps.
    axis: Clocks,
    /// The clock that is sampled.
    clock: Clocks,
    max_frames: usize,
    taken: Samples,
    /// For each sample, its shifted time on the sampled clock.
    ticks: Vec<u64>,
    frames: usize,
}

impl Sampler {
    #[inline]
    fn move_to(&mut self, cursor: &mut ThreadCursor, now: Times, window: &Range<u64>) {
        if now.main_ns(self.clock) > cursor.next_tick_ns {
            self.advance(cursor, now, window);
        }
        cursor.latest = now;
    }

    fn cross(&mut self, cursor: &mut ThreadCursor, stretch: &Stretch, window: &Range<u64>) {
        if cursor.stack.is_empty() && !self.clock.has_wall() {
            // Only samples tell the CPU time outside traced calls, so the ticks go on from one stretch to the next.
            cursor.shift_ns = cursor.shift_ns.saturating_sub(stretch.from.since(cursor.latest).cpu_ns);
            cursor.next_tick_ns = 0;
        }
        self.move_to(cursor, stretch.from, window);
        if stretch.until.main_ns(self.clock) > cursor.next_tick_ns {
            let joined = join(&cursor.stack, stretch.stack);
            let traced = std::mem::replace(&mut cursor.stack, joined);
            self.advance(cursor, stretch.until, window);
            cursor.stack = traced;
        }
        cursor.latest = stretch.until;
    }

    /// Samples the stack between the cursor's latest event and the one at `now`.
    #[inline(never)]
    fn advance(&mut self, cursor: &mut ThreadCursor, now: Times, window: &Range<u64>) {
        let between = |clock| cursor.latest.main_ns(clock)..now.main_ns(clock);
        let on_axis = between(self.axis);
        let on_clock = between(self.clock);
        let [start, end] = [window.start, window.end].map(|ns| project(ns, &on_axis, &on_clock));
        let mut tick = cursor.first_tick_from(start, self.taken.period_ns);
        let mut stack = None;
        while tick < end && !cursor.stack.is_empty() {
            let stack = *stack.get_or_insert_with(|| {
                self.taken.stacks.insert_full(Stack::new(cursor.stack.iter().rev().copied(), false)).0
            });
            let at_ns = project(tick, &on_clock, &on_axis).max(window.start).min(window.end.saturating_sub(1));
            self.taken.samples.push(Sample { at_ns, thread: cursor.thread, stack, vm_tag: "Java", class: None });
            self.ticks.push(tick + cursor.shift_ns);
            self.frames += self.taken.stacks[stack].frames.len();
            self.keep_within_limits();
            tick = cursor.first_tick_from(tick + 1, self.taken.period_ns);
        }
        cursor.next_tick_ns = cursor.first_tick_from(on_clock.end, self.taken.period_ns);
    }

    fn keep_within_limits(&mut self) {
        let Samples { period_ns, samples, stacks, .. } = &mut self.taken;
        while (samples.len() > MAX_SAMPLES || self.frames > self.max_frames) && *period_ns < LONGEST_PERIOD_NS {
            *period_ns *= 2;
            let mut stays = self.ticks.iter().map(|tick| tick.is_multiple_of(*period_ns));
            samples.retain(|_| stays.next() == Some(true));
            self.ticks.retain(|tick| tick.is_multiple_of(*period_ns));
            self.frames = samples.iter().map(|sample| stacks[sample.stack].frames.len()).sum();
        }
    }
}

/// The samples are one thread's, in order.
fn tag_waits(selection: &Selection, samples: &mut [Sample]) -> Result<(), SourceError> {
    let mut waits = selection.trace().annotations::<Wait>(samples[0].thread);
    let pauses = &selection.trace().notes().gc_pauses;
    for Sample { at_ns, vm_tag, .. } in samples {
        waits.skip_to(at_ns.saturating_add(1))?;
        let latest_pause = pauses[..pauses.partition_point(|pause| pause.start_ns <= *at_ns)].last();
        *vm_tag = match waits.peek()?.filter(|wait| wait.span.start_ns <= *at_ns).map(|wait| wait.data.kind) {
            Some(WaitKind::Monitor) => "Monitor",
            Some(WaitKind::Sleep) => "Sleep",
            Some(WaitKind::Park) => "Park",
            Some(WaitKind::Io) => "IO",
            Some(WaitKind::Gc) => "GC",
            Some(WaitKind::Breakpoint) => "Breakpoint",
            Some(WaitKind::Recorder) => "Recorder",
            Some(WaitKind::Wait | WaitKind::Suspended | WaitKind::Other) => "Wait",
            None if latest_pause.is_some_and(|pause| *at_ns < pause.end_ns()) => "GC",
            None => continue,
        };
    }
    Ok(())
}

/// The open calls, with the counted frames between them as far as the sample has the same calls, and then its tail.
fn join(open: &[MethodIndex], sampled: &SampledStack) -> Vec<MethodIndex> {
    let (head, tail) = sampled.frames().split_at(sampled.frames().len() - sampled.tail().len());
    let mut joined = Vec::new();
    let mut matched = 0;
    for frames in head.split_inclusive(|frame| frame.kind == FrameKind::Traced) {
        if frames.last().map(|traced| &traced.method) != open.get(matched) {
            break;
        }
        joined.extend(frames.iter().map(|frame| frame.method));
        matched += 1;
    }
    joined.extend(&open[matched..]);
    joined.extend(tail.iter().map(|frame| frame.method));
    joined
}

/// The place in `to` that matches `ns` in `from`, taking both clocks to pass evenly between two events.
fn project(ns: u64, from: &Range<u64>, to: &Range<u64>) -> u64 {
    if ns <= from.start {
        to.start
    } else if ns >= from.end {
        to.end
    } else {
        let passed = u128::from(ns - from.start) * u128::from(to.end.saturating_sub(to.start));
        to.start + (passed / u128::from(from.end - from.start)) as u64
    }
}

//! The stacks that `--mode auto` took beside its events, which tell what the timeline lacks.
//!
//! A traced call's own time is exact, and holds that of the counted methods and the untraced code beneath it. `align`
//! finds the traced calls in each stack, and `shares` divides their own time among the stacks that end in them.

mod align;
mod shares;

use std::sync::OnceLock;

use callreel_model::note::WaitKind;
use callreel_model::{MethodIndex, ThreadId, Times};
use callreel_source::SourceError;
use foldhash::fast::RandomState;
use indexmap::IndexSet;

pub use shares::Share;

use crate::Selection;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FrameKind {
    /// Its call is on the selection's timeline.
    Traced,
    /// Its method has probes, and the timeline lacks this call.
    Counted,
    /// Its method has no probes, as those of the JDK have none by default.
    Untraced,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Frame {
    pub method: MethodIndex,
    pub kind: FrameKind,
}

/// Outermost first, and never empty. Untraced frames stand only after the last traced one.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SampledStack(Vec<Frame>);

impl SampledStack {
    pub fn frames(&self) -> &[Frame] {
        &self.0
    }

    /// The path on the timeline that it lies under.
    pub fn traced(&self) -> impl DoubleEndedIterator<Item = MethodIndex> + Clone {
        self.0.iter().filter(|frame| frame.kind == FrameKind::Traced).map(|frame| frame.method)
    }

    /// The frames after the last traced one.
    pub fn tail(&self) -> &[Frame] {
        &self.0[self.0.iter().rposition(|frame| frame.kind == FrameKind::Traced).map_or(0, |last| last + 1)..]
    }

    /// The frames whose methods have probes, which is the stack that `--mode trace` would have had.
    pub fn probed(&self) -> impl DoubleEndedIterator<Item = Frame> + Clone {
        self.0.iter().copied().filter(|frame| frame.kind != FrameKind::Untraced)
    }

    /// The untraced method that the innermost method with probes had called, if any.
    pub fn untraced_callee(&self) -> Option<MethodIndex> {
        let last = self.0.iter().rposition(|frame| frame.kind != FrameKind::Untraced)?;
        self.0.get(last + 1).map(|frame| frame.method)
    }
}

/// A moment at which a thread ran in a stack, or one of its waits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sample {
    /// It may have no events.
    pub thread: ThreadId,
    /// On the wall clock. For a wait, its start.
    pub at_ns: u64,
    /// The time that it stands for, on the clocks that were recorded. That of a wait is exact.
    pub weight: Times,
    /// The part of the wall time that went to pauses of the garbage collector.
    pub gc_ns: u64,
    pub wait: Option<WaitKind>,
    /// Its position in [`SampledStacks::stacks`].
    pub stack: u32,
}

#[derive(Default)]
pub struct SampledStacks {
    stacks: IndexSet<SampledStack, RandomState>,
    samples: Vec<Sample>,
}

impl SampledStacks {
    /// By thread, then by time.
    pub fn samples(&self) -> &[Sample] {
        &self.samples
    }

    pub fn stacks(&self) -> impl ExactSizeIterator<Item = &SampledStack> {
        self.stacks.iter()
    }

    pub fn stack(&self, sample: &Sample) -> &SampledStack {
        &self.stacks[sample.stack as usize]
    }

    pub fn is_empty(&self) -> bool {
        self.samples.is_empty()
    }

    fn intern(&mut self, frames: Vec<Frame>) -> Option<u32> {
        (!frames.is_empty()).then(|| self.stacks.insert_full(SampledStack(frames)).0 as u32)
    }
}

/// Filled on first use, since that takes a pass over the events.
pub(crate) type Cache = OnceLock<SampledStacks>;

fn cached(
    cache: &Cache,
    fill: impl FnOnce() -> Result<SampledStacks, SourceError>,
) -> Result<&SampledStacks, SourceError> {
    match cache.get() {
        Some(stacks) => Ok(stacks),
        None => fill().map(|stacks| cache.get_or_init(|| stacks)),
    }
}

impl Selection {
    /// Whether the trace has stacks beside its events, whatever the filters.
    pub fn has_sampled_stacks(&self) -> bool {
        let notes = self.trace().notes();
        !notes.samples.is_empty() || !notes.wait_stacks.is_empty()
    }

    /// Through the filters, with the selection's method indices. Empty unless the trace is of `--mode auto`.
    pub fn sampled_stacks(&self) -> Result<&SampledStacks, SourceError> {
        cached(&self.sampled, || {
            if !self.has_sampled_stacks() {
                return Ok(SampledStacks::default());
            }
            let all = cached(&self.unfiltered_sampled, || align::align(self.trace(), self.parallelism.workers))?;
            let mut kept = SampledStacks::default();
            let stacks: Vec<_> = all.stacks().map(|stack| kept.intern(self.filter_frames(stack))).collect();
            let filter =
                |sample: &Sample| Some(Sample { stack: stacks[sample.stack as usize]?, ..self.clip_sample(sample)? });
            kept.samples = all.samples.iter().filter_map(filter).collect();
            Ok(kept)
        })
    }

    fn filter_frames(&self, stack: &SampledStack) -> Vec<Frame> {
        let is_all_in_focus = self.filters().focus.is_empty();
        // Events pass only under a focus that is on the timeline itself.
        let (mut is_in_focus, mut is_on_timeline) = (is_all_in_focus, is_all_in_focus);
        let mut frames = Vec::new();
        for &Frame { method, kind } in stack.frames() {
            let treatment = self.treatments[method.get()];
            is_in_focus |= treatment.is_focus;
            is_on_timeline |= treatment.is_focus && kind == FrameKind::Traced;
            if is_in_focus && !treatment.is_hidden {
                let kind = if kind == FrameKind::Traced && !is_on_timeline { FrameKind::Counted } else { kind };
                frames.push(Frame { method: treatment.index, kind });
            }
        }
        frames
    }

    fn clip_sample(&self, sample: &Sample) -> Option<Sample> {
        let filters = self.filters();
        let (from_ns, until_ns) = (filters.from_ns.unwrap_or(0), filters.until_ns.unwrap_or(u64::MAX));
        let has_range = filters.from_ns.or(filters.until_ns).is_some();
        if !self.keeps_thread(sample.thread) || has_range && !self.trace().facts().clocks.has_wall() {
            return None;
        } else if sample.wait.is_none() {
            return (from_ns..until_ns).contains(&sample.at_ns).then_some(*sample);
        }
        let at_ns = sample.at_ns.max(from_ns);
        let wall_ns = sample.at_ns.saturating_add(sample.weight.wall_ns).min(until_ns).saturating_sub(at_ns);
        (wall_ns > 0).then_some(Sample { at_ns, weight: Times { wall_ns, cpu_ns: 0 }, ..*sample })
    }
}

//! The stacks that `--mode auto` took beside its events, which tell what the timeline lacks.
//!
//! A traced call's own time is exact, and holds that of the counted methods and the untraced code beneath it. `align`
//! finds the traced calls in each stack, and `shares` divides their own time among the stacks that end in them.

mod align;
mod frames;
mod shares;

use callreel_model::note::WaitKind;
use callreel_model::{MethodIndex, ThreadId, Times};
use foldhash::fast::RandomState;
use indexmap::{IndexMap, IndexSet};

pub(crate) use align::Aligned;
pub use shares::Share;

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

/// A moment at which a thread ran in a stack, or a time in which it waited there.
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
    pub is_idle: bool,
    /// Its position in [`SampledStacks::stacks`].
    pub stack: u32,
}

impl Sample {
    /// The ends of a wait may share their times with events, and this does not.
    pub fn moment_ns(&self) -> u64 {
        self.at_ns.saturating_add(self.wait.map_or(0, |_| self.weight.wall_ns / 2))
    }
}

/// One thread's waits, added up by stack and kind. Each total has the start of its first wait.
#[derive(Default)]
pub(crate) struct WaitSums(IndexMap<(u32, Option<WaitKind>, bool), Sample, RandomState>);

impl WaitSums {
    pub fn add(&mut self, wait: Sample) {
        let total =
            self.0.entry((wait.stack, wait.wait, wait.is_idle)).or_insert(Sample { weight: Times::default(), ..wait });
        total.weight.wall_ns = total.weight.wall_ns.saturating_add(wait.weight.wall_ns);
    }

    pub fn into_samples(self) -> impl Iterator<Item = Sample> {
        self.0.into_values()
    }
}

#[derive(Default)]
pub struct SampledStacks {
    stacks: IndexSet<SampledStack, RandomState>,
    pub(crate) samples: Vec<Sample>,
}

impl SampledStacks {
    /// By thread. The moments at which one ran come in order, and then a total for each stack and kind of its waits, apart from the idle ones that sums leave out.
    pub fn samples(&self) -> &[Sample] {
        &self.samples
    }

    pub fn stacks(&self) -> impl ExactSizeIterator<Item = &SampledStack> {
        self.stacks.iter()
    }

    pub fn stack(&self, sample: &Sample) -> &SampledStack {
        self.stack_at(sample.stack)
    }

    pub(crate) fn stack_at(&self, position: u32) -> &SampledStack {
        &self.stacks[position as usize]
    }

    pub fn is_empty(&self) -> bool {
        self.samples.is_empty()
    }

    pub(crate) fn intern(&mut self, frames: Vec<Frame>) -> Option<u32> {
        (!frames.is_empty()).then(|| self.stacks.insert_full(SampledStack(frames)).0 as u32)
    }
}

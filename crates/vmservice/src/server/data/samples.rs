//! Stacks at moments, which is what both CPU samples and allocation traces are.

use callreel_model::{MethodIndex, ThreadId};
use foldhash::fast::RandomState;
use indexmap::IndexSet;

/// Deeper stacks lose their outer end.
pub const MAX_DEPTH: usize = 1024;
pub const MAX_SAMPLES: usize = 250_000;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Stack {
    /// Innermost first.
    pub frames: Vec<MethodIndex>,
    pub is_cut: bool,
}

impl Stack {
    pub fn new(mut innermost_first: impl Iterator<Item = MethodIndex>, is_cut: bool) -> Self {
        let frames = innermost_first.by_ref().take(MAX_DEPTH).collect();
        Self { frames, is_cut: is_cut || innermost_first.next().is_some() }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Sample {
    pub at_ns: u64,
    pub thread: ThreadId,
    pub stack: usize,
    /// What the thread was doing.
    pub vm_tag: &'static str,
    /// The number of the class that it allocated.
    pub class: Option<usize>,
}

#[derive(Default)]
pub struct Samples {
    pub period_ns: u64,
    /// In order of time.
    pub samples: Vec<Sample>,
    /// Some may be in no sample.
    pub stacks: IndexSet<Stack, RandomState>,
    /// Sentences on how these fall short of the trace.
    pub caveats: Vec<String>,
}

impl Samples {
    /// The first sample's time and the last's distance from it.
    pub fn span_us(&self) -> (u64, u64) {
        let [first, last] = [self.samples.first(), self.samples.last()].map(|it| it.map_or(0, |it| it.at_ns / 1000));
        (first, last - first)
    }
}

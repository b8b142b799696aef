//! What a callreel recording says beyond ART's events. Wall times count from the start of the trace.

use serde::{Deserialize, Serialize};

pub use crate::annotation::{
    Allocation, Annotation, AnnotationData, AnnotationKind, Awaited, Payload, Survivor, Wait, WaitKind,
};
pub use crate::attached::{
    Capture, Contention, Label, LabelCount, LabelKind, Suspension, Task, TaskKind, TestCounts, Thrown,
};
pub use crate::event::Span;
use crate::{MethodId, ThreadId, Times};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Note {
    Settings(Settings),
    Block(BlockIndex),
    Loss(Loss),
    Skipped(Skipped),
    /// Some calls of this method have interpolated times. Written before the first such call.
    Interpolated(MethodId),
    Annotation(Annotation),
    GcPause(Span),
    PatternMatches(PatternMatches),
    /// Something that the recorder could not do, which cost no events.
    Warning(String),
    /// The program still ran at this time, which the events of a hung program do not tell.
    AliveAt(u64),
    Edge(EdgeCount),
    /// Recording was paused, so the calls of this time are not in the trace.
    Paused(Span),
    /// The trace was saved from a ring, which had dropped the events before this time.
    RingStart(u64),
    Trigger(Trigger),
    ProbesRemoved(ProbesRemoved),
    Stack(Stack),
    AllocatedClass(AllocatedClass),
    Code(Code),
    CodeUnloaded(CodeUnloaded),
    Sampling(Sampling),
    Counting(Counting),
    Counts(Counts),
    Samples(Samples),
    /// A stack that waits name. These have ids of their own.
    WaitStack(Stack),
}

impl<T: Into<AnnotationData>> From<T> for Note {
    /// An annotation that its time places among the events.
    fn from(data: T) -> Self {
        Self::Annotation(Annotation { after_events: None, data: data.into() })
    }
}

/// How events were collected.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Mode {
    /// Every call.
    #[default]
    Trace,
    Sample,
    Count,
    None,
    /// Every call until its method proves hot and short. From then on counters, and samples for its time.
    Auto,
}

impl Mode {
    /// Every mode, at the index that stands for it in files.
    pub const ALL: [Self; 5] = [Self::Trace, Self::Sample, Self::Count, Self::None, Self::Auto];

    /// Whether its events are the entries and exits of real calls.
    pub fn traces_calls(self) -> bool {
        matches!(self, Self::Trace | Self::Auto)
    }

    /// Whether it tells how often each method was called.
    pub fn counts_calls(self) -> bool {
        self.traces_calls() || self == Self::Count
    }

    /// As in options and JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::Trace => "trace",
            Self::Sample => "sample",
            Self::Count => "count",
            Self::None => "none",
            Self::Auto => "auto",
        }
    }
}

/// Which events read the clock.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Timing {
    /// Calls of slow methods read the clock, and the times of tiny ones are interpolated.
    #[default]
    Adaptive,
    /// Every event reads the clock.
    Exact,
}

impl Timing {
    /// As in options and JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::Adaptive => "adaptive",
            Self::Exact => "exact",
        }
    }
}

/// The first note of every recording.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Settings {
    pub mode: Mode,
    pub timing: Timing,
    /// What an event costs when it does not read the clock.
    pub plain_event_ps: u64,
    /// What an event costs when it does.
    pub stamped_event_ps: u64,
    /// When the trace began, since the Unix epoch.
    pub started_unix_ns: u64,
    /// Facts for people, such as the runtime's version and the patterns given.
    pub properties: Vec<(String, String)>,
    /// The agent's options that differ from their defaults, as in `include=com.acme.**,ring=64M`. `None` if unknown.
    pub options: Option<String>,
}

impl Settings {
    /// The property of a recording that was started from outside, in a program that was running.
    pub const ATTACHED: &str = "attached";
    /// The property that all JVMs of one `record` share: when that began, in hexadecimal nanoseconds.
    pub const RUN: &str = "run";
    /// The property that `--skip-trivial` sets.
    pub const TRIVIAL_METHODS: &str = "trivial methods";

    /// The property of a recording in which readers can tell idle time.
    pub const IDLE_TIME: &str = "idle time";
    /// The property of a recording that may hold the program's data, and is private to its owner.
    pub const VALUES: &str = "values";

    pub fn property(&self, name: &str) -> Option<&str> {
        self.properties.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }
}

/// Describes one packet of events, so that it can be decoded without those before it.
///
/// The n-th of these notes belongs to the n-th packet of events in the file, and precedes it. A thread's stack starts
/// empty; after a block it has lost its top `closed` frames and gained `opened`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct BlockIndex {
    pub thread: ThreadId,
    pub events: u32,
    /// How many times the thread read the clock for this block, which tells what its probes cost.
    pub stamps: u32,
    pub first: Times,
    pub last: Times,
    /// Calls from earlier blocks that end in this one.
    pub closed: u32,
    /// Calls that begin in this block and outlast it, outermost first.
    pub opened: Vec<OpenCall>,
    /// This many events at the block's start are entries that the writer supplied. Their calls are partial.
    pub supplied_entries: u32,
    /// This many events at the block's end are exits that the writer supplied. Their calls are partial.
    pub supplied_exits: u32,
    /// Wall time in long stretches without a clock reading, which was given to the likeliest call.
    pub guessed_ns: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct OpenCall {
    pub method: MethodId,
    pub entered: Times,
    /// Its entry was supplied.
    pub partial: bool,
}

/// Events are missing, so the trace is incomplete.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Loss {
    pub cause: LossCause,
    pub at_ns: u64,
    /// A sentence for the user.
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LossCause {
    /// Any cause without a name of its own, and those of later releases.
    Other,
    MaxSize,
    WriteError,
    OutputStalled,
    TooManyThreads,
}

/// Code that was asked for and left without probes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Skipped {
    pub class: String,
    /// Name and descriptor, such as `total(I)J`. `None` stands for the whole class.
    pub method: Option<String>,
    pub reason: String,
}

/// How one pattern of the recording's options fared.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PatternMatches {
    /// The option that gave it: `include`, `exclude` or `time`.
    pub option: String,
    pub pattern: String,
    pub classes: u64,
    /// Similar names, when it matched nothing.
    pub near: Vec<String>,
}

/// Calls of one method from another, over all threads, in a trace that only counts. Notes on one pair add up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct EdgeCount {
    /// `None` at the bottom of a thread's traced calls.
    pub caller: Option<MethodId>,
    pub callee: MethodId,
    /// With those that were unwound or are partial.
    pub calls: u64,
    pub unwinds: u64,
    pub partial: u64,
}

/// The call for which a ring was saved.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Trigger {
    /// As it was given, such as `com.acme.Api::order>250ms`.
    pub rule: String,
    pub thread: ThreadId,
    pub method: MethodId,
    /// Exactly the call's times in the events, unless it began before the ring's start.
    pub span: Span,
    pub threw: bool,
    /// It had not ended, so its span ends where the file does.
    pub is_running: bool,
}

/// From this time on a method's calls are not recorded, so its count is a lower bound.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ProbesRemoved {
    pub method: MethodId,
    pub at_ns: u64,
}

/// A stack that other notes name by its id.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Stack {
    pub id: u32,
    /// Innermost first.
    pub frames: Vec<MethodId>,
    /// It had more frames at its outer end.
    pub is_cut: bool,
}

/// A class that allocations name by its id.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct AllocatedClass {
    pub id: u32,
    /// As in source code: `com.acme.Order$Line`, `byte[]`.
    pub name: String,
}

/// One compiled version of a method.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Code {
    pub method: MethodId,
    pub address: u64,
    /// `None` if it was compiled before the trace began.
    pub loaded_ns: Option<u64>,
    pub tier: Option<u32>,
    /// As Rust names it, such as `x86_64`.
    pub architecture: String,
    pub machine_code: MachineCode,
    /// It is entered in the middle of a running loop (on-stack replacement). False if the tier is unknown.
    pub is_osr: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct MachineCode(pub Vec<u8>);

/// The end of the latest [`Code`] at this address.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CodeUnloaded {
    pub address: u64,
    pub at_ns: u64,
}

/// How a trace got its sampled stacks. The figures run from the start of the recording, so the last note counts.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Sampling {
    /// Such as `AsyncGetCallTrace`.
    pub technique: String,
    /// The mean time between two ticks, which can be longer than was asked for.
    pub interval_ns: u64,
    /// Stacks that were taken. A thread that has not run since its last one needs no other.
    pub samples: u64,
    /// Attempts that gave no stack.
    pub failed: u64,
    /// Of `samples`, those for which running Java code had to reach a safepoint first.
    pub at_safepoints: u64,
    /// Of `samples`, those that lack their outermost frames.
    pub cut: u64,
    /// Times that a thread's earlier stack stood in for one whose walk would have paused the program too much.
    pub repeated: u64,
}

/// From this time on, the calls of a method that begin are counted instead of traced, or are traced again.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counting {
    pub method: MethodId,
    pub at_ns: u64,
    pub is_counted: bool,
}

/// The calls that were counted during one span, over all threads. They have no events.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    pub span: Span,
    pub methods: Vec<MethodCount>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct MethodCount {
    pub method: MethodId,
    /// Those that began in the span.
    pub calls: u64,
    /// Those that an exception ended in the span, whenever they began.
    pub unwinds: u64,
}

/// Stacks in which one thread was running, in order. They stand beside its events.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Samples {
    pub thread: ThreadId,
    pub samples: Vec<StackSample>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct StackSample {
    pub at_ns: u64,
    /// The processor time that it stands for.
    pub cpu_ns: u64,
    /// The time that it stands for in which the thread was ready to run, and had no processor.
    pub queued_ns: u64,
    /// How many of its outermost frames are those of the sample before it in this note.
    pub shared: u32,
    /// The others, outermost first, whether they have probes or not.
    pub frames: Vec<MethodId>,
    /// It may have had more frames at its outer end.
    pub is_cut: bool,
}

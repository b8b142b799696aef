//! Data that a thread attaches to its events. A trace may have any number, so readers never hold them all.

use std::sync::Arc;

use crate::attached::{Capture, Contention, Label, LabelCount, Suspension, Task, TestCounts, Thrown};
use crate::event::Span;
use crate::{MethodId, ThreadId};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Annotation {
    /// How many of its thread's events precede it. Without that, its time places it.
    ///
    /// An open trace counts from the thread's start, a packet from its own place in the file, and a writer from the
    /// start of the thread's next block.
    pub after_events: Option<u64>,
    pub data: AnnotationData,
}

macro_rules! kinds {
    ($($kind:ident),*) => {
        #[derive(Clone, Debug, PartialEq, Eq)]
        pub enum AnnotationData {
            $($kind($kind),)*
        }

        /// A kind's position stands for it in files: only append.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum AnnotationKind {
            $($kind,)*
        }

        impl AnnotationKind {
            pub const ALL: &[Self] = &[$(Self::$kind),*];
        }

        impl AnnotationData {
            pub fn kind(&self) -> AnnotationKind {
                match self {
                    $(Self::$kind(_) => AnnotationKind::$kind,)*
                }
            }
        }

        $(impl From<$kind> for AnnotationData {
            fn from(data: $kind) -> Self {
                Self::$kind(data)
            }
        }

        impl Payload for $kind {
            const KIND: AnnotationKind = AnnotationKind::$kind;

            fn of(data: AnnotationData) -> Option<Self> {
                if let AnnotationData::$kind(data) = data { Some(data) } else { None }
            }
        })*
    };
}

kinds!(Wait, Allocation, Label, LabelCount, Capture, Thrown, Contention, Task, TestCounts, Suspension, Survivor);

/// The data of one kind of annotation.
pub trait Payload: Sized {
    const KIND: AnnotationKind;

    fn of(data: AnnotationData) -> Option<Self>;
}

impl AnnotationData {
    /// `None` for a total over all threads.
    pub fn thread(&self) -> Option<ThreadId> {
        match self {
            Self::Wait(wait) => Some(wait.thread),
            Self::Allocation(allocation) | Self::Survivor(Survivor { allocation }) => allocation.thread,
            Self::Label(Label { thread, .. })
            | Self::Capture(Capture { thread, .. })
            | Self::Task(Task { thread, .. })
            | Self::Suspension(Suspension { thread, .. })
            | Self::Contention(Contention { thread, .. }) => Some(*thread),
            Self::Thrown(thrown) => thrown.thread,
            Self::LabelCount(_) | Self::TestCounts(_) => None,
        }
    }

    /// What happens at one moment has no duration.
    pub fn span(&self) -> Span {
        match self {
            Self::Wait(wait) => wait.span,
            Self::Allocation(Allocation { at_ns, .. })
            | Self::Survivor(Survivor { allocation: Allocation { at_ns, .. } })
            | Self::Suspension(Suspension { at_ns, .. }) => Span { start_ns: *at_ns, duration_ns: 0 },
            Self::Label(Label { span, .. })
            | Self::Capture(Capture { span, .. })
            | Self::Thrown(Thrown { span, .. })
            | Self::Task(Task { span, .. })
            | Self::Contention(Contention { span, .. }) => *span,
            Self::LabelCount(_) | Self::TestCounts(_) => Span::default(),
        }
    }

    /// The text that many annotations have alike, and that a packet therefore holds once.
    pub fn shared_text(&self) -> Option<&Arc<str>> {
        match self {
            Self::Label(Label { text, .. })
            | Self::Thrown(Thrown { class: text, .. })
            | Self::Contention(Contention { lock: text, .. }) => Some(text),
            _ => None,
        }
    }
}

/// A time in which one thread could not run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Wait {
    pub thread: ThreadId,
    pub kind: WaitKind,
    pub span: Span,
    /// The innermost traced call during the wait.
    pub method: Option<MethodId>,
    /// The id of a [`WaitStack`](crate::note::Note::WaitStack), if counted methods were open above that call. It may lack outer frames.
    pub stack: Option<u32>,
    pub awaits: Awaited,
}

/// What a thread waited for, as far as the recorder could tell.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Awaited {
    #[default]
    Unknown,
    /// Its next job, so it was idle.
    Job,
    /// A lock, or anything under a label, so it was not.
    Progress,
}

/// Why a thread waited.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum WaitKind {
    /// Any reason without a name of its own, and those of later releases.
    Other,
    /// For a lock that another thread held.
    Monitor,
    /// For a notification, as in `Object.wait`.
    Wait,
    Sleep,
    Park,
    /// For the recorder's writer to free a buffer.
    Recorder,
    /// In a call that reads or writes a socket, a file or a pipe.
    Io,
    /// For a concurrent collector to free memory, while other threads run.
    Gc,
    /// Between two stretches of a coroutine's call, on no thread. Readers derive it from each [`Suspension`].
    Suspended,
    /// Stopped by the debugger.
    Breakpoint,
}

impl WaitKind {
    /// Every kind, at the index that stands for it in files.
    pub const ALL: [Self; 10] = [
        Self::Other,
        Self::Monitor,
        Self::Wait,
        Self::Sleep,
        Self::Park,
        Self::Recorder,
        Self::Io,
        Self::Gc,
        Self::Suspended,
        Self::Breakpoint,
    ];

    pub fn name(self) -> &'static str {
        ["other", "monitor", "wait", "sleep", "park", "recorder", "io", "gc", "suspended", "breakpoint"][self as usize]
    }
}

/// One allocation, or several of one class.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Allocation {
    /// `None` for a total over all threads, which is written at `at_ns`.
    pub thread: Option<ThreadId>,
    pub at_ns: u64,
    pub class: u32,
    /// `None` for a total over all stacks.
    pub stack: Option<u32>,
    pub count: u64,
    pub bytes: u64,
    /// False if the figures are scaled up from a sample.
    pub exact: bool,
}

impl Allocation {
    /// Whether it counts all the objects of its class since the previous total, the traced ones included.
    pub fn is_total(&self) -> bool {
        self.exact && self.thread.is_none() && self.stack.is_none()
    }
}

/// An allocation whose object was still reachable when the recording ended.
///
/// One without a thread stands for no object. With a stack it says that those of its class and stack were not followed,
/// and without one that the list is whole.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Survivor {
    pub allocation: Allocation,
}

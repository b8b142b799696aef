//! The annotations that say what calls were for, which values they had, what they threw and whom they waited for.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::event::Span;

use crate::{MethodId, ThreadId};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum LabelKind {
    /// Those of later releases.
    #[default]
    Other,
    Http,
    Sql,
    Test,
}

impl LabelKind {
    /// Every kind, at the index that stands for it in files.
    pub const ALL: [Self; 4] = [Self::Other, Self::Http, Self::Sql, Self::Test];

    pub fn name(self) -> &'static str {
        ["other", "http", "sql", "test"][self as usize]
    }
}

/// What a call was for. It holds for all calls that its thread begins within the span.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Label {
    pub thread: ThreadId,
    pub kind: LabelKind,
    pub span: Span,
    /// Free of the program's data, such as `GET /carts/{id}`.
    pub text: Arc<str>,
    /// With that data, if the user asked for it.
    pub raw: Option<String>,
    /// The method of the call that carries it, which may have no events.
    pub method: Option<MethodId>,
    pub threw: bool,
    /// It had not ended when recording did.
    pub partial: bool,
    /// It goes on with a request or a test that another label counts. Without a method, it does so in a task.
    pub is_continued: bool,
    /// The labels around it do not hold within it, as when a thread runs another request's task. It may have no text.
    pub hides_outer: bool,
    /// All the parts of one request, or of one run of a test, share it. A statement has zero.
    pub number: u64,
}

impl Label {
    /// Cheaper than `default`, whose empty text has one reference count for all threads.
    pub fn new(kind: LabelKind, text: Arc<str>) -> Self {
        Self {
            thread: ThreadId::default(),
            kind,
            span: Span::default(),
            text,
            raw: None,
            method: None,
            threw: false,
            partial: false,
            is_continued: false,
            hides_outer: false,
            number: 0,
        }
    }
}

/// How often a label occurred under some others, in a trace that only counts.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LabelCount {
    /// Outermost first. The last is the one that is counted.
    pub labels: Vec<(LabelKind, Arc<str>)>,
    pub method: Option<MethodId>,
    pub count: u64,
}

/// The values of the call of `method` that fills the span.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Capture {
    pub thread: ThreadId,
    pub span: Span,
    pub method: MethodId,
    /// A JSON list of names and values.
    pub arguments: Arc<str>,
    /// JSON. `None` if it returned nothing.
    pub result: Option<String>,
    /// A JSON object with the class and the message.
    pub exception: Option<String>,
    pub partial: bool,
    /// The matching calls since the previous capture that a limit has left without one.
    pub skipped_before: u64,
    /// It is of that line of the method and not of a call, and `arguments` are the variables there.
    pub line: Option<u32>,
}

impl Capture {
    /// Cheaper than `default`, as [`Label::new`] is.
    pub fn new(method: MethodId, arguments: Arc<str>) -> Self {
        Self {
            thread: ThreadId::default(),
            span: Span::default(),
            method,
            arguments,
            result: None,
            exception: None,
            partial: false,
            skipped_before: 0,
            line: None,
        }
    }
}

/// Exceptions of one class that one method was the first to see.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Thrown {
    /// `None` in a trace that only counts.
    pub thread: Option<ThreadId>,
    /// From the first to the last. No label begins or ends within it.
    pub span: Span,
    pub class: Arc<str>,
    pub site: Option<MethodId>,
    pub count: u64,
    /// That of the first, if the user asked for the program's data.
    pub message: Option<String>,
}

/// The lock for which a thread waited during the wait that has the same span.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Contention {
    pub thread: ThreadId,
    pub span: Span,
    /// Its class and its identity hash, such as `java.lang.Object@1b6d3586`.
    pub lock: Arc<str>,
    /// Who was seen to hold it, and when, in order.
    pub holders: Vec<(ThreadId, u64)>,
    /// The thread still waited when recording ended.
    pub partial: bool,
}

/// How work came to the thread that ran it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum TaskKind {
    /// Those of later releases.
    #[default]
    Other,
    Thread,
    Pool,
    Scheduled,
    ForkJoin,
    /// Of a `CompletableFuture`.
    Stage,
    /// From its start or a resumption to its next suspension.
    Coroutine,
}

impl TaskKind {
    /// Every kind, at the index that stands for it in files.
    pub const ALL: [Self; 7] =
        [Self::Other, Self::Thread, Self::Pool, Self::Scheduled, Self::ForkJoin, Self::Stage, Self::Coroutine];

    pub fn name(self) -> &'static str {
        ["other", "thread", "pool", "scheduled", "fork_join", "stage", "coroutine"][self as usize]
    }
}

/// Work that one thread handed over, while another ran it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Task {
    pub thread: ThreadId,
    pub kind: TaskKind,
    pub span: Span,
    /// Who handed it over, and when.
    pub origin: ThreadId,
    pub handed_ns: u64,
    /// That of the label which it inherited, or zero.
    pub number: u64,
    /// Others had handed over the same object, and the runs were matched with the hand-offs in order.
    pub is_doubtful: bool,
    pub partial: bool,
}

/// A call of a Kotlin `suspend` function is about to leave its thread, or to come back on one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Suspension {
    pub thread: ThreadId,
    pub at_ns: u64,
    pub method: MethodId,
    /// The identity hash of the object that holds the call's state.
    pub continuation: u32,
    pub is_resumption: bool,
    /// The callee that suspended, if it was not inlined.
    pub awaited: Option<MethodId>,
}

/// A part of what one run of a test did on any thread, in a trace that only counts.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TestCounts {
    pub test: Arc<str>,
    /// As in its label.
    pub number: u64,
    /// Each caller and callee, with their calls.
    pub calls: Vec<((Option<MethodId>, MethodId), u64)>,
    pub statements: Vec<(Arc<str>, u64)>,
}

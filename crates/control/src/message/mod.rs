//! What the command line asks of an agent, and the answers. Each request gets one reply.

mod debug;
mod heap;
mod watched;
mod wire;

use std::fs::File;

use callreel_model::note::Mode;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

pub use debug::{BreakAt, DebugRequest, DebugStatus, ExceptionPause, Location, MethodName, NoValue, Pause, Scope};
pub use heap::{
    ClassDetails, HeapRow, Inspection, Instances, LoadedClass, Member, Memory, Question, Referrer, SourceFile,
};
pub use watched::{WatchedCall, WatchedCalls};
pub use wire::Malformed;

use crate::{Output, RecordOptions};

/// The variants that hold files travel as `wire.rs` says.
#[derive(Debug, Serialize, Deserialize)]
pub enum Request {
    /// `options.output` is not used.
    #[serde(skip)]
    Start {
        options: RecordOptions,
        output: Output,
        ends_with_connection: bool,
    },
    /// Answered once the file is whole and the classes are restored.
    Stop,
    /// Stops, and discards what was recorded.
    Abort,
    Pause,
    Resume,
    /// Saves the ring to `file`, or else to the next `NAME-n.trace`.
    #[serde(skip)]
    Snapshot {
        file: Option<File>,
    },
    /// Answered once the file holds all that came before.
    Flush,
    Status,
    /// Those that have been captured since the last such request.
    TakeCalls,
    /// The patterns for calls that have matched nothing so far.
    Unmatched,
    DryRun {
        options: RecordOptions,
    },
    Ask(Question),
    Inspect(Inspection),
    Debug(DebugRequest),
    /// Writes each [`WalkedReference`](callreel_model::object::WalkedReference) of the heap to a plain file.
    #[serde(skip)]
    Walk {
        file: File,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Reply {
    /// With the result, whose type the request's method of [`Client`](crate::Client) names.
    Done(Box<RawValue>),
    /// There was nothing to do, as for a second start.
    Unchanged {
        reason: String,
        status: Status,
    },
    Failed(String),
}

impl Reply {
    pub fn done(result: impl Serialize) -> Self {
        serde_json::value::to_raw_value(&result).map_or_else(Self::failed, Self::Done)
    }

    pub fn failed(reason: impl ToString) -> Self {
        Self::Failed(reason.to_string())
    }

    pub fn of(result: Result<impl Serialize, impl ToString>) -> Self {
        result.map_or_else(Self::failed, Self::done)
    }
}

/// A row of a dry run.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct PlannedMethod {
    pub class: String,
    /// Name and descriptor. `None` stands for the whole class.
    pub method: Option<String>,
    /// Why it would get no probes.
    pub skipped: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Status {
    pub state: State,
    pub mode: Mode,
    /// The [`Output`]'s name.
    pub output: String,
    /// The size of the buffer or ring. `None` when streaming.
    pub buffer_bytes: Option<u64>,
    pub is_ring: bool,
    pub holds_values: bool,
    pub calls: u64,
    pub bytes: u64,
    /// A sentence for each way in which events were lost.
    pub losses: Vec<String>,
    /// The files to which the ring has been saved.
    pub saved: Vec<String>,
    /// Which of this JVM's recordings it is, from 1. 0 when idle.
    pub number: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum State {
    #[default]
    Idle,
    Recording,
    Paused,
    /// It stopped by itself, and awaits a stop.
    Full,
}

impl State {
    pub fn name(self) -> &'static str {
        match self {
            Self::Idle => "idle",
            Self::Recording => "recording",
            Self::Paused => "paused",
            Self::Full => "full",
        }
    }
}

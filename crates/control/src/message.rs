//! What the command line asks of an agent, and the answers. Each request gets one reply.

use std::fs::File;

use callreel_model::note::Mode;

use crate::{Output, RecordOptions, Summary};

#[derive(Debug)]
pub enum Request {
    /// `options.output` is not used.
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
    Snapshot {
        file: Option<File>,
    },
    /// Answered once the file holds all that came before.
    Flush,
    Status,
    /// Answered with rows of a class, a method with its descriptor, and why that would be skipped, or else "".
    DryRun {
        options: RecordOptions,
    },
    /// Answered with rows, from a table of questions in the agent.
    Ask {
        question: String,
        arguments: Vec<String>,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reply {
    Done(Status),
    /// There was nothing to do, as for a second start.
    Unchanged {
        reason: String,
        status: Status,
    },
    Stopped(Summary),
    Saved {
        name: String,
    },
    Rows(Vec<Vec<String>>),
    Failed(String),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Status {
    pub state: State,
    pub mode: Mode,
    /// The [`Output`]'s name.
    pub output: String,
    /// The size of the buffer or ring. `None` when streaming.
    pub buffer_bytes: Option<u64>,
    pub is_ring: bool,
    pub calls: u64,
    pub bytes: u64,
    /// A sentence for each way in which events were lost.
    pub losses: Vec<String>,
    /// The files to which the ring has been saved.
    pub saved: Vec<String>,
    /// Which of this JVM's recordings it is, from 1. 0 when idle.
    pub number: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum State {
    #[default]
    Idle,
    Recording,
    Paused,
    /// It stopped by itself, and awaits a stop.
    Full,
}

impl State {
    pub const ALL: [Self; 4] = [Self::Idle, Self::Recording, Self::Paused, Self::Full];

    pub fn name(self) -> &'static str {
        match self {
            Self::Idle => "idle",
            Self::Recording => "recording",
            Self::Paused => "paused",
            Self::Full => "full",
        }
    }
}

//! What a recording knows of one isolate.

use std::time::Instant;

use super::cursor::{Cursor, SHORTEST_PAUSE};
use super::replies::IsolateRef;
use super::ring::Position;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Cpu,
    Allocations,
}

impl Kind {
    pub fn method(self) -> &'static str {
        match self {
            Self::Cpu => "getCpuSamples",
            Self::Allocations => "getAllocationTraces",
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    Running,
    /// It waits for someone to resume it.
    AtStart,
    AtExit,
}

pub struct Isolate {
    pub name: String,
    /// Isolates of one group share their classes.
    pub group: String,
    /// The program ends with it.
    pub is_main: bool,
    pub stage: Stage,
    pub feeds: Vec<Feed>,
}

/// The polling of one kind of sample.
pub struct Feed {
    pub kind: Kind,
    pub cursor: Cursor,
    pub state: FeedState,
    pub answered: Instant,
    pub failures_in_a_row: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FeedState {
    Due(Instant),
    Asked { is_last: bool },
    Done,
}

impl Isolate {
    pub fn new(reference: &IsolateRef, kinds: &[Kind], from_us: u64, ring: Position) -> Self {
        let answered = Instant::now();
        let feed = |&kind| Feed {
            kind,
            cursor: Cursor::starting_at(from_us, ring),
            state: FeedState::Due(answered + SHORTEST_PAUSE),
            answered,
            failures_in_a_row: 0,
        };
        Self {
            name: reference.name.clone(),
            group: reference.isolate_group_id.clone().unwrap_or_else(|| reference.id.clone()),
            is_main: false,
            stage: Stage::Running,
            feeds: kinds.iter().map(feed).collect(),
        }
    }

    pub fn is_done(&self) -> bool {
        self.feeds.iter().all(|feed| feed.state == FeedState::Done)
    }

    /// When the feed that is furthest behind last heard from the VM.
    pub fn unread_since(&self) -> Option<Instant> {
        self.feeds.iter().filter(|feed| feed.state != FeedState::Done).map(|feed| feed.answered).min()
    }
}

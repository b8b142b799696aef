//! The calls that an agent has captured for `callreel watch`.

use callreel_model::note::LabelKind;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct WatchedCalls {
    pub calls: Vec<WatchedCall>,
    /// Further ones are waiting.
    pub has_more: bool,
    /// How many methods have got hooks so far.
    pub methods: u64,
    /// As in the [`Summary`](crate::Summary), so far.
    pub condition_errors: Vec<String>,
    /// The calls since the last of `calls` that a limit has left out.
    pub skipped: u64,
}

/// Its values are JSON, as in a [`Capture`](callreel_model::note::Capture).
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WatchedCall {
    pub thread: String,
    pub class: String,
    pub name: String,
    pub signature: String,
    pub start_ns: u64,
    pub wall_ns: u64,
    pub labels: Vec<(LabelKind, String)>,
    pub arguments: String,
    pub result: Option<String>,
    pub exception: Option<String>,
    pub line: Option<u32>,
    pub skipped_before: u64,
}

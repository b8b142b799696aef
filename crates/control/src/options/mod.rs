//! What to record and where to put it. `table.rs` has a row for each option, from which come its flag, its text after
//! `-agentpath:LIBRARY=`, its help and its refusal by other runtimes.

mod alloc_pattern;
mod combination;
mod condition;
mod percent;
mod source_line;
mod table;
mod text;
mod trigger;
mod values;

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use callreel_model::note::{Mode, Timing};
use callreel_model::{Clocks, Pattern};
use serde::{Deserialize, Serialize};

pub use alloc_pattern::AllocPattern;
use combination::default_interval;
pub use combination::{Conflict, GivenOptions};
pub use condition::{Comparison, Condition, Literal, Operator};
pub use source_line::SourceLine;
pub use table::{OPTIONS, OptionRow, Runtime, Takes};
pub use text::{IDLE, OptionError};
pub use trigger::{Trigger, TriggerKind, Watch, Watched};
pub use values::{
    BadValue, duration_text, parse_alloc, parse_clocks, parse_duration, parse_max_size, parse_mode, parse_time_ns,
    parse_watch_depth, size_text,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct RecordOptions {
    pub mode: Mode,
    /// The time between two samples.
    pub interval: Duration,
    /// What to trace. With none, every class but those of the boot and platform loaders.
    pub include: Vec<Pattern>,
    /// What not to trace, even if it is included.
    pub exclude: Vec<Pattern>,
    /// The traced methods whose calls always read the clock.
    pub time: Vec<Pattern>,
    pub skip_trivial: bool,
    pub timing: Timing,
    pub clocks: Clocks,
    /// The size of file at which recording stops.
    pub max_bytes: u64,
    /// Whether the processor's counter may serve as the clock, where it can be trusted.
    pub hardware_counter: bool,
    /// Keep this many bytes of events, and then stop.
    pub buffer: Option<u64>,
    /// Keep the latest this many bytes of events.
    pub ring: Option<u64>,
    /// The calls for which the ring is saved.
    pub when: Vec<Trigger>,
    /// How many files triggers may save.
    pub keep: u32,
    /// The calls whose values are captured.
    pub watch: Vec<Watch>,
    /// How many levels of fields a capture follows.
    pub watch_depth: u32,
    /// Captures wait for the command line to take them, and stay out of the trace.
    pub hands_over_calls: bool,
    pub labels: bool,
    /// Whether work is followed from one thread to another.
    pub hand_offs: bool,
    /// Whether labels and exceptions keep the program's data.
    pub raw_values: bool,
    /// The share of the program's time that probes may cost: 0.05 for 5 %.
    pub max_overhead: Option<f64>,
    /// Whose allocations to trace: class names, patterns, or array types such as `byte[]`.
    pub alloc: Vec<String>,
    pub count_allocs: bool,
    /// The mean number of bytes between two sampled allocations.
    pub alloc_sample: Option<u64>,
    /// Whether to find, at the end, which of the recorded allocations are still reachable.
    pub live: bool,
    /// Whether to record compiled code.
    pub jit: bool,
    /// Breakpoints may be set, and stop a thread for at most this long.
    pub debug: Option<Duration>,
    pub output: Destination,
    /// Whether the output may replace a file that is not a trace.
    pub force: bool,
}

impl Default for RecordOptions {
    fn default() -> Self {
        Self {
            mode: Mode::Auto,
            interval: default_interval(Mode::Auto),
            include: Vec::new(),
            exclude: Vec::new(),
            time: Vec::new(),
            skip_trivial: false,
            timing: Timing::default(),
            clocks: Clocks::default(),
            max_bytes: 4 << 30,
            hardware_counter: true,
            buffer: None,
            ring: None,
            when: Vec::new(),
            keep: 10,
            watch: Vec::new(),
            watch_depth: 2,
            hands_over_calls: false,
            labels: true,
            hand_offs: true,
            raw_values: false,
            max_overhead: None,
            alloc: Vec::new(),
            count_allocs: false,
            alloc_sample: None,
            live: false,
            jit: false,
            debug: None,
            output: Destination::default(),
            force: false,
        }
    }
}

impl RecordOptions {
    /// Whether any class gets probes.
    pub fn changes_classes(&self) -> bool {
        self.mode.counts_calls() || !self.alloc.is_empty() || self.debug.is_some()
    }

    /// Whether its files may hold the program's data, and are therefore private to their owner.
    pub fn holds_values(&self) -> bool {
        self.raw_values || !self.watch.is_empty()
    }

    /// Whether a recording without calls is empty.
    pub fn records_only_calls(&self) -> bool {
        self.mode != Mode::None
            && self.alloc.is_empty()
            && self.alloc_sample.is_none()
            && !self.count_allocs
            && !self.jit
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Destination {
    /// A path in which `%p` stands for the process id and `%%` for `%`.
    File(PathBuf),
    /// A descriptor that the JVM inherited.
    Descriptor(i32),
    /// The folder of a [`Session`](crate::Session), which hands out one file to each JVM.
    Session(PathBuf),
}

impl Default for Destination {
    fn default() -> Self {
        Self::File("callreel-%p.trace".into())
    }
}

/// The literal parts of a file's template, between which the process id goes.
pub(crate) fn split_at_pid(template: &Path) -> Vec<Vec<u8>> {
    let mut parts = Vec::new();
    let mut part = Vec::new();
    let mut bytes = template.as_os_str().as_bytes().iter().copied().peekable();
    while let Some(byte) = bytes.next() {
        match bytes.next_if(|next| byte == b'%' && matches!(next, b'p' | b'%')) {
            Some(b'p') => parts.push(std::mem::take(&mut part)),
            _ => part.push(byte),
        }
    }
    parts.push(part);
    parts
}

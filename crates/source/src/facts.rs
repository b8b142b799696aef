//! What is known of a trace as a whole.

use callreel_art::read::Layout;
use callreel_model::Clocks;
use callreel_model::note::{Mode, Timing};

#[derive(Clone, Debug, Default)]
pub struct Facts {
    /// As in the binary header, such as 0xF3.
    pub version: u16,
    pub layout: Layout,
    /// "gzip" or "zstd".
    pub compression: Option<&'static str>,
    pub clocks: Clocks,
    /// False for a trace that only counts, and for one kind of low-overhead dump. Times then all read zero.
    pub has_times: bool,
    pub mode: Mode,
    /// The file does not say that it is sampled; its events do.
    pub mode_is_inferred: bool,
    pub timing: Timing,
    /// The file's records, before repair.
    pub events: u64,
    /// After repair, and with the counted ones.
    pub calls: u64,
    /// Those that `--mode auto` counted instead of tracing them.
    pub counted_calls: u64,
    /// Where the trace begins on its own time axis: zero, unless a ring had dropped earlier events.
    pub start_ns: u64,
    /// From time zero to the end: by the summary, or up to the last event if that is later.
    pub duration_ns: u64,
    /// What a probe costs that does not read the clock, if that was measured.
    pub plain_event_ps: Option<u64>,
    /// What a probe costs that does.
    pub stamped_event_ps: Option<u64>,
    pub listed_threads: usize,
    pub listed_methods: usize,
    /// Ids that events use and the table lacks.
    pub unlisted_methods: u64,
    /// The summary's `key=value` lines.
    pub keys: Vec<(String, String)>,
    pub repairs: Repairs,
    /// A sentence on how the file is cut.
    pub cut: Option<String>,
    /// A sentence on each way in which events were lost.
    pub losses: Vec<String>,
    /// A sentence on each thing that the recorder could not do, or that reading had to guess.
    pub warnings: Vec<String>,
}

impl Facts {
    pub fn is_complete(&self) -> bool {
        self.cut.is_none() && self.losses.is_empty()
    }

    /// The time that the trace covers.
    pub fn span_ns(&self) -> u64 {
        self.duration_ns.saturating_sub(self.start_ns)
    }

    /// Counts of a sampled trace's calls are not counts of real calls.
    pub fn is_sampled(&self) -> bool {
        self.mode == Mode::Sample
    }
}

/// How often each repair was needed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Repairs {
    /// Calls that began before the trace.
    pub exits_on_empty_stack: u64,
    pub open_at_end: u64,
    /// Calls that were ended by the exit of a call beneath them.
    pub skipped_exits: u64,
    /// Exits that were dropped, because their method was not on the stack.
    pub stray_exits: u64,
    pub backward_steps: u64,
    /// Entries that the recorder wrote for calls already under way.
    pub supplied_entries: u64,
    /// Exits that the recorder wrote for calls that were still running.
    pub supplied_exits: u64,
}

//! What options imply, and which do not go together. Flags and agent options both pass through here.

use std::time::Duration;

use callreel_model::note::{Mode, Timing};

use super::RecordOptions;

const RING_FOR_TRIGGERS_BYTES: u64 = 64 << 20;

/// Options as a user gave them. Those whose absence means something stand apart from `rest`.
#[derive(Clone, Debug, Default)]
pub struct GivenOptions {
    pub mode: Option<Mode>,
    pub interval: Option<Duration>,
    pub timing: Option<Timing>,
    pub keep: Option<u32>,
    pub rest: RecordOptions,
}

/// Why options do not go together, in terms of flags.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Conflict(String);

impl Conflict {
    /// Each flag has an agent option of the same name.
    pub(super) fn in_agent_terms(&self) -> String {
        self.0.replace("--mode ", "mode=").replace("--", "")
    }
}

impl GivenOptions {
    /// For Android's way of tracing, in which every call is recorded unless a mode is given.
    pub fn tracing_by_default(self) -> Self {
        let implied = implied_mode(&self.rest, self.timing.is_some());
        Self { mode: self.mode.or((implied == Mode::Auto).then_some(Mode::Trace)), ..self }
    }

    pub fn resolve(self) -> Result<RecordOptions, Conflict> {
        let mut options = self.rest;
        options.mode = self.mode.unwrap_or(implied_mode(&options, self.timing.is_some()));
        options.timing = self.timing.unwrap_or(options.timing);
        if self.interval.is_some() && !options.takes_samples() {
            return refuse("--interval is the time between samples, so it needs --mode auto or sample");
        }
        if self.keep.is_some() && options.when.is_empty() {
            return refuse("--keep limits the files that triggers save, so it needs --when");
        }
        options.interval = self.interval.unwrap_or(default_interval(options.mode));
        options.keep = self.keep.unwrap_or(options.keep);
        check_mode(&options)?;
        if options.watch.is_empty() && options.watch_depth != RecordOptions::default().watch_depth {
            return refuse("--watch-depth limits the values that are captured, so it needs --watch");
        }
        if options.count_allocs && options.alloc_sample.is_some() {
            return refuse("--count-allocs counts every class exactly, and --alloc-sample estimates; give only one");
        }
        if options.live && !follows_allocations(&options) {
            return refuse(
                "--live tells which of the recorded allocations stay, so it needs --alloc or --alloc-sample",
            );
        }
        if options.live && (options.ring.is_some() || !options.when.is_empty()) {
            return refuse(
                "--live needs all the allocations of a recording, and the ring of --ring or --when drops old ones",
            );
        }
        if options.buffer.is_some() && options.ring.is_some() {
            return refuse("--buffer keeps the first events and --ring the latest; give only one");
        }
        if !options.when.is_empty() {
            if options.buffer.is_some() {
                return refuse("--when saves the latest events, which --buffer does not keep; use --ring");
            }
            options.ring.get_or_insert(RING_FOR_TRIGGERS_BYTES);
        }
        Ok(options)
    }
}

/// Whoever asks only for allocations or compiled code should not pay for tracing every call. A leak is told by its
/// request, though, and labels come with the calls.
pub(super) fn implied_mode(options: &RecordOptions, has_timing: bool) -> Mode {
    let asks_for_calls = !options.include.is_empty()
        || !options.when.is_empty()
        || options.holds_values()
        || options.live && options.labels
        || options.max_overhead.is_some();
    if has_timing {
        Mode::Trace
    } else if (follows_allocations(options) || options.jit) && !asks_for_calls {
        Mode::None
    } else {
        Mode::Auto
    }
}

/// Samples that only divide the time of traced calls need not be as dense as those that are all there is.
pub fn default_interval(mode: Mode) -> Duration {
    Duration::from_millis(if mode == Mode::Sample { 1 } else { 5 })
}

fn follows_allocations(options: &RecordOptions) -> bool {
    !options.alloc.is_empty() || options.alloc_sample.is_some()
}

impl RecordOptions {
    /// Whether it records something of which a ring can keep the latest part.
    pub fn has_timeline(&self) -> bool {
        self.mode.traces_calls() || self.mode == Mode::Sample || self.mode == Mode::None && follows_allocations(self)
    }

    pub fn takes_samples(&self) -> bool {
        matches!(self.mode, Mode::Auto | Mode::Sample)
    }
}

fn check_mode(options: &RecordOptions) -> Result<(), Conflict> {
    let mode = options.mode;
    let name = mode.name();
    if options.timing == Timing::Exact && mode == Mode::Auto {
        refuse("--timing exact times every call, and --mode auto only counts the hot ones; use --mode trace")
    } else if !options.when.is_empty() && !mode.traces_calls() {
        refuse(&format!("--when needs each call's start and end, which --mode {name} does not record"))
    } else if !options.watch.is_empty() && !mode.traces_calls() && !options.hands_over_calls {
        refuse(&format!("--watch adds values to single calls, which --mode {name} does not record"))
    } else if options.raw_values && !mode.traces_calls() && !options.hands_over_calls {
        refuse(&format!("--raw-values adds values to single labels, which --mode {name} does not record"))
    } else if options.max_overhead.is_some() && !mode.traces_calls() {
        refuse(&format!("--max-overhead gives up the calls of hot methods in a trace, and --mode {name} makes none"))
    } else if options.ring.is_some() && !options.has_timeline() {
        refuse(&format!("--ring keeps the latest part of a timeline, and --mode {name} records none"))
    } else if options.buffer.is_some() && mode == Mode::Count {
        refuse("--buffer holds events, and --mode count records none; its file does not grow with time")
    } else {
        Ok(())
    }
}

fn refuse<T>(reason: &str) -> Result<T, Conflict> {
    Err(Conflict(reason.to_owned()))
}

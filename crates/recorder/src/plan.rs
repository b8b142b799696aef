//! What callreel's own runtimes can ask of a recording, beyond its [`Options`](crate::Options).

use std::fs::File;
use std::io;
use std::time::Duration;

use callreel_model::note::Mode;

use crate::short_methods::OnShort;
use crate::snapshot::Snapshot;

/// A method's rules are the bits of one word.
pub const MAX_RULES: usize = u32::BITS as usize;

#[derive(Default)]
pub struct Plan {
    pub mode: Mode,
    pub retention: Retention,
    /// They need a ring.
    pub triggers: Option<Triggers>,
    /// Whether to estimate how often each method is called.
    pub measures_call_rates: bool,
    /// For a runtime that can count methods. The tracer then notes the probe memory's counters.
    pub on_short: Option<OnShort>,
    /// For the trace's settings.
    pub options_text: Option<String>,
    /// Recording stops once a thread has waited this long for the writer.
    pub longest_wait: Option<Duration>,
}

/// Where a trace goes.
pub enum Sink {
    File(File),
    /// Called on the writer's thread: with true once there is a thread or the writer is hurried, or with false if the
    /// recording ends before that.
    Later(Box<dyn FnOnce(bool) -> io::Result<File> + Send>),
}

impl From<File> for Sink {
    fn from(file: File) -> Self {
        Self::File(file)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Retention {
    #[default]
    All,
    /// Recording stops at this many bytes, the names of methods apart.
    First(u64),
    /// A ring of this many bytes, which is written when the recording stops.
    Latest(u64),
}

pub struct Triggers {
    pub rules: Vec<Rule>,
    /// Later calls that meet a rule are not saved.
    pub most: u32,
    /// Runs on the writer's thread, so it must not block.
    pub save: Box<dyn Fn(Snapshot) + Send + Sync>,
}

pub struct Rule {
    /// For people.
    pub text: String,
    pub condition: Condition,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Condition {
    Slower(Duration),
    Throws,
    /// The runtime tests it.
    Reported,
}

impl Condition {
    pub(crate) fn is_met(self, took_ns: u64, threw: bool) -> bool {
        match self {
            Self::Slower(limit) => u128::from(took_ns) > limit.as_nanos(),
            Self::Throws => threw,
            Self::Reported => false,
        }
    }
}

impl Plan {
    pub(crate) fn rules(&self) -> &[Rule] {
        self.triggers.as_ref().map_or(&[], |triggers| &triggers.rules)
    }

    /// Those whose bits are set.
    pub(crate) fn rules_in(&self, bits: u32) -> impl Iterator<Item = &Rule> {
        self.rules().iter().zip(0..u32::BITS).filter(move |(_, bit)| bits >> bit & 1 == 1).map(|(rule, _)| rule)
    }
}

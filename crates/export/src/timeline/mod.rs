//! Formats that lay calls out in time. Each implements [`Timeline`], and is fed calls in order or summed by stack.

mod arguments;
mod chrome;
mod firefox;
mod ordered;
mod perfetto;
mod perfetto_messages;
mod perfetto_samples;
mod speedscope;
mod summed;

use std::fmt;

use arguments::Argument;
use callreel_model::Method;
use callreel_model::note::Task;
pub(crate) use chrome::Chrome;
pub(crate) use firefox::Firefox;
pub(crate) use perfetto::Perfetto;
pub(crate) use speedscope::Speedscope;

use crate::Options;
use crate::about::About;
use crate::error::Result;
use crate::writer::{User, Writer};

pub(crate) fn timelines<'a>(timeline: impl Timeline + 'a, options: Options) -> Box<dyn Writer + 'a> {
    match options.summed {
        true => Box::new(summed::Summed::new(timeline, options)),
        false => Box::new(ordered::Ordered::new(timeline)),
    }
}

/// Threads come one after another, each within the latest process, and their slices are well nested.
pub(crate) trait Timeline {
    const TRAITS: Traits;

    /// Announces the next frame number, before its first use.
    fn define(&mut self, label: &str, method: &Method);
    fn begin_process(&mut self, process: &Process) -> Result;
    fn begin_thread(&mut self, id: u32, name: &str) -> Result;
    fn enter(&mut self, frame: u32, at: Moment, origin: Origin) -> Result;
    fn exit(&mut self, frame: u32, at: Moment, marks: Marks) -> Result;
    /// Those of the next entry or exit.
    fn set_arguments(&mut self, _: Vec<Argument>) {}

    fn end_thread(&mut self) -> Result;
    /// A stack in which a thread ran, outermost first. These follow all the threads of their process, unless the
    /// format [`Traits::is_added_up`].
    fn sample(&mut self, _thread: u32, _at_ns: u64, _weight_ns: u64, _frames: &[u32]) -> Result {
        Ok(())
    }
    /// A task and its hand-off, on the threads with these ids. They follow all the threads of their process.
    fn flow(&mut self, _origin: u32, _thread: u32, _: &Task) -> Result {
        Ok(())
    }

    /// Must flush.
    fn finish(self, about: &About) -> Result;
}

pub(crate) struct Traits {
    pub viewer: &'static str,
    /// More than this many events risks the viewer's memory.
    pub comfortable_events: u64,
    pub max_depth: Option<u64>,
    /// Whether slices carry CPU time beside wall time, and marks.
    pub has_details: bool,
    /// Whether slices can carry labels, values and waits, and tasks have flows.
    pub has_arguments: bool,
    /// The viewer shows sums of the slices' times, so sampled stacks must be slices too.
    pub is_added_up: bool,
}

impl Traits {
    fn check(&self, events: u64, depth: u64, user: &User, more_advice: &str) {
        if events > self.comfortable_events {
            user.too_big(self.comfortable_events, "events", self.viewer, more_advice);
        }
        if let Some(limit) = self.max_depth.filter(|limit| depth > *limit) {
            user.tell(format!(
                "Stacks pass {limit} calls, beyond which some releases of Perfetto leave slices unfinished. Shorten \
                 them with --hide or --focus."
            ));
        }
    }
}

/// One trace, or the sum of all.
pub(crate) struct Process<'a> {
    pub id: u32,
    pub name: &'a str,
    /// What the time axis is, and the caveats in a few words each.
    pub tags: Vec<&'static str>,
    /// Whether its moments carry CPU time.
    pub has_cpu: bool,
    /// There are others, so thread names alone may be ambiguous.
    pub is_later: bool,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Moment {
    /// On the time axis.
    pub ns: u64,
    pub cpu_ns: u64,
}

/// Where a slice's times come from.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Origin {
    Clock,
    Interpolated,
    Sampled,
}

impl Origin {
    fn of_call(is_interpolated: bool) -> Self {
        if is_interpolated { Self::Interpolated } else { Self::Clock }
    }

    fn category(self) -> Option<&'static str> {
        [None, Some("interpolated"), Some("sampled")][self as usize]
    }
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Marks {
    pub unwind: bool,
    pub partial: bool,
    /// For the call for which a ring was saved: when it began.
    pub trigger: Option<Moment>,
}

impl Marks {
    fn names(self) -> impl Iterator<Item = &'static str> {
        let all = [("exception", self.unwind), ("partial", self.partial), ("trigger", self.trigger.is_some())];
        all.into_iter().filter(|mark| mark.1).map(|mark| mark.0)
    }
}

/// Shows nanoseconds in a unit that is `10^DIGITS` times as long, with none lost.
struct Decimal<const DIGITS: usize>(u64);

impl<const DIGITS: usize> fmt::Display for Decimal<DIGITS> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let unit = 10u64.pow(DIGITS as u32);
        match self.0 % unit {
            0 => write!(f, "{}", self.0 / unit),
            fraction => write!(f, "{}.{fraction:0DIGITS$}", self.0 / unit),
        }
    }
}

/// A JSON string in which nothing is left that a terminal would act on.
fn quoted(text: &str) -> String {
    json(&text.into())
}

fn json(value: &serde_json::Value) -> String {
    let mut json = String::new();
    // Perfetto takes the quote after an escaped backslash for an escaped quote.
    for c in value.to_string().replace(r"\\", r"\u005c").chars() {
        match callreel_analysis::text::is_active(c) {
            true => json += &format!("\\u{:04x}", u32::from(c)),
            false => json.push(c),
        }
    }
    json
}

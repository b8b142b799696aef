//! What to record and where to put it, and its text form: the options after `-agentpath:LIBRARY=`.

use std::ffi::OsString;
use std::fmt;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use callreel_model::note::{Mode, Timing};
use callreel_model::{Clocks, Pattern};

use crate::combination::{Conflict, GivenOptions, default_interval, implied_mode};
use crate::destination::{Destination, OpenError, Opened, Opening, split_at_pid};
use crate::trigger::Trigger;
use crate::values::{
    duration_text, overhead_text, parse_alloc, parse_alloc_sample, parse_buffer_size, parse_clocks, parse_interval,
    parse_keep, parse_max_size, parse_mode, parse_overhead, parse_timing, size_text,
};
use crate::{Claim, Receipt, percent, session};

/// In place of all options: the agent records nothing yet, and waits for requests.
pub const IDLE: &str = "idle";

const KNOWN: &str = "the options are include=PATTERN, exclude=PATTERN, time=PATTERN, skip-trivial, \
                     mode=auto|trace|sample|count|none, interval=TIME, timing=adaptive|exact, \
                     clock=wall|cpu|dual, max-size=SIZE, buffer=SIZE, ring=SIZE, when=RULE, keep=NUMBER, \
                     max-overhead=PERCENT, alloc=CLASS, count-allocs, alloc-sample=SIZE, jit, counter=on|off, \
                     file=PATH, force and fd=NUMBER, or idle alone. Write a comma inside a value as %2C";
const STRAY_PERCENT: &str = "a % must be followed by two hexadecimal digits; write % itself as %25";

#[derive(Clone, Debug, PartialEq)]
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
    /// The share of the program's time that probes may cost: 0.05 for 5 %.
    pub max_overhead: Option<f64>,
    /// Whose allocations to trace: class names, patterns, or array types such as `byte[]`.
    pub alloc: Vec<String>,
    pub count_allocs: bool,
    /// The mean number of bytes between two sampled allocations.
    pub alloc_sample: Option<u64>,
    /// Whether to record compiled code.
    pub jit: bool,
    pub output: Destination,
    /// Whether the output may replace a file that is not a trace.
    pub force: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("bad agent option {option:?}: {problem}")]
pub struct OptionError {
    option: String,
    problem: String,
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
            max_overhead: None,
            alloc: Vec::new(),
            count_allocs: false,
            alloc_sample: None,
            jit: false,
            output: Destination::default(),
            force: false,
        }
    }
}

impl RecordOptions {
    /// Parses the agent's options, and puts those of the session that they name, if any, in front of them.
    ///
    /// A session keeps its options in its folder because JDK 8 ignores a `JAVA_TOOL_OPTIONS` of 1,024 bytes or more.
    pub fn load(text: &str) -> Result<Self, OptionError> {
        let options: Self = text.parse()?;
        let Destination::Session(folder) = &options.output else { return Ok(options) };
        // If the session cannot be read, opening the destination says why.
        let Ok(stored) = session::stored_options(folder) else { return Ok(options) };
        GivenOptions::default().with(&stored)?.with(text)?.resolve_text(text)
    }

    /// Parses the options of the Java API, whose calls are Android's.
    pub fn parse_tracing_by_default(text: &str) -> Result<Self, OptionError> {
        GivenOptions::default().with(text)?.tracing_by_default().resolve_text(text)
    }

    /// Opens this process's trace. `None` means that the session is over, so that there is nothing to record.
    pub fn open_output(&self) -> Result<Option<Opened>, OpenError> {
        self.output.open(self.opening())
    }

    /// Joins the session in `folder`, and takes no file yet. `None` means that the session is over.
    pub fn join(&self, folder: &Path) -> Result<Option<(Receipt, Claim)>, OpenError> {
        session::join(folder, self.opening())
    }

    fn opening(&self) -> Opening {
        Opening { is_ring: self.ring.is_some(), force: self.force }
    }

    /// Whether any class gets probes.
    pub fn changes_classes(&self) -> bool {
        self.mode.counts_calls() || !self.alloc.is_empty()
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

impl GivenOptions {
    fn resolve_text(self, text: &str) -> Result<RecordOptions, OptionError> {
        let error = |conflict: Conflict| OptionError {
            option: text.to_owned(),
            problem: conflict.to_string().replace("--mode ", "mode=").replace("--", ""),
        };
        self.resolve().map_err(error)
    }

    fn with(mut self, text: &str) -> Result<Self, OptionError> {
        let mut output_option = None;
        for option in text.split(',').filter(|option| !option.is_empty()) {
            let error = |problem| OptionError { option: option.to_owned(), problem };
            let (key, value) = option.split_once('=').map_or((option, None), |(key, value)| (key, Some(value)));
            if matches!(key, "file" | "fd" | "session")
                && let Some(earlier) = output_option.replace(option)
            {
                return Err(error(format!("{earlier:?} already says where the trace goes; give only one")));
            }
            self.set(key, value).map_err(error)?;
        }
        Ok(self)
    }

    fn set(&mut self, key: &str, value: Option<&str>) -> Result<(), String> {
        let given = || value.filter(|value| !value.is_empty()).ok_or_else(|| format!("it needs a value after {key}="));
        let switch = || value.map_or(Ok(true), |_| Err("it takes no value; leave it out to turn it off"));
        let options = &mut self.rest;
        match key {
            "include" => options.include.push(parse_pattern(given()?)?),
            "exclude" => options.exclude.push(parse_pattern(given()?)?),
            "time" => options.time.push(parse_pattern(given()?)?),
            "skip-trivial" => options.skip_trivial = switch()?,
            "count-allocs" => options.count_allocs = switch()?,
            "force" => options.force = switch()?,
            "jit" => options.jit = switch()?,
            "timing" => self.timing = Some(parse_timing(given()?)?),
            "clock" => options.clocks = parse_clocks(given()?)?,
            "max-size" => options.max_bytes = parse_max_size(given()?)?,
            "counter" if matches!(given()?, "on" | "off") => options.hardware_counter = value == Some("on"),
            "counter" => return Err("use on or off".into()),
            "mode" => self.mode = Some(parse_mode(given()?)?),
            "interval" => self.interval = Some(parse_interval(given()?)?),
            "buffer" => options.buffer = Some(parse_buffer_size(given()?)?),
            "ring" => options.ring = Some(parse_buffer_size(given()?)?),
            "when" => options.when.push(decoded(given()?)?.parse()?),
            "keep" => self.keep = Some(parse_keep(given()?)?),
            "max-overhead" => options.max_overhead = Some(parse_overhead(&given()?.replace("%25", "%"))?),
            "alloc" => options.alloc.push(parse_alloc(&decoded(given()?)?)?),
            "alloc-sample" => options.alloc_sample = Some(parse_alloc_sample(given()?)?),
            IDLE => return Err("it stands alone; give the other options to `callreel ctl PID start`".into()),
            "file" => options.output = Destination::File(parse_template(given()?)?),
            "fd" => {
                let number = given()?.parse().ok().filter(|&number| number >= 0);
                options.output = Destination::Descriptor(number.ok_or("give the number of an open descriptor")?);
            }
            "session" => options.output = Destination::Session(path(percent::decode(given()?).ok_or(STRAY_PERCENT)?)),
            _ => return Err(KNOWN.into()),
        }
        Ok(())
    }
}

fn path(bytes: Vec<u8>) -> PathBuf {
    OsString::from_vec(bytes).into()
}

fn decoded(value: &str) -> Result<String, &'static str> {
    String::from_utf8(percent::decode(value).ok_or(STRAY_PERCENT)?).map_err(|_| "it is not UTF-8")
}

fn parse_pattern(value: &str) -> Result<Pattern, String> {
    decoded(value)?.parse::<Pattern>().map_err(|error| error.to_string())
}

/// Keeps `%p`, and doubles each encoded `%` so that it cannot be taken for the start of one.
fn parse_template(value: &str) -> Result<PathBuf, &'static str> {
    let literal = |part| percent::decode(&str::replace(part, "%25", "%25%25")).ok_or(STRAY_PERCENT);
    let parts: Vec<_> = value.split("%p").map(literal).collect::<Result<_, _>>()?;
    Ok(path(parts.join(&b"%p"[..])))
}

fn template_text(template: &Path) -> String {
    split_at_pid(template).iter().map(|part| percent::encode(part)).collect::<Vec<_>>().join("%p")
}

impl FromStr for RecordOptions {
    type Err = OptionError;

    fn from_str(text: &str) -> Result<Self, OptionError> {
        GivenOptions::default().with(text)?.resolve_text(text)
    }
}

/// Names whatever differs from the defaults, and the destination.
impl fmt::Display for RecordOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write_choices(f)?;
        f.write_str(if self.force { "force," } else { "" })?;
        match &self.output {
            Destination::File(template) => write!(f, "file={}", template_text(template)),
            Destination::Descriptor(number) => write!(f, "fd={number}"),
            Destination::Session(folder) => write!(f, "session={}", percent::encode(folder.as_os_str().as_bytes())),
        }
    }
}

impl RecordOptions {
    /// The text form without the destination, which is no one's business once a trace is shared.
    pub fn choices(&self) -> String {
        fmt::from_fn(|f| self.write_choices(f)).to_string().trim_end_matches(',').to_owned()
    }

    /// Each is followed by a comma.
    fn write_choices(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let defaults = Self::default();
        for (key, patterns) in [("include", &self.include), ("exclude", &self.exclude), ("time", &self.time)] {
            for pattern in patterns {
                write!(f, "{key}={},", percent::encode(pattern.to_string().as_bytes()))?;
            }
        }
        let triggers = self.when.iter().map(|trigger| ("when", trigger.to_string()));
        for (key, value) in triggers.chain(self.alloc.iter().map(|class| ("alloc", class.clone()))) {
            write!(f, "{key}={},", percent::encode(value.as_bytes()))?;
        }
        for (key, is_on) in
            [("skip-trivial", self.skip_trivial), ("count-allocs", self.count_allocs), ("jit", self.jit)]
        {
            if is_on {
                write!(f, "{key},")?;
            }
        }
        if self.mode != implied_mode(self, self.timing != defaults.timing) {
            write!(f, "mode={},", self.mode.name())?;
        }
        if self.takes_samples() && self.interval != default_interval(self.mode) {
            write!(f, "interval={},", duration_text(self.interval))?;
        }
        for (key, size) in [("buffer", self.buffer), ("ring", self.ring), ("alloc-sample", self.alloc_sample)] {
            size.iter().try_for_each(|&bytes| write!(f, "{key}={},", size_text(bytes)))?;
        }
        if !self.when.is_empty() && self.keep != defaults.keep {
            write!(f, "keep={},", self.keep)?;
        }
        if let Some(share) = self.max_overhead {
            write!(f, "max-overhead={},", overhead_text(share))?;
        }
        if self.timing != defaults.timing {
            write!(f, "timing={},", self.timing.name())?;
        }
        if self.clocks != defaults.clocks {
            write!(f, "clock={},", self.clocks.name())?;
        }
        if self.max_bytes != defaults.max_bytes {
            write!(f, "max-size={},", size_text(self.max_bytes))?;
        }
        if !self.hardware_counter {
            f.write_str("counter=off,")?;
        }
        Ok(())
    }
}

//! What to record and where to put it, and its text form: the options after `-agentpath:LIBRARY=`.

use std::ffi::OsString;
use std::fmt;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::str::FromStr;

use callreel_model::note::Timing;
use callreel_model::{Clocks, Pattern};

use crate::destination::{Destination, split_at_pid};
use crate::values::{clocks_name, parse_clocks, parse_max_size, parse_timing, size_text, timing_name};
use crate::{percent, session};

const KNOWN: &str = "the options are include=PATTERN, exclude=PATTERN, time=PATTERN, skip-trivial, \
                     timing=adaptive|exact, clock=wall|cpu|dual, max-size=SIZE, counter=on|off, mode=trace, file=PATH \
                     and fd=NUMBER. Write a comma inside a value as %2C";
const STRAY_PERCENT: &str = "a % must be followed by two hexadecimal digits; write % itself as %25";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RecordOptions {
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
    pub output: Destination,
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
            include: Vec::new(),
            exclude: Vec::new(),
            time: Vec::new(),
            skip_trivial: false,
            timing: Timing::default(),
            clocks: Clocks::default(),
            max_bytes: 4 << 30,
            hardware_counter: true,
            output: Destination::default(),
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
        stored.parse::<Self>()?.with(text)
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
        match key {
            "include" => self.include.push(parse_pattern(given()?)?),
            "exclude" => self.exclude.push(parse_pattern(given()?)?),
            "time" => self.time.push(parse_pattern(given()?)?),
            "skip-trivial" if value.is_none() => self.skip_trivial = true,
            "skip-trivial" => return Err("it takes no value; leave it out to trace trivial methods".into()),
            "timing" => self.timing = parse_timing(given()?)?,
            "clock" => self.clocks = parse_clocks(given()?)?,
            "max-size" => self.max_bytes = parse_max_size(given()?)?,
            "counter" if matches!(given()?, "on" | "off") => self.hardware_counter = value == Some("on"),
            "counter" => return Err("use on or off".into()),
            "mode" if given()? == "trace" => {}
            "mode" => return Err("the only mode is trace".into()),
            "file" => self.output = Destination::File(parse_template(given()?)?),
            "fd" => {
                let number = given()?.parse().ok().filter(|&number| number >= 0);
                self.output = Destination::Descriptor(number.ok_or("give the number of an open descriptor")?);
            }
            "session" => self.output = Destination::Session(path(percent::decode(given()?).ok_or(STRAY_PERCENT)?)),
            _ => return Err(KNOWN.into()),
        }
        Ok(())
    }
}

fn path(bytes: Vec<u8>) -> PathBuf {
    OsString::from_vec(bytes).into()
}

fn parse_pattern(value: &str) -> Result<Pattern, String> {
    let text = String::from_utf8(percent::decode(value).ok_or(STRAY_PERCENT)?).map_err(|_| "it is not UTF-8")?;
    text.parse::<Pattern>().map_err(|error| error.to_string())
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
        Self::default().with(text)
    }
}

/// Names the destination, and whatever else differs from the defaults.
impl fmt::Display for RecordOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let defaults = Self::default();
        for (key, patterns) in [("include", &self.include), ("exclude", &self.exclude), ("time", &self.time)] {
            for pattern in patterns {
                write!(f, "{key}={},", percent::encode(pattern.to_string().as_bytes()))?;
            }
        }
        if self.skip_trivial {
            f.write_str("skip-trivial,")?;
        }
        if self.timing != defaults.timing {
            write!(f, "timing={},", timing_name(self.timing))?;
        }
        if self.clocks != defaults.clocks {
            write!(f, "clock={},", clocks_name(self.clocks))?;
        }
        if self.max_bytes != defaults.max_bytes {
            write!(f, "max-size={},", size_text(self.max_bytes))?;
        }
        if !self.hardware_counter {
            f.write_str("counter=off,")?;
        }
        match &self.output {
            Destination::File(template) => write!(f, "file={}", template_text(template)),
            Destination::Descriptor(number) => write!(f, "fd={number}"),
            Destination::Session(folder) => write!(f, "session={}", percent::encode(folder.as_os_str().as_bytes())),
        }
    }
}

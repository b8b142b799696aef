//! The text form of options, which follows `-agentpath:LIBRARY=`.

use std::ffi::OsString;
use std::fmt;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::str::FromStr;

use super::table::{OPTIONS, OptionRow, Takes};
use super::{BadValue, Conflict, Destination, GivenOptions, RecordOptions, percent, split_at_pid};

/// In place of all options: the agent records nothing yet, and waits for requests.
pub const IDLE: &str = "idle";

const STRAY_PERCENT: &str = "a % must be followed by two hexadecimal digits; write % itself as %25";

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("bad agent option {option:?}: {problem}")]
pub struct OptionError {
    option: String,
    problem: Problem,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
enum Problem {
    #[error(transparent)]
    Value(#[from] BadValue),
    #[error("it needs a value after {0}=")]
    NoValue(String),
    #[error("it takes no value; leave it out to turn it off")]
    NeedlessValue,
    #[error("{0:?} already says where the trace goes; give only one")]
    SecondDestination(String),
    #[error("it stands alone; give the other options to `callreel ctl PID start`")]
    IdleAmongOthers,
    #[error(
        "the options are {}, file=PATH, force and fd=NUMBER, or idle alone. Write a comma inside a value as %2C",
        OPTIONS.iter().map(OptionRow::usage).collect::<Vec<_>>().join(", ")
    )]
    Unknown,
    #[error("{}", .0.in_agent_terms())]
    Conflict(Conflict),
}

impl GivenOptions {
    /// Adds the options of `text`, which win over the earlier ones.
    pub(crate) fn with(mut self, text: &str) -> Result<Self, OptionError> {
        let mut destination = None;
        for option in text.split(',').filter(|option| !option.is_empty()) {
            let error = |problem| OptionError { option: option.to_owned(), problem };
            let (key, value) = option.split_once('=').map_or((option, None), |(key, value)| (key, Some(value)));
            if matches!(key, "file" | "fd" | "session")
                && let Some(earlier) = destination.replace(option)
            {
                return Err(error(Problem::SecondDestination(earlier.to_owned())));
            }
            self.set(key, value).map_err(error)?;
        }
        Ok(self)
    }

    /// `text` is what a conflict is blamed on.
    pub(crate) fn resolve_text(self, text: &str) -> Result<RecordOptions, OptionError> {
        self.resolve().map_err(|conflict| OptionError { option: text.to_owned(), problem: Problem::Conflict(conflict) })
    }

    fn set(&mut self, key: &str, value: Option<&str>) -> Result<(), Problem> {
        let given = || value.filter(|value| !value.is_empty()).ok_or_else(|| Problem::NoValue(key.to_owned()));
        let absent = || value.map_or(Ok(""), |_| Err(Problem::NeedlessValue));
        match key {
            IDLE => return Err(Problem::IdleAmongOthers),
            "force" => self.rest.force = absent().map(|_| true)?,
            "file" => self.rest.output = Destination::File(parse_template(given()?)?),
            "fd" => self.rest.output = Destination::Descriptor(parse_descriptor(given()?)?),
            "session" => self.rest.output = Destination::Session(path(decoded_bytes(given()?)?)),
            _ => {
                let row = OPTIONS.iter().find(|row| row.name == key).ok_or(Problem::Unknown)?;
                let value = match row.takes {
                    Takes::Nothing => absent()?.to_owned(),
                    Takes::One(_) => given()?.replace("%25", "%"),
                    Takes::Many(_) => decoded(given()?)?,
                };
                (row.set)(self, &value)?;
            }
        }
        Ok(())
    }
}

fn path(bytes: Vec<u8>) -> PathBuf {
    OsString::from_vec(bytes).into()
}

fn decoded_bytes(value: &str) -> Result<Vec<u8>, BadValue> {
    Ok(percent::decode(value).ok_or(STRAY_PERCENT)?)
}

fn decoded(value: &str) -> Result<String, BadValue> {
    String::from_utf8(decoded_bytes(value)?).map_err(|_| "it is not UTF-8".into())
}

fn parse_descriptor(value: &str) -> Result<i32, BadValue> {
    Ok(value.parse().ok().filter(|&number| number >= 0).ok_or("give the number of an open descriptor")?)
}

/// Keeps `%p`, and doubles each encoded `%` so that it cannot be taken for the start of one.
fn parse_template(value: &str) -> Result<PathBuf, BadValue> {
    let literal = |part: &str| decoded_bytes(&part.replace("%25", "%25%25"));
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

impl TryFrom<String> for RecordOptions {
    type Error = OptionError;

    fn try_from(text: String) -> Result<Self, OptionError> {
        text.parse()
    }
}

impl From<RecordOptions> for String {
    fn from(options: RecordOptions) -> Self {
        options.to_string()
    }
}

/// Names whatever differs from the defaults, and the destination.
impl fmt::Display for RecordOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for choice in self.each_choice() {
            write!(f, "{choice},")?;
        }
        f.write_str(if self.force { "force," } else { "" })?;
        match &self.output {
            Destination::File(template) => write!(f, "file={}", template_text(template)),
            Destination::Descriptor(number) => write!(f, "fd={number}"),
            Destination::Session(folder) => write!(f, "session={}", percent::encode(folder.as_os_str().as_bytes())),
        }
    }
}

impl RecordOptions {
    /// Parses the options of the Java API, whose calls are Android's.
    pub fn parse_tracing_by_default(text: &str) -> Result<Self, OptionError> {
        GivenOptions::default().with(text)?.tracing_by_default().resolve_text(text)
    }

    /// The text form without the destination, which is no one's business once a trace is shared.
    pub fn choices(&self) -> String {
        self.each_choice().collect::<Vec<_>>().join(",")
    }

    fn each_choice(&self) -> impl Iterator<Item = String> {
        OPTIONS.iter().flat_map(|row| {
            (row.get)(self).into_iter().map(|value| match row.takes {
                Takes::Nothing => row.name.to_owned(),
                Takes::One(_) => format!("{}={value}", row.name),
                Takes::Many(_) => format!("{}={}", row.name, percent::encode(value.as_bytes())),
            })
        })
    }
}

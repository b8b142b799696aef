//! A request's parameters, and the ways in which a request fails.

use std::fmt::Display;
use std::str::FromStr;

use callreel_analysis::SelectionError;
use callreel_answers::AnswerError;
use callreel_heap::HeapError;
use callreel_loopback::Request;
use callreel_source::SourceError;

/// An HTTP status, and a sentence for the page to show.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Refusal {
    pub status: u16,
    pub message: String,
}

impl Refusal {
    pub(crate) fn not_found() -> Self {
        Self { status: 404, message: "there is no such page".into() }
    }

    pub(crate) fn bad(message: impl Display) -> Self {
        Self { status: 400, message: message.to_string() }
    }
}

impl From<SourceError> for Refusal {
    fn from(error: SourceError) -> Self {
        Self { status: 422, message: error.to_string() }
    }
}

impl From<HeapError> for Refusal {
    fn from(error: HeapError) -> Self {
        Self { status: 422, message: error.to_string() }
    }
}

impl From<AnswerError> for Refusal {
    fn from(error: AnswerError) -> Self {
        Self { status: 422, message: error.to_string() }
    }
}

impl From<SelectionError> for Refusal {
    fn from(error: SelectionError) -> Self {
        Self::bad(error)
    }
}

/// Each pattern is tried on every method, so their number and length bound the work of one request.
const MOST_VALUES: usize = 128;
const LONGEST_VALUE: usize = 2000;
const LONGEST_LABEL: usize = 5000;

#[derive(Clone, Copy)]
pub struct Question<'a>(pub &'a Request);

impl Question<'_> {
    pub fn all<T: FromStr<Err: Display>>(self, name: &str) -> Result<Vec<T>, Refusal> {
        let values: Vec<_> = self.0.query.iter().filter(|(key, _)| key == name).map(|(_, value)| value).collect();
        let longest = if name == "label" { LONGEST_LABEL } else { LONGEST_VALUE };
        if values.len() > MOST_VALUES || values.iter().any(|value| value.len() > longest) {
            return Err(Refusal::bad(format!("{name}: give at most {MOST_VALUES} of {longest} bytes each")));
        }
        values.iter().map(|value| value.parse().map_err(|error| Refusal::bad(format!("{name}: {error}")))).collect()
    }

    pub fn optional<T: FromStr<Err: Display>>(self, name: &str) -> Result<Option<T>, Refusal> {
        Ok(self.all(name)?.pop())
    }

    pub fn required<T: FromStr<Err: Display>>(self, name: &str) -> Result<T, Refusal> {
        self.optional(name)?.ok_or_else(|| Refusal::bad(format!("{name} is missing")))
    }

    /// A position in a list of `count` things.
    pub fn index(self, name: &str, count: usize) -> Result<u32, Refusal> {
        let index = self.required(name)?;
        ((index as usize) < count).then_some(index).ok_or_else(|| Refusal::bad(format!("there is no {name} {index}")))
    }

    pub fn flag(self, name: &str) -> Result<bool, Refusal> {
        Ok(self.optional(name)?.unwrap_or(false))
    }
}

/// Numbers with dots between them.
pub fn numbers(name: &str, text: &str) -> Result<Vec<u32>, Refusal> {
    let parsed: Result<_, _> = text.split_terminator('.').map(str::parse).collect();
    parsed.map_err(|error| Refusal::bad(format!("{name}: {error}")))
}

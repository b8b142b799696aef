//! The rules of `--when`, which say for which calls the ring is saved, and those of `--watch`.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use callreel_model::Pattern;

use super::condition::Condition;
use super::source_line::SourceLine;
use super::values::{BadValue, duration_text, parse_duration};

const FORMS: &str = "write 'PATTERN>250ms', 'PATTERN throws', 'PATTERN throws CLASS' or 'PATTERN if CONDITION', in \
                     quotes, since a shell takes > for a redirection";

#[derive(Clone, Debug, PartialEq)]
pub struct Trigger {
    pub pattern: Pattern,
    pub kind: TriggerKind,
}

#[derive(Clone, Debug, PartialEq)]
pub enum TriggerKind {
    /// The call took longer than this.
    Slower(Duration),
    /// An exception left the call. With a name, one of that class or a subclass.
    Throws(Option<String>),
    If(Condition),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Watch {
    pub target: Watched,
    pub condition: Option<Condition>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Watched {
    Calls(Pattern),
    Line(SourceLine),
}

impl Watched {
    pub fn pattern(&self) -> Option<&Pattern> {
        if let Self::Calls(pattern) = self { Some(pattern) } else { None }
    }

    pub fn line(&self) -> Option<&SourceLine> {
        if let Self::Line(line) = self { Some(line) } else { None }
    }
}

/// What stands before and after the first `word` that has space before it, and no more letters after it.
fn split_at_word<'a>(text: &'a str, word: &str) -> Option<(&'a str, &'a str)> {
    let sides = text.match_indices(word).filter_map(|(start, _)| text.get(..start).zip(text.get(start + word.len()..)));
    let mut apart = sides
        .filter(|(before, after)| before.ends_with(char::is_whitespace) && !after.starts_with(char::is_alphanumeric));
    apart.next().map(|(before, after)| (before.trim(), after.trim()))
}

impl FromStr for Trigger {
    type Err = BadValue;

    fn from_str(text: &str) -> Result<Self, BadValue> {
        let is_class = |name: &str| name.chars().all(|c| c.is_alphanumeric() || matches!(c, '.' | '$' | '_'));
        let (pattern, kind) = if let Some((pattern, condition)) = split_at_word(text, "if") {
            (pattern, TriggerKind::If(condition.parse()?))
        } else if let Some((pattern, class)) = split_at_word(text, "throws").filter(|(_, class)| is_class(class)) {
            (pattern, TriggerKind::Throws((!class.is_empty()).then(|| class.to_owned())))
        } else {
            // The last one, since `<init>` has a `>` of its own.
            let (pattern, limit) = text.rsplit_once('>').filter(|(_, limit)| !limit.is_empty()).ok_or(FORMS)?;
            (pattern, TriggerKind::Slower(parse_duration(limit.trim())?))
        };
        Ok(Self { pattern: pattern.trim().parse()?, kind })
    }
}

impl fmt::Display for Trigger {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.kind {
            TriggerKind::Slower(limit) => write!(f, "{}>{}", self.pattern, duration_text(*limit)),
            TriggerKind::Throws(None) => write!(f, "{} throws", self.pattern),
            TriggerKind::Throws(Some(class)) => write!(f, "{} throws {class}", self.pattern),
            TriggerKind::If(condition) => write!(f, "{} if {condition}", self.pattern),
        }
    }
}

impl FromStr for Watch {
    type Err = BadValue;

    fn from_str(text: &str) -> Result<Self, BadValue> {
        let (target, condition) = split_at_word(text, "if").unzip();
        let target = target.unwrap_or(text.trim());
        let target =
            SourceLine::parse(target).map(Watched::Line).map_or_else(|| target.parse().map(Watched::Calls), Ok)?;
        Ok(Self { target, condition: condition.map(str::parse).transpose()? })
    }
}

impl fmt::Display for Watch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.target {
            Watched::Calls(pattern) => pattern.fmt(f)?,
            Watched::Line(line) => line.fmt(f)?,
        }
        self.condition.iter().try_for_each(|condition| write!(f, " if {condition}"))
    }
}

//! The rules of `--when`, which say for which calls the ring is saved.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use callreel_model::Pattern;

use super::values::{BadValue, duration_text, parse_duration};

const FORMS: &str = "write 'PATTERN>250ms' or 'PATTERN throws', in quotes, since a shell takes > for a redirection";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Trigger {
    pub pattern: Pattern,
    pub condition: Condition,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Condition {
    /// The call took longer than this.
    Slower(Duration),
    /// An exception left the call.
    Throws,
}

impl FromStr for Trigger {
    type Err = BadValue;

    fn from_str(text: &str) -> Result<Self, BadValue> {
        let (pattern, condition) = match text.trim().strip_suffix(" throws") {
            Some(pattern) => (pattern, Condition::Throws),
            None => {
                // The last one, since `<init>` has a `>` of its own.
                let (pattern, limit) = text.rsplit_once('>').filter(|(_, limit)| !limit.is_empty()).ok_or(FORMS)?;
                (pattern, Condition::Slower(parse_duration(limit.trim())?))
            }
        };
        Ok(Self { pattern: pattern.trim().parse()?, condition })
    }
}

impl fmt::Display for Trigger {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.condition {
            Condition::Slower(limit) => write!(f, "{}>{}", self.pattern, duration_text(limit)),
            Condition::Throws => write!(f, "{} throws", self.pattern),
        }
    }
}

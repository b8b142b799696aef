//! What can be wrong with a line of a baseline.

use callreel_model::PatternError;

use super::VERSION;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Problem {
    #[error("this is a merge conflict; keep either side's counts, then run check with --update")]
    MergeConflict,
    #[error("a baseline starts with the line `callreel baseline {VERSION}`")]
    NoVersion,
    #[error("this callreel reads the format up to version {VERSION}, and not {0}; upgrade it")]
    OtherVersion(u64),
    #[error(
        "a line is `CALLER -> CALLEE COUNT`, `at most N METHOD`, `at most N METHOD per METHOD`, `at most N queries per \
         test`, `ignore METHOD`, or a comment after #"
    )]
    UnknownForm,
    #[error("a budget is `at most N METHOD`, `at most N METHOD per METHOD` or `at most N queries per test [PATTERN]`")]
    Budget,
    #[error("--update writes this line; delete it, and update")]
    Coverage,
    #[error("another `recorded with` line differs from this one; keep one")]
    SecondCoverage,
    #[error("line {earlier_line} gives another count for the same calls; keep one")]
    SecondCount { earlier_line: usize },
    #[error("the count is missing after the callee")]
    NoCount,
    #[error("the range {0}..{1} runs backwards")]
    BackwardRange(u64, u64),
    #[error("{} is not a whole number of calls", shown(.0))]
    Number(String),
    #[error("{} is not a method such as com.acme.Order::total", shown(.0))]
    Method(String),
    #[error("a name in quotes must be a whole JSON string")]
    Quotes,
    #[error(transparent)]
    Pattern(#[from] PatternError),
}

fn shown(text: &str) -> String {
    const MOST_CHARACTERS: usize = 60;
    let cut = if text.chars().count() > MOST_CHARACTERS { "…" } else { "" };
    format!("{:?}{cut}", text.chars().take(MOST_CHARACTERS).collect::<String>())
}

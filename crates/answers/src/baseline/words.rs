//! Splits a baseline's line into words, and quotes the names that would not come back as one.

use std::borrow::Cow;

use callreel_analysis::text::is_active;

use super::problem::Problem;

pub(super) const ARROW: &str = "->";

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Word<'a> {
    Arrow,
    Bare(&'a str),
    Quoted(String),
}

impl Word<'_> {
    pub fn text(&self) -> &str {
        match self {
            Self::Arrow => ARROW,
            Self::Bare(text) => text,
            Self::Quoted(text) => text,
        }
    }

    pub fn is(&self, keyword: &str) -> bool {
        matches!(self, Self::Bare(text) if text.eq_ignore_ascii_case(keyword))
    }
}

/// Files that were joined have byte-order marks in the middle.
pub(super) fn is_space(c: char) -> bool {
    c.is_whitespace() || c == '\u{FEFF}'
}

/// The words, and the comment after them.
pub(super) fn split(line: &str) -> Result<(Vec<Word<'_>>, Option<&str>), Problem> {
    let mut words = Vec::with_capacity(4);
    let mut rest = line.trim_matches(is_space);
    while !rest.is_empty() && !rest.starts_with('#') {
        let (word, length) = if rest.starts_with(ARROW) {
            (Word::Arrow, ARROW.len())
        } else if rest.starts_with('"') {
            let mut strings = serde_json::Deserializer::from_str(rest).into_iter::<String>();
            let text = strings.next().and_then(Result::ok).ok_or(Problem::Quotes)?;
            (Word::Quoted(text), strings.byte_offset())
        } else {
            let word = &rest[..word_length(rest)];
            // In a name a `#` is a mistake for `::`, which must not pass for a comment.
            let comment = word.find('#').filter(|_| word.starts_with(|c: char| c.is_ascii_digit()));
            let length = word.find(ARROW).into_iter().chain(comment).min().unwrap_or(word.len());
            (Word::Bare(&word[..length]), length)
        };
        words.push(word);
        rest = rest[length..].trim_start_matches(is_space);
    }
    Ok((words, Some(rest).filter(|comment| !comment.is_empty())))
}

/// A list of parameters is part of its method's word.
fn word_length(text: &str) -> usize {
    let is_in_list = |before: &str| before.ends_with(',') && before.rfind('(') > before.rfind(')');
    let mut spaces = text.match_indices(is_space).map(|(at, _)| at);
    spaces.find(|at| !is_in_list(&text[..*at])).unwrap_or(text.len())
}

pub(super) fn quoted(name: &str) -> Cow<'_, str> {
    let is_odd = |c: char| is_space(c) || is_active(c) || matches!(c, '#' | '"');
    if !name.contains(is_odd) && !name.contains(ARROW) && !super::parse::is_conflict_marker(name) {
        return name.into();
    }
    in_quotes(name).into()
}

pub(super) fn in_quotes(name: &str) -> String {
    let escaped = name.chars().map(|c| match c {
        '"' | '\\' => format!("\\{c}"),
        _ if is_active(c) => format!("\\u{:04x}", u32::from(c)),
        _ => c.to_string(),
    });
    format!("\"{}\"", escaped.collect::<String>())
}

//! Names as people read them, and as text that stays text.

use std::fmt;
use std::io::{self, Write};

use callreel_model::Method;
use callreel_model::descriptor::parameters;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// Shows as escapes the characters that a terminal would act on, or that would reorder or break the line.
pub struct Plain<'a>(pub &'a str);

pub fn is_active(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61C}' | '\u{200E}' | '\u{200F}' | '\u{2028}'..='\u{202E}' | '\u{2066}'..='\u{2069}')
}

impl fmt::Display for Plain<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut rest = self.0;
        while let Some((at, active)) = rest.char_indices().find(|(_, c)| is_active(*c)) {
            write!(f, "{}{}", &rest[..at], active.escape_default())?;
            rest = &rest[at + active.len_utf8()..];
        }
        f.write_str(rest)
    }
}

/// `com.acme.Order.total`, or the class alone for a row that stands for a class or a package.
pub fn qualified_name(method: &Method) -> String {
    if method.name.is_empty() { method.class.clone() } else { format!("{}.{}", method.class, method.name) }
}

/// `Order.total` for `com.acme.Order.total`.
pub fn short_name(qualified: &str) -> &str {
    qualified.rmatch_indices('.').nth(1).map_or(qualified, |(at, _)| &qualified[at + 1..])
}

/// The qualified name with its parameters as source code has them, such as `com.acme.Order.total(int, String[])`.
pub fn readable_name(method: &Method) -> String {
    qualified_name(method) + &parameters(&method.signature).unwrap_or_else(|| method.signature.clone())
}

/// The start of a text that is wider than `room`, with an ellipsis.
pub fn abridged(text: &str, room: usize) -> String {
    let mut used = 1;
    let fits = |c: &char| {
        used += c.width().unwrap_or(0);
        used <= room
    };
    if text.width() <= room { text.to_owned() } else { text.chars().take_while(fits).chain(['…']).collect() }
}

/// Writes `text` after `lead`, wrapped to `width` and indented under itself.
pub fn paragraph(out: &mut impl Write, width: Option<usize>, lead: &str, text: &str) -> io::Result<()> {
    let indent = lead.width();
    let limit = width.unwrap_or(usize::MAX);
    let mut column = indent;
    write!(out, "{lead}")?;
    for (number, word) in Plain(text).to_string().split(' ').enumerate() {
        if number > 0 && column + 1 + word.width() > limit {
            write!(out, "\n{:indent$}", "")?;
            column = indent;
        } else if number > 0 {
            write!(out, " ")?;
            column += 1;
        }
        write!(out, "{word}")?;
        column += word.width();
    }
    writeln!(out)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escape_codes_and_direction_marks_become_visible() {
        assert_eq!(Plain("a\x1b[2J\n\u{9b}é\u{202e}").to_string(), "a\\u{1b}[2J\\n\\u{9b}é\\u{202e}");
    }
}

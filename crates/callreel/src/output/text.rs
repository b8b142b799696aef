//! Text for a terminal, in which names from a trace must stay text.

use std::env;
use std::io::{self, Write};

pub use callreel_analysis::text::{Plain, is_active, qualified_name, readable_name};
use unicode_width::UnicodeWidthStr;

/// The columns to fit: `COLUMNS` if it is set, else the terminal's. Output to a file or a pipe is never cut.
pub fn width() -> Option<usize> {
    let of_terminal = || terminal_size::terminal_size_of(io::stdout()).map(|(columns, _)| columns.0.into());
    env::var("COLUMNS")
        .ok()
        .and_then(|columns| columns.parse().ok())
        .filter(|columns| *columns > 0)
        .or_else(of_terminal)
}

/// Writes `text` after `lead`, wrapped to the terminal and indented under itself.
pub fn paragraph(out: &mut impl Write, lead: &str, text: &str) -> io::Result<()> {
    let (indent, limit) = (lead.width(), width().unwrap_or(usize::MAX));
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

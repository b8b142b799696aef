//! Text for a terminal, in which names from a trace must stay text.

use std::env;
use std::io::{self, Write};

pub use callreel_analysis::text::{Plain, is_active, readable_name};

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
    callreel_analysis::text::paragraph(out, width(), lead, text)
}

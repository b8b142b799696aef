//! How results reach the user: tables, JSON and CSV on stdout; progress and warnings on stderr.

pub mod calls;
pub mod csv;
pub mod file;
pub mod json;
pub mod kinds;
pub mod progress;
pub mod shell;
pub mod text;

use std::io::{self, BufWriter, StdoutLock, Write};

use callreel_analysis::Caveat;

use text::Plain;

/// Buffered. Flush it at the end, or a failed write goes unnoticed.
pub fn stdout() -> BufWriter<StdoutLock<'static>> {
    BufWriter::with_capacity(1 << 16, io::stdout().lock())
}

pub fn warn(message: &str) {
    // A closed stderr is no reason to withhold the results.
    let _ = writeln!(io::stderr(), "callreel: {}", Plain(message));
}

pub fn warn_of(caveats: &[Caveat]) {
    caveats.iter().for_each(|caveat| warn(&caveat.message));
}

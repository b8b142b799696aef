//! How results reach the user: tables, JSON and CSV on stdout; progress and warnings on stderr.

pub mod calls;
pub mod csv;
pub mod file;
pub mod json;
pub mod kinds;
pub mod progress;
pub mod shell;
pub mod text;

use std::io::{self, BufWriter, IsTerminal, StdoutLock, Write};
use std::os::fd::AsFd;

use callreel_analysis::Caveat;

use text::Plain;

/// Buffered. Flush it at the end, or a failed write goes unnoticed.
pub fn stdout() -> BufWriter<StdoutLock<'static>> {
    BufWriter::with_capacity(1 << 16, io::stdout().lock())
}

/// Whether what is printed may go unread by whoever sees stderr.
pub fn is_stdout_out_of_sight() -> bool {
    let file = |descriptor| rustix::fs::fstat(descriptor).map(|facts| (facts.st_dev, facts.st_ino));
    !io::stdout().is_terminal() && file(io::stdout().as_fd()) != file(io::stderr().as_fd())
}

pub fn warn(message: &str) {
    // A closed stderr is no reason to withhold the results.
    let _ = writeln!(io::stderr(), "callreel: {}", Plain(message));
}

pub fn warn_of(caveats: &[Caveat]) {
    caveats.iter().for_each(|caveat| warn(&caveat.message));
}

//! The flags of a command that reads an old and a new trace.

use std::path::{Path, PathBuf};

use super::flags::{ReaderArgs, ensure_stdin_once};

// The command has the two paths, since only `diff` requires them. Its second must be called `new`.
#[derive(clap::Args)]
pub struct SideArgs {
    /// The old trace's mapping.txt, in place of --mapping
    #[arg(long, value_name = "FILE", requires = "new")]
    old_mapping: Option<PathBuf>,
    /// The new trace's mapping.txt, in place of --mapping
    #[arg(long, value_name = "FILE", requires = "new")]
    new_mapping: Option<PathBuf>,
}

impl SideArgs {
    /// The flags with which to open `old`, and those for `new`.
    pub fn readers(&self, shared: &ReaderArgs, old: &Path, new: &Path) -> anyhow::Result<[ReaderArgs; 2]> {
        ensure_stdin_once(&[old, new])?;
        let reader =
            |own: &Option<PathBuf>| ReaderArgs { mapping: own.clone().or(shared.mapping.clone()), ..shared.clone() };
        Ok([&self.old_mapping, &self.new_mapping].map(reader))
    }
}

//! The file that we open for a running JVM. What has its name stays untouched until the agent has accepted it.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use callreel_control::{Output, Previous, make_private};

use super::output_path;
use crate::output::file::OutputFile;

pub struct Handover {
    file: OutputFile,
    path: PathBuf,
    /// The file that is to be replaced, so that no other recording takes it meanwhile.
    replaced: Option<File>,
}

impl Handover {
    /// `-` is stdout.
    pub fn prepare(path: &Path) -> anyhow::Result<Self> {
        let failed = || format!("cannot write the trace to {path:?}");
        if path != Path::new("-") && (!path.exists() || path.is_dir()) {
            output_path::checked(path)?;
        }
        let mut file = OutputFile::create(path).with_context(failed)?;
        ensure!(!file.is_terminal(), "a trace is not for a terminal; give -o a file, or pipe it to a program");
        // The lock travels with the descriptor, and lasts until the agent closes it.
        if file.file().metadata()?.is_file() {
            let _ = file.file().try_lock();
        }
        Ok(Self { file, path: path.to_owned(), replaced: None })
    }

    pub fn make_private(&mut self) -> anyhow::Result<()> {
        make_private(self.file.file()).with_context(|| format!("cannot make {:?} private to its owner", self.path))
    }

    /// Fails if a recording is writing to the file that this one would replace.
    pub fn claim(&mut self) -> anyhow::Result<()> {
        if !self.file.is_stream()
            && let Ok(replaced) = File::open(&self.path)
        {
            if let Err(TryLockError::WouldBlock) = replaced.try_lock() {
                bail!("a recording is still writing to {:?}. Choose another name with -o", self.path);
            }
            self.replaced = Some(replaced);
        }
        Ok(())
    }

    pub fn output(&mut self, is_ring: bool) -> anyhow::Result<Output> {
        let file = self.file.file().try_clone()?;
        Ok(match self.path.to_str() {
            Some("-") => Output { file, saving: None, name: "stdout".into() },
            _ => Output::named(file, &self.path, is_ring && !self.file.is_stream()),
        })
    }

    /// Gives the file its name.
    pub fn commit(self) -> anyhow::Result<()> {
        self.file.commit().with_context(|| format!("cannot write the trace to {:?}", self.path))
    }

    /// The same, and returns the trace that had the name.
    pub fn commit_keeping(self) -> anyhow::Result<Option<Previous>> {
        let mut previous = self.replaced.as_ref().and_then(|_| Previous::set_aside(&self.path));
        self.commit().inspect_err(|_| drop(previous.take().map(Previous::put_back)))?;
        Ok(previous)
    }
}

//! Getting the agent's library to a path from which a JVM can load it.

use std::fs::File;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::scratch::ScratchFile;
use super::{JvmFacts, LoadError};
use crate::Process;
use crate::process::{is_mounted_noexec, route};

/// How the name of every build and copy of the library begins.
pub const LIBRARY_PREFIX: &str = "libcallreel_agent";

pub struct AgentLibrary {
    /// Where it is in our own view.
    pub path: PathBuf,
    pub bytes: &'static [u8],
}

pub struct Placed {
    /// In the JVM's view.
    pub path: PathBuf,
    _copy: Option<ScratchFile>,
}

pub struct Loaded {
    pub path: PathBuf,
    pub is_deleted: bool,
}

impl AgentLibrary {
    pub(super) fn place_for(self, process: &Process, facts: &JvmFacts) -> Result<Placed, LoadError> {
        if self.is_usable_by(process).unwrap_or(false) {
            return Ok(Placed { path: self.path, _copy: None });
        }
        // Not to be guessed by another user of the folder.
        let name = format!("{LIBRARY_PREFIX}-{:x}.so", SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos());
        let mut problems = Vec::new();
        let usual = ["/var/tmp", "/dev/shm"].map(PathBuf::from);
        for folder in facts.temporary_folders(process).into_iter().chain(usual).chain(process.working_folder()) {
            match self.copy_to(process, &folder, &name) {
                Ok(copy) => return Ok(Placed { path: folder.join(name), _copy: Some(copy) }),
                Err(error) => problems.push(format!("{folder:?}: {error}")),
            }
        }
        Err(LoadError::NoPlaceForLibrary { path: self.path, problems })
    }

    fn is_usable_by(&self, process: &Process) -> io::Result<bool> {
        let found = process.locate(&self.path)?;
        let theirs = found.metadata()?;
        let ours = self.path.metadata()?;
        let is_ours = (theirs.dev(), theirs.ino()) == (ours.dev(), ours.ino());
        Ok(is_ours && !is_mounted_noexec(&found)? && process.as_its_user(|| File::open(route(&found))).is_ok())
    }

    fn copy_to(&self, process: &Process, folder: &Path, name: &str) -> io::Result<ScratchFile> {
        let folder = process.locate(folder)?;
        if is_mounted_noexec(&folder)? {
            return Err(io::Error::other("it is mounted noexec"));
        }
        ScratchFile::create(process, folder, name, self.bytes)
    }
}

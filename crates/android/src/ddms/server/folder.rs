//! The one folder in which a tool may have files written.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use tempfile::Builder;

use super::refusal::Refusal;

const SUFFIX: &str = ".trace";
const LONGEST_NAME_BYTES: usize = 255;

pub struct Folder {
    real: PathBuf,
    /// Absolute, with its links as the user gave them.
    given: PathBuf,
}

impl Folder {
    /// Fails unless a file can be made there.
    pub fn new(path: &Path) -> io::Result<Self> {
        let real = path.canonicalize()?;
        tempfile::tempfile_in(&real)?;
        Ok(Self { real, given: std::path::absolute(path)? })
    }

    /// Takes a file's name, alone or behind this folder's path. Subfolders are refused, since one may be a link.
    pub(super) fn path_for(&self, name: &str) -> Result<PathBuf, Refusal> {
        let (parent, file) = name.rsplit_once('/').map_or((None, name), |(parent, file)| (Some(parent), file));
        let is_here = parent.is_none_or(|parent| [&self.real, &self.given].iter().any(|it| *it == Path::new(parent)));
        let whole = format!("{}{SUFFIX}", file.strip_suffix(SUFFIX).unwrap_or(file));
        if !is_here || matches!(file, "" | "." | "..") || file.contains('\0') || whole.len() > LONGEST_NAME_BYTES {
            return Err(Refusal::OutsideFolder { name: name.to_owned(), folder: self.real.clone() });
        }
        Ok(self.real.join(whole))
    }
}

/// The file appears whole, and takes the place of a link instead of following it.
pub(super) fn save(path: &Path, mut contents: impl Read) -> Result<(), Refusal> {
    let mut write = || {
        let mut file = Builder::new().prefix(".callreel-").tempfile_in(path.parent().unwrap_or(path))?;
        io::copy(&mut contents, &mut file)?;
        file.persist(path).map(drop).map_err(|failure| failure.error)
    };
    write().map_err(|error| Refusal::Save(path.to_owned(), error))
}

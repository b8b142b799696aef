//! The files of a recording. The trace travels as a descriptor, which means the same in any mount namespace. A folder
//! never does, since that would lead a JVM to all of our files.

mod helper;

use std::ffi::{OsStr, OsString};
use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirEntryExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

pub use helper::{Helper, save_for_jvm};

use crate::process::route;

/// Leaves room in a name of 255 bytes for the number and the endings.
const LONGEST_STEM_BYTES: usize = 220;

#[derive(Debug)]
pub struct Output {
    /// Blocking, closed on `exec`, and empty if it was opened by name.
    pub file: File,
    /// Present for a ring whose `file` is a plain file with a name.
    pub saving: Option<Saving>,
    /// For people: the absolute path, if there is one.
    pub name: String,
}

/// Who makes a ring's numbered files.
#[derive(Debug)]
pub enum Saving {
    /// The JVM, by their path.
    Here(Siblings),
    Through(Helper),
}

impl Saving {
    /// As [`Siblings::save`], for a file of `bytes`.
    pub fn save(
        &self,
        file: NumberedFile,
        bytes: u64,
        write: impl FnOnce(File) -> io::Result<()>,
    ) -> io::Result<String> {
        match self {
            Self::Here(siblings) => siblings.save(file, write),
            Self::Through(helper) => helper.save(file, bytes, write),
        }
    }
}

/// The files `NAME-1.trace`, `NAME-2.trace` and so on beside `NAME.trace`, to which a ring is saved.
#[derive(Debug)]
pub struct Siblings {
    folder: File,
    /// `NAME`, after the folder's path as its opener saw it.
    pub(crate) stem: PathBuf,
}

/// A numbered file that is to be made.
#[derive(Clone, Copy, Debug, Default)]
pub struct NumberedFile {
    pub number: u32,
    /// The file of that number is this recording's own, and is no longer wanted.
    pub replaces_own: bool,
    pub is_private: bool,
}

/// Takes all permissions for a plain file from others than its owner.
pub fn make_private(file: &File) -> io::Result<()> {
    let metadata = file.metadata()?;
    if metadata.is_file() && metadata.mode() & 0o077 != 0 {
        file.set_permissions(Permissions::from_mode(metadata.mode() & 0o700))?;
    }
    Ok(())
}

/// For a new file, before the umask.
pub(crate) fn creation_mode(is_private: bool) -> u32 {
    if is_private { 0o600 } else { 0o666 }
}

/// A numbered file that is there.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Sibling {
    pub number: u64,
    inode: u64,
}

impl Output {
    pub fn named(file: File, path: &Path, is_ring: bool) -> Self {
        let path = std::path::absolute(path).unwrap_or(path.to_owned());
        let has_siblings = is_ring && file.metadata().is_ok_and(|it| it.is_file());
        let saving = has_siblings.then(|| Siblings::beside(&path).ok()).flatten().map(Saving::Here);
        Self { file, saving, name: path.to_string_lossy().into_owned() }
    }
}

impl Siblings {
    pub fn beside(trace: &Path) -> io::Result<Self> {
        let trace = std::path::absolute(trace)?;
        let name = trace.file_name().unwrap_or_default().as_bytes();
        let stem = name.strip_suffix(b".trace").filter(|stem| !matches!(*stem, b"" | b"." | b"..")).unwrap_or(name);
        Self::of_stem(trace.with_file_name(OsStr::from_bytes(stem.get(..LONGEST_STEM_BYTES).unwrap_or(stem))))
    }

    pub(crate) fn of_stem(stem: PathBuf) -> io::Result<Self> {
        let folder = stem.parent().unwrap_or(&stem);
        Ok(Self { folder: File::options().read(true).custom_flags(libc::O_PATH).open(folder)?, stem })
    }

    /// Makes `NAME-number.trace`, which appears only once `write` has filled it, and gives its name for people. A file
    /// that has the name is set aside.
    pub fn save(&self, file: NumberedFile, write: impl FnOnce(File) -> io::Result<()>) -> io::Result<String> {
        let number = u64::from(file.number);
        let path = self.route().join(self.name(number));
        let draft = path.with_extension("trace.part");
        // Left by a JVM that was killed while it saved.
        let _ = fs::remove_file(&draft);
        let created = File::options().write(true).create_new(true).mode(creation_mode(file.is_private)).open(&draft);
        let written = created.and_then(write).and_then(|()| {
            if !file.replaces_own && path.symlink_metadata().is_ok() {
                self.rename_to_old(number)?;
            }
            fs::rename(&draft, &path)
        });
        let _ = written.as_ref().inspect_err(|_| drop(fs::remove_file(&draft)));
        written.map_err(|error| io::Error::new(error.kind(), format!("{:?}: {error}", self.path(number))))?;
        Ok(self.path(number).to_string_lossy().into_owned())
    }

    pub fn path(&self, number: u64) -> PathBuf {
        self.stem.with_file_name(self.name(number))
    }

    /// In the order of their numbers.
    pub fn existing(&self) -> Vec<Sibling> {
        let sibling = |entry: fs::DirEntry| {
            let name = entry.file_name();
            let number = name.to_string_lossy().strip_suffix(".trace")?.rsplit_once('-')?.1.parse().ok()?;
            (name == self.name(number) && number > 0).then(|| Sibling { number, inode: entry.ino() })
        };
        let mut found: Vec<_> =
            fs::read_dir(self.route()).into_iter().flatten().flatten().filter_map(sibling).collect();
        found.sort();
        found
    }

    /// Renames the files of an earlier recording, which would pass for this one's, and tells the user what it did.
    ///
    /// A recording numbers its files from 1 without gaps, so any beyond a gap, such as `NAME-2025.trace`, are not ours.
    pub fn set_aside(&self, earlier: &[Sibling]) -> Option<String> {
        let is_unchanged = |old: &&Sibling| {
            self.route().join(self.name(old.number)).symlink_metadata().is_ok_and(|it| it.ino() == old.inode)
        };
        let ours = earlier.iter().zip(1..).take_while(|(old, number)| old.number == *number).map(|(old, _)| old);
        let tell = |old: &Sibling| match self.rename_to_old(old.number) {
            Ok(name) => format!("{} is now {}", self.name(old.number).display(), name.display()),
            Err(error) => format!("{} cannot be renamed ({error})", self.name(old.number).display()),
        };
        let told: Vec<_> = ours.filter(is_unchanged).map(tell).collect();
        (!told.is_empty()).then(|| format!("from an earlier recording, {}", told.join(", ")))
    }

    fn name(&self, number: u64) -> OsString {
        let mut name = self.stem.file_name().unwrap_or_default().to_owned();
        name.push(format!("-{number}.trace"));
        name
    }

    /// Without `/proc`, as in a bare chroot, the path by which the folder was opened must do.
    fn route(&self) -> PathBuf {
        Some(route(&self.folder)).filter(|route| route.exists()).unwrap_or_else(|| self.stem.with_file_name(""))
    }

    /// To the first free one of `NAME-n.trace.old`, `NAME-n.trace.old2` and so on.
    fn rename_to_old(&self, number: u64) -> io::Result<OsString> {
        let candidate = |attempt: u32| {
            let mut name = self.name(number);
            name.push(if attempt == 1 { ".old".to_owned() } else { format!(".old{attempt}") });
            name
        };
        let is_free = |name: &OsString| self.route().join(name).symlink_metadata().is_err();
        let free = (1..u32::MAX).map(candidate).find(is_free).ok_or(ErrorKind::AlreadyExists)?;
        fs::rename(self.route().join(self.name(number)), self.route().join(&free))?;
        Ok(free)
    }
}
